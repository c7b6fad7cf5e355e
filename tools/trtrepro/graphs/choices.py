"""A copy of a model in which each TopK, ArgMax and ArgMin shows its scores, and can be nudged to choose otherwise."""

from typing import NamedTuple

from onnx import ModelProto, TensorProto, helper

from trtrepro.graphs.rounding import float_types
from trtrepro.graphs.walk import STANDARD_DOMAINS, copy_of

CHOOSING = ("TopK", "ArgMax", "ArgMin")


class Choice(NamedTuple):
    scores: str  # an added output
    chosen: str  # another, which holds the indices
    nudge: str  # an added input, which is added to the scores
    axis: int
    largest: bool
    several: bool


def with_nudges(model: ModelProto) -> tuple[ModelProto, list[Choice]]:
    """Only the main graph's choices among floats."""
    model, types, choices = copy_of(model), float_types(model), list[Choice]()
    graph, nodes = model.graph, [copy_of(node) for node in model.graph.node]
    del graph.node[:]
    for node in nodes:
        if node.op_type not in CHOOSING or node.domain not in STANDARD_DOMAINS or node.input[0] not in types:
            graph.node.append(node)
            continue
        written, several = {each.name: each.i for each in node.attribute}, node.op_type == "TopK"
        scores, chosen, nudge, step, nudged = (f"trtrepro/choice{len(choices)}/{part}" for part in range(5))
        largest = node.op_type != "ArgMin" and bool(written.get("largest", 1))
        choices.append(Choice(scores, chosen, nudge, written.get("axis", -several), largest, several))
        graph.node.append(helper.make_node("Cast", node.input[:1], [scores], to=TensorProto.FLOAT))
        graph.node.append(helper.make_node("Cast", [nudge], [step], to=types[node.input[0]]))
        graph.node.append(helper.make_node("Add", [node.input[0], step], [nudged]))
        node.input[0] = nudged
        graph.node.extend([node, helper.make_node("Identity", node.output[-1:], [chosen])])
        graph.input.append(helper.make_tensor_value_info(nudge, TensorProto.FLOAT, None))
        graph.output.append(helper.make_tensor_value_info(scores, TensorProto.FLOAT, None))
        graph.output.append(helper.make_tensor_value_info(chosen, TensorProto.INT64, None))
    return model, choices
