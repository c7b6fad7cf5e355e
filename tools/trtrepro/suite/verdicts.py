"""An observation held against the evidence. docs/verdicts.md has this as a table."""

from collections.abc import Sequence

from msgspec import Struct

from trtrepro.core.observation import Observation
from trtrepro.core.words import Verdict, is_before
from trtrepro.suite.evidence import Claim, Evidence


class Judgement(Struct, frozen=True):
    verdict: Verdict
    claim: Claim | None = None  # the evidence that decided it
    notes: tuple[str, ...] = ()

    @property
    def fails(self) -> bool:
        if self.verdict == "fixed":  # evidence that covers this version is then wrong
            return self.claim is not None and not self.claim.inherited
        return self.verdict in ("regressed", "changed")


def _weigh_success(claims: Sequence[Claim], seen: Observation) -> Judgement | None:
    for claim in claims:
        if claim.failed and claim.stage and not seen.got_past(claim.stage):
            return Judgement("passed", claim, (f"{seen.reach}: the expected failure comes at {claim.stage}",))
        if claim.failed and claim.binding:
            return Judgement("fixed", claim)
    return next((Judgement("passed", claim) for claim in claims if not claim.failed), None)


def _weigh_failure(claims: Sequence[Claim], seen: Observation) -> Judgement | None:
    binding = [claim for claim in claims if claim.binding]
    for claim in binding:
        if claim.describes(seen):
            return Judgement("reproduced", claim)
    for claim in binding:
        if not claim.failed and not (claim.stage and is_before(claim.stage, seen.stage)):
            return Judgement("regressed", claim)
    return next((Judgement("changed", claim) for claim in binding if claim.failed), None)


def weigh(evidence: Evidence, seen: Observation) -> Judgement:
    weigh_tier = _weigh_failure if seen.failed else _weigh_success
    first, *others = [j for tier in evidence.tiers if (j := weigh_tier(tier, seen))] or [_unexpected(evidence, seen)]
    notes = [*first.notes]
    notes += [f"the evidence disagrees: also {other.claim}" for other in others if other.verdict != first.verdict]
    if evidence.stale:
        notes.append("the observed evidence is stale, since the model or flags have changed; run `trtrepro record`")
    return Judgement(first.verdict, first.claim, tuple(notes))


def _unexpected(evidence: Evidence, seen: Observation) -> Judgement:
    """No evidence speaks for this cell."""
    if not seen.failed:
        return Judgement("passed")
    known = next((claim for claim in evidence.known if claim.describes(seen)), None)
    return Judgement("reproduced" if known else "untriaged", known)
