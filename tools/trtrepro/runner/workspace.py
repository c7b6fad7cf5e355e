"""Where one job runs, and how a driver starts its child there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from trtrepro.core.job import Job
from trtrepro.runner.trace import Trace, read_trace
from trtrepro.system.process import CHILD_FOLDER, can_fork, run_process
from trtrepro.system.servers import renew_last, run_forked
from trtrepro.system.watch import Exit, memory_limit_mb
from trtrepro.toolchains.launch import Command, command_for
from trtrepro.toolchains.leases import spare_workers

_warm_commands: dict[tuple[object, ...], Command] = {}


def case_file(job: Job, name: str) -> str:
    """A file that a flag names: the case's own if there is one, or else for the toolchain to find."""
    return str((job.folder / name).absolute()) if (job.folder / name).exists() else name


def shares_gpu(job: Job) -> bool:
    """The other compilers choose their kernels by timing them."""
    return bool(job.target.gpus) and job.toolchain.product == "rtx" and not job.timed and not job.run.slow


class Workspace(Struct, frozen=True):
    job: Job
    folder: Path  # empty at first, and removed afterwards
    gpu: str | None  # the UUID of the leased GPU

    def _command(self, argv: Sequence[str]) -> Command:
        job = self.job
        mounts = [self.folder, CHILD_FOLDER, job.model.path.parent, job.folder, *filter(None, [job.model.weights])]
        memory_mb = int(memory_limit_mb(job.limits))
        return command_for(job.toolchain, argv, gpu=self.gpu, mounts=mounts, cwd=self.folder, memory_mb=memory_mb)

    def _script_argv(self, script: str) -> list[str]:
        assert self.job.toolchain.python
        # -B: nothing may be written into the installed package.
        return [self.job.toolchain.python, "-u", "-B", str(CHILD_FOLDER / script)]

    def run(self, argv: Sequence[str]) -> Exit:
        """Runs one of the toolchain's programs."""
        command = self._command(argv)
        return run_process(
            command.argv, cwd=self.folder, env=command.env, limits=self.job.limits, cleanup=command.cleanup
        )

    def _server(self, script: str) -> Command:
        toolchain = self.job.toolchain
        key = (toolchain.python, toolchain.version, repr(toolchain.environment), script, self.gpu)
        if key not in _warm_commands:
            command = self._command(self._script_argv(script))
            # Every build touches some 17 MB of new heap. Huge pages spare it four page faults in five.
            _warm_commands[key] = command._replace(env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **command.env})
        return _warm_commands[key]

    def _fork(self, server: str, job_file: Path) -> Exit:
        command, request = self._server(server), {"job": str(job_file), "cwd": str(self.folder)}
        job, keeper = self.job, (self._owner, self.job.toolchain.python)
        spares = spare_workers(self.gpu, keeper) if self.gpu and shares_gpu(job) else 0
        return run_forked(command.argv, command.env, request, job.limits, self._owner, fresh=job.fresh, spares=spares)

    @property
    def _owner(self) -> object:
        """What tells this job's servers from others that the same command starts."""
        return self.gpu, repr(self.job.toolchain.environment)

    def retire_workers(self) -> None:
        """After a wrong result on a GPU, which a worker cannot know that it gave."""
        if self.gpu and can_fork():
            renew_last(self._owner)

    def run_script(self, script: str, payload: dict[str, Any], *, warm_server: str | None = None) -> Trace:
        """Runs a script of `child/` on `payload`: in a new process, or in a fork of `warm_server`."""
        job_file, journal, frames = (self.folder / name for name in ("job.json", "journal.jsonl", "frames.txt"))
        journal.unlink(missing_ok=True)
        job_file.write_bytes(
            msgspec.json.encode(payload | {"journal": str(journal), "frames": str(frames), "expected": None})
        )
        if warm_server:
            ending = self._fork(warm_server, job_file)
        else:
            ending = self.run([*self._script_argv(script), str(job_file)])
        return read_trace(ending, journal, frames)
