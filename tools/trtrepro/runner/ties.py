"""A near tie inside a model, as between two experts, may fall either way and change all that follows from it."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from trtrepro.core.caveats import Caveat, NotCompared, Remark
from trtrepro.core.job import Job
from trtrepro.graphs.choices import CHOOSING, Choice, with_nudges
from trtrepro.graphs.rounding import BITS, settings, with_rounding
from trtrepro.graphs.weights import WeightStore
from trtrepro.runner.comparison import is_stated
from trtrepro.runner.expectation import Expectation, arithmetic_of, flat_model, noise_between
from trtrepro.runner.inputs import Array, is_float
from trtrepro.runner.noise import GAINS, bounds_of, tie_room
from trtrepro.runner.reference import Arrays, reference_runs
from trtrepro.system.files import scratch_folder

_ROOM = 2  # the engine may have tipped only some of the ties, which moves a row about as far
_CAUSE = "a near tie in TopK, ArgMax or ArgMin"


def _nudge(choice: Choice, runs: Sequence[Arrays], bits: int) -> Array:
    """Moves each chosen score that has a rival within the noise behind that rival."""
    true, sign = runs[0][choice.scores], 1 if choice.largest else -1
    room = tie_room(true.astype(np.float64), noise_between(true, [run[choice.scores] for run in runs[1:]], bits))
    scores = np.moveaxis(true, choice.axis, -1) * sign
    order = np.argsort(-scores, kind="stable")[
        ..., : (runs[0][choice.chosen].shape[choice.axis] if choice.several else 1) + 1
    ]
    nudge = np.zeros(scores.shape, np.float32)
    with np.errstate(invalid="ignore"):
        near = -np.diff(np.take_along_axis(scores, order, -1)) < room
    np.put_along_axis(nudge, order[..., :-1], near * -sign * room, -1)
    return np.ascontiguousarray(np.moveaxis(nudge, -1, choice.axis))


def _tipped_run(job: Job, feed: Arrays) -> Arrays:
    """The outputs when every near tie falls the other way. There are none if there is no such tie."""
    float32_as, tf32 = arithmetic_of(job)
    with scratch_folder() as folder:
        store = WeightStore(folder)
        model, choices = with_nudges(flat_model(store, job))
        path = store.stage(with_rounding(model, float32_as=float32_as, tf32=tf32).model, "nudged.onnx")[0]
        copy = replace(job, model=replace(job.model, path=path))
        still = feed | {choice.nudge: np.zeros((), np.float32) for choice in choices}
        runs, refusal = reference_runs(copy, [still | settings(gain) for gain in (0, *GAINS)])
        nudges = {} if refusal else {choice.nudge: _nudge(choice, runs, BITS[float32_as]) for choice in choices}
        if not any(nudge.any() for nudge in nudges.values()):
            return {}
        return next(iter(reference_runs(copy, [feed | nudges | settings(0)])[0]), {})


def _explained(actual: Array, true: Array, tipped: Array, noise: float) -> Array:
    """The rows of floats that are off by no more than the ties move them, or the integers that the ties give."""
    if not is_float(true.dtype):
        return np.asarray((actual == tipped) & (actual != true))

    def distance(values: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.where(values == true, 0, values.astype(np.float64) - true.astype(np.float64))
            return np.asarray(np.sqrt(np.square(errors).mean(-1 if true.ndim else None, keepdims=True)))

    return np.broadcast_to((noise < distance(actual)) & (distance(actual) <= _ROOM * distance(tipped)), true.shape)


def without_ties(job: Job, feed: Arrays, actual: Arrays, wanted: Expectation) -> tuple[Arrays, list[Caveat]]:
    """The outputs, with the expected values wherever a near tie explains the difference, and a word on each."""
    judged = [name for name in wanted.noise if name in wanted.values and not is_stated(name, job.run)]
    tipped = _tipped_run(job, feed) if judged and set(CHOOSING).intersection(job.model.operators) else {}
    settled, caveats = dict(actual), list[Caveat]()
    for name in (name for name in judged if name in tipped and name in actual):
        true = wanted.values[name]
        if not true.size or not actual[name].shape == tipped[name].shape == true.shape:
            continue
        where = _explained(
            actual[name], true, tipped[name], bounds_of(true.astype(np.float64), wanted.noise[name]).whole
        )
        settled[name] = np.where(where, true, actual[name])
        if where.mean() > 1 / 2:
            caveats.append(NotCompared(f"most values follow from {_CAUSE}, which may fall either way", (name,)))
        elif where.any():
            caveats.append(Remark(f"{where.sum()} of {where.size} values of {name} differ as {_CAUSE} allows"))
    return settled, caveats
