"""The answer of a gate, which every form of output shows. `_decide` is the only place that can say Yes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from trtrepro.core.advice import Advice
from trtrepro.core.caveats import Caveat, GuessedInput, GuessedShapes, NotHonoured, Remark, UnlistedGpu
from trtrepro.core.errors import ExitCode
from trtrepro.core.observation import reaches
from trtrepro.core.text import counted
from trtrepro.suite.changes import Change, Comparison
from trtrepro.workflows.gate.plan import GatePlan
from trtrepro.workflows.gate.sides import is_one_side

_MAX_NAMED = 6


class Assumption(Struct, frozen=True, kw_only=True):
    """Something that was guessed, not honoured or left out for one model."""

    case: str
    variant: str
    toolchains: tuple[str, ...]
    text: str
    caveat: Caveat

    @property
    def name(self) -> str:
        return self.case if self.variant in ("default", "") else f"{self.case}/{self.variant}"


class Foreseen(Struct, frozen=True, kw_only=True):
    case: str
    targets: tuple[str, ...]
    is_new: bool
    advisory: Advice


class Gate(Struct, frozen=True, kw_only=True):
    """`gate --json`."""

    format: Literal[1] = 1
    before: str = field(name="from")
    after: str = field(name="to")
    exit_code: int
    answer: str
    reach: tuple[str, ...]  # how far the cells that were ok got, such as "built, not run"
    regressed: list[Comparison]
    fixed: list[Comparison]
    changed: list[Comparison]
    inconclusive: list[Comparison]
    waived: list[Comparison]
    skipped: list[Comparison]  # not tested on either side, and not a hole
    grown: list[Comparison]
    failing: list[Comparison] = []  # on both sides
    blocking: list[Comparison] = []  # a project's models that fail on the new side, and have not regressed
    advised: list[Comparison] = []  # the new side is known to compute a pattern in the model wrongly
    advisories: list[Foreseen] = []  # all that match on the new side, brought by it or not
    assumed: list[Assumption] = []
    still_ok: int
    still_failing: int
    reused: int  # baseline cells that were not built again
    notes: tuple[str, ...] = ()


def _assumed(comparisons: Sequence[Comparison]) -> list[Assumption]:
    found: dict[tuple[str, str, str], tuple[Caveat, set[str]]] = {}
    for result in (result for each in comparisons for result in each.results):
        for caveat in (each for each in result.caveats if not isinstance(each, Remark | UnlistedGpu)):
            found.setdefault((result.case, result.variant, str(caveat)), (caveat, set()))[1].add(result.toolchain)
    return [
        Assumption(case=case, variant=variant, toolchains=tuple(sorted(toolchains)), text=text, caveat=caveat)
        for (case, variant, text), (caveat, toolchains) in found.items()
    ]


def _foreseen(comparisons: Sequence[Comparison]) -> list[Foreseen]:
    targets = defaultdict(list)
    for found in comparisons:
        for advice in found.after.advisories if found.after else ():
            if advice.needs_inputs or not (found.after and found.after.ran_right):
                targets[found.name, advice in found.advisories, advice].append(found.target)
    return [
        Foreseen(case=name, targets=tuple(dict.fromkeys(places)), is_new=is_new, advisory=advice)
        for (name, is_new, advice), places in targets.items()
    ]


def _decide(gate: Gate, tested: int, *, is_one_side: bool) -> tuple[ExitCode, str]:
    # A missing shard, a lost host or a broken manifest is one entry that stands for any number of cells.
    holes, cells = gate.inconclusive, counted(tested, "cell")
    count = f"{'' if all(hole.driver for hole in holes) else 'at least '}{len(holes)} could not be tested"
    if gate.regressed or gate.blocking:
        broken = f"{counted(len({each.case for each in gate.blocking}), 'model')} of the project would fail"
        reasons = [f"{len(gate.regressed)} of {cells} regressed"] * bool(gate.regressed) + [broken] * bool(
            gate.blocking
        )
        return ExitCode.FINDING, "No: " + ", and ".join(reasons + [count] * bool(holes))
    if holes or gate.advised:
        models = counted(len({each.name for each in gate.advised}), "model")
        reasons = [f"the new side is known to give wrong results for a pattern in {models}"] * bool(gate.advised)
        doubts = ", and ".join(reasons + [count] * bool(holes))
        return ExitCode.INCONCLUSIVE, f"Not known: {doubts}; no regression in {cells}"
    if not tested:
        return ExitCode.INCONCLUSIVE, "Not known: no cell could be tested"
    if is_one_side:
        return ExitCode.GOOD, f"Nothing to compare: both sides are {gate.after}, and {gate.still_ok} of {cells} passed"
    return ExitCode.GOOD, f"Yes: no regression in {cells}"


def _reservations(gate: Gate, plan: GatePlan) -> Iterator[str]:
    """What the last line must not leave out."""
    kinds = defaultdict(list)
    for each in gate.assumed:
        kinds[GuessedShapes if isinstance(each.caveat, GuessedInput) else type(each.caveat)].append(each)
    if failing := sum(not each.blocks for each in gate.failing):
        yield f"{failing} failing on both sides"
    if old := {each.case for each in gate.advisories if not (each.is_new or each.advisory.needs_inputs)}:
        yield f"{counted(len(old), 'model')} with an advisory that does not count against the upgrade"
    if guessed := {each.name for each in kinds[GuessedShapes]}:
        yield f"shapes were guessed for {counted(len(guessed), 'model')}"
    ignored = (each.caveat for each in gate.assumed if isinstance(each.caveat, NotHonoured))
    if flags := sorted({f"{'--' * (not each.option)}{each.name}" for each in ignored}):
        yield f"not honoured: {', '.join(flags[:_MAX_NAMED])}{' and more' * (len(flags) > _MAX_NAMED)}"
    if not all(side.has_plan for side in plan.files):
        yield "a results file has no plan, so it may be incomplete"


def conclude(plan: GatePlan, comparisons: list[Comparison], reused: int, notes: Sequence[str]) -> Gate:
    """`comparisons` account for the whole plan."""

    def having(change: Change) -> list[Comparison]:
        return [found for found in comparisons if found.change == change and (not found.waiver or not found.is_tested)]

    tested = [found for found in comparisons if found.is_tested]
    failing = [found for found in comparisons if found.fails_on_both]
    gate = Gate(
        before=plan.sides[0].id,
        after=plan.sides[1].id,
        exit_code=ExitCode.INCONCLUSIVE,
        answer="",
        reach=reaches(result.outcome for found in tested for result in found.results),
        regressed=having("regressed"),
        fixed=having("fixed"),
        changed=having("changed"),
        inconclusive=having("inconclusive"),
        waived=[found for found in comparisons if found.waiver],
        skipped=having("skipped"),
        grown=[found for found in comparisons if found.growth],
        failing=failing,
        blocking=[found for found in comparisons if found.blocks and found.change != "regressed" and not found.waiver],
        advised=[found for found in comparisons if found.advisories and not found.waiver],
        advisories=_foreseen(comparisons),
        assumed=_assumed(comparisons),
        still_ok=sum(not found.fails_on_both for found in having("same")),
        still_failing=sum(found.change == "same" for found in failing),
        reused=reused,
        notes=tuple(notes),
    )
    code, answer = _decide(gate, len(tested), is_one_side=is_one_side(*plan.sides))
    if gate.waived:
        answer += f", apart from {len(gate.waived)} waived"
    if code == ExitCode.GOOD and gate.skipped:
        answer += f", with {len(gate.skipped)} more not tested on either side"
    return replace(gate, exit_code=int(code), answer="; ".join([answer, *_reservations(gate, plan)]))
