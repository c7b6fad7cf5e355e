"""What one release did with one model, held against the nearest earlier release that was tried in the same place."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from trtrepro.catalogue.releases.subjects import Seen, Setup
from trtrepro.core.versions import split_id
from trtrepro.core.words import is_before

Kind = Literal["broke", "fixed", "fails", "unknown"]


class Event(NamedTuple):
    kind: Kind
    failure: Seen  # on this release, or for `fixed` and `unknown` on an earlier one


def _last_word(earlier: Sequence[Seen], now: Seen | None) -> Seen | None:
    """The last failure that no later pass got through, or else the last pass. Other bytes or flags say nothing."""
    last = None
    for seen in (each for each in earlier if now is None or each.basis == now.basis):
        if seen.outcome.failed or not last or seen.outcome.got_past(last.outcome.stage):
            last = seen
    return last


def _event(before: Seen | None, now: Seen | None) -> Event | None:
    """A pass only counts against a failure at a stage that it got through."""
    if now and now.outcome.failed:
        worked = before and not before.outcome.failed and not is_before(before.outcome.stage, now.outcome.stage)
        return Event("broke" if worked else "fails", now)
    if before and before.outcome.failed:
        return Event("fixed" if now and now.outcome.got_past(before.outcome.stage) else "unknown", before)
    return None


def events_on(toolchain: str, sightings: Sequence[Seen]) -> Iterator[Event]:
    version, now = split_id(toolchain), {seen.place: seen for seen in sightings if seen.toolchain == toolchain}
    earlier: dict[Setup, list[Seen]] = defaultdict(list)
    for seen in sorted(sightings, key=lambda seen: split_id(seen.toolchain)):
        if split_id(seen.toolchain) < version:
            earlier[seen.place].append(seen)
    places = sorted({*now, *earlier})
    events = [found for at in places if (found := _event(_last_word(earlier[at], now.get(at)), now.get(at)))]
    # A refusal to build that another target shared, and that was tried again there, is told once.
    retried = {seen.failure for at in now for seen in earlier[at] if not is_before("build", seen.outcome.stage)}
    yield from (each for each in events if each.kind != "unknown" or each.failure.failure not in retried)
