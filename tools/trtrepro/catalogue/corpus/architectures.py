"""From the architectures of transformers to a folder of cases, which is also the record of what has been done."""

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from trtrepro.catalogue.corpus.exporting import OPSETS, Exported, Exporter, Exporters, Failed, Form, Survey
from trtrepro.catalogue.corpus.writing import manifest_bytes, write_cases
from trtrepro.core.digests import digest
from trtrepro.core.errors import InputError, suggest
from trtrepro.core.flags import format_shapes
from trtrepro.core.manifest import Build, Input, Manifest, ModelSource, Run
from trtrepro.models.exporter import missing_module, scripts_identity
from trtrepro.suite.cases import MANIFEST
from trtrepro.suite.parallel import each
from trtrepro.system import progress
from trtrepro.system.files import write_whole
from trtrepro.system.home import home_folder
from trtrepro.system.locks import holding

RECORD = "export.json"
NOT_EXPORTED = "not-exported"
MODEL = "model.onnx"
_INPUT_KINDS = {"cache": ("past_key_values.",), "image": ("pixel_values",), "audio": ("input_values", "input_features")}


class ExportRecord(Struct, frozen=True, kw_only=True):
    """How a form came to be a case, or why it is none."""

    format: int = 1
    form: Form
    versions: dict[str, str]
    scripts: str
    exporter: Exporter  # the last one that was tried
    outcome: Exported | Failed

    @property
    def packages(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.versions.items())


class Corpus(Struct):
    records: list[ExportRecord] = []  # of every form that was asked for
    tried: set[Form] = set()  # by this run
    in_the_way: list[Path] = []

    @property
    def cases(self) -> list[ExportRecord]:
        return [record for record in self.records if isinstance(record.outcome, Exported)]


def chosen(architectures: Sequence[str], words: Sequence[str]) -> list[str]:
    """`=bert` is that architecture alone. transformers mixes - and _ in its names, so either matches both."""

    def matches(word: str, name: str) -> bool:
        word, name = word.strip().lower().replace("-", "_"), name.replace("-", "_")
        return word[1:] == name if word.startswith("=") else word in name

    for word in words:
        if not any(matches(word, name) for name in architectures):
            raise InputError(f"-k: no architecture of transformers matches {word!r}; {suggest(word, architectures)}")
    return [name for name in architectures if not words or any(matches(word, name) for word in words)]


def _manifest(record: ExportRecord, exported: Exported) -> Manifest:
    form, inputs = record.form, exported.inputs
    points = zip(("min", "opt", "max"), *(facts.shapes for facts in inputs.values()), strict=True)
    shapes = {point: format_shapes(dict(zip(inputs, dims, strict=True))) for point, *dims in points}
    left_out = f" It is not given {' or '.join(exported.left_out)}." if exported.left_out else ""
    fixed = f" The export only holds at one {' and '.join(exported.fixed)}." if exported.fixed else ""
    kinds = [kind for kind, start in _INPUT_KINDS.items() if any(name.startswith(start) for name in inputs)]
    kinds += ["text"] * any(name.endswith("input_ids") for name in inputs)
    kinds += ["partial"] * bool(left_out) + ["partly-fixed"] * bool(fixed)
    return Manifest(
        format=1,
        title=f"{exported.model_class}, tiny, in {form.dtype} at opset {form.opset}",
        tags=("corpus", f"arch-{form.architecture}", form.dtype, exported.exporter, *kinds),
        notes=f"transformers' {form.architecture} (Apache-2.0), shrunk {exported.shrunk}, with seeded weights."
        f"{left_out}{fixed} Made with {record.packages}.",
        model=ModelSource(file=MODEL),
        build=Build(flags=tuple(f"--{point}Shapes={text}" for point, text in shapes.items())),
        run=Run(inputs={name: Input(range=facts.range) for name, facts in inputs.items()}),
    )


