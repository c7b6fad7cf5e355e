"""The answer of `trtrepro workaround`, for people and as JSON."""

import json
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from trtrepro.core.caveats import GuessedShapes, left_out, unlisted_in
from trtrepro.core.job import Target
from trtrepro.core.manifest import ModelSource
from trtrepro.reports.messages import one_line
from trtrepro.suite.describe import rerun_command
from trtrepro.workflows.workaround.attempts import Attempt
from trtrepro.workflows.workaround.goal import Obstacle
from trtrepro.workflows.workaround.ranking import Workarounds

FORMAT = 1
_NOT_OFFERED = {"unchecked": "builds, but could NOT be checked", "differs": "builds, but computes something else"}


def _command(answer: Workarounds, attempt: Attempt) -> str | None:
    """None for a rewrite that was not saved, and for a script with other flags: those go in its manifest."""
    cell, job = replace(answer.failure.cell, toolchain=attempt.job.toolchain), attempt.job
    cell = cell if cell.target in attempt.targets else replace(cell, target=attempt.targets[0])
    variant = cell.variant
    if attempt.kind == "rewrite" and attempt is not answer.written:
        return None
    if job.model.kind != "onnx":
        return rerun_command(cell) if attempt.kind == "version" else None
    if attempt.kind == "version" and not variant.manifest:
        return rerun_command(cell)
    original = variant.folder / variant.model.file if variant.model.file else job.model.path
    source = ModelSource(file=str(answer.output if attempt is answer.written else original))
    lone = replace(variant, manifest=None, project=None, dims={}, model=source, flags=job.flags, run=job.run)
    return rerun_command(replace(cell, variant=lone))


def _names(targets: Iterable[Target]) -> list[str]:
    return [target.name for target in sorted(targets, key=lambda target: target.sm or 0)]


def _by_target(faults: Iterable[Obstacle]) -> Iterator[str]:
    places: dict[str, list[Target]] = {}
    for fault in faults:
        places.setdefault(fault.detail, []).append(fault.target)
    yield from (f"on {', '.join(_names(targets))}: {detail}" for detail, targets in places.items())


def _caveats(answer: Workarounds) -> list[str]:
    """What every result from those targets is subject to."""
    results = [*answer.before.values(), *(attempt.seen for attempt in answer.workarounds)]
    caveats = [caveat for seen in results if seen for caveat in seen.caveats]
    own = answer.failure.observation.caveats
    passes = (attempt.seen for attempt in answer.workarounds if attempt.seen and attempt.seen.partly)
    gaps = left_out(caveat for seen in passes for caveat in seen.caveats).values()
    return [*unlisted_in(caveats), *map(str, gaps), *(str(each) for each in own if isinstance(each, GuessedShapes))]


def _offer(answer: Workarounds, number: int, attempt: Attempt) -> Iterator[str]:
    yield one_line(f"{number}. {attempt.kind} {attempt.name}: {attempt.description}", 1000)
    where = f" on {', '.join(_names(attempt.targets))}" * (len(answer.before) > 1)
    only = " ONLY" * (len(attempt.targets) < len(answer.before))
    part = f" on {', '.join(_names(attempt.confirmed))}" * (len(attempt.confirmed) < len(attempt.targets))
    again = f", confirmed in a fresh process{part}" * bool(attempt.confirmed)
    details = [
        ("result", f"{attempt.seen}{where}{only}{again}"),
        ("verified", f"the same outputs in {attempt.detail}") if attempt.compared else ("checked", attempt.detail),
        *(("keeps", text) for text in _by_target(attempt.advisories)),
        *(("narrows", limit) for limit in attempt.limits),
        ("saved", attempt is answer.written and str(answer.output)),
    ]
    yield from (f"   {name + ':':10}{one_line(text, 1000)}" for name, text in details if text)
    if command := _command(answer, attempt):
        yield f"   {'build:':10}{one_line(command, len(command))}"


