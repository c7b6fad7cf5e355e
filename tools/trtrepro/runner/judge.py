"""Decides whether what a driver saw is about the compiler, and if so makes it an observation."""

import os
import re
import signal

from trtrepro.core.caveats import Remark
from trtrepro.core.drivers import DRIVERS
from trtrepro.core.errors import Blocked, InputError, NotObserved, Unsupported
from trtrepro.core.flags import format_shapes
from trtrepro.core.job import Job
from trtrepro.core.observation import Observation, is_partly
from trtrepro.core.words import Status
from trtrepro.logs.diagnosis import NO_CAUSE, Diagnosis, diagnose
from trtrepro.logs.faults import lacks_lean_runtime
from trtrepro.logs.noise import without_names
from trtrepro.runner.trace import Trace
from trtrepro.system.process import CHILD_FOLDER
from trtrepro.system.watch import memory_limit_mb
from trtrepro.toolchains.inventory import release_of, same_release

_SENT_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGXFSZ", "SIGXCPU", "SIGPIPE")
# A container engine reports a signal as a shell does, in Linux's numbers.
_CONTAINER_SIGNALS = {128 + number: name for number, name in ((6, "SIGABRT"), (7, "SIGBUS"), (9, "SIGKILL"))}
_CONTAINER_SIGNALS |= {128 + member: member.name for member in (signal.SIGSEGV, signal.SIGFPE, signal.SIGILL)}
_ABOUT_SHAPES = re.compile(
    r"profile|shape constraint|shape error|not self-consistent|negative output|must be equal|volume|wildcard"
    r"|conformable|mismatching dimensions|Error Code [47]:.{0,2000}(?:shapeContext|shapeMachine)",
    re.IGNORECASE,
)
# A traceback quotes our source, whose words are no message of the compiler's.
_OWN_FRAMES = re.compile(rf'^  File "(?:{re.escape(str(CHILD_FOLDER))}|.*repro\.py").*\n(?:    .*\n)*', re.MULTILINE)
_WHEN = {"smallest": "at the smallest shapes", "largest": "at the largest shapes", "again": "on a later inference"}
_NO_CUDA = re.compile(r"CHECK\(\w+ == (?:CUDA_SUCCESS|cudaSuccess)\)")  # which cannot hold with no GPU in sight
_COMPILER_ERROR = re.compile(r"\[TRT\] \[[EF]\]|\[TensorRT\] (?:INTERNAL )?ERROR")


def _signal(job: Job, trace: Trace) -> str | None:
    return trace.exit.signal or (_CONTAINER_SIGNALS.get(trace.exit.returncode) if job.toolchain.image else None)


def _interference(job: Job, trace: Trace) -> str | None:
    """Why the machine, and not the compiler, ended the job."""
    if trace.exit.stopped == "memory":
        return (
            f"stopped at the memory limit of {memory_limit_mb(job.limits):.0f} MB; raise limits.memory_mb if it is set"
        )
    if trace.exit.stopped == "starved":
        return (
            f"the machine is too busy: the build got {trace.exit.cpu_seconds:.0f} CPU-s in {trace.exit.seconds:.0f} s"
        )
    if trace.exit.stopped and trace.stage == "prepare":
        return f"the time limit of {job.limits.seconds:g} s ran out before the toolchain had started; raise it"
    if not trace.exit.stopped and (name := _signal(job, trace)) in _SENT_FROM_OUTSIDE:
        return f"the build was killed from outside by {name}, perhaps for lack of memory; run again"
    program = getattr(job.toolchain, DRIVERS[job.driver].program or "python")
    if program and not job.toolchain.image and not os.path.exists(program):
        return f"{job.toolchain.id} is gone from {program}; see `trtrepro toolchains`"
    if not job.model.path.exists():
        return f"the model {job.model.path} was removed during the build; run again"
    return None


