"""Runs a built engine on the job's inputs."""

from typing import Any, Dict

from buffers import Buffer, read_inputs
from device_memory import CudaError, Device
from journal import Job, Journal
from outputs import hand_over, median_ms
from trt_config import Bounds, inputs_of, outputs_of
from trt_execution import Refused, by_binding, by_name
from trt_module import trt
from trt_types import numpy_name, sizes


def describe(tensor: "trt.ITensor") -> Dict[str, Any]:
    shape = [None if size < 0 else size for size in sizes(tensor.shape)]
    return {"name": tensor.name, "dtype": numpy_name(tensor.dtype), "shape": shape}


def _fitted_inputs(
    network: "trt.INetworkDefinition", shape_values: Bounds, job: Job, inference: int
) -> Dict[str, Buffer]:
    """In the network's own types: the parser narrows float64 and, before TensorRT 9, int64."""
    tensors = inputs_of(network) + outputs_of(network)
    for tensor in tensors:
        if not numpy_name(tensor.dtype):
            raise ValueError("{} has the type {}".format(tensor.name, tensor.dtype))
    given = read_inputs(job, inference)
    inputs = {t.name: given[t.name].converted(numpy_name(t.dtype)) for t in inputs_of(network)}
    for name, (low, _, high) in shape_values.items():
        if not all(a <= value <= b for a, value, b in zip(low, inputs[name].numbers(), high)):
            raise ValueError("the shape input {0} needs values within its profile; set run.inputs.{0}".format(name))
    return inputs


def _refit(engine: "trt.ICudaEngine", logger: "trt.Logger", path: str) -> None:
    """A stripped engine computes with no weights until it gets the model's back."""
    refitter = trt.Refitter(engine, logger)
    reader = trt.OnnxParserRefitter(refitter, logger)  # it owns the weights
    if not (reader.refit_from_file(path) and refitter.refit_cuda_engine()):
        raise Refused("the stripped engine could not be refitted")


def _runtime_config(engine: Any, strategy: str) -> Any:
    """Only TensorRT-RTX has these names."""
    strategies = trt.DynamicShapesKernelSpecializationStrategy  # type: ignore[attr-defined]
    runtime_config = engine.create_runtime_config()
    runtime_config.dynamic_shapes_kernel_specialization_strategy = getattr(strategies, strategy)
    return runtime_config


def run(
    logger: "trt.Logger",
    plan: "trt.IHostMemory",
    network: "trt.INetworkDefinition",
    shape_values: Bounds,
    job: Job,
    journal: Journal,
) -> None:
    try:
        feeds = [_fitted_inputs(network, shape_values, job, index) for index in range(job["inferences"])]
    except ValueError as error:
        journal.note("not-run", why=str(error))
        return
    journal.enter("run")
    implicit_batch = getattr(network, "has_implicit_batch_dimension", False)
    try:
        device, runtime = Device(), trt.Runtime(logger)
        if hasattr(runtime, "engine_host_code_allowed"):  # a version-compatible engine holds its own runtime
            runtime.engine_host_code_allowed = True
        if job["dla_core"] is not None:
            runtime.DLA_core = job["dla_core"]
        engine = runtime.deserialize_cuda_engine(plan)
        if job["refits"] and engine is not None and engine.refittable:
            _refit(engine, logger, job["model"])
        if job["specialization"] and engine is not None:
            runtime_config = _runtime_config(engine, job["specialization"])  # it must outlive the context
            context = engine.create_execution_context(runtime_config)
        else:
            context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise Refused("the engine could not be loaded")
        for index, inputs in enumerate(feeds):
            journal.say(inference=index)
            if job["rtx"] or (hasattr(engine, "num_io_tensors") and not implicit_batch):
                execution = by_name(engine, context, device, inputs)
            else:
                execution = by_binding(engine, context, device, inputs, implicit_batch)
            execution.infer()
            hand_over(execution.outputs(), index, job, journal)
        journal.write(latency_ms=median_ms(execution.infer))
        journal.end(status="ok")
    except Refused as error:
        journal.end(status="error", cause=str(error), signature=str(error))
    except (CudaError, RuntimeError, ValueError) as error:
        journal.fail(error)
