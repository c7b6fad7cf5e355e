"""Finds a cell in which a case or model fails here: the starting point of reduce, workaround and bundle."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from trtrepro.core.caveats import unlisted_in
from trtrepro.core.errors import NotObserved, TrtReproError
from trtrepro.core.job import Job
from trtrepro.core.observation import Observation
from trtrepro.models.resolve import pinned_name
from trtrepro.suite.jobs import job_for, observe_cell
from trtrepro.suite.matrix import Cell, plan
from trtrepro.suite.overrides import Overrides, overridden
from trtrepro.suite.selection import NO_TOOLCHAIN, select, shipped_toolchain
from trtrepro.suite.subjects import find_variants
from trtrepro.system import progress

_NONE = Overrides()


class Failure(Struct, frozen=True):
    cell: Cell
    job: Job
    observation: Observation

    @property
    def hub(self) -> str:
        """For a model given by its hub name, that name with its commit."""
        return pinned_name(self.cell.variant)


class NoFailure(TrtReproError):
    """Nothing failed, or nothing could be tried."""


def find_failure(
    subject: str,
    *,
    cases: Sequence[Path] = (),
    flags: Sequence[str] = (),
    variant: str | None = None,
    toolchains: Sequence[str] = (),
    targets: Sequence[str] = (),
    drivers: Sequence[str] = (),
    given: Overrides = _NONE,
    suspect: Callable[[Job], bool] | None = None,
) -> Failure:
    """The first variant that fails: on the project's toolchain, or else on the newest where it does.

    A `suspect` job counts as failing.
    """
    variants = overridden(find_variants(subject, cases, flags, variant), given)
    shipped = None if toolchains else shipped_toolchain()
    selection = select(toolchains, targets, drivers)
    tried, has_run = [], False
    for each in variants:
        cells = sorted(plan(each, selection), key=lambda cell: cell.toolchain.version, reverse=True)
        for cell in sorted(cells, key=lambda cell: cell.toolchain != shipped):
            try:
                job = job_for(cell)
                seen = observe_cell(cell, job)
            except NotObserved as error:
                tried.append(f"{cell.id}: {error.verdict}, {error}")
                continue
            if seen.failed or (suspect and suspect(job)):
                progress.say(f"{cell.id}: {seen}" + "".join(f"\n{label}" for label in unlisted_in(seen.caveats)))
                return Failure(cell, job, seen)
            tried.append(f"{cell.id}: {seen}")
            has_run |= seen.stage in ("run", "compare")
    if not tried:
        raise NoFailure(NO_TOOLCHAIN)
    advice = "Name the toolchain, target and flags with which it fails: --toolchain T --target S -- FLAGS"
    if not has_run:
        advice += "\nNothing was run. For a wrong result, give this command on a machine with the GPU."
    raise NoFailure("\n  ".join([f"{subject} does not fail here:", *tried]) + f"\n{advice}")
