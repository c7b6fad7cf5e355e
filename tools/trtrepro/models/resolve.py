"""From a variant's `[model]` table to a checked model on disk."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from trtrepro.core.case import Variant
from trtrepro.core.errors import InputError, NotObserved, Unavailable
from trtrepro.core.hub_names import name_of
from trtrepro.core.job import Model
from trtrepro.core.manifest import Fingerprint, ModelSource
from trtrepro.models.hub import hub_model
from trtrepro.models.hub_name import pinned
from trtrepro.models.pretrained import pretrained_model
from trtrepro.models.recipe import exported_model
from trtrepro.models.scripts import arguments_for, read_script
from trtrepro.models.stored import Found, found_in
from trtrepro.models.url import url_model
from trtrepro.models.users import announce_use
from trtrepro.system.files import inside, sha256_of


def resolve_model(variant: Variant) -> Model:
    """Raises InputError for a wrong file or manifest, Unavailable, or Blocked if the machine or a recipe fails."""
    announce_use()
    source = variant.model
    if source.unavailable is not None:
        raise Unavailable(source.unavailable)
    if script := source.network or source.torch:
        return _script_model(variant, _case_file(variant, script))
    found = _find(variant, source := _completed(variant))
    if source.sha256 and source.sha256 != found.model.sha256:
        _check_hash(variant, found.file)
    if source.fingerprint:
        _check_fingerprint(variant, source.fingerprint, found)
    return replace(found.model, model_type=variant.model_type or source.model_type)


def recipe_identity(variant: Variant) -> str | None:
    """The identity that the variant's export will have, without running or fetching anything."""
    recipe = variant.model.recipe
    return read_script(_case_file(variant, recipe.script), variant.model).identity if recipe else None


def pinned_name(variant: Variant) -> str:
    """A hub name with its commit. Empty for other models, and for a case, whose manifest says which it is.

    Raises InputError for a name that gives no one model. If the hub has no answer, `resolve_model` will say so.
    """
    with suppress(NotObserved):
        if not variant.manifest and (hub := _completed(variant).hub):
            return name_of(hub)
    return ""


def _completed(variant: Variant) -> ModelSource:
    """With what the hub says of a repository that is only named."""
    source = variant.model
    if not (hub := source.hub) or hub.files or (hub.file and not variant.project):
        return source
    asked = pinned(hub)
    return replace(source, hub=asked.hub, model_type=asked.model_type)


def _find(variant: Variant, source: ModelSource) -> Found:
    if source.recipe:
        script = read_script(_case_file(variant, source.recipe.script), source)
        return exported_model(source, script, f"{variant.case}/{variant.name}")
    if hub := source.hub:
        return hub_model(hub, source.sha256) if hub.file else pretrained_model(hub)
    if source.url and source.sha256:
        return url_model(source.url, source.sha256)
    assert source.file is not None
    return found_in(_case_file(variant, source.file))


def _case_file(variant: Variant, name: str) -> Path:
    """A model named on the command line may be a link to anywhere."""
    return inside(variant.folder, name) if variant.manifest else variant.folder / name


def _script_model(variant: Variant, path: Path) -> Model:
    source = variant.model
    identity = read_script(path, source).identity
    if source.sha256:
        _check_hash(variant, path)
    path, args = Path(os.path.abspath(path)), arguments_for(source)
    weights = Path(args["weights"]) if source.weights else None
    return Model(path=path, sha256=sha256_of(path), identity=identity, kind=source.kind, args=args, weights=weights)


def _check_hash(variant: Variant, path: Path) -> None:
    if (actual := sha256_of(path)) != variant.model.sha256:
        raise InputError(
            f"{variant.manifest}: model.sha256: {path.name} has the SHA-256 {actual}, not {variant.model.sha256}; "
            "restore the file, or update the hash if it was changed on purpose"
        )


def _check_fingerprint(variant: Variant, wanted: Fingerprint, found: Found) -> None:
    tensors = found.tensor_names() if wanted.tensors else ()
    missing = [
        *(f"node {name!r}" for name in wanted.nodes if name not in found.model.node_operators),
        *(f"tensor {name!r}" for name in wanted.tensors if name not in tensors),
        *(f"operator {name!r}" for name in wanted.operators if name not in found.model.operators),
    ]
    if missing:
        raise InputError(
            f"{variant.manifest}: model.fingerprint: the graph of {variant.name} has no {', no '.join(missing)}, "
            "so it is not the reported model; check the source and its pins, or correct the fingerprint"
        )
