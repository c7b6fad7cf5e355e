"""What a driver saw, before it is judged."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from trtrepro.core.job import Tensor
from trtrepro.core.words import Stage, Status
from trtrepro.system.watch import Exit

_KEPT_FRAMES = 8
_FRAME = re.compile(r"^(.+)\((.*)\)\s*\[0x[0-9a-f]+\]$", re.MULTILINE)
# The handler's own frames, and those of the C runtime, differ between machines.
_PLUMBING = re.compile(r"_ctypes|libffi|libc[.-]|libpthread|libstdc\+\+|libgcc|libpython|python[0-9.]*$")


class Buffer(Struct, frozen=True):
    """A tensor as a file of raw bytes, which a child can read without numpy."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    path: str


class Trace(Struct, frozen=True, kw_only=True):
    exit: Exit
    stage: Stage = "prepare"  # the last one entered
    status: Status | None = None  # None if the process ended before the driver could say
    cause: str = ""  # from the driver, for a status that the log does not explain
    signature: str = ""
    unsupported: str = ""
    blocked: str = ""
    bad_input: str = ""
    script_error: str = ""  # what a case's script raised
    version: str = ""  # as the library gave it during this job
    notes: tuple[str, ...] = ()
    invented_shapes: bool = False
    frames: tuple[str, ...] = ()
    frames_size: int = 0  # of the library that crashed: two builds of one version have other offsets
    build_seconds: float | None = None
    engine_bytes: int | None = None
    latency_ms: float | None = None
    declared: tuple[Tensor, ...] | None = None  # a script's inputs, when the child was only asked for those
    inputs: tuple[Buffer, ...] = ()
    outputs: tuple[Buffer, ...] | None = None  # None if they cannot be compared
    rounding: float = 0  # the relative error with which the outputs were written


def _frames(path: Path) -> dict[str, Any]:
    found = _FRAME.findall(path.read_text(errors="replace")) if path.exists() else []
    frames = [(file, offset) for file, offset in found if not _PLUMBING.match(os.path.basename(file))]
    size = os.path.getsize(frames[0][0]) if frames and os.path.exists(frames[0][0]) else 0
    names = [os.path.basename(file) + (offset if offset.startswith("+") else f":{offset}") for file, offset in frames]
    return {"frames": names[:_KEPT_FRAMES], "frames_size": size}


def read_trace(ending: Exit, journal: Path, frames: Path) -> Trace:
    """Later lines of the journal override earlier ones, except that notes add up."""
    facts: dict[str, Any] = _frames(frames) if ending.signal else {}
    notes: list[str] = []
    for line in journal.read_bytes().split(b"\n")[:-1] if journal.exists() else ():
        entry = msgspec.json.decode(line)
        notes += entry.pop("notes", ())
        facts |= entry
    return msgspec.convert(facts | {"exit": ending, "notes": list(dict.fromkeys(notes))}, Trace)
