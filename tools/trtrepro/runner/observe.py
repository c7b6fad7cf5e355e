"""The one function that pytest and every workflow call to try a job."""

from pathlib import Path

from msgspec.structs import replace

from trtrepro.core.errors import Blocked, Unsupported
from trtrepro.core.flags import PLUGIN_FLAGS, split_flag, with_profiles
from trtrepro.core.job import Job
from trtrepro.core.manifest import Limits, Run
from trtrepro.core.observation import Observation
from trtrepro.runner.drivers import driver_named
from trtrepro.runner.judge import judge
from trtrepro.runner.shapes import complete_shapes, no_guess
from trtrepro.runner.trace import Trace
from trtrepro.runner.workspace import Workspace, shares_gpu
from trtrepro.system.files import scratch_folder
from trtrepro.system.servers import close_servers
from trtrepro.system.watch import address_space_limit
from trtrepro.toolchains.leases import is_shared, lease_gpu
from trtrepro.toolchains.support import unlisted_gpu, why_unsupported

_TRIVIAL = Path(__file__).with_name("trivial.onnxtxt")
_TRIVIAL_LIMITS = Limits(seconds=10)
_ROOMY_BYTES = 2**32
_trivial_outcomes: dict[str, str] = {}


def _trace(job: Job, folder: Path) -> Trace:
    """numpy and onnx are imported late: most jobs only build, and take less time than those imports."""
    dynamic = (tensor.name for tensor in job.model.inputs if tensor.shape is None or None in tensor.shape)
    stored = [name for name, spec in job.run.inputs.items() if spec.file]
    if stored and (job.target.can_run or not set(stored).isdisjoint(dynamic)):
        from trtrepro.runner.arrays import with_stored_shapes

        job = with_stored_shapes(job)
    with lease_gpu(job.target, shared=shares_gpu(job)) as gpu:
        if gpu and job.timed and job.fresh:
            close_servers()  # idle workers hold memory of the GPU
        space = Workspace(job, folder, gpu)
        trace = driver_named(job.driver).run(space)
        if gpu and shares_gpu(job) and trace.latency_ms and is_shared(gpu):
            trace = replace(trace, latency_ms=None)
    if job.guess:
        trace = replace(trace.after(job.guess), invented_shapes=True)
    if trace.stage not in ("prepare", "parse") and (shapes := complete_shapes(job.model, job.flags, job.run)).misfit:
        return replace(trace, unsupported=no_guess(shapes))  # only the parser's word holds at any shapes
    if trace.stage == "run":
        from trtrepro.runner.outputs import check_outputs

        trace = check_outputs(job, trace)
    if trace.status == "mismatch":
        space.retire_workers()
    return trace


def _observe(job: Job) -> Observation:
    try:
        with scratch_folder() as folder:
            trace = _trace(job, folder)
    except OSError as error:
        raise Blocked(f"a fault of the machine: {error}") from error
    unlisted = unlisted_gpu(job.toolchain, job.target.sm, job.driver)
    try:
        return judge(job, trace.noting(unlisted) if unlisted else trace)
    except Blocked:
        if not shares_gpu(job):
            raise
    return _observe(replace(job, timed=True, fresh=True))  # the others may have held the memory that it needed


def _trivial_failure(job: Job) -> str:
    """How a model of one Relu fails in the job's place, if it does."""
    from trtrepro.models.onnx_file import model_from_file

    flags = [flag for flag in with_profiles(job.flags, ()) if split_flag(flag)[0] not in PLUGIN_FLAGS]
    key = repr((job.toolchain, job.target, job.driver, flags, job.run.enabled))
    if key not in _trivial_outcomes:
        model, run = model_from_file(_TRIVIAL), Run(enabled=job.run.enabled, compare=False)
        try:
            seen = _observe(replace(job, model=model, flags=tuple(flags), run=run, verbose=False, guess=None))
            _trivial_outcomes[key] = (seen.cause or str(seen)) if seen.failed else ""
        except Unsupported as error:
            _trivial_outcomes[key] = str(error)
    return _trivial_outcomes[key]


def _tight_limit(job: Job) -> int:
    """Under a limit on its address space a compiler crashes, hangs or errs with no word of memory."""
    if not (limit := address_space_limit()) or job.model.kind != "onnx":
        return 0
    files = (job.model.path, *(job.model.path.parent / name for name in job.model.external))
    return limit if limit < _ROOMY_BYTES + 4 * sum(path.stat().st_size for path in files if path.exists()) else 0


def _cramped(limit: int, what: str) -> str:
    return f"`ulimit` allows {limit // 2**20} MiB of memory, which may be what gave {what}; raise it and run again"


def observe(job: Job) -> Observation:
    """Raises Unsupported or Blocked if nothing was learned about the compiler, InputError for flags that do not fit."""
    if reason := why_unsupported(job.toolchain, job.target, job.driver):
        raise Unsupported(reason)
    limit = _tight_limit(job)
    # Asked first, since a hang would otherwise use up the whole time limit of every model.
    if limit and (cause := _trivial_failure(replace(job, flags=(), limits=_TRIVIAL_LIMITS))):
        raise Blocked(_cramped(limit, f"a failure even with one Relu ({cause})"))
    seen = _observe(job)
    is_error = seen.failed and seen.status != "mismatch"
    if limit and is_error and (seen.status in ("crash", "timeout") or _trivial_failure(job)):
        raise Blocked(_cramped(limit, str(seen)), stage=seen.stage, log=seen.log)
    # A library need not say plainly that it refuses a GPU, but then it fails on any model.
    in_doubt = job.model.kind == "onnx" and unlisted_gpu(job.toolchain, job.target.sm, job.driver)
    if seen.failed and seen.stage != "compare" and in_doubt and (cause := _trivial_failure(job)):
        reason = f"{job.toolchain.id} fails on this GPU, which it does not list, even with one Relu: {cause}"
        raise Unsupported(reason, stage=seen.stage, log=seen.log)
    return seen
