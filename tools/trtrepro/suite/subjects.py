"""What a command is about: cases by name or folder, a project's models, and models with no manifest."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from trtrepro.core.case import Variant
from trtrepro.core.errors import InputError, at, suggest
from trtrepro.core.hub_names import refuse_address
from trtrepro.core.manifest import ModelSource
from trtrepro.core.result import Result, no_cell_result
from trtrepro.core.text import legible
from trtrepro.manifest.project import PROJECT_FILE
from trtrepro.manifest.rules import named_files
from trtrepro.models.hub_name import hub_source, is_hub_name
from trtrepro.models.resolve import pinned_name, resolve_model
from trtrepro.suite.cases import (
    MANIFEST,
    all_manifests,
    case_roots,
    find_manifests,
    load_case,
    required_manifests,
    shipped_cases,
    walk,
)
from trtrepro.suite.project import current_project, load_project, project_cases
from trtrepro.suite.typed_flags import refuse_other_model, typed_flags, with_flags

MODEL_SUFFIXES = (".onnx", ".onnxtxt")


class Gathered(NamedTuple):
    variants: list[Variant]
    broken: list[Result]  # manifests that cannot be read, which do not stop the other cases


def model_variant(path: Path, flags: Sequence[str] = ()) -> Variant:
    """The file is checked here, so that a bad one is reported before anything is installed or built."""
    refuse_address(path.as_posix())
    if is_hub_name(path):
        name, source = path.as_posix(), hub_source(path.as_posix())
    elif not path.is_file():
        may_be_repository = (
            len(path.parts) == 2 and not path.parent.exists() and path.suffix.lower() not in MODEL_SUFFIXES
        )
        hint = f"; for a model of the hub, write hf:{path.as_posix()}" * may_be_repository
        raise InputError(f"{path}: {'is a folder, not a model' if path.is_dir() else 'no such file'}{hint}")
    elif path.suffix.lower() not in MODEL_SUFFIXES:
        raise InputError(f"{path}: a model is a .onnx or .onnxtxt file")
    else:
        name, source = legible(path.stem), ModelSource(file=os.path.abspath(path))
    variant = Variant(case=name, folder=Path.cwd(), model=source, flags=typed_flags(flags))
    resolve_model(variant)
    return variant


def _in_project(path: Path) -> list[Variant]:
    """By a model's name in the project file, or by its file."""
    if path.name == PROJECT_FILE:
        return list(load_project(path).models)
    models = project.models if (project := current_project()) else ()
    if not path.is_file():
        return [each for each in models if each.case == str(path)]
    return [each for each in models if each.model.file and os.path.realpath(each.model.file) == os.path.realpath(path)]


def _models_at(path: Path) -> list[Variant]:
    if found := _in_project(path):
        for variant in found:
            with at(variant.origin):
                pinned_name(variant)  # a name that gives no one model is a mistake in the project file
        return found
    refuse_address(path.as_posix())
    is_bare_word = not (os.path.lexists(path) or path.suffix or is_hub_name(path))
    if is_bare_word and (project := current_project()) and project.models:
        hint = suggest(str(path), (each.case for each in project.models))
        raise InputError(f"{path}: is neither a file nor a model of {project.path}; {hint}")
    return [model_variant(path)]


def model_variants(path: Path, flags: Sequence[str] = ()) -> list[Variant]:
    """A model that the project file names is set up as that says."""
    variants, typed = _models_at(path), typed_flags(flags)
    refuse_other_model(flags, variants)
    return with_flags(variants, typed)


class UnknownSubject(InputError):
    """No model or case here has that name."""


def _find_manifest(subject: str, cases: Sequence[Path]) -> Path:
    path = Path(subject)
    if path.name == MANIFEST or (path / MANIFEST).is_file():
        return path if path.name == MANIFEST else path / MANIFEST
    manifests = all_manifests(cases) + ([] if cases else find_manifests(shipped_cases()))
    by_name = {manifest.parent.name: manifest for manifest in reversed(manifests)}
    partial = [name for name in sorted(by_name) if subject.lower() in name.lower()]
    if subject in by_name or len(partial) == 1:
        return by_name.get(subject) or by_name[partial[0]]
    models = [each.case for each in project.models] if (project := current_project()) else []
    hint = f"it could be {', '.join(partial[:10])}" if partial else suggest(subject, [*models, *by_name])
    raise UnknownSubject(f"{subject!r} is neither a model file nor the name of one case; {hint}")


