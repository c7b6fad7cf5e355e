"""`trtrepro doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from trtrepro.cli import options

if TYPE_CHECKING:
    from trtrepro.workflows.doctor import Checkup


def command(as_json: options.Json = False) -> None:
    """Say what this machine can and cannot test. Exits 3 if nothing here reaches TensorRT."""
    import msgspec

    from trtrepro.core.errors import ExitCode
    from trtrepro.workflows.doctor import check_machine

    checkup = check_machine()
    print(msgspec.json.format(msgspec.json.encode(checkup)).decode() if as_json else "\n".join(_lines(checkup)))
    raise typer.Exit(ExitCode.GOOD if checkup.reaches_tensorrt else ExitCode.INCONCLUSIVE)


def _lines(checkup: "Checkup") -> Iterator[str]:
    yield "Machine: {system}, Python {python}\nHome:    {home} ({free} free)".format_map(checkup.machine)
    for gpu in checkup.gpus:
        driver = f", driver {gpu.driver_version}" if gpu.driver_version else ""
        yield f"GPU:     {len(gpu.gpus)} x {gpu.gpu_name} ({gpu.architecture}{driver}), target {gpu.name}"
    if not checkup.gpus:
        yield "GPU:     none"
    yield "\nCan test" if checkup.can else "\nCan test nothing"
    for ability in checkup.can:
        stages = "build and run" if ability.runs else "parse and build only"
        yield f"  {ability.driver} driver on {ability.target}, {stages}: {', '.join(ability.toolchains)}"
    for title, gaps in (("Cannot test", checkup.cannot), ("Problems", checkup.problems)):
        if gaps:
            yield f"\n{title}"
        for gap in gaps:
            yield f"  {gap.what}: {gap.why}\n    -> {gap.advice}"
