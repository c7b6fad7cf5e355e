"""The language of advisories' patterns, on small graphs."""

import tomllib

import onnx
import pytest

from support.graphs import SHAPES, parse, planted
from support.suite import shipped
from trtrepro.core.pattern import Advisory
from trtrepro.graphs.matching import matching_nodes
from trtrepro.graphs.wiring import Wiring
from trtrepro.manifest.parser import tidy
from trtrepro.manifest.typed_toml import convert_table
from trtrepro.suite.advisories import known_advisories


def found(pattern, model):
    advisory = convert_table(tidy(tomllib.loads(f'says = "wrong"\n{pattern}')), Advisory)
    return [node.output[0] for node in matching_nodes(advisory, Wiring(model))]


def graph(body, x="float[2,3]", constants=""):
    model = parse(f"g ({x} x) => () {f'<{constants}>' * bool(constants)} {{ {body} }}")
    for name in (name for node in model.graph.node for name in node.output if name in ("t", "u")):
        model.graph.output.add(name=name)
    return model


def branch(body, output="p"):
    return f"If(c) <then_branch = a () => ({output}) {{ {body} }}, else_branch = b () => ({output}) {{ {body} }}>"


AND = 'node = { op = "And", operands = [{ values = [0], spread = true }] }'
OR = 'node = { op = "Or", operands = [{ values = [1], spread = true }] }'
POOL = 'node = { op = "MaxPool", attributes = { ceil_mode = 1 }, when = "last-window-in-padding" }'


GATE = 'node = { op = "Mul", when = "activated-after-bias" }'


def layer(body):
    return graph(f"m = MatMul(x, x)  a = Add(b, m)  {body}", "float[2,2]", "float[2] b = {1,2}, float k = {1}")


