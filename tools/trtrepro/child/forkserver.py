"""Runs one request at a time in a forked child, and leaves no process behind (POSIX only).

A request is a line of JSON on standard input. Replies go to the descriptor named by the first argument: `ready` once,
then for each request the child's pid and how it ended. Children share this process's standard output. When standard
input closes, because the caller wants to stop or has been killed, the child is killed too.

Started directly, it executes each request's `argv`. Other scripts call `serve` after loading something slow.
"""

import ctypes
import json
import os
import resource
import select
import signal
import subprocess
import sys
import traceback
from typing import Any, Callable, Dict, List

Request = Dict[str, Any]

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)
CANNOT_START = 127


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _LIBC.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _become_child(request: Request, handler: Callable[[Request], int], descriptors: List[int], server: int) -> None:
    code = CANNOT_START
    try:
        os.setsid()
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == server:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for descriptor in descriptors:
                os.close(descriptor)
            os.chdir(request["cwd"])
            code = handler(request)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _kill(kill: Callable[[int, int], None], pid: int) -> None:
    try:  # noqa: SIM105
        kill(pid, signal.SIGKILL)
    except OSError:
        pass


def _adopted() -> List[int]:
    pids = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open("/proc/" + name + "/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    pids.append(int(name))
        except (OSError, IndexError):
            continue
    return pids


def _reap_orphans() -> None:
    """As a subreaper we inherit descendants that left the child's process group."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in _adopted():
                    _kill(os.kill, pid)
                os.waitpid(-1, 0)
    except ChildProcessError:
        pass


def _wait(pid: int, request: Request, wakeup: int) -> Dict[str, Any]:
    stopped = False
    while True:
        ended, status, usage = os.wait4(pid, 0 if stopped else os.WNOHANG)
        if ended:
            break
        if 0 in select.select([0, wakeup], [], [])[0]:
            stopped = True
            _kill(os.kill, pid)
        else:
            os.read(wakeup, 4096)
    _kill(os.killpg, pid)
    _reap_orphans()
    if request.get("cleanup") and (stopped or os.WIFSIGNALED(status)):
        subprocess.call(request["cleanup"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60)
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return {"returncode": code, "cpu_seconds": usage.ru_utime + usage.ru_stime}


def serve(handler: Callable[[Request], int]) -> None:
    replies, server = int(sys.argv[1]), os.getpid()
    wakeup, notify = os.pipe()
    os.set_blocking(notify, False)
    signal.set_wakeup_fd(notify)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    # Crashes are routine here, and a compiler's core file is gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def reply(message: Dict[str, Any]) -> None:
        try:  # noqa: SIM105
            os.write(replies, json.dumps(message).encode() + b"\n")
        except BrokenPipeError:
            pass  # the caller is gone, which the closed standard input also says

    reply({"ready": True})
    for line in iter(sys.stdin.buffer.readline, b""):
        request = json.loads(line.decode())
        pid = os.fork()
        if pid == 0:
            _become_child(request, handler, [replies, wakeup, notify], server)
        reply({"pid": pid})
        reply(_wait(pid, request, wakeup))
    os._exit(0)


def _execute(request: Request) -> int:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvpe(request["argv"][0], request["argv"], request["env"])
    except OSError as error:
        print("cannot start {}: {}".format(request["argv"][0], error.strerror), flush=True)
    return CANNOT_START


if __name__ == "__main__":
    serve(_execute)
