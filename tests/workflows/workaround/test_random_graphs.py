"""Every rewrite, on seeded random graphs and shapes, against its original in ONNX Runtime."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.random_graphs import RandomGraph, session_of
from support.rewrites import draft_of, rewritten
from trtrepro.workflows.workaround.moves import rewrites

GRAPHS, SHAPES = int(os.environ.get("RANDOM_GRAPHS", "20")), 3
WRITERS = {}


def writes(*names):
    def register(write):
        WRITERS.update(dict.fromkeys(names, write))
        return write

    return register


def broadcasting(g, dims):
    return [g.pick(size, 1) for size in dims[g.integer(0, len(dims)) :]]


@writes("drop-unused-outputs", "decompose-LayerNormalization-outputs")
def layer_norm(g):
    g.tolerance, width, centre = 2e-3, g.integer(4, 9), g.pick(0, 300)
    x = g.input([*g.dims(1, 2), width], low=centre - 2, high=centre + 2)
    return g.ops("LayerNormalization", 3, x, g.weights([width]), g.weights([width]))[: g.pick(1, 1, 3)]


@writes("drop-unused-nodes")
def unread(g):
    x = g.input(g.dims())
    g.op("NonZero", g.op("Abs", x))
    return [g.op("Neg", x)]


@writes("squeeze-axes")
def squeeze(g):
    g.opset, g.may_nest = g.pick(11, 21), False
    return [g.op("Squeeze", g.input([g.pick(1, 3, g.dynamic(2, 5)) for _ in range(g.integer(1, 4))]))]


@writes("raise-rank")
def vector(g):
    x = g.input([g.size(3, 8)])
    if g.pick(0, 1):
        return g.ops("TopK", 2, x, g.constant([g.integer(1, 3)]), largest=g.pick(0, 1))
    return [g.op(g.pick("ArgMax", "ArgMin"), x, keepdims=g.pick(0, 1), axis=g.pick(0, -1))]


@writes("unalias")
def repeated(g):
    x = g.input(g.dims())
    return [g.op(g.pick("Sum", "Max"), *[x] * g.integer(2, 4))]


@writes("square-as-Pow")
def square(g):
    x = g.input(g.dims())
    other = g.pick(x, g.op("Identity", g.op("Identity", x)), g.op("Relu", x))
    return [g.op("Mul", *g.pick((x, other), (other, x)))]


@writes("float-biases", "float-weights")
def stored_integers(g):
    width, dtype = g.integer(1, 5), g.pick("int32", "int32", "int8")
    stored, scale = g.weights([width], dtype, -100, 100), g.weights(g.pick([], [width]), low=0.01, high=0.1)
    return [g.op("Add", g.input([g.size(), width]), g.op("DequantizeLinear", stored, scale, axis=0))]


@writes("fold-constants", "fold-in-profile", "static-shapes", "pin-A")
def shape_arithmetic(g):
    """Values that agree at the points of a profile, and may differ between them."""
    x = g.input([g.dynamic(4, 12), g.dynamic(1, 9), g.integer(1, 4)])
    pool = [g.op("Gather", g.op("Shape", x), g.constant(axis)) for axis in range(3)]
    for _ in range(8):
        operator, number = g.pick("Add", "Sub", "Mul", "Div", "Mod", "Less", "Equal"), g.constant(g.pick(1, 4, 8, 13))
        result = g.op(operator, g.pick(*pool), number if operator in ("Div", "Mod") else g.pick(number, *pool))
        pool.append(g.op("Where", result, g.pick(*pool), number) if operator in ("Less", "Equal") else result)
    flat = g.op("Reshape", x, g.constant(g.pick([0, -1], [-1], [0, 0, -1], [-1, 1])))
    return [*pool[3:], g.op("Shape", flat), g.op("Mul", x, g.op("Cast", pool[-1], to=TensorProto.FLOAT))]


@writes("start-at-two")
def squeeze_as_if(g):
    g.may_nest, dims = False, [g.dynamic() for _ in range(g.integer(1, 3))]
    x, axis = g.input(dims), g.constant([g.integer(0, len(dims) - 1)])
    is_one = g.op("Equal", g.op("Gather", g.op("Shape", x), axis), g.constant([1]))
    squeezed, kept = g.body(lambda: [g.op("Squeeze", x, axis)]), g.body(lambda: [x])
    return [g.op("If", is_one, then_branch=squeezed, else_branch=kept)]


def window(g, rank):
    return {"kernel_shape": g.integers(rank, 2, 3), "strides": g.integers(rank, 1, 3)}


@writes("overpad-and-slice", "separate-pad", "dilate-kernels")
def convolution(g):
    g.opset, g.tolerance, rank = g.pick(10, 21), 1e-4, g.integer(1, 2)
    g.may_nest, attributes = g.opset > 10, window(g, rank)
    explicit = {"pads": g.integers(2 * rank, 0, 2), "dilations": g.integers(rank, 1, 2)}
    attributes |= g.pick(explicit, explicit, {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")})
    x, operator = g.input([g.size(), 2, *g.integers(rank, 6, 9)]), g.pick("Conv", "Conv", "ConvTranspose")
    return [g.op(operator, x, g.weights([2, 2, *attributes["kernel_shape"]]), **attributes)]


@writes("explicit-pads")
def stated_output(g):
    attributes, lengths = window(g, 2), g.integers(2, 3, 6)
    axes = zip(lengths, attributes["strides"], attributes["kernel_shape"], strict=True)
    shape = [stride * (length - 1) + size - g.integer(0, 2) for length, stride, size in axes]
    x, weights = g.input([g.size(), 2, *lengths]), g.weights([2, 1, *attributes["kernel_shape"]])
    return [g.op("ConvTranspose", x, weights, output_shape=shape, **attributes)]


@writes("pool-by-axis", "pad-for-ceil-mode")
def pooling(g):
    g.opset, attributes = 22, window(g, 2) | {"pads": g.integers(4, 0, 1), "ceil_mode": g.pick(0, 1, 1)}
    x = g.input([1, 2, g.size(4, 9), g.size(4, 9)])
    if g.pick(0, 1):
        return [g.op("MaxPool", x, **attributes)]
    return [g.op("AveragePool", x, count_include_pad=g.pick(0, 1), **attributes)]


@writes("widen-bools", "logic-as-arithmetic", "broadcast-constants")
def logic(g):
    dims = g.pick(g.integers(3, 1, 4), g.integers(2, 2, 4), g.dims())
    result = g.pick(g.input(dims, "bool"), g.op("Cast", g.input(dims, "int32", -1, 1), to=TensorProto.BOOL))
    for _ in range(g.integer(1, 3)):
        other = g.pick(g.input(broadcasting(g, dims), "bool"), g.weights([1] * g.integer(0, 2), "bool"))
        result = g.op(g.pick("And", "Or", "Or", "Xor"), *g.pick((result, other), (other, result)))
    return [result, g.op("Not", result)]


@writes("widen-integers")
def small_integers(g):
    dims, dtype = g.dims(), g.pick("int8", "uint8")
    pool = [g.input(dims, dtype), g.input(broadcasting(g, dims), dtype)]
    for _ in range(3):
        pool.append(g.op(g.pick("Add", "Sub", "Mul", "Max"), g.pick(*pool), g.pick(*pool)))
    return [pool[-1], g.op("Less", *pool[-2:])]


@writes("split-TopK")
def large_top_k(g):
    g.tolerance, axis = 0, g.pick(0, 1)
    scores = g.op("Log", g.op("Round", g.input([g.size(8000, 8100), 2][:: 1 - 2 * axis], low=0, high=50)))
    return g.ops("TopK", 2, scores, g.constant([g.integer(3841, 8000)]), axis=axis, largest=g.pick(0, 1))


@writes("masks-as-Where")
def masked_update(g):
    if g.pick(0, 1):
        return masked_rows(g)
    x, y = (g.input(dims) for dims in [g.dims()] * 2)
    places = g.op("Transpose", g.op("NonZero", g.op("Less", y, g.weights([]))), perm=[1, 0])
    pool = [g.op("GatherND", x, places), g.op("GatherND", y, places)]
    for _ in range(g.integer(0, 3)):
        pool.append(g.op(g.pick("Add", "Mul", "Max"), pool[-1], g.pick(*pool, g.weights([]))))
    return [g.op("ScatterND", x, places, pool[-1])]


def masked_rows(g):
    g.tolerance, outer, width = 1e-4, g.dims(1, 2), g.integer(2, 4)
    x, mask, last = g.input([*outer, width]), g.op("Less", g.input(outer), g.weights([])), g.constant([-1])
    column = g.op("Unsqueeze", mask, last)
    mask, column = g.pick((mask, column), (g.op("Not", mask), g.op("Not", column)))
    places = g.op("Transpose", g.op("NonZero", mask), perm=[1, 0])
    rows = g.op("GatherND", x, places)
    for _ in range(g.integer(1, 3)):
        rows = g.pick(
            lambda r: g.op("MatMul", r, g.weights([width, width])),
            lambda r: g.op("Mul", r, g.weights([width])),
            lambda r: g.op("Sub", r, g.op("ReduceSum", r, g.constant([g.pick(-1, -1, 0, -2)]))),
            lambda r: g.op("Softmax", r),
        )(rows)
    if g.pick(0, 1):
        return [g.op("ScatterND", x, places, rows)]
    places = g.op("Transpose", g.op("NonZero", g.op("Expand", column, g.op("Shape", x))), perm=[1, 0])
    flat = g.op("Reshape", rows, last)
    return [g.op("ScatterND", x, places, g.op("Slice", flat, g.constant([0]), g.op("Shape", places, end=1)))]


@writes("masks-by-count")
def masked_scatter(g):
    outer, inner = g.dims(1, 2), g.integers(g.pick(0, 0, 1), 1, 3)
    x, mask = g.input([*outer, *inner]), g.op("Less", g.input(outer), g.weights([]))
    places = g.op("Transpose", g.op("NonZero", mask), perm=[1, 0])
    rows = g.op("Slice", g.input([200, *inner]), g.constant([0]), g.op("Shape", places, end=1), g.constant([0]))
    return [g.op("ScatterND", x, places, rows)]


@writes("pick-by-count")
def picked_from_mask(g):
    dims = g.dims(1, 3)
    x, y = g.input(dims), g.input(dims)
    mask = g.op("GreaterOrEqual", y, g.op("Min", g.op("ReduceMax", y, keepdims=0), g.weights([])))  # never empty
    places = g.op("Transpose", g.op("NonZero", mask), perm=[1, 0])
    listed, count = g.op("GatherND", x, places), g.op("ReduceSum", g.op("Cast", mask, to=TensorProto.INT64), keepdims=0)
    if g.pick(0, 1):  # rows of a table, by indices that are out of its range wherever the mask is false
        width, last = g.integer(1, 3), g.constant([g.pick(1, -1)])
        wild = [g.op("Where", mask, g.input(dims, "int64", -3, 2), g.constant(99)) for _ in range(2)]
        columns = [g.op("Unsqueeze", g.op("GatherND", each, places), last) for each in wild]
        rows = g.op("GatherND", g.input([3, 3, width]), g.op("Concat", *columns, axis=g.pick(1, -1)))
        listed, count = g.op("Reshape", rows, g.constant([-1])), g.op("Mul", count, g.constant(width))
    else:
        listed = g.pick(listed, g.op("Reshape", listed, g.constant([-1])))
    indices = g.op("Sub", g.op("Mod", g.input(g.dims(1, 2), "int64", 0, 99), count), g.pick(g.constant(0), count))
    return [g.op("Gather", listed, indices)]


@writes("keep-dropped-rows")
def dropped_rows(g):
    """Only the rows that the mask chose are read afterwards."""
    count = g.size(2, 6)
    x, mask = g.input([count, *g.dims(1, 2)]), g.op("Less", g.input([count]), g.weights([]))
    places, one = g.op("Transpose", g.op("NonZero", mask), perm=[1, 0]), g.constant([1])
    places = g.pick(places, g.op("Unsqueeze", g.op("Squeeze", places, one), one))
    chosen = g.op("ReduceSum", g.op("Cast", mask, to=TensorProto.INT64))
    return [g.op("Slice", g.op("Neg", g.op("GatherND", x, places)), g.constant([0]), chosen)]


@writes("batch-statistics")
def training_mode(g):
    g.tolerance, channels = 1e-3, g.integer(1, 4)
    x, stored = g.input([g.size(4, 8), channels, *g.dims(0, 2)]), [g.input([channels]) for _ in range(4)]
    return g.ops("BatchNormalization", 3, x, *stored, training_mode=1, momentum=g.pick(0.9, 0.5), epsilon=0.01)


@writes("decompose-Einsum")
def einsum(g):
    g.tolerance, sizes = 1e-3, {letter: g.size(1, 3) for letter in "abcde"}
    terms = ["".join(g.random.permutation(list(sizes))[: g.integer(1, 4)]) for _ in range(g.integer(1, 3))]
    letters = sorted(set("".join(terms)))
    result = "".join(g.random.permutation(letters)[: g.integer(0, len(letters))])
    operands = [g.input([sizes[letter] for letter in term]) for term in terms]
    return [g.op("Einsum", *operands, equation=f"{','.join(terms)}->{result}")]


@writes("eye-as-Equal")
def eye(g):
    dtype = g.pick({}, {"dtype": TensorProto.INT64})
    return [g.op("EyeLike", g.input(g.dims(2, 2)), k=g.integer(-3, 3), **dtype)]


@writes("gather-columns")
def columns(g):
    """ONNX Runtime misplaces some blocks of a padded 3-D image, so that original runs in ONNX's reference."""
    rank = g.pick(2, 2, 3)
    g.by_reference = rank == 3
    image, blocks, pads = g.integers(rank, 5, 8), g.integers(rank, 1, 3), g.integers(2 * rank, 0, 2)
    strides, gaps = g.integers(rank, 1, 3), g.integers(rank, 1, 2)
    room = np.add(image, pads[:rank]) + pads[rank:] - np.multiply(gaps, np.subtract(blocks, 1))
    x = g.input([g.size(), g.integer(1, 2) * int(np.prod(blocks)), int(np.prod((room - 1) // strides + 1))])
    return [g.op("Col2Im", x, g.constant(image), g.constant(blocks), pads=pads, strides=strides, dilations=gaps)]


@writes("DFT-as-MatMul")
def fourier(g):
    g.opset, g.tolerance, dims, parts = g.pick(18, 21), 1e-4, g.dims(2, 3), g.pick(1, 2)
    axis = g.pick(g.integer(0, len(dims) - 1), -2)
    x, length = g.input([*dims, parts]), g.pick("", g.constant(g.integer(2, 8)))
    options = g.pick({}, {"inverse": 1}, {"onesided": int(parts == 1)})
    if g.opset == 18:
        return [g.op("DFT", x, length, axis=axis, **options)]
    return [g.op("DFT", x, length, g.constant(axis), **options)]


@writes("bits-as-arithmetic")
def bitwise(g):
    g.tolerance, dims, dtype = 0, g.dims(), g.pick("int32", "int64")
    first, second = g.input(dims, dtype), g.input(broadcasting(g, dims), dtype, *g.pick((), (-2, 2)))
    result = g.op("Bitwise" + g.pick("And", "Or", "Xor"), first, second)
    low_bits = g.op("Mod", result, g.constant(1021, dtype))  # outputs are compared as floats, which would lose them
    return [result, low_bits, g.op("BitwiseNot", second)]


@writes("remove-sequences")
def sequence(g):
    dims = g.dims(1, 3)
    members = g.op("SequenceConstruct", g.input(dims), g.input(g.pick(dims, [g.size(), *dims[1:]])))
    members = g.op("SequenceInsert", members, g.input(dims), *g.pick([], [g.constant(g.integer(-2, 2))]))
    position = g.pick(g.constant(g.integer(-3, 2)), g.input([], "int64", -3, 2))
    return [g.op("SequenceAt", members, position), g.op("ConcatFromSequence", members, axis=0)]


@writes("unpack-MatMulNBits")
def packed_weights(g):
    g.opset, g.may_nest, g.tolerance = g.pick(13, 21), False, 1e-4
    depth, width, block = g.pick(32, 64, 40), g.integer(1, 5), g.pick(16, 32)
    blocks = -(-depth // block)
    stored = [g.weights([width, blocks, block // 2], "uint8"), g.weights([width, blocks], low=0.01, high=0.1)]
    stored += g.pick([], [g.weights([width, -(-blocks // 2)], "uint8")])
    x = g.input([*g.dims(1, 2), depth])
    return [g.op("MatMulNBits", x, *stored, K=depth, N=width, bits=4, block_size=block, domain="com.microsoft")]


@writes("mean-as-sum")
def mean(g):
    dims = g.dims()
    return [g.op("Mean", *(g.input(dims) for _ in range(g.integer(2, 5))))]


@writes("default-sampling", "gather-nearest")
def grid_sample(g):
    batch, options = g.size(1, 3), {"padding_mode": g.pick("zeros", "border"), "align_corners": g.pick(0, 1)}
    image, grid = g.input([batch, 2, *g.dims(2, 2)]), g.input([batch, *g.dims(2, 2), 2], low=-1.4, high=1.4)
    return [g.op("GridSample", image, grid, mode=g.pick("linear", "nearest"), **options)]


@writes("gather-resize")
def nearest_resize(g):
    x = g.input([g.size(), 2, *g.integers(2, 4, 41)])
    scales = g.constant([1, 1, *(g.pick(0.3, 0.5, 0.6, 1, 1.5, 2) for _ in range(2))], "float32")
    if g.pick(0, 0, 1):
        g.opset, g.may_nest = 10, False
        return [g.op("Resize", x, scales)]
    sizes = g.op("Concat", g.op("Shape", x, end=2), g.constant(g.integers(2, 1, 50)), axis=0)
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return [g.op("Resize", x, "", *g.pick([scales], ["", sizes]), **modes)]


@writes("shorten-strides")
def long_strides(g):
    g.tolerance, rank = 1e-4, g.integer(1, 2)
    x, kernel = g.input([g.size(), 2, *(g.size(12, 50) for _ in range(rank))]), g.integers(rank, 1, 12)
    padding = g.pick(
        {}, {"pads": g.integers(2 * rank, 0, 5)}, {"auto_pad": g.pick("VALID", "SAME_UPPER", "SAME_LOWER")}
    )
    strides = g.integers(rank, 7, 12 if "auto_pad" in padding else 18)
    if "auto_pad" in padding:  # ONNX Runtime lets a stride that is longer than the kernel make these pads negative
        kernel = [max(pair) for pair in zip(kernel, strides, strict=True)]
    window = {"strides": strides, **padding}
    return [g.op("Conv", x, g.weights([3, 2, *kernel]), g.weights([3]), **window)]


@writes("copy-heads")
def joined_heads(g):
    batch, depth = g.dims(2, 2), g.size()
    product = g.op("MatMul", g.input([*batch, g.size(), depth]), g.input([*batch, depth, g.size()]))
    return [g.op("Transpose", product, perm=[0, 2, 1, 3])]


@writes("copy-angles")
def snake(g):
    dims = g.dims()
    return [g.op("Sin", g.op("Mul", g.input(dims), g.input(broadcasting(g, dims))))]


@writes("copy-gates")
def gated(g):
    rows, depth, width = g.dims(1, 2), g.size(), g.integer(1, 5)
    layer = g.op("Add", g.op("MatMul", g.input([*rows, depth]), g.input([depth, width])), g.weights([width]))
    half, one = (g.weights([], low=value, high=value) for value in (0.5, 1))
    share = g.op("Add", g.op(g.pick("Erf", "Tanh"), layer), one)
    gate = g.pick(g.op("Relu", layer), g.op("Mul", g.op("Mul", layer, half), share))
    other = g.pick(gate, g.input(broadcasting(g, [*rows, width])))
    return [g.op("Mul", *g.pick((gate, other), (other, gate))), g.op(g.pick("ReduceL2", "ReduceSumSquare"), gate)]


@writes("copy-images")
def sampled_twice(g):
    batch = g.size()
    image = g.input([batch, g.size(), g.size(2, 6), g.size(2, 6)])
    return [g.op("GridSample", image, g.input([batch, g.size(), g.size(), 2])) for _ in range(g.integer(1, 3))]


@writes("instance-statistics")
def instance_norm(g):
    g.tolerance, channels = 1e-3, g.integer(1, 4)
    x = g.input([g.size(), channels, g.size(4, 8), *g.dims(0, 2)])
    return [g.op("InstanceNormalization", x, g.weights([channels]), g.weights([channels]), epsilon=0.01)]


@writes("vector-as-matrix")
def vector_product(g):
    batch, depth = g.dims(1, 2), g.size()
    if g.pick(0, 1):
        return [g.op("MatMul", g.input([depth]), g.input([*batch, depth, g.size()]))]
    return [g.op("MatMul", g.input([*batch, g.size(), depth]), g.input([depth]))]


@writes("outer-as-Mul")
def outer_product(g):
    batch, depth = g.dims(0, 2), g.pick(1, 1, g.size(1, 3))
    return [g.op("MatMul", g.input([*batch, g.size(), depth]), g.input([*broadcasting(g, batch), depth, g.size()]))]


@writes("sample-in-float32")
def mixed_grid_sample(g):
    g.tolerance, batch = 1e-2, g.size(1, 3)
    image, grid = g.input([batch, 2, *g.dims(2, 2)], "float16"), g.input([batch, *g.dims(2, 2), 2], low=-1.4, high=1.4)
    return [g.op("GridSample", image, grid, align_corners=g.pick(0, 1))]


@writes("crop-then-pad")
def negative_pads(g):
    x, mode = g.input([g.size(7, 9), g.size(7, 9)]), g.pick("wrap", "edge", "reflect")
    amounts = g.pick([g.constant(g.integers(4, -2, 2))], [g.constant(g.integers(2, -2, 2)), "", g.constant([-1])])
    return [g.op("Pad", x, *amounts, mode=mode)]


@writes("time-first")
def batch_first(g):
    """ONNX Runtime refuses this layout, so the original runs in ONNX's reference."""
    g.by_reference, g.may_nest, g.tolerance = True, False, 1e-4
    (operator, gates), hidden = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4)), g.integer(1, 4)
    weights = g.weights([1, gates * hidden, 3]), g.weights([1, gates * hidden, hidden], low=-0.5, high=0.5)
    return g.ops(operator, 2, g.input([g.size(), g.size(), 3]), *weights, hidden_size=hidden, layout=1)


@writes("subtract-maximum")
def logarithms(g):
    g.tolerance, dims = 1e-4, g.dims()
    x, axis = g.input(dims, low=-200, high=200), g.integer(-len(dims), len(dims) - 1)
    return [g.op("LogSoftmax", x, axis=axis), g.op("ReduceLogSumExp", x, g.constant([axis]), keepdims=g.pick(0, 1))]


@writes("skip-reduction")
def empty_reduction(g):
    operator = "Reduce" + g.pick("Sum", "Mean", "Max", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    return [g.op(operator, g.input(g.dims()), *g.pick([], [g.constant([], "int64")]), noop_with_empty_axes=1)]


@writes("sum-as-CumSum")
def short_sum(g):
    g.tolerance, dims = 1e-5, g.dims(1, 3)
    axis = g.integer(-len(dims), len(dims) - 1)
    return [g.op("ReduceSum", g.input(dims), g.constant([axis]), keepdims=g.pick(0, 1))]


@writes("spell-out-norm")
def global_norm(g):
    g.tolerance = 1e-4
    return [g.op("GlobalLpPool", g.input(g.dims(3, 4)), p=g.integer(1, 4))]


@writes("clip-as-extremes")
def clip(g):
    return [g.op("Clip", g.input(g.dims()), g.weights([], low=-1), g.pick("", g.weights([], high=1)))]


@writes("triangle-as-mask")
def triangle(g):
    x = g.input(g.dims(2, 4), g.pick("float32", "int64", "bool"))
    return [
        g.op("Trilu", x, *g.pick([], [g.constant(g.integer(-3, 3))], [g.input([], "int64", -7, 7)]), upper=g.pick(0, 1))
    ]


@writes("explicit-split")
def uneven_split(g):
    count = g.integer(2, 4)
    return g.ops("Split", count, g.input([g.size(), g.integer(10, 20)]), num_outputs=count, axis=g.pick(1, -1))


@writes("free-batch")
def baked_batch(g):
    rows, columns = g.integers(2, 1, 4)
    x = g.input([g.dynamic(), rows, columns])
    g.twin = [g.op("Flatten", x)]
    return [g.op("Reshape", x, g.constant([1, rows * columns]))]


@writes("expand-rotary")
def shared_rotary_table(g):
    g.opset, batch, length, interleaved = 23, g.size(2, 4), g.size(), g.pick(0, 1)
    x, tables = g.input([batch, 2, length, 8]), [g.input([1, length, 4]) for _ in range(2)]
    zeros = g.op("Mul", g.op("ReduceMax", x, g.constant([1, 3]), keepdims=0), g.constant(0, "float32"))
    wide = [g.op("Add", table, g.op("Unsqueeze", zeros, g.constant([2]))) for table in tables]
    g.twin = [g.op("RotaryEmbedding", x, *wide, interleaved=interleaved)]
    return [g.op("RotaryEmbedding", x, *tables, interleaved=interleaved)]


@writes("retarget-casts")
def stale_cast(g):
    g.tolerance, operator = 1e-2, g.pick("Add", "Mul", "Max")
    a, b = (g.input(dims, "float16") for dims in [g.dims()] * 2)
    right, stale = g.pick(
        (a, g.op("Cast", a, to=TensorProto.FLOAT)), (g.constant(0.3, "float16"), g.constant(0.3, "float32"))
    )
    g.twin = [g.op(operator, right, b)]
    return [g.op(operator, stale, b)]


@writes("unroll-loops")
def loop(g):
    x = g.input(g.dims(1, 2))
    inputs = [("trip", TensorProto.INT64, []), ("going", TensorProto.BOOL, []), ("value", TensorProto.FLOAT, None)]

    def step():
        value = g.op(g.pick("Add", "Sub", "Max"), "value", g.op("Cast", "trip", to=TensorProto.FLOAT))
        return ["going", value, g.op("Mul", value, x)]

    body = g.body(step, [helper.make_tensor_value_info(*each) for each in inputs])
    return g.ops("Loop", 2, g.constant(g.integer(1, 5)), g.constant(True), x, body=body)


@writes("flatten-if")
def branches(g):
    g.may_nest, x = False, g.input(g.dims())
    first, second = (g.body(lambda: [g.op(g.pick("Abs", "Exp", "Relu", "Cos"), x)]) for _ in range(2))
    return [g.op("If", g.input(g.pick([], [1]), "bool"), then_branch=first, else_branch=second)]


@writes("compare-scatter")
def scatter(g):
    dims, reduction = [g.size(3, 6) for _ in range(g.integer(1, 3))], g.pick("add", "mul", "max", "min")
    g.tolerance, dtype = 1e-4, g.pick("float32", "int32")
    data = g.input(dims, dtype, -2, 2)
    if g.pick(0, 1):
        axis = g.integer(0, len(dims) - 1)
        part = [g.size() if position == axis else g.pick(size, 2) for position, size in enumerate(dims)]
        indices, updates = g.input(part, "int64", -3, 2), g.input(part, dtype, -2, 2)
        return [g.op("ScatterElements", data, indices, updates, axis=axis, reduction=reduction)]
    lists, depth = [g.size(1, 3) for _ in range(g.integer(1, 2))], g.integer(1, len(dims))
    indices, updates = g.input([*lists, depth], "int64", -3, 2), g.input([*lists, *dims[depth:]], dtype, -2, 2)
    return [g.op("ScatterND", data, indices, updates, reduction=reduction)]


def product(g, dtype, tolerance):
    g.tolerance, depth = tolerance, g.integer(1, 5)
    result = g.op("MatMul", g.input([*g.dims(1, 2), depth], dtype, -2, 2), g.weights([depth, 3], dtype, -2, 2))
    return [g.op("Add", result, g.weights([3], dtype, -2, 2))]


writes("float32")(lambda g: product(g, g.pick("float16", "float64"), 1e-2))
writes("float16-products")(lambda g: product(g, "float32", 1e-2))
writes("float-products")(lambda g: product(g, g.pick("int32", "int64"), 0))


@writes("simulate-quantization")
def quantized(g):
    depth, dtype = g.integer(1, 6), g.pick("int8", "uint8")
    x = g.input([g.size(), depth])
    if g.pick(0, 1):
        steps, scale, zero = g.ops("DynamicQuantizeLinear", 3, x)
        weights = g.weights([depth, 3], dtype, 0, 63), g.weights([], dtype, 0, 63)
        return [g.op("MatMulInteger", steps, weights[0], zero, weights[1]), scale]
    shape = g.pick([], [depth])
    parameters = g.weights(shape, low=0.01, high=0.03), g.weights(shape, dtype)
    return [g.op("DequantizeLinear", g.op("QuantizeLinear", x, *parameters), *parameters)]


@writes("opset-13", "opset-17", "opset-21")
def old_operators(g):
    g.opset, g.may_nest, x = g.pick(11, 12), False, g.input(g.dims(2, 3))
    total = g.op(g.pick("ReduceSum", "ReduceMax"), x, axes=[g.pick(0, -1)], keepdims=g.pick(0, 1))
    return [g.op("Unsqueeze", total, axes=[0]), g.op("Softmax", x, axis=g.pick(0, 1))]


@writes("decompose-Attention")
def attention(g):
    g.opset, g.tolerance, batch, queries, keys, groups = 23, 1e-4, g.size(), g.size(), g.size(), g.pick(1, 2, 4)
    inputs = [g.input([batch, 4, queries, 8]), g.input([batch, groups, keys, 8]), g.input([batch, groups, keys, 8])]
    mask = g.pick([], [g.input([batch, 1, queries, keys])], [g.input([batch, 1, queries, keys], "bool")])
    return [g.op("Attention", *inputs, *mask, **g.pick({}, {"is_causal": 1}, {"scale": 0.3}))]


@writes("decompose-RotaryEmbedding")
def rotary(g):
    g.opset, batch, length = 23, g.size(), g.size()
    tables = [g.input([batch, length, 4]) for _ in range(2)]
    return [g.op("RotaryEmbedding", g.input([batch, 2, length, 8]), *tables, interleaved=g.pick(0, 1))]


def test_every_rewrite_has_random_graphs():
    assert {move.name for move in rewrites(draft_of("(float x) => (float y) { y = Abs(x) }"))} <= WRITERS.keys()


@pytest.mark.parametrize("name", WRITERS)
def test_a_rewrite_agrees_with_its_original(name):
    changed = 0
    for seed in range(GRAPHS):
        graph = RandomGraph(seed)
        draft, truth = graph.finish(WRITERS[name](graph))
        if (result := rewritten(draft, name)) is None:
            continue
        changed += 1
        context = f"seed {seed}: {onnx.printer.to_text(draft.model)}"
        assert result.checked[0] >= draft.checked[0], f"{result.checked[1]} {context}"
        original, other = graph.runner(truth), session_of(result.model)
        for _ in range(SHAPES):
            feed = graph.feed(graph.sizes_for(result))
            for expected, actual in zip(original.run(None, feed), other.run(None, feed), strict=True):
                np.testing.assert_allclose(
                    actual, expected, graph.tolerance, graph.tolerance, err_msg=context, strict=True
                )
    assert changed >= GRAPHS / 5
