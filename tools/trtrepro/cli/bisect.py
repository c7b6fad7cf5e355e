from pathlib import Path
from typing import Annotated

import typer

from trtrepro.cli import options


def command(
    context: typer.Context,
    subjects: Annotated[
        list[str] | None,
        typer.Argument(metavar="CASE|MODEL [RESULTS]...", help="A case or an ONNX file, or results files, or both."),
    ] = None,
    results: options.ResultsFiles = None,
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
    """Find the versions that broke or fixed a model.

    With results files, one for each release, nothing is built: the versions are those in the files.
    """
    import msgspec

    from trtrepro.core.errors import ExitCode, InputError
    from trtrepro.reports.bisect_text import bisect_lines
    from trtrepro.suite.overrides import Overrides, overridden
    from trtrepro.suite.subjects import UnknownSubject, find_variants
    from trtrepro.workflows.bisect.files import bisect_files, holds
    from trtrepro.workflows.bisect.search import bisect
    from trtrepro.workflows.bisect.versions import versions_to_try

    files = [*(Path(word) for word in subjects or () if word.lower().endswith((".jsonl", ".json"))), *(results or ())]
    named = [word for word in subjects or () if Path(word) not in files]
    if len(named) > 1 or not (named or files):
        raise InputError("give one case or model, results files that end in .jsonl, or both")
    flags = options.model_flags(context)
    try:
        variants, name = [each for word in named for each in find_variants(word, cases or (), flags, variant)], ""
    except UnknownSubject:
        if not holds(files, named[0]):
            raise
        variants, name = [], named[0]
    if not variants and (flags or options.overrides(context) != Overrides()):
        raise InputError(
            "results files are already judged; flags, inputs and tolerances need the model, to pick its lines"
        )
    variants = overridden(variants, options.overrides(context))
    if files:
        found = bisect_files(files, variants, toolchain or (), target or (), driver or (), versions, name, variant)
    else:
        toolchains, missing = versions_to_try(variants, toolchain or (), versions, install)
        found = bisect(variants, toolchains, target or (), driver or (), missing)
    if as_json:
        typer.echo(msgspec.json.encode(found))
    else:
        print(*bisect_lines(found), sep="\n")
    raise typer.Exit(ExitCode.GOOD if found.compared else ExitCode.INCONCLUSIVE)
