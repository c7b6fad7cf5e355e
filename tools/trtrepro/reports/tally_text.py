"""What `corpus tally` prints: for each form and target, what each release built, broke and fixed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from trtrepro.catalogue.corpus.tally import Outcomes, Tally
from trtrepro.core.words import is_before
from trtrepro.reports.messages import one_line
from trtrepro.suite.evidence import UNLISTED

_MOST_NAMED = 6
_ByArchitecture = dict[str, Outcomes]


def _counts(now: _ByArchitecture) -> str:
    built = [line for line in now.values() if line.status == "ok" or is_before("build", line.stage)]
    right = sum(line.outcome.ran_right for line in built)
    ran = any(is_before("build", line.stage) for line in built)
    unlisted = f", {UNLISTED}" * any(line.unlisted for line in now.values())
    return f"{len(built)} of {len(now)} build, " + (f"{right} run right" if ran else "not run") + unlisted


def _named(word: str, failures: Iterable[tuple[str, Outcomes]]) -> Iterator[str]:
    names: dict[Outcomes, list[str]] = {}
    for name, line in failures:
        names.setdefault(line, []).append(name)
    for line, some in names.items():
        more = f" and {len(some) - _MOST_NAMED} more" if len(some) > _MOST_NAMED else ""
        failure = f"{line.stage}:{line.status} ({line.signature})"
        yield "    " + one_line(f"{word} {', '.join(some[:_MOST_NAMED])}{more}: {failure}")


def _changes(before: _ByArchitecture, now: _ByArchitecture) -> Iterator[str]:
    """A pass only counts against a failure at a stage that it got through."""
    both = [(name, before[name], new) for name, new in now.items() if name in before]
    broke = [(name, new) for name, old, new in both if old.status == "ok" != new.status]
    fixed = [(name, old) for name, old, new in both if new.status == "ok" != old.status]
    yield from _named("broke", [(name, new) for name, new in broke if not is_before(before[name].stage, new.stage)])
    yield from _named("fixed", [(name, old) for name, old in fixed if now[name].outcome.got_past(old.stage)])


def tally_lines(tally: Tally) -> Iterator[str]:
    """The lines of a tally are in the order of their subjects, and so of their releases."""
    for subject, lines in groupby(tally.exports, lambda line: line.subject):
        counts = Counter(line.outcome for line in lines for _ in line.architectures)
        exported = f"{counts['whole'] + counts['partial']} of {counts.total()} architectures export"
        yield one_line("{} at opset {}, with {}: ".format(*subject) + exported)
        outcomes = [line for line in tally.outcomes if line.subject[: len(subject)] == subject]
        for (target, driver), in_place in groupby(outcomes, lambda line: (line.target, line.driver)):
            before: _ByArchitecture = {}
            for toolchain, on_release in groupby(in_place, lambda line: line.toolchain):
                now = {name: line for line in on_release for name in line.architectures}
                yield "  " + one_line(f"{toolchain}, {target}, {driver}: {_counts(now)}")
                yield from _changes(before, now)
                before = now
