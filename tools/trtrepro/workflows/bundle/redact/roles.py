"""Which values decide a model's structure, and which can only be zero or an index."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import zip_longest

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

from trtrepro.graphs.operators import MEASURES
from trtrepro.graphs.walk import Body, constant_names, graphs_under, output_names, reads, subgraphs
from trtrepro.workflows.bundle.redact.names import callee, local_functions
from trtrepro.workflows.bundle.redact.vocabulary import is_standard

# The function that a value is in, or "" for the main graph, and its name. A function's attribute is "@name".
Key = tuple[str, str]

# The inputs whose values decide a shape or a path, by operator.
_STRUCTURE = {
    operator: ports
    for operators, ports in (
        ("ConstantOfShape If NonZero HannWindow HammingWindow BlackmanWindow", (0,)),
        ("Reshape Expand Tile Squeeze Unsqueeze Split SplitToSequence TopK OneHot CumSum Trilu Upsample", (1,)),
        ("CenterCropPad AffineGrid Compress ReverseSequence SequenceAt SequenceErase", (1,)),
        ("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2", (1,)),
        ("ReduceLogSum ReduceLogSumExp ReduceSumSquare", (1,)),
        ("NonMaxSuppression MaxUnpool Dropout SequenceInsert", (2,)),
        ("LSTM GRU RNN", (4,)),
        ("Loop MelWeightMatrix", (0, 1)),
        ("Col2Im DFT", (1, 2)),
        ("Pad STFT", (1, 3)),
        ("Range", (0, 1, 2)),
        ("Resize", (1, 2, 3)),
        ("Slice", (1, 2, 3, 4)),
    )
    for operator in operators.split()
}
_INDICES = dict.fromkeys(("Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"), (1,))
_INDICES |= {"RoiAlign": (2,), "RotaryEmbedding": (3,)}
_ZERO_POINTS: dict[str, tuple[int, ...]] = dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), (2,))
_ZERO_POINTS |= {"ConvInteger": (2, 3), "MatMulInteger": (2, 3), "QLinearConv": (2, 5, 7), "QLinearMatMul": (2, 5, 7)}
_SHAPE_ARITHMETIC = frozenset(
    operator
    for operators in (
        "Identity Cast CastLike Concat Gather Slice Split Squeeze Unsqueeze Reshape Flatten Transpose Expand Tile",
        "Add Sub Mul Div Mod Neg Abs Pow Sqrt Floor Ceil Round Min Max Sum Clip ReduceProd ReduceSum ReduceMax",
        "ReduceMin Equal Less LessOrEqual Greater GreaterOrEqual Not And Or Xor Where Range Pad ScatterND",
    )
    for operator in operators.split()
)


def scope_of(function: FunctionProto) -> str:
    return f"{function.domain}:{function.name}:{function.overload}"


def scoped_bodies(model: ModelProto) -> list[tuple[str, Body]]:
    roots: list[tuple[str, Body]] = [("", model.graph), *((scope_of(each), each) for each in model.functions)]
    return roots + [(scope, graph) for scope, root in roots for graph in graphs_under(root)]


def _reach(starts: Mapping[Key, str], edges: Mapping[Key, list[Key]], barred: Iterable[Key] = ()) -> dict[Key, str]:
    """Everything that `edges` lead to from `starts`, with the label of the start."""
    closed = set(barred)
    reached = {key: label for key, label in starts.items() if key not in closed}
    pending = list(reached)
    while pending:
        key = pending.pop()
        for other in edges.get(key, ()):
            if other not in reached and other not in closed:
                reached[other] = reached[key]
                pending.append(other)
    return reached


class Roles:
    """Follows each such input back through shape arithmetic, subgraphs and function calls."""

    def __init__(self, model: ModelProto) -> None:
        self._functions = local_functions(model)
        self._sources: dict[Key, list[Key]] = defaultdict(list)
        self._effects: dict[Key, list[Key]] = defaultdict(list)
        self._structure: dict[Key, str] = {}
        self._indices: dict[Key, str] = {}
        self._zero_points: dict[Key, str] = {}
        for scope, body in scoped_bodies(model):
            for node in body.node:
                self._add(scope, node)
        constants = constant_names(model.graph)
        data = _reach({("", v.name): "" for v in model.graph.input if v.name not in constants}, self._effects)
        self.structure = _reach(self._structure, self._sources)
        # On the way from the input data to a condition lie biases and thresholds, which are weights like any other.
        self.structure_without_data = _reach(self._structure, self._sources, barred=data)
        self.indices = _reach(self._indices, self._sources)
        self.zero_points = _reach(self._zero_points, self._sources)

    def _link(self, source_scope: str, sources: Iterable[str], scope: str, names: Iterable[str]) -> None:
        for source, name in zip_longest(sources, names):
            if source and name:
                self._sources[scope, name].append((source_scope, source))
                self._effects[source_scope, source].append((scope, name))

    def _add(self, scope: str, node: NodeProto) -> None:
        if function := self._functions.get(callee(node)):
            inner = scope_of(function)
            self._link(scope, node.input, inner, function.input)
            self._link(inner, function.output, scope, node.output)
            for attribute in (attribute for attribute in node.attribute if attribute.ref_attr_name):
                self._link(scope, [f"@{attribute.ref_attr_name}"], inner, [f"@{attribute.name}"])
            return
        for attribute in (attribute for attribute in node.attribute if attribute.ref_attr_name):
            if node.op_type in ("Constant", "ConstantOfShape"):
                self._link(scope, [f"@{attribute.ref_attr_name}"], scope, node.output)
            elif is_standard(node):
                self._structure[scope, f"@{attribute.ref_attr_name}"] = f"{attribute.name} of {node.op_type}"
        for graph in subgraphs(node):
            self._add_subgraph(scope, node, graph)
        self._add_operator(scope, node)

    def _add_operator(self, scope: str, node: NodeProto) -> None:
        outputs = [(scope, name) for name in node.output if name]
        for name in () if node.op_type in MEASURES else reads(node):
            self._effects[scope, name] += outputs
        for output in outputs if node.op_type in _SHAPE_ARITHMETIC else ():
            self._sources[output] += [(scope, name) for name in node.input if name]
        for table, found in (
            (_STRUCTURE, self._structure),
            (_INDICES, self._indices),
            (_ZERO_POINTS, self._zero_points),
        ):
            for port in table.get(node.op_type, ()):
                if port < len(node.input) and node.input[port]:
                    found[scope, node.input[port]] = f"input {port} of {node.op_type}"

    def _add_subgraph(self, scope: str, node: NodeProto, graph: GraphProto) -> None:
        inputs, outputs = [value.name for value in graph.input], output_names(graph)
        self._link(scope, node.input, scope, inputs)
        if node.op_type == "Loop" and outputs:
            self._structure[scope, outputs[0]] = "the condition of Loop"
            self._link(scope, outputs[: len(inputs) - 1], scope, inputs[1:])
            outputs = outputs[1:]
        self._link(scope, outputs, scope, node.output)
