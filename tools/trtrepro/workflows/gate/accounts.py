"""Accounts for each part of a plan. Whatever was asked and not wholly tested comes out as `inconclusive`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trtrepro.core.caveats import GuessedInput, GuessedShapes, NotHonoured, left_out
from trtrepro.core.observation import REACH
from trtrepro.core.result import Result, no_cell_result
from trtrepro.suite.changes import Comparison, compare
from trtrepro.workflows.gate.advised import with_advisories
from trtrepro.workflows.gate.plan import Ask, GatePlan
from trtrepro.workflows.gate.sides import is_one_side


def _ignored(result: Result) -> dict[tuple[str, bool], NotHonoured]:
    return {(each.name, each.partly): each for each in result.caveats if isinstance(each, NotHonoured)}


def _flag_doubt(found: Comparison) -> str | None:
    """A cell that stopped in the parser never came to its flags."""
    reached = [result for result in found.results if result.stage not in ("prepare", "parse")]
    for result in reached:
        for key, flag in _ignored(result).items():
            if any(key not in _ignored(other) for other in reached):
                return f"honoured on one side only; on {result.toolchain}, {flag}"
            if flag.limit == "driver" and found.about != "case":
                return f"not built as asked: {flag}"
    return None


def _shape_doubt(found: Comparison) -> str | None:
    for caveat in (caveat for result in found.results if result.has_built for caveat in result.caveats):
        if isinstance(caveat, GuessedInput) or (isinstance(caveat, GuessedShapes) and not caveat.is_dynamic):
            return f"built at one invented size, which says little of others; give --dim or shape flags ({caveat})"
    return None


def _reach_doubt(found: Comparison) -> str | None:
    before, after = found.before, found.after
    if not (before and after and after.stage and after.status == "ok"):
        return None
    if not after.has_built and found.about != "case":
        return f"only {REACH[after.stage]}"
    unseen = [caveat for key, caveat in left_out(after.caveats).items() if key not in left_out(before.caveats)]
    return f"only on {after.toolchain}: {unseen[0]}" if unseen and before.stage == "compare" else None


def _doubt(found: Comparison) -> str | None:
    """Why a cell that shows no regression still does not answer what was asked."""
    if found.change == "skipped":
        return None if found.about == "case" and all(result.excused for result in found.results) else found.cause
    if found.change in ("regressed", "inconclusive"):
        return None
    return _flag_doubt(found) or _reach_doubt(found) or (None if found.about == "case" else _shape_doubt(found))


def _settled(found: Comparison, plan: GatePlan) -> Comparison:
    if stale := next(filter(None, (plan.stale.get(result.key) for result in found.results)), None):
        return replace(found, change="inconclusive", cause=stale, is_stale=True)
    return replace(found, change="inconclusive", cause=doubt) if (doubt := _doubt(found)) else found


def _excuse_unavailable(comparisons: list[Comparison]) -> list[Comparison]:
    """A model that cannot be had is no hole if a stand-in for it ran."""
    stood_in = {
        (found.case, found.target) for found in comparisons if found.label.startswith("stand-in") and found.is_tested
    }

    def excused(found: Comparison) -> bool:
        verdicts = {result and result.verdict for result in (found.before, found.after)}
        return verdicts == {"unavailable"} and (found.case, found.target) in stood_in

    return [replace(c, change="skipped", cause=f"a stand-in ran; {c.cause}") if excused(c) else c for c in comparisons]


def _hole(name: str, reason: str, variant: str = "") -> Comparison:
    return compare(None, replace(no_cell_result(name, reason), variant=variant), {})


def _unanswered(asks: Sequence[Ask], comparisons: Sequence[Comparison]) -> Iterator[Comparison]:
    results: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for found in comparisons:
        results[found.case, found.variant] += found.results
    for ask in asks:
        targets, drivers = ([word] * bool(word) for word in (ask.target, ask.driver))
        if not any(result.is_among(targets, drivers) for result in results[ask.case, ask.variant]):
            where = ", ".join(targets + drivers)
            yield _hole(ask.case, f"neither side has a result{f' for {where}' * bool(where)}", ask.variant)


def _none_built(comparisons: Sequence[Comparison]) -> bool:
    models = [found for found in comparisons if found.about == "model"]
    has_built = any(result.has_built for found in models for result in found.results)
    return any(found.is_tested for found in models) and not has_built


def account_for(plan: GatePlan, compared: Sequence[Comparison]) -> list[Comparison]:
    comparisons = with_advisories(_excuse_unavailable([_settled(found, plan) for found in compared]))
    comparisons += _unanswered(plan.asks, comparisons)
    comparisons += [_hole("(planned cells)", hole) for hole in dict.fromkeys(h for s in plan.files for h in s.holes)]
    if _none_built(comparisons) and not is_one_side(*plan.sides):
        comparisons.append(_hole("(every model)", "no model built on either side; `trtrepro check` says why"))
    return comparisons
