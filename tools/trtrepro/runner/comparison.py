"""Whether a run's outputs are the expected ones."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from trtrepro.core.job import Job
from trtrepro.core.manifest import Output, Run
from trtrepro.core.observation import Deviation
from trtrepro.runner.drivers import driver_named
from trtrepro.runner.inputs import Array, is_float
from trtrepro.runner.noise import LIMIT, Noise, bounds_of, excess, is_overflow, outranked, tipped, unsettled

# Relative error allowed where no noise can be measured. TF32 is TensorRT's default for float32.
TOLERANCES = {"float32": 1e-4, "tf32": 5e-3, "float16": 3e-2, "bfloat16": 1e-1, "quantized": 2.5e-1}
_LEAST_SCALE = 1e-2  # for an output that cancels out to rounding noise

_BEYOND_NOISE, _LARGEST = 1e9, 1e100
OVERFLOW = "the model's own values overflow float16 on these inputs"
MAX_DEVIATIONS = 100
# Worst first. These are the signatures, so they hold no name or number that reducing the model would change.
MISSING, SHAPE, NAN, INF, VALUES = _KINDS = (
    "an output is missing",
    "output shape differs",
    "NaN positions differ",
    "Inf positions differ",
    "output values differ",
)


_NO_NOISE: Mapping[str, Noise] = MappingProxyType({})


class Mismatch(NamedTuple):
    signature: str
    cause: str
    deviations: tuple[Deviation, ...] = ()  # of each wrong output


_OF_FLAG = {"fp16": "float16", "bf16": "bfloat16"}


def formats_in_use(job: Job) -> list[str]:
    """numpy's names, and `tf32` and `quantized`."""
    driver = driver_named(job.driver)
    used = [*(tensor.dtype for tensor in (*job.model.inputs, *job.model.outputs)), *job.model.casts]
    if job.target.sm is not None:
        used += [_OF_FLAG.get(name, "quantized") for name in driver.lowered_precisions(job)]
        used += ["tf32"] if driver.may_use_tf32(job) else []
    if any("Quantize" in operator for operator in job.model.operators):
        used.append("quantized")
    return used


def _tolerance_of(dtypes: Iterable[str]) -> float:
    names = ("quantized" if dtype.startswith("float8") else dtype for dtype in dtypes)
    return max(TOLERANCES.get(name, 0) for name in ("float32", *names))


def default_tolerance(job: Job) -> float:
    """That of the coarsest arithmetic that the model or the flags allow."""
    return _tolerance_of(formats_in_use(job))


def is_stated(name: str, run: Run) -> bool:
    """Whether the user has given this output a tolerance, which outranks its noise."""
    own = run.outputs.get(name, Output())
    return any(bound is not None for bound in (own.atol, own.rtol, run.atol, run.rtol))


def tolerances(expected: Array, stated: Output, run: Run, tolerance: float) -> tuple[float, float]:
    """atol and rtol. Rounding errors follow the size of the whole tensor, so the default atol does too."""
    usual = max(tolerance, _tolerance_of([expected.dtype.name])) if is_float(expected.dtype) else 0.0
    rtol = next(bound for bound in (stated.rtol, run.rtol, usual) if bound is not None)
    sizes = np.abs(expected[np.isfinite(expected)].astype(np.float64))
    atol = min(rtol or usual, usual) * max(float(sizes.mean()) if sizes.size else 0, _LEAST_SCALE)
    return next(bound for bound in (stated.atol, run.atol, atol) if bound is not None), rtol


class _Wrong(NamedTuple):
    kind: str
    where: Array
    measure: str = ""
    over_noise: float | None = None


def _not_finite(got: Array, wanted: Array, noise: Noise | None) -> _Wrong | None:
    nans, infs = np.isnan(got) != np.isnan(wanted), (np.isinf(got) | np.isinf(wanted)) & (got != wanted)
    for kind, wrong in ((NAN, nans), (INF, infs & ~nans)):
        if (wrong := wrong & ~unsettled(noise) if noise else wrong).any():
            return _Wrong(kind, wrong)
    return None


