"""A fork server that already holds TensorRT-RTX, so that a small build takes tens of milliseconds.

With the GPUs hidden it holds a builder too, and each job gets a fork. A process that has started CUDA must not fork,
so on a GPU the builder is the child's. That child starts CUDA while it waits for its first job, and then serves job
after job until one goes wrong.
"""

import gc
import os
from contextlib import suppress
from typing import List, NoReturn, Optional, Tuple

import forkserver
import trt_module
from journal import Job, Journal, run_job

_JOBS_OF_A_WORKER = 500  # whatever the library leaks ends with it
_held: List[Tuple["trt_module.trt.Logger", "trt_module.trt.Builder"]] = []
_journals: List[Journal] = []
_refusals: List[Exception] = []  # each keeps its logger alive, which TensorRT goes on using


class _Done(BaseException):
    pass


def _start_cuda() -> None:
    """If this fails, the first job fails in the same way, and has a journal in which to say so."""
    try:
        _held.append(trt_build.logger_and_builder())
        device_memory.Device()
    except Exception as error:
        _refusals.append(error)


def _work(job: Job, journal: Journal) -> None:
    _journals.append(journal)
    if not _held:
        _held.append(trt_build.logger_and_builder())
    if job["verbose"]:
        _held[0][0].min_severity = trt_module.trt.Logger.VERBOSE
    trt_build.work(job, journal, _held[0])


def _unwind() -> NoReturn:
    """A clean refusal by the parser is no fault, and has not touched the GPU."""
    facts = _journals[-1].facts
    is_clean = facts.get("status") == "ok" or (facts.get("stage"), facts.get("status")) == ("parse", "error")
    if not is_clean or len(_journals) >= _JOBS_OF_A_WORKER:
        forkserver.leave()
    raise _Done


def _serve_on_gpu(request: forkserver.Request) -> Optional[int]:
    with suppress(_Done):
        run_job(request["job"], _work, _unwind)
    gc.collect()  # the engine and its context go now, while a crash still counts against this job's process
    device_memory.release()
    return None


if __name__ == "__main__":
    trt_module.select("tensorrt_rtx")
    import device_memory
    import trt_build

    gc.disable()  # a collection in a child would touch, and so copy, every page of objects
    if os.environ["CUDA_VISIBLE_DEVICES"] != "-1":
        forkserver.serve(_serve_on_gpu, _start_cuda)
    _held.append(trt_build.logger_and_builder())
    forkserver.serve(lambda request: run_job(request["job"], _work, forkserver.leave))
