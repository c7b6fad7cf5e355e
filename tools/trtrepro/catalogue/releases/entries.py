"""The entries of a release: one failure each, with the models that have it, its case and its workarounds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from trtrepro.catalogue.releases.advice import Workaround, documented, recorded, workarounds_for
from trtrepro.catalogue.releases.causes import Causes, Like, operators_of
from trtrepro.catalogue.releases.events import Kind, events_on
from trtrepro.catalogue.releases.subjects import Seen, Subject, form_parts
from trtrepro.core.manifest import Expect
from trtrepro.core.versions import parse_range, split_id
from trtrepro.core.words import Owner, Status
from trtrepro.suite.advisory_scope import goes_wrong

_FAILURES: dict[Status, str] = {"mismatch": "wrong result", "crash": "crash", "timeout": "timeout", "slow": "slow"}
RIGHT, NOT_TRIED = "runs right", "not tried"


class Cited(Struct, frozen=True, kw_only=True):
    name: str
    variant: str
    title: str
    label: str  # for a model that is not the reporter's own
    links: tuple[str, ...]
    model_type: str = ""  # the architecture that the model is, or is a part of


class ReleaseEntry(Struct, frozen=True, kw_only=True):
    kind: Kind | Literal["reported"]
    names: tuple[str, ...]  # one variant of a case, or the architectures that did just the same
    form: str = ""  # of architectures
    operators: tuple[str, ...] = ()
    toolchain: str  # on which the failure was seen: an earlier one for `fixed` and `unknown`
    places: tuple[str, ...]
    targets: tuple[str, ...] = ()
    needs_gpu: bool = False  # to be seen, so that it says nothing against the targets that were only built for
    state: str
    stage: str = ""
    signature: str = ""
    history: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each release's states in those places
    is_own: bool = True  # the failure is what `case` is about, and not one that its model meets on the way
    owner: Owner | None = None
    is_mistake: bool = False  # of the user's: by the owner, or with none by the tag `user-error`
    case: Cited | None = None  # its own, or for architectures the one that `like` names
    like: str = ""  # a smaller model of the catalogue with the same failure
    workarounds: tuple[Workaround, ...] = ()
    met_by: tuple[str, ...] = ()  # other cases whose models meet this failure
    is_undated: bool = False  # a report that states no version
    went_wrong: tuple[str, ...] = ()  # cases now refused likewise, and reported wrong where they built


def state_of(seen: Seen) -> str:
    """Only outputs that were compared are called right."""
    outcome = seen.outcome
    if outcome.failed:
        return _FAILURES.get(outcome.status, outcome.status)
    return RIGHT if outcome.ran_right else outcome.reach


def _cited(subject: Subject) -> Cited:
    case, variant = subject.case, subject.variant
    assert case
    assert variant
    return Cited(
        name=case.name,
        variant=variant.name,
        title=case.title,
        label=variant.model.label,
        links=case.links,
        model_type=variant.model_type,
    )


def _reports(subject: Subject, toolchain: str) -> Iterator[Expect]:
    """Of going wrong on this release or an unstated one, for targets on which the model was never run."""
    product, version = split_id(toolchain)
    tried = [seen for seen in subject.seen if seen.toolchain == toolchain]
    settled = {seen.place.target for seen in tried if seen.is_settled}
    for expect in subject.variant.expect if subject.variant else ():
        is_about = expect.product == product and parse_range(expect.versions).covers(version)
        is_open = not settled.issuperset(expect.targets) if expect.targets else not settled
        if is_about and is_open and goes_wrong(expect):
            yield expect


class Entries:
    def __init__(self, subjects: Sequence[Subject], toolchains: Sequence[str]) -> None:
        self._subjects, self._toolchains, self._causes = subjects, toolchains, Causes(subjects)
        self._variants = defaultdict(list)
        for subject in subjects:
            if subject.case:
                self._variants[subject.case.folder].append(subject)

    def _workarounds(self, subject: Subject, failures: Sequence[Seen]) -> list[Workaround]:
        siblings = self._variants[subject.case.folder] if subject.case else []
        return workarounds_for(subject, failures, siblings, is_own=self._causes.is_own(subject, failures[0]))

    def _lent(self, like: Like, failures: Sequence[Seen]) -> list[Workaround]:
        """A passing variant says nothing of a model that the case was not made from.

        A GPU's limit is met in several ways, each with its own rewrite, so those of the case's other models count too.
        """
        ways = [way for way in self._workarounds(like.subject, failures) if like.is_reduced or way.source != "variant"]
        if like.is_for_target and like.subject.case:
            siblings = self._variants[like.subject.case.folder]
            ways += [*(way for each in siblings for way in recorded(each, failures[0])), *documented(like.subject)]
            ways.sort(key=lambda way: (way.source != "recorded", bool(way.narrows)))
        return list(dict.fromkeys(ways))

    def _went_wrong(self, failures: Sequence[Seen]) -> Iterator[str]:
        """A new refusal may stand in for an engine that never worked, and then the older release is no way out."""
        first, targets = failures[0], {seen.place.target for seen in failures}
        earlier = self._toolchains[: self._toolchains.index(first.toolchain)]
        for other in self._causes.having(first) if first.outcome.status == "error" else ():
            if any(targets.intersection(each.targets) for old in earlier for each in _reports(other, old)):
                yield other.name

    def _history(self, subject: Subject, failures: Sequence[Seen]) -> Iterator[tuple[str, tuple[str, ...]]]:
        states = {(seen.toolchain, seen.place): state_of(seen) for seen in subject.seen}
        for toolchain in self._toolchains:
            yield toolchain, tuple(dict.fromkeys(states.get((toolchain, seen.place), NOT_TRIED) for seen in failures))

    def _entry(self, subject: Subject, kind: Kind, failures: Sequence[Seen]) -> ReleaseEntry:
        first = failures[0]
        is_own = self._causes.is_own(subject, first)
        like = None if is_own else self._causes.case_like(subject, first)
        workarounds = self._workarounds(subject, failures) or (self._lent(like, failures) if like else [])
        cited = subject if subject.case else like and like.subject
        judged = subject.case if is_own else like.subject.case if like and like.is_reduced else None
        owner = judged.fault.owner if judged and judged.fault else None
        is_mistake = owner not in ("limit", "compiler") if owner else bool(judged and "user-error" in judged.tags)
        return ReleaseEntry(
            kind=kind,
            names=(subject.name,),
            form=subject.form,
            operators=operators_of(like.subject if like else subject, first.outcome.signature),
            toolchain=first.toolchain,
            places=tuple(seen.label for seen in failures),
            targets=tuple(seen.place.target for seen in failures),
            needs_gpu=all(seen.place.on_gpu for seen in failures),
            state=state_of(first),
            stage=first.outcome.stage,
            signature=first.outcome.signature,
            history=tuple(self._history(subject, failures)),
            is_own=is_own,
            owner=owner,
            is_mistake=is_mistake and first.outcome.status != "crash",  # no model may crash the compiler
            case=_cited(cited) if cited else None,
            like=like.subject.name if like else "",
            workarounds=tuple(workarounds),
            went_wrong=tuple(self._went_wrong(failures)) if kind == "broke" else (),
        )

    def _observed(self, subject: Subject, toolchain: str) -> Iterator[ReleaseEntry]:
        alike = defaultdict(list)
        for kind, seen in events_on(toolchain, subject.seen):
            alike[kind, seen.toolchain, seen.failure].append(seen)
        for (kind, *_), failures in alike.items():
            yield self._entry(subject, kind, sorted(failures, key=lambda seen: (len(seen.place.target), seen.place)))

    def _reported(self, subject: Subject, toolchain: str) -> Iterator[ReleaseEntry]:
        for expect in _reports(subject, toolchain):
            yield ReleaseEntry(
                kind="reported",
                names=(subject.name,),
                operators=operators_of(subject, ""),
                toolchain=toolchain,
                places=expect.targets,
                targets=expect.targets,
                state=_FAILURES.get(expect.status, expect.status),
                case=_cited(subject),
                workarounds=tuple(documented(subject)),
                is_undated=expect.versions == "*",
            )

    def on(self, toolchain: str) -> list[ReleaseEntry]:
        found = [e for s in self._subjects for e in (*self._observed(s, toolchain), *self._reported(s, toolchain))]
        names: dict[ReleaseEntry, list[str]] = defaultdict(list)
        for entry in _folded(_told_once(found)):
            names[replace(entry, names=())] += entry.names
        entries = [replace(entry, names=tuple(dict.fromkeys(some))) for entry, some in names.items()]
        return sorted(entries, key=lambda e: (not e.operators, e.operators, -len(e.names) * bool(e.form), e.names))


def _told_once(entries: list[ReleaseEntry]) -> list[ReleaseEntry]:
    """An architecture's error is not in doubt if an export of the same type and opset was tried, and had that error."""

    def error(entry: ReleaseEntry) -> object:
        return entry.names, form_parts(entry.form)[0], entry.signature

    tried = {error(each) for each in entries if each.kind != "unknown" and each.state == "error"}
    return [each for each in entries if not (each.form and each.kind == "unknown" and error(each) in tried)]


def _folded(entries: list[ReleaseEntry]) -> Iterator[ReleaseEntry]:
    """A case that only meets another's error, in the same places and with the same news, is named under that one."""

    def news(entry: ReleaseEntry, name: str) -> object:
        return name, entry.kind, entry.toolchain, entry.stage, entry.signature, entry.places

    hosts = {news(each, each.names[0]): each for each in entries if not each.form and not each.like}
    guests: dict[ReleaseEntry, list[str]] = defaultdict(list)
    kept = []
    for entry in entries:
        has_its_own_way = any(way.case in entry.names for way in entry.workarounds)
        if not entry.form and not has_its_own_way and (host := hosts.get(news(entry, entry.like))):
            guests[host] += entry.names
        else:
            kept.append(entry)
    return (replace(entry, met_by=tuple(guests[entry])) for entry in kept)
