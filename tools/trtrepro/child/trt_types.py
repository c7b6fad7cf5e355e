"""TensorRT's data types and dimensions."""

import functools
import operator
from typing import Iterable, List

from trt_module import member_name, trt

# numpy's name and the width in bytes. Types packed below a byte are left out.
_TYPES = {
    "FLOAT": ("float32", 4),
    "HALF": ("float16", 2),
    "BF16": ("bfloat16", 2),
    "FP8": ("float8_e4m3fn", 1),
    "INT64": ("int64", 8),
    "INT32": ("int32", 4),
    "INT8": ("int8", 1),
    "UINT8": ("uint8", 1),
    "BOOL": ("bool", 1),
}


def numpy_name(dtype: "trt.DataType") -> str:
    """Empty for a type that is not a plain array's."""
    return _TYPES.get(member_name(dtype), ("", 0))[0]


def size_of(dtype: "trt.DataType", shape: Iterable[int]) -> int:
    return functools.reduce(operator.mul, shape, _TYPES[member_name(dtype)][1])


def sizes(dims: "trt.Dims") -> List[int]:
    return [dims[index] for index in range(len(dims))]