def _not_the_compiler(job: Job, trace: Trace, diagnosis: Diagnosis) -> tuple[type[NotObserved], str] | None:
    cause = diagnosis.cause.strip()
    if diagnosis.fault == "needs-gpu" or (_NO_CUDA.search(cause) and not job.target.gpus):
        return Unsupported, f"needs a GPU and driver that this toolchain supports: {cause}"
    if diagnosis.fault == "machine":
        return Blocked, f"a fault of the machine: {cause}"
    if lacks_lean_runtime(cause.lower()):
        return Unsupported, f"--versionCompatible needs a lean runtime, and the wheel of {job.toolchain.id} has none"
    if diagnosis.fault == "usage":
        return Unsupported, f"the toolchain rejected the flags: {cause}"
    if trace.blocked:
        return Blocked, f"the driver failed at {trace.stage}: {trace.blocked}"
    if trace.script_error and not _COMPILER_ERROR.search(trace.exit.log):
        return Blocked, f"the case's script failed: {trace.script_error}"
    if trace.stage == "prepare":
        last_line = trace.exit.log.strip().rpartition("\n")[2] or f"exit code {trace.exit.returncode}"
        return Blocked, f"the toolchain did not start: {cause or last_line}"
    about_shapes = _ABOUT_SHAPES.search(without_names(cause, job.model.node_operators))
    if trace.invented_shapes and trace.stage != "parse" and not trace.exit.signal and about_shapes:
        return Unsupported, f"the model does not take the guessed shapes; give --dim or --optShapes ({cause})"
    return None


def _explain(job: Job, trace: Trace) -> tuple[Status, str, str, str]:
    """Status, signature, former signature and cause of a job that did not end well."""
    if trace.status == "mismatch":
        return trace.status, trace.signature, "", trace.cause
    log = trace.exit.log
    diagnosis = diagnose(
        _OWN_FRAMES.sub("", log),
        node_operators=job.model.node_operators,
        gpu_visible=bool(job.target.gpus),
        cut_short=bool(trace.exit.stopped or _signal(job, trace)),
    )
    if trace.status == "fallback" and diagnosis.fault not in ("machine", "needs-gpu"):
        return trace.status, trace.signature, "", trace.cause
    if verdict := _not_the_compiler(job, trace, diagnosis):
        raise verdict[0](verdict[1], stage=trace.stage, log=log)
    if trace.exit.stopped:
        spent = f"{trace.exit.seconds:.0f} s, {trace.exit.cpu_seconds:.0f} CPU-s"
        return "timeout", "time limit", "", f"stopped at the limit of {job.limits.seconds:g} s ({spent})"
    name = _signal(job, trace)
    silent = name or (trace.status and NO_CAUSE) or f"exit code {trace.exit.returncode}"
    status = "crash" if name else trace.status or "error"
    former = (trace.signature or silent) if diagnosis.former_signature == NO_CAUSE else diagnosis.former_signature
    return status, diagnosis.signature or trace.signature or silent, former, diagnosis.cause or trace.cause


def _was_replaced(job: Job, version: str) -> bool:
    """Python bindings state their own version, which need not be that of the library that names the toolchain."""
    known = (job.toolchain.version, release_of(job.toolchain.details.get("bindings", "")))
    return not any(stated and same_release(stated, release_of(version)) for stated in known)


def judge(job: Job, trace: Trace) -> Observation:
    ending = trace.exit
    if trace.unsupported:
        raise Unsupported(trace.unsupported, stage=trace.stage, log=ending.log)
    if trace.bad_input:
        raise InputError(trace.bad_input)
    if trace.version and _was_replaced(job, trace.version):
        raise Blocked(f"{job.toolchain.id} has been replaced by {trace.version}; run again", log=ending.log)
    status: Status = "ok"
    signature = former = cause = ""
    ended_late = ending.stopped == "timeout" and ending.cpu_seconds > job.limits.seconds
    if trace.status != "ok" or ended_late:
        if reason := _interference(job, trace):
            raise Blocked(reason, stage=trace.stage, log=ending.log)
        status, signature, former, cause = _explain(job, trace)
    inference = trace.inferences[trace.inference] if status != "ok" else "usual"
    if inference in _WHEN:
        shapes = format_shapes({each.name: each.shape for each in trace.inputs if each.inference == trace.inference})
        cause = f"{cause or signature} [{_WHEN[inference]}: {shapes}]"
    return Observation(
        inference=inference,
        deviations=trace.deviations,
        stage=trace.stage,
        status=status,
        partly=is_partly(trace.stage, status, trace.caveats),
        signature=signature,
        former_signature=former,
        cause=cause,
        signal=_signal(job, trace) if status == "crash" else None,
        frames=trace.frames,
        binary=f"{job.toolchain.id}/{trace.frames_size}" if trace.frames else "",
        notes=tuple(map(str, trace.caveats)),
        caveats=tuple(each for each in trace.caveats if not isinstance(each, Remark)),
        log=f"{ending.log}{cause}\n" if status in ("mismatch", "fallback") else ending.log,  # for `match` to find
        gpu_visible=bool(job.target.gpus),
        seconds=ending.seconds,
        cpu_seconds=ending.cpu_seconds,
        build_seconds=trace.build_seconds,
        engine_bytes=trace.engine_bytes,
        latency_ms=trace.latency_ms,
    )
