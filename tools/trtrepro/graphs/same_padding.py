"""A Conv with SAME padding may leave the end of its input unread. ONNX's reference and TensorFlow then pad nothing,
but ONNX Runtime moves every window inward. With that end cut off beforehand, they agree.
"""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from trtrepro.graphs.walk import STANDARD_DOMAINS, fresh_name, opset_of, scopes, tensor_names

_LEAST_UNREAD = 3  # that ONNX Runtime shifts by
_FIRST_OPSET_WITH_COMPUTED_SLICES = 10


def may_leave_an_end(node: NodeProto) -> bool:
    """A kernel of unstated size may be 1."""
    if node.op_type != "Conv" or node.domain not in STANDARD_DOMAINS or len(node.input) < 2:
        return False
    given = {each.name: each for each in node.attribute}
    if not ("strides" in given and "auto_pad" in given and given["auto_pad"].s.startswith(b"SAME")):
        return False
    strides = given["strides"].ints
    kernel = given["kernel_shape"].ints if "kernel_shape" in given else [1] * len(strides)
    return any(stride - size >= _LEAST_UNREAD for stride, size in zip(strides, kernel, strict=False))


def _cut(conv: NodeProto, taken: set[str]) -> list[NodeProto]:
    """Nodes whose last gives the Conv's input up to the end of its last window. ONNX Runtime refuses dilation here."""
    nodes, given = list[NodeProto](), {each.name: list(each.ints) for each in conv.attribute}

    def op(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [fresh_name("trtrepro/cut", taken)], **attributes))
        return nodes[-1].output[0]

    def integers(values: Any) -> str:
        return op("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    rank = len(given["strides"])
    axes, one, strides = integers(range(2, 2 + rank)), integers(1), integers(given["strides"])
    lengths, kernel = (op("Gather", op("Shape", name), axes) for name in conv.input[:2])
    ends = op("Add", op("Mul", op("Div", op("Sub", lengths, one), strides), strides), kernel)
    op("Slice", conv.input[0], integers([0] * rank), ends, axes)
    return nodes


def cut_unread_ends(model: ModelProto) -> None:
    """Functions must have been inlined."""
    taken = tensor_names(model)
    for graph in scopes(model) if opset_of(model) >= _FIRST_OPSET_WITH_COMPUTED_SLICES else ():
        for position in reversed([n for n, node in enumerate(graph.node) if may_leave_an_end(node)]):
            nodes = _cut(graph.node[position], taken)
            graph.node[position].input[0] = nodes[-1].output[0]
            for node in reversed(nodes):
                graph.node.insert(position, node)
