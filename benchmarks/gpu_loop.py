"""The baseline for GPU cells: the same builds, runs and comparisons in one warm process. Usage: gpu_loop.py CASES"""

import sys
from pathlib import Path

import numpy as np

from trtrepro.runner.arrays import load_array
from trtrepro.suite.cases import find_manifests, load_case
from trtrepro.system.process import CHILD_FOLDER

sys.path.insert(0, str(CHILD_FOLDER))
import trt_module

trt_module.select("tensorrt_rtx")
import device_memory  # noqa: E402
from buffers import Buffer  # noqa: E402
from trt_execution import Refused, by_name  # noqa: E402

trt = trt_module.trt
logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
builder = trt.Builder(logger)
device, runtime = device_memory.Device(), trt.Runtime(logger)


def is_right(variant):
    """None if it does not build."""
    network, config = builder.create_network(0), builder.create_builder_config()
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
    parser = trt.OnnxParser(network, logger)
    parsed = parser.parse_from_file(str(variant.folder / variant.model.file))
    if not parsed or (plan := builder.build_serialized_network(network, config)) is None:
        return None
    run, engine = variant.run, runtime.deserialize_cuda_engine(plan)
    context, right = engine.create_execution_context(), True
    arrays = {name: load_array(variant.folder, spec.file) for name, spec in (run.inputs | run.outputs).items()}
    inputs = {n: Buffer(n, arrays[n].dtype.name, list(arrays[n].shape), arrays[n].tobytes()) for n in run.inputs}
    for _ in range(2):
        execution = by_name(engine, context, device, inputs)
        execution.infer()
        for name, dtype, shape, data in execution.outputs():
            got, wanted = np.frombuffer(data, dtype).reshape(shape).astype(float), arrays[name].astype(float)
            right &= got.shape == wanted.shape and np.allclose(got, wanted, run.rtol, run.atol, equal_nan=True)
    return right


results = []
for manifest in find_manifests(Path(sys.argv[1])):
    try:
        results.append(is_right(load_case(manifest).variants[0]))
    except Refused:
        results.append(False)
    device_memory.release()
print(f"{len(results)} models, {len(results) - results.count(None)} run, {results.count(False)} wrong")
