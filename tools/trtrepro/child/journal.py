"""How a driver script takes its job and says what happened.

The journal is a file of JSON lines, each written before the step that it announces, so a segfault still has a stage.
Its keys are the fields of `runner.trace.Trace`.
"""

import json
import os
import sys
import traceback
from typing import Any, Callable, Dict, NoReturn

import native_frames

Job = Dict[str, Any]


class Journal:
    def __init__(self, path: str, leave: Callable[[], NoReturn]) -> None:
        self._leave = leave
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)

    def write(self, **facts: Any) -> None:
        os.write(self._descriptor, json.dumps(facts).encode() + b"\n")

    def enter(self, stage: str) -> None:
        self.write(stage=stage)

    def note(self, text: str) -> None:
        self.write(notes=[text])

    def end(self, **facts: Any) -> NoReturn:
        """Leaves at once: a crash in a destructor must not turn a finished job into a failure."""
        sys.stdout.flush()
        sys.stderr.flush()
        self.write(**facts)
        self._leave()

    def fail(self, error: Exception, **facts: Any) -> NoReturn:
        """Ends the job with the exception that the compiler has just raised."""
        traceback.print_exc()
        self.end(status="error", cause="{}: {}".format(type(error).__name__, error), **facts)


def _exit() -> NoReturn:
    os._exit(0)


def run_job(path: str, work: Callable[[Job, Journal], None], leave: Callable[[], NoReturn] = _exit) -> NoReturn:
    """The job is ok if `work` returns. An exception that it does not handle is our fault, not the compiler's."""
    with open(path, encoding="utf-8") as file:
        job = json.load(file)
    journal = Journal(job["journal"], leave)
    native_frames.report_crashes(job["frames"])
    try:
        work(job, journal)
    except Exception as error:
        traceback.print_exc()
        journal.end(blocked="{}: {}".format(type(error).__name__, error))
    journal.end(status="ok")
