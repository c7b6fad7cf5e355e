"""An output's error, held against the error that rounding alone gives the same model on the same inputs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trtrepro.runner.inputs import Array

LIMIT = 4  # times the noise; docs/accuracy.md has the measurements behind it
GAINS = (1, 2, 8)  # of the rounded runs. The coarser ones show what is about to tip: a near tie, a branch, a NaN
_MASKED = 1e4  # a mask fills in such values, which say nothing of the others' size
_TIE_LIMIT = 6  # times a score's own noise, of which a few runs tell less than of a row's
_NEAR = 0.1  # of the way back from an overflowed value to the true one
_PEAK_ROOM = 2  # one value varies more than a row does


class Noise(NamedTuple):
    """Of one output."""

    runs: Sequence[Array]  # one for each of GAINS, less the true values
    bits: int
    ranked: "Ranked | None" = None
    overflowed: Array | None = None  # its values if the model's own overflow float16, which an engine may avoid


class Ranked(NamedTuple):
    """The scores whose positions an output holds."""

    scores: Array
    noise: Noise
    axis: int


class Bounds(NamedTuple):
    """The largest errors allowed, of each of which `relative` times the expected value is free."""

    relative: float
    value: float
    row: float  # a root mean square along the last axis
    whole: float


def _sizes(errors: Array) -> Array:
    """The worst value, the worst row and the whole."""
    squares = np.square(errors).reshape(-1, errors.shape[-1] if errors.ndim else 1)
    return np.sqrt([squares.max(), squares.mean(1).max(), squares.mean()])


def _per_gain(noise: Noise) -> list[Array]:
    """Each run's finite errors, scaled to a gain of 1."""
    return [np.nan_to_num(run, nan=0, posinf=0, neginf=0) / gain for run, gain in zip(noise.runs, GAINS, strict=True)]


def bounds_of(expected: Array, noise: Noise) -> Bounds:
    """A few values say little about their own noise, so they get more room."""
    step, finite = 2.0**-noise.bits, np.abs(expected[np.isfinite(expected) & (expected != 0)])
    usual = finite[finite < _MASKED] if (finite < _MASKED).any() else finite
    floor = step / 4 * float(np.median(usual)) if usual.size else 0
    runs = _per_gain(noise)
    runs = runs if np.isfinite(noise.runs[0]).all() else runs[1:]  # a run that gave NaN measures no rounding
    sizes = np.maximum(np.sqrt(np.mean(np.square([_sizes(run) for run in runs]), axis=0)), floor)
    value, row, whole = map(float, sizes * LIMIT * (1 + 2 / math.sqrt(expected.size)))
    return Bounds(2 * step, value * _PEAK_ROOM, row, whole)


def excess(errors: Array, expected: Array, bounds: Bounds) -> tuple[Array, float]:
    """Which values are wrong, and the worst error as a multiple of the noise. None is wrong within the bounds."""
    errors = np.maximum(errors - bounds.relative * np.abs(np.nan_to_num(expected, posinf=0, neginf=0)), 0)
    ratio = float((_sizes(errors) / np.maximum(bounds[1:], np.finfo(np.float32).tiny)).max())
    if ratio <= 1:
        return np.zeros(errors.shape, bool), ratio * LIMIT
    return errors > (bounds.value if errors.max() > bounds.value else bounds.whole), ratio * LIMIT


def is_drowned(expected: Array, noise: Noise) -> bool:
    """Whether an output of nothing but zeros would pass for this one."""
    sizes = np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
    return bool(sizes.any()) and not excess(sizes, expected, bounds_of(expected, noise))[0].any()


def unsettled(noise: Noise) -> Array:
    """Where rounding alone decides whether a value is finite."""
    return np.asarray(np.logical_or.reduce([~np.isfinite(run) for run in noise.runs[1:]]))


def tipped(actual: Array, expected: Array, noise: Noise) -> bool:
    """Whether rounding changes as many of these whole numbers, and by as much."""
    errors, moved = np.abs(actual.astype(np.float64) - expected), np.abs(np.array(noise.runs))
    return bool(np.count_nonzero(errors) <= moved.any(axis=0).sum() and errors.max() <= LIMIT * moved.max())


def is_overflow(actual: Array, expected: Array, noise: Noise, wrong: Array) -> bool:
    """Whether the wrong values are those that the model's own overflow gives."""
    if noise.overflowed is None or noise.overflowed.shape != expected.shape:
        return False
    got, true, lost = (each[wrong].astype(np.float64) for each in (actual, expected, noise.overflowed))
    with np.errstate(invalid="ignore"):
        is_near = np.abs(got - lost) <= _NEAR * np.abs(true - lost)
    return bool(np.where(np.isfinite(lost), is_near, ~np.isfinite(got)).all())


def tie_room(scores: Array, noise: Noise) -> Array:
    """How far each score may be off: by its own noise, or that of all scores of about its size.

    So a mask's large values give no room to the others, and scores that no run moves are exact in the engine too.
    """
    squares = np.mean(np.square(_per_gain(noise)), axis=0).ravel()
    sizes = np.frexp(np.nan_to_num(scores, posinf=0, neginf=0).ravel())[1]
    sizes -= sizes.min(initial=0)
    usual = np.bincount(sizes, squares)[sizes] / np.bincount(sizes)[sizes]
    return np.asarray(_TIE_LIMIT * np.sqrt(np.maximum(squares, usual))).reshape(scores.shape)


def outranked(actual: Array, expected: Array, ranked: Ranked) -> Array:
    """Where an index points at another score than the expected one does. Between ties, any choice is right."""
    scores, axis = ranked.scores, ranked.axis % ranked.scores.ndim
    shape = (*scores.shape[:axis], -1, *scores.shape[axis + 1 :])
    chosen, right = (indices.reshape(shape).astype(np.int64) for indices in (actual, expected))
    wrong = (chosen < 0) | (chosen >= scores.shape[axis])
    places, room = [np.where(wrong, 0, each) for each in (chosen, right)], tie_room(scores, ranked.noise)
    got, wanted = (np.take_along_axis(scores, each, axis) for each in places)
    with np.errstate(invalid="ignore"):
        wrong |= np.abs(got - wanted) > sum(np.take_along_axis(room, each, axis) for each in places)
    order = np.argsort(chosen, axis)
    repeated = np.diff(np.take_along_axis(chosen, order, axis), axis=axis, prepend=-1) == 0
    return np.asarray(wrong | np.take_along_axis(repeated, np.argsort(order, axis), axis)).reshape(actual.shape)
