"""The record of releases, for the terminal and as a page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from trtrepro.catalogue.releases.entries import NOT_TRIED, RIGHT, ReleaseEntry
from trtrepro.catalogue.releases.history import History, Release
from trtrepro.catalogue.releases.subjects import form_parts
from trtrepro.core.observation import REACHES
from trtrepro.core.text import counted, trtrepro_command
from trtrepro.core.words import PRODUCT_NAMES
from trtrepro.reports.gate_sections import Tone
from trtrepro.reports.limits import NOT_TESTED, Limit
from trtrepro.reports.messages import one_line
from trtrepro.reports.page.frame import framed
from trtrepro.reports.terminal import aligned

_MOST_NAMED = 12


class Group(NamedTuple):
    id: str
    heading: str
    tone: Tone
    means: str


GROUPS = (
    Group("broke", "Broke", "bad", "Got past this stage on an earlier release, and now fails there."),
    Group("fixed", "Fixed", "good", "Failed on an earlier release, and now gets past that stage."),
    Group("fails", "Still fails", "bad", "Failed before too, or no earlier release was tried as far."),
    Group("unknown", "Not known", "unknown", "Failed on an earlier release, and was not tried as far on this one."),
    Group("reported", "Reported", "unknown", "Is reported to go wrong on a GPU on which it was not run here."),
    Group("rightly", "Not the compiler's fault", "plain", "Fails because of the model, its flags or the machine."),
)


def _group_of(entry: ReleaseEntry) -> str:
    """What an upgrade breaks is news whoever is at fault."""
    is_rightly = entry.kind in ("fails", "unknown") and entry.is_mistake
    return "rightly" if is_rightly else entry.kind


def grouped(release: Release) -> dict[str, list[ReleaseEntry]]:
    return {group.id: [each for each in release.entries if _group_of(each) == group.id] for group in GROUPS}


def models_in(entries: Sequence[ReleaseEntry]) -> int:
    """A variant of a case, or an architecture in one form, counts once however many targets have it."""
    return len({(name, entry.form) for entry in entries for name in (*entry.names, *entry.met_by)})


def tone_of(state: str) -> Tone:
    """A model that was only built is not known to be right, so it is never green."""
    return "good" if state == RIGHT else "plain" if state in (NOT_TRIED, *REACHES) else "bad"


def _confined(release: Release) -> str:
    """Where most of what broke did so for one of several targets, a team with other GPUs should see that at once."""
    broke, places = grouped(release)["broke"], {each.place for each in release.coverage}
    for place in sorted(places) if len(places) > 1 else ():
        count = models_in(broke) - models_in([each for each in broke if each.places != (place,) or each.needs_gpu])
        if 2 * count > models_in(broke):
            return f" ({count:,} only for {place})"
    return ""


def _headline(history: History) -> tuple[Tone, str]:
    newest, *earlier = history.releases
    counts = {name: models_in(entries) for name, entries in grouped(newest).items()}
    if not earlier:
        return "unknown", f"{newest.toolchain} fails on {counted(counts['fails'], 'model')}; no other is recorded"
    text = f"{newest.toolchain} broke {counted(counts['broke'], 'model')}{_confined(newest)}, fixed {counts['fixed']:,}"
    doubts = f"; {counts['unknown']:,} that failed before went untested" * bool(counts["unknown"])
    doubts += f"; {newest.untried:,} that built before went untested" * bool(newest.untried)
    doubts += f"; {newest.unrun:,} that ran right before went untested" * bool(newest.unrun)
    is_clear = newest.ran and not (counts["fails"] or counts["reported"] or doubts)
    tone: Tone = "bad" if counts["broke"] else "good" if is_clear else "unknown"
    return tone, f"{text} and still fails on {counts['fails']:,}{doubts}"


def _limits(history: History) -> Iterator[Limit]:
    not_run = [release.toolchain for release in history.releases if not release.ran]
    for release in (release for release in history.releases if release.ran):
        tallied = [each for each in release.coverage if each.of == "architectures"]
        not_run += [f"the architectures on {release.toolchain}"] * bool(tallied and not any(e.on_gpu for e in tallied))
    if not_run:
        yield Limit("Built, never run", f"{', '.join(not_run)}, so a wrong result there would not be seen")
    unlisted = dict.fromkeys(each.place for release in history.releases for each in release.coverage if each.unlisted)
    if unlisted:
        yield Limit(
            "Unlisted",
            f"NVIDIA does not list {', '.join(unlisted)} as supported, so a supported GPU may behave otherwise",
        )
    gaps = (
        (history.unobserved, "case", "with no evidence for this product"),
        (history.stale, "record", "of a model or flags that have since changed"),
        (history.not_exported, "architecture", "that could not be exported"),
        *((r.untried, "model", f"on {r.toolchain} that built on the release before") for r in history.releases),
        *((r.unrun, "model", f"on {r.toolchain} that ran right on the release before") for r in history.releases),
    )
    left_out = [f"{counted(number, noun)} {why}" for number, noun, why in gaps if number]
    if left_out := left_out + ["whole architectures"] * (not history.architectures):
        yield Limit(NOT_TESTED, "; ".join(left_out))


def releases_lines(history: History) -> Iterator[str]:
    rows = [[each.toolchain, *(f"{models_in(some):,}" for some in grouped(each).values())] for each in history.releases]
    yield from aligned([["Models", *(group.heading for group in GROUPS)], *rows])
    yield ""
    broke = grouped(history.releases[0])["broke"]
    for entry in broke[:_MOST_NAMED]:
        more = f" and {models_in([entry]) - 1} more" * (models_in([entry]) > 1)
        yield one_line(
            f"Broke: {entry.names[0]}{more} on {', '.join(entry.places)}: {entry.signature or entry.state}", 160
        )
    if broke[_MOST_NAMED:]:
        yield f"Broke: {counted(models_in(broke[_MOST_NAMED:]), 'more model')}, on the page"
    yield from (one_line(f"{limit.heading}: {limit.extent}.") for limit in _limits(history))
    yield f"{_headline(history)[1]}."


def _search_command(entry: ReleaseEntry) -> str:
    """Builds the failing model again, and looks for a way round."""
    case = entry.case
    assert case
    variant = ("--variant", case.variant) if case.variant != "default" else ()
    return trtrepro_command(
        "workaround",
        case.name,
        *variant,
        "--toolchain",
        entry.toolchain,
        "--target",
        "gpu" if entry.needs_gpu else entry.targets[0],
    )


def releases_page(history: History, cases_url: str = "") -> str:
    tone, headline = _headline(history)
    entries = [entry for release in history.releases for entry in release.entries]
    return framed(
        "releases.html",
        ["releases.css"],
        ["releases.js"],
        history=history,
        product=PRODUCT_NAMES[history.product],
        tone=tone,
        headline=headline,
        limits=list(_limits(history)),
        groups=[group for group in GROUPS if group.id in {"broke", "fixed", "fails", *map(_group_of, entries)}],
        has_several_exporters=len({form_parts(each.form)[1] for each in history.architectures}) > 1,
        targets=sorted(
            {target for entry in entries if not entry.needs_gpu for target in entry.targets},
            key=lambda name: (len(name), name),
        ),
        operators=sorted({operator for entry in entries for operator in entry.operators}),
        case_address=lambda name: cases_url and f"{cases_url.rstrip('/')}/{quote(name)}",
        grouped=grouped,
        models_in=models_in,
        tone_of=tone_of,
        search_command=_search_command,
    )
