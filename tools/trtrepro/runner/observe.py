"""The one function that pytest and every workflow call to try a job."""

from collections.abc import Callable

from trtrepro.core.errors import Blocked, Unsupported
from trtrepro.core.job import Job
from trtrepro.core.observation import Observation
from trtrepro.core.support import why_unsupported
from trtrepro.core.words import Driver
from trtrepro.runner.drivers import python_api
from trtrepro.runner.judge import judge
from trtrepro.runner.trace import Trace
from trtrepro.runner.workspace import Workspace
from trtrepro.system.scratch import scratch_folder
from trtrepro.toolchains.leases import lease_gpu

_DRIVERS: dict[Driver, Callable[[Workspace], Trace]] = {"python": python_api.run}


def observe(job: Job) -> Observation:
    """Raises Unsupported or Blocked if nothing was learned about the compiler, InputError for flags that do not fit."""
    if reason := why_unsupported(job.toolchain, job.target, job.driver):
        raise Unsupported(reason)
    try:
        with lease_gpu(job.target) as gpu, scratch_folder() as folder:
            trace = _DRIVERS[job.driver](Workspace(job, folder, gpu))
    except OSError as error:
        raise Blocked(f"a fault of the machine: {error}") from error
    return judge(job, trace)
