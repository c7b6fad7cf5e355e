"""Making a case's folder, which appears whole and already accepted by `lint`, or not at all."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import tomli_w
from msgspec.structs import replace

from trtrepro.catalogue.issues.draft import draft_manifest
from trtrepro.catalogue.lint import lint
from trtrepro.core.errors import InputError
from trtrepro.core.flags import normalise_flags
from trtrepro.core.manifest import Build, Expect, Manifest, ModelSource, Run
from trtrepro.core.table import NAME_PATTERN, Table
from trtrepro.models.onnx_file import model_from_file
from trtrepro.suite.cases import MANIFEST
from trtrepro.suite.jobs import set_up
from trtrepro.suite.observed import OBSERVED
from trtrepro.suite.overrides import Overrides, overridden
from trtrepro.suite.subjects import model_variant, model_variants
from trtrepro.suite.typed_flags import typed_flags
from trtrepro.system.files import staging_folder, write_whole

MAX_NAME = 100


def free_folder(name: str, cases_dir: Path) -> Path:
    """Where the case would go. Call it early to refuse a bad or taken name before long work."""
    if not re.fullmatch(NAME_PATTERN, name) or name.endswith(".") or len(name) > MAX_NAME:
        raise InputError(
            f"{name!r} is not a case's name: use up to {MAX_NAME} letters, digits and . _ + -, such as resize-nan; "
            "--cases DIR chooses the folder"
        )
    if cases_dir.exists() and not cases_dir.is_dir():
        raise InputError(f"{cases_dir}: not a folder; choose another with --cases")
    if os.path.lexists(folder := cases_dir / name):
        raise InputError(f"{folder} already exists and was left as it is; choose another name")
    return folder


def _create(folder: Path, manifest: str, files: Mapping[str, Path]) -> Path:
    with staging_folder(folder) as staging:
        write_whole(staging / MANIFEST, manifest)
        for name, source in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, staging / name)
        if problems := lint([staging / MANIFEST]):
            raise InputError(f"no case was made: {problems[0].removeprefix(f'{staging / MANIFEST}: ')}")
        staging.rename(free_folder(folder.name, folder.parent))
    return folder / MANIFEST


def case_from_model(
    name: str,
    model: Path,
    flags: Sequence[str],
    cases_dir: Path,
    *,
    title: str = "",
    notes: str = "",
    links: Sequence[str] = (),
    expect: Sequence[Expect] = (),
    targets: Sequence[str] = (),
    tables: Mapping[str, Table] = {},
    beside: Mapping[str, Path] = {},
    model_type: str = "",
) -> Path:
    """Copies the model and its external data into a new case, and returns the manifest's path.

    `tables` replace the manifest's, such as `run`; `beside` gives the files that they name.
    """
    folder = free_folder(name, cases_dir)
    variant = replace(model_variant(model), flags=normalise_flags(flags))
    file = f"model{model.suffix.lower()}"
    hub = variant.model.hub  # its commit is named, and nothing is copied
    files = {} if hub else {data: model.parent / data for data in model_from_file(model).external}
    if taken := files.keys() & {file, MANIFEST, OBSERVED}:
        raise InputError(f"{model}: its external data is called {min(taken)}, a name that a case needs; rename it")
    manifest = Manifest(
        format=1,
        title=title or name,
        links=tuple(links),
        notes=notes,
        targets=tuple(targets),
        model=variant.model if hub else ModelSource(file=file, model_type=model_type),
        build=Build(flags=variant.flags) if variant.flags else Build(),
        expect=tuple(expect),
    )
    keys = {key: value for key, value in (msgspec.to_builtins(manifest) | msgspec.to_builtins(tables)).items() if value}
    return _create(folder, tomli_w.dumps(keys), {**beside, **files, **({} if hub else {file: model})})


def with_own_files(run: Run, folder: Path) -> tuple[Run, dict[str, Path]]:
    """The run as a case states it, and the files to copy into that case."""
    sources = dict.fromkeys(folder / spec.file for spec in run.inputs.values() if spec.file)
    names = {source: f"inputs/{number}{source.suffix.lower()}" for number, source in enumerate(sources)}
    inputs = {n: replace(spec, file=names[folder / spec.file]) if spec.file else spec for n, spec in run.inputs.items()}
    return replace(run, inputs=inputs), {name: source for source, name in names.items()}


def case_from_typed(name: str, model: Path, flags: Sequence[str], cases_dir: Path, given: Overrides) -> Path:
    """With the inputs and tolerance of the command line."""
    free_folder(name, cases_dir)
    variant, *_ = overridden(model_variants(model, flags), given)
    model_type = ""
    if variant.project:
        variant, found, _ = set_up(variant)
        model_type = found.model_type
        model = Path(variant.model.file or found.path)
    run, beside = with_own_files(variant.run, variant.folder)
    flags = set_up(variant).variant.flags if variant.dims else variant.flags
    return case_from_model(name, model, flags, cases_dir, tables={"run": run}, beside=beside, model_type=model_type)


def case_from_issue(name: str, text: str, flags: Sequence[str], cases_dir: Path) -> tuple[Path, list[str]]:
    """The drafted manifest's path, and what is left to do in it. `flags` replace those in the text."""
    folder = free_folder(name, cases_dir)
    manifest, todos = draft_manifest(name, text, typed_flags(flags))
    return _create(folder, manifest, {}), todos
