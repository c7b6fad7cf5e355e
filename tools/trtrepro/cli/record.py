from pathlib import Path
from typing import Annotated

import typer

from trtrepro.cli import options


def command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[CASE]...", help="Default: all cases.")] = None,
    keyword: Annotated[str, typer.Option("-k", metavar="WORD", help="Only cases whose name holds WORD.")] = "",
    cases: options.Cases = None,
    toolchain: options.Toolchains = None,
    target: options.Targets = None,
    driver: options.Drivers = None,
    results: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Record this results file instead of running.")
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Run cases and write what they did to observed.jsonl beside each."""
    from trtrepro.core.errors import ExitCode, InputError
    from trtrepro.reports.messages import one_line, place
    from trtrepro.suite.results import read_results
    from trtrepro.suite.selection import select
    from trtrepro.suite.subjects import find_variants, gather_variants
    from trtrepro.workflows.record import is_evidence, record, record_results

    variants = [variant for name in dict.fromkeys(names or ()) for variant in find_variants(name, cases or ())]
    variants = [v for v in variants or gather_variants((), cases or (), ()) if keyword.lower() in v.case.lower()]
    if not variants:
        raise InputError(f"no case has {keyword!r} in its name")
    if not all(variant.manifest for variant in variants):
        raise InputError("evidence is recorded beside a case; make one with `trtrepro new NAME --model FILE`")
    if results:
        done = record_results(variants, read_results(results))
    else:
        done = record(variants, select(toolchain or (), target or (), driver or ()), jobs)
    cells, changed = [], 0
    for case in done:
        cells += case.results
        changed += case.changed
        if case.changed:
            print(one_line(f"{case.case}: {case.changed} new or changed"))
    troubled = [cell for cell in cells if cell.verdict in ("blocked", "flaky")]
    for cell in troubled:
        print(one_line(f"not recorded, {cell.verdict}: {place(cell)}: {cell.reason}"))
    observed = sum(map(is_evidence, cells))
    skipped = len(cells) - observed - len(troubled)
    print(f"{observed} cells observed, {changed} new or changed; {skipped} unsupported or unavailable")
    if troubled or not observed:
        raise typer.Exit(ExitCode.INCONCLUSIVE)
