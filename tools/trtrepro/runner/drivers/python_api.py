"""The TensorRT and TensorRT-RTX Python API."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from trtrepro.core.errors import Blocked
from trtrepro.core.flags import interpret_flags
from trtrepro.core.job import Job
from trtrepro.runner.drivers.api_flags import read_flags
from trtrepro.runner.drivers.base import Source, TensorRtDriver
from trtrepro.runner.drivers.capabilities import capabilities
from trtrepro.runner.drivers.pools import reread_sizes
from trtrepro.runner.drivers.unrunnable import as_runnable, odd_format, without_weights
from trtrepro.runner.feed import Fed, described, will_run, write_feed
from trtrepro.runner.shapes import complete_shapes, may_be_shape_input, stated_values
from trtrepro.runner.trace import Trace
from trtrepro.runner.workspace import Workspace, case_file
from trtrepro.system.files import scratch_folder
from trtrepro.system.process import can_fork
from trtrepro.toolchains.leases import lease_gpu

_UNFED = Fed()


def can_fork_warm(job: Job) -> bool:
    """Only where no user's code is loaded. A GPU's worker outlives the job, so it takes no plugin or log level.

    One that has served no job is a fresh process, since it makes its own builder. A fork with no GPU inherits one.
    """
    settings = interpret_flags(job.flags)
    lasting = job.target.gpus and (settings.plugins or settings.verbose or job.verbose)
    plain = job.model.kind == "onnx" and not lasting and not job.toolchain.image
    return plain and job.toolchain.product == "rtx" and (bool(job.target.gpus) or not job.fresh) and can_fork()


def _why_not_run(job: Job) -> str | None:
    if "excludeLeanRuntime" in interpret_flags(job.flags).rest and job.toolchain.product != "rtx":
        return "the engine leaves out its runtime"
    if job.model.kind != "onnx" and (why := without_weights(job)):  # an ONNX model is refitted from its file
        return why
    return f"tensors cannot be fed or compared as {odd}" if (odd := odd_format(job)) else None


def _statements(job: Job, payload: dict[str, Any]) -> list[str]:
    """How the toolchain's builder configuration differs from its defaults under the job's flags."""
    with lease_gpu(job.target) as gpu, scratch_folder() as folder:
        file = folder / "statements.txt"
        trace = Workspace(job, folder, gpu).run_script("trt_statements.py", payload | {"statements": str(file)})
        if trace.status != "ok":
            raise Blocked(f"the flags could not be written as a script: {trace.blocked or trace.exit.log[-300:]}")
        return file.read_text(encoding="utf-8").splitlines()


class Code(TensorRtDriver):
    def _payload(self, job: Job, fed: Fed = _UNFED, *, resolved: bool = True) -> dict[str, Any]:
        settings, model, is_rtx = interpret_flags(job.flags), job.model, job.toolchain.product == "rtx"
        built_for = capabilities(job)
        return {
            "module": "tensorrt_rtx" if is_rtx else "tensorrt",
            "rtx": is_rtx,
            "model": str(model.path),
            "kind": model.kind,
            "args": model.args,
            "targets": ["CURRENT"] if built_for is None else [f"SM{sm}" for sm in built_for],
            **read_flags(job, partial(case_file, job) if resolved else str).payload,
            "profiles": complete_shapes(model, job.flags, job.run).profiles,
            "open_inputs": True,  # the parser may find an input to need a profile that we did not foresee
            "verbose": job.verbose or settings.verbose,
            "describe": False,
            **fed.payload,
            "input_values": stated_values(model, job.run),
        }

    def run(self, space: Workspace) -> Trace:
        job, unrun = as_runnable(space.job, _why_not_run)
        space = replace(space, job=job)
        shapes = complete_shapes(job.model, job.flags, job.run)
        if will_run(job) and job.model.kind == "network":
            answer = described(space, lambda: space.run_script("trt_api.py", self._payload(job) | {"describe": True}))
            if isinstance(answer, Trace):
                return answer
            space = answer
        fed = write_feed(space) if will_run(job) else Fed()
        warm_server = "warm_builder.py" if can_fork_warm(job) else None
        trace = space.run_script("trt_api.py", self._payload(space.job, fed), warm_server=warm_server)
        invented = trace.invented_shapes or bool(shapes.invented)
        known = (*shapes.caveats, *read_flags(job, str).caveats, *reread_sizes(job), *unrun)
        return replace(fed.told(trace).after(*known), invented_shapes=invented)

    def source(self, job: Job, fed: Fed) -> Source:
        payload = self._payload(job, fed, resolved=False)
        is_open = (tensor.shape is None or may_be_shape_input(tensor) for tensor in job.model.inputs)
        payload["open_inputs"] = job.model.kind != "onnx" or any(is_open)
        statements = _statements(job, payload) if job.flags or not payload["rtx"] else []
        return Source("trt_build", payload, [f"import {payload['module']} as trt"], {"configure": statements})
