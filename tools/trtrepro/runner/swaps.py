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
    gap: float  # as a share of the room
    choice: Choice
    ahead: int  # places in the flattened scores
    behind: int

    @property
    def places(self) -> frozenset[tuple[str, int]]:
        return frozenset((self.choice.scores, place) for place in (self.ahead, self.behind))


class Steering(NamedTuple):
    """How ties are made to fall. No score is nudged by more than its room, so a healthy engine might choose so too."""

    rooms: dict[Choice, float]
    nudges: Arrays

    def _nudge(self, choice: Choice, run: Arrays) -> Array:
        nudge = self.nudges.get(choice.nudge)
        return np.zeros(run[choice.scores].shape, np.float32) if nudge is None else nudge

    def _near(self, choice: Choice, run: Arrays, most: int) -> Iterator[Swap]:
        room, nudge = self.rooms[choice], self._nudge(choice, run)
        scores = ((run[choice.scores].astype(np.float64) + nudge) * choice.sign).ravel()
        places = np.moveaxis(np.arange(scores.size).reshape(nudge.shape), choice.axis, -1)
        places = np.take_along_axis(places, np.argsort(-scores[places], kind="stable"), -1)
        count, moved = run[choice.chosen].shape[choice.axis] if choice.several else 1, nudge.ravel() * choice.sign
        for distance in range(1, most + 1):
            behind = places[..., distance : count + distance]
            ahead, behind = places[..., : behind.shape[-1]].ravel(), behind.ravel()
            with np.errstate(invalid="ignore"):
                gaps = scores[ahead] - scores[behind]
            (near,) = np.nonzero(gaps + np.maximum(np.maximum(-moved[ahead], moved[behind]), 0) < room)
            if not near.size:
                return
            for at in near[np.argsort(gaps[near], kind="stable")[:most]]:
                yield Swap(float(gaps[at] / room), choice, int(ahead[at]), int(behind[at]))

    def swaps(self, run: Arrays, most: int) -> list[Swap]:
        """Up to `most` of those that are open after `run`, the closest first."""
        return sorted(swap for choice in self.rooms for swap in self._near(choice, run, most))[:most]

    def after(self, swaps: Iterable[Swap], run: Arrays) -> "Steering":
        nudges = dict(self.nudges)
        for swap in swaps:
            nudge = nudges[swap.choice.nudge] = Steering(self.rooms, nudges)._nudge(swap.choice, run).copy()
            step = (swap.gap + _PAST) * self.rooms[swap.choice] * swap.choice.sign
            nudge.flat[[swap.ahead, swap.behind]] += (-step, step)
        return Steering(self.rooms, nudges)

    def all_at_once(self, run: Arrays) -> list[Arrays]:
        """Nudges under one of which each near tie tips: up and down in turn, in the order of the scores."""
        found: list[Arrays] = [{} for _ in _TURNS]
        for choice, room in self.rooms.items():
            ranks = run[choice.scores].argsort(choice.axis).argsort(choice.axis)
            for nudges, turns in zip(found, _TURNS, strict=True):
                nudges[choice.nudge] = (np.take(turns, ranks % len(turns)) * room).astype(np.float32)
        return found
