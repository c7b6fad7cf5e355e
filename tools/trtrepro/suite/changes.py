"""One cell on two toolchains. docs/gating.md has these rules as a table."""

import math
from typing import Literal

from msgspec import Struct, field

from trtrepro.core.advice import Advice
from trtrepro.core.caveats import GuessedShapes
from trtrepro.core.observation import Deviation, hiding, same_outcome
from trtrepro.core.result import Result
from trtrepro.core.words import Subject, is_before

Change = Literal["regressed", "fixed", "changed", "same", "inconclusive", "skipped"]
Measure = Literal["build time", "engine size", "latency"]

# Growth is reported from this ratio, and only above this amount, below which it is noise.
_REPORTED: dict[Measure, tuple[float, float]] = {
    "build time": (1.5, 1.0),
    "engine size": (1.25, 2**16),
    "latency": (1.1, 0.01),
}
_LIMIT_FLOOR: dict[Measure, float] = {"build time": 0.5, "engine size": 0, "latency": 0}
_UNITS: dict[Measure, str] = {"build time": "s", "engine size": "bytes", "latency": "ms"}


STALE_GUESS = "stale: made when every dimension with no shape was held at 2; run it again"
WORSE = 4  # times the error, or the number of wrong values
_CLEAR_OF_NOISE = 16  # times the noise


class Growth(Struct, frozen=True):
    measure: Measure
    before: float
    after: float
    over_limit: bool

    def __str__(self) -> str:
        before, after = (f"{v:,.0f}" if v >= 1000 else f"{v:.3g}" for v in (self.before, self.after))
        return f"{self.measure} grew {self.after / self.before:.2f} times, {before} to {after} {_UNITS[self.measure]}"


class Comparison(Struct, frozen=True, kw_only=True):
    case: str
    variant: str = "default"
    target: str = ""
    driver: str = ""
    change: Change
    cause: str = ""  # what comparisons are grouped by
    growth: tuple[Growth, ...] = ()
    waiver: str = ""
    advisories: tuple[Advice, ...] = ()  # known wrong results that the new side brings, and that no run rules out
    is_stale: bool = False  # its results are about another model, or other shapes, than were asked for
    before: Result | None = field(default=None, name="from")
    after: Result | None = field(default=None, name="to")

    @property
    def name(self) -> str:
        return self.case if self.variant in ("default", "") else f"{self.case}/{self.variant}"

    @property
    def is_tested(self) -> bool:
        return self.change not in ("inconclusive", "skipped")

    @property
    def differs(self) -> bool:
        return self.change in ("regressed", "fixed", "changed")

    @property
    def label(self) -> str:
        return next((result.label for result in self.results), "")

    @property
    def results(self) -> list[Result]:
        """The new side's first."""
        return [result for result in (self.after, self.before) if result]

    @property
    def about(self) -> Subject:
        subjects = {result.about for result in self.results}
        return "project" if "project" in subjects else "model" if "model" in subjects else "case"

    @property
    def fails_on_both(self) -> bool:
        return self.change in ("same", "changed") and self.after is not None and self.after.status != "ok"

    @property
    def blocks(self) -> bool:
        """A project's model must work on the new side, whatever it did on the old."""
        is_broken = bool(self.after and self.after.is_evidence and self.after.status != "ok" and not self.is_stale)
        return self.change == "regressed" or (self.about == "project" and is_broken)


def _measures(result: Result) -> dict[Measure, float | None]:
    # Without a GPU, CPU time is the build time that a busy machine does not stretch.
    build_time = result.build_seconds if result.gpu_visible else result.cpu_seconds
    return {"build time": build_time, "engine size": result.engine_bytes, "latency": result.latency_ms}


def _growth(before: Result, after: Result, limits: dict[Measure, float]) -> tuple[Growth, ...]:
    found = []
    for (measure, old), new in zip(_measures(before).items(), _measures(after).values(), strict=True):
        if old and new:
            ratio, amount = _REPORTED[measure]
            over = measure in limits and new > old * limits[measure] and new - old > _LIMIT_FLOOR[measure]
            if over or (new >= old * ratio and new - old >= amount):
                found.append(Growth(measure, old, new, over))
    return tuple(found)


def _at_old_guess(result: Result) -> bool:
    return any(isinstance(each, GuessedShapes) and not each.dims for each in result.caveats)


