"""The TensorRT and TensorRT-RTX Python API."""

from typing import Any

from msgspec.structs import replace

from trtrepro.core.flags import interpret_flags
from trtrepro.core.job import Job
from trtrepro.runner.feed import described, will_run, write_feed
from trtrepro.runner.shapes import complete_shapes, stated_values
from trtrepro.runner.trace import Trace
from trtrepro.runner.workspace import Workspace, case_file
from trtrepro.system.process import can_fork


def can_fork_warm(job: Job) -> bool:
    """Only where CUDA is never initialised and no user's code is loaded."""
    plain = job.model.kind == "onnx" and not job.target.gpus and not job.toolchain.image
    return plain and job.toolchain.product == "rtx" and not job.fresh and can_fork()


def run(space: Workspace) -> Trace:
    job = space.job
    settings, shapes = interpret_flags(job.flags), complete_shapes(job.model, job.flags, job.run)
    payload: dict[str, Any] = {
        "module": "tensorrt_rtx" if job.toolchain.product == "rtx" else "tensorrt",
        "model": str(job.model.path),
        "kind": job.model.kind,
        "args": job.model.args,
        "sm": job.target.sm,
        "settings": settings,
        "profiles": shapes.profiles,
        "plugins": [case_file(job, name) for name in settings.plugins],
        "verbose": job.verbose or settings.verbose,
        "describe": False,
    }
    if will_run(job) and job.model.kind == "network":
        answer = described(space, lambda: space.run_script("trt_api.py", payload | {"describe": True}))
        if isinstance(answer, Trace):
            return answer
        space = answer
    inputs, notes = write_feed(space) if will_run(job) else (None, ())
    payload |= {"inputs": inputs, "input_values": stated_values(space.job.model, job.run)}
    trace = space.run_script("trt_api.py", payload, warm_server="warm_builder.py" if can_fork_warm(job) else None)
    invented = trace.invented_shapes or bool(shapes.invented)
    return replace(trace, notes=shapes.notes + notes + trace.notes, invented_shapes=invented, inputs=inputs or ())
