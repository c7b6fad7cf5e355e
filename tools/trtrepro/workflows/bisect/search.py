"""Finds the versions at which an outcome changes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field

from trtrepro.core.case import Variant
from trtrepro.core.caveats import left_out
from trtrepro.core.job import Toolchain
from trtrepro.core.observation import hiding
from trtrepro.core.result import Result
from trtrepro.core.versions import split_id
from trtrepro.suite.cells import confirm_cell, run_cell
from trtrepro.suite.changes import compare
from trtrepro.suite.matrix import Cell, plan
from trtrepro.suite.selection import select_with


class Transition(Struct, frozen=True, kw_only=True):
    before: str = field(name="from")
    after: str = field(name="to")
    change: str  # regressed, fixed or changed
    cause: str
    variant: str
    target: str
    driver: str
    untested: tuple[str, ...] = ()  # versions in between, any of which may be the one


class UntestedVersion(Struct, frozen=True):
    toolchain: str
    reason: str


class Bisection(Struct, frozen=True, kw_only=True):
    """`bisect --json`."""

    format: Literal[1] = 1
    case: str
    compared: bool  # at least two versions could be tested
    transitions: list[Transition]
    untested: list[UntestedVersion]
    results: list[Result]


def _why_untested(result: Result, line: Sequence[Result]) -> str:
    """A pass says nothing if it left out what is wrong on another version."""
    if not result.is_evidence:
        return f"{result.verdict}: {result.reason}"
    if not (result.outcome and result.outcome.partly):
        return ""
    gaps = (hiding(each.deviations, result.caveats) for each in line if each.status == "mismatch")
    return next((f"only partly compared: {gap}" for gap in gaps if gap), "")


def _tested(line: Sequence[Result]) -> list[Result]:
    return [result for result in line if not _why_untested(result, line)]


def _confirm_edges(cells: Sequence[Cell], results: list[Result]) -> None:
    """A result that does not repeat drops out, which makes new neighbours, so this goes on until all edges hold."""
    while True:
        tested = [index for index, result in enumerate(results) if not _why_untested(result, results)]
        edges = {end for a, b in pairwise(tested) if compare(results[a], results[b], {}).differs for end in (a, b)}
        if not (pending := [index for index in sorted(edges) if not results[index].confirmed]):
            return
        for index in pending:
            results[index] = confirm_cell(cells[index], results[index])


def transitions(results: Sequence[Result], order: Sequence[str]) -> list[Transition]:
    """`results` are one cell's, oldest first; `order` lists every version considered, tested or not."""
    found = []
    for before, after in pairwise(_tested(results)):
        if (comparison := compare(before, after, {})).differs:
            found.append(
                Transition(
                    before=before.toolchain,
                    after=after.toolchain,
                    change=comparison.change,
                    cause=comparison.cause,
                    variant=after.variant,
                    target=after.target,
                    driver=after.driver,
                    untested=tuple(order[order.index(before.toolchain) + 1 : order.index(after.toolchain)]),
                )
            )
    return found


def _are_comparable(results: Sequence[Result]) -> bool:
    def is_fair(before: Result, after: Result) -> bool:
        change, gaps = compare(before, after, {}).change, [left_out(each.caveats).keys() for each in (before, after)]
        return change != "inconclusive" and not (change == "same" and after.status == "ok" and gaps[0] != gaps[1])

    return any(is_fair(*pair) for pair in pairwise(_tested(results)))


def observe_versions(cells: Sequence[Cell]) -> list[Result]:
    """One cell on each version, oldest first. Every version is tried: bugs come back, and halving would miss that."""
    results = [run_cell(cell) for cell in cells]
    _confirm_edges(cells, results)
    return results


def bisect(
    variants: Sequence[Variant],
    toolchains: Sequence[Toolchain],
    targets: Sequence[str],
    drivers: Sequence[str],
    missing: Sequence[UntestedVersion] = (),
) -> Bisection:
    """`toolchains` are of one product; `missing` are its versions that could not be installed."""
    selection = select_with(sorted(toolchains, key=lambda toolchain: toolchain.version), targets, drivers)
    order = sorted([*(t.id for t in toolchains), *(m.toolchain for m in missing)], key=split_id)
    lines: dict[tuple[str, str, str], list[Cell]] = {}
    for cell in (cell for variant in variants for cell in plan(variant, selection)):
        lines.setdefault((cell.variant.name, cell.target.name, cell.driver), []).append(cell)
    observed = [observe_versions(cells) for cells in lines.values()]
    return bisection_of(variants[0].case, observed, order, missing)


def bisection_of(
    case: str, observed: Sequence[Sequence[Result]], order: Sequence[str], missing: Sequence[UntestedVersion] = ()
) -> Bisection:
    """Each of `observed` is one cell on each version, oldest first."""
    results = [result for line in observed for result in line]
    several = len({result.variant for result in results}) > 1
    untested = dict.fromkeys(
        UntestedVersion(result.toolchain, f"variant {result.variant} is " * several + why)
        for line in observed
        for result in line
        if (why := _why_untested(result, line))
    )
    return Bisection(
        case=case,
        compared=any(_are_comparable(line) for line in observed),
        transitions=[transition for line in observed for transition in transitions(line, order)],
        untested=[*missing, *untested],
        results=results,
    )
