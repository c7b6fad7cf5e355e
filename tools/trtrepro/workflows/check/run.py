"""Checks each model on each toolchain and target. One that builds is built once, and nothing more is done."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from trtrepro.core.caveats import GuessedShapes
from trtrepro.core.errors import InputError, NotObserved, Unsupported
from trtrepro.core.flags import with_profiles
from trtrepro.core.job import Job
from trtrepro.core.observation import Observation
from trtrepro.models.resolve import pinned_name
from trtrepro.runner.shapes import complete_shapes
from trtrepro.suite.jobs import job_for, observe_cell
from trtrepro.suite.matrix import Cell
from trtrepro.system.files import scratch_folder
from trtrepro.workflows.check.advised import advisories_in
from trtrepro.workflows.check.answer import Check, Checked, Commit, Untested, place_of
from trtrepro.workflows.check.assumed import assumptions
from trtrepro.workflows.check.bounds import unmet_bound
from trtrepro.workflows.check.plan import CheckPlan

if TYPE_CHECKING:  # all that takes a model apart is imported late: that takes longer than a small build
    from trtrepro.workflows.check.failures import Failures


def _not_tested(cell: Cell, why: str, error: NotObserved | None = None) -> Check:
    from trtrepro.workflows.owners import owner_of_gap

    gap = Untested(**place_of(cell), what="model", why=why, owner=owner_of_gap(error) if error else None)
    return Check(
        untested=(gap,), checked=(Checked(**place_of(cell), reached=None, ok=False, complete=False, builds=1),)
    )


def _first_observation(cell: Cell, job: Job) -> Observation:
    """The runner sets aside any error that a guess of shapes may have caused. The search can tell whether it did."""
    try:
        return observe_cell(cell, job)
    except Unsupported as error:
        shapes = complete_shapes(job.model, job.flags, job.run) if error.stage == "build" else None
        if not shapes or shapes.misfit or not (guess := job.guess or shapes.guess):
            raise
    seen = observe_cell(cell, replace(job, flags=with_profiles(job.flags, shapes.profiles), guess=None))
    return replace(seen, caveats=(*seen.caveats, guess))


def _check_cell(cell: Cell, failures: Callable[[], "Failures"]) -> Check:
    try:
        seen = _first_observation(cell, job := job_for(cell))
    except NotObserved as error:
        return _not_tested(cell, str(error), error)
    except InputError as error:
        if cell.variant.subject == "model":
            raise
        return _not_tested(cell, str(error))  # the other models of a project or a folder of cases are still checked
    guessed = any(isinstance(caveat, GuessedShapes) for caveat in seen.caveats)
    advised = Check(advisories=advisories_in(cell, job, seen))
    if seen.status == "timeout":
        found = _not_tested(cell, f"{seen.cause}; raise --timeout")
    elif seen.failed or (seen.stage == "build" and job.model.kind == "onnx" and not guessed and unmet_bound(seen)):
        return advised + failures().check(cell, job, seen)
    else:
        checked = Checked(**place_of(cell), reached=seen.stage, ok=True, complete=True, builds=1, partly=seen.partly)
        found = Check(checked=(checked,))
    return advised + found + assumptions(cell, seen.caveats)


def _check_model(cells: Sequence[Cell], max_builds: int) -> Check:
    with ExitStack() as stack:

        @cache
        def failures() -> "Failures":
            from trtrepro.workflows.check.failures import Failures

            targets = list(dict.fromkeys(cell.target.name for cell in cells))
            return Failures(stack.enter_context(scratch_folder()), targets, max_builds)

        commits = tuple(Commit(**place_of(cell), hub=hub) for cell in cells if (hub := pinned_name(cell.variant)))
        return sum((_check_cell(cell, failures) for cell in cells), Check(commits=commits))


def run_check(plan: CheckPlan, max_builds: int) -> Check:
    return sum((_check_model(cells, max_builds) for cells in plan.models), Check(untested=plan.holes))
