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
DataType = IntEnum("DataType", "FLOAT INT32 INT64 HALF INT8")
DataType.__str__ = lambda self: "DataType." + self.name
TensorIOMode, TensorLocation = IntEnum("Mode", "INPUT OUTPUT"), IntEnum("Location", "DEVICE HOST")
WEAK = "FP16 BF16 INT8 OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS"
BuilderFlag = IntEnum("BuilderFlag", "REFIT STRIP_PLAN GPU_FALLBACK DIRECT_IO " + WEAK * (VERSION < (11,)))
LayerType, DeviceType = IntEnum("LayerType", "CONVOLUTION POOLING SLICE"), IntEnum("DeviceType", "GPU DLA")
TensorFormat = IntEnum("TensorFormat", "LINEAR CHW2 HWC8", start=0)
HardwareCompatibilityLevel = IntEnum("Level", "NONE AMPERE_PLUS SAME_COMPUTE_CAPABILITY")
RuntimePlatform = IntEnum("RuntimePlatform", "SAME_AS_BUILD WINDOWS_AMD64")
IInt8EntropyCalibrator2, IInt8MinMaxCalibrator = type("Entropy", (), {}), type("MinMax", (), {})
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
    INTERNAL_ERROR, WARNING = 0, 2

    def __init__(self, severity):
        self.min_severity = severity


class Telling(SimpleNamespace):
    """Says what is set on it."""

    def __setattr__(self, attribute, value):
        said(self.name, attribute, getattr(value, "name", value))
        super().__setattr__(attribute, value)


def tensor(name, dtype):
    made = Telling(name=name, dtype=dtype, shape=tuple(plan.get("shape", [-1])), is_shape_tensor=False)
    vars(made).update(dynamic_range=None, set_dynamic_range=lambda low, high: said(name, "range", f"{high:g}"))
    return made


def layer(name, dtype):
    made = Telling(name=name, type=LayerType.CONVOLUTION, precision=DataType.FLOAT, num_inputs=1, num_outputs=1)
    flowing = [tensor(name + " tensor", DataType[dtype])].__getitem__
    vars(made).update(get_input=flowing, get_output=flowing)
    vars(made).update(set_output_type=lambda index, to: said(name, "output", to.name))
    return made


class INetworkDefinition:
    num_layers = len(plan.get("layers", ()))
    num_inputs = num_outputs = 1

    def __init__(self, flags):
        self.has_implicit_batch_dimension = VERSION < (10,) and not flags
        self.get_input, self.get_output = ([tensor(name, DTYPE)].__getitem__ for name in "xy")
        self.get_layer = [layer(*pair) for pair in plan.get("layers", {}).items()].__getitem__


class Config:
    __slots__ = (
        *("max_workspace_size", "flags", "int8_calibrator", "default_device_type", "DLA_core"),
        *["hardware_compatibility_level", "runtime_platform"] * (VERSION >= (10, 9)),
    )
    num_optimization_profiles = 0

    def __init__(self):
        self.max_workspace_size = 0
        self.flags, self.int8_calibrator = set(), None
        self.DLA_core = self.default_device_type = None
        if VERSION >= (10, 9):
            self.hardware_compatibility_level = self.runtime_platform = None

    def set_flag(self, flag):
        said("flag", flag.name)
        self.flags.add(flag)

    def get_flag(self, flag):
        return flag in self.flags

    def set_device_type(self, layer, device):
        said(layer.name, "on", device.name)

    def create_timing_cache(self, stored):
        return stored

    def set_timing_cache(self, cache, ignore_mismatch):
        return said("timing cache", cache) and cache != b"damaged"

    def add_optimization_profile(self, profile):
        return 0

    if VERSION >= (8, 4):

        def set_memory_pool_limit(self, pool, size):
            said("pool", size)


class Builder:
    create_builder_config, create_network = Config, INetworkDefinition
    num_DLA_cores = plan.get("dla_cores", 0)

    def __init__(self, logger):
        pass

    def create_optimization_profile(self):
        return SimpleNamespace(set_shape=lambda *arguments: said("profile", *arguments))

    def _build(self, network, config):
        said("workspace", config.max_workspace_size)
        for name in ("DLA_core", "hardware_compatibility_level", "runtime_platform"):
            said(name, getattr(getattr(config, name, None), "name", getattr(config, name, None)))
        calibrator = config.int8_calibrator
        if calibrator:
            said("calibrator", type(calibrator).__base__.__name__, calibrator.read_calibration_cache()[:8])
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

    num_io_tensors, refittable = 2, True

    def __init__(self):
        self.shape, self.addresses = (-1,), {}
        self.get_tensor_name = "xy".__getitem__
        self.get_tensor_mode = {"x": TensorIOMode.INPUT, "y": TensorIOMode.OUTPUT}.get
        self.get_tensor_location = lambda name: TensorLocation.DEVICE
        self.get_tensor_dtype = lambda name: DTYPE
        self.get_tensor_shape = lambda name: (-1,) if name == "y" and "drops" in plan else self.shape
        self.set_input_shape = lambda name, shape: not setattr(self, "shape", shape)
        self.set_tensor_address = self.set_output_allocator = lambda name, to: not self.addresses.update({name: to})
        if "in_place" in plan:
            self.get_aliased_input_tensor = {"y": "x"}.get

    def execute_async_v3(self, stream):
        target, count = self.addresses["y"], self.shape[0] - plan.get("drops", 0)
        if "in_place" in plan:
            return target == self.addresses["x"]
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


def Refitter(engine, logger):
    return SimpleNamespace(refit_cuda_engine=lambda: said("refitted"))


def OnnxParserRefitter(refitter, logger):
    return SimpleNamespace(refit_from_file=os.path.exists)


def Runtime(logger):
    engine = NamedEngine() if VERSION >= (8, 5) else BindingEngine()
    engine.create_execution_context = lambda: engine
    return SimpleNamespace(deserialize_cuda_engine=lambda serialized: engine)