def _ending(answer: Workarounds) -> Iterator[str]:
    has_rewrite = any(attempt.kind == "rewrite" for attempt in answer.workarounds)
    for steps in dict.fromkeys(each.steps for each in answer.remaining):
        after = f", after {' + '.join(steps)}," * bool(steps)
        for text in _by_target(each.fault for each in answer.remaining if each.steps == steps):
            yield one_line(f"Not removed{after} {text}", 1000)
    yield from (one_line(f"Not tested on {name}: {why}") for name, why in answer.untested.items())
    if answer.output and not answer.written:
        yield f"No verified rewrite, so {answer.output} was not written."
    if not answer.workarounds:
        yield "No workaround found. `trtrepro bisect --install` tries more versions; `trtrepro bundle` makes a report."
    elif has_rewrite and not answer.output:
        yield "Run again with -o FILE.onnx to save the first rewrite."


def workaround_lines(answer: Workarounds) -> Iterator[str]:
    cell = answer.failure.cell
    yield one_line(f"{cell.id}: {answer.failure.observation}")
    others = {name: seen for name, seen in answer.before.items() if seen and name != cell.target.name}
    yield from (one_line(f"On {name}: {seen}") for name, seen in others.items())
    yield from (one_line(f"Advisory {text}") for text in _by_target(answer.advisories))
    yield from (one_line(f"Note: {text}") for text in _caveats(answer))
    if label := cell.variant.model.label or answer.failure.hub:
        yield f"Model: {label}"
    if answer.documented:
        yield one_line(f"Documented in the case, not tested here: {answer.documented}", 2000)
    yield ""
    for number, attempt in enumerate(answer.workarounds, 1):
        yield from _offer(answer, number, attempt)
    for attempt in (attempt for attempt in answer.others if attempt.result in _NOT_OFFERED):
        yield one_line(f"Not offered: {attempt.name} {_NOT_OFFERED[attempt.result]}: {attempt.detail}", 800)
    versions = (attempt for attempt in answer.others if attempt.kind == "version")
    wrong = {attempt.name: attempt.detail for attempt in versions if attempt.fault and attempt.fault.advisory}
    yield from (one_line(f"Not advised: {name} has {detail}") for name, detail in wrong.items())
    for result, heading in (("fails", "Did not help"), ("skipped", "Not honoured or not testable")):
        if names := [
            attempt.name for attempt in answer.others if attempt.result == result and attempt.name not in wrong
        ]:
            yield one_line(f"{heading} ({len(names)}): {', '.join(names)}", 600)
    yield from _ending(answer)


def _fault_fields(fault: Obstacle) -> dict[str, object]:
    failure, advisory = fault.failure, fault.advisory
    return {
        "target": fault.target.name,
        "detail": fault.detail,
        "signature": failure and failure.signature,
        "advisory": advisory and advisory.case,
        "nodes": advisory.nodes if advisory else (),
    }


def _fields(attempt: Attempt) -> dict[str, object]:
    return {
        "kind": attempt.kind,
        "steps": attempt.steps,
        "description": attempt.description,
        "result": attempt.result,
        "detail": attempt.detail,
        "verified": attempt.compared and attempt.result == "works",
        "confirmed": bool(attempt.confirmed),
        "narrows": attempt.limits,
        "toolchain": attempt.job.toolchain.id,
        "flags": attempt.job.flags,
        "stage": attempt.seen and attempt.seen.stage,
        "targets": _names(attempt.targets),
        "advisories": list(map(_fault_fields, attempt.advisories)),
    }


def workaround_json(answer: Workarounds) -> str:
    cell, seen = answer.failure.cell, answer.failure.observation
    fields = {
        "format": FORMAT,
        **dict(zip(("case", "variant", "toolchain", "target", "driver"), cell.key, strict=True)),
        "label": cell.variant.model.label,
        "hub": answer.failure.hub,
        "stage": seen.stage,
        "status": seen.status,
        "signature": seen.signature,
        "documented": answer.documented,
        "targets": {name: each and str(each) for name, each in answer.before.items()},
        "untested": answer.untested,
        "advisories": list(map(_fault_fields, answer.advisories)),
        "remaining": [_fault_fields(fault) | {"after": steps} for fault, steps in answer.remaining],
        "notes": _caveats(answer),
        "output": answer.written and str(answer.output),
        "workarounds": [_fields(attempt) | {"command": _command(answer, attempt)} for attempt in answer.workarounds],
        "rejected": list(map(_fields, answer.others)),
    }
    return json.dumps(fields)
