"""Runs a model's rounded copy in ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from onnx import ModelProto

from trtrepro.core.errors import Unsupported
from trtrepro.core.job import Job
from trtrepro.graphs.choices import as_in, make_steerable, unsteered
from trtrepro.graphs.inlining import inlined
from trtrepro.graphs.rounding import BITS, settings, with_rounding
from trtrepro.graphs.walk import make_names_unique
from trtrepro.graphs.weights import WeightStore
from trtrepro.runner.inputs import is_float
from trtrepro.runner.noise import GAINS
from trtrepro.runner.reference import Arrays, reference_runs


def flat_model(store: WeightStore, job: Job) -> ModelProto:
    model = store.load(job.model.path)
    model = inlined(model) if model.functions else model
    make_names_unique(model)
    return model


def _stands_out(group: Sequence[Arrays]) -> bool:
    """Whether the finest rounding moves a finite value further than the coarsest moves any."""

    def reach(run: Arrays, name: str) -> float:
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.abs(run[name] - group[0][name]) if run[name].shape == group[0][name].shape else np.zeros(0)
        return float(errors.max(initial=0, where=np.isfinite(errors)))

    return any(reach(group[1], n) > 2 * reach(group[-1], n) for n, true in group[0].items() if is_float(true.dtype))


def _marked(overflowed: Arrays, plain: Arrays) -> Arrays:
    """NaN wherever an overflow inside the model changed a value. It may end as a finite one, as 1 / Inf does."""
    changed = (n for n, each in overflowed.items() if is_float(each.dtype) and each.shape == plain[n].shape)
    return overflowed | {n: np.where(overflowed[n] == plain[n], plain[n], np.nan) for n in changed}


class RoundedCopy:
    def __init__(self, job: Job, folder: Path, float32_as: str, tf32: bool) -> None:
        """Raises one of ONNX_ERRORS. The copy is kept in `folder`."""
        store = WeightStore(folder)
        original = flat_model(store, job)
        model, self.rankings = with_rounding(original, float32_as=float32_as, tf32=tf32)
        self.choices, self.bits = make_steerable(model, original), BITS[float32_as]
        self._job = replace(job, model=replace(job.model, path=store.stage(model, "rounded.onnx")[0]))

    def runs(self, feeds: Sequence[Arrays]) -> tuple[list[Arrays], Unsupported | None]:
        """Each rounds nothing and chooses freely, unless its feed says otherwise."""
        neutral = settings(0) | unsteered(self.choices)
        return reference_runs(self._job, [neutral | feed for feed in feeds])

    def _has_tipped(self, group: Sequence[Arrays]) -> bool:
        return not all(np.array_equal(run[c.chosen], group[0][c.chosen]) for run in group[1:] for c in self.choices)

    def with_noise(self, feeds: Sequence[Arrays], *, overflow: bool) -> tuple[list[list[Arrays]], str]:
        """For each feed up to one that is refused, the true run and one for each of GAINS; and the refusal.

        A tie that tips would pass for noise, and hide faults in the whole output. So all runs choose as the true one.
        """
        gains = [settings(gain, overflow=overflow and gain == GAINS[0]) for gain in GAINS]
        runs, refusal = self.runs([feed | each for feed in feeds for each in ({}, *gains)])
        groups = [runs[start : start + len(gains) + 1] for start in range(0, len(runs) - len(gains), len(gains) + 1)]
        for feed, group in zip(feeds, groups, strict=False):
            if self._has_tipped(group):
                held = self.runs([feed | as_in(group[0], self.choices) | each for each in gains])[0]
                group[1 : 1 + len(held)] = held
            if overflow and _stands_out(group):
                for plain in self.runs([feed | as_in(group[0], self.choices) | settings(GAINS[0])])[0]:
                    group[1] = _marked(group[1], plain)
        return groups, str(refusal or "")
