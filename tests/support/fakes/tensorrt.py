"""A stand-in for classic TensorRT's module that tests our side of the exchange. It is no evidence about TensorRT.

It offers only the calls of the version in FAKE, and every network copies x to y. With FAKE's `cuda` the copy is made in
real GPU memory; without, host memory takes the place of the driver's `Device`.
"""

import ctypes
import json
import os
from enum import IntEnum
from types import SimpleNamespace

import device_memory

plan = json.loads(os.environ["FAKE"])
__version__ = plan["version"]
VERSION = tuple(map(int, plan["version"].split(".")))
DataType = IntEnum("DataType", "FLOAT INT32 INT64")
DataType.__str__ = lambda self: "DataType." + self.name
TensorIOMode, TensorLocation = IntEnum("Mode", "INPUT OUTPUT"), IntEnum("Location", "DEVICE HOST")
BuilderFlag = IntEnum("BuilderFlag", "REFIT" if VERSION >= (11,) else "REFIT FP16")
NetworkDefinitionCreationFlag = IntEnum("Flag", {"STRONGLY_TYPED" if VERSION >= (11,) else "EXPLICIT_BATCH": 0})
MemoryPoolType = SimpleNamespace(WORKSPACE=0)
Dims, IOutputAllocator = tuple, object
DTYPE = DataType[plan.get("dtype", "FLOAT")]
WIDTH = 8 if DataType.INT64 == DTYPE else 4


def said(*words):
    print("fake:", *words)
    return True


class HostMemory:
    stream = 0
    kept = ()
    download = staticmethod(ctypes.string_at)

    def upload(self, data):
        self.kept += (ctypes.create_string_buffer(data),)
        return ctypes.addressof(self.kept[-1])

    def allocate(self, size):
        return self.upload(bytes(size))

    def synchronize(self):
        pass


def copy(target, source, size):
    if not plan.get("cuda"):
        return bool(ctypes.memmove(target, source, size))
    addresses = ctypes.c_uint64(target), ctypes.c_uint64(source)
    return ctypes.CDLL("libcuda.so.1").cuMemcpyDtoD_v2(*addresses, ctypes.c_size_t(size)) == 0


if not plan.get("cuda"):
    device_memory.Device = HostMemory


class Logger:
    WARNING = 2

    def __init__(self, severity):
        pass


class INetworkDefinition:
    num_layers = 0
    num_inputs = num_outputs = 1

    def __init__(self, flags):
        self.has_implicit_batch_dimension = VERSION < (10,) and not flags

    def get_input(self, index):
        return SimpleNamespace(name="x", dtype=DTYPE, shape=tuple(plan.get("shape", [-1])), is_shape_tensor=False)

    get_output = get_input


class Config:
    __slots__ = ("max_workspace_size",)
    num_optimization_profiles = 0

    def __init__(self):
        self.max_workspace_size = 0

    def set_flag(self, flag):
        said("flag", flag.name)

    def add_optimization_profile(self, profile):
        return 0

    if VERSION >= (8, 4):

        def set_memory_pool_limit(self, pool, size):
            said("pool", size)


class Builder:
    create_builder_config, create_network = Config, INetworkDefinition

    def __init__(self, logger):
        pass

    def create_optimization_profile(self):
        return SimpleNamespace(set_shape=lambda *arguments: said("profile", *arguments))

    def _build(self, network, config):
        said("workspace", config.max_workspace_size)
        print(plan.get("build_error", ""))
        return None if "build_error" in plan else b"plan"

    if VERSION >= (8,):
        build_serialized_network = _build
    else:

        def build_engine(self, network, config):
            return self._build(network, config) and SimpleNamespace(serialize=lambda: b"plan")


def OnnxParser(network, logger):
    return SimpleNamespace(parse=lambda data: not network.has_implicit_batch_dimension, num_errors=0)


class NamedEngine:
    """Its own context too. With FAKE's `drops`, y is that much shorter than x, which only the run finds out."""

    num_io_tensors = 2

    def __init__(self):
        self.shape, self.addresses = (-1,), {}
        self.get_tensor_name = "xy".__getitem__
        self.get_tensor_mode = {"x": TensorIOMode.INPUT, "y": TensorIOMode.OUTPUT}.get
        self.get_tensor_location = lambda name: TensorLocation.DEVICE
        self.get_tensor_dtype = lambda name: DTYPE
        self.get_tensor_shape = lambda name: (-1,) if name == "y" and "drops" in plan else self.shape
        self.set_input_shape = lambda name, shape: not setattr(self, "shape", shape)
        self.set_tensor_address = self.set_output_allocator = lambda name, to: not self.addresses.update({name: to})

    def execute_async_v3(self, stream):
        target, count = self.addresses["y"], self.shape[0] - plan.get("drops", 0)
        if "drops" in plan:
            target.notify_shape("y", (count,))
            target = target.reallocate_output("y", 0, count * WIDTH, 256)
        print(plan.get("run_error", ""), end="")
        return "run_error" not in plan and copy(target, self.addresses["x"], count * WIDTH)


class BindingEngine:
    """Its own context too, with two profiles."""

    num_bindings, num_optimization_profiles = 4, 2

    def __init__(self):
        self.shape = tuple(plan.get("shape", [-1]))
        self.get_binding_name = ["x", "y", "x [profile 1]", "y [profile 1]"].__getitem__
        self.binding_is_input = lambda index: index % 2 == 0
        self.is_shape_binding = lambda index: False
        self.get_binding_dtype = lambda index: DTYPE
        self.get_binding_shape = lambda index: self.shape
        self.set_binding_shape = lambda index, shape: not setattr(self, "shape", shape)
        self.execute = lambda batch, addresses: said("batch", batch) and self.execute_v2(addresses)

    def execute_v2(self, addresses):
        return len(addresses) == self.num_bindings and copy(addresses[1], addresses[0], self.shape[0] * WIDTH)


def Runtime(logger):
    engine = NamedEngine() if VERSION >= (8, 5) else BindingEngine()
    engine.create_execution_context = lambda: engine
    return SimpleNamespace(deserialize_cuda_engine=lambda serialized: engine)
