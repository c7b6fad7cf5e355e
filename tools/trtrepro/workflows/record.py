"""Writes what cells did as observed evidence beside their cases."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from trtrepro.core.case import Variant
from trtrepro.core.errors import InputError, NotObserved
from trtrepro.core.observation import COMPARED_FRAMES
from trtrepro.core.result import Result
from trtrepro.core.versions import has_prefix
from trtrepro.suite.cases import is_installed_copy
from trtrepro.suite.cells import run_cell
from trtrepro.suite.current import Current
from trtrepro.suite.evidence import Record
from trtrepro.suite.matrix import Selection, plan
from trtrepro.suite.observed import read_records, update_records
from trtrepro.suite.parallel import each
from trtrepro.suite.results import cells_of, read_results


class Recording(Struct, frozen=True):
    """What happened to one case."""

    case: str
    results: list[Result]
    changed: int


def _as_record(result: Result) -> Record:
    outcome = result.outcome
    assert outcome
    return Record(
        format=2,
        variant=result.variant,
        toolchain=result.toolchain,
        target=result.architecture,
        driver=result.driver,
        gpu_visible=result.gpu_visible,
        stage=outcome.stage,
        status=outcome.status,
        partly=outcome.partly,
        signature=outcome.signature,
        signal=outcome.signal,
        frames=outcome.frames[:COMPARED_FRAMES],
        binary=outcome.binary,
        shows_reported=result.shows_reported,
        model=result.model_identity or "",
        settings=result.settings,
    )


def writable_folders(variants: Sequence[Variant]) -> dict[str, Path]:
    folders = {variant.case: variant.folder for variant in variants}
    for variant in variants:
        if (other := folders[variant.case]) != variant.folder:
            raise InputError(f"{variant.folder} and {other} have the same name; record one at a time")
    for folder in folders.values():
        if is_installed_copy(folder):
            raise InputError("the cases inside the installed package are never changed; name your own with --cases DIR")
        read_records(folder)  # a damaged file is reported before any work is done, and never overwritten
    return folders


def _write(folders: dict[str, Path], results: Iterator[Result]) -> Iterator[Recording]:
    """Each case is written as soon as its cells are done, so a killed run keeps what it had finished."""
    for case, group in itertools.groupby(results, key=lambda result: result.case):
        cells = list(group)
        yield Recording(case, cells, update_records(folders[case], (_as_record(c) for c in cells if c.is_evidence)))


def record(variants: Sequence[Variant], selection: Selection, jobs: int | None) -> Iterator[Recording]:
    """Every failure is confirmed in a fresh process first."""
    folders = writable_folders(variants)
    cells = [cell for variant in variants for cell in plan(variant, selection)]
    return _write(folders, each(lambda cell: run_cell(cell, confirm=True), cells, jobs))


def _why_not_current(result: Result, variant: Variant) -> str | None:
    """An old run must not take the place of evidence about today's model."""
    if not (result.model_identity and result.settings and result.architecture):
        return "its line lacks the keys that tie it to a model and flags; use the file as `--results` wrote it"
    try:
        changed = Current(variant).what_changed(result)
    except (InputError, NotObserved) as error:
        return f"its model cannot be checked here: {error}"
    return changed and f"{changed} since that run; run it again"


def _checked(result: Result, variant: Variant) -> Result:
    reason = result.status and _why_not_current(result, variant)
    return replace(result, verdict="blocked", status=None, reason=reason) if reason else result


def record_results(
    variants: Sequence[Variant], path: Path, toolchains: Sequence[str], targets: Sequence[str], drivers: Sequence[str]
) -> Iterator[Recording]:
    """Records a run that is already done, perhaps on another machine."""
    known = {(variant.case, variant.name): variant for variant in variants}

    def is_wanted(result: Result) -> bool:
        return result.is_among(targets, drivers) and (
            not toolchains or any(has_prefix(result.toolchain, prefix) for prefix in toolchains)
        )

    ours = [result for result in cells_of(read_results(path), "") if result.key[:2] in known and is_wanted(result)]
    if not ours:
        raise InputError(f"{path}: holds no result for the cases and cells that were named")
    ours.sort(key=lambda result: result.key)
    return _write(writable_folders(variants), (_checked(result, known[result.key[:2]]) for result in ours))
