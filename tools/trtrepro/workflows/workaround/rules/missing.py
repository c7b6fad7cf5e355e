"""Operators that TensorRT's parser lacks, and that ONNX does not define as a function."""

import math

import numpy as np
from onnx import TensorProto, helper

from trtrepro.graphs.weights import Array
from trtrepro.workflows.workaround.rules.casts import FLOAT, INT32, INT64, SMALL_INTEGERS
from trtrepro.workflows.workaround.site import Site

_COMPUTED_AS: dict[int, int] = dict.fromkeys((*SMALL_INTEGERS, INT32), INT32)
_COMPUTED_AS |= dict.fromkeys((TensorProto.UINT32, INT64), INT64)
_OPSET_OF_AXIS_INPUT = 20


def eye_by_comparison(site: Site) -> list[str] | None:
    if site.node.op_type != "EyeLike" or not (dtype := site.attributes.get("dtype") or site.dtype(site.input(0))):
        return None
    rows, columns = (site.places(site.length(site.input(0), axis)) for axis in (0, 1))
    diagonal = site.op("Add", site.on_axes("Unsqueeze", rows, [1]), site.integers(site.attributes.get("k", 0)))
    return [site.op("Cast", site.op("Equal", diagonal, columns), to=dtype)]


def _common_bits(site: Site, operands: list[str], dtype: int, width: int) -> str:
    """BitwiseAnd. The sign goes apart from the other bits, so that nothing overflows and Div always rounds down."""
    zero, two = site.constant(0, dtype), site.constant(2, dtype)
    lowest = site.constant(-(2 ** (width - 1)), dtype)
    signs = [site.op("Where", site.op("Less", name, zero), lowest, zero) for name in operands]
    rests = [site.op("Sub", name, sign) for name, sign in zip(operands, signs, strict=True)]
    result = site.op("Where", site.op("Less", operands[0], zero), signs[1], zero)
    for bit in range(width - 1):
        halves = [site.op("Div", rest, two) for rest in rests]
        digits = [site.op("Sub", rest, site.op("Mul", half, two)) for rest, half in zip(rests, halves, strict=True)]
        both = site.op("Mul", site.op("Mul", *digits), site.constant(2**bit, dtype))
        result, rests = site.op("Add", result, both), halves
    return result


def bits_as_arithmetic(site: Site) -> list[str] | None:
    operator, given = site.node.op_type, site.dtype(site.input(0))
    if operator not in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot") or given not in _COMPUTED_AS:
        return None
    dtype, limits = _COMPUTED_AS[given], np.iinfo(helper.tensor_dtype_to_np_dtype(given))
    operands = [site.cast(name, dtype) for name in site.node.input]
    if operator == "BitwiseNot":
        return [site.narrow(site.op("Sub", site.constant(limits.min + limits.max, dtype), operands[0]), dtype)]
    site.limits.append("a bitwise operation takes nine operations for each bit, so it is slower to build and to run")
    result = common = _common_bits(site, operands, dtype, limits.bits + (limits.min == 0))
    if operator != "BitwiseAnd":
        kept = operands[0] if operator == "BitwiseOr" else site.op("Sub", operands[0], common)
        result = site.op("Add", kept, site.op("Sub", operands[1], common))
    return [site.narrow(result, dtype)]


def _waves(site: Site, count: str, length: str) -> list[str]:
    """The real and imaginary parts of the transform's matrix, with a row for each of `count` samples."""
    inverse = site.attributes.get("inverse")
    half = site.op("Add", site.op("Div", length, site.integers(2)), site.integers(1))
    samples = site.on_axes("Unsqueeze", site.places(count), [1])
    turns = site.op("Mul", samples, site.places(half if site.attributes.get("onesided") else length))
    size = site.op("Cast", length, to=FLOAT)
    step = site.op("Div", site.constant(math.tau if inverse else -math.tau, FLOAT), size)
    angles = site.op("Mul", site.op("Cast", site.op("Mod", turns, length), to=FLOAT), step)  # small, and so exact
    waves = [site.op(wave, angles) for wave in ("Cos", "Sin")]
    waves = [site.op("Div", wave, size) for wave in waves] if inverse else waves
    return [site.op("Cast", wave, to=site.dtype(site.input(0))) for wave in waves]


def _dft_axis(site: Site) -> int | None:
    if site.scope.opset < _OPSET_OF_AXIS_INPUT:
        return int(site.attributes.get("axis", 1))
    if not site.input(2):
        return -2
    return None if (axis := site.value(site.input(2))) is None else int(axis.item())


