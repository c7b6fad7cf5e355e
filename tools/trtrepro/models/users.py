"""Which processes are using this home, so that pruning leaves alone what they have touched."""

import atexit
import functools
import time
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from trtrepro.system.home import home

_CLOCK_SLACK_SECONDS = 2  # file times are coarser than the clock


def announce_use() -> None:
    """Takes a lock for the life of this process. The system frees it however the process ends."""
    # A home that cannot be written to still serves what it holds, and local files.
    with suppress(OSError):
        _hold(home() / "users")


@functools.cache
def _hold(folder: Path) -> None:
    path = folder / f"{int(time.time())}-{uuid.uuid4().hex}.lock"
    lock = FileLock(path, thread_local=False)
    lock.acquire()
    atexit.register(_leave, lock, path)


def _leave(lock: FileLock, path: Path) -> None:
    lock.release()
    with suppress(OSError):
        path.unlink()


def busy_since() -> float:
    """Whatever was used after this time may be in use by a process that is still running."""
    since = now = time.time()
    for path in (home() / "users").glob("[0-9]" * 10 + "-*.lock"):
        start = int(path.name[:10]) - _CLOCK_SLACK_SECONDS
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            since = min(since, start)
        else:
            if now - start > 60:  # a younger file may be about to be locked by its maker
                path.unlink(missing_ok=True)
    return since
