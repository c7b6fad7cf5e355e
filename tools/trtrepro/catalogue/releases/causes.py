"""Which cases a failure is the subject of, as against those whose model only meets it on the way."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trtrepro.catalogue.releases.subjects import Seen, Subject, tagged
from trtrepro.core.versions import split_id

_FEW_OPERATORS = 3


def operators_of(subject: Subject, signature: str) -> tuple[str, ...]:
    """Those that the case is tagged with; else those of its model that the error, the title or the name holds."""
    if not (case := subject.case):
        return ()
    held = [name for name in subject.operators if name != "Constant"]
    spelling = {name.lower(): name for name in held}
    tags = [] if "expanded" in case.tags else [spelling.get(tag.lower(), tag) for tag in tagged(case, "op-")]
    advised = [name for advisory in case.advisories for name in advisory.node.op if name in held]
    in_error, in_title = ([op for op in held if op in re.findall(r"\w+", text)] for text in (signature, case.title))
    in_name = [name for name in held if re.search(rf"\b{'-?'.join(map(re.escape, name.lower()))}\b", case.name)]
    all_of_few = held if len(held) <= _FEW_OPERATORS else []
    return tuple(sorted(set(tags or in_error or advised or in_title or in_name or all_of_few)))


def _of_some_targets(subject: Subject) -> set[object]:
    """Its failures to build that another target of the same release did not have."""
    built = {seen.toolchain for seen in subject.seen if not seen.place.on_gpu and not seen.outcome.failed}
    refused = (seen for seen in subject.seen if seen.outcome.status == "error" and not seen.place.on_gpu)
    return {seen.failure for seen in refused if seen.toolchain in built}


def _has_remedy(subject: Subject, seen: Seen) -> bool:
    return any(remedy.failure == seen.failure for remedy in subject.remedies)


def _is_for(subject: Subject, seen: Seen) -> bool:
    return bool(subject.case and seen.place.target in subject.case.tags)


class Like(NamedTuple):
    """The case to read for a failure of some other model."""

    subject: Subject
    is_reduced: bool  # it was made from that model; otherwise only the error is known to be the same
    is_for_target: bool = False  # its case is about this limit of a GPU, so its advice holds too


class Causes:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._having: dict[object, list[Subject]] = defaultdict(list)
        self._cases: dict[object, set[str]] = defaultdict(set)
        self._reported: dict[object, set[str]] = defaultdict(set)  # the cases whose report a failure fits
        self._of_some_targets = set[object]().union(*map(_of_some_targets, subjects))
        for subject in subjects:
            if subject.case:
                for failure in {seen.failure for seen in subject.seen if seen.outcome.failed}:
                    self._having[failure].append(subject)
                    self._cases[failure].add(subject.case.name)
                for seen in (seen for seen in subject.seen if seen.shows_reported):
                    self._reported[seen.failure].add(subject.case.name)

    def having(self, seen: Seen) -> Sequence[Subject]:
        return self._having[seen.failure]

    def is_own(self, subject: Subject, seen: Seen) -> bool:
        """Only then do the case's owner and advice speak of this failure."""
        if not (subject.case and subject.variant):
            return False
        model, reported = subject.variant.model, self._reported[seen.failure]
        shows = split_id(seen.toolchain)[0] in model.shows_on
        if subject.case.name in reported:
            return True
        if model.is_substitute and not shows:
            return False
        if seen.failure in self._of_some_targets and not _is_for(subject, seen):
            return False  # a limit of that GPU, which any model may meet
        if seen.outcome.status != "error" or len(self._cases[seen.failure]) == 1:
            return True
        has_another = any(each.outcome.failed and each.failure != seen.failure for each in subject.seen)
        return not has_another and (shows or not subject.case.links)

    def case_like(self, subject: Subject, seen: Seen) -> Like | None:
        """A crash or a wrong result has the same few words whatever the bug, so only a tag ties it to a case."""
        having, signature = self._having[seen.failure], seen.outcome.signature
        reduced = [each for each in having if each.case and subject.name in tagged(each.case, "arch-")]
        if reduced := [each for each in reduced if seen.failure not in self._of_some_targets or _is_for(each, seen)]:
            parts = (each for each in reduced if each.variant and each.variant.model_type == subject.name)
            return Like(next(parts, reduced[0]), is_reduced=True)
        if seen.outcome.status != "error":
            return None
        if seen.failure in self._of_some_targets and (for_it := [each for each in having if _is_for(each, seen)]):
            first = min(for_it, key=lambda each: (not _has_remedy(each, seen), len(each.operators)))
            return None if first is subject else Like(first, is_reduced=False, is_for_target=True)
        named = [(each, ops) for each in having if (ops := set(operators_of(each, signature)))]
        named = [(each, ops) for each, ops in named if ops <= set(subject.operators) or not subject.operators]
        owners = [(each, ops) for each, ops in named if self.is_own(each, seen)]
        if owners and not set.intersection(*(ops for _, ops in owners)):
            return None  # cases about different operators give this error, so it does not tell which
        counts = Counter(name for each in having for name in each.operators)

        def rank(found: tuple[Subject, set[str]]) -> tuple[int, ...]:
            each, operators = found
            return not _has_remedy(each, seen), len(each.operators), -min(counts[name] for name in operators)

        small = [(each, ops) for each, ops in named if len(each.operators) <= _FEW_OPERATORS]
        best = min(owners or small, key=rank, default=None)
        return Like(best[0], is_reduced=False) if best and best[0] is not subject else None
