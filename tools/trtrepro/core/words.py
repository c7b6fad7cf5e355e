"""The closed vocabularies. The terminal, JSON, JUnit and the docs all use these words."""

from typing import Literal, get_args

Product = Literal["trt", "rtx", "ort", "torchtrt", "torch"]
Driver = Literal[
    "python", "trtexec", "ort-trt", "ort-rtx", "ort-cuda", "ort-cpu", "torchtrt-ts", "torchtrt-dynamo", "torch"
]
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
ModelKind = Literal["onnx", "network", "torch"]

PRODUCTS: tuple[Product, ...] = get_args(Product)
DRIVERS: tuple[Driver, ...] = get_args(Driver)
STAGES: tuple[Stage, ...] = get_args(Stage)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

PRODUCT_NAMES: dict[Product, str] = {
    "trt": "TensorRT",
    "rtx": "TensorRT-RTX",
    "ort": "ONNX Runtime",
    "torchtrt": "Torch-TensorRT",
    "torch": "PyTorch",
}

DRIVERS_BY_KIND: dict[ModelKind, tuple[Driver, ...]] = {
    "onnx": ("python", "trtexec", "ort-trt", "ort-rtx", "ort-cuda", "ort-cpu"),
    "network": ("python",),
    "torch": ("torchtrt-ts", "torchtrt-dynamo", "torch"),
}

# These never reach TensorRT, so they are cells only when asked for and cannot make a run green by accident.
OPT_IN_DRIVERS: tuple[Driver, ...] = ("ort-cuda", "ort-cpu", "torch")

ORT_PROVIDERS: dict[Driver, str] = {
    "ort-trt": "TensorrtExecutionProvider",
    "ort-rtx": "NvTensorRTRTXExecutionProvider",
    "ort-cuda": "CUDAExecutionProvider",
    "ort-cpu": "CPUExecutionProvider",
}


def is_before(stage: Stage, other: Stage) -> bool:
    return STAGES.index(stage) < STAGES.index(other)
