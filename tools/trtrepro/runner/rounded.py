"""Runs a model's rounded copy in ONNX Runtime."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trtrepro.core.errors import Unsupported
from trtrepro.core.job import Job
from trtrepro.graphs.choices import as_in, make_steerable, unsteered
from trtrepro.graphs.operators import random_outputs
from trtrepro.graphs.rounding import BITS, settings, with_rounding
from trtrepro.graphs.same_padding import cut_unread_ends
from trtrepro.graphs.weights import WeightStore
from trtrepro.runner.noise import GAINS
from trtrepro.runner.reference import Arrays, flat_model, reference_runs


class Runs(NamedTuple):
    true: Arrays
    rounded: list[Arrays]  # one for each of GAINS
    overflowed: Arrays  # the first of those with float16's range, if that matters


def _stands_out(true: Arrays, finest: Arrays, coarsest: Arrays) -> bool:
    """Whether the finest rounding moves a value further than the coarsest moves any, as an overflow does."""

    def reach(run: Arrays, name: str) -> float:
        if run[name].shape != true[name].shape:
            return math.inf
        with np.errstate(invalid="ignore"):
            errors = np.abs(run[name].astype(np.float64) - true[name])
        return float(np.nan_to_num(errors, nan=math.inf, posinf=math.inf).max(initial=0, where=np.isfinite(true[name])))

    return any((far := reach(finest, name)) == math.inf or far > 2 * reach(coarsest, name) for name in true)


class RoundedCopy:
    def __init__(self, job: Job, folder: Path, float32_as: str, tf32: bool) -> None:
        """Raises one of ONNX_ERRORS. The copy is kept in `folder`."""
        store = WeightStore(folder)
        original = flat_model(store, job)
        model, self.rankings, floats = with_rounding(original, float32_as=float32_as, tf32=tf32)
        self._steered, self.bits = make_steerable(model, original, floats), BITS[float32_as]
        random = random_outputs(model) if self._steered else {}
        self.choices = [choice for choice in self._steered if choice.scores not in random]
        if job.model.has_unread_ends:  # here, or each of the many runs would copy the weights to do it
            cut_unread_ends(model)
        path = store.stage(model, "rounded.onnx")[0]
        self._job = replace(job, model=replace(job.model, path=path, has_unread_ends=False))

    def runs(self, feeds: Sequence[Arrays]) -> tuple[list[Arrays], Unsupported | None]:
        """Each rounds nothing and chooses freely, unless its feed says otherwise."""
        neutral = settings(0) | unsteered(self._steered)
        return reference_runs(self._job, [neutral | feed for feed in feeds]) if feeds else ([], None)

    def _steadied(self, feed: Arrays, true: Arrays, rounded: list[Arrays], *, overflow: bool) -> Runs:
        """A tie that tips, or an overflow, would pass for noise and hide faults in the whole output."""
        overflowed: Arrays = {}
        if overflow and _stands_out(true, rounded[0], rounded[-1]):
            for plain in self.runs([feed | settings(GAINS[0])])[0]:
                if not all(np.array_equal(each, plain[name], equal_nan=True) for name, each in rounded[0].items()):
                    overflowed, rounded = rounded[0], [plain, *rounded[1:]]
        if not all(np.array_equal(run[c.chosen], true[c.chosen]) for run in rounded for c in self.choices):
            same_choices = feed | as_in(true, feed, self._steered)
            held = self.runs([same_choices | settings(gain) for gain in GAINS])[0]
            rounded = [*held, *rounded[len(held) :]]
        return Runs(true, rounded, overflowed)

    def with_noise(self, feeds: Sequence[Arrays], *, overflow: bool = False) -> tuple[list[Runs], str]:
        """For each feed up to one that is refused, and the refusal."""
        gains = [{}, *(settings(gain, overflow=overflow and gain == GAINS[0]) for gain in GAINS)]
        runs, refusal = self.runs([feed | each for feed in feeds for each in gains])
        groups = (runs[start : start + len(gains)] for start in range(0, len(runs) - len(GAINS), len(gains)))
        pairs = zip(feeds, groups, strict=False)
        found = [self._steadied(feed, true, rest, overflow=overflow) for feed, (true, *rest) in pairs]
        return found, str(refusal or "")
