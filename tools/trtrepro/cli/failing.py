"""What `reduce`, `workaround` and `bundle` share: checking `-o`, and finding the failure that the options name."""

import os
from pathlib import Path

import typer

from trtrepro.cli import options
from trtrepro.core.errors import InputError
from trtrepro.workflows.failure import Failure, find_failure


def check_output(output: Path, suffix: str) -> None:
    """Before the work, whose result would be lost with nowhere to go."""
    if output.is_dir() or output.suffix.lower() != suffix:
        why = "this is a folder" if output.is_dir() else f"not a {suffix}"
        raise InputError(f"-o {output}: {why}; name a file that ends in {suffix}")
    folder = next(parent for parent in output.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        why = "cannot be written to" if folder.is_dir() else "is not a folder"
        raise InputError(f"-o {output}: {folder} {why}; choose another place")


def failure_of(
    context: typer.Context,
    subject: str,
    variant: options.VariantName,
    cases: options.Cases,
    toolchain: options.Toolchains,
    target: options.Targets,
    driver: options.Drivers,
    timeout: options.Timeout,
) -> Failure:
    return find_failure(
        subject,
        cases=cases or (),
        flags=options.model_flags(context),
        variant=variant,
        toolchains=toolchain or (),
        targets=target or (),
        drivers=driver or (),
        timeout=timeout,
    )
