"""The report as GitHub's Markdown, for a pull request or a job summary."""

import re
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

from trtrepro.core.result import Result
from trtrepro.core.text import counted, span
from trtrepro.reports.findings import CellFinding, Opening, Section, opening_of
from trtrepro.reports.messages import one_line
from trtrepro.reports.operator_news import OperatorNews, operator_news
from trtrepro.reports.tables import Grid, Row, case_table, is_web_address, labels_of, score
from trtrepro.workflows.merge import Merged

# A comment may have 65,536 characters and a job summary 1 MiB. This leaves room for a few words around it.
MAX_BYTES = 60_000
_LENGTHS = (500, 200, 100, 50, 25, 12, 6, 3, 1, 0)  # of each list, tried in turn until the report fits
_MAX_COLUMNS = 16
_MAX_PLACES = 8
_SIGNS = {"bad": "\N{CROSS MARK}", "unknown": "\N{WARNING SIGN}\ufe0f", "good": "\N{WHITE HEAVY CHECK MARK}"}


def _code(text: str, limit: int = 300) -> str:
    """Only inside a code span does GitHub leave @names, #numbers, addresses and :emoji: alone."""
    text = one_line(text, limit)
    return span(text) if text else ""


def _sentence(text: str) -> str:
    """Our own words, unless a file has put something else among them."""
    return text if re.fullmatch(r"(?:[A-Za-z0-9 ,?-]|[.:;](?=[ 0-9])){1,400}", text) else _code(text, 400)


def _more(items: Sequence[object], shown: int, noun: str) -> list[str]:
    return [f"and {counted(len(items) - shown, f'more {noun}')}"] if len(items) > shown else []


def _member(answer: Opening, findings: list[CellFinding]) -> str:
    results = [finding.result for finding in findings if finding.result]
    places = list(dict.fromkeys(filter(None, map(answer.place, findings))))
    remarks = list(dict.fromkeys(remark for finding in findings for remark in finding.remarks))
    where = ", ".join([*map(_code, places[:_MAX_PLACES]), *_more(places, _MAX_PLACES, "place")])
    links = [link for result in results for link in result.links if is_web_address(link) and len(link) < 500]
    source = [f"[source]({quote(link, safe=':/?#=&%+@,;~')})" for link in links[:1]]
    details = filter(None, (*map(_code, (labels_of(results), *remarks[:_MAX_PLACES])), *source))
    return _code(findings[0].name) + (f" on {where}" if where else "") + "".join(f"; {text}" for text in details)


def _section(answer: Opening, section: Section, length: int) -> Iterator[str]:
    yield f"\n### {_sentence(section.heading)} ({len(section.findings):,})\n"
    groups = section.by_cause()
    for cause, members in groups[:length]:
        yield f"- {_code(cause) or 'no change of outcome'}"
        yield from (f"  - {_member(answer, findings)}" for findings in members[:length])
        yield from (f"  - {text}" for text in _more(members, length, "model"))
        if section.tone == "bad" and (result := members[0][0].result) and 0 < len(result.rerun) <= 2000:
            yield f"  - rerun: {_code(result.rerun, 2000)}"
    yield from (f"- {text}" for text in _more(groups, length, "cause"))


def _statuses(results: Sequence[Result]) -> str:
    def word(result: Result) -> str:
        if result.outcome and result.outcome.partly:
            return "ok, partly compared"
        return said if (said := result.status or result.verdict) in ("ok", "unsupported") else f"**{said}**"

    return " / ".join(dict.fromkeys(map(word, results)))


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _table(table: Grid, rows: list[Row], noun: str, show: Callable[[list[Result]], str], length: int) -> Iterator[str]:
    columns = table.columns[:_MAX_COLUMNS]
    yield _line([noun.title(), *(f"{_code(column.toolchain, 60)} {_code(column.target, 60)}" for column in columns)])
    yield _line(["---"] * (len(columns) + 1))
    for row in rows[:length]:
        yield _line([f"{_code(row.name)} {_code(row.label)}".strip(), *map(show, row.cells[:_MAX_COLUMNS])])
    if left_out := _more(rows, length, noun) + _more(table.columns, _MAX_COLUMNS, "column"):
        yield f"\n{', '.join(left_out)} in the HTML report"


def _lines(answer: Opening, cases: Grid, news: OperatorNews, length: int) -> Iterator[str]:
    yield f"## {_sentence(answer.title)}\n"
    yield f"{_SIGNS[answer.tone]} **{_sentence(answer.headline)}**\n"
    reach = "; or ".join(map(_sentence, answer.reach[:5]))
    yield (f'Here "ok" means: **{reach}**. ' if reach else "") + f"{answer.tally}."
    for limit in answer.limits:
        yield f"\n**{limit.heading}:** {_sentence(limit.extent)}"
    for heading, texts in (("Planned, but with no result", answer.holes), ("Notes", answer.notes)):
        if texts:
            yield f"\n{heading}:\n"
            yield from (f"- {text}" for text in (*map(_code, texts[:length]), *_more(texts, length, "line")))
    for section in answer.sections:
        yield from _section(answer, section, length if section.tone == "bad" else min(length, 12))
    if cases.rows and length:
        yield f"\n<details><summary>{counted(len(cases.rows), 'model')} whose cells differ</summary>\n"
        yield from _table(cases, cases.rows, "model", _statuses, length)
        yield "\n</details>"
    for move in news.moves:
        names = [*map(_code, list(move.models)[:length]), *_more(list(move.models), length, "operator")]
        yield f"\n**Operators {move.word}** from {_code(move.old)} to {_code(move.new)}: {', '.join(names)}"
    if (operators := news.table).rows and length:
        yield "\n<details><summary>Operators: models that are ok, of those observed</summary>\n"
        yield from _table(operators, operators.rows, "operator", lambda cell: str(score(cell)), length)
        yield "\n</details>"


def render_markdown(merged: Merged) -> str:
    answer = opening_of(merged)
    cases, news = case_table(merged.results), operator_news(merged)
    cases = cases._replace(rows=[row for row in cases.rows if row.differs])
    for length in _LENGTHS:
        text = "\n".join(_lines(answer, cases, news, length)) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            return text
    return text.encode()[:MAX_BYTES].rpartition(b"\n")[0].decode() + "\n"
