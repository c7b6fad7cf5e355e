from typing import Annotated

import typer

from trtrepro.cli import options


def command(
    context: typer.Context,
    subject: options.Subject,
    variant: options.VariantName = None,
    cases: options.Cases = None,
    toolchain: options.Toolchains = None,
    target: options.Targets = None,
    driver: options.Drivers = None,
    versions: Annotated[str, typer.Option(metavar="RANGE", help='Only these versions, such as ">=1.5".')] = "*",
    install: Annotated[
        bool | None, typer.Option("--install/--no-install", help="Also install and try the releases that are not here.")
    ] = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Find every version at which a model's outcome changes."""
    import msgspec

    from trtrepro.core.errors import ExitCode
    from trtrepro.reports.bisect_text import bisect_lines
    from trtrepro.suite.subjects import find_variants, with_time_limit
    from trtrepro.workflows.bisect import bisect
    from trtrepro.workflows.bisect_versions import versions_to_try

    variants = find_variants(subject, cases or (), options.model_flags(context), variant)
    variants = [with_time_limit(each, timeout) for each in variants]
    toolchains, missing = versions_to_try(variants, toolchain or (), versions, install)
    found = bisect(variants, toolchains, target or (), driver or (), missing)
    if as_json:
        typer.echo(msgspec.json.encode(found))
    else:
        print(*bisect_lines(found), sep="\n")
    raise typer.Exit(ExitCode.GOOD if found.compared else ExitCode.INCONCLUSIVE)
