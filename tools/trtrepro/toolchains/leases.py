"""Who may use a GPU, across workers and runs. Work that is timed has it alone: a neighbour would skew the times."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from trtrepro.core.job import Target
from trtrepro.system.home import home_folder
from trtrepro.toolchains.gpus import visible_gpus

SEATS = 16  # how many may share one GPU
_POLL_SECONDS = 0.05
# A spare worker holds some hundreds of MB of the GPU, and takes a core while it starts.
_MOST_SPARES, _CORES_A_SPARE, _MB_A_SPARE = 4, 4, 6000
_spares: dict[str, tuple[object, FileLock]] = {}


def _lock(uuid: str, seat: object = "") -> FileLock:
    """The lock with no seat is the door. Whoever wants the GPU alone keeps it shut, so the others drain away."""
    return FileLock(home_folder("locks") / f"gpu-{uuid}{seat and f'-{seat}'}.lock", blocking=False)


def _take(lock: FileLock, held: ExitStack) -> bool:
    try:
        held.enter_context(lock)
    except Timeout:
        return False
    return True


def _enter(uuid: str, seat: int | None, held: ExitStack) -> bool:
    if seat is not None:
        with ExitStack() as door:
            return _take(_lock(uuid), door) and _take(_lock(uuid, seat), held)
    if not _take(_lock(uuid), held):
        return False
    for each in range(1, SEATS + 1):
        while not _take(_lock(uuid, each), held):
            time.sleep(_POLL_SECONDS)
    return True


@contextmanager
def lease_gpu(target: Target, *, shared: bool = False) -> Iterator[str | None]:
    """Waits for a GPU of the target and yields its UUID. The system ends the lease if the holder is killed."""
    places = [(uuid, seat) for seat in (range(1, SEATS + 1) if shared else [None]) for uuid in target.gpus]
    with ExitStack() as held:
        while (uuid := next((uuid for uuid, seat in places if _enter(uuid, seat, held)), None)) is None and places:
            time.sleep(_POLL_SECONDS)
        yield uuid


def is_shared(uuid: str) -> bool:
    """For the holder of a shared lease: whether anyone else holds one now."""
    with ExitStack() as probes:
        return sum(not _take(_lock(uuid, seat), probes) for seat in range(1, SEATS + 1)) > 1


def spare_workers(uuid: str, owner: object) -> int:
    """How many unused workers that owner may keep ready on a GPU. Only the first to ask, of all processes, gets any."""
    if uuid not in _spares:
        try:
            (lock := _lock(uuid, "spares")).acquire()
        except Timeout:
            return 0
        _spares[uuid] = owner, lock
    memory_mb = next((gpu.shared_mb for gpu in visible_gpus() if gpu.uuid == uuid and _spares[uuid][0] == owner), 0)
    return min(_MOST_SPARES, (os.cpu_count() or 1) // _CORES_A_SPARE, memory_mb // _MB_A_SPARE)
