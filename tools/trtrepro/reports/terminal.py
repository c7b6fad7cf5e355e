"""The summary of a run: a grid of cases by toolchain, and what a reader should not miss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from trtrepro.core.drivers import unless_usual
from trtrepro.core.observation import reaches, same_outcome
from trtrepro.core.result import Result
from trtrepro.core.words import VERDICTS, Verdict
from trtrepro.reports.messages import one_line

MAX_ROWS = 60
MAX_LISTED = 12
_LISTED: tuple[Verdict, ...] = ("fixed", "untriaged", "unavailable", "unsupported", "blocked")

Row = dict[str, list[Result]]  # by toolchain; a fleet may run one cell on several hosts


def toolchain_order(toolchain: str) -> tuple[str, list[int]]:
    product, _, version = toolchain.partition("-")
    return product, [int(part) for part in version.split(".") if part.isdecimal()]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _rows(results: Sequence[Result]) -> dict[str, Row]:
    several_targets = len({result.target for result in results}) > 1
    several_drivers = len({result.driver for result in results}) > 1
    rows: dict[str, Row] = defaultdict(lambda: defaultdict(list))
    for result in sorted(results, key=lambda result: result.key):
        name = result.name + ("*" if result.label else "") + (f" {result.target}" if several_targets else "")
        name += f" {result.driver}" if several_drivers and unless_usual(result.driver) else ""
        rows[one_line(name)][result.toolchain].append(result)
    return rows


def _news(row: Row) -> int:
    """0 if something fails, 1 if the toolchains differ, 2 if all went as known."""
    results = [result for cell in row.values() for result in cell]
    if any(result.fails for result in results):
        return 0
    outcomes = [outcome for result in results if (outcome := result.outcome)]
    return 2 if all(same_outcome(outcomes[0], other) for other in outcomes[1:]) else 1


def _entry(result: Result, failures: dict[str, int]) -> str:
    verdict = result.verdict.upper() if result.fails else result.verdict
    if result.status is None:
        return verdict
    number = "" if result.status == "ok" else f"[{failures.setdefault(str(result.outcome), len(failures) + 1)}]"
    return f"{result.status}{number} {verdict}"


def _grid(results: Sequence[Result], everything: bool) -> Iterator[str]:
    rows = _rows(results)
    shown = list(rows)
    if not everything and len(rows) > MAX_ROWS:
        shown = sorted(sorted((n for n in rows if _news(rows[n]) < 2), key=lambda n: _news(rows[n]))[:MAX_ROWS])
    toolchains = sorted({result.toolchain for result in results}, key=toolchain_order)
    failures: dict[str, int] = {}
    table = [["case", *toolchains]]
    for name in shown:
        cells = (dict.fromkeys(_entry(result, failures) for result in rows[name][each]) for each in toolchains)
        table.append([name, *(" / ".join(cell) or "-" for cell in cells)])
    yield from aligned(table) if shown else ()
    if len(shown) < len(rows):
        yield f"{len(rows) - len(shown)} more rows are not shown; -v shows all"
    yield from (f"[{number}] {one_line(failure, 200)}" for failure, number in failures.items())
    labelled = {r.name: r.label for name in shown for cell in rows[name].values() for r in cell if r.label}
    for label in sorted(set(labelled.values())):
        yield one_line(f"* {label}: {_some([name for name in labelled if labelled[name] == label], everything)}", 10**6)


def _some(names: Sequence[str], everything: bool) -> str:
    names = list(dict.fromkeys(names))
    if everything or len(names) <= MAX_LISTED:
        return ", ".join(names)
    return f"{', '.join(names[:MAX_LISTED])} and {len(names) - MAX_LISTED} more"


def _grouped(heading: str, groups: dict[str, list[str]], everything: bool) -> Iterator[str]:
    if groups:
        yield f"{heading}:"
    for text, names in list(groups.items())[: None if everything else MAX_LISTED]:
        yield f"  {one_line(_some(names, everything), 10**6)}: {one_line(text, 300)}"
    if not everything and len(groups) > MAX_LISTED:
        yield f"  and {len(groups) - MAX_LISTED} more; -v shows all"


def summary_lines(results: Sequence[Result], *, everything: bool = False) -> list[str]:
    if not results:
        return []
    results = sorted(results, key=lambda result: result.key)
    lines = list(_grid([result for result in results if result.toolchain], everything))
    for verdict in _LISTED:
        groups = defaultdict(list)
        for result in (result for result in results if result.verdict == verdict):
            text = f"expected {result.evidence}" if verdict == "fixed" else result.reason or str(result.outcome)
            groups[text].append(result.name)
        lines += _grouped(verdict, groups, everything)
    notes = defaultdict(list)
    for result in results:
        for note in result.notes:
            notes[note].append(result.name)
    lines += _grouped("notes", notes, everything)
    counts = Counter(result.verdict for result in results)
    reach = reaches(result.outcome for result in results)
    total = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    return [*lines, total + (f'. Here "ok" means: {"; or ".join(reach)}.' if reach else "")]
