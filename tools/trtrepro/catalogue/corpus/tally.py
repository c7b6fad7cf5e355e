"""What each architecture did on each release, small enough to commit: one line for all that did the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trtrepro.catalogue.corpus import exporting
from trtrepro.catalogue.corpus.architectures import MODEL, ExportRecord, records_in
from trtrepro.core.caveats import unlisted_in
from trtrepro.core.errors import InputError, at
from trtrepro.core.formats import decode_json
from trtrepro.core.observation import Outcome
from trtrepro.core.result import Result
from trtrepro.core.versions import split_id
from trtrepro.core.words import Stage, Status
from trtrepro.suite.results import cells_of, read_results
from trtrepro.system.files import read_text, sha256_of, write_whole

FORMAT = 1
EXPORTS = "exports.jsonl"
_MAX_BYTES = 2**24


class TallyLine(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    dtype: str
    opset: int
    packages: str  # other packages or scripts export other graphs, so their results are kept apart
    architectures: tuple[str, ...] = ()

    @property
    def subject(self) -> tuple[object, ...]:
        """An architecture is in one line at most of those that share this."""
        return self.dtype, self.opset, self.packages


class Exports(TallyLine, frozen=True, kw_only=True):
    outcome: Literal["whole", "partial"] | exporting.Stage

    @property
    def has_case(self) -> bool:
        return self.outcome not in exporting.WHY_NO_CASE


class Outcomes(TallyLine, frozen=True, kw_only=True):
    toolchain: str
    target: str
    driver: str
    stage: Stage
    status: Status
    partly: bool = False  # compared
    signature: str = ""
    unlisted: bool = False  # on a GPU that NVIDIA does not list for that toolchain

    def __post_init__(self) -> None:
        split_id(self.toolchain)  # it names a file

    @property
    def outcome(self) -> Outcome:
        return Outcome(stage=self.stage, status=self.status, signature=self.signature, partly=self.partly)

    @property
    def subject(self) -> tuple[object, ...]:
        return self.dtype, self.opset, self.packages, self.target, self.driver, split_id(self.toolchain)


class Tally(NamedTuple):
    exports: list[Exports]
    outcomes: list[Outcomes]


L = TypeVar("L", bound=TallyLine)


def _read(path: Path, kind: type[L]) -> Iterator[L]:
    for number, text in enumerate(read_text(path, _MAX_BYTES).splitlines(), 1):
        with at(f"{path}: line {number} is not part of a tally"):
            if '"verdict":' in text:
                raise InputError("this is a results file; keep those in another folder")
            line = decode_json(text, kind, FORMAT)
        yield line


def read_tally(folder: Path) -> Tally:
    exports = list(_read(folder / EXPORTS, Exports)) if (folder / EXPORTS).exists() else []
    releases = [path for path in sorted(folder.glob("*.jsonl")) if path.name != EXPORTS]
    return Tally(exports, [line for path in releases for line in _read(path, Outcomes)])


def _merged(lines: Iterable[L]) -> list[L]:
    """For each architecture the last line counts."""
    latest = {(line.subject, name): replace(line, architectures=()) for line in lines for name in line.architectures}
    groups = defaultdict(list)
    for (_, name), line in sorted(latest.items()):
        groups[line].append(name)
    return [replace(line, architectures=tuple(names)) for line, names in groups.items()]


def _made_with(record: ExportRecord) -> str:
    """A suffix such as `+cpu` says only which kernels a package holds."""
    packages = (f"{name} {version.partition('+')[0]}" for name, version in record.versions.items())
    return ", ".join((*packages, f"scripts {record.scripts[:8]}"))


def _export_line(record: ExportRecord) -> Exports:
    form, outcome = record.form, record.outcome
    return Exports(
        dtype=form.dtype,
        opset=form.opset,
        packages=_made_with(record),
        architectures=(form.architecture,),
        outcome=outcome.stage if isinstance(outcome, exporting.Failed) else "partial" if outcome.left_out else "whole",
    )


def _outcome_line(record: ExportRecord, result: Result) -> Outcomes:
    outcome = result.outcome
    assert outcome
    return Outcomes(
        dtype=record.form.dtype,
        opset=record.form.opset,
        packages=_made_with(record),
        architectures=(record.form.architecture,),
        toolchain=result.toolchain,
        target=result.target,
        driver=result.driver,
        stage=outcome.stage,
        status=outcome.status,
        partly=outcome.partly,
        signature=outcome.signature,
        unlisted=bool(unlisted_in(result.caveats)),
    )


def _write(path: Path, lines: Iterable[TallyLine]) -> None:
    write_whole(path, msgspec.json.Encoder().encode_lines(lines))


def add_to_tally(folder: Path, corpus: Path, files: Sequence[Path]) -> tuple[Tally, int]:
    """The new tally, and how many results it left out: those that observed nothing, or were of other models."""
    records = {record.form.name: record for record in records_in(corpus)}
    if not records:
        raise InputError(f"{corpus}: holds no export; name the folder that `trtrepro corpus transformers` wrote")
    hashes = {name: sha256_of(corpus / name / MODEL) for name in records if (corpus / name / MODEL).is_file()}
    results = [result for path in files for result in cells_of(read_results(path), "")]
    kept = [each for each in results if each.is_evidence and each.model_sha256 == hashes.get(each.case, "")]
    old = read_tally(folder)
    exports = [*old.exports, *map(_export_line, records.values())]
    new = Tally(
        # An export that succeeded goes last, and so stays: a later --quick corpus does not try as hard.
        _merged(sorted(exports, key=lambda line: line.has_case)),
        _merged([*old.outcomes, *(_outcome_line(records[each.case], each) for each in kept)]),
    )
    _write(folder / EXPORTS, new.exports)
    for toolchain in {line.toolchain for line in new.outcomes}:
        _write(folder / f"{toolchain}.jsonl", (line for line in new.outcomes if line.toolchain == toolchain))
    return new, len(results) - len(kept)
