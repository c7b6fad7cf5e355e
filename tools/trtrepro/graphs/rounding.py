"""A copy of a model that computes in float32, and rounds as a healthy engine might when its extra inputs say so.

With neutral settings the copy gives the model's true outputs. How far they move under rounding is its noise.
"""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from trtrepro.graphs.operators import EXACT, MEASURES, PRODUCTS, RESHAPING
from trtrepro.graphs.types import shape_of
from trtrepro.graphs.validity import ONNX_ERRORS
from trtrepro.graphs.walk import (
    STANDARD_DOMAINS,
    all_nodes,
    copy_of,
    declared_values,
    fresh_name,
    keep_only,
    opset_of,
    reads,
    scopes,
    subgraphs,
    tensor_names,
)
from trtrepro.graphs.weights import Array

# Significant bits. float32 has 24, but engines reorder its sums and approximate its functions, which costs some.
BITS = {"float32": 15, "float64": 15, "tf32": 11, "float16": 11, "bfloat16": 8}
_NAMES: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
_NAMES |= {TensorProto.FLOAT16: "float16", TensorProto.BFLOAT16: "bfloat16"}
_SOURCES = ("Cast", "DequantizeLinear")  # these name their output's type themselves
_PREFIX = "trtrepro/"
_TERMS_A_ROUNDING, _MOST_BITS_LOST = 32, 4  # a tensor core rounds after 16 terms, at about half of the final square
_FIRST_OPSET_WITH_WHERE, _FIRST_IR_WITH_PLAIN_CONSTANTS = 9, 4


class Ranking(NamedTuple):
    """An output that holds the positions of the largest or smallest of some scores."""

    scores: str  # an added output
    axis: int


class Rounded(NamedTuple):
    model: ModelProto
    rankings: dict[str, Ranking]
    floats: Collection[str]  # the original's tensors of floats


def settings(gain: int, *, overflow: bool = False) -> dict[str, Array]:
    """The extra inputs. A gain of 0 rounds nothing, and 1 rounds as each type does; 2 and 4 round that much coarser."""
    widths = {*BITS.values(), *range(BITS["float16"] - _MOST_BITS_LOST, BITS["float16"])}
    values = {str(bits): gain * 2.0 ** (24 - bits) + 1 for bits in sorted(widths)}
    values |= {"tiny": 0.75 * gain, "huge": 2.0**112 if overflow else 1}
    return {_PREFIX + name: np.array(value, np.float32) for name, value in values.items()}


def _inferred(model: ModelProto) -> ModelProto:
    with suppress(*ONNX_ERRORS):  # what is declared is then all that is known
        return onnx.shape_inference.infer_shapes(model)
    return model


def _lost_in_sums(model: ModelProto) -> dict[str, int]:
    """For each convolution's output, the bits that it loses if its sums are kept in float16, as TensorRT's may be."""
    shapes = {value.name: shape_of(value.type) for graph in scopes(model) for value in declared_values(graph)}
    shapes |= {tensor.name: tuple(tensor.dims) for graph in scopes(model) for tensor in graph.initializer}
    lost = {}
    for node in (node for node in all_nodes(model) if node.op_type == "Conv" and len(node.input) > 1 and node.output):
        terms = math.prod(size or 1 for size in (shapes.get(node.input[1]) or ())[1:])
        lost[node.output[0]] = min(int(math.log(max(terms / _TERMS_A_ROUNDING, 1), 4)), _MOST_BITS_LOST)
    return lost


def _float_types(model: ModelProto) -> dict[str, str]:
    codes = {v.name: v.type.tensor_type.elem_type for graph in scopes(model) for v in declared_values(graph)}
    codes |= {tensor.name: tensor.data_type for graph in scopes(model) for tensor in graph.initializer}
    return {name: _NAMES[code] for name, code in codes.items() if code in _NAMES}


