"""Runs a program under limits, with its output captured at the descriptor and nothing left running afterwards."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from trtrepro.core.manifest import Limits
from trtrepro.system.servers import run_forked
from trtrepro.system.watch import POLL_SECONDS, Capture, Exit, Stopped, Watch

CHILD_FOLDER = Path(__file__).parent.parent / "child"
CANNOT_START = 127


def can_fork() -> bool:
    return hasattr(os, "fork")


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    limits: Limits,
    env: Mapping[str, str] | None = None,
    cleanup: Sequence[str] = (),
) -> Exit:
    """`cleanup` is run if the program is killed, for one that only controls the work, such as `docker run`."""
    environment = dict(os.environ if env is None else env)
    if not can_fork():
        return _run_spawned(argv, cwd, limits, environment, cleanup)
    # A small server stands between us and the program, and kills it even if we get SIGKILL.
    server = [sys.executable, "-I", "-S", "-B", str(CHILD_FOLDER / "forkserver.py")]
    request = {"argv": list(argv), "env": environment, "cwd": str(cwd.absolute()), "cleanup": list(cleanup)}
    return run_forked(server, None, request, limits)


def _run_spawned(argv: Sequence[str], cwd: Path, limits: Limits, env: dict[str, str], cleanup: Sequence[str]) -> Exit:
    """The Windows path: no fork, process groups or signals."""
    started, output = time.monotonic(), Capture()
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
    except OSError as error:
        return Exit(returncode=CANNOT_START, log=f"cannot start {argv[0]}: {error.strerror}\n")

    def read() -> None:
        assert child.stdout
        with child.stdout as stream:
            while data := stream.read(2**20):
                output.add(data)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    watch = Watch(child.pid, limits)
    family: set[psutil.Process] = set()
    stopped: Stopped | None = None
    try:
        while child.poll() is None and not (stopped := watch.check()):
            family.update(watch.family())
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
    finally:
        killed = child.poll() is None
        for process in family.union(watch.family() if killed else ()):
            with suppress(psutil.Error):
                process.kill()
        child.wait()
        if killed and cleanup:
            subprocess.run(cleanup, capture_output=True, check=False)
    reader.join(timeout=5)
    seconds = time.monotonic() - started
    return Exit(
        returncode=child.returncode, log=output.text(), stopped=stopped, seconds=seconds, cpu_seconds=watch.cpu_seconds
    )
