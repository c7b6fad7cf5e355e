"""No two builds share a GPU, across workers and runs: each would slow the other and skew its choice of kernels."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from trtrepro.core.job import Target
from trtrepro.system.home import home_folder

_POLL_SECONDS = 0.05


@contextmanager
def lease_gpu(target: Target) -> Iterator[str | None]:
    """Waits for a free GPU of the target and yields its UUID. The system ends the lease if the holder is killed."""
    if not target.gpus:
        yield None
        return
    uuid, lock = _first_free({uuid: FileLock(home_folder("locks") / f"gpu-{uuid}.lock") for uuid in target.gpus})
    try:
        yield uuid
    finally:
        lock.release()


def _first_free(locks: dict[str, FileLock]) -> tuple[str, FileLock]:
    while True:
        for uuid, lock in locks.items():
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            return uuid, lock
        time.sleep(_POLL_SECONDS)
