"""Writes what cells did as observed evidence beside their cases."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from trtrepro.core.case import Variant
from trtrepro.core.errors import InputError
from trtrepro.core.evidence import Record
from trtrepro.core.matrix import Selection, plan
from trtrepro.core.observation import COMPARED_FRAMES
from trtrepro.core.result import Result
from trtrepro.suite.cases import is_installed_copy
from trtrepro.suite.cells import run_cell
from trtrepro.suite.evidence import read_records, update_records
from trtrepro.suite.parallel import each


class Recorded(Struct, frozen=True):
    """What happened to one case."""

    case: str
    results: list[Result]
    changed: int


def is_evidence(result: Result) -> bool:
    """A fault of the machine, a skipped cell and a flaky one say nothing lasting about the compiler."""
    return result.status is not None and result.verdict != "flaky" and result.model_identity is not None


def _as_record(result: Result) -> Record:
    outcome = result.outcome
    assert outcome
    return Record(
        format=1,
        variant=result.variant,
        toolchain=result.toolchain,
        target=result.architecture,
        driver=result.driver,
        gpu_visible=result.gpu_visible,
        stage=outcome.stage,
        status=outcome.status,
        signature=outcome.signature,
        signal=outcome.signal,
        frames=outcome.frames[:COMPARED_FRAMES],
        binary=outcome.binary,
        shows_reported=result.shows_reported,
        model=result.model_identity or "",
        settings=result.settings,
    )


def _folders(variants: Sequence[Variant]) -> dict[str, Path]:
    folders = {variant.case: variant.folder for variant in variants}
    for folder in folders.values():
        if is_installed_copy(folder):
            raise InputError("the cases inside the installed package are never changed; name your own with --cases DIR")
        read_records(folder)  # a damaged file is reported before any work is done, and never overwritten
    return folders


def _write(folders: dict[str, Path], results: Iterator[Result]) -> Iterator[Recorded]:
    """Each case is written as soon as its cells are done, so a killed run keeps what it had finished."""
    for case, group in itertools.groupby(results, key=lambda result: result.case):
        cells = list(group)
        yield Recorded(case, cells, update_records(folders[case], map(_as_record, filter(is_evidence, cells))))


def record(variants: Sequence[Variant], selection: Selection, jobs: int | None) -> Iterator[Recorded]:
    """Every failure is confirmed in a fresh process first."""
    folders = _folders(variants)
    cells = [cell for variant in variants for cell in plan(variant, selection)]
    return _write(folders, each(lambda cell: run_cell(cell, confirm=True), cells, jobs))


def record_results(variants: Sequence[Variant], results: Sequence[Result]) -> Iterator[Recorded]:
    """Records a run that is already done, perhaps on another machine."""
    known = {(variant.case, variant.name) for variant in variants}
    ours = sorted((result for result in results if result.key[:2] in known), key=lambda result: result.key)
    return _write(_folders(variants), iter(ours))
