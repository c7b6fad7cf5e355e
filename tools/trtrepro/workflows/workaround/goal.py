"""What is still wrong with a draft. The search, the settings and the advice of other versions all ask here."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from trtrepro.core.caveats import ignored_in
from trtrepro.core.flags import capabilities_in, split_flag
from trtrepro.core.job import Job, Target
from trtrepro.core.observation import Observation, Outcome, hiding, same_outcome
from trtrepro.core.words import is_before
from trtrepro.graphs.walk import all_nodes
from trtrepro.suite.jobs import flags_for
from trtrepro.workflows.trials.draft import Draft
from trtrepro.workflows.trials.loop import Trial, Trials, run_trial
from trtrepro.workflows.workaround.advisories import Advised, is_named
from trtrepro.workflows.workaround.stated_shapes import fitted, with_shapes_in_flags

_SMALL_NODES, _SMALL_BYTES = 200, 16 * 2**20
_NODES_SHOWN = 5


class AdvisedNodes(NamedTuple):
    case: str
    nodes: tuple[str, ...]
    operators: tuple[str, ...]

    def __str__(self) -> str:
        more = f" and {len(self.nodes) - _NODES_SHOWN} more" * (len(self.nodes) > _NODES_SHOWN)
        return f"the known wrong result {self.case}, at {', '.join(self.nodes[:_NODES_SHOWN])}{more}"


class Obstacle(NamedTuple):
    target: Target
    detail: str
    failure: Outcome | None = None
    advisory: AdvisedNodes | None = None  # with neither, the build says nothing about the draft

    @property
    def is_known(self) -> bool:
        return bool(self.failure or self.advisory)

    def is_like(self, other: "Obstacle") -> bool:
        if self.failure and other.failure:
            return same_outcome(self.failure, other.failure)
        return self.advisory is not None and self.advisory == other.advisory


class Goal:
    """No failure and no advisory, on any target. On a GPU, a wrong result is a failure."""

    def __init__(self, job: Job, seen: Observation, folder: Path, advised: Advised) -> None:
        if len(job.target.capabilities) > 1:  # that flag belongs to this target alone
            job = replace(job, flags=tuple(flag for flag in job.flags if not capabilities_in([flag])))
        self.job, self.folder, self._advised = with_shapes_in_flags(job), folder, advised
        self._trials = Trials(self.job, folder)
        self.original = self._trials.first()
        # Such a model builds and runs in a moment, so more is tried.
        self.is_small = self.original.size.nodes <= _SMALL_NODES and self.original.stored_bytes <= _SMALL_BYTES
        self.tolerated: set[str] = set()  # the cases of advisories that nothing removes
        self._advice: dict[object, Sequence[tuple[str, Sequence[str]]]] = {}
        self._built = {self._key(self.original, self.job): Trial(self.job, seen)}

    def _key(self, draft: Draft, job: Job) -> tuple[object, ...]:
        return draft.key, job.toolchain.id, job.target.name, job.fresh, job.fresh and job.model.sha256

    def job_for(self, draft: Draft, job: Job, saved_as: Path | None = None) -> Job:
        """Without `saved_as`, its model is good only until the next draft is staged."""
        model = self.job.model if draft.model is self.original.model else self._trials.staged(draft, saved_as)
        return fitted(replace(job, model=model, flags=draft.flags), self.job.model)

    def build(self, draft: Draft, job: Job, target: Target) -> Trial:
        """Each build is made once. A fresh job has its model already."""
        job = replace(job, target=target)
        if (key := self._key(draft, job)) not in self._built:
            job = job if job.fresh else self.job_for(draft, job)
            self._built[key] = run_trial(replace(job, flags=flags_for(target, job.flags)))
        return self._built[key]

    def before(self, target: Target) -> Observation | None:
        """What the original does, if it has been built."""
        trial = self._built.get(self._key(self.original, replace(self.job, target=target)))
        return trial.seen if trial else None

    def _of_build(self, draft: Draft, job: Job, target: Target) -> Iterator[Obstacle]:
        trial, before = self.build(draft, job, target), self.before(target)
        added = {split_flag(flag)[0] for flag in draft.flags if flag not in self.job.flags}
        if (seen := trial.seen) is None:
            yield Obstacle(target, trial.why_not)
        elif ignored := [each for each in ignored_in(seen.caveats) if each.name in added and not each.option]:
            yield Obstacle(target, str(ignored[0]))
        elif seen.failed:
            yield Obstacle(target, str(seen), seen)
        elif before and before.failed and is_before(seen.stage, before.stage):
            yield Obstacle(target, f"{seen}, and the failure comes at {before.stage}")
        elif before and before.status == "mismatch" and (gap := hiding(before.deviations, seen.caveats)):
            yield Obstacle(target, f"{seen}, which leaves out what was wrong: {gap}")

    def advisories(self, draft: Draft, job: Job, targets: Sequence[Target]) -> Iterator[Obstacle]:
        """One for each case and target, tolerated or not."""
        for target in targets if job.model.kind == "onnx" else ():
            places: dict[str, dict[str, None]] = {}
            if (key := (draft.key, job.toolchain.id, target.name)) not in self._advice:
                self._advice[key] = self._advised(draft.model, job.toolchain, target, self.job.model.model_type)
            for case, nodes in self._advice[key]:
                places.setdefault(case, {}).update(dict.fromkeys(nodes))
            for case, names in places.items():
                operators = {node.op_type for node in all_nodes(draft.model) if is_named(node, names)}
                advisory = AdvisedNodes(case, tuple(names), tuple(sorted(operators)))
                yield Obstacle(target, str(advisory), advisory=advisory)

    def faults(self, draft: Draft, job: Job, targets: Sequence[Target]) -> Iterator[Obstacle]:
        """With the job's toolchain, the failures first. A target is built only when its faults are asked for."""
        advisories = self.advisories(draft, job, targets)
        if job.toolchain != self.job.toolchain:  # another version is never advised with one, so it need not be built
            yield from advisories
        for target in targets:
            yield from self._of_build(draft, job, target)
        yield from (fault for fault in advisories if fault.advisory and fault.advisory.case not in self.tolerated)
