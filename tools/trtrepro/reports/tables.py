"""Results laid out by toolchain and target: a row for each variant, or for each operator of the corpus."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from trtrepro.core.caveats import unlisted_in
from trtrepro.core.drivers import unless_usual
from trtrepro.core.observation import same_outcome
from trtrepro.core.result import Result
from trtrepro.reports.terminal import toolchain_order

_WEB_ADDRESS = re.compile(r"https?://[^\s\x00-\x1f\x7f]+", re.IGNORECASE | re.ASCII)


class Column(NamedTuple):
    target: str
    toolchain: str
    unlisted: bool  # NVIDIA does not list that GPU for that toolchain


class Row(NamedTuple):
    name: str
    cells: list[list[Result]]  # for each column; several hosts may have run one cell

    @property
    def results(self) -> list[Result]:
        return [result for cell in self.cells for result in cell]

    @property
    def label(self) -> str:
        return labels_of(self.results)

    @property
    def differs(self) -> bool:
        return differ(self.results)


class Grid(NamedTuple):
    columns: list[Column]
    rows: list[Row]


def differ(results: Iterable[Result]) -> bool:
    outcomes = [outcome for result in results if (outcome := result.outcome)]
    return not all(same_outcome(outcomes[0], other) for other in outcomes[1:])


def labels_of(results: Iterable[Result | None]) -> str:
    return "; ".join(dict.fromkeys(result.label for result in results if result and result.label))


def is_web_address(link: str) -> bool:
    return _WEB_ADDRESS.fullmatch(link) is not None


def _table(results: Sequence[Result], row_names: Callable[[Result], Iterable[str]]) -> Grid:
    placed = [(name, result) for result in results if result.toolchain for name in row_names(result)]
    unlisted = {(result.target, result.toolchain) for _, result in placed if unlisted_in(result.caveats)}
    found = {Column(*place, place in unlisted) for place in {(r.target, r.toolchain) for _, r in placed}}
    columns = sorted(found, key=lambda c: (len(c.target), c.target, toolchain_order(c.toolchain), c.toolchain))
    position = {column[:2]: index for index, column in enumerate(columns)}
    rows: dict[str, list[list[Result]]] = defaultdict(lambda: [[] for _ in columns])
    for name, result in placed:
        rows[name][position[result.target, result.toolchain]].append(result)
    return Grid(columns, [Row(name, rows[name]) for name in sorted(rows)])


def _with_driver(name: str, result: Result) -> str:
    return f"{name} ({result.driver})" if unless_usual(result.driver) else name


def case_table(results: Sequence[Result]) -> Grid:
    return _table(results, lambda result: [_with_driver(result.name, result)])


def operators_tested(result: Result) -> list[str]:
    """Those that a corpus case is about, and not the others that its graph happens to hold.

    An `expanded` model is the operator's function body, and a whole network is about no operator.
    """
    if "corpus" not in result.tags or "expanded" in result.tags or result.is_architecture:
        return []
    spelling = {operator.lower(): operator for operator in result.operators}
    tagged = [tag.removeprefix("op-") for tag in result.tags if tag.startswith("op-")]
    return [spelling.get(name.lower(), name) for name in tagged] or list(result.operators)


def operator_rows(result: Result) -> list[str]:
    return [_with_driver(name, result) for name in operators_tested(result)]


def operator_table(results: Sequence[Result]) -> Grid:
    return _table(results, operator_rows)


class Score(NamedTuple):
    ok: int
    observed: int
    crashed: int
    untested: int

    def __str__(self) -> str:
        parts = [f"{self.ok}/{self.observed}"] * bool(self.observed)
        parts += [f"{self.crashed} crashed"] * bool(self.crashed) + [f"{self.untested} untested"] * bool(self.untested)
        return ", ".join(parts)


def score(results: Sequence[Result]) -> Score:
    statuses = [result.status for result in results]
    untested = statuses.count(None)
    return Score(statuses.count("ok"), len(statuses) - untested, statuses.count("crash"), untested)
