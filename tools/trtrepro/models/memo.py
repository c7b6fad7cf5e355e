"""Results remembered within a process for as long as the files they came from are unchanged."""

import time
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")
_Stamp = tuple[int, int, int, int]

# A file written twice within one tick of its file system's clock keeps its times, and FAT's tick is 2 s.
SETTLED_NS = 2 * 10**9
MAX_REMEMBERED = 4096


def _stamps(paths: Sequence[Path]) -> list[_Stamp] | None:
    try:
        return [(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino) for s in map(Path.stat, paths)]
    except OSError:
        return None


class FileMemo(Generic[T]):
    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[T, Sequence[Path], list[_Stamp]]] = {}

    def get(self, key: Hashable) -> T | None:
        known = self._known.get(key)
        return known[0] if known and _stamps(known[1]) == known[2] else None

    def put(self, key: Hashable, value: T, paths: Sequence[Path]) -> None:
        stamps = _stamps(paths)
        if stamps and all(time.time_ns() - max(stamp[:2]) > SETTLED_NS for stamp in stamps):
            if len(self._known) >= MAX_REMEMBERED:
                self._known.clear()
            self._known[key] = value, paths, stamps
