"""The closed vocabularies. The terminal, JSON, JUnit and the docs all use these words."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal, get_args

from trtrepro.core.drivers import DRIVERS

Product = Literal["trt", "rtx", "ort", "torchtrt", "torch"]
if TYPE_CHECKING:
    Driver = str
else:
    Driver = Literal[tuple(DRIVERS)]
Stage = Literal["prepare", "parse", "build", "run", "compare"]
Status = Literal["ok", "error", "crash", "timeout", "mismatch", "fallback", "slow"]
Verdict = Literal[
    "passed",
    "reproduced",
    "regressed",
    "changed",
    "fixed",
    "untriaged",
    "flaky",
    "unsupported",
    "unavailable",
    "blocked",
]
Owner = Literal["model", "flags", "limit", "compiler", "machine"]
ModelKind = Literal["onnx", "network", "torch"]
# A case may be expected to fail. A model is a file that a user named, and a project's model must build.
Subject = Literal["case", "model", "project"]

PRODUCTS: tuple[Product, ...] = get_args(Product)

STAGES: tuple[Stage, ...] = get_args(Stage)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

PRODUCT_NAMES: dict[Product, str] = {
    "trt": "TensorRT",
    "rtx": "TensorRT-RTX",
    "ort": "ONNX Runtime",
    "torchtrt": "Torch-TensorRT",
    "torch": "PyTorch",
}

TRACKERS: dict[Product, str] = {
    "trt": "NVIDIA/TensorRT",
    "rtx": "NVIDIA/TensorRT-RTX",
    "ort": "microsoft/onnxruntime",
    "torchtrt": "pytorch/TensorRT",
}


def corpus_architecture(tags: Collection[str]) -> str | None:
    """Of a case of the corpus. In any other case, such a tag names what it was reduced from."""
    named = (tag.removeprefix("arch-") for tag in tags if tag.startswith("arch-"))
    return next(named, None) if "corpus" in tags else None


def is_before(stage: Stage, other: Stage) -> bool:
    return STAGES.index(stage) < STAGES.index(other)
