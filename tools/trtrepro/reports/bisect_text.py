"""The answer of a bisection, for the terminal."""

from collections.abc import Iterator

from trtrepro.reports.messages import one_line, place
from trtrepro.workflows.bisect import Bisection


def bisect_lines(found: Bisection) -> Iterator[str]:
    for label in dict.fromkeys(f"{result.name}: {result.label}" for result in found.results if result.label):
        yield one_line(label)
    for result in found.results:
        yield one_line(f"{place(result)}: {'flaky' if result.verdict == 'flaky' else result.outcome or result.verdict}")
    for untested in found.untested:
        yield one_line(f"Not tested: {untested.toolchain}, {untested.reason}")
    several = len({result.key[1:2] + result.key[3:] for result in found.results}) > 1
    yield ""
    for each in found.transitions:
        where = f" [{each.variant}, {each.target}, {each.driver}]" if several else ""
        between = f", or in {', '.join(each.untested)}, which could not be tested" if each.untested else ""
        yield one_line(f"{each.before} -> {each.after}{where}: {each.change}{between}: {each.cause}", 800)
    if not found.compared:
        yield "Fewer than two versions could be tested; add more with --install or `trtrepro toolchains add`."
    elif not found.transitions:
        yield "The outcome is the same on every version tested; --install tries the other releases."
