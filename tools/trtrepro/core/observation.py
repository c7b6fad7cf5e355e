"""What a cell did, and the one check of whether two cells did the same."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from trtrepro.core.caveats import Caveat, NotCompared, NotRun, all_compared
from trtrepro.core.words import Stage, Status, is_before

# Deeper frames say how the compiler got there, which changes with the size of the graph.
COMPARED_FRAMES = 3


class Outcome(Struct, frozen=True, kw_only=True):
    stage: Stage
    status: Status
    signature: str = ""  # the cause with the noise removed
    former_signature: str = ""  # what format 1 called this failure, where that differs
    cause: str = ""  # quoted from the log
    signal: str | None = None
    frames: tuple[str, ...] = ()  # library+offset, innermost first
    binary: str = ""  # where those offsets hold: the toolchain, a slash, and the size of the first library
    partly: bool = False  # it passed the comparison, which left out an output or a shape

    @property
    def ran_right(self) -> bool:
        return not self.failed and self.got_past("compare")

    @property
    def reach(self) -> str:
        return reach_of(self.stage, partly=self.partly)

    def got_past(self, stage: Stage) -> bool:
        """Whether this pass rules out a failure there. A wrong result may lie in what was not compared."""
        return not is_before(self.stage, stage) and not (self.partly and stage == "compare")

    @property
    def failed(self) -> bool:
        return self.status != "ok"

    def is_called(self, signature: str) -> bool:
        """Whether that is its signature, now or in what was stored in format 1."""
        return signature in (self.signature, self.former_signature or self.signature)

    def __str__(self) -> str:
        if self.failed:
            return f"{self.stage}:{self.status}" + (f" ({self.signature})" if self.signature else "")
        return f"ok ({self.reach})"


REACH: dict[Stage, str] = {
    "prepare": "not parsed",
    "parse": "parsed, not built",
    "build": "built, not run",
    "run": "run, not compared",
    "compare": "run and compared",
}
_PARTLY = "run, partly compared"
REACHES = (*list(REACH.values())[:-1], _PARTLY, REACH["compare"])


def reach_of(stage: Stage, *, partly: bool) -> str:
    return _PARTLY if partly else REACH[stage]


def reaches(outcomes: Iterable[Outcome | None]) -> tuple[str, ...]:
    """How far those that were ok got, the least first."""
    found = {each.reach for each in outcomes if each and not each.failed}
    return tuple(text for text in REACHES if text in found)


def is_partly(stage: Stage, status: Status, caveats: Iterable[Caveat]) -> bool:
    return (stage, status) == ("compare", "ok") and not all_compared(caveats)


# The inferences of one run, in order: all on one context, each at those shapes of the first profile.
Inference = Literal["usual", "smallest", "largest", "again"]


class Deviation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How wrong one output was, in terms that hold from one host to another."""

    output: str
    inference: Inference = "usual"
    wrong: int
    total: int
    rms: float | None = None  # of the error, where all is finite and has the right shape
    over_noise: float | None = None  # where it was judged by the model's rounding noise
    overflow: bool = False  # the model itself overflows float16 there
    only_counted: bool = False  # as in a result of format 1, which did not measure the error


class Observation(Outcome, frozen=True, kw_only=True):
    deviations: tuple[Deviation, ...] = ()  # of a mismatch, the worst first
    inference: Inference = "usual"  # the one that failed
    notes: tuple[str, ...] = ()  # the caveats in words, and remarks
    caveats: tuple[Caveat, ...] = ()
    log: str = ""
    gpu_visible: bool = False
    seconds: float = 0
    cpu_seconds: float = 0
    build_seconds: float | None = None
    engine_bytes: int | None = None
    latency_ms: float | None = None


def hiding(wrong: Sequence[Deviation], caveats: Iterable[Caveat]) -> Caveat | None:
    """What left out of a later run an output or a shape that was wrong. With no deviations, any may have been."""

    def hides(gap: NotRun | NotCompared, each: Deviation) -> bool:
        if isinstance(gap, NotRun):
            return gap.at in ("", each.inference)
        return not gap.outputs or each.output in gap.outputs

    gaps = (each for each in caveats if isinstance(each, NotRun | NotCompared))
    return next((gap for gap in gaps if not wrong or any(hides(gap, each) for each in wrong)), None)


def same_outcome(a: Outcome, b: Outcome) -> bool:
    """Whether both are ok, or both are the same failure."""
    if not a.failed or not b.failed:
        return a.failed == b.failed
    if (a.stage, a.status) != (b.stage, b.status) or not (a.is_called(b.signature) or b.is_called(a.signature)):
        return False
    if not (a.frames and b.frames) or a.binary.partition("/")[0] != b.binary.partition("/")[0]:
        return True
    if a.binary != b.binary:  # another library, or another build of it, as for CUDA 12 and 13
        return _library(a.frames[0]) == _library(b.frames[0])
    return a.frames[:COMPARED_FRAMES] == b.frames[:COMPARED_FRAMES]


def _library(frame: str) -> str:
    return frame.rpartition("+")[0].partition(":")[0]