def _read(path: Path) -> ExportRecord | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=ExportRecord)
    except (OSError, msgspec.DecodeError):
        return None


def records_in(root: Path) -> list[ExportRecord]:
    return list(filter(None, map(_read, [*root.glob(f"{NOT_EXPORTED}/*.json"), *root.glob(f"*/{RECORD}")])))


def _encoded(record: ExportRecord) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def _failure_file(root: Path, form: Form) -> Path:
    return root / NOT_EXPORTED / f"{form.name}.json"


def _export(
    exporters: Exporters, exporter: Exporter, versions: dict[str, str], scripts: str, root: Path, form: Form
) -> ExportRecord:
    outcome, model = exporters.export(form, exporter)
    record = ExportRecord(form=form, versions=versions, scripts=scripts, exporter=exporter, outcome=outcome)
    if isinstance(outcome, Failed):
        write_whole(_failure_file(root, form), _encoded(record))
    else:
        files = {MODEL: model, MANIFEST: manifest_bytes(_manifest(record, outcome)), RECORD: _encoded(record)}
        write_cases([(form.name, files)], root)
        _failure_file(root, form).unlink(missing_ok=True)
    return record


def _is_due(exporter: Exporter, form: Form, last: ExportRecord | None) -> bool:
    """An exporter gets what an earlier one could not export. None can help a model that does not run."""
    if form.opset not in OPSETS[exporter] or last is None:
        return form.opset in OPSETS[exporter]
    is_later = list(OPSETS).index(exporter) > list(OPSETS).index(last.exporter)
    return is_later and isinstance(last.outcome, Failed) and last.outcome.stage != "model"


def _fill(root: Path, exporters: Exporters, survey: Survey, forms: list[Form], jobs: int | None, quick: bool) -> Corpus:
    """A case is never replaced. A failure is tried again once the packages or our scripts have changed."""
    corpus, scripts, has = Corpus(), scripts_identity(), cache(exporters.has)

    def still_holds(old: ExportRecord) -> bool:
        module = missing_module(old.outcome.cause) if isinstance(old.outcome, Failed) else None
        return (old.versions, old.scripts) == (survey.versions, scripts) and not (module and has(module))

    last: dict[Form, ExportRecord | None] = {}
    for form in forms:
        if not os.path.lexists(folder := root / form.name):
            old = _read(_failure_file(root, form))
            last[form] = old if old and still_holds(old) else None
        elif (record := _read(folder / RECORD)) and (folder / MANIFEST).is_file() and (folder / MODEL).is_file():
            last[form] = record
        else:
            corpus.in_the_way.append(folder)
    for exporter in OPSETS:
        due = [form for form, record in last.items() if _is_due(exporter, form, record) and not (quick and record)]
        if due:
            progress.say(f"Exporting {len(due)} of {len(forms)} models with {exporter}")
            work = partial(_export, exporters, exporter, survey.versions, scripts, root)
            last.update((record.form, record) for record in each(work, due, jobs))
            corpus.tried.update(due)
    corpus.records = sorted(filter(None, last.values()), key=lambda record: record.form.name)
    return corpus


def make_corpus(
    root: Path,
    words: Sequence[str],
    dtypes: Sequence[str],
    opsets: Sequence[int],
    python: str | None,
    jobs: int | None,
    quick: bool = False,
) -> Corpus:
    """With `quick`, a form is only given to the first exporter that writes its opset."""
    exporters = Exporters(python)
    with progress.working("Starting the exporter"):
        survey = exporters.survey()
    names = chosen(survey.architectures, words)
    forms = list(dict.fromkeys(Form(name, dtype, opset) for name in names for dtype in dtypes for opset in opsets))
    lock = FileLock(home_folder("locks") / f"corpus-{digest(str(root.resolve()))[:16]}.lock")
    with holding(lock, f"export to {root}"):
        return _fill(root, exporters, survey, forms, jobs, quick)
