"""What kind of thing an operator does with its numbers."""

from collections.abc import Mapping

from onnx import ModelProto, NodeProto, TensorProto

from trtrepro.graphs.walk import graphs_under, reads, scopes, subgraphs
from trtrepro.graphs.weights import read_tensor

RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")
MAYBE_RANDOM = (*RANDOM, "Dropout")
MEASURES = ("Shape", "Size")  # these read none of their input's values
# A GPU may round the float32 operands of these to TF32.
PRODUCTS = frozenset(
    (
        "MatMul",
        "Gemm",
        "Conv",
        "ConvTranspose",
        "DeformConv",
        "Einsum",
        "Attention",
        "LSTM",
        "GRU",
        "RNN",
        "DFT",
        "STFT",
    )
)
RESHAPING = frozenset(("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten"))
# These move, pick or compare values, and so round none.
EXACT = RESHAPING.union(
    *(
        names.split()
        for names in (
            "Transpose Concat Split Slice Gather GatherElements GatherND Expand Tile Pad Trilu Where Compress Dropout",
            "DepthToSpace SpaceToDepth ReverseSequence Shape Size Constant ConstantOfShape EyeLike OneHot CastLike",
            "Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf NonZero Unique Hardmax ArgMax ArgMin TopK",
            "Abs Neg Sign Floor Ceil Round Relu Clip Max Min MaxPool GlobalMaxPool ReduceMax ReduceMin If Loop Scan",
        )
    )
)


def _constants(model: ModelProto) -> dict[str, TensorProto]:
    found = {tensor.name: tensor for graph in scopes(model) for tensor in graph.initializer}
    nodes = (node for graph in scopes(model) for node in graph.node if node.op_type == "Constant" and node.output)
    return found | {node.output[0]: a.t for node in nodes for a in node.attribute if a.HasField("t")}


def is_random(node: NodeProto, constants: Mapping[str, TensorProto]) -> bool:
    """Dropout is, unless its training mode or its ratio is known to be off."""
    if node.op_type != "Dropout":
        return node.op_type in RANDOM
    ratio, training = [*node.input[1:], "", ""][:2]
    return bool(training) and not any(n in constants and not read_tensor(constants[n]).any() for n in (ratio, training))


def random_outputs(model: ModelProto) -> dict[str, str]:
    """The outputs that a random operator reaches, and that operator. Functions must have been inlined."""
    constants, reached = _constants(model), dict[str, str]()
    for node in model.graph.node:
        inner = [each for body in subgraphs(node) for graph in (body, *graphs_under(body)) for each in graph.node]
        causes = [each.op_type for each in (node, *inner) if is_random(each, constants)]
        causes += [reached[name] for name in reads(node) if name in reached and node.op_type not in MEASURES]
        reached |= dict.fromkeys(node.output, causes[0]) if causes else {}
    return {value.name: reached[value.name] for value in model.graph.output if value.name in reached}
