from pathlib import Path
from typing import Annotated

import typer

from trtrepro.cli import options


def command(
    context: typer.Context,
    subject: options.Subject,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.onnx", help="Where to write the result.")],
    toolchain: options.Toolchains = None,
    target: options.Targets = None,
    driver: options.Drivers = None,
    variant: options.VariantName = None,
    cases: options.Cases = None,
    passes_on: Annotated[
        str | None,
        typer.Option(
            "--passes-on",
            metavar="T",
            help="A toolchain on which every step must pass, or none. Default: the last earlier one that passes.",
        ),
    ] = None,
    save_case: Annotated[
        str | None, typer.Option("--save-case", metavar="NAME", help="Also save the result as a new case.")
    ] = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Shrink a failing model, keeping its failure.

    trtexec flags follow `--`.
    """
    from trtrepro.catalogue.new_case import free_folder
    from trtrepro.cli.failing import failure_of
    from trtrepro.reports.reduction import reduction_json, reduction_text
    from trtrepro.system.files import check_output
    from trtrepro.toolchains.registry import select_toolchains
    from trtrepro.workflows.reduce.reduction import PassesOn, Unfinished, reduce_job
    from trtrepro.workflows.reduce.reduction import save_case as write_case

    check_output(output, [".onnx"])
    cases_dir = cases[0] if cases else Path("cases")
    if save_case is not None:
        free_folder(save_case, cases_dir)
    passing: PassesOn = "none" if passes_on == "none" else select_toolchains([passes_on])[-1] if passes_on else None
    failure = failure_of(context, subject, variant, cases, toolchain, target, driver, timeout)
    render = reduction_json if as_json else reduction_text
    try:
        reduction = reduce_job(failure.job, failure.observation, output, passes_on=passing)
    except Unfinished as error:
        print(render(error.reduction, None, failure.hub))
        if error.interrupted:
            raise KeyboardInterrupt from None
        raise
    origin = failure.hub or failure.cell.variant.case
    case = None if save_case is None else write_case(reduction, save_case, cases_dir, origin)
    print(render(reduction, case, failure.hub))
