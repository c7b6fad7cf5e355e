"""Buffers to and from ONNX Runtime, which needs an OrtValue for the types that numpy lacks."""

import ctypes
from typing import Any, Callable, Dict, List

import numpy as np
import onnxruntime as ort
from buffers import Buffer

# By ONNX Runtime's name: numpy's name, ONNX's number, and an integer type of that width.
_FOREIGN = {
    "tensor(bfloat16)": ("bfloat16", 16, "uint16"),
    "tensor(float8e4m3fn)": ("float8_e4m3fn", 17, "uint8"),
    "tensor(float8e4m3fnuz)": ("float8_e4m3fnuz", 18, "uint8"),
    "tensor(float8e5m2)": ("float8_e5m2", 19, "uint8"),
    "tensor(float8e5m2fnuz)": ("float8_e5m2fnuz", 20, "uint8"),
}


def _array(buffer: Buffer, dtype: str) -> Any:
    return np.frombuffer(bytearray(buffer.data), dtype).reshape(buffer.shape)


def _value(buffer: Buffer, ort_type: str) -> Any:
    if ort_type not in _FOREIGN:
        return ort.OrtValue.ortvalue_from_numpy(_array(buffer, buffer.dtype))
    _, number, carrier = _FOREIGN[ort_type]
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(_array(buffer, carrier), number)


def bind(session: Any, inputs: Dict[str, Buffer]) -> Callable[[], List[Any]]:
    """A function that runs the session on `inputs`."""
    if not any(value.type in _FOREIGN for value in session.get_inputs() + session.get_outputs()):
        arrays = {name: _array(buffer, buffer.dtype) for name, buffer in inputs.items()}
        return lambda: session.run(None, arrays)
    values = {value.name: _value(inputs[value.name], value.type) for value in session.get_inputs()}
    return lambda: session.run_with_ort_values(None, values)


def outputs(session: Any, results: List[Any]) -> List[Buffer]:
    """Sequences, maps and strings are left out."""
    buffers = []
    for declared, result in zip(session.get_outputs(), results):
        if declared.type in _FOREIGN:
            data = ctypes.string_at(result.data_ptr(), result.tensor_size_in_bytes())
            buffers.append(Buffer(declared.name, _FOREIGN[declared.type][0], result.shape(), data))
        elif declared.type.startswith("tensor(") and declared.type != "tensor(string)":
            array = result if isinstance(result, np.ndarray) else result.numpy()
            buffers.append(Buffer(declared.name, array.dtype.name, list(array.shape), array.tobytes()))
    return buffers
