"""The compare stage, which is the same for every driver."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from trtrepro.core.caveats import Caveat, NotCompared
from trtrepro.core.errors import InputError, Unsupported, suggest
from trtrepro.core.job import Job
from trtrepro.runner.arrays import read_buffers, same_arrays, stored_outputs
from trtrepro.runner.comparison import Mismatch, compare_outputs, default_tolerance, is_stated, worst_of
from trtrepro.runner.expectation import Expectation, arithmetic_of, usual_first
from trtrepro.runner.inputs import is_float
from trtrepro.runner.noise import is_drowned
from trtrepro.runner.reference import Arrays, reference_outputs
from trtrepro.runner.ties import with_ties
from trtrepro.runner.trace import Trace

_FEW = 8  # fewer values may all be near zero by chance, in one inference


def _gaps(job: Job, found: Expectation) -> Iterator[Caveat]:
    yield from found.caveats
    said = [caveat.outputs for caveat in found.caveats if isinstance(caveat, NotCompared)]
    for name in (tensor.name for tensor in job.model.outputs if () not in said):
        if name not in found.values and not any(name in outputs for outputs in said):
            yield NotCompared("not a tensor of numbers", (name,))
        elif name in found.values and found.values[name].size and np.isnan(found.values[name].astype(float)).all():
            yield NotCompared("on these inputs all of its values are NaN", (name,))


def _drowned(job: Job, expected: Sequence[Expectation]) -> Iterator[Caveat]:
    def is_lost(name: str, found: Expectation) -> bool:
        if name not in found.noise or name not in found.values or not is_float(found.values[name].dtype):
            return False
        return is_drowned(found.values[name].astype(np.float64), found.noise[name])

    for name in (name for name in expected[0].values if not is_stated(name, job.run)):
        lost = [each.values[name].size for each in expected if is_lost(name, each)]
        if len(lost) == len(expected) or max(lost, default=0) >= _FEW:
            yield NotCompared("rounding alone moves its values so far that zeros would pass; give --atol", (name,))


def _judged(
    job: Job, feed: Arrays, given: Arrays, wanted: Expectation, rounding: float
) -> tuple[Mismatch | None, list[Caveat]]:
    def compare(actual: Arrays, expected: Expectation) -> Mismatch | None:
        return compare_outputs(actual, expected.values, job.run, default_tolerance(job), rounding, expected.noise)

    return with_ties(job, feed, given, wanted, compare, arithmetic_of(job))


def _compare(job: Job, trace: Trace) -> Trace:
    outputs = trace.outputs or ()
    for name in job.run.outputs if job.model.kind != "onnx" else ():
        if name not in (actual := [buffer.name for buffer in outputs]):
            raise InputError(f"run.outputs: {name!r} is not one of the model's outputs; {suggest(name, actual)}")
    feeds = [read_buffers(trace.inputs, index) for index, name in enumerate(trace.inferences) if name != "again"]
    expected = usual_first(job, feeds, stored_outputs(job))
    if job.model.kind != "onnx" and outputs and all(buffer.name in expected[0].values for buffer in outputs):
        # Only now are a script's outputs known, and so that the stored ones leave none out.
        kept = tuple(each for each in expected[0].caveats if not isinstance(each, NotCompared))
        expected[0] = expected[0]._replace(caveats=kept)
    unread = {name for each in trace.caveats if isinstance(each, NotCompared) for name in each.outputs}
    caveats = dict.fromkeys(caveat for each in expected for caveat in _gaps(job, each))
    expected = [each._replace(values={n: v for n, v in each.values.items() if n not in unread}) for each in expected]
    found: list[Mismatch] = []
    rounds = zip(trace.inferences, [*feeds, feeds[0]], [*expected, expected[0]], strict=False)
    for index, (inference, feed, wanted) in enumerate(rounds):
        given = read_buffers(outputs, index)
        if inference == "again" and same_arrays(given, read_buffers(outputs)):
            continue  # judged already, and a search for ties is costly
        mismatch, ties = _judged(job, feed, given, wanted, trace.rounding)
        caveats |= dict.fromkeys(ties)
        if mismatch and not (found and inference == "again"):
            deviations = tuple(replace(each, inference=inference) for each in mismatch.deviations)
            found.append(mismatch._replace(deviations=deviations))
    caveats |= dict.fromkeys(() if found else _drowned(job, expected))
    trace = replace(trace.noting(*caveats), stage="compare" if any(each.values for each in expected) else "run")
    if (worst := worst_of(found)) is None:
        return trace
    trace = replace(trace, deviations=worst.deviations, inference=trace.inferences.index(worst.deviations[0].inference))
    return replace(trace, status="mismatch", signature=worst.signature, cause=worst.cause)


def _blame_inputs(job: Job, trace: Trace) -> Trace:
    """A run that fails on inputs which we made up, and which the reference refuses too, is not a finding."""
    inputs = read_buffers(trace.inputs, trace.inference)
    stretched = trace.inferences[trace.inference] in ("smallest", "largest")
    made_up = [name for name in inputs if stretched or name not in job.run.inputs]
    if job.model.kind != "onnx" or not made_up:
        return trace
    try:
        reference_outputs(job, inputs)
    except Unsupported as error:
        if error.stage == "run":
            advice = f"give run.inputs or shape flags for {', '.join(made_up)}"
            return replace(trace, unsupported=f"the made-up inputs do not suit the model; {advice}: {error}")
    return trace


def check_outputs(job: Job, trace: Trace) -> Trace:
    """Takes a trace that reached the run stage, while its files still exist."""
    if trace.status != "ok":
        return trace if trace.exit.stopped else _blame_inputs(job, trace)
    if trace.outputs is None or not job.run.compare:
        return trace
    return _compare(job, trace)
