"""Searches for a way round each recorded failure of a case, and keeps the best beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trtrepro.core.case import Variant
from trtrepro.core.caveats import unlisted_in
from trtrepro.core.errors import NotObserved
from trtrepro.core.observation import same_outcome
from trtrepro.suite.evidence import Record
from trtrepro.suite.jobs import job_digest, job_for, observe_cell
from trtrepro.suite.matrix import Cell, Selection, plan
from trtrepro.suite.observed import read_records
from trtrepro.suite.remedies import Remedy, update_remedy
from trtrepro.workflows.failure import Failure
from trtrepro.workflows.record import writable_folders
from trtrepro.workflows.workaround.ranking import find_workarounds


class Searched(NamedTuple):
    cell: Cell
    remedy: Remedy | None
    why_not: str = ""  # no search was made


def _failing_cells(variant: Variant, selection: Selection) -> list[tuple[Cell, Record]]:
    """One for each distinct failure: on the newest toolchain that has it, and there on the first target."""
    records = {record.key: record for record in read_records(variant.folder) if record.status != "ok"}
    chosen: dict[object, tuple[Cell, Record]] = {}
    for cell in sorted(plan(variant, selection), key=lambda cell: cell.toolchain.version, reverse=True):
        target, toolchain = cell.target, cell.toolchain
        key = variant.name, target.architecture, cell.driver, bool(target.gpus), toolchain.product, toolchain.version
        if record := records.get(key):
            chosen.setdefault((record.product, record.stage, record.status, record.signature), (cell, record))
    return list(chosen.values())


def _best(failure: Failure, record: Record) -> Remedy | None:
    """Another version is left out, since the evidence of each version already says that."""
    for attempt in find_workarounds(failure).workarounds:
        if attempt.kind != "version" and attempt.confirmed and attempt.seen and not attempt.advisories:
            return Remedy(
                format=1,
                variant=record.variant,
                toolchain=record.toolchain,
                target=record.target,
                driver=record.driver,
                unlisted=bool(unlisted_in(attempt.seen.caveats)),
                stage=record.stage,
                status=record.status,
                signature=record.signature,
                steps=attempt.steps,
                description=attempt.description,
                reached=attempt.seen.stage,
                partly=attempt.seen.partly,
                checked=f"the same outputs in {attempt.detail}" if attempt.compared else attempt.detail,
                narrows=attempt.limits,
                model=record.model,
                settings=record.settings,
            )
    return None


def _search(cell: Cell, record: Record) -> Searched:
    try:
        job = job_for(cell)
        seen = observe_cell(cell, job)
        is_current = (job.model.identity, job_digest(job)) == (record.model, record.settings)
        if not (is_current and same_outcome(record.outcome, seen)):
            return Searched(cell, None, "its evidence is out of date; run `trtrepro record` first")
        remedy = _best(Failure(cell, job, seen), record)
    except NotObserved as error:
        return Searched(cell, None, str(error))
    update_remedy(cell.variant.folder, (record.variant, record.toolchain, record.target, record.driver), remedy)
    return Searched(cell, remedy)


def record_workarounds(variants: Sequence[Variant], selection: Selection) -> Iterator[Searched]:
    """Each is written when it is found, so a killed run keeps what it had."""
    writable_folders(variants)
    return (_search(*failing) for variant in variants for failing in _failing_cells(variant, selection))