def _by_noise(actual: Array, expected: Array, errors: Array, noise: Noise) -> _Wrong:
    if is_float(expected.dtype):
        wanted = expected.astype(np.float64)
        wrong, ratio = excess(errors, wanted, bounds_of(wanted, noise))
        measure = f"{ratio:,.0f} times the model's own rounding noise, where {LIMIT} is allowed"
        return _Wrong(VALUES, wrong, measure if ratio < _BEYOND_NOISE else "rounding changes nothing here", ratio)
    if noise.ranked:
        return _Wrong(VALUES, outranked(actual, expected, noise.ranked), "more than a tie")
    return _Wrong(VALUES, (actual != expected) & (not tipped(actual, expected, noise)), "more than rounding changes")


def _by_tolerance(actual: Array, expected: Array, errors: Array, atol: float, rtol: float) -> _Wrong:
    exact = not (atol or rtol or is_float(actual.dtype) or is_float(expected.dtype))
    with np.errstate(invalid="ignore"):  # float64 cannot tell large integers apart, so those are compared as they are
        wrong = actual != expected if exact else errors > atol + rtol * np.abs(expected.astype(np.float64))
    return _Wrong(VALUES, np.asarray(wrong), f"atol {atol:.3g}, rtol {rtol:.3g}")


def _compare(
    name: str, actual: Array | None, expected: Array, noise: Noise | None, bounds: tuple[float, float]
) -> Mismatch | None:
    if actual is None or actual.shape != expected.shape:
        kind, whole = MISSING if actual is None else SHAPE, max(expected.size, 1)
        detail = (
            f": {name!r}" if actual is None else f" in {name!r}: {list(actual.shape)}, expected {list(expected.shape)}"
        )
        return Mismatch(kind, kind + detail, (Deviation(output=name, wrong=whole, total=whole),))
    if not expected.size:
        return None
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.nan_to_num(np.abs(got - wanted), nan=0, posinf=0)
        found = _not_finite(got, wanted, noise) or (
            _by_noise(actual, expected, errors, noise) if noise else _by_tolerance(actual, expected, errors, *bounds)
        )
    if not found.where.any():
        return None
    if noise and is_overflow(actual, expected, noise, found.where):
        found = found._replace(measure=OVERFLOW)
    at, count = int(np.where(found.where, errors, -1).argmax()), int(found.where.sum())
    place = [int(index) for index in np.unravel_index(at, expected.shape)]
    example = f"{count} of {expected.size} elements; at {place}: {actual.flat[at]!s}, expected {expected.flat[at]!s}"
    deviation = Deviation(
        output=name,
        wrong=count,
        total=expected.size,
        rms=float(np.sqrt(np.square(np.minimum(errors, _LARGEST)).mean())) if found.kind == VALUES else None,
        over_noise=found.over_noise and min(found.over_noise, _BEYOND_NOISE),
        overflow=found.measure == OVERFLOW,
    )
    cause = f"{found.kind} in {name!r}: {example}" + (f" ({found.measure})" if found.measure else "")
    return Mismatch(found.kind, cause, (deviation,))


def worst_of(found: Sequence[Mismatch]) -> Mismatch | None:
    """The first of the worst kind, with the deviations of all."""
    ordered = sorted(found, key=lambda mismatch: _KINDS.index(mismatch.signature))
    deviations = tuple(each for mismatch in ordered for each in mismatch.deviations)
    return ordered[0]._replace(deviations=deviations[:MAX_DEVIATIONS]) if ordered else None


def compare_outputs(
    actual: Mapping[str, Array],
    expected: Mapping[str, Array],
    run: Run,
    tolerance: float,
    rounding: float = 0,
    noise: Mapping[str, Noise] = _NO_NOISE,
) -> Mismatch | None:
    """Each output is judged by the tolerance that `run` states, else by its `noise`, else by `tolerance`.

    `rounding` is the relative error with which `actual` was written.
    """
    found = []
    for name, wanted in expected.items():
        atol, rtol = tolerances(wanted, run.outputs.get(name, Output()), run, tolerance)
        bounds = atol, rtol + rounding * is_float(wanted.dtype)
        found.append(
            _compare(name, actual.get(name), wanted, None if is_stated(name, run) else noise.get(name), bounds)
        )
    return worst_of(list(filter(None, found)))
