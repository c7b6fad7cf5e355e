"""The TensorRT and TensorRT-RTX Python API."""

from msgspec.structs import replace

from trtrepro.core.flags import interpret_flags
from trtrepro.core.job import Job
from trtrepro.runner.shapes import complete_shapes, may_be_shape_input
from trtrepro.runner.trace import Trace
from trtrepro.runner.workspace import Workspace
from trtrepro.system.process import can_fork


def can_fork_warm(job: Job) -> bool:
    """Only where CUDA is never initialised and no user's code is loaded."""
    plain = job.model.kind == "onnx" and not job.target.gpus and not job.toolchain.image
    return plain and job.toolchain.product == "rtx" and not job.fresh and can_fork()


def _shape_input_values(job: Job) -> dict[str, list[int]]:
    stated = ((tensor, job.run.inputs.get(tensor.name)) for tensor in job.model.inputs if may_be_shape_input(tensor))
    return {tensor.name: [int(value) for value in spec.values] for tensor, spec in stated if spec and spec.values}


def run(space: Workspace) -> Trace:
    job = space.job
    settings, shapes = interpret_flags(job.flags), complete_shapes(job.model, job.flags, job.run)
    payload = {
        "module": "tensorrt_rtx" if job.toolchain.product == "rtx" else "tensorrt",
        "model": str(job.model.path),
        "kind": job.model.kind,
        "args": job.model.args,
        "sm": job.target.sm,
        "settings": settings,
        "profiles": shapes.profiles,
        "input_values": _shape_input_values(job),
        "plugins": [str(job.folder / name) if (job.folder / name).exists() else name for name in settings.plugins],
        "verbose": job.verbose or settings.verbose,
    }
    trace = space.run_script("trt_api.py", payload, warm_server="warm_builder.py" if can_fork_warm(job) else None)
    invented = trace.invented_shapes or bool(shapes.invented)
    return replace(trace, notes=shapes.notes + trace.notes, invented_shapes=invented)
