"""Writes a project file for some models, or adds them to the one that is there."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import tomli_w

from trtrepro.core.case import Variant
from trtrepro.core.errors import InputError, at
from trtrepro.core.flags import Bounds
from trtrepro.core.hub_names import hub_named, name_of, refuse_address
from trtrepro.core.manifest import Run
from trtrepro.core.text import legible
from trtrepro.core.versions import format_version, split_id
from trtrepro.manifest.project import PROJECT_FILE, parse_project
from trtrepro.models.hub_name import is_hub_name, pinned
from trtrepro.models.resolve import resolve_model
from trtrepro.runner.dimensions import axes_of, names_to_give
from trtrepro.runner.shapes import complete_shapes
from trtrepro.suite.cases import MANIFEST
from trtrepro.suite.project import MAX_PROJECT_BYTES, load_project, project_file
from trtrepro.suite.subjects import model_variant, models_under
from trtrepro.system.files import read_text, write_whole
from trtrepro.toolchains.registry import all_toolchains
from trtrepro.toolchains.targets import DEFAULT, check_target_names, target_words

_SAYS_NOTHING = re.compile(r"model|onnx|exports?|models", re.IGNORECASE)
_NO_FIT = "# No sizes were found that this model takes, so it cannot be tested until you give yours."


def _string(text: str) -> str:
    return tomli_w.dumps({"k": text}).removeprefix("k = ").rstrip("\n")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def _names(paths: Sequence[Path], taken: set[str]) -> list[str]:
    """Exporters call every file `model.onnx`, so a name takes in folders until it says something, and is alone."""
    words = [[w for w in (*p.parent.parts[1:], p.stem) if not _SAYS_NOTHING.fullmatch(w)] or [p.stem] for p in paths]
    counts, names = Counter(each[-1] for each in words), []
    for each in words:
        stem = "-".join(each[-2:] if counts[each[-1]] > 1 else each[-1:])
        name = stem = re.sub(r"[^A-Za-z0-9_.+-]+", "-", stem).strip("-_.+") or "model"
        number = 1
        while name in taken:
            name = f"{stem}-{(number := number + 1)}"
        taken.add(name)
        names.append(name)
    return names


def _dims_line(path: Path) -> list[str]:
    """As a comment, so that a guess that nobody has looked at is still called a guess."""
    model = resolve_model(model_variant(path))
    dims: dict[str, Bounds] = dict.fromkeys(names_to_give(axes_of(model.inputs)), (1, 1, 1))
    fits = False
    with suppress(InputError):
        shapes = complete_shapes(model, (), Run())
        dims, fits = shapes.guess.dims if shapes.guess else {}, not shapes.misfit
    line = f"# dims = {{ {', '.join(f'{_key(name)} = {list(sizes)}' for name, sizes in dims.items())} }}"
    return [*[_NO_FIT] * (not fits), line] if dims else []


def _heading(toolchain: str | None, targets: Sequence[str]) -> list[str]:
    if toolchain is None and (here := [each for each in all_toolchains() if each.product in ("rtx", "trt")]):
        toolchain = f"{here[-1].product}-{format_version(here[-1].version[:2])}"
    split_id(toolchain or "rtx")
    with at("--target"):
        check_target_names(targets)
    return [
        "format = 1",
        f"toolchain = {_string(toolchain or 'rtx')}  # the release that you ship",
        f"targets = [{', '.join(map(_string, target_words(targets) or [DEFAULT.name]))}]  # the GPUs that you ship for",
        '# Each "dims" below is a guess at [smallest, usual, largest]. Put in your sizes, and take the # away.',
    ]


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        refuse_address(path.as_posix())
        found = [file for file in models_under(path)[0] if file.name != MANIFEST] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: holds no .onnx or .onnxtxt file")
        files += found
    if odd := next((file for file in files if legible(str(file)) != str(file)), None):
        raise InputError(f"{legible(str(odd))}: a project file is UTF-8, and this name is not; rename the file")
    return list(dict.fromkeys(file if is_hub_name(file) else Path(os.path.abspath(file)) for file in files))


def _source_line(file: Path, project: Path) -> str:
    if is_hub_name(file):
        return f"hub = {_string(name_of(pinned(hub_named(file.as_posix())).hub))}"
    place = Path(os.path.relpath(file, project.parent)) if file.anchor == project.anchor else file
    return f"file = {_string(place.as_posix())}"


def _is_among(file: Path, models: Sequence[Variant]) -> bool:
    if is_hub_name(file):
        hub = pinned(hub_named(file.as_posix())).hub
        return any(
            each.model.hub and (each.model.hub.repo, each.model.hub.file) == (hub.repo, hub.file) for each in models
        )
    return any(each.model.file and os.path.realpath(each.model.file) == os.path.realpath(file) for each in models)


def _named_like(file: Path) -> Path:
    """A repository is named as a folder that holds the file would be, and a copy in it as `REPOSITORY_quantized`."""
    if not is_hub_name(file):
        return file
    hub = hub_named(file.as_posix())
    copy = re.fullmatch(r"model([_.-].+)", Path(hub.file or "").name.removesuffix(".onnx"))
    return Path("/", f"{hub.repo}{copy[1]}.onnx") if copy else Path("/", hub.repo, hub.file or "model.onnx")


def init_project(paths: Sequence[Path], toolchain: str | None, targets: Sequence[str]) -> tuple[Path, list[str]]:
    """The project file, and the names of the models that are new in it. What it already holds stays as it is."""
    path = project_file() or Path.cwd() / PROJECT_FILE
    known = load_project(path).models if os.path.lexists(path) else None
    if known is not None and (toolchain or targets):
        raise InputError(f"{path} exists and was left as it is; change its toolchain and targets there")
    lines = _heading(toolchain, targets) if known is None else [read_text(path, MAX_PROJECT_BYTES).rstrip("\r\n")]
    files = [file for file in _files(paths) if not _is_among(file, known or ())]
    names = _names([_named_like(file) for file in files], {each.case for each in known or ()})
    for name, file in zip(names, files, strict=True):
        lines += ["", f"[models.{_key(name)}]", _source_line(file, path), *_dims_line(file)]
    text = "\n".join(lines) + "\n"
    if names:
        parse_project(text, path)
        write_whole(Path(os.path.realpath(path)), text)
    return path, names
