"""`trtrepro.toml`: the toolchain that a team ships, its targets and its models. docs/project.md explains each key."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from trtrepro.core.case import Variant
from trtrepro.core.dims import bounds_of
from trtrepro.core.errors import InputError, at
from trtrepro.core.flag_names import refuse_near_misses
from trtrepro.core.flags import Bounds, normalise_flags
from trtrepro.core.hub_names import PREFIX, hub_named, refuse_address
from trtrepro.core.manifest import Hub, Limits, Link, ModelSource, Positive, Recipe, Run, Sha256, Tolerance
from trtrepro.core.table import Name, Table
from trtrepro.core.versions import split_id
from trtrepro.manifest.parser import tidy
from trtrepro.manifest.rules import check_source
from trtrepro.manifest.typed_toml import convert_table, parse_toml

PROJECT_FILE = "trtrepro.toml"
FORMAT = 1
MAX_MODELS = 1000
_SOURCES = ("file", "hub", "url", "recipe")

_Text = Annotated[str, Meta(min_length=1)]


class ProjectModel(Table, frozen=True, kw_only=True):
    """One model. It comes from one of file, hub, url and recipe."""

    file: _Text | None = None
    hub: Hub | _Text | None = None
    url: Link | None = None
    recipe: Recipe | None = None
    sha256: Sha256 | None = None
    weights: Hub | None = None
    args: dict[str, Any] = {}
    model_type: str = ""
    dims: dict[str, int | tuple[int, ...]] = {}
    flags: tuple[str, ...] | str = ()
    targets: tuple[_Text, ...] = ()
    inputs: _Text | None = None
    atol: Tolerance | None = None
    rtol: Tolerance | None = None
    timeout: Positive | None = None


class ProjectFile(Table, frozen=True, kw_only=True):
    """A trtrepro project: what a team ships."""

    format: Literal[1]
    toolchain: str | None = None
    targets: tuple[_Text, ...] = ()
    waivers: _Text | None = None
    models: dict[Name, ProjectModel] = {}


class Project(Struct, frozen=True, kw_only=True):
    path: Path
    toolchain: str | None
    targets: tuple[str, ...]
    waivers: Path | None
    models: tuple[Variant, ...]


def _located(name: str, path: Path) -> Path:
    if "\0" in name:
        raise InputError(f"{name!r} is not the name of a file")
    return Path(os.path.abspath(path.parent / os.path.expanduser(name)))


def _dims(model: ProjectModel) -> dict[str, Bounds]:
    dims = {}
    for name, sizes in model.dims.items():
        with at(f"dims.{name}"):
            dims[name] = bounds_of(sizes)
    return dims


def _named_on_the_hub(model: ProjectModel) -> dict[str, Any]:
    """The name that a command takes may stand as `hub`, or as `file`."""
    refuse_address(model.hub if isinstance(model.hub, str) else model.file or "")
    if isinstance(model.hub, str):
        return {"hub": hub_named(PREFIX + model.hub.strip().removeprefix(PREFIX))}
    if model.file and model.file.startswith(PREFIX) and not model.hub:
        return {"file": None, "hub": hub_named(model.file)}
    return {}


def _variant(name: str, model: ProjectModel, path: Path) -> Variant:
    keys = {key: getattr(model, key) for key in (*_SOURCES, "sha256", "weights", "args", "model_type")}
    with at(f"models.{name}"):
        keys |= _named_on_the_hub(model)
    check_source(source := ModelSource(**keys), f"models.{name}", _SOURCES)
    with at(f"models.{name}.flags"):
        flags = normalise_flags(model.flags)
        refuse_near_misses(flags)
    with at(f"models.{name}"):
        return Variant(
            case=name,
            folder=path.parent,
            project=path,
            model=replace(source, file=source.file and str(_located(source.file, path))),
            flags=flags,
            dims=_dims(model),
            targets=model.targets,
            inputs=_located(model.inputs, path) if model.inputs else None,
            run=Run(atol=model.atol, rtol=model.rtol or (None if model.atol is None else 0.0)),
            limits=Limits(seconds=model.timeout) if model.timeout else Limits(),
        )


def parse_project(text: str, path: Path) -> Project:
    """`path` is absolute. Nothing is read from it, or from beside it."""
    with at(path):
        data = parse_toml(text, FORMAT)
        try:
            file = convert_table(tidy(data), ProjectFile)
        except RecursionError as error:
            raise InputError("tables are nested too deeply") from error
        if len(file.models) > MAX_MODELS:
            raise InputError(f"a project may have at most {MAX_MODELS:,} models")
        with at("toolchain"):
            split_id("rtx" if file.toolchain is None else file.toolchain)
        return Project(
            path=path,
            toolchain=file.toolchain and file.toolchain.strip().lower(),
            targets=file.targets,
            waivers=_located(file.waivers, path) if file.waivers else None,
            models=tuple(_variant(name, model, path) for name, model in file.models.items()),
        )
