"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

Cases = Annotated[
    list[Path] | None,
    typer.Option("--cases", metavar="DIR", help="A folder of cases. Default: ./cases, else the shipped cases."),
]
Toolchains = Annotated[
    list[str] | None, typer.Option("--toolchain", metavar="T", help="A toolchain id or prefix, such as rtx-1.6.")
]
Targets = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="S", help="An architecture such as sm86, or a GPU. Default: each GPU, else sm86."),
]
Drivers = Annotated[
    list[str] | None, typer.Option("--driver", metavar="D", help="A way in, such as python, trtexec or ort-cpu.")
]
Subject = Annotated[str, typer.Argument(metavar="CASE|MODEL", help="A case's name or folder, or an ONNX file.")]
VariantName = Annotated[str | None, typer.Option("--variant", metavar="NAME", help="A variant of the case.")]
Timeout = Annotated[
    float | None, typer.Option("--timeout", metavar="SECONDS", min=0.001, help="The time limit of one build.")
]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", "-n", metavar="N", min=1, help="Builds to run at once.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def model_flags(context: typer.Context) -> list[str]:
    """The trtexec flags that followed `--`."""
    flags: list[str] = context.obj or []
    return flags
