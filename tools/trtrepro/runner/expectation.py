"""What each inference of a job should give, and how far rounding alone may move that."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trtrepro.core.caveats import Caveat, FixedTolerance, NotCompared
from trtrepro.core.drivers import reference_driver
from trtrepro.core.job import Job
from trtrepro.graphs.operators import MAYBE_RANDOM, random_outputs
from trtrepro.graphs.rounding import BITS
from trtrepro.graphs.validity import ONNX_ERRORS
from trtrepro.graphs.weights import WeightStore
from trtrepro.runner.comparison import is_stated
from trtrepro.runner.drivers import driver_named
from trtrepro.runner.inputs import Array, can_hold, is_float
from trtrepro.runner.noise import Noise, Ranked
from trtrepro.runner.reference import Arrays, flat_model, reference_runs
from trtrepro.runner.rounded import RoundedCopy, Runs
from trtrepro.system.files import scratch_folder

_LOWERED = {"bf16": "bfloat16", "fp16": "float16"}  # the coarser first


class Expectation(NamedTuple):
    values: Arrays
    noise: Mapping[str, Noise] = {}
    caveats: tuple[Caveat, ...] = ()


def _no_reference(job: Job) -> str | None:
    """Why the reference's outputs would say nothing about these."""
    if job.driver == reference_driver("torch") and job.target.sm is None:
        return "PyTorch on the CPU is itself the reference"
    driver = driver_named(job.driver)
    scaled = job.toolchain.product != "trt" or driver.calibrates(job) or "QuantizeLinear" in job.model.operators
    stated = job.run.atol is not None or job.run.rtol is not None
    if {"int8", "best"}.intersection(driver.lowered_precisions(job)) and not (scaled or stated):
        return "--int8 with no Q/DQ nodes is built with made-up scales"
    return None


def noise_between(true: Array, runs: Sequence[Array], bits: int) -> Noise:
    def moved(run: Array) -> Array:
        with np.errstate(invalid="ignore"):
            same = (run == true) | ((run != run) & (true != true))
            return np.asarray(np.where(same, 0, run.astype(np.float64) - true))

    # A run may give another shape, where a near tie decides how many values there are.
    return Noise([moved(run) if run.shape == true.shape else np.zeros(true.shape) for run in runs], bits)


def from_runs(job: Job, runs: Runs, copy: RoundedCopy) -> Expectation:
    def noise_of(name: str, bits: int) -> Noise:
        return noise_between(runs.true[name], [run[name] for run in runs.rounded], min(bits, copy.bits))

    values, noise = {}, {}
    for tensor in (tensor for tensor in job.model.outputs if tensor.name in runs.true):
        name, true = tensor.name, runs.true[tensor.name]
        with np.errstate(over="ignore"):
            values[name] = true.astype(tensor.dtype) if can_hold(tensor.dtype) and is_float(true.dtype) else true
        noise[name] = noise_of(name, BITS.get(tensor.dtype, 4))  # a float8 has 3 or 4
        noise[name] = noise[name]._replace(overflowed=runs.overflowed.get(name))
        if ranking := copy.rankings.get(name):
            scores = runs.true[ranking.scores].astype(np.float64)
            noise[name] = noise[name]._replace(ranked=Ranked(scores, noise_of(ranking.scores, 24), ranking.axis))
    return Expectation(values, noise)


def measured(
    job: Job, feeds: Sequence[Arrays], float32_as: str, tf32: bool, *, overflow: bool = True
) -> tuple[list[Expectation], str]:
    """With its noise, for each feed up to one that cannot be measured, and why that one cannot.

    Without `overflow`, values are rounded as in float16 but keep their range.
    """
    with scratch_folder() as folder:
        try:
            copy = RoundedCopy(job, folder, float32_as, tf32)
        except ONNX_ERRORS as error:
            return [], f"the model breaks ONNX's rules ({error})"
        groups, refusal = copy.with_noise(feeds, overflow=overflow)
    return [from_runs(job, group, copy) for group in groups], refusal


