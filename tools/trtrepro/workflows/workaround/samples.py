"""The inputs on which a rewrite is compared with its original: the user's, and at other shapes of the profiles."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trtrepro.core.flags import Dims, Profile, format_shapes, with_profiles
from trtrepro.core.job import Job, Tensor
from trtrepro.core.manifest import Input
from trtrepro.graphs.inference import Inference
from trtrepro.graphs.proof import Axis, dynamic_dimensions
from trtrepro.graphs.types import static_shape
from trtrepro.runner.arrays import make_inputs, same_arrays, stretched, with_stored_shapes
from trtrepro.runner.inputs import is_float
from trtrepro.runner.reference import Arrays
from trtrepro.runner.shapes import complete_shapes, may_be_shape_input
from trtrepro.workflows.trials.draft import Draft
from trtrepro.workflows.workaround.rules.selections import KEEPS_ROWS
from trtrepro.workflows.workaround.stated_shapes import for_any_shape

Shapes = dict[str, Dims]

# The usual inputs are mild, 0 and 1 for integers, so two more seeds take wider ranges where the original can.
_USUAL: dict[str, tuple[int, int]] = {}
_RANGES = (
    {"float": (-3, 3), "int": (-100, 100), "uint": (0, 255)},
    {"float": (0, 1), "int": (0, 7), "uint": (0, 7)},
)
_DRAWS, _PAST_A_GUESS = 4, 20
# Of all the tensors that one run computes, and of its outputs.
MOST_VALUES, MOST_OUTPUT_VALUES = 2**28, 2**22
_MOST_IN_A_NEW_TENSOR = 2**26


class Sample(NamedTuple):
    inputs: Arrays
    required: bool  # otherwise it is passed over if the original cannot take it

    def __str__(self) -> str:
        return format_shapes({name: array.shape for name, array in self.inputs.items()}) or "no inputs"


class Samples(NamedTuple):
    taken: list[Sample]
    too_large: list[str]  # shapes


def _between(draft: Draft, profile: Profile, draws: int) -> Iterator[Shapes]:
    """Just past the minimum, then at random. Dimensions of one name keep one size, and the others differ."""
    names = {axis: name for name, axes in dynamic_dimensions(draft.model).items() for axis in axes}

    def size(axis: Axis, low: int, high: int, draw: int) -> int:
        if draw == 0 or axis not in names:
            return min(low + 1, high) if axis in names else low
        return random.Random(f"{names[axis]} {draw}").randint(low, high)

    for draw in range(draws + 1):
        yield {
            name: tuple(size(Axis(name, index), *ends, draw) for index, ends in enumerate(zip(low, high, strict=True)))
            for name, (low, _, high) in profile.items()
        }


def _beyond(dims: Dims, declared: Sequence[int | None]) -> Dims:
    return tuple(fixed or size + _PAST_A_GUESS for size, fixed in zip(dims, declared, strict=True))


def _shapes(draft: Draft, job: Job, draws: int) -> Iterator[tuple[Shapes, bool]]:
    """With whether the original must take them. The smallest come first."""
    shapes = complete_shapes(job.model, job.flags, with_stored_shapes(job).run)
    dynamic = {tensor.name: tensor.shape or () for tensor in job.model.inputs if None in (tensor.shape or ())}
    for profile in shapes.profiles or [{}]:
        low, *others = ({name: bounds[point] for name, bounds in profile.items()} for point in range(3))
        yield from ((point, not job.guess) for point in (low, *others))
        inner = {name: bounds for name, bounds in profile.items() if name in dynamic}
        yield from ((low | each, False) for each in _between(draft, inner, draws))
        if job.guess and not draft.limits:  # so it is meant for larger sizes too
            wide = {name: (most, most, _beyond(most, dynamic[name])) for name, (_, _, most) in inner.items()}
            yield from ((low | each, False) for each in _between(draft, wide, draws))


def _sizes(draft: Draft, shapes: Shapes) -> dict[str, int]:
    """Of the tensors that a run computes."""
    dynamic = {axis.input for axes in dynamic_dimensions(draft.model).values() for axis in axes}
    found = Inference(draft.model, {name: dims for name, dims in shapes.items() if name in dynamic})
    return {name: math.prod(static_shape(t) or ()) for name, t in found.types.items() if name not in found.values}


def swollen(original: Draft, draft: Draft, inputs: Arrays) -> int:
    """The size of the draft's largest tensor if that is too large to compute, and far beyond the original's; or 0."""
    shapes = {name: array.shape for name, array in inputs.items()}
    largest = max(_sizes(draft, shapes).values(), default=0)
    return largest * (largest > _MOST_IN_A_NEW_TENSOR and largest > 4 * max(_sizes(original, shapes).values()))


def _is_too_large(draft: Draft, shapes: Shapes) -> bool:
    sizes = _sizes(draft, shapes)
    outputs = sum(sizes.get(value.name, 0) for value in draft.model.graph.output)
    return sum(sizes.values()) > MOST_VALUES or outputs > MOST_OUTPUT_VALUES


def _inputs_at(job: Job, given: Arrays, shapes: Shapes, seed: int, ranges: dict[str, tuple[int, int]]) -> Arrays:
    """The user's own arrays are cut or repeated to fit."""

    def widened(tensor: Tensor) -> Input:
        return Input(range=ranges.get("float" if "float" in tensor.dtype else tensor.dtype.rstrip("0123456789")))

    run = for_any_shape(job.run, job.model)
    wide = {tensor.name: widened(tensor) for tensor in job.model.inputs if ranges and not may_be_shape_input(tensor)}
    flags = with_profiles((), [{name: (dims, dims, dims) for name, dims in shapes.items()}])
    made = make_inputs(replace(job, flags=flags, run=replace(run, inputs=wide | run.inputs, seed=run.seed + seed)))
    return made | {name: stretched(array, made[name].shape) for name, array in given.items() if name in made}


def _padded(taken: Sequence[Sample]) -> Sample:
    """The largest, with a first row of zeros. Models drop such rows as padding, and random inputs have none."""
    largest = max((each.inputs for each in taken), key=lambda inputs: sum(array.size for array in inputs.values()))
    inputs = {name: array.copy() for name, array in largest.items()}
    for array in (array for array in inputs.values() if is_float(array.dtype) and array.ndim):
        array[:1] = 0
    return Sample(inputs, required=False)


def samples(draft: Draft, job: Job, given: Arrays, *, thorough: bool) -> Samples:
    """`job` is the draft's, and `given` holds the inputs that the user has stored. The job's own inputs come first."""
    found = Samples([Sample(make_inputs(job), required=True)], [])
    points: dict[str, tuple[Shapes, bool]] = {}
    for shapes, required in _shapes(draft, job, _DRAWS * thorough):
        points.setdefault(format_shapes(shapes), (shapes, required))
    own = {name: array.shape for name, array in found.taken[0].inputs.items()}
    for number, (text, (shapes, required)) in enumerate(points.items()):
        is_own = shapes.items() <= own.items()
        if not is_own and _is_too_large(draft, shapes):
            found.too_large.append(text)
            continue
        seeds = [_USUAL, *_RANGES] if thorough and not number else [_USUAL] * (not is_own)
        for seed, ranges in enumerate(seeds, 1):
            sample = Sample(_inputs_at(job, given, shapes, seed, ranges), required and not ranges and not given)
            if not any(same_arrays(sample.inputs, other.inputs) for other in found.taken):
                found.taken.append(sample)
    if KEEPS_ROWS in draft.limits:
        found.taken.append(_padded(found.taken))
    return found
