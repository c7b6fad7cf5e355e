"""Makes each TopK, ArgMax and ArgMin of a rounded copy show its scores, and choose as its extra inputs say."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from trtrepro.graphs.walk import STANDARD_DOMAINS, copy_of, opset_of
from trtrepro.graphs.weights import Array

CHOOSING = ("TopK", "ArgMax", "ArgMin")
_FIRST_OPSET_WITH_GATHER_ELEMENTS = 11
_FREE = "trtrepro/free"  # an added input. If it is false, each nudge stands for the scores


class Choice(NamedTuple):
    scores: str  # an added output
    chosen: str  # another, which holds the indices
    nudge: str  # an added input, which is added to the scores for the choice alone
    axis: int
    sign: int  # 1 if the largest are chosen
    several: bool


def unsteered(choices: Iterable[Choice]) -> dict[str, Array]:
    nudges: dict[str, Array] = {choice.nudge: np.zeros((), np.float32) for choice in choices}
    return nudges and nudges | {_FREE: np.array(True)}


def as_in(run: Mapping[str, Array], feed: Mapping[str, Array], choices: Iterable[Choice]) -> dict[str, Array]:
    """The extra inputs with which another run makes the same choices as this one, which was given `feed`."""
    nudges = {choice.nudge: run[choice.scores] + feed.get(choice.nudge, np.float32(0)) for choice in choices}
    return nudges and nudges | {_FREE: np.array(False)}


def _steered(node: NodeProto, number: int) -> tuple[Choice, list[NodeProto]]:
    written, several = {each.name: each.i for each in node.attribute}, node.op_type == "TopK"
    scores, chosen, nudge, nudged, used, unused = (f"trtrepro/choice{number}/{part}" for part in range(6))
    sign = 1 if node.op_type != "ArgMin" and written.get("largest", 1) else -1
    choice = Choice(scores, chosen, nudge, written.get("axis", -several), sign, several)
    nodes = [
        helper.make_node("Identity", node.input[:1], [scores]),
        helper.make_node("Add", [scores, nudge], [nudged]),
        helper.make_node("Where", [_FREE, nudged, nudge], [used]),
        node,
        helper.make_node("Identity", node.output[-1:], [chosen]),
    ]
    if several:
        nodes.append(helper.make_node("GatherElements", [scores, chosen], node.output[:1], axis=choice.axis))
        node.output[0] = unused
    node.input[0] = used
    return choice, nodes


def make_steerable(rounded: ModelProto, original: ModelProto, floats: Collection[str]) -> list[Choice]:
    """Only the main graph's choices among floats, from opset 11 on."""
    choosers = [n for n in original.graph.node if n.op_type in CHOOSING and n.domain in STANDARD_DOMAINS]
    indices = {node.output[-1] for node in choosers if node.input[0] in floats and all(node.output)}
    if not indices or opset_of(original) < _FIRST_OPSET_WITH_GATHER_ELEMENTS:
        return []
    graph, nodes, choices = rounded.graph, [copy_of(node) for node in rounded.graph.node], list[Choice]()
    del graph.node[:]
    graph.input.append(helper.make_tensor_value_info(_FREE, TensorProto.BOOL, ()))
    for node in nodes:
        if indices.isdisjoint(node.output):
            graph.node.append(node)
            continue
        choice, written = _steered(node, len(choices))
        choices.append(choice)
        graph.node.extend(written)
        graph.input.append(helper.make_tensor_value_info(choice.nudge, TensorProto.FLOAT, None))
        graph.output.append(helper.make_tensor_value_info(choice.scores, TensorProto.FLOAT, None))
        graph.output.append(helper.make_tensor_value_info(choice.chosen, TensorProto.INT64, None))
    return choices
