"""Which processes are using this home, so that pruning leaves alone what they have touched."""

import atexit
import functools
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from trtrepro.system.home import home


def announce_use() -> None:
    """Takes a lock for the life of this process. The system frees it however the process ends."""
    _hold(home() / "users")


@functools.cache
def _hold(folder: Path) -> FileLock:
    path = folder / uuid.uuid4().hex
    lock = FileLock(path, thread_local=False)
    lock.acquire()
    atexit.register(_leave, lock, path)
    return lock


def _leave(lock: FileLock, path: Path) -> None:
    lock.release()
    with suppress(OSError):
        path.unlink()


def busy_since() -> float | None:
    """When the oldest process that is still running began to use this home, by the file system's clock."""
    starts = []
    for path in (home() / "users").glob("*"):
        with suppress(FileNotFoundError):
            start = path.stat().st_mtime
            try:
                FileLock(path).acquire(blocking=False).lock.release()
            except Timeout:
                starts.append(start)
            else:
                path.unlink()
    return min(starts, default=None)
