"""How much of each cell's log goes into the page."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from trtrepro.core.result import Result
from trtrepro.system.home import home

MAX_LOG_BYTES = 64_000
BUDGET = 8_000_000  # characters for all logs; past it each keeps only its last lines
SHORT_TAIL = 600
CUT = "[the start of the log is left out]\n"


def _saved_end(result: Result, folder: Path) -> str:
    """A results file may come from anywhere, so the path in it is followed only into our own folder of logs."""
    with suppress(OSError, ValueError, RuntimeError):
        if result.log and (path := Path(result.log).resolve()).is_relative_to(folder) and path.is_file():
            with path.open("rb") as file:
                start = file.seek(max(file.seek(0, os.SEEK_END) - MAX_LOG_BYTES, 0))
                return CUT * bool(start) + file.read(MAX_LOG_BYTES).decode(errors="replace")
    return ""


def logs_of(results: Iterable[Result]) -> dict[int, str]:
    """By the `id` of each result. Those that matter most must come first."""
    folder, left = (home() / "logs").resolve(), BUDGET
    logs = {}
    for result in results:
        if left > 0:
            log = _saved_end(result, folder) or result.log_tail[-MAX_LOG_BYTES:]
        else:
            log = CUT * (len(result.log_tail) > SHORT_TAIL) + result.log_tail[-SHORT_TAIL:]
        logs[id(result)] = log
        left -= len(log)
    return logs
