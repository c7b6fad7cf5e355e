"""A list of cases, for the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from trtrepro.catalogue.listing import Indication, ListedCase, Listing
from trtrepro.core.text import trtrepro_command
from trtrepro.reports.messages import one_line
from trtrepro.suite.cases import shipped_cases
from trtrepro.suite.evidence import UNLISTED


def _toolchain(known: Indication) -> str:
    if known.source == "observed":
        return f"{known.product}-{'.'.join(known.versions.split('.')[:2])}"
    return known.product if known.versions == "*" else f"{known.product} {known.versions}"


def _summary(evidence: list[Indication]) -> str:
    """Each outcome with its toolchains. Targets are named only where the outcome does not hold for all that occur."""
    targets: dict[str, dict[str, dict[str, None]]] = {}
    for known in evidence:
        outcome = f"{known.stage}:{known.status}" if known.stage and known.status != "ok" else known.status
        if (known.stage, known.status) == ("build", "ok"):
            outcome = "builds"
        if (known.source, known.stage, known.status) == ("observed", "compare", "ok"):
            outcome = "runs, partly compared" if known.partly else "runs right"
        targets.setdefault(outcome, {}).setdefault(_toolchain(known), {}).update(dict.fromkeys(known.targets))
    built = (known for known in evidence if known.source == "observed" and not known.gpu_visible)
    every = {target for known in built for target in known.targets}

    def place(toolchain: str, own: dict[str, None]) -> str:
        return toolchain if not own or own.keys() == every else f"{toolchain} ({' '.join(own)})"

    return "; ".join(f"{outcome} on {', '.join(map(place, by, by.values()))}" for outcome, by in targets.items())


def _details(entry: ListedCase) -> Iterator[tuple[str, str]]:
    yield "tags", ", ".join(entry.tags)
    one_label = len(set(entry.labels.values())) == 1
    if one_label:
        yield "model", next(iter(entry.labels.values()))
    for variant, label in entry.labels.items():
        name = f"[{variant}] " if len(entry.labels) > 1 else ""
        if label and not one_label:
            yield "model", name + label
        for source in ("reported", "observed"):
            own = [known for known in entry.evidence if (known.variant, known.source) == (variant, source)]
            if built := [known for known in own if not known.gpu_visible]:
                yield source, name + _summary(built)
            if ran := [known for known in own if known.gpu_visible]:
                yield "ran", name + _summary(ran) + f", {UNLISTED}" * any(each.unlisted_gpu for each in ran)
    if entry.fault:
        yield "owner", f"{entry.fault.owner}. {entry.fault.why}"


def _run_command(roots: Sequence[Path]) -> str:
    """`run` takes the shipped cases by default, even where there is a ./cases."""
    own = [] if list(roots) == [shipped_cases()] else roots
    return trtrepro_command("run", *(word for root in own for word in ("--cases", root)), "-k", "NAME")


def listing_lines(listing: Listing, roots: Sequence[Path]) -> Iterator[str]:
    for entry in listing.cases:
        yield one_line(f"{entry.case}: {entry.title}")
        yield from (f"  {name + ':':10}{one_line(text, 1000)}" for name, text in _details(entry) if text)
    step = f"`{_run_command(roots)}` runs one" if listing.cases else "try fewer words or filters"
    yield f"{len(listing.cases)} of {listing.total} cases; {step}."
