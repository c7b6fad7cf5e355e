"""Applies trtexec's flags to a builder configuration, on TensorRT 6 to 11 and TensorRT-RTX."""

from typing import Any, Dict, List, Optional

from journal import Job, Journal

INVENTED_DIMENSION = 2
_BUILDER_FLAGS = {
    "refit": "REFIT",
    "directIO": "DIRECT_IO",
    "stripWeights": "STRIP_PLAN",
    "versionCompatible": "VERSION_COMPATIBLE",
    "allowWeightStreaming": "WEIGHT_STREAMING",
    "noBuilderCache": "DISABLE_TIMING_CACHE",
    "strictTypes": "STRICT_TYPES",
    "sparsity=enable": "SPARSE_WEIGHTS",
    "precisionConstraints=obey": "OBEY_PRECISION_CONSTRAINTS",
    "precisionConstraints=prefer": "PREFER_PRECISION_CONSTRAINTS",
}
_ENUM_OPTIONS = {
    "profilingVerbosity": ("profiling_verbosity", "ProfilingVerbosity"),
    "hardwareCompatibilityLevel": ("hardware_compatibility_level", "HardwareCompatibilityLevel"),
}


def major_version(trt: Any) -> int:
    return int(trt.__version__.split(".")[0])


def always_strongly_typed(trt: Any) -> bool:
    return bool(trt.__name__ == "tensorrt_rtx" or major_version(trt) >= 11)


def _set_flag(trt: Any, config: Any, name: str) -> bool:
    if hasattr(trt.BuilderFlag, name):
        config.set_flag(getattr(trt.BuilderFlag, name))
    return hasattr(trt.BuilderFlag, name)


def _set_tactic_sources(trt: Any, config: Any, changes: str) -> bool:
    sources = config.get_tactic_sources()
    for change in changes.upper().replace("CUBLASLT", "CUBLAS_LT").split(","):
        if not hasattr(trt.TacticSource, change[1:]):
            return False
        bit = 1 << int(getattr(trt.TacticSource, change[1:]))
        sources = sources | bit if change[0] == "+" else sources & ~bit
    config.set_tactic_sources(sources)
    return True


def _apply_option(trt: Any, config: Any, name: str, value: Optional[str]) -> bool:
    flag = name if value is None else name + "=" + value
    if flag in _BUILDER_FLAGS:
        return _set_flag(trt, config, _BUILDER_FLAGS[flag])
    if name == "noTF32":
        if hasattr(trt.BuilderFlag, "TF32"):
            config.clear_flag(trt.BuilderFlag.TF32)
        return True
    if name == "tacticSources" and value and hasattr(trt, "TacticSource"):
        return _set_tactic_sources(trt, config, value)
    if name == "maxAuxStreams" and value and value.isdigit() and hasattr(config, "max_aux_streams"):
        config.max_aux_streams = int(value)
        return True
    if name in _ENUM_OPTIONS and value:
        attribute, enumeration = _ENUM_OPTIONS[name]
        member = getattr(getattr(trt, enumeration, None), value.upper().replace("+", "_PLUS"), None)
        if member is not None:
            setattr(config, attribute, member)
        return member is not None
    return False


def _invent_int8_ranges(network: Any) -> None:
    """What trtexec does for --int8 with neither a calibration cache nor Q/DQ layers."""
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    if any(layer.type.name in ("QUANTIZE", "DEQUANTIZE") for layer in layers):
        return
    for layer in layers:
        inputs = [(layer.get_input(index), 2.0) for index in range(layer.num_inputs)]
        bound = 2.0 if layer.type.name == "POOLING" else 4.0
        for tensor, limit in inputs + [(layer.get_output(index), bound) for index in range(layer.num_outputs)]:
            if tensor is not None and not tensor.dynamic_range:
                tensor.set_dynamic_range(-limit, limit)


def _apply_precisions(trt: Any, config: Any, network: Any, job: Job, journal: Journal) -> None:
    settings = job["settings"]
    for precision in settings["precisions"]:
        if always_strongly_typed(trt) or (settings["strongly_typed"] and major_version(trt) >= 9):
            journal.note(
                "--{} not honoured: the network is strongly typed, so the model's types apply".format(precision)
            )
            continue
        names = ["FP16", "BF16", "INT8"] if precision == "best" else [precision.upper()]
        if not any([_set_flag(trt, config, name) for name in names]):  # noqa: C419
            journal.note("--{} not honoured: this version lacks that precision".format(precision))
        if "INT8" in names:
            _invent_int8_ranges(network)


def _add_profile(builder: Any, config: Any, network: Any, given: Dict[str, Any], job: Job, journal: Journal) -> None:
    profile, needed = builder.create_optimization_profile(), False
    for tensor in (network.get_input(index) for index in range(network.num_inputs)):
        shape: List[int] = list(tensor.shape)
        if tensor.is_shape_tensor:
            values = job["input_values"].get(tensor.name)
            bounds = given.get(tensor.name) or [values or [INVENTED_DIMENSION] * abs(shape[0] if shape else 1)] * 3
            if tensor.name not in given and not values:
                journal.write(invented_shapes=True)
                journal.note("no values given for the shape input {}: built with {}".format(tensor.name, bounds[0]))
            profile.set_shape_input(tensor.name, *bounds)
        elif -1 in shape:
            bounds = given.get(tensor.name) or [[INVENTED_DIMENSION if size < 0 else size for size in shape]] * 3
            if tensor.name not in given:
                journal.write(invented_shapes=True)
                journal.note("no shape given for {}: built with {}".format(tensor.name, bounds[0]))
            profile.set_shape(tensor.name, *bounds)
        else:
            continue
        needed = True
    if needed and config.add_optimization_profile(profile) < 0:
        journal.end(unsupported="TensorRT rejected the optimization profile; check the shape flags")


def set_target(trt: Any, config: Any, job: Job, journal: Journal) -> None:
    """Only TensorRT-RTX takes a target; classic TensorRT builds for the GPU that it sees."""
    if trt.__name__ != "tensorrt_rtx":
        return
    capability = getattr(trt.ComputeCapability, "SM{}".format(job["sm"]), None)
    config.num_compute_capabilities = 1  # without this first, the next call fails and the defaults are used
    if capability is None or not config.set_compute_capability(capability, 0):
        journal.end(unsupported="TensorRT-RTX {} has no target sm{}".format(trt.__version__, job["sm"]))


def configure(trt: Any, builder: Any, config: Any, network: Any, job: Job, journal: Journal) -> None:
    settings = job["settings"]
    if settings["workspace_bytes"] is not None:
        if hasattr(config, "set_memory_pool_limit"):
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace_bytes"])
        else:
            config.max_workspace_size = settings["workspace_bytes"]
    if settings["optimization_level"] is not None:
        if hasattr(config, "builder_optimization_level"):
            config.builder_optimization_level = settings["optimization_level"]
        else:
            journal.note("--builderOptimizationLevel not honoured: it needs TensorRT 8.6")
    _apply_precisions(trt, config, network, job, journal)
    for name, value in settings["rest"].items():
        if not _apply_option(trt, config, name, value):
            journal.note("--{} not honoured by the Python API driver on this version".format(name))
    for profile in job["profiles"] or [{}]:
        _add_profile(builder, config, network, profile, job, journal)