class _Writer:
    def __init__(self, model: ModelProto, float32_as: str, tf32: bool) -> None:
        inferred = _inferred(model)
        self.types, self._lost, self._taken = _float_types(inferred), _lost_in_sums(inferred), tensor_names(model)
        self._float32_as, self._tf32 = float32_as, tf32
        self._has_where = opset_of(model) >= _FIRST_OPSET_WITH_WHERE
        constants = {tensor.name for tensor in model.graph.initializer}
        # Arithmetic on shapes and constants alone is done before the engine runs, and is left exact.
        self._varying = {value.name for value in model.graph.input} - constants
        self._rounded: set[str] = set()
        self._nodes: list[NodeProto] = []

    def _op(self, operator: str, *inputs: str, **attributes: int) -> str:
        name = fresh_name(f"{_PREFIX}t{len(self._taken)}", self._taken)
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))  # type: ignore[arg-type]
        return name

    def _format(self, name: str) -> str:
        return self.types[name] if self.types[name] in ("float16", "bfloat16") else self._float32_as

    def _round(self, name: str, form: str, lost: int = 0) -> str:
        """Veltkamp's splitting keeps the leading bits. Whole numbers, which may be indices, and NaN and Inf stay."""
        scaled = self._op("Mul", name, f"{_PREFIX}{BITS[form] - lost * (form == 'float16')}")
        result = self._op("Sub", scaled, self._op("Sub", scaled, name))
        if form == "float16":  # its small numbers lie on a fixed grid
            result = self._op("Sub", self._op("Add", result, f"{_PREFIX}tiny"), f"{_PREFIX}tiny")
        if self._has_where:
            result = self._op("Where", self._op("Less", self._op("Floor", name), name), result, name)
        if form == "float16":  # and what is past its range overflows float32 too, once scaled
            result = self._op("Div", self._op("Mul", result, f"{_PREFIX}huge"), f"{_PREFIX}huge")
        return result

    def _operand(self, node: NodeProto, name: str, copies: dict[tuple[str, str], str]) -> str:
        """Operands are rounded too, which leaves room for whatever an operator rounds inside."""
        wide = copies.get((name, ""), name)
        if name not in self.types or node.op_type in EXACT:
            return wide
        form, is_product = self._format(name), node.op_type in PRODUCTS or node.domain not in STANDARD_DOMAINS
        if is_product and self._tf32 and form == "float32":
            form = "tf32"
        elif name in self._rounded or not (is_product or name in self._varying):
            return wide
        if (name, form) not in copies:
            copies[name, form] = self._round(wide, form)
        return copies[name, form]

    def _write(self, node: NodeProto, copies: dict[tuple[str, str], str]) -> None:
        varies = node.op_type not in MEASURES and not self._varying.isdisjoint(reads(node))
        inputs = [name for name in node.input if name in self.types]
        for body in subgraphs(node):
            self._varying.update(value.name for value in body.input)
            self.rewrite(body, copies)
        node.input[:] = [self._operand(node, name, copies) for name in node.input]
        self._nodes.append(node)
        self._varying.update(node.output if varies else ())
        for position, name in enumerate(node.output):
            if name not in self.types:
                continue
            widens = self.types[name] != "float32" and (not inputs or node.op_type in _SOURCES)
            rounds = varies and node.op_type not in EXACT
            if widens or rounds:
                result = node.output[position] = fresh_name(f"{_PREFIX}t{len(self._taken)}", self._taken)
                result = self._op("Cast", result, to=TensorProto.FLOAT) if widens else result
                if rounds:
                    self._round(result, self._format(name), self._lost.get(name, 0))
                self._nodes[-1].output[0] = name
            if rounds or (inputs and self._rounded.issuperset(inputs) and node.op_type not in _SOURCES):
                self._rounded.add(name)

    def rewrite(self, graph: GraphProto, outer: Mapping[tuple[str, str], str] | None) -> None:
        """`outer` holds the copies of tensors that enclosing graphs have made, and is None for the main graph."""
        around, self._nodes, copies = self._nodes, [], dict(outer or {})
        given = [*(tensor.name for tensor in graph.initializer), *(v.name for v in graph.input if outer is None)]
        for name in dict.fromkeys(given):
            if self.types.get(name, "float32") != "float32":
                copies[name, ""] = self._op("Cast", name, to=TensorProto.FLOAT)
        for node in graph.node:
            self._write(copy_of(node), copies)
        for value in (*graph.output, *(() if outer is None else graph.input)):
            if outer is not None and (value.name, "") in copies:
                value.name = self._op("Identity", copies[value.name, ""])
            if value.type.tensor_type.elem_type in _NAMES and (value.name, "") not in copies:
                value.type.tensor_type.elem_type = TensorProto.FLOAT
        del graph.node[:], graph.value_info[:]
        graph.node.extend(self._nodes)
        self._nodes = around


def _expose_rankings(graph: GraphProto) -> dict[str, Ranking]:
    producers, found = {name: node for node in graph.node for name in node.output}, dict[str, Ranking]()
    for output in [value.name for value in graph.output]:
        name = output
        while (node := producers.get(name)) and node.op_type in RESHAPING:
            name = node.input[0]
        if node and (node.op_type in ("ArgMax", "ArgMin") or (node.op_type == "TopK" and name != node.output[0])):
            axis = next((a.i for a in node.attribute if a.name == "axis"), -1 if node.op_type == "TopK" else 0)
            found[output] = Ranking(f"{_PREFIX}scores{len(found)}", axis)
            graph.node.append(helper.make_node("Cast", node.input[:1], [found[output].scores], to=TensorProto.FLOAT))
            graph.output.append(helper.make_tensor_value_info(found[output].scores, TensorProto.FLOAT, None))
    return found


def with_rounding(model: ModelProto, *, float32_as: str, tf32: bool) -> Rounded:
    """`float32_as` is the format to which the compiler may lower float32. The model's names must be unique."""
    model = copy_of(model)
    constants = {tensor.name for tensor in model.graph.initializer}
    keep_only(model.graph.input, lambda value: value.name not in constants)
    model.ir_version = max(model.ir_version, _FIRST_IR_WITH_PLAIN_CONSTANTS)
    (writer := _Writer(model, float32_as, tf32)).rewrite(model.graph, None)
    model.graph.input.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, ()) for name in settings(0))
    return Rounded(model, _expose_rankings(model.graph), writer.types)
