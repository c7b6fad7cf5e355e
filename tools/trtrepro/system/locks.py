"""File locks between processes. The system releases one if its holder is killed."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from trtrepro.system.progress import working


@contextmanager
def holding(lock: FileLock, work: str) -> Iterator[None]:
    """`work` is what another holder would be doing, for the progress line while we wait."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with working(f"Waiting for another process to {work}"):
            lock.acquire(poll_interval=0.2)
    try:
        yield
    finally:
        lock.release()
