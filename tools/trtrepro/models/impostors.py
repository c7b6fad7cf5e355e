"""Files that get saved under a model's name by mistake, told by their first bytes."""

import re

HEAD_BYTES = 512

_IMPOSTORS = (
    (rb"\s*$", "the file is empty"),
    (rb"version https://git-lfs", "this is a Git LFS pointer, not the file it stands for; run `git lfs pull`"),
    (rb"(?i)\s*<(!doctype|html|head|body|\?xml|!--)", "this is an HTML page, not a model; download the raw file"),
    (rb"PK\x03\x04", "this is a zip archive or a PyTorch checkpoint, not ONNX; unpack or export it"),
    (rb"\x1f\x8b", "this is a gzip archive, not ONNX; unpack it"),
    (rb"ftrt|ptrt", "this is a TensorRT engine; give the ONNX model that it was built from"),
    (rb"\s*ir_version\s*:", "this is protobuf's text format; save the model as binary .onnx with `onnx.save`"),
)


def impostor(head: bytes) -> str | None:
    """What the file is instead, and the next step."""
    head = head[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    return next((what for pattern, what in _IMPOSTORS if re.match(pattern, head)), None)