def _untested(before: Result, after: Result) -> tuple[Change, str] | None:
    for result in (after, before):
        if result.verdict in ("blocked", "flaky"):
            return "inconclusive", f"{result.verdict} on {result.toolchain or 'both sides'}: {result.reason}"
    if before.verdict == after.verdict == "unsupported":
        return "skipped", f"unsupported: {after.reason}"
    if before.verdict == after.verdict == "unavailable":
        return "inconclusive", f"unavailable: {after.reason}"
    for result in (after, before):
        if result.status is None:
            return "inconclusive", f"{result.verdict} on {result.toolchain}: {result.reason}"
    if before.model_sha256 != after.model_sha256:
        return "inconclusive", "the two sides did not see the same model bytes"
    if before.model_identity and after.model_identity and before.model_identity != after.model_identity:
        return "inconclusive", "the two sides did not have the same script and arguments for the model"
    if _at_old_guess(before) != _at_old_guess(after) and before.settings != after.settings:
        return "inconclusive", STALE_GUESS
    both_have_digests = before.settings and after.settings and before.could_run == after.could_run
    if before.settings != after.settings if both_have_digests else set(before.flags) != set(after.flags):
        return "inconclusive", "the two sides did not have the same flags and inputs"
    return None


def _how_worse(old: Deviation | None, new: Deviation) -> str | None:
    if old is None:  # an error at the edge of the noise comes and goes
        return f"{new.output!r} is now wrong too" if (new.over_noise or math.inf) > _CLEAR_OF_NOISE else None
    if new.rms is None and old.rms is not None and not new.only_counted:
        return f"{new.output!r} is no longer finite, or no longer has its shape"
    if new.rms is not None and old.rms is not None and new.rms > WORSE * old.rms:
        return f"the error in {new.output!r} grew from {old.rms:.3g} to {new.rms:.3g}"
    # How many values pass a bound says little while the error lies near that bound.
    is_clear = (old.over_noise or math.inf) > _CLEAR_OF_NOISE
    if is_clear and new.wrong * old.total > WORSE * old.wrong * new.total:
        return f"{new.wrong} of {new.total} values of {new.output!r} are wrong, where {old.wrong} were"
    return None


def _worse(before: Result, after: Result) -> str | None:
    """How a result that is wrong on both sides became much more wrong."""
    earlier = {(each.output, each.inference): each for each in before.deviations}
    judged = after.deviations if earlier else ()
    return next(filter(None, (_how_worse(earlier.get((new.output, new.inference)), new) for new in judged)), None)


def _change(before: Result, after: Result) -> tuple[Change, str]:
    if untested := _untested(before, after):
        return untested
    old, new = before.outcome, after.outcome
    assert old
    assert new
    if not new.failed and is_before(new.stage, old.stage):
        return "inconclusive", f"only {new.reach} on {after.toolchain}, but it got to {old.stage} before"
    if old.status == "mismatch" and new.partly and (gap := hiding(before.deviations, after.caveats)):
        return "inconclusive", f"wrong on {before.toolchain}, and on {after.toolchain}: {gap}"
    if not old.failed and new.failed and is_before(old.stage, new.stage):
        return "inconclusive", f"{new} on {after.toolchain}, but only {old.reach} before"
    if old.status == new.status == "mismatch" and (how := _worse(before, after)):
        return "regressed", f"wrong on both sides, and much more so now: {how}"
    if (_at_old_guess(before) or _at_old_guess(after)) and (old.failed or not new.failed):
        return "inconclusive", STALE_GUESS
    if same_outcome(old, new):
        return "same", str(new) if new.failed else ""
    if old.failed and new.failed:
        return "changed", f"{old} became {new}"
    return ("regressed", str(new)) if new.failed else ("fixed", str(old))


def compare(before: Result | None, after: Result | None, limits: dict[Measure, float]) -> Comparison:
    """At least one side must be given. `limits` are the largest ratios allowed."""
    known = after or before
    assert known
    change: Change = "inconclusive"
    cause = f"no result on the {'--to' if before else '--from'} side"
    growth: tuple[Growth, ...] = ()
    if not known.toolchain:  # a broken manifest, a lost host
        cause = known.reason or cause
    elif before and after:
        change, cause = _change(before, after)
        if change == "same" and after.status == "ok":
            is_same_target = before.target == after.target  # two models of GPU differ in speed
            growth = _growth(before, after, limits) if is_same_target else ()
            if over := [each.measure for each in growth if each.over_limit]:
                change, cause = "regressed", f"{' and '.join(over)} over the limit"
            elif unmeasured := [
                m for m in limits if not is_same_target or None in (_measures(before)[m], _measures(after)[m])
            ]:
                change, cause = "inconclusive", f"{unmeasured[0]} has a limit, but was not measured"
    return Comparison(
        case=known.case,
        variant=known.variant,
        target=known.target,
        driver=known.driver,
        change=change,
        cause=cause,
        growth=growth,
        before=before,
        after=after,
    )
