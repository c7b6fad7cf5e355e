"""The answer of `check` as sections of entries, from which the terminal, Markdown and HTML say the same."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeVar

from trtrepro.core.caveats import GuessedInput, GuessedShapes
from trtrepro.core.drivers import unless_usual
from trtrepro.core.errors import ExitCode
from trtrepro.core.observation import reach_of
from trtrepro.core.result import which_commit
from trtrepro.core.text import counted
from trtrepro.reports.limits import ASSUMED, NOT_TESTED, Limit, limit
from trtrepro.workflows.check.answer import AdvisoryFinding, Assumed, Blocker, Check, Checked, Finding, Place, Untested

Tone = Literal["bad", "unknown", "good", "plain"]
P = TypeVar("P", bound=Place)

_GAPS = {
    "model": "not tested",
    "search": "the search stopped early, so there may be more blockers",
    "nodes": "some nodes were not tested",
    "flags": "not tested with every flag",
    "shapes": "built at one invented size, which says little of others",
    "run": "not fully run and compared",
}


class OutlineEntry(NamedTuple):
    title: str
    facts: list[tuple[str, Sequence[str]]]  # a label, and names or one text


class OutlineSection(NamedTuple):
    heading: str
    tone: Tone
    entries: list[OutlineEntry]


def _grouped(items: Iterable[P], key: Callable[[P], object]) -> list[list[P]]:
    """What holds alike for several targets is said once."""
    groups: dict[object, list[P]] = defaultdict(list)
    for item in items:
        groups[item.case, item.toolchain, item.driver, key(item)].append(item)
    return list(groups.values())


def _where(group: Sequence[Place]) -> str:
    first, targets = group[0], dict.fromkeys(each.target for each in group)
    on = ", ".join(filter(None, (first.toolchain, unless_usual(first.driver), *targets)))
    return f"{first.case} on {on}" if on else first.case


def _entry(title: str, *facts: tuple[str, Sequence[str]]) -> OutlineEntry:
    return OutlineEntry(title, [(label, values) for label, values in facts if any(values)])


def _located(found: Finding) -> list[tuple[str, Sequence[str]]]:
    operators = f"{counted(len(found.nodes), 'node')}: {', '.join(found.operators)}" if found.nodes else ""
    return [("what", [operators]), ("nodes", found.nodes), ("inside", found.inside)]


def _advice(found: Finding) -> list[tuple[str, Sequence[str]]]:
    return [("known", found.known), *(("next", [step]) for step in found.next_steps)]


def _blocker(group: list[Blocker]) -> OutlineEntry:
    first = group[0]
    return _entry(
        f"{first.stage}:{first.status}, {first.signature}",
        ("model", [_where(group)]),
        *_located(first),
        ("inputs", first.inputs),
        ("said", [first.cause if first.owner != "limit" else ""]),
        ("owner", [f"{first.owner}, since {first.reason}"]),
        *_advice(first),
    )


def _advisory(group: list[AdvisoryFinding]) -> OutlineEntry:
    first = group[0]
    brief = [("what", [counted(len(first.nodes), "node")]), ("known", first.known)]
    details = brief if first.needs_inputs else [*_located(first), ("source", [first.evidence]), *_advice(first)]
    return _entry(first.title or ", ".join(first.known), ("model", [_where(group)]), *details)


def _gap(group: list[Untested]) -> OutlineEntry:
    first = group[0]
    facts = ("why", [first.why]), ("nodes", first.nodes), ("owner", [first.owner or ""])
    return _entry(f"{_where(group)}: {_GAPS[first.what]}", *facts)


def _assumption(group: list[Assumed]) -> OutlineEntry:
    return _entry(f"{_where(group)}: {group[0].note}")


def _reach(checked: Checked) -> str:
    return reach_of(checked.reached or "prepare", partly=checked.partly)


def _passed(group: list[Checked]) -> OutlineEntry:
    return _entry(f"{_where(group)}: {_reach(group[0])}")


def _blockers(check: Check) -> list[list[Blocker]]:
    return _grouped(check.blockers, lambda each: (each.stage, each.signature, each.owner, each.nodes, each.inputs))


def _advisories(check: Check, *, needs_inputs: bool) -> list[list[AdvisoryFinding]]:
    chosen = (each for each in check.advisories if each.needs_inputs == needs_inputs)
    return _grouped(chosen, lambda each: (each.title, each.known, each.nodes))


def sections_of(check: Check) -> list[OutlineSection]:
    gaps = _grouped(check.untested, lambda each: (each.what, each.why, each.nodes))
    passed = _grouped((each for each in check.checked if each.ok), _reach)
    commits = dict.fromkeys(which_commit(each.case, each.hub) for each in check.commits)
    sections = [
        OutlineSection("Blockers", "bad", [*map(_blocker, _blockers(check))]),
        OutlineSection("Known wrong results", "bad", [*map(_advisory, _advisories(check, needs_inputs=False))]),
        OutlineSection(
            "Wrong only on special inputs", "plain", [*map(_advisory, _advisories(check, needs_inputs=True))]
        ),
        OutlineSection("Not tested", "unknown", [*map(_gap, gaps)]),
        OutlineSection("From the hub", "plain", [*map(_entry, commits)]),
        OutlineSection("Assumed", "plain", [*map(_assumption, _grouped(check.assumed, lambda each: each.note))]),
        OutlineSection("No blocker", "good", [*map(_passed, passed)]),
    ]
    return [section for section in sections if section.entries]


def limits_of(check: Check) -> list[Limit]:
    gaps, models = (counted(len({each.case for each in some}), "model") for some in (check.untested, check.assumed))
    return [
        *limit(NOT_TESTED, f"all or part of {gaps}", (f"{each.case}: {each.why}" for each in check.untested)),
        *limit(ASSUMED, f"for {models}", (each.note for each in check.assumed)),
    ]


def headline_of(check: Check) -> tuple[Tone, str]:
    guessed = any(isinstance(each.caveat, GuessedShapes | GuessedInput) for each in check.assumed)
    shapes = " Some shapes were guessed." * guessed
    if check.exit_code == ExitCode.GOOD:
        reach = "; or ".join(dict.fromkeys(_reach(each) for each in check.checked if each.reached))
        return "good", f"No blocker was found ({reach}).{shapes}"
    if check.exit_code == ExitCode.INCONCLUSIVE:
        return "unknown", f"Not known: something could not be tested.{shapes}"
    counts = (len(_blockers(check)), "blocker"), (len(_advisories(check, needs_inputs=False)), "known wrong result")
    found = " and ".join(counted(number, noun) for number, noun in counts if number)
    if not all(each.complete for each in check.checked):
        return "bad", f"{found}, and there may be more: not everything was tested.{shapes}"
    return "bad", f"{found}.{' Everything else builds.' * bool(check.blockers)}{shapes}"
