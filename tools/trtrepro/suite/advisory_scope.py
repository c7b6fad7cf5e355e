"""On which versions and targets an advisory holds, by the evidence of its case."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from trtrepro.core.case import Case
from trtrepro.core.job import Toolchain
from trtrepro.core.manifest import Expect
from trtrepro.core.pattern import Advisory
from trtrepro.core.versions import Version, end_of, parse_range
from trtrepro.core.words import PRODUCT_NAMES
from trtrepro.manifest.rules import stage_of
from trtrepro.suite.evidence import UNLISTED, Record


class Grounds(NamedTuple):
    source: Literal["recorded", "reported"]
    inherited: bool
    text: str


def goes_wrong(entry: Record | Expect) -> bool:
    """It built, so that only a GPU shows the failure."""
    stage = entry.stage if isinstance(entry, Record) else stage_of(entry)
    return stage in ("run", "compare") and entry.status not in ("ok", "slow", "fallback", "timeout")


def _clears(entry: Record | Expect) -> bool:
    """It ran right, or was refused, which a build shows without an advisory."""
    if entry.status == "ok":
        return entry.outcome.ran_right if isinstance(entry, Record) else entry.stage in ("compare", None)
    return entry.status == "error" and not goes_wrong(entry)


def _variants_of(entry: Record | Expect, case: Case) -> Sequence[str]:
    return (entry.variant,) if isinstance(entry, Record) else entry.variants or [each.name for each in case.variants]


def showing_variants(advisory: Advisory, case: Case, records: Sequence[Record]) -> set[str]:
    entries: list[Record | Expect] = [*records, *case.expect]
    return set(advisory.variants or (name for each in entries if goes_wrong(each) for name in _variants_of(each, case)))


def _is_about(entry: Record | Expect, advisory: Advisory, architectures: Sequence[str]) -> bool:
    """A run on any GPU speaks for all, unless the advisory names targets. A mere build speaks for its own target."""
    if isinstance(entry, Expect):
        return not (entry.targets and advisory.targets) or not set(entry.targets).isdisjoint(architectures)
    return entry.target in architectures or (entry.gpu_visible and not advisory.targets)


def _distance(entry: Record | Expect, version: Version) -> tuple[bool, Version] | None:
    """Larger is nearer: whether it is about this version, else where it ended. None if it is about later ones."""
    if isinstance(entry, Record):
        if entry.version[:2] == version[:2] and (entry.product == "rtx" or entry.version[:3] == version[:3]):
            return True, ()
        return (False, end_of(entry.version[:2])) if entry.version < version else None
    versions = parse_range(entry.versions)
    if versions.covers(version):
        return True, ()
    return (False, end) if (end := versions.end_before(version)) else None


def _in_words(entry: Record | Expect) -> str:
    if isinstance(entry, Expect):
        name = PRODUCT_NAMES[entry.product]
        version = f"a version of {name} that is not stated" if entry.versions == "*" else f"{name} {entry.versions}"
        return f"reported for {version}" + f" ({entry.note.rstrip('.')})" * bool(entry.note and entry.versions != "*")
    return f"recorded for {entry.toolchain} on {entry.target}" + f", {UNLISTED}" * entry.on_unlisted_gpu


def grounds_for(
    advisory: Advisory, case: Case, records: Sequence[Record], toolchain: Toolchain, architectures: Sequence[str]
) -> Grounds | None:
    """The nearest evidence at or below the version decides, and a recording outranks a report."""
    if advisory.targets and set(advisory.targets).isdisjoint(architectures):
        return None
    showing = showing_variants(advisory, case, records)
    entries: list[Record | Expect] = [*records, *case.expect]
    ranked = [
        ((distance, isinstance(entry, Record)), entry)
        for entry in entries
        if entry.product == toolchain.product
        and (goes_wrong(entry) or _clears(entry))
        and _is_about(entry, advisory, architectures)
        and not showing.isdisjoint(_variants_of(entry, case))
        and (distance := _distance(entry, toolchain.version))
    ]
    for rank in sorted({rank for rank, _ in ranked}, reverse=True):
        nearest = [entry for each, entry in ranked if each == rank]
        if wrong := next((e for e in nearest if goes_wrong(e) and not showing.isdisjoint(_variants_of(e, case))), None):
            (is_own, _), is_record = rank
            carried = "" if is_own else f"; {toolchain.id} was never run, and is taken to do the same"
            return Grounds("recorded" if is_record else "reported", not is_own, _in_words(wrong) + carried)
        showing -= {name for entry in nearest for name in _variants_of(entry, case)}
    return None
