"""A near tie inside a model, as between two experts, may fall either way and change all that follows from it.

So outputs that differ are held against the reference with its ties fallen as they seem to have in the engine.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from trtrepro.core.caveats import Caveat, NotCompared, Remark
from trtrepro.core.job import Job
from trtrepro.graphs.choices import CHOOSING
from trtrepro.runner.comparison import Mismatch, is_stated
from trtrepro.runner.expectation import Expectation, noise_between
from trtrepro.runner.inputs import Array, is_float
from trtrepro.runner.noise import bounds_of, tie_room
from trtrepro.runner.reference import Arrays
from trtrepro.runner.rounded import RoundedCopy
from trtrepro.runner.swaps import Steering, Swap
from trtrepro.system.files import scratch_folder

Compare = Callable[[Arrays, Expectation], Mismatch | None]

_ROUNDS, _SWAPS, _HELD_VALUES = 4, 48, 2**26  # each swap is a run, and a round's runs are in memory together
_ROOM = 2  # of ties that are too many to follow, the engine may have tipped others, which moves a row about as far
_WIDER = 1.5  # than for an output's own indices: the largest scores, among which it chooses, are rounded the most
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
    return np.broadcast_to((noise < moved * _ROOM) & (distance(actual) <= moved * _ROOM), true.shape)


class _Search:
    def __init__(
        self, copy: RoundedCopy, feed: Arrays, group: Sequence[Arrays], actual: Arrays, units: Mapping[str, float]
    ) -> None:
        """`group` is the true run and the rounded ones. `units` has the noise of each output that is followed."""
        self._copy, self._feed, self._actual, self._units = copy, feed, actual, units
        self._true = self._run = group[0]
        rooms = {}
        for choice in (choice for choice in copy.choices if self._true[choice.scores].size):
            scores, *rounded = (run[choice.scores] for run in group)
            rooms[choice] = tie_room(scores.astype(np.float64), noise_between(scores, rounded, copy.bits))
        self._steering = Steering({choice: _WIDER * room for choice, room in rooms.items() if room}, {})
        self._batch = min(max(_HELD_VALUES // max(sum(array.size for array in self._true.values()), 1), 2), _SWAPS)
        self._tried: dict[frozenset[tuple[str, int]], int] = {}  # after how many moves
        self._moves = 0
        self.is_complete = False  # every open tie was tried, and none helps

    def _point(self, outputs: Arrays) -> Array:
        scaled = (outputs[name].astype(np.float64).ravel() / unit for name, unit in self._units.items())
        return np.concatenate([np.nan_to_num(each, nan=_FAR, posinf=2 * _FAR, neginf=-2 * _FAR) for each in scaled])

    def _runs(self, nudges: Sequence[Arrays]) -> list[Arrays]:
        """A run in which a shape changes cannot be followed, and counts as changing nothing."""
        runs = self._copy.runs([self._feed | each for each in nudges])[0] if nudges else []
        return [run if all(run[n].shape == a.shape for n, a in self._true.items()) else self._run for run in runs]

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
        runs = self._runs([self._steering.after([swap], self._run).nudges for swap in trying])
        self._tried |= {swap.places: self._moves for swap in trying[: len(runs)]}
        if helpful := self._helpful(trying, runs):
            steering = self._steering.after(helpful, self._run)
            if found := self._runs([steering.nudges]):
                self._steering, self._run, self._moves = steering, found[0], self._moves + 1
            return bool(found)
        is_all = len(swaps) < _ROUNDS * _SWAPS
        self.is_complete = is_all and all(self._tried.get(swap.places) == self._moves for swap in swaps)
        return not self.is_complete

    @property
    def has_moved(self) -> bool:
        return self._moves > 0

    def _moved(self, name: str, value: Array, run: Arrays) -> Array:
        """The user's stored outputs may stand in for the reference's, so a float takes only the change."""
        with np.errstate(invalid="ignore", over="ignore"):
            shifted = value.astype(np.float64) + run[name] - self._true[name]
            new = np.where(np.isfinite(shifted), shifted, run[name]) if is_float(value.dtype) else run[name]
            return np.where(run[name] == self._true[name], value, new.astype(value.dtype))

    def expectation(self, wanted: Expectation) -> Expectation:
        values, noise = dict(wanted.values), dict(wanted.noise)
        for name in self._units:
            values[name] = self._moved(name, values[name], self._run)
            if ranked := noise[name].ranked:
                scores = self._run[self._copy.rankings[name].scores].astype(np.float64)
                noise[name] = noise[name]._replace(ranked=ranked._replace(scores=scores))
        return wanted._replace(values=values, noise=noise)

    def unjudged(self) -> dict[str, Array]:
        """For each output, where ties that were not followed might explain it."""
        tipped = self._runs(self._steering.all_at_once(self._true))
        return {
            name: _explained(self._actual[name], self._run[name], [run[name] for run in (self._true, *tipped)], unit)
            for name, unit in self._units.items()
        }


def _units(job: Job, actual: Arrays, wanted: Expectation) -> dict[str, float]:
    def unit(true: Array, name: str) -> float:
        whole = bounds_of(true.astype(np.float64), wanted.noise[name]).whole if is_float(true.dtype) else 0
        return whole or 1 / _FAR

    judged = {name: true for name, true in wanted.values.items() if name in wanted.noise and name in actual}
    fitting = (name for name, true in judged.items() if true.size and true.shape == actual[name].shape)
    return {name: unit(judged[name], name) for name in fitting if not is_stated(name, job.run)}


def _settled(
    search: _Search, actual: Arrays, wanted: Expectation, compare: Compare
) -> tuple[Mismatch | None, list[Caveat]]:
    for _ in range(_ROUNDS):
        goes_on = search.step()
        if not (mismatch := compare(actual, expected := search.expectation(wanted))) or not goes_on:
            break
    said: list[Caveat] = [Remark(f"the reference was made to follow the engine in a near tie of {_CAUSE}")]
    said *= search.has_moved
    if not mismatch or search.is_complete:
        return mismatch, said
    unjudged = {name: where for name, where in search.unjudged().items() if where.any()}
    rest = actual | {name: np.where(where, expected.values[name], actual[name]) for name, where in unjudged.items()}
    if left := compare(rest, expected):
        return left, said
    names = tuple(each.output for each in mismatch.deviations)
    return None, [NotCompared(f"what differs may follow from near ties of {_CAUSE}, too many to follow", names)]


def with_ties(
    job: Job, feed: Arrays, actual: Arrays, wanted: Expectation, compare: Compare, arithmetic: tuple[str, bool]
) -> tuple[Mismatch | None, list[Caveat]]:
    """What `compare` finds that no near tie explains. Ties take more runs, so they are sought only if values differ."""
    if not (mismatch := compare(actual, wanted)) or set(CHOOSING).isdisjoint(job.model.operators):
        return mismatch, []
    units = _units(job, actual, wanted)
    if not any(each.output in units for each in mismatch.deviations):
        return mismatch, []
    with scratch_folder() as folder:
        copy = RoundedCopy(job, folder, *arithmetic)
        if not (groups := copy.with_noise([feed], overflow=False)[0] if copy.choices else []):
            return mismatch, []
        return _settled(_Search(copy, feed, groups[0], actual, units), actual, wanted, compare)
