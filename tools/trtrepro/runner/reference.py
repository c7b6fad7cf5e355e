"""What a model should give: ONNX Runtime's outputs on the CPU, or PyTorch's for a torch script."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from onnx import ModelProto

from trtrepro.core.drivers import reference_driver
from trtrepro.core.errors import Unsupported
from trtrepro.core.job import CPU, Job, Model, Toolchain
from trtrepro.core.manifest import Run
from trtrepro.graphs.inlining import inlined
from trtrepro.graphs.same_padding import cut_unread_ends
from trtrepro.graphs.walk import make_names_unique
from trtrepro.graphs.weights import WeightStore
from trtrepro.logs.diagnosis import diagnose
from trtrepro.runner.arrays import read_buffers, write_buffers
from trtrepro.runner.drivers import driver_named
from trtrepro.runner.feed import Fed
from trtrepro.runner.inputs import Array
from trtrepro.runner.trace import Buffer, Trace
from trtrepro.runner.workspace import Workspace
from trtrepro.system.files import scratch_folder

Arrays = dict[str, Array]


def _own_runtime() -> Toolchain:
    search = os.pathsep.join(map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))))
    environment = {"PYTHONPATH": search} if search else {}
    return Toolchain(product="ort", version=(), python=sys.executable, environment=environment)


def _refusal(job: Job, trace: Trace) -> Unsupported:
    ending, runtime = trace.exit, "PyTorch" if job.model.kind == "torch" else "ONNX Runtime"
    cause = ending.stopped or trace.cause or trace.blocked or diagnose(ending.log).cause or ending.signal
    why = " ".join(str(cause or f"exit code {ending.returncode}").split())[:300]
    stage = trace.stage if trace.status == "error" else None
    return Unsupported(f"{runtime} cannot run the model on the CPU ({why})", stage=stage, log=ending.log)


def _written(feeds: Sequence[Mapping[str, Array]], folder: Path) -> Fed:
    """An array that several feeds hold is written once."""
    files: dict[tuple[str, int], Buffer] = {}
    for name, array in (item for feed in feeds for item in feed.items()):
        if (name, id(array)) not in files:
            (files[name, id(array)],) = write_buffers({name: array}, folder, f"input{len(files)}-")
    inputs = (replace(files[n, id(a)], inference=index) for index, feed in enumerate(feeds) for n, a in feed.items())
    return Fed(tuple(inputs), Fed().inferences * len(feeds))


def flat_model(store: WeightStore, job: Job) -> ModelProto:
    model = store.load(job.model.path)
    model = inlined(model) if model.functions else model
    make_names_unique(model)
    return model


def _mended(job: Job, folder: Path) -> Model:
    if not job.model.has_unread_ends:
        return job.model
    store = WeightStore(folder)
    graph = flat_model(store, job)
    cut_unread_ends(graph)
    return replace(job.model, path=store.stage(graph, "mended.onnx")[0])


def reference_runs(job: Job, feeds: Sequence[Mapping[str, Array]]) -> tuple[list[Arrays], Unsupported | None]:
    """From one child process under the job's limits: the outputs for each feed up to one that fails, and why it did."""
    if (driver := reference_driver(job.model.kind)) is None:
        return [], Unsupported("a network script has no reference; give run.outputs.NAME.file")
    plain = replace(job, target=CPU, flags=(), options={}, verbose=False, fresh=False, run=Run(seed=job.run.seed))
    plain = replace(plain, driver=driver, toolchain=_own_runtime() if job.model.kind == "onnx" else job.toolchain)
    with scratch_folder() as folder:
        plain = replace(plain, model=_mended(job, folder))
        trace = driver_named(driver).reference(Workspace(plain, folder, None), _written(feeds, folder))
        ended_well = trace.status == "ok" and trace.outputs is not None
        outputs = [read_buffers(trace.outputs or (), n) for n in range(len(feeds) if ended_well else trace.inference)]
    return outputs, None if ended_well else _refusal(job, trace)


def reference_outputs(job: Job, inputs: Mapping[str, Array]) -> Arrays:
    """Raises Unsupported, with the stage, if the reference cannot run the model."""
    outputs, refusal = reference_runs(job, [inputs])
    if refusal:
        raise refusal
    return outputs[0]
