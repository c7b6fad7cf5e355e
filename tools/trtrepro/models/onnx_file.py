"""A `.onnx` or `.onnxtxt` file, checked and described. `onnx.checker` is not asked: odd graphs are what users test."""

import hashlib
import os
from contextlib import nullcontext
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto

from trtrepro.core.errors import InputError, at
from trtrepro.core.job import Model
from trtrepro.graphs.summary import GraphSummary
from trtrepro.models import store
from trtrepro.models.external_data import checked_external_files
from trtrepro.models.impostors import HEAD_BYTES, impostor
from trtrepro.models.memo import FileMemo
from trtrepro.models.onnx_text import TOO_DEEP, parse_text
from trtrepro.system import progress
from trtrepro.system.files import read_bytes, read_text, sha256_of

MAX_ONNX_BYTES = 2**31  # protobuf's own limit; external data has none
MAX_TEXT_BYTES = 64 * 2**20
_SLOW_TO_HASH_BYTES = 2**30
_FIRST_IR_WITH_OPSETS = 3
_BINARY_START = b"\x08"  # the tag of ir_version

_models: FileMemo[Model] = FileMemo()


def model_from_file(path: Path) -> Model:
    absolute = Path(os.path.abspath(path))
    if known := _models.get(absolute):
        return known
    _refuse_impostor(path)
    model = _from_text(path) if is_text(path) else _from_binary(path)
    _models.put(absolute, model, [absolute, model.path, *(absolute.parent / name for name in model.external)])
    return model


def is_text(path: Path) -> bool:
    return path.suffix.lower() == ".onnxtxt"


def read_graph(path: Path) -> onnx.ModelProto:
    """A binary model, without its external data."""
    return _decode(path, read_bytes(path, MAX_ONNX_BYTES))


def read_summary(path: Path) -> GraphSummary:
    return GraphSummary(read_graph(path))


def _refuse_impostor(path: Path) -> None:
    try:
        if not path.is_file():
            cause = "this is a folder" if path.is_dir() else "not a regular file" if path.exists() else "no such file"
            raise InputError(f"{path}: {cause}; give a .onnx or .onnxtxt file")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    # Text may open with any amount of blank space.
    if (head.strip() or len(head) < HEAD_BYTES) and (what := impostor(head)):
        raise InputError(f"{path}: {what}")
    if is_text(path) and head.startswith(_BINARY_START):
        raise InputError(f"{path}: this is binary ONNX; rename it to end in .onnx")


def _decode(path: Path, data: bytes) -> ModelProto:
    try:
        proto = onnx.load_model_from_string(data)
    except DecodeError as error:
        if "depth" in str(error).lower():
            raise InputError(f"{path}: {TOO_DEEP}") from error
        cause = (
            "it is cut short or damaged; copy or download it again"
            if data.startswith(_BINARY_START)
            else "not ONNX at all"
        )
        if b"=>" in data[:4096] and b"opset_import" in data[:4096]:
            cause = "it is ONNX text; rename it to end in .onnxtxt"
        raise InputError(f"{path}: not a valid ONNX model: {cause}") from error
    if not proto.HasField("graph"):
        raise InputError(f"{path}: not a valid ONNX model: it holds no graph, so it is cut short or another format")
    if not proto.opset_import and proto.ir_version >= _FIRST_IR_WITH_OPSETS:
        raise InputError(f"{path}: not a valid ONNX model: it imports no opset, so it may be cut short")
    return proto


def _from_binary(path: Path) -> Model:
    data = read_bytes(path, MAX_ONNX_BYTES)
    return _describe(path, _decode(path, data), data)


def _from_text(path: Path) -> Model:
    text = read_text(path, MAX_TEXT_BYTES)
    with at(path):
        proto = parse_text(text)
    data = proto.SerializeToString(deterministic=True)
    return store.keep_converted(_describe(path, proto, data), data)


def described_model(proto: ModelProto, path: Path, sha256: str, external: tuple[str, ...]) -> Model:
    summary = GraphSummary(proto)
    return Model(
        path=Path(os.path.abspath(path)),
        sha256=sha256,
        identity=sha256,
        external=external,
        inputs=summary.inputs(),
        outputs=summary.outputs(),
        operators=tuple(sorted(summary.operators())),
        casts=summary.casts(),
        has_unread_ends=summary.has_unread_ends(),
        node_operators=summary.node_operators(),
    )


def _describe(path: Path, proto: ModelProto, data: bytes) -> Model:
    summary = GraphSummary(proto)
    names = (*summary.node_operators(), *summary.operators(), *(t.name for t in summary.inputs() + summary.outputs()))
    with at(path):
        if not all(isinstance(name, str) for name in names):  # protobuf hands back bytes for one that is not UTF-8
            raise InputError("not a valid ONNX model: a name in it is not UTF-8 text, so it may be damaged")
        external = checked_external_files(summary.external_tensors(), path.parent)
    return described_model(proto, path, _content_hash(data, [path.parent / name for name in external]), external)


def _content_hash(data: bytes, external: list[Path]) -> str:
    own = hashlib.sha256(data).hexdigest()
    if not external:
        return own
    slow = sum(path.stat().st_size for path in external) > _SLOW_TO_HASH_BYTES
    with progress.working(f"Hashing the external data in {external[0].parent}") if slow else nullcontext():
        return hashlib.sha256("".join([own, *map(sha256_of, external)]).encode()).hexdigest()
