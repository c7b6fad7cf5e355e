"""Each rewrite removes what it is for, is valid ONNX, and computes the same."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from support.jobs import SM86
from support.random_graphs import session_of
from support.rewrites import SQUEEZE, assert_same_outputs, draft_of, rewritten
from trtrepro.graphs.walk import all_nodes
from trtrepro.workflows.trials.draft import Draft
from trtrepro.workflows.workaround.advisories import advised
from trtrepro.workflows.workaround.moves import rewrites

REPOSITORY = Path(__file__).parents[3]


def lacks(operator):
    return lambda nodes: all(node.op_type != operator for node in nodes)


def has(operator, count=1):
    return lambda nodes: sum(node.op_type == operator for node in nodes) == count


def in_branch(body, result="float[3,4]"):
    return f"""(float[3,4] x, bool c) => ({result} y) <float[4] s = {{1, 2, 3, 4}}> {{
        y = If(c) <then_branch = a () => ({result} r) {{ {body} }}, else_branch = b () => ({result} r) {{ r = Neg(x) }}>
    }}"""


def conv(attributes, operator="Conv"):
    return f"(float[N,1,8,7] x) => (float[N,1,?,?] y) <float[1,1,3,3] w = {{1,2,3,4,5,6,7,8,9}}> {{ y = {operator} <{attributes}> (x, w) }}"  # noqa: E501


LOOP = """(float[2] x) => (float[2] y, float[3,2] all) <int64 n = {3}, bool go = {1}> {
    y, all = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool again, float[2] w, float[2] row) {
        again = STOP(c)\n f = Cast <to = 1> (i)\n w = Add(v, f)\n row = Mul(w, x) }> }"""
QDQ = """(float[2,3,2] x) => (float[2,3,2] y) <float[3] s = {0.01, 0.02, 0.03}, uint8[3] z = {3, 128, 250}> {
    q = QuantizeLinear(x, s, z)\n t = Identity(q)\n y = DequantizeLinear(t, s, z) }"""
BIAS = """(float[2] x) => (float[2] y) <int32[2] b = {7, -9}, float s = {0.5}> {
    d = DequantizeLinear(b, s)\n y = Add(x, d) }"""
SEQUENCE = """(float[2] a, float[2] b, int64 i) => (float[2] y, float[2,3] z) <int64 front = {0}> {
    s = SequenceConstruct(a, b)\n n = Neg(a)\n t = SequenceInsert(s, n, front)\n y = SequenceAt(t, i)
    z = ConcatFromSequence <axis = 1, new_axis = 1> (t) }"""
FOLDED_IF = """(float[N,1] x) => (float[?] y) <int64[1] one = {1}> {
    width = Shape <start = 1> (x)\n c = Equal(width, one)
    y = If(c) <then_branch = a () => (float[?] r) { r = Squeeze(x, one) },
               else_branch = b () => (float[?] r) { r = ReduceMax <keepdims = 0> (x, one) }> }"""

CASES = [
    ("fold-constants", 21, FOLDED_IF, lacks("If")),
    ("fold-constants", 21, in_branch("t = Sqrt(s)\n r = Mul(x, t)"), lacks("Sqrt")),
    ("fold-constants", 21, "(float[2] x) => (int64[1] y) { y = Shape(x) }", lacks("Shape")),
    ("squeeze-axes", 11, SQUEEZE, lambda nodes: list(nodes[0].attribute[0].ints) == [1]),
    ("squeeze-axes", 21, SQUEEZE, lambda nodes: len(nodes[0].input) == 2),
    ("unalias", 21, in_branch("r = Sum(x, x, x)"), lambda nodes: all(len({*n.input}) == len(n.input) for n in nodes)),
    ("raise-rank", 21, "(float[5] x) => (int64 y) { y = ArgMax <keepdims = 0> (x) }", has("Unsqueeze")),
    ("raise-rank", 21, "(float x) => (float y) { y = ReduceMin(x) }", lacks("ReduceMin")),
    (
        "drop-unused-outputs",
        21,
        in_branch("r, m = LayerNormalization(x, s)"),
        lambda ns: all(len(n.output) == 1 for n in ns),
    ),
    (
        "decompose-LayerNormalization-outputs",
        17,
        in_branch("n, m = LayerNormalization(x, s)\n r = Add(n, m)"),
        has("Sqrt"),
    ),
    (
        "decompose-Attention",
        23,
        "(float[1,2,4,8] x) => (float[1,2,4,8] y) { y = Attention(x, x, x) }",
        has("MatMul", 2),
    ),
    ("decompose-Elu", 21, in_branch("r = Elu <alpha = 3.0> (x)"), lacks("Elu")),
    ("overpad-and-slice", 21, conv("pads = [0, 1, 1, 3], strides = [2, 3]"), has("Slice")),
    ("overpad-and-slice", 9, conv('auto_pad = "SAME_UPPER", strides = [2, 2]'), has("Slice")),
    ("separate-pad", 21, conv('auto_pad = "SAME_LOWER", strides = [2, 2]'), has("Pad")),
    (
        "dilate-kernels",
        21,
        conv("dilations = [2, 3], strides = [2, 2]", "ConvTranspose"),
        lambda ns: "dilations" not in str(ns),
    ),
    (
        "pool-by-axis",
        21,
        "(float[1,1,6,7] x) => (float[1,1,?,?] y) { y = AveragePool <kernel_shape = [3, 2], pads = [1, 0, 2, 1]> (x) }",
        has("AveragePool", 2),
    ),
    (
        "widen-bools",
        11,
        "(bool[8] a, bool[8] b) => (bool[8] y) { o = Or(a, b)\n n = Not(a)\n y = Xor(o, n) }",
        lacks("Or"),
    ),
    ("widen-integers", 21, "(uint8[9] a, uint8[9] b) => (uint8[9] y) { p = Mul(a, b)\n y = Sub(p, a) }", has("Mod", 2)),
    ("widen-integers", 21, "(int8[9] a, int8[9] b) => (bool[9] y) { p = Add(a, b)\n y = Less(p, a) }", has("Mod")),
    ("float-products", 21, "(int32[2,3] a, int32[3,2] b) => (int32[2,2] y) { y = MatMul(a, b) }", has("Cast", 3)),
    ("float-biases", 21, BIAS, lacks("DequantizeLinear")),
    ("simulate-quantization", 21, QDQ, lacks("QuantizeLinear")),
    ("remove-sequences", 21, SEQUENCE, lacks("SequenceConstruct")),
    ("unroll-loops", 21, LOOP.replace("STOP", "Identity"), lacks("Loop")),
    ("flatten-if", 21, in_branch("r = Abs(x)"), lacks("If")),
    ("opset-21", 11, in_branch("r = Clip(x)"), has("Clip")),
]


@pytest.mark.parametrize(("name", "opset", "graph", "is_done"), CASES, ids=[case[0] for case in CASES])
def test_a_rewrite_keeps_the_meaning(name, opset, graph, is_done):
    draft = draft_of(graph, opset)
    before = draft.model.SerializeToString()
    result = rewritten(draft, name)
    assert draft.model.SerializeToString() == before
    assert is_done(all_nodes(result.model))
    assert result.model.graph.input == draft.model.graph.input
    onnx.checker.check_model(result.model, full_check=True)
    assert_same_outputs(draft.model, result.model)


@pytest.mark.parametrize(
    ("equation", "shapes", "rank"),
    [
        ("ij,jk,kl->il", ["N,4", "4,5", "5,2"], 2),
        ("bhid,bhjd->bhij", ["N,2,4,5", "N,2,6,5"], 4),
        ("...ij,...jk", ["6,2,4,5", "1,2,5,3"], 4),
        ("abc,cbd->da", ["2,4,5", "5,4,6"], 2),
        ("i,j->ji", ["2", "4"], 2),
        ("i,i", ["4", "4"], 0),
        ("ijk->ki", ["2,4,5"], 2),
    ],
)
def test_einsum(equation, shapes, rank):
    names = "abc"[: len(shapes)]
    inputs = ", ".join(f"float[{shape}] {name}" for shape, name in zip(shapes, names, strict=True))
    output = f"float[{','.join('?' * rank)}]" if rank else "float"
    draft = draft_of(f'({inputs}) => ({output} y) {{ y = Einsum <equation = "{equation}"> ({", ".join(names)}) }}')
    result = rewritten(draft, "decompose-Einsum")
    assert lacks("Einsum")(all_nodes(result.model))
    assert_same_outputs(draft.model, result.model, 1e-4)


@pytest.mark.parametrize(
    ("name", "graph"),
    [
        ("fold-constants", "(float[N] x) => (int64[1] y) { y = Shape(x) }"),
        ("fold-constants", "() => (float[2] y) { y = RandomNormal <shape = [2]> () }"),
        ("fold-constants", BIAS),
        ("fold-constants", "() => (float[4000,4000] y) <int64[2] s = {4000, 4000}> { y = ConstantOfShape(s) }"),
        ("broadcast-constants", "(float[4000,4000] x) => (float[4000,4000] y) <float c = {2}> { y = Mul(x, c) }"),
        ("unroll-loops", LOOP.replace("STOP", "Not")),
        ("decompose-Einsum", '(float[3,3] a) => (float[3] y) { y = Einsum <equation = "ii->i"> (a) }'),
        ("drop-unused-outputs", in_branch("n, m = LayerNormalization(x, s)\n r = Add(n, m)")),
        ("overpad-and-slice", conv("pads = [1, 1, 1, 1]")),
        ("static-shapes", BIAS),
    ],
)
def test_what_a_rewrite_must_leave(name, graph):
    assert rewritten(draft_of(graph), name) is None


def test_static_shapes_say_what_they_narrow_and_need_no_profile():
    flags = ["--minShapes=x:2x1x4", "--optShapes=x:5x1x4", "--maxShapes=x:8x1x4", "--noTF32"]
    result = rewritten(draft_of(SQUEEZE, flags=flags), "static-shapes")
    assert (result.flags, result.limits) == (("--noTF32",), ("the model takes only x:5x1x4",))


def test_squeeze_axes_give_up_the_size_at_which_the_rank_changes():
    result = rewritten(draft_of(SQUEEZE, flags=["--minShapes=x:1x1x4", "--maxShapes=x:8x1x4"]), "squeeze-axes")
    assert "--minShapes=x:2x1x4" in result.flags
    assert "start at 2" in result.limits[0]


def test_every_rewrite_is_documented():
    page = (REPOSITORY / "docs/workarounds.md").read_text()
    names = {move.name for move in rewrites(draft_of("(float x) => (float y) { y = Abs(x) }"))}
    assert not {name for name in names if f"`{name}`" not in page}


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("and-false-broadcast", "logic-as-arithmetic"),
        ("attention-nonpad-decode", "decompose-Attention"),
        ("cast-or-wrong-result", "logic-as-arithmetic"),
        ("clip-min-above-max", "clip-as-extremes"),
        ("convtranspose-output-shape", "explicit-pads"),
        ("globallppool-odd-power", "spell-out-norm"),
        ("gridsample-opset20-nearest", "default-sampling"),
        ("groupnorm-one-group", "decompose-GroupNormalization"),
        ("lstm-batch-first", "time-first"),
        ("matmul-vector-by-batch", "vector-as-matrix"),
        ("mean-fp16", "mean-as-sum"),
        ("pad-wrap-after-crop", "crop-then-pad"),
        ("pool-ceil-last-window", "pad-for-ceil-mode"),
        ("pool-ceil-last-window/average", "pad-for-ceil-mode"),
        ("pool-ceil-overhang-divisor", "pad-for-ceil-mode"),
        ("reduce-noop-skips-elementwise", "skip-reduction"),
        ("relu-squared-after-bias", "square-as-Pow"),
        ("relu-squared-after-bias/erf-gated", "copy-gates"),
        ("relu-squared-after-bias/gemm-gated", "copy-gates"),
        ("relu-squared-after-bias/times-its-norm", "copy-gates"),
        ("resize-opset10-nearest-down", "gather-resize"),
        ("resize-twice-one-input/gridsample-reshaped", "copy-images"),
    ],
)
def test_a_rule_removes_the_advisory_that_it_is_for(rtx, case, name):
    file = f"{case}.onnxtxt" if "/" in case else f"{case}/model.onnxtxt"
    draft = Draft(onnx.parser.parse_model((REPOSITORY / "cases" / file).read_text()), ())
    toolchain = rtx("1.5" if "gridsample" in case else "1.7")
    assert advised(draft.model, toolchain, SM86)
    assert not advised(rewritten(draft, name).model, toolchain, SM86)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("copy-angles", "p = Mul(x, x)  y = Sin(p)"),
        ("copy-images", "y = GridSample(x, x)"),
        ("copy-heads", "p = MatMul(x, x)  y = Transpose <perm = [0,2,1,3]> (p)"),
    ],
)
def test_a_copy_is_never_along_an_axis_of_one_which_the_compiler_would_drop(name, body):
    result = rewritten(draft_of(f"(float[1,1,2,2] x) => (float[?,?,?,?] y) {{ {body} }}"), name)
    assert [node.attribute[0].i for node in result.model.graph.node if node.op_type == "Gather"] == [2]


@pytest.mark.parametrize(
    ("variant", "name"), [("rms-normalization", "decompose-RMSNormalization"), ("gelu-operator", "decompose-Gelu")]
)
def test_spelling_a_gate_out_does_not_hide_its_advisory(rtx, variant, name):
    text = (REPOSITORY / f"cases/relu-squared-after-bias/{variant}.onnxtxt").read_text()
    assert advised(rewritten(Draft(onnx.parser.parse_model(text), ()), name).model, rtx("1.7"), SM86)


def test_products_in_float16_keep_the_angles_of_a_rotary_embedding_exact():
    draft = draft_of("(float[1,8,1] rates, float[1,1,L] places) => (float[1,8,L] y) { y = MatMul(rates, places) }")
    result = rewritten(draft, "float16-products")
    assert ([node.op_type for node in result.model.graph.node], result.limits) == (["Mul"], ())


def test_columns_are_gathered_from_an_empty_batch():
    draft = draft_of(
        "(float[N,8,4] x) => (float[N,2,3,3] y) <int64[2] i = {3,3}, int64[2] b = {2,2}> { y = Col2Im(x, i, b) }"
    )
    session = onnxruntime.InferenceSession(rewritten(draft, "gather-columns").model.SerializeToString())
    assert session.run(None, {"x": np.zeros((0, 8, 4), np.float32)})[0].shape == (0, 2, 3, 3)


@pytest.mark.parametrize("dtype", ["float", "double"])
def test_a_transform_of_doubles_says_that_it_loses_accuracy(dtype):
    result = rewritten(draft_of(f"({dtype}[1,8,1] x) => ({dtype}[1,8,2] y) {{ y = DFT(x) }}", 17), "DFT-as-MatMul")
    assert any("float32" in limit for limit in result.limits) == (dtype == "double")


def outputs_of(draft, **inputs):
    return onnxruntime.InferenceSession(draft.model.SerializeToString()).run(None, inputs)


def test_a_short_transform_does_not_read_the_samples_past_its_length():
    draft = draft_of("(float[1,8,1] x) => (float[1,4,2] y) <int64 n = {4}> { y = DFT(x, n) }", 17)
    x = np.float32([1, 2, 3, 4, 5, 6, np.nan, np.inf]).reshape(1, 8, 1)
    (y,) = outputs_of(rewritten(draft, "DFT-as-MatMul"), x=x)
    np.testing.assert_allclose(y[0], [[10, 0], [-2, 2], [-2, 0], [-2, -2]], atol=1e-5)


@pytest.mark.parametrize("length", [8192, 8193])
def test_a_transform_whose_matrix_would_be_huge_is_left(length):
    draft = draft_of(f"(float[1,{length},1] x) => (float[1,{length},2] y) {{ y = DFT(x) }}", 17)
    assert (rewritten(draft, "DFT-as-MatMul") is None) == (length > 8192)


def test_the_overlap_and_add_of_half_a_minute_of_sound_needs_a_table_of_four_rows():
    length = 1874 * 256 + 1024
    sizes = f"<int64[2] i = {{1,{length}}}, int64[2] b = {{1,1024}}>"
    draft = draft_of(
        f"(float[1,1024,1875] x) => (float[1,1,1,{length}] y) {sizes} {{ y = Col2Im<strides=[1,256]>(x, i, b) }}"
    )
    result = rewritten(draft, "gather-columns")
    assert [4, length] in [list(tensor.dims) for tensor in result.model.graph.initializer]
    assert_same_outputs(draft.model, result.model)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "uint32"])
def test_bitwise_operations_on_narrow_and_unsigned_integers(dtype):
    nodes = "p = BitwiseAnd(a, b)\n q = BitwiseOr(a, b)\n r = BitwiseXor(a, b)\n s = BitwiseNot(a)"
    draft = draft_of(
        "(T[5,1] a, T[5] b) => (T[5,5] p, T[5,5] q, T[5,5] r, T[5,1] s) {".replace("T", dtype) + nodes + "}"
    )
    b = np.array([np.iinfo(dtype).min, np.iinfo(dtype).min + 77, 0, 5, np.iinfo(dtype).max], dtype)
    a = b[:, None]
    found = outputs_of(rewritten(draft, "bits-as-arithmetic"), a=a, b=b)
    assert [each.tolist() for each in found] == [each.tolist() for each in (a & b, a | b, a ^ b, ~a)]


@pytest.mark.parametrize(
    ("indices", "fits"),
    [
        ("w = Max(q)\n s = Shape<start=0>(w)\n e = Expand(q, s)\n u = Unsqueeze(e, one)", True),
        ("e = Expand(q, three)\n u = Unsqueeze(e, one)", False),
        ("u = Unsqueeze(q, zero)", False),
    ],
)
def test_rows_are_kept_only_where_each_chosen_one_is_taken_once(indices, fits):
    head = "(float[3,3,2] x, bool[3] m) => (float[?,?] y) <int64[1] zero={0}, int64[1] one={1}, int64[1] three={3}>"
    nodes = f"f = NonZero(m)\n p = Transpose(f)\n q = Squeeze(p, one)\n {indices}\n g = GatherND(x, u)\n y = Flatten(g)"
    assert (rewritten(draft_of(f"{head} {{ {nodes} }}"), "keep-dropped-rows") is not None) == fits


@pytest.mark.parametrize("length", [0, 3])
def test_a_table_is_not_read_where_the_mask_chooses_nothing(length):
    draft = draft_of(
        """(bool[N] mask, int64[N] at, float[2,4] table, int64[M] picks) => (float[M] y)
        <int64[1] last = {-1}> {
          found = NonZero(mask)  places = Transpose(found)  chosen = GatherND(at, places)
          column = Unsqueeze(chosen, last)  rows = GatherND(table, column)  flat = Reshape(rows, last)
          y = Gather(flat, picks) }"""
    )
    feed = {"mask": np.zeros(length, bool), "at": np.full(length, 99), "picks": np.zeros(0, np.int64)}
    (y,) = session_of(rewritten(draft, "pick-by-count").model).run(None, feed | {"table": np.ones((2, 4), "float32")})
    assert y.shape == (0,)
