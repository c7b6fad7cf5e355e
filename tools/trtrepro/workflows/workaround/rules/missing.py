"""Operators that TensorRT's parser lacks, and that ONNX does not define as a function."""

import math

import numpy as np
from onnx import TensorProto

from trtrepro.graphs.weights import Array
from trtrepro.workflows.workaround.rules.casts import FLOAT, INT32, INT64
from trtrepro.workflows.workaround.site import Site

_WIDTHS: dict[int, int] = {INT32: 32, INT64: 64}
_OPSET_OF_AXIS_INPUT = 20


def eye_by_comparison(site: Site) -> list[str] | None:
    if site.node.op_type != "EyeLike" or not (dtype := site.attributes.get("dtype") or site.dtype(site.input(0))):
        return None
    rows, columns = (site.places(site.length(site.input(0), axis)) for axis in (0, 1))
    diagonal = site.op("Add", site.on_axes("Unsqueeze", rows, [1]), site.integers(site.attributes.get("k", 0)))
    return [site.op("Cast", site.op("Equal", diagonal, columns), to=dtype)]


def _common_bits(site: Site, dtype: int) -> str:
    """BitwiseAnd. The sign goes apart from the other bits, so that nothing overflows and Div always rounds down."""
    width, zero, two = _WIDTHS[dtype], site.constant(0, dtype), site.constant(2, dtype)
    lowest = site.constant(-(2 ** (width - 1)), dtype)
    signs = [site.op("Where", site.op("Less", name, zero), lowest, zero) for name in site.node.input]
    rests = [site.op("Sub", name, sign) for name, sign in zip(site.node.input, signs, strict=True)]
    result = site.op("Where", site.op("Less", site.input(0), zero), signs[1], zero)
    for bit in range(width - 1):
        halves = [site.op("Div", rest, two) for rest in rests]
        digits = [site.op("Sub", rest, site.op("Mul", half, two)) for rest, half in zip(rests, halves, strict=True)]
        both = site.op("Mul", site.op("Mul", *digits), site.constant(2**bit, dtype))
        result, rests = site.op("Add", result, both), halves
    return result


def bits_as_arithmetic(site: Site) -> list[str] | None:
    operator, first, dtype = site.node.op_type, site.input(0), site.dtype(site.input(0))
    if operator not in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot") or dtype not in _WIDTHS:
        return None
    if operator == "BitwiseNot":
        return [site.op("Sub", site.constant(-1, dtype), first)]
    site.limits.append("a bitwise operation takes nine operations for each bit, so it is slower")
    common = _common_bits(site, dtype)
    if operator == "BitwiseAnd":
        return [common]
    kept = first if operator == "BitwiseOr" else site.op("Sub", first, common)
    return [site.op("Add", kept, site.op("Sub", site.input(1), common))]


def _waves(site: Site, axis: int) -> list[str]:
    """The real and imaginary parts of the transform's matrix, with a row for each sample."""
    given, inverse = site.length(site.input(0), axis), site.attributes.get("inverse")
    length = site.cast(site.input(1), INT64) if site.input(1) else given
    half = site.op("Add", site.op("Div", length, site.integers(2)), site.integers(1))
    samples = site.on_axes("Unsqueeze", site.places(given), [1])
    turns = site.op("Mul", samples, site.places(half if site.attributes.get("onesided") else length))
    size = site.op("Cast", length, to=FLOAT)
    step = site.op("Div", site.constant(math.tau if inverse else -math.tau, FLOAT), size)
    angles = site.op("Mul", site.op("Cast", site.op("Mod", turns, length), to=FLOAT), step)  # small, and so exact
    weights = site.op("Cast", site.op("Less", samples, length), to=FLOAT)  # a shorter transform drops the last samples
    weights = site.op("Div", weights, size) if inverse else weights
    waves = (site.op("Mul", site.op(wave, angles), weights) for wave in ("Cos", "Sin"))
    return [site.op("Cast", wave, to=site.dtype(site.input(0))) for wave in waves]


def _dft_axis(site: Site) -> int | None:
    if site.scope.opset < _OPSET_OF_AXIS_INPUT:
        return int(site.attributes.get("axis", 1))
    if not site.input(2):
        return -2
    return None if (axis := site.value(site.input(2))) is None else int(axis.item())


def dft_as_products(site: Site) -> list[str] | None:
    if site.node.op_type != "DFT" or (site.attributes.get("inverse") and site.attributes.get("onesided")):
        return None
    data, axis = site.input(0), _dft_axis(site)
    if axis is None or not (shape := site.shape(data)) or not (count := shape[-1]):
        return None
    axis, last = axis % len(shape), len(shape) - 2
    order = [*range(last + 1)]
    order[axis], order[last] = last, axis
    parts = [site.op("Gather", data, site.integers(part), axis=last + 1) for part in range(count)]
    parts = [site.op("Transpose", part, perm=order) for part in parts]
    cosines, sines = _waves(site, axis)
    real, imaginary = site.op("MatMul", parts[0], cosines), site.op("MatMul", parts[0], sines)
    if parts[1:]:
        real = site.op("Sub", real, site.op("MatMul", parts[1], sines))
        imaginary = site.op("Add", imaginary, site.op("MatMul", parts[1], cosines))
    site.limits.append("a DFT is a matrix product, so its time and memory grow with the square of its length")
    if site.dtype(data) == TensorProto.DOUBLE:
        site.limits.append("a DFT of doubles is only as exact as one in float32")
    both = (site.on_axes("Unsqueeze", site.op("Transpose", part, perm=order), [last + 1]) for part in (real, imaginary))
    return [site.op("Concat", *both, axis=last + 1)]


def _sources(site: Site, axis: int, rank: int, length: int, block: int) -> tuple[int, Array]:
    """Along one axis of the image: the number of blocks, and the entries of (place in a block, block) at each place.

    There is a row for each of the blocks that may overlap, and the index past the last entry stands for none.
    """
    stride, gap = (site.attributes.get(name, [1] * rank)[axis] for name in ("strides", "dilations"))
    before, after = site.attributes.get("pads", [0] * 2 * rank)[axis::rank]
    count = (length + before + after - gap * (block - 1) - 1) // stride + 1
    starts, rests = np.divmod(np.arange(length) + before - np.arange(block)[:, None] * gap, stride)
    hits = (rests == 0) & (starts >= 0) & (starts < count)
    entries = np.where(hits, np.arange(block)[:, None] * count + starts, block * count)
    return count, np.sort(entries, axis=0)[: max(hits.sum(axis=0).max(), 1)]


def columns_as_gather(site: Site) -> list[str] | None:
    """Col2Im, one axis of the image at a time."""
    if site.node.op_type != "Col2Im":
        return None
    image, blocks = site.value(site.input(1)), site.value(site.input(2))
    if image is None or blocks is None:
        return None
    rank = len(image)
    counts, tables = zip(*(_sources(site, axis, rank, image[axis], blocks[axis]) for axis in range(rank)), strict=True)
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
