"""The pairs of scores that rounding may swap, and the nudges that swap them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from trtrepro.graphs.choices import Choice
from trtrepro.runner.inputs import Array
from trtrepro.runner.reference import Arrays

_TURNS = ((1, -1), (-1, 1), (1, 0, -1), (-1, 1, 0), (0, -1, 1))
_PAST = 1e-3  # of the room, so that equal scores swap too


class Swap(NamedTuple):
    gap: float  # as a share of the two scores' room
    choice: Choice
    ahead: int  # places in the flattened scores
    behind: int
    step: float

    @property
    def places(self) -> frozenset[tuple[str, int]]:
        return frozenset((self.choice.scores, place) for place in (self.ahead, self.behind))


class Steering(NamedTuple):
    """How ties are made to fall. A score is nudged no further than it and its rival may be off in a healthy engine."""

    rooms: dict[Choice, Array]  # of each score
    nudges: Arrays

    def _near(self, choice: Choice, run: Arrays, most: int) -> Iterator[Swap]:
        room, shape = self.rooms[choice].ravel(), self.rooms[choice].shape
        moved = self.nudges.get(choice.nudge, np.zeros(shape)).ravel() * choice.sign
        scores = run[choice.scores].astype(np.float64).ravel() * choice.sign + moved
        places = np.moveaxis(np.arange(scores.size).reshape(shape), choice.axis, -1)
        places = np.take_along_axis(places, np.argsort(-scores[places], kind="stable"), -1)
        count = run[choice.chosen].shape[choice.axis] if choice.several else 1
        for distance in range(1, most + 1):
            behind = places[..., distance : count + distance]
            ahead, behind = places[..., : behind.shape[-1]].ravel(), behind.ravel()
            with np.errstate(invalid="ignore"):
                gaps, both = scores[ahead] - scores[behind], room[ahead] + room[behind]
            (near,) = np.nonzero(gaps + np.maximum(np.maximum(-moved[ahead], moved[behind]), 0) < both)
            if not near.size:
                return
            for at in near[np.argsort(gaps[near] / both[near], kind="stable")[:most]]:
                step = float(gaps[at] + _PAST * both[at]) * choice.sign
                yield Swap(float(gaps[at] / both[at]), choice, int(ahead[at]), int(behind[at]), step)

    def swaps(self, run: Arrays, most: int) -> list[Swap]:
        """Up to `most` of those that are open after `run`, the closest first."""
        fitting = (choice for choice, room in self.rooms.items() if room.shape == run[choice.scores].shape)
        return sorted(swap for choice in fitting for swap in self._near(choice, run, most))[:most]

    def after(self, swaps: Iterable[Swap]) -> "Steering":
        nudges = dict(self.nudges)
        for swap in swaps:
            name, shape = swap.choice.nudge, self.rooms[swap.choice].shape
            nudges[name] = nudges[name].copy() if name in nudges else np.zeros(shape, np.float32)
            nudges[name].flat[[swap.ahead, swap.behind]] += (-swap.step, swap.step)
        return Steering(self.rooms, nudges)

    def all_at_once(self, run: Arrays) -> list[Arrays]:
        """Nudges under one of which each near tie tips: up and down in turn, in the order of the scores."""
        found: list[Arrays] = [{} for _ in _TURNS]
        for choice, room in self.rooms.items():
            ranks = run[choice.scores].argsort(choice.axis).argsort(choice.axis)
            for nudges, turns in zip(found, _TURNS, strict=True):
                nudges[choice.nudge] = (np.take(turns, ranks % len(turns)) * room).astype(np.float32)
        return found
