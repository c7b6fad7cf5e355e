"""Recipe, network and torch scripts: what identifies them and what they are passed. Nothing here runs one."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trtrepro.core.digests import digest
from trtrepro.core.manifest import ModelSource
from trtrepro.models.hub import hub_folder, hub_identity
from trtrepro.system.files import read_text

MAX_SCRIPT_BYTES = 2**20


class Script(NamedTuple):
    path: Path
    text: str
    identity: str  # covers all that decides the model, and is the same on every machine


def read_script(path: Path, source: ModelSource) -> Script:
    text = read_text(path, MAX_SCRIPT_BYTES).replace("\r\n", "\n")
    recipe = source.recipe
    exporter = recipe and (recipe.python, sorted(recipe.requirements), msgspec.to_builtins(recipe.patches))
    return Script(path, text, digest(source.kind, text, exporter, source.args, hub_identity(source.weights)))


def arguments_for(source: ModelSource) -> dict[str, Any]:
    return source.args | ({"weights": str(hub_folder(source.weights))} if source.weights else {})
