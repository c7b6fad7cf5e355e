"""What a vendor asks first: the environment, whether the model is sound, and which versions fail."""

import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from trtrepro import __version__
from trtrepro.core.drivers import reference_driver
from trtrepro.core.errors import InputError, NotObserved
from trtrepro.core.job import CPU, Job
from trtrepro.core.manifest import Limits, ModelSource
from trtrepro.core.observation import Outcome, same_outcome
from trtrepro.core.result import Result
from trtrepro.core.versions import split_id
from trtrepro.graphs.validity import check
from trtrepro.graphs.weights import WeightStore
from trtrepro.runner.observe import observe
from trtrepro.suite.describe import blank_result
from trtrepro.suite.matrix import Cell
from trtrepro.suite.results import cells_of
from trtrepro.system.files import scratch_folder
from trtrepro.toolchains.registry import all_toolchains
from trtrepro.toolchains.support import why_unsupported
from trtrepro.workflows.bisect.files import results_about
from trtrepro.workflows.bisect.search import observe_versions
from trtrepro.workflows.bundle.description import Environment, VersionHistory

NOT_ONNX = "not run: the model is a script"
_REFERENCE_LIMITS = Limits(seconds=30)


def environment_of(job: Job) -> Environment:
    """Facts chosen one by one: no variable, path or host name is read."""
    release = platform.mac_ver()[0] or platform.release()
    with suppress(OSError):
        release = platform.freedesktop_os_release()["PRETTY_NAME"]
    return Environment(
        toolchain=job.toolchain.id,
        versions=job.toolchain.details,
        target=job.target.architecture,
        gpu=job.target.gpu_name,
        gpu_driver=job.target.driver_version,
        system=platform.system(),
        system_version=release,
        machine=platform.machine(),
        container=bool(job.toolchain.image)
        or any(Path(mark).exists() for mark in ("/.dockerenv", "/run/.containerenv")),
        trtrepro=__version__,
    )


def checker_result(job: Job) -> str:
    if job.model.kind != "onnx":
        return NOT_ONNX
    with scratch_folder() as folder:
        complaint = check(WeightStore(folder).load(job.model.path))[1]
    return f"onnx {version('onnx')}, full check: " + (f"fails: {complaint}" if complaint else "passes")


def runtime_result(job: Job) -> str:
    """On the CPU, with the same shapes and inputs."""
    if job.model.kind != "onnx":
        return NOT_ONNX
    driver = str(reference_driver("onnx"))
    able = [toolchain for toolchain in all_toolchains() if not why_unsupported(toolchain, CPU, driver)]
    if not able:
        return "not run: ONNX Runtime was not found"
    job = replace(job, toolchain=able[-1], target=CPU, driver=driver, options={}, limits=_REFERENCE_LIMITS)
    try:
        seen = observe(replace(job, verbose=False, run=replace(job.run, enabled=True, compare=False)))
    except (NotObserved, InputError) as error:
        return f"not run: {error}"
    if seen.status == "timeout":
        return f"{job.toolchain.id} on the CPU: not finished after {_REFERENCE_LIMITS.seconds:g} s"
    return f"{job.toolchain.id} on the CPU: " + (f"fails: {seen.cause or seen}" if seen.failed else "runs the model")


def _as_cell(cell: Cell, job: Job) -> Cell:
    if job.model.kind != "onnx":
        return cell
    source = ModelSource(file=str(job.model.path))
    own = replace(cell.variant, model=source, folder=job.folder, flags=job.flags, options=job.options, run=job.run)
    # The job's flags and run already hold the sizes and inputs, whose names a reduced or redacted model may have lost.
    return replace(cell, variant=replace(own, dims={}, inputs=None, manifest=None, expect=(), case_expect=()))


def recorded_outcomes(cell: Cell, others: Sequence[Result]) -> dict[str, Outcome]:
    """What results files say of the user's model on other versions of the product, in the same kind of place."""
    own, place = cell.toolchain, blank_result(cell).place
    about = cells_of(results_about(cell.variant, others), own.product)
    alike = [r for r in about if (r.place, r.driver) == (place, cell.driver) and r.is_evidence and r.outcome]
    if others and not alike:
        raise InputError(f"the results files hold no result of this model, with these flags and inputs, on {place}")
    return {result.toolchain: result.outcome for result in alike if result.outcome and result.toolchain != own.id}


def history_of(cell: Cell, job: Job, failure: Outcome, recorded: Mapping[str, Outcome]) -> VersionHistory:
    """Tries the attached model on every other installed version of the product. The rest are as `recorded`."""
    own, cell = job.toolchain, _as_cell(cell, job)
    others = [each for each in all_toolchains() if each.product == own.product and each.id != own.id]
    results = observe_versions([replace(cell, toolchain=each) for each in others])
    here = {own.id: failure} | {r.toolchain: r.outcome for r in results if r.outcome and r.verdict != "flaky"}
    tested = sorted((dict(recorded) | here).items(), key=lambda pair: split_id(pair[0]))
    earlier = [pair for pair in reversed(tested) if split_id(pair[0])[1] <= own.version]
    later = [pair for pair in tested if split_id(pair[0])[1] > own.version]
    good = {name for name, outcome in tested if not outcome.failed and outcome.got_past(failure.stage)}
    return VersionHistory(
        from_files=[name for name in recorded if name not in here],
        last_good=next((name for name, _ in earlier if name in good), None),
        first_bad=list(takewhile(lambda pair: same_outcome(pair[1], failure), earlier))[-1][0],
        fixed_in=next((name for name, _ in later if name in good), None),
        outcomes={name: str(outcome) for name, outcome in tested},
    )
