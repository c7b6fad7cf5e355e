"""TensorRT's two ways to bind memory and execute: by tensor name from 8.5, and by binding index before 10."""

import ctypes
from typing import Any, Callable, Dict, List, NamedTuple

from buffers import Buffer
from device_memory import Device
from trt_module import trt
from trt_types import numpy_name, size_of, sizes

_keep_alive: List[object] = []


class Refused(Exception):
    """A call returned False. TensorRT has logged why."""


class Execution(NamedTuple):
    infer: Callable[[], None]  # waits for the result
    outputs: Callable[[], List[Buffer]]


def _check(accepted: bool, what: str) -> None:
    if not accepted:
        raise Refused(what + " failed")


def _allocator(device: Device, addresses: Dict[str, int], shapes: Dict[str, List[int]]) -> "trt.IOutputAllocator":
    """For outputs whose size depends on the data, such as that of NonZero."""
    allocated: Dict[str, int] = {}

    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int:
            if size > allocated.get(tensor_name, -1):
                addresses[tensor_name], allocated[tensor_name] = device.allocate(size), size
            return addresses[tensor_name]

        def notify_shape(self, tensor_name: str, shape: "trt.Dims") -> None:
            shapes[tensor_name] = sizes(shape)

    allocator = Allocator()
    _keep_alive.append(allocator)
    return allocator


def _on_host(data: bytes) -> int:
    memory = ctypes.create_string_buffer(data)
    _keep_alive.append(memory)
    return ctypes.addressof(memory)


def by_name(
    engine: "trt.ICudaEngine", context: "trt.IExecutionContext", device: Device, inputs: Dict[str, Buffer]
) -> Execution:
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    outputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT]
    on_host = {name for name in names if engine.get_tensor_location(name) == trt.TensorLocation.HOST}
    addresses: Dict[str, int] = {}
    for name, _, shape, data in (inputs[name] for name in names if name not in outputs):
        if sizes(engine.get_tensor_shape(name)) != list(shape):
            _check(context.set_input_shape(name, shape), "set_input_shape")
        addresses[name] = _on_host(data) if name in on_host else device.upload(data)
        _check(context.set_tensor_address(name, addresses[name]), "set_tensor_address")
    shapes = {name: sizes(context.get_tensor_shape(name)) for name in outputs}
    for name in outputs:
        if -1 in shapes[name]:
            _check(context.set_output_allocator(name, _allocator(device, addresses, shapes)), "set_output_allocator")
            continue
        overwritten = engine.get_aliased_input_tensor(name) if hasattr(engine, "get_aliased_input_tensor") else None
        if overwritten:  # a key-value cache is updated in place
            addresses[name] = addresses[overwritten]
        else:
            needed = size_of(engine.get_tensor_dtype(name), shapes[name])
            addresses[name] = _on_host(bytes(needed)) if name in on_host else device.allocate(needed)
        _check(context.set_tensor_address(name, addresses[name]), "set_tensor_address")

    def infer() -> None:
        _check(context.execute_async_v3(device.stream), "execute_async_v3")
        device.synchronize()

    def output(name: str) -> Buffer:
        dtype, address = engine.get_tensor_dtype(name), addresses.get(name, 0)
        _check(-1 not in shapes[name], "finding an output's shape")
        read = ctypes.string_at if name in on_host else device.download
        return Buffer(name, numpy_name(dtype), shapes[name], read(address, size_of(dtype, shapes[name])))

    return Execution(infer, lambda: [output(name) for name in outputs])


def by_binding(engine: Any, context: Any, device: Device, inputs: Dict[str, Buffer], implicit_batch: bool) -> Execution:
    """The stubs are those of TensorRT 10, which has none of these calls."""
    addresses = [0] * engine.num_bindings  # each profile has its own copy of them, and the first is used
    bindings = range(engine.num_bindings // max(getattr(engine, "num_optimization_profiles", 1), 1))
    for index in filter(engine.binding_is_input, bindings):
        given = inputs[engine.get_binding_name(index)]
        if not implicit_batch and sizes(engine.get_binding_shape(index)) != list(given.shape):
            _check(context.set_binding_shape(index, given.shape), "set_binding_shape")
        if engine.is_shape_binding(index):
            _check(context.set_shape_input(index, given.numbers()), "set_shape_input")
        addresses[index] = device.upload(given.data)
    outputs = []
    for index in (index for index in bindings if not engine.binding_is_input(index)):
        dtype = engine.get_binding_dtype(index)
        shape = sizes((engine if implicit_batch else context).get_binding_shape(index))
        _check(-1 not in shape, "finding an output's shape")
        addresses[index] = device.allocate(size_of(dtype, shape))
        outputs.append((engine.get_binding_name(index), dtype, shape, addresses[index]))

    def infer() -> None:
        _check(context.execute(1, addresses) if implicit_batch else context.execute_v2(addresses), "execute")
        device.synchronize()

    def output(name: str, dtype: "trt.DataType", shape: List[int], address: int) -> Buffer:
        return Buffer(name, numpy_name(dtype), shape, device.download(address, size_of(dtype, shape)))

    return Execution(infer, lambda: [output(*binding) for binding in outputs])
