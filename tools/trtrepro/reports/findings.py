"""What a report opens with: the answer, and the cells behind it, grouped by cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from trtrepro.core.caveats import unlisted_in
from trtrepro.core.drivers import unless_usual
from trtrepro.core.errors import ExitCode
from trtrepro.core.observation import reaches
from trtrepro.core.result import Result, commits_in
from trtrepro.core.text import counted
from trtrepro.core.words import VERDICTS, Verdict
from trtrepro.reports.gate_sections import Tone, assumed_in, sections_of
from trtrepro.reports.limits import Limit, limits_of_gate, limits_of_run
from trtrepro.reports.steps import Step, steps_of
from trtrepro.reports.terminal import toolchain_order
from trtrepro.suite.changes import Comparison
from trtrepro.workflows.gate.answer import Gate
from trtrepro.workflows.merge import Merged

_GATE_TONES: dict[int, Tone] = {ExitCode.GOOD: "good", ExitCode.FINDING: "bad"}
# A section's heading, tone and verdicts.
_AGAINST_EVIDENCE: tuple[tuple[str, Tone, tuple[Verdict, ...]], ...] = (
    ("Regressed", "bad", ("regressed",)),
    ("Changed", "bad", ("changed",)),
    ("Could not be tested", "unknown", ("blocked", "flaky", "unavailable")),
    ("Untriaged", "unknown", ("untriaged",)),
    ("Fixed", "good", ("fixed",)),
)


class CellFinding(Struct, frozen=True):
    name: str
    cause: str
    mark: str  # the word that the grid shows on the cell
    result: Result | None
    remarks: tuple[str, ...] = ()
    before: Result | None = None  # the same cell on the version that it is held against


class Section(Struct, frozen=True):
    heading: str
    tone: Tone
    findings: list[CellFinding]

    def by_cause(self) -> list[tuple[str, list[list[CellFinding]]]]:
        """The commonest cause first, and under it the cells of each variant together."""
        causes: dict[str, dict[str, list[CellFinding]]] = defaultdict(lambda: defaultdict(list))
        for finding in self.findings:
            causes[finding.cause][finding.name].append(finding)
        return sorted(((cause, list(named.values())) for cause, named in causes.items()), key=lambda g: -len(g[1]))


class Opening(Struct, frozen=True, kw_only=True):
    title: str
    headline: str
    tone: Tone
    reach: Sequence[str]  # how far the cells that were ok got
    tally: str
    limits: Sequence[Limit]
    holes: Sequence[str]
    notes: Sequence[str] = ()
    sections: list[Section]
    is_gate: bool = False
    names_toolchains: bool  # whether a finding must say which toolchain it is about

    def place(self, finding: CellFinding) -> str:
        if not (result := finding.result):
            return ""
        driver = unless_usual(result.driver)
        return " ".join(filter(None, (result.toolchain if self.names_toolchains else "", result.target, driver)))


def _compared(heading: str, tone: Tone, comparisons: Iterable[Comparison], mark: str) -> Section:
    def finding(found: Comparison) -> CellFinding:
        remarks = tuple(filter(None, (*map(str, found.growth), found.waiver)))
        return CellFinding(
            found.name, found.cause, mark, found.after or found.before, remarks, found.after and found.before
        )

    return Section(heading, tone, list(map(finding, comparisons)))


def _of_gate(gate: Gate, holes: Sequence[str]) -> Opening:
    missing = [found for found in gate.inconclusive if not found.results]
    sections = [
        _compared(each.heading, each.tone, (found for found in each.comparisons if found not in missing), each.mark)
        for each in sections_of(gate)
    ]
    assumed = [CellFinding(name, text, "", None) for text, names in assumed_in(gate).items() for name in names]
    sections.append(Section("Assumed", "plain", assumed))
    return Opening(
        title=f"Can we move from {gate.before} to {gate.after}?",
        headline=gate.answer,
        tone="unknown" if holes and not gate.exit_code else _GATE_TONES.get(gate.exit_code, "unknown"),
        reach=gate.reach,
        tally=f"Unchanged: {gate.still_ok:,} ok, {gate.still_failing:,} failing the same way",
        limits=limits_of_gate(gate),
        holes=list(dict.fromkeys([*(found.cause for found in missing), *holes])),
        notes=gate.notes,
        sections=[section for section in sections if section.findings],
        is_gate=True,
        names_toolchains=False,
    )


def _by_verdict(
    heading: str, tone: Tone, verdicts: Sequence[Verdict], results: Sequence[Result], steps: Sequence[Step]
) -> Section:
    earlier = {found.results[0].key: found.before for step in steps for found in step.comparisons}

    def cause(result: Result) -> str:
        if result.verdict == "fixed":
            return f"expected {result.evidence}"
        return f"{result.verdict}: {result.reason}" if result.reason else str(result.outcome)

    chosen = (result for result in results if result.verdict in verdicts)
    return Section(heading, tone, [CellFinding(r.name, cause(r), r.verdict, r, (), earlier.get(r.key)) for r in chosen])


def _is_news(found: Comparison) -> bool:
    """Such a cell is already listed under its verdict."""
    return found.results[0].verdict in ("regressed", "changed", "fixed")


def _broken_by_upgrade(step: Step) -> Section:
    """A failure that the evidence expects is no surprise, but whoever upgrades still meets it."""
    broken = (found for found in step.comparisons if found.change == "regressed" and not _is_news(found))
    return _compared(f"Broke from {step.old} to {step.new}", "bad", broken, "broke")


def _fixed_by_upgrade(step: Step) -> Section:
    fixed = (found for found in step.comparisons if found.change == "fixed" and not _is_news(found))
    return _compared(f"Fixed from {step.old} to {step.new}", "good", fixed, "fixed")


def _headline(results: Sequence[Result], holes: Sequence[str], broken: int) -> tuple[Tone, str]:
    counts = Counter(result.verdict for result in results)
    observed = sum(result.status is not None for result in results)
    wrong = sum(result.verdict == "fixed" and result.fails for result in results)
    untested = counts["blocked"] + counts["flaky"] + counts["unavailable"]
    news = [(counts["regressed"], "regressed"), (counts["changed"], "changed"), (wrong, "passed against the evidence")]
    bad = [f"{counted(number, 'cell')} {what}" for number, what in news if number]
    doubts = [f"{untested:,} could not be tested"] * bool(untested) + ["planned cells are missing"] * bool(holes)
    steps = [f"{counted(broken, 'cell')} broke between versions"] * bool(broken)
    if untriaged := counts["untriaged"]:  # with no evidence, "no regression" is not known
        steps.append(f"{untriaged:,} of {counted(observed, 'cell')} failed, untriaged")
    if bad:
        return "bad", "; ".join(bad + steps + doubts)
    if not observed:
        return "unknown", "Not known: no cell was observed"
    if steps or doubts:
        return "unknown", "; ".join([*(steps or [f"No regression in {counted(observed, 'cell')} observed"]), *doubts])
    return "good", f"No regression in {counted(observed, 'cell')}"


def _of_run(results: Sequence[Result], holes: Sequence[str]) -> Opening:
    steps = list(steps_of(results))
    sections = [_by_verdict(*section, results, steps) for section in _AGAINST_EVIDENCE]
    sections[2:2] = broken = list(map(_broken_by_upgrade, steps))
    sections += map(_fixed_by_upgrade, steps)
    sections.append(_by_verdict("Does not apply here", "plain", ("unsupported",), results, ()))
    tone, headline = _headline(results, holes, sum(len(section.findings) for section in broken))
    toolchains = sorted({result.toolchain for result in results} - {""}, key=toolchain_order)
    counts = Counter(result.verdict for result in results)
    cases = {result.case for result in results if result.toolchain}
    return Opening(
        title=f"{counted(len(cases), 'case')} on {', '.join(toolchains) or 'nothing'}",
        headline=headline,
        tone=tone,
        reach=reaches(result.outcome for result in results),
        tally="Verdicts: " + (", ".join(f"{counts[word]:,} {word}" for word in VERDICTS if counts[word]) or "none"),
        limits=limits_of_run(results),
        holes=holes,
        notes=[*unlisted_in(caveat for result in results for caveat in result.caveats), *commits_in(results)],
        sections=[section for section in sections if section.findings],
        names_toolchains=len(toolchains) > 1,
    )


def opening_of(merged: Merged) -> Opening:
    if merged.gate:
        return _of_gate(merged.gate, merged.holes)
    return _of_run(sorted(merged.results, key=lambda result: result.key), merged.holes)
