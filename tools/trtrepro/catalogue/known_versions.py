"""Which versions a case knows to have its failure, and which to have fixed it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from trtrepro.core.manifest import Expect
from trtrepro.core.versions import format_version, parse_range
from trtrepro.core.words import Product, is_before
from trtrepro.manifest.rules import stage_of
from trtrepro.suite.evidence import UNLISTED, Record


class Versions(Struct, frozen=True):
    product: Product
    versions: str
    evidence: Literal["reported", "observed"]
    unlisted_gpu: bool = False

    def __str__(self) -> str:
        how = self.evidence + f" {UNLISTED}" * self.unlisted_gpu
        return f"{self.product} {'(version not stated)' if self.versions == '*' else self.versions} ({how})"


def _versions(source: Expect | Record) -> Versions:
    if isinstance(source, Expect):
        return Versions(source.product, source.versions, "reported")
    return Versions(source.product, format_version(source.version), "observed", source.on_unlisted_gpu)


def affected(failures: Sequence[Expect | Record]) -> tuple[Versions, ...]:
    """What was also seen for a listed GPU needs no label."""
    found = dict.fromkeys(map(_versions, failures))
    return tuple(each for each in found if not (each.unlisted_gpu and replace(each, unlisted_gpu=False) in found))


def _mends(ok: Expect, failure: Expect) -> bool:
    """A pass of a control variant, on another GPU or at an earlier stage is no fix."""
    scopes = ((ok.variants, failure.variants), (ok.targets, failure.targets), (ok.drivers, failure.drivers))
    if ok.status != "ok" or ok.product != failure.product or any(a and b and set(a).isdisjoint(b) for a, b in scopes):
        return False
    stage = stage_of(failure)
    later = parse_range(ok.versions).spans[-1][0] > parse_range(failure.versions).spans[-1][0]
    return later and not (ok.stage and stage and is_before(ok.stage, stage))


def _observed_fixes(failures: Sequence[Record], records: Sequence[Record]) -> Iterator[Record]:
    """The first pass after the last failure, so that a bug which came back is not called fixed."""
    last = {record.key[:-1]: record for record in sorted(failures, key=lambda record: record.version)}
    for key, failure in last.items():
        later = [r for r in records if r.key[:-1] == key and r.version > failure.version and r.status == "ok"]
        if reached := [record for record in later if record.outcome.got_past(failure.stage)]:
            yield min(reached, key=lambda record: record.version)


def fixed_in(
    failures: Sequence[Expect | Record], expectations: Sequence[Expect], records: Sequence[Record]
) -> tuple[Versions, ...]:
    reports = [failure for failure in failures if isinstance(failure, Expect)]
    fixes: list[Expect | Record] = [
        ok
        for ok in expectations
        if (same := [report for report in reports if report.product == ok.product])
        and _mends(ok, max(same, key=lambda report: parse_range(report.versions).spans[-1]))
    ]
    fixes += _observed_fixes([failure for failure in failures if isinstance(failure, Record)], records)
    return affected(fixes)
