"""The result of `trtrepro reduce`, for people and as JSON."""

import json
from pathlib import Path

import msgspec

from trtrepro.core.case import Variant
from trtrepro.core.caveats import unlisted_in
from trtrepro.core.job import Job
from trtrepro.core.manifest import ModelSource
from trtrepro.reports.messages import one_line
from trtrepro.suite.describe import rerun_command, short_path
from trtrepro.suite.matrix import Cell
from trtrepro.workflows.reduce.problem import describe
from trtrepro.workflows.reduce.reduction import Reduction

FORMAT = 1


def try_command(reduction: Reduction) -> str:
    job = reduction.job
    source = ModelSource(file=str(job.model.path))
    variant = Variant(case=job.model.path.stem, folder=job.folder, model=source, flags=job.flags, run=job.run)
    return rerun_command(Cell(variant=variant, toolchain=job.toolchain, target=job.target, driver=job.driver))


def _needs_case(job: Job) -> bool:
    return bool(job.options) or any(not spec.file for spec in job.run.inputs.values())


def _bundle_command(reduction: Reduction, case: Path | None) -> str:
    """The flags may have changed, and only a case keeps options and inputs that are not in files."""
    if case and _needs_case(reduction.job):
        return f"`trtrepro bundle` makes a report of the case {case.parent}."
    return try_command(reduction).replace("trtrepro try", "trtrepro bundle -o report.zip", 1)


def _input_files(reduction: Reduction) -> dict[str, str]:
    job = reduction.job
    return {name: str(job.folder / spec.file) for name, spec in job.run.inputs.items() if spec.file}


def reduction_text(reduction: Reduction, case: Path | None, hub: str = "") -> str:
    job = reduction.job
    before = describe(reduction.original_nodes, reduction.original_bytes)
    after = describe(reduction.nodes, reduction.bytes)
    state = "confirmed in a fresh process" if reduction.confirmation else "NOT confirmed: the search was cut short"
    needs_case = _needs_case(job) and not case
    details: list[tuple[str, str | None]] = [
        ("failure", f"{reduction.failure} on {job.toolchain.id}, {job.target.name}, {state}"),
        *(("note", label) for label in unlisted_in(reduction.failure.caveats)),
        ("from", hub),
        ("passes on", reduction.passes_on),
        ("note", "the same model builds in float16" if reduction.builds_in_float16 else ""),
        ("operators", ", ".join(job.model.operators)),
        ("flags", " ".join(job.flags) or "none needed"),
        *(("input", f"{name} = {file}") for name, file in _input_files(reduction).items()),
        ("limit", f"give --timeout {job.limits.seconds:g}" if reduction.failure.status == "timeout" else ""),
        ("invalid", reduction.complaint and f"as the input was: {reduction.complaint}"),
        ("note", "`try` takes no ranges of inputs and no options; --save-case keeps them" if needs_case else ""),
        ("case", str(case) if case else ""),
    ]
    return "\n".join(
        [
            f"{short_path(job.model.path)}: {after} (was {before}; {reduction.builds} builds)",
            *(f"  {name + ':':11}{one_line(text, 1500)}" for name, text in details if text),
            f"  {'reproduce:':11}{try_command(reduction)}",
            f"Next: {_bundle_command(reduction, case)}",
        ]
    )


def reduction_json(reduction: Reduction, case: Path | None, hub: str = "") -> str:
    job, failure = reduction.job, reduction.failure
    fields = {
        "format": FORMAT,
        "output": str(job.model.path),
        "model_sha256": job.model.sha256,
        "hub": hub,
        "toolchain": job.toolchain.id,
        "target": job.target.name,
        "driver": job.driver,
        "stage": failure.stage,
        "status": failure.status,
        "signature": failure.signature,
        "caveats": msgspec.to_builtins(failure.caveats),
        "confirmed": reduction.confirmation is not None,
        "passes_on": reduction.passes_on,
        "builds_in_float16": reduction.builds_in_float16,
        "valid": not reduction.complaint,
        "operators": job.model.operators,
        "flags": job.flags,
        "inputs": _input_files(reduction),
        "command": try_command(reduction),
        "case": case and str(case),
    }
    sizes = ("nodes", "bytes", "original_nodes", "original_bytes", "builds")
    return json.dumps(fields | {name: getattr(reduction, name) for name in sizes})
