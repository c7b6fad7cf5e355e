"""Writes generated cases. Each folder appears whole or not at all, and nothing that exists is ever replaced."""

import os
import shutil
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct


class Written(Struct):
    new: int = 0
    unchanged: int = 0
    in_the_way: list[Path] = []  # folders that hold something else


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Other files, such as recorded observations, may be there too."""
    paths = {folder / name: content for name, content in files.items()}
    return all(p.is_file() and p.stat().st_size == len(data) and p.read_bytes() == data for p, data in paths.items())


def _create(folder: Path, files: Mapping[str, bytes]) -> None:
    staging = folder.with_name(f".{uuid.uuid4().hex[:12]}.partial")  # hidden, so that no run collects it
    try:
        staging.mkdir(parents=True)
        for name, content in files.items():
            (staging / name).write_bytes(content)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_cases(cases: Iterable[tuple[str, Mapping[str, bytes]]], root: Path) -> Written:
    written = Written()
    for name, files in cases:
        if not os.path.lexists(folder := root / name):
            _create(folder, files)
            written.new += 1
        elif _holds(folder, files):
            written.unchanged += 1
        else:
            written.in_the_way.append(folder)
    return written
