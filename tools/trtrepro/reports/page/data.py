"""The data from which report.js draws the grid and each cell's details."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

from trtrepro.core.caveats import unlisted_in
from trtrepro.core.drivers import unless_usual
from trtrepro.core.result import Result
from trtrepro.core.words import Verdict
from trtrepro.reports.findings import Opening
from trtrepro.reports.page.logs import logs_of
from trtrepro.reports.steps import steps_of
from trtrepro.reports.tables import Row, case_table, differ, is_web_address, operators_tested

_TONE_ORDER = ("bad", "unknown", "good", "plain")
_SIDE_FIELDS = ("Where", "GPU", "Observed", "Reason", "Measured")
# A verdict holds a cell against its case's evidence, and says nothing of the other side of a gate.
_VERDICTS: dict[Verdict, str] = {
    "passed": "passed: no failure, and nothing that the case knows says otherwise",
    "reproduced": "reproduced: the case already knows this failure, so it does not fail a run of the suite",
    "regressed": "regressed: the case's evidence says that this works",
    "changed": "changed: the case's evidence has another failure",
    "fixed": "fixed: the case's evidence has a failure here",
    "untriaged": "untriaged: no recorded evidence says what to expect",
    "flaky": "flaky: repeats of this cell disagreed",
    "unsupported": "unsupported: this cell does not apply here, so it was not tested",
    "unavailable": "unavailable: the model could not be had, so it was not tested",
    "blocked": "blocked: the machine or trtrepro failed, so it was not tested",
}


def _measured(result: Result) -> str:
    figures = (
        (result.cpu_seconds, "{:.2f} s of CPU"),
        (result.build_seconds, "build {:.2f} s"),
        (result.engine_bytes, "engine {:,} bytes"),
        (result.latency_ms, "latency {:.3g} ms"),
    )
    return ", ".join(form.format(value) for value, form in figures if value)


def _details(result: Result, remarks: Sequence[str]) -> dict[str, str]:
    """In the order shown."""
    gpu = "on a GPU" if result.gpu_visible else "no GPU visible"
    where = (result.toolchain, result.target, result.driver, result.toolchain and gpu)
    unlisted = unlisted_in(result.caveats)
    return {
        "Model": result.label or result.hub,
        "Where": ", ".join(filter(None, where)),
        "GPU": "\n".join(unlisted),
        "Observed": str(result.outcome or "nothing") + ", confirmed in a fresh process" * result.confirmed,
        "Evidence": result.evidence or "none for this cell",
        "Against the evidence": _VERDICTS[result.verdict],
        "Reason": result.reason,
        "Cause": result.cause,
        "Frames": "\n".join(result.frames),
        "Notes": "\n".join((*remarks, *(note for note in result.notes if note not in unlisted))),
        "Flags": " ".join(result.flags),
        "Operators": ", ".join(result.operators),
        "Tags": ", ".join(result.tags),
        "Measured": _measured(result),
        "Model SHA-256": result.model_sha256 or "",
        "Host": result.host,
        "Log file": result.log or "",
    }


def _identity(result: Result) -> object:
    """A gate's findings hold copies of the results."""
    return result.key, result.host, result.stage, result.status, result.signature, result.model_sha256


def _addresses(results: Sequence[Result]) -> list[str]:
    """What names each cell in the page's address. It is no number, so a link outlives a page that is made again."""
    seen: Counter[str] = Counter()
    addresses = []
    for result in results:
        words = " ".join(filter(None, (result.name, result.toolchain, result.target, unless_usual(result.driver))))
        seen[words] += 1
        addresses.append(f"{words} {seen[words]}" if seen[words] > 1 else words)
    return addresses


def _filters_that_differ(row: Row) -> list[tuple[str, str]]:
    """Each choice of toolchain and target that leaves cells which differ. An empty one is no choice."""
    results = row.results if row.differs else []
    choices = product(sorted({"", *(r.toolchain for r in results)}), sorted({"", *(r.target for r in results)}))
    return [
        (toolchain, target)
        for toolchain, target in choices
        if differ(r for r in results if toolchain in ("", r.toolchain) and target in ("", r.target))
    ]


class PageData:
    """Cells are numbered, and each text is stored once, since most repeat across versions and targets."""

    def __init__(self, results: Sequence[Result], answer: Opening) -> None:
        self._results = results
        self._texts = {"": 0}
        self._numbers = {_identity(result): number for number, result in enumerate(results)}
        self._marks: dict[int, tuple[str, str, Sequence[str]]] = {}
        self._is_gate, self._has_mixed_reach = answer.is_gate, len(answer.reach) > 1
        compared = (found for step in steps_of(() if answer.is_gate else results) for found in step.comparisons)
        self._changes = {self.number_of(found.after): found.change for found in compared if found.differs}
        pairs = []
        for section in answer.sections:
            for finding in section.findings:
                if (number := self.number_of(finding.result)) is None:
                    continue
                if finding.mark:
                    self._marks.setdefault(number, (finding.mark, section.tone, finding.remarks))
                if (before := self.number_of(finding.before)) not in (None, number):
                    pairs.append((before, number))
        # A cell that is the new side of one step and the old side of the next shows its own finding.
        self._sides = {pair[side]: pair for side in (0, 1) for pair in reversed(pairs)}

    def number_of(self, result: Result | None) -> int | None:
        return self._numbers.get(_identity(result)) if result else None

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def _urgency(self, result: Result) -> int:
        mark = self._marks.get(self._numbers[_identity(result)])
        return _TONE_ORDER.index(mark[1]) if mark else len(_TONE_ORDER) + (result.status == "ok")

    def _cell(self, result: Result, address: str, log: str) -> dict[str, Any]:
        number = self._numbers[_identity(result)]
        mark, tone, remarks = self._marks.get(number, ("", "", ()))
        word = result.status or result.verdict
        return {
            "word": word,
            "mark": mark if mark != word else "",
            "tone": tone,
            "verdict": "" if self._is_gate else result.verdict,
            "change": self._changes.get(number, ""),
            "reach": self._text(
                result.outcome.reach if self._has_mixed_reach and result.outcome and word == "ok" else ""
            ),
            "address": address,
            "sides": self._sides.get(number),
            "name": self._text(result.name),
            "title": self._text(result.title),
            "details": [self._text(text) for text in _details(result, remarks).values()],
            "links": [[self._text(link), is_web_address(link)] for link in result.links],
            "rerun": self._text(result.rerun),
            "log": self._text(log),
        }

    def _row(self, row: Row) -> dict[str, Any]:
        return {
            "name": row.name,
            "title": self._text(row.results[0].title),
            "label": self._text(row.label),
            "differs": _filters_that_differ(row),
            "operators": operators_tested(row.results[0]),
            "cells": [[self.number_of(result) for result in cell] for cell in row.cells],
        }

    def as_json(self) -> dict[str, Any]:
        table = case_table(self._results)
        logs = logs_of(sorted(self._results, key=self._urgency))
        rows = sorted(table.rows, key=lambda row: (min(len(_TONE_ORDER), *map(self._urgency, row.results)), row.name))
        addressed = zip(self._results, _addresses(self._results), strict=True)
        return {
            "fields": list(_details(self._results[0], ())) if self._results else [],
            "sideFields": _SIDE_FIELDS,
            "columns": [column._asdict() for column in table.columns],
            "rows": [self._row(row) for row in rows],
            "cells": [self._cell(result, address, logs[id(result)]) for result, address in addressed],
            "texts": list(self._texts),
        }
