"""From a failure to its workarounds: ranked, the best of each kind confirmed, and the best rewrite saved."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from trtrepro.core.job import Job, Target
from trtrepro.core.observation import Observation
from trtrepro.graphs.walk import all_nodes
from trtrepro.graphs.weights import save_model
from trtrepro.suite.cases import load_case
from trtrepro.suite.matrix import Selection, plan, why_not
from trtrepro.system import progress
from trtrepro.system.files import scratch_folder
from trtrepro.workflows.failure import Failure
from trtrepro.workflows.trials.loop import Trials, refuse_overwriting
from trtrepro.workflows.workaround.advisories import Advised, advised
from trtrepro.workflows.workaround.attempts import Attempt, Examiner, Kind
from trtrepro.workflows.workaround.goal import Goal, Obstacle
from trtrepro.workflows.workaround.search import Search, distance
from trtrepro.workflows.workaround.versions import nearest_versions

_KINDS: tuple[Kind, ...] = get_args(Kind)


class Remaining(NamedTuple):
    """What no rewrite or setting removed, after the steps that got furthest."""

    fault: Obstacle
    steps: tuple[str, ...]


class Workarounds(Struct, frozen=True, kw_only=True):
    failure: Failure
    documented: str  # the case's own advice, which nothing here has tested
    before: dict[str, Observation | None]  # the original on each target, by name, where it was built
    advisories: list[Obstacle]  # of the original
    untested: dict[str, str]  # the other targets, and why
    workarounds: list[Attempt]  # best first
    others: list[Attempt]
    remaining: list[Remaining]
    written: Attempt | None
    output: Path | None

    def is_complete(self, attempt: Attempt) -> bool:
        return len(attempt.targets) == len(self.before) and not attempt.advisories


def _given_up(search: Search, goal: Goal, targets: tuple[Target, ...]) -> list[Remaining]:
    """The advisory at which the search ended, if it got past every failure. Else the failure, wherever it is alike.

    A target on which the original has no failure is not given up.
    """
    if advised_leads := [lead for lead in search.leads if lead.fault.advisory]:
        lead = min(advised_leads, key=distance)
        faults = goal.advisories(lead.chain.draft, goal.job, targets)
    else:
        failing = [
            target for target in targets if any(f.failure for f in goal.faults(goal.original, goal.job, [target]))
        ]
        lead = min((lead for lead in search.leads if lead.fault.target in failing), key=distance)
        faults = goal.faults(lead.chain.draft, goal.job, failing)
    return [Remaining(fault, lead.chain.steps) for fault in faults if fault.is_like(lead.fault)]


def _search(examiner: Examiner, targets: tuple[Target, ...]) -> tuple[list[Attempt], list[Remaining]]:
    """For the whole goal, and failing that for less, so that what is impossible does not spoil the rest."""
    attempts: dict[tuple[str, ...], Attempt] = {}
    remaining: list[Remaining] = []
    while targets:
        (search := Search(examiner, targets)).run()
        attempts |= {attempt.steps: attempt for attempt in search.attempts}
        if search.found or not search.leads:
            break
        remaining += _given_up(search, examiner.goal, targets)
        examiner.goal.tolerated |= {fault.advisory.case for fault, _ in remaining if fault.advisory}
        lost = {fault.target for fault, _ in remaining if fault.failure}
        targets = tuple(target for target in targets if target not in lost)
    return list(attempts.values()), remaining


def _confirm(attempt: Attempt, examiner: Examiner) -> bool:
    """In a fresh process, and for a rewrite from a file like the one that is handed over.

    A large model is confirmed on one target only.
    """
    goal = examiner.goal
    with progress.working(f"Confirming {attempt.name} in a fresh process"):
        attempt.job = goal.job_for(
            attempt.chain.draft, replace(attempt.job, fresh=True), goal.folder / "confirmed.onnx"
        )
        again = replace(attempt, targets=attempt.targets[: None if goal.is_small else 1])
        if examiner.build(again):
            attempt.confirmed = again.targets
        else:
            attempt.result, attempt.fault, attempt.seen = again.result, again.fault, again.seen
            attempt.detail = f"it worked once, but not in a fresh process: {again.detail}"
    return bool(attempt.confirmed)


def _testable(failure: Failure, goal: Goal, asked: Selection | None) -> tuple[tuple[Target, ...], dict[str, str]]:
    """The oldest architecture first: it refuses the most, so a draft that fails costs one build.

    A large original is built only where the search needs that.
    """
    own, targets, untested = failure.cell, [], {}
    cells = plan(own.variant, replace(asked, toolchains=(own.toolchain,), drivers=(own.driver,))) if asked else [own]
    for cell in sorted(cells, key=lambda cell: cell.target.sm or 0):
        reason = why_not(cell)
        if not reason and (goal.is_small or cell.target.can_run):
            reason = goal.build(goal.original, goal.job, cell.target).why_not
        if reason:
            untested[cell.target.name] = reason
        else:
            targets.append(cell.target)
    return tuple(targets), untested


def _rank(attempt: Attempt) -> tuple[int, ...]:
    return -len(attempt.targets), len(attempt.advisories), bool(attempt.limits), _KINDS.index(attempt.kind)


def _change(attempt: Attempt, goal: Goal, advisories: list[Obstacle]) -> int:
    """How many nodes are new or gone. But no build shows a wrong result, so the rule written for it comes first."""
    if advisories:
        return not any(move.suits(fault) for move in attempt.chain.moves for fault in advisories)
    old, new = (
        Counter(node.op_type for node in all_nodes(draft.model)) for draft in (goal.original, attempt.chain.draft)
    )
    return (old - new).total() + (new - old).total()


def is_advised(job: Job, advised: Advised = advised) -> bool:
    """Whether a model that does not fail still needs a workaround."""
    if job.model.kind != "onnx":
        return False
    with scratch_folder() as folder:
        return bool(advised(Trials(job, folder).first().model, job.toolchain, job.target, job.model.model_type))


def find_workarounds(
    failure: Failure, output: Path | None = None, asked: Selection | None = None, advised: Advised = advised
) -> Workarounds:
    """For all the targets that were `asked` for at once, on the toolchain of the failure."""
    if output:
        refuse_overwriting(failure.job.model, output)
    with scratch_folder() as folder:
        examiner = Examiner(Goal(failure.job, failure.observation, folder, advised))
        targets, untested = _testable(failure, examiner.goal, asked)
        advisories = list(examiner.goal.advisories(examiner.goal.original, failure.job, targets))
        attempts, remaining = _search(examiner, targets)
        attempts += nearest_versions(failure.cell, examiner, targets)
        ranked = sorted(attempts, key=lambda each: (_rank(each), _change(each, examiner.goal, advisories)))
        best: dict[Kind, Attempt] = {}
        for attempt in ranked:
            if attempt.result == "works" and attempt.kind not in best and _confirm(attempt, examiner):
                best[attempt.kind] = attempt
        written = best.get("rewrite") if output else None
        if output and written:
            save_model(written.chain.draft.model, output)
    manifest = failure.cell.variant.manifest
    return Workarounds(
        failure=failure,
        documented=load_case(manifest).workaround if manifest else "",
        before={target.name: examiner.goal.before(target) for target in targets},
        advisories=advisories,
        untested=untested,
        workarounds=[attempt for attempt in ranked if attempt.result == "works"],
        others=[attempt for attempt in attempts if attempt.result != "works"],
        remaining=remaining,
        written=written,
        output=output,
    )
