"""From a variant's `[model]` table to a checked model on disk."""

from pathlib import Path

from trtrepro.core.case import Variant
from trtrepro.core.errors import Unavailable
from trtrepro.core.job import Model
from trtrepro.models import store
from trtrepro.models.onnx_file import model_from_file
from trtrepro.system.files import inside, read_text, sha256_of


def resolve_model(variant: Variant) -> Model:
    source = variant.model
    if source.file is not None:
        return model_from_file(_case_file(variant, source.file))
    if name := source.network or source.torch:
        path = _case_file(variant, name)
        identity = store.digest(read_text(path, 2**20), source.args)
        return Model(path=path, sha256=sha256_of(path), identity=identity, kind=source.kind, args=source.args)
    raise Unavailable(source.unavailable or "this kind of source is not implemented yet")


def _case_file(variant: Variant, name: str) -> Path:
    return inside(variant.folder, name) if variant.manifest else variant.folder / name