def pool(size, attributes):
    return graph(f"t = MaxPool <strides = [2], ceil_mode = 1, {attributes}> (x)", f"float[1,1,{size}]")


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        (
            'node = { op = "Mean", types = "float16" }',
            graph("h = Cast <to = 10> (x)  t = Mean(h, h)"),
            graph("t = Mean(x, x)"),
        ),
        ('node = { op = "Cast", gives = "int32" }', graph("t = Cast <to = 6> (x)"), graph("t = Cast <to = 9> (x)")),
        (
            'node = { op = "GridSample", attributes = { mode = ["linear", "cubic"] } }',
            graph('t = GridSample <mode = "cubic"> (x, x)'),
            graph("t = GridSample(x, x)"),
        ),
        (
            'node = { op = "GlobalLpPool", attributes = { p = "*" }, unless = { p = 2 } }',
            graph("t = GlobalLpPool <p = 3> (x)"),
            graph("t = GlobalLpPool <p = 2> (x)"),
        ),
        (
            AND,
            graph("k = Constant <value_int = 0> ()  b = Cast <to = 9> (k)  t = And(b, x)", "bool[N,3]"),
            graph("t = And(x, k)", "bool[3]", "bool k = {1}"),
        ),
        (
            AND,
            graph("t = And(x, k)", "bool[2]", "bool[1] k = {0}"),
            graph("t = And(x, k)", "bool[2]", "bool[2] k = {0,0}"),
        ),
        (
            'node = { op = "Relu", operands = [{ at = 0, made_by = { op = "Neg" } }] }',
            graph("n = Neg(x)  t = Relu(n)"),
            graph("n = Abs(x)  t = Relu(n)"),
        ),
        (GATE, layer("r = Relu(a)  i = Identity(r)  t = Mul(x, i)"), layer("r = Relu(m)  t = Mul(x, r)")),
        (
            GATE,
            layer("r = Relu(a)  c = Cast <to = 1> (r)  t = Mul(c, c)"),
            layer("r = Relu(a)  c = Cast <to = 10> (r)  t = Mul(c, c)"),
        ),
        (
            GATE,
            layer("r = Relu(a)  s = Constant <value_ints = [2,2]> ()  c = Reshape(r, s)  t = Mul(c, c)"),
            layer("r = Relu(a)  s = Constant <value_ints = [4]> ()  c = Reshape(r, s)  t = Mul(c, c)"),
        ),
        (
            GATE,
            layer("n = Constant <value = float[1,2] {1,2}> ()  s = Add(m, n)  r = Relu(s)  t = Mul(r, r)"),
            layer("n = Constant <value = float[2,1] {1,2}> ()  s = Add(m, n)  r = Relu(s)  t = Mul(r, r)"),
        ),
        (GATE, layer("r = Gelu(a)  t = Mul(r, r)"), layer("s = Add(m, x)  r = Gelu(s)  t = Mul(r, r)")),
        (
            GATE,
            layer("g = Gemm(x, x, b)  r = Relu(g)  t = Mul(r, x)"),
            layer('g = Gemm(x, x, "")  r = Relu(g)  t = Mul(r, x)'),
        ),
        (
            GATE,
            layer("e = Erf(a)  s = Add(e, k)  h = Mul(k, a)  g = Mul(h, s)  t = Mul(g, x)"),
            layer("e = Erf(a)  s = Add(e, k)  h = Mul(k, a)  t = Mul(h, s)"),
        ),
        (
            GATE,
            layer("e = Tanh(a)  s = Add(k, e)  h = Mul(s, k)  g = Mul(a, h)  t = Mul(x, g)"),
            layer("s = Sigmoid(a)  g = Mul(a, s)  t = Mul(x, g)"),
        ),
        (
            'node = { op = "Attention", when = "long-sequence" }',
            graph("t = Attention(x, x, x)", "float[1,2,2048,8]"),
            graph("t = Attention(x, x, x)", "float[N,2,2047,4096]"),
        ),
        (
            'node = { op = "Attention", when = "long-sequence" }',
            graph("t = Attention(x, x, x)", "float[1,T,8]"),
            graph("t = Attention(x, x, x)", "float[N,16,8]"),
        ),
        (
            'node = { op = "ReduceSum", operands = [{ at = 1, empty = true }] }',
            graph("t = ReduceSum(x)"),
            graph("t = ReduceSum(x, a)", constants="int64[1] a = {0}"),
        ),
        (
            'node = { op = "Pad", operands = [{ at = 1, below = 0 }] }',
            graph("t = Pad(x, p)", constants="int64[4] p = {0,-1,0,1}"),
            graph("t = Pad(x, p)", constants="int64[4] p = {0,1,0,1}"),
        ),
        (
            'node = { op = "Relu", operands = [{ dynamic = true, ranks = [2] }] }',
            graph("t = Relu(x)", "float[N,3]"),
            graph("t = Relu(x)"),
        ),
        (
            'node = { op = "Clip", when = "bounds-crossed" }',
            graph("t = Clip(x, a, b)", constants="float a = {2}, float b = {1}"),
            graph("t = Clip(x, a)", constants="float a = {2}"),
        ),
        (
            'node = { op = "Split", when = "uneven-parts" }',
            graph("t, u = Split <axis = 1, num_outputs = 2> (x)"),
            graph("t, u = Split <num_outputs = 2> (x)"),
        ),
        (
            'node = { op = "CumSum", attributes = { reverse = 1 }, when = "twin" }',
            graph("t = CumSum <reverse = 1> (x, a)  u = CumSum(x, a)", constants="int64 a = {0}"),
            graph("t = CumSum <reverse = 1> (x, a)  u = CumSum(t, a)", constants="int64 a = {0}"),
        ),
        (
            OR,
            graph("b = Cast <to = 9> (k)  t = Or(x, b)", "bool[3]", "float k = {0.5}"),
            graph("i = Cast <to = 7> (k)  b = Cast <to = 9> (i)  t = Or(x, b)", "bool[3]", "float k = {0.5}"),
        ),
        (
            OR,
            graph("b = Not(k)  t = Or(x, b)", "bool[3]", "bool k = {0}"),
            graph("b = Not(k)  t = Or(x, b)", "bool[3]", "bool k = {1}"),
        ),
        (
            'node = { op = "Pad", operands = [{ at = 1, below = 0 }] }',
            graph("n = Neg(k)  p = Concat <axis = 0> (k, n)  t = Pad(x, p)", constants="int64[2] k = {0,1}"),
            graph("n = Abs(k)  p = Concat <axis = 0> (n, n)  t = Pad(x, p)", constants="int64[2] k = {0,-1}"),
        ),
        (
            'node = { op = "Relu", operands = [{ constant = false }] }',
            graph(f"i = {branch('p = Neg(x)')}  t = Relu(i)", constants="bool c = {1}"),
            graph(f"i = {branch('p = Not(c)')}  t = Relu(i)", constants="bool c = {1}"),
        ),
        (
            'node = { op = "Relu", operands = [{ model_input = true }] }',
            graph("t = Relu(x)"),
            graph("u = Scan(x) <num_scan_inputs = 1, body = b (float[3] row) => (float[3] r) { r = Relu(row) }>"),
        ),
        (
            'node = { op = "Relu", operands = [{ model_input = true }] }',
            graph("n = Identity(x)  t = Relu(n)"),
            graph("n = Neg(x)  t = Relu(n)"),
        ),
        (
            'node = { op = "Conv", when = "long-stride" }',
            graph('t = Conv <strides = [10], auto_pad = "SAME_UPPER"> (x, x)', "float[2,32,20]"),
            graph("t = Conv <strides = [10]> (x, x)", "float[2,32,20]"),
        ),
        (
            'node = { op = "Conv", when = "long-stride" }',
            graph('t = Conv <strides = [12], auto_pad = "SAME_UPPER"> (x, x)', "float[2,32,20]"),
            graph('t = Conv <strides = [20], auto_pad = "SAME_UPPER"> (x, x)', "float[2,32,20]"),
        ),
        ('node.op = "Relu"', graph("t = Relu(x)"), graph("unread = Relu(x)  t = Neg(x)")),
        (POOL, pool(5, "kernel_shape = [2], pads = [1,1]"), pool(5, "kernel_shape = 2, pads = [1,1]")),
        (POOL, pool(5, "kernel_shape = [2], pads = [1,1]"), pool(6, "kernel_shape = [2], pads = [1,1]")),
        (POOL, pool("N", "kernel_shape = [2], pads = [1,1]"), pool("N", "kernel_shape = [3]")),
    ],
)
def test_a_pattern_tells_a_graph_from_its_neighbour(pattern, matching, other):
    assert (found(pattern, matching), found(pattern, other)) == (["t"], [])


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("t = GridSample(x, n)", ["u", "t"]),
        ("s = Shape(x)  same = Reshape(x, s)  t = GridSample(same, n)", ["u", "t"]),
        ("other = Neg(x)  t = GridSample(other, n)", []),
        ("other = Neg(x)  t = GridSample(x, other)", []),
        ("s = Shape(n)  other = Expand(x, s)  t = GridSample(x, other)", []),
        ("i = Shape(x)  j = Gather(x, i)  first = GridSample(j, x)  t = GridSample(j, first)", []),
    ],
)
def test_samplers_of_one_image_match_together_if_one_steers_another(second, expected):
    model = graph(f"u = GridSample(x, x)  n = Neg(u)  {second}", "float[2,2,2,2]")
    assert found('node = { op = "GridSample", when = "sampled-in-turn" }', model) == expected


