"""The answer of a bisection, for the terminal."""

from collections.abc import Iterator

from trtrepro.core.caveats import left_out, unlisted_in
from trtrepro.core.result import commits_in
from trtrepro.reports.messages import one_line, place
from trtrepro.workflows.bisect.search import Bisection


def bisect_lines(found: Bisection) -> Iterator[str]:
    for label in dict.fromkeys(f"{result.name}: {result.label}" for result in found.results if result.label):
        yield one_line(label)
    yield from map(one_line, commits_in(found.results))
    yield from unlisted_in(caveat for result in found.results for caveat in result.caveats)
    for result in found.results:
        yield one_line(f"{place(result)}: {'flaky' if result.verdict == 'flaky' else result.outcome or result.verdict}")
        yield from (f"  {one_line(str(gap))}" for gap in left_out(result.caveats).values())
    for untested in found.untested:
        yield one_line(f"Not tested: {untested.toolchain}, {untested.reason}")
    several = len({(result.variant, result.place, result.driver) for result in found.results}) > 1
    yield ""
    for each in found.transitions:
        where = f" [{each.variant}, {each.target}, {each.driver}]" if several else ""
        between = f", or in {', '.join(each.untested)}, which could not be tested" if each.untested else ""
        yield one_line(f"{each.before} -> {each.after}{where}: {each.change}{between}: {each.cause}", 800)
    if not found.compared:
        yield "Fewer than two versions could be tested alike; add more with --install or `trtrepro toolchains add`."
    elif not found.transitions:
        yield "The outcome is the same on every version tested; --install tries the other releases."
