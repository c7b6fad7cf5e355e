"""`trt` is TensorRT or TensorRT-RTX, once `select` has been called. mypy checks its uses against TensorRT's stubs."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tensorrt as trt

__all__ = ["always_strongly_typed", "is_rtx", "major_version", "member_name", "select", "trt"]


def select(module: str) -> None:
    globals()["trt"] = importlib.import_module(module)


def is_rtx() -> bool:
    return trt.__name__ == "tensorrt_rtx"


def major_version() -> int:
    return int(trt.__version__.split(".")[0])


def always_strongly_typed() -> bool:
    return is_rtx() or major_version() >= 11


def member_name(member: object) -> str:
    """The enumerations of older pybind11 have no `name`."""
    return str(member).rpartition(".")[2]