def test_the_opset_and_the_domain_must_fit():
    relu = graph("t = Relu(x)")
    assert [found(f'node.op = "Relu"\n{key} = 20', relu) for key in ("from_opset", "to_opset")] == [["t"], []]
    assert found('node.op = "Relu"', graph("t = local.Relu(x)")) == []


@pytest.mark.parametrize("shape", SHAPES)
def test_a_node_is_found_with_its_type_in_any_body(shape):
    model = planted(shape, "Mean(t, t)")
    counts = [len(found(f'node = {{ op = "Mean", types = "{name}" }}', model)) for name in ("float32", "float16")]
    assert counts == [1, 0]


def test_a_call_leaves_an_attribute_to_the_default_of_its_function():
    model = parse("""g (float[1,2,3] x) => (float[1,2,1] t) { t = local.Norm(x) }
        <domain: "local", opset_import: ["" : 23]> Norm <p: int = 3> (a) => (r) { r = GlobalLpPool <p: int = @p> (a) }
    """)
    assert found('node = { op = "GlobalLpPool", attributes = { p = 3 } }', model) == ["t"]


ODD_VALUES = (0, -1, 2**62, 0.5, "text", [0], [-3, 7, 0, 1, 1], [0.5], ["a"], onnx.TensorProto(data_type=99, dims=[2]))


def damaged(model):
    """Copies in each of which one attribute has an odd value, or one node an odd operand or none."""
    for position, node in enumerate(model.graph.node):
        edits = [{"attribute": [onnx.helper.make_attribute(a.name, v)]} for a in node.attribute for v in ODD_VALUES]
        for edit in (*edits, {"attribute": [{"name": "value"}]}, {"input": node.output}, {"input": [""]}, {}):
            copy = onnx.ModelProto.FromString(model.SerializeToString())
            if "attribute" not in edit:
                copy.graph.node[position].ClearField("input")
            copy.graph.node[position].MergeFrom(onnx.NodeProto(**edit))
            yield copy


@pytest.mark.parametrize(
    "case", ["pool-ceil-last-window", "split-uneven-outputs", "cast-or-wrong-result", "matmul-add-clip"]
)
def test_a_damaged_node_raises_nothing(case):
    advisories = [entry.advisory for entry in known_advisories()]
    wirings = map(Wiring, damaged(onnx.parser.parse_model(shipped(case))))
    assert {any([matching_nodes(each, wiring) for each in advisories]) for wiring in wirings} == {True, False}  # noqa: C419


@pytest.mark.parametrize(("operator", "nodes"), [("Mean", ["t"]), ("Identity", [])])
def test_a_function_of_another_opset_has_types_if_its_operators_are_the_same_in_both(operator, nodes):
    model = parse(f"""g (float16[2] x) => (float16[2] t) {{ t = local.Old(x) }}
        <domain: "local", opset_import: ["" : 18]> Old (a) => (r) {{ r = {operator}(a) }}
    """)
    assert found(f'node = {{ op = "{operator}", types = "float16" }}', model) == nodes
