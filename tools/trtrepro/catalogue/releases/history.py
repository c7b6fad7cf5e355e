"""The record of a product's releases. `releases --json` prints it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from trtrepro.catalogue.corpus.exporting import WHY_NO_CASE
from trtrepro.catalogue.corpus.tally import Tally, read_tally
from trtrepro.catalogue.releases.entries import Entries, ReleaseEntry, state_of
from trtrepro.catalogue.releases.subjects import Subject, form_of, subjects_of_case, subjects_of_tally
from trtrepro.core.case import Case
from trtrepro.core.errors import InputError
from trtrepro.core.versions import format_version, split_id
from trtrepro.core.words import Product
from trtrepro.suite.cases import case_roots, load_case, required_manifests
from trtrepro.toolchains.releases import releases_of

TALLY = Path("records", "transformers")


class Coverage(Struct, frozen=True, kw_only=True):
    """What was tried on a release in one place."""

    of: Literal["variants", "architectures"]
    place: str
    on_gpu: bool
    unlisted: bool
    states: dict[str, int]


class Release(Struct, frozen=True, kw_only=True):
    toolchain: str
    ran: bool  # whether anything ran on a GPU; if not, its wrong results cannot be known
    coverage: list[Coverage]
    entries: list[ReleaseEntry]
    untried: int  # models that built on the release before, and were not built on this one for the same target
    unrun: int  # models that ran right on the release before, and were not wholly compared here; 0 if nothing `ran`


class Architecture(Struct, frozen=True, kw_only=True):
    name: str
    form: str
    states: dict[str, dict[str, str]]  # by toolchain, then place
    not_exported: str = ""  # why it has no model in any form


class History(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    product: Product
    releases: list[Release]  # the newest first
    architectures: list[Architecture]
    not_exported: int  # architectures of the tally with no model in any form
    unobserved: int  # cases with no evidence for this product
    stale: int  # records left out, since their model or flags have changed


def _coverage(toolchain: str, subjects: Sequence[Subject]) -> list[Coverage]:
    counts: dict[tuple[bool, bool, int, str, bool], Counter[str]] = {}
    for subject in subjects:
        for seen in (seen for seen in subject.seen if seen.toolchain == toolchain):
            key = not subject.case, seen.place.on_gpu, len(seen.place.target), str(seen.place), seen.unlisted
            counts.setdefault(key, Counter())["fails" if seen.outcome.failed else state_of(seen)] += 1
    return [
        Coverage(
            of="architectures" if is_tallied else "variants",
            place=place,
            on_gpu=on_gpu,
            unlisted=unlisted,
            states=dict(states),
        )
        for (is_tallied, on_gpu, _, place, unlisted), states in sorted(counts.items())
    ]


def _untried(subjects: Sequence[Subject], before: str | None, toolchain: str, *, on_gpu: bool) -> int:
    count = 0
    for subject in subjects:
        tried = [seen for seen in subject.seen if seen.place.on_gpu == on_gpu and (seen.is_settled or not on_gpu)]
        passed = {seen.place for seen in tried if seen.toolchain == before and not seen.outcome.failed}
        count += bool(passed - {seen.place for seen in tried if seen.toolchain == toolchain})
    return count


def _architecture(subject: Subject) -> Architecture:
    states: dict[str, dict[str, str]] = {}
    for seen in sorted(subject.seen, key=lambda seen: (len(seen.place.target), seen.place)):
        states.setdefault(seen.toolchain, {})[seen.label] = state_of(seen)
    return Architecture(name=subject.name, form=subject.form, states=states)


def _without_results(tally: Tally, tallied: Sequence[Subject]) -> list[Architecture]:
    """One row for each, so that a search finds it. An export that worked in some form outranks any that failed."""
    lines = sorted(tally.exports, key=lambda line: line.has_case)
    last = {name: line for line in lines for name in line.architectures}
    return [
        Architecture(
            name=name, form=form_of(last[name]), states={}, not_exported=WHY_NO_CASE.get(last[name].outcome, "")
        )
        for name in last.keys() - {subject.name for subject in tallied}
    ]


def history_of(cases: Sequence[Case], tally: Tally, product: Product) -> History:
    of_cases = [list(subjects_of_case(case, product)) for case in cases]
    tallied = subjects_of_tally(tally, product)
    subjects = [*(subject for some in of_cases for subject in some), *tallied]
    toolchains = sorted({seen.toolchain for subject in subjects for seen in subject.seen}, key=split_id)
    ran = {
        s.toolchain for each in subjects for s in each.seen if s.place.on_gpu and s.outcome.stage in ("run", "compare")
    }
    entries = Entries(subjects, toolchains)
    rows = [*map(_architecture, tallied), *_without_results(tally, tallied)] if tallied else []
    before = dict(zip(toolchains[1:], toolchains, strict=False))
    return History(
        product=product,
        releases=[
            Release(
                toolchain=each,
                ran=each in ran,
                coverage=_coverage(each, subjects),
                entries=entries.on(each),
                untried=_untried(subjects, before.get(each), each, on_gpu=False),
                unrun=_untried(subjects, before.get(each), each, on_gpu=True) if each in ran else 0,
            )
            for each in reversed(toolchains)
        ],
        architectures=sorted(rows, key=lambda row: (row.name, row.form)),
        not_exported=sum(bool(row.not_exported) for row in rows),
        unobserved=sum(not any(subject.seen for subject in some) for some in of_cases),
        stale=sum(subject.stale for subject in subjects),
    )


def read_history(roots: Sequence[Path], tally_folder: Path | None, product: Product) -> History:
    """With no folder named, the tally is the one beside the cases, if there is any."""
    tally = read_tally(tally_folder or case_roots(roots)[0].absolute().parent / TALLY)
    if tally_folder and not tally.outcomes:
        raise InputError(f"--tally {tally_folder}: holds no results; name a folder that `trtrepro corpus tally` wrote")
    return history_of(list(map(load_case, required_manifests(roots))), tally, product)


def newer_than(history: History) -> list[str]:
    """The releases on the package index that the record lacks, oldest first. With an empty record, only the newest."""
    offered = [release.version for release in releases_of(history.product)]
    newest = max((split_id(release.toolchain)[1] for release in history.releases), default=None)
    missing = offered[-1:] if newest is None else [version for version in offered if version > newest]
    return [f"{history.product}-{format_version(version)}" for version in missing]
