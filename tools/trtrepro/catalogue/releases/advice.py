"""The ways round a failure that the catalogue holds. Each says how far it was tested, and none is made up here."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from trtrepro.catalogue.releases.subjects import Seen, Subject
from trtrepro.core.observation import reach_of, reaches
from trtrepro.suite.evidence import UNLISTED


class Workaround(Struct, frozen=True, kw_only=True):
    source: Literal["recorded", "variant", "manifest"]
    case: str
    text: str
    tested: str
    narrows: tuple[str, ...] = ()


def documented(subject: Subject) -> list[Workaround]:
    text = " ".join(subject.case.workaround.split()) if subject.case else ""
    return [Workaround(source="manifest", case=subject.name, text=text, tested="not tested")] if text else []


def recorded(subject: Subject, seen: Seen) -> Iterator[Workaround]:
    """That of this release and target if there is one. Any other says where it was tried."""
    fitting = [each for each in subject.remedies if each.failure == seen.failure]
    if fitting:
        best = max(fitting, key=lambda each: (each.toolchain == seen.toolchain, each.target == seen.place.target))
        where = f"{best.toolchain}, {best.target}" + f", {UNLISTED}" * best.unlisted
        reach = reach_of(best.reached, partly=best.partly)
        yield Workaround(
            source="recorded",
            case=subject.name,
            text=f"{best.description[:1].upper()}{best.description[1:]}.",
            tested="; ".join(filter(None, (f"on {where}: {reach}", best.checked))),
            narrows=best.narrows,
        )


def _controls(subject: Subject, failures: Sequence[Seen], siblings: Sequence[Subject]) -> Iterator[Workaround]:
    """A variant that passes in each of the same places, and is not itself there to show a failure."""
    for sibling in siblings:
        variant, passed = sibling.variant, {(s.toolchain, s.place): s for s in sibling.seen if not s.outcome.failed}
        if not variant or sibling is subject or any(expect.status != "ok" for expect in variant.expect):
            continue
        passes = [found for seen in failures if (found := passed.get((seen.toolchain, seen.place)))]
        if len(passes) < len(failures) or any(seen.outcome.failed for seen in sibling.seen):
            continue
        if all(ok.outcome.got_past(bad.outcome.stage) for ok, bad in zip(passes, failures, strict=True)):
            reach = "; or ".join(reaches(seen.outcome for seen in passes))
            unlisted = f", {UNLISTED}" * any(seen.unlisted for seen in passes)
            yield Workaround(
                source="variant",
                case=subject.name,
                text=f"The variant {variant.name} passes. {variant.notes}".strip(),
                tested=f"on {failures[0].toolchain}{unlisted}: {reach}; it need not compute the same",
            )


def workarounds_for(
    subject: Subject, failures: Sequence[Seen], siblings: Sequence[Subject], *, is_own: bool
) -> list[Workaround]:
    """The best tested first. `failures` are one failure in several places, and `siblings` the case's variants."""
    found = list(recorded(subject, failures[0]))
    return [*found, *list(_controls(subject, failures, siblings))[:1], *documented(subject)] if is_own else found