def _lowered(job: Job) -> Sequence[str]:
    return driver_named(job.driver).lowered_precisions(job) if job.target.sm is not None else ()


def arithmetic_of(job: Job) -> tuple[str, bool]:
    """The format to which the engine may lower float32, and whether it may use TF32."""
    allowed = ("fp16", "bf16") if "best" in _lowered(job) else _lowered(job)
    float32_as = next((name for flag, name in _LOWERED.items() if flag in allowed), "float32")
    return float32_as, job.target.sm is not None and driver_named(job.driver).may_use_tf32(job)


def _with_noise(job: Job, feeds: Sequence[Arrays]) -> tuple[list[Expectation], str]:
    if job.model.kind != "onnx":
        return [], "the model is a script"
    if set(_lowered(job)) - set(_LOWERED) and not any("Quantize" in operator for operator in job.model.operators):
        return [], "the compiler chooses how to quantize it"
    return measured(job, feeds, *arithmetic_of(job))


def _plain(job: Job, feeds: Sequence[Arrays], caveats: tuple[Caveat, ...]) -> list[Expectation]:
    runs, refusal = reference_runs(job, feeds) if feeds else ([], None)
    rest = [Expectation({}, {}, (NotCompared(str(refusal)),))] * (len(feeds) - len(runs))
    return [*(Expectation(values, {}, caveats) for values in runs), *rest]


def _random(job: Job) -> dict[str, str]:
    if not set(MAYBE_RANDOM).intersection(job.model.operators):
        return {}
    with scratch_folder() as folder:
        return random_outputs(flat_model(WeightStore(folder), job))


def _without(found: Expectation, random: Mapping[str, str]) -> Expectation:
    values = {name: array for name, array in found.values.items() if name not in random}
    why = f"{min(random.values())} gives other numbers in each runtime"
    return Expectation(values, found.noise, (*found.caveats, NotCompared(why, tuple(random) if values else ())))


def expectations(job: Job, feeds: Sequence[Arrays]) -> list[Expectation]:
    """One for each feed. Where nothing is known of an output, a caveat says why."""
    if why := _no_reference(job):
        return [Expectation({}, {}, (NotCompared(why),))] * len(feeds)
    if job.model.outputs and all(is_stated(tensor.name, job.run) for tensor in job.model.outputs):
        found = _plain(job, feeds, ())
        if not found[0].values:  # ONNX Runtime lacks many kernels for narrow floats, which the widened copy avoids
            widened = _with_noise(job, feeds)[0]
            found[: len(widened)] = widened
    else:
        found, why = _with_noise(job, feeds)
        is_stated_for_all = job.run.atol is not None or job.run.rtol is not None
        found += _plain(job, feeds[len(found) :], () if is_stated_for_all else (FixedTolerance(why),))
    return [_without(each, random) for each in found] if (random := _random(job)) else found


def usual_first(job: Job, feeds: Sequence[Arrays], stored: Arrays) -> list[Expectation]:
    """The same, with the `stored` outputs in place of the reference's for the first feed."""
    names = [tensor.name for tensor in job.model.outputs]
    if not stored:
        return expectations(job, feeds)
    if stored.keys() >= set(names) and names and all(is_stated(name, job.run) for name in stored):
        return [Expectation(stored), *(expectations(job, feeds[1:]) if feeds[1:] else ())]
    first, *others = expectations(job, feeds)
    noise = {n: each for n, each in first.noise.items() if n not in stored or stored[n].shape == each.runs[0].shape}
    rest = tuple(name for name in names if name not in stored)
    caveats = [replace(c, outputs=c.outputs or rest) if isinstance(c, NotCompared) else c for c in first.caveats]
    kept = tuple(caveat for caveat in caveats if not isinstance(caveat, NotCompared) or caveat.outputs or not names)
    return [Expectation(first.values | stored, noise, kept), *others]
