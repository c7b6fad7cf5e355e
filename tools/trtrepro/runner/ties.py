"""A near tie inside a model, as between two experts, may fall either way and change all that follows from it.

So outputs that differ are held against the reference with its ties fallen as they seem to have in the engine.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from trtrepro.core.caveats import Caveat, NotCompared, Remark
from trtrepro.core.job import Job
from trtrepro.graphs.choices import CHOOSING
from trtrepro.runner.comparison import Mismatch, is_stated
from trtrepro.runner.expectation import Expectation, from_runs, noise_between
from trtrepro.runner.inputs import Array, is_float
from trtrepro.runner.noise import bounds_of, tie_room
from trtrepro.runner.reference import Arrays
from trtrepro.runner.rounded import RoundedCopy, Runs
from trtrepro.runner.swaps import Steering, Swap
from trtrepro.system.files import scratch_folder

Compare = Callable[[Arrays, Expectation], Mismatch | None]

_ROUNDS, _SWAPS, _HELD_VALUES = 6, 48, 2**26  # each swap is a run, and a round's runs are in memory together
_ROOM = 2  # of ties that are too many to follow, the engine may have tipped others, which moves a row about as far
_REPLACED = 1 / 32  # a row that ties move this far, against the furthest, may hold any other row
_FAR = 1e6  # times the noise, for a value that is not finite
_CAUSE = "TopK, ArgMax or ArgMin"


def _explained(actual: Array, true: Array, tipped: Sequence[Array], noise: float) -> Array:
    """The rows of floats that are off by no more than ties move them, or the integers that ties move."""
    if not is_float(true.dtype):
        return np.asarray((actual != true) & np.any([each != true for each in tipped], axis=0))

    def distance(values: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.where(values == true, 0, values.astype(np.float64) - true.astype(np.float64))
            return np.asarray(np.sqrt(np.square(errors).mean(-1 if true.ndim else None, keepdims=True)))

    moved = np.max([distance(each) for each in tipped], axis=0)
    reach = _ROOM * np.where(moved > _REPLACED * moved.max(), moved.max(), moved)
    return np.broadcast_to((noise < reach) & (distance(actual) <= reach), true.shape)


class _Search:
    def __init__(self, copy: RoundedCopy, feed: Arrays, runs: Runs, actual: Arrays, units: Mapping[str, float]) -> None:
        """`units` has the noise of each output that is followed."""
        self._copy, self._feed, self._actual, self._units = copy, feed, actual, units
        self._true = self._run = runs.true
        rooms = {}
        for choice in copy.choices:
            scores, rounded = runs.true[choice.scores], [run[choice.scores] for run in runs.rounded]
            rooms[choice] = tie_room(scores.astype(np.float64), noise_between(scores, rounded, copy.bits))
        self._steering = Steering({choice: room for choice, room in rooms.items() if room.any()}, {})
        self._batch = min(max(_HELD_VALUES // max(sum(array.size for array in self._true.values()), 1), 2), _SWAPS)
        self._fitting = [name for name in units if actual[name].shape == self._true[name].shape]
        self._tried: dict[frozenset[tuple[str, int]], int] = {}  # after how many moves
        self.moves = 0
        self.is_complete = False  # every open tie was tried, and none helps
        self._unfollowed: set[str] = set()  # outputs whose very shape a tie may decide

    def _point(self, outputs: Arrays) -> Array:
        scaled = (outputs[name].astype(np.float64).ravel() / self._units[name] for name in self._fitting)
        return np.asarray(np.nan_to_num(np.concatenate([[], *scaled]), nan=_FAR, posinf=2 * _FAR, neginf=-2 * _FAR))

    def _runs(self, nudges: Sequence[Arrays]) -> list[Arrays]:
        """A run fails where a tie has changed the shape of later scores, which its nudges then do not fit."""
        runs, refusal = self._copy.runs([self._feed | each for each in nudges])
        self._unfollowed.update(self._units if refusal else ())
        for run in runs:
            for name in (name for name in self._units if run[name].shape != self._true[name].shape):
                self._unfollowed.add(name)
                run[name] = self._run[name]
        return runs

    def _helpful(self, swaps: Sequence[Swap], runs: Sequence[Arrays]) -> list[Swap]:
        """Those whose effects, added up, bring the reference nearer to the actual outputs."""
        start = self._point(self._run)
        rest, taken = self._point(self._actual) - start, list[Swap]()
        gains = [np.square(rest - (self._point(run) - start)).sum() for run in runs]
        for index in np.argsort(gains, kind="stable"):
            left = rest - (self._point(runs[index]) - start)
            if left @ left < rest @ rest - 1 and not any(swaps[index].places & each.places for each in taken):
                rest, taken = left, [*taken, swaps[index]]
        return taken

    def step(self) -> bool:
        """Whether another step might help."""
        swaps = self._steering.swaps(self._run, _ROUNDS * _SWAPS)
        trying = sorted(swaps, key=lambda swap: self._tried.get(swap.places, -1))[: self._batch]
        runs = self._runs([self._steering.after([swap]).nudges for swap in trying])
        self._tried |= {swap.places: self.moves for swap in trying[: len(runs)]}
        if helpful := self._helpful(trying, runs):
            steering = self._steering.after(helpful)
            if found := self._runs([steering.nudges]):
                self._steering, self._run, self.moves = steering, found[0], self.moves + 1
            return bool(found)
        is_all = len(swaps) < _ROUNDS * _SWAPS
        self.is_complete = is_all and all(self._tried.get(swap.places) == self.moves for swap in swaps)
        return not self.is_complete

    def is_hopeless(self) -> bool:
        """Whether the engine has a NaN, and the reference has none however the ties are tipped."""

        def has_nan(run: Arrays) -> bool:
            return any(np.isnan(run[name].astype(np.float64)).any() for name in self._units)

        if not has_nan(self._actual) or has_nan(self._true):
            return False
        tipped, refusal = self._copy.runs([self._feed | each for each in self._steering.all_at_once(self._true)])
        return not refusal and not any(map(has_nan, tipped))

    def _moved(self, name: str, value: Array) -> Array:
        """The user's stored outputs may stand in for the reference's, so a float takes only the change."""
        now, true = self._run[name], self._true[name]
        with np.errstate(invalid="ignore", over="ignore"):
            shifted = value.astype(np.float64) + now - true
            new = np.where(np.isfinite(shifted), shifted, now) if is_float(value.dtype) else now
            return np.where(now == true, value, new.astype(value.dtype))

    def expectation(self, job: Job, wanted: Expectation) -> Expectation:
        """With the noise of the path that is now taken."""
        found = self._copy.with_noise([self._feed | self._steering.nudges], overflow=True)[0]
        anew = from_runs(job, found[0], self._copy).noise if found else {}
        values = {name: self._moved(name, wanted.values[name]) for name in self._units}
        noise = {name: anew[name] for name in values if name in anew and anew[name].runs[0].shape == values[name].shape}
        return wanted._replace(values=wanted.values | values, noise={**wanted.noise, **noise})

    def excused(self, expected: Arrays) -> Arrays:
        """The actual outputs, with the expected values wherever ties that were not followed might explain them."""
        found = dict(self._actual)
        tipped = [] if self.is_complete else [self._true, *self._runs(self._steering.all_at_once(self._true))]
        for name in self._fitting if tipped else ():
            where = _explained(found[name], self._run[name], [run[name] for run in tipped], self._units[name])
            found[name] = np.where(where, expected[name], found[name])
        return found | {name: expected[name] for name in self._unfollowed}


def _units(job: Job, actual: Arrays, wanted: Expectation) -> dict[str, float]:
    def unit(true: Array, name: str) -> float:
        is_measured = is_float(true.dtype) and true.size
        return (bounds_of(true.astype(np.float64), wanted.noise[name]).whole if is_measured else 0) or 1 / _FAR

    judged = {name: true for name, true in wanted.values.items() if name in wanted.noise and name in actual}
    return {name: unit(true, name) for name, true in judged.items() if not is_stated(name, job.run)}


def with_ties(
    job: Job, feed: Arrays, actual: Arrays, wanted: Expectation, compare: Compare, arithmetic: tuple[str, bool]
) -> tuple[Mismatch | None, list[Caveat]]:
    """What `compare` finds that no near tie explains. Ties take more runs, so they are sought only if values differ."""
    if not (mismatch := compare(actual, wanted)) or set(CHOOSING).isdisjoint(job.model.operators):
        return mismatch, []
    units = _units(job, actual, wanted)
    if not any(each.output in units and not each.overflow for each in mismatch.deviations):
        return mismatch, []
    with scratch_folder() as folder:
        copy = RoundedCopy(job, folder, *arithmetic)
        if not (found := copy.with_noise([feed])[0] if copy.choices else []):
            return mismatch, []
        search, expected = _Search(copy, feed, found[0], actual, units), wanted
        if search.is_hopeless():
            return mismatch, []
        for _ in range(_ROUNDS):
            moves, goes_on = search.moves, search.step()
            if search.moves > moves:
                mismatch = compare(actual, expected := search.expectation(job, wanted))
            if not (mismatch and goes_on):
                break
        said: list[Caveat] = [Remark(f"the reference was made to follow the engine in a near tie of {_CAUSE}")]
        if not mismatch or (left := compare(search.excused(expected.values), expected)):
            return mismatch and left, said * bool(search.moves)
    names = tuple(each.output for each in mismatch.deviations)
    return None, [NotCompared(f"what differs may come from near ties of {_CAUSE} that could not be followed", names)]
