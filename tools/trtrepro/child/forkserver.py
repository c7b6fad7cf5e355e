"""Runs one request at a time in a forked child, and leaves no process behind (POSIX only).

A request is a line of JSON on standard input. Replies go to the descriptor named by the first argument: `ready` once,
then for each request the child's pid and how it ended. Children share this process's standard output. When standard
input closes, because the caller wants to stop or has been killed, the child is killed too.

Forking and tearing down a large process take milliseconds, so both happen while the caller is busy with the last
result: the next child is forked ahead of its request, and one that calls `leave` is reported before it is gone.
A handler that returns None keeps its child for the next request, which is how a process that holds a GPU stays warm.
An empty line, which gets no reply, has that child replaced.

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
from contextlib import suppress
from typing import Any, Callable, Dict, List, NoReturn, Optional

Request = Dict[str, Any]
Handler = Callable[[Request], Optional[int]]
Prepare = Optional[Callable[[], None]]  # what a child does while it waits for its first request

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)
CANNOT_START = 127
_farewell: List[int] = []  # in a child, the descriptor that `leave` writes to


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _LIBC.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def leave() -> NoReturn:
    """Ends a child well. Only for one that has started no process of its own."""
    os.write(_farewell[0], "leaves {}".format(_cpu_seconds()).encode())
    os._exit(0)


def _become_child(handler: Handler, prepare: Prepare, orders: int, inherited: List[int], server: int) -> NoReturn:
    code: Optional[int] = CANNOT_START
    try:
        os.setsid()
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor in inherited:
            os.close(descriptor)
        if prepare:
            prepare()
        with open(orders, "rb") as pipe:
            for line in iter(pipe.readline, b"") if os.getppid() == server else ():
                request = json.loads(line.decode())
                os.chdir(request["cwd"])
                code = handler(request)
                if code is not None:
                    break
                os.write(_farewell[0], "stays {}".format(_cpu_seconds()).encode())
    except BaseException:
        traceback.print_exc()
        code = CANNOT_START
    finally:
        os._exit(code or 0)


class _Child:
    """A fork that waits for its request."""

    def __init__(self, handler: Handler, prepare: Prepare, inherited: List[int]) -> None:
        orders, self._orders = os.pipe()
        self.farewell, farewell = os.pipe()
        server = os.getpid()
        self.pid = os.fork()
        if self.pid == 0:
            _farewell.append(farewell)
            _become_child(handler, prepare, orders, [self._orders, self.farewell, *inherited], server)
        os.close(orders)
        os.close(farewell)
        self.cpu_seconds = 0.0  # of the requests that it has finished

    def start(self, line: bytes) -> None:
        with suppress(BrokenPipeError), open(self._orders, "wb", closefd=False) as pipe:  # its death is reported later
            pipe.write(line)

    def dismiss(self) -> None:
        """Once it has ended. Its descendants go too."""
        os.close(self._orders)
        os.close(self.farewell)
        _kill(os.killpg, self.pid)
        _reap_orphans()


def _kill(kill: Callable[[int, int], None], pid: int) -> None:
    with suppress(OSError):
        kill(pid, signal.SIGKILL)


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


def _reply(**message: Any) -> None:
    with suppress(BrokenPipeError):  # the caller is gone, which the closed standard input also says
        os.write(int(sys.argv[1]), json.dumps(message).encode() + b"\n")


def _see_out(child: _Child, cleanup: List[str], wakeup: int) -> bool:
    """Replies once with how the request ended. Unless the child stays, returns when it and its descendants are gone."""
    watched, stopped, replied = [0, wakeup, child.farewell], False, False
    while True:
        ended, status, usage = os.wait4(child.pid, 0 if stopped or replied else os.WNOHANG)
        if ended:
            break
        ready = select.select(watched, [], [])[0]
        if child.farewell in ready:
            watched.remove(child.farewell)
            word, _, cpu_seconds = os.read(child.farewell, 64).partition(b" ")
            if word:
                _reply(returncode=0, cpu_seconds=float(cpu_seconds) - child.cpu_seconds, stays=word == b"stays")
                replied, child.cpu_seconds = True, float(cpu_seconds)
            if word == b"stays":
                return True
        elif 0 in ready:
            stopped = True
            _kill(os.kill, child.pid)
        else:
            os.read(wakeup, 4096)
    child.dismiss()
    if cleanup and (stopped or os.WIFSIGNALED(status)):
        subprocess.call(cleanup, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60)
    if not replied:
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        _reply(returncode=code, cpu_seconds=usage.ru_utime + usage.ru_stime - child.cpu_seconds)
    return False


def serve(handler: Handler, prepare: Prepare = None) -> None:
    wakeup, notify = os.pipe()
    os.set_blocking(notify, False)
    signal.set_wakeup_fd(notify)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    # Crashes are routine here, and a compiler's core file is gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    _reply(ready=True, prepares=bool(prepare))
    stays = False
    while True:
        if not stays:
            child = _Child(handler, prepare, [int(sys.argv[1]), wakeup, notify])
        line = sys.stdin.buffer.readline()
        if line.strip():
            child.start(line)
            _reply(pid=child.pid)
            stays = _see_out(child, json.loads(line.decode()).get("cleanup"), wakeup)
            continue
        _kill(os.kill, child.pid)
        os.waitpid(child.pid, 0)
        child.dismiss()
        stays = False
        if not line:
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