def find_variants(
    subject: str, cases: Sequence[Path] = (), flags: Sequence[str] = (), variant: str | None = None
) -> list[Variant]:
    """The variants of CASE|MODEL. Flags given for a case replace its own."""
    refuse_address(subject)
    path = Path(subject)
    is_file = path.suffix.lower() in MODEL_SUFFIXES or (path.is_file() and path.name != MANIFEST)
    if is_file or is_hub_name(path) or _in_project(path):
        variants = model_variants(path, flags)
    else:
        variants = list(load_case(_find_manifest(subject, cases)).variants)
        if flags:
            variants = [replace(each, flags=typed_flags(flags)) for each in variants]
    names = [each.name for each in variants]
    if variant is not None and variant not in names:
        raise InputError(f"{subject}: no variant {variant!r}; {suggest(variant, names)}")
    return [each for each in variants if variant in (None, each.name)]


def _belonging_to(manifest: Path) -> set[Path]:
    """The files that a case names, in its manifest or as the arguments of its script."""
    try:
        variants = load_case(manifest).variants
    except InputError:
        return set()
    names = [name for each in variants for name in (*named_files(each).values(), *each.model.args.values())]
    return {manifest.parent / name for name in names if isinstance(name, str)}


def models_under(root: Path) -> tuple[list[Path], list[Result]]:
    """The manifests under a folder and the models that no case names; and links that lead nowhere."""
    found: list[Path] = []
    dangling, taken = [], set[Path]()
    for folder, files in walk(root):
        models = [folder / n for n in files if n.lower().endswith(MODEL_SUFFIXES) and not n.startswith("._")]
        if MANIFEST in files:
            found.append(folder / MANIFEST)
            taken |= _belonging_to(folder / MANIFEST)
        found += [path for path in models if path not in taken]
        dangling += [hole for hole in dangling_links(folder, files) if folder / hole.case not in models]
    return found, dangling


def dangling_links(folder: Path, files: Sequence[str]) -> list[Result]:
    """One may have led to a folder of models."""
    lost = (name for name in files if not name.startswith(".") and not os.path.exists(folder / name))
    return [no_cell_result(legible(name), legible(f"{folder / name}: this link leads nowhere")) for name in lost]


def _under(root: Path) -> tuple[list[Path], list[Result]]:
    found, dangling = models_under(root)
    if not found:
        raise InputError(f"{root}: holds no .onnx or .onnxtxt file and no {MANIFEST}")
    return found, dangling


def _tell_apart(variants: list[Variant]) -> list[Variant]:
    """Exporters call every model `model.onnx`, so those that share a name get their folders in it."""
    counts = Counter((variant.case, variant.name) for variant in variants)
    places = {
        index: variant.folder if variant.manifest else Path(variant.model.file or "")
        for index, variant in enumerate(variants)
        if counts[variant.case, variant.name] > 1 and not variant.project
    }
    common = os.path.commonpath(list(places.values())) if places else ""
    common = os.path.dirname(os.path.dirname(common)) if Path(common) in places.values() else common
    return [
        replace(variant, case=legible(places[index].relative_to(common).as_posix())) if index in places else variant
        for index, variant in enumerate(variants)
    ]


def _files_of(paths: Sequence[Path], cases: Sequence[Path]) -> tuple[list[Path], list[Result]]:
    files: list[Path] = []
    lost: list[Result] = []
    if not paths and not cases and (project := current_project()) and project.models:
        paths, cases = [project.path], project_cases(project)
    for path in paths:
        is_folder = path.is_dir() and not _in_project(path)
        found, dangling = _under(path) if is_folder else ([path], [])
        files, lost = files + found, lost + dangling
    if cases or not paths:
        files += required_manifests(cases)
        lost += [
            hole for root in case_roots(cases) if root.is_dir() for each in walk(root) for hole in dangling_links(*each)
        ]
    return list({os.path.abspath(file): file for file in files}.values()), lost


def gather_variants(paths: Sequence[Path], cases: Sequence[Path], flags: Sequence[str]) -> Gathered:
    """Model files, folders of models or cases, and `--cases`. With none of these, the project, or else the cases."""
    (files, broken), typed = _files_of(paths, cases), typed_flags(flags)
    if typed and all(file.name == MANIFEST for file in files):
        raise InputError("flags after -- are for model files; a case takes its flags from its manifest")
    variants: list[Variant] = []
    refused = []
    for file in files:
        try:
            found = load_case(file).variants if file.name == MANIFEST else _models_at(file)
            variants += [each for each in found if not each.project or each not in variants]
        except InputError as error:
            if file.name == MANIFEST and file.exists():
                broken.append(no_cell_result(Path(os.path.abspath(file)).parent.name, str(error)))
            else:
                refused.append(str(error))
    if refused or not variants:
        raise InputError("\n".join([*refused, *(result.reason for result in broken)]))
    refuse_other_model(flags, variants)
    return Gathered(_tell_apart(with_flags(variants, typed)), broken)