def _matrix_size(site: Site, count: int | None) -> int:
    """0 if only a run will tell."""
    stated = site.value(site.input(1)) if site.input(1) else np.array(count or 0)
    length = 0 if stated is None else int(stated.item())
    return min(count or 0, length) * (length // 2 + 1 if site.attributes.get("onesided") else length)


def dft_as_products(site: Site) -> list[str] | None:
    if site.node.op_type != "DFT" or (site.attributes.get("inverse") and site.attributes.get("onesided")):
        return None
    data, axis = site.input(0), _dft_axis(site)
    if axis is None or not (shape := site.shape(data)) or not (count := shape[-1]):
        return None
    axis, last = axis % len(shape), len(shape) - 2
    if not site.scope.reserve(_matrix_size(site, shape[axis])):
        return None
    samples = length = site.length(data, axis)
    if site.input(1):  # a shorter transform drops the last samples, which may be NaN
        samples = site.op("Min", samples, length := site.cast(site.input(1), INT64))
        end = site.op("Reshape", samples, site.integers([1]))
        data = site.op("Slice", data, site.integers([0]), end, site.integers([axis]))
    order = [*range(last + 1)]
    order[axis], order[last] = last, axis
    parts = [site.op("Gather", data, site.integers(part), axis=last + 1) for part in range(count)]
    parts = [site.op("Transpose", part, perm=order) for part in parts]
    cosines, sines = _waves(site, samples, length)
    real, imaginary = site.op("MatMul", parts[0], cosines), site.op("MatMul", parts[0], sines)
    if parts[1:]:
        real = site.op("Sub", real, site.op("MatMul", parts[1], sines))
        imaginary = site.op("Add", imaginary, site.op("MatMul", parts[1], cosines))
    site.limits.append("a DFT is a matrix product, so its time and memory grow with the square of its length")
    if site.dtype(site.input(0)) == TensorProto.DOUBLE:
        site.limits.append("a DFT of doubles is only as exact as one in float32")
    both = (site.on_axes("Unsqueeze", site.op("Transpose", part, perm=order), [last + 1]) for part in (real, imaginary))
    return [site.op("Concat", *both, axis=last + 1)]


def _sources(site: Site, axis: int, rank: int, length: int, block: int) -> tuple[int, Array] | None:
    """Along one axis of the image: the number of blocks, and the entries of (place in a block, block) at each place.

    There is a row for each of the blocks that may overlap, and the index past the last entry stands for none.
    """
    stride, gap = (site.attributes.get(name, [1] * rank)[axis] for name in ("strides", "dilations"))
    before, after = site.attributes.get("pads", [0] * 2 * rank)[axis::rank]
    count = (length + before + after - gap * (block - 1) - 1) // stride + 1
    if not site.scope.reserve(block * count):
        return None
    places = (np.arange(block)[:, None] * gap + np.arange(count) * stride - before).ravel()
    entries = np.argsort(places, kind="stable")
    entries = entries[(places[entries] >= 0) & (places[entries] < length)]
    places = places[entries]
    rows = np.arange(places.size) - np.searchsorted(places, places)
    if not site.scope.reserve((depth := int(rows.max(initial=0)) + 1) * length):
        return None
    table = np.full((depth, length), block * count)
    table[rows, places] = entries
    return count, table


def columns_as_gather(site: Site) -> list[str] | None:
    """Col2Im, one axis of the image at a time."""
    if site.node.op_type != "Col2Im":
        return None
    image, blocks = site.value(site.input(1)), site.value(site.input(2))
    if image is None or blocks is None:
        return None
    rank = len(image)
    sources = [each for axis in range(rank) if (each := _sources(site, axis, rank, image[axis], blocks[axis]))]
    if len(sources) < rank:
        return None
    counts, tables = zip(*sources, strict=True)
    # A Reshape cannot find the channels of an empty batch by itself.
    channels = site.op("Div", site.length(site.input(0), 1), site.integers([math.prod(blocks)]))
    shape = site.op("Concat", site.integers([0]), channels, site.integers([*blocks, *counts]), axis=0)
    result = site.op("Reshape", site.input(0), shape)
    paired = [2 + axis + offset for axis in range(rank) for offset in (0, rank)]
    result = site.op("Transpose", result, perm=[0, 1, *paired])
    result = site.op("Reshape", result, site.integers([0, 0, *(blocks * counts)]))
    result = site.op("Pad", result, site.integers([0] * (rank + 4) + [1] * rank))
    for axis, table in enumerate(tables, 2):
        picked = site.op("Gather", result, site.integers(table), axis=axis)
        result = site.on_axes("ReduceSum", picked, [axis], keepdims=0)
    return [result]
