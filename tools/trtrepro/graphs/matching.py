"""Finds the nodes that an advisory's pattern describes. A fact that is not known does not match."""

import numpy as np
from onnx import NodeProto

from trtrepro.core.pattern import ANY_VALUE, Advisory, NodePattern, Operand, Scalar
from trtrepro.graphs.conditions import CONDITIONS, attributes_of, origin_of
from trtrepro.graphs.validity import MALFORMED
from trtrepro.graphs.walk import STANDARD_DOMAINS
from trtrepro.graphs.wiring import Wiring


def _is_among(value: object, wanted: Scalar | tuple[Scalar, ...]) -> bool:
    return value is not None and (wanted == ANY_VALUE or value in (wanted if isinstance(wanted, tuple) else (wanted,)))


def _is_spread(name: str, node: NodeProto, wiring: Wiring) -> bool:
    own, whole = wiring.shape(name), wiring.shape(node.output[0])
    return own is not None and set(own) <= {1} and (whole is None or not set(whole) <= {1})


def _values_fit(operand: Operand, name: str, wiring: Wiring) -> bool:
    if not operand.values and operand.below is None:
        return True
    elements = wiring.elements(name)
    if elements is None or not elements.size or elements.dtype == object:
        return False
    numbers = elements.astype(np.float64)
    is_listed = not operand.values or bool(np.isin(numbers, operand.values).all())
    return is_listed and (operand.below is None or bool((numbers < operand.below).any()))


def _operand_fits(operand: Operand, name: str, node: NodeProto, wiring: Wiring) -> bool:
    if operand.empty is not None and operand.empty != (not name or 0 in (wiring.shape(name) or ())):
        return False
    if not name:
        return bool(operand.empty)
    if operand.constant not in (None, wiring.is_constant(name)) or not _values_fit(operand, name, wiring):
        return False
    maker = wiring.maker(origin_of(name, wiring))
    if operand.made_by and not (maker and _fits(operand.made_by, maker, wiring)):
        return False
    if operand.model_input not in (None, wiring.is_model_input(origin_of(name, wiring))):
        return False
    if operand.spread is not None and operand.spread != _is_spread(name, node, wiring):
        return False
    if operand.dynamic is None and not operand.ranks:
        return True
    shape = wiring.shape(name)
    is_dynamic = shape is None or None in shape
    return operand.dynamic in (None, is_dynamic) and (
        not operand.ranks or (shape is not None and len(shape) in operand.ranks)
    )


def _has_operand(operand: Operand, node: NodeProto, wiring: Wiring) -> bool:
    names = list(node.input) if operand.at is None else node.input[operand.at : operand.at + 1] or [""]
    return any(_operand_fits(operand, name, node, wiring) for name in names)


def _fits(pattern: NodePattern, node: NodeProto, wiring: Wiring) -> bool:
    """Types come last, since they take inference over the whole graph."""
    if node.op_type not in pattern.op or node.domain not in STANDARD_DOMAINS or not (node.input and node.output):
        return False
    written = attributes_of(node) if pattern.attributes or pattern.unless else {}
    return (
        all(_is_among(written.get(name), wanted) for name, wanted in pattern.attributes.items())
        and not any(_is_among(written.get(name), unwanted) for name, unwanted in pattern.unless.items())
        and all(_has_operand(operand, node, wiring) for operand in pattern.operands)
        and all(CONDITIONS[name](node, wiring) for name in pattern.when)
        and (not pattern.types or wiring.element_type(node.input[0]) in pattern.types)
        and (not pattern.gives or wiring.element_type(next(filter(None, node.output), "")) in pattern.gives)
    )


def _matches(pattern: NodePattern, node: NodeProto, wiring: Wiring) -> bool:
    """A node that breaks ONNX's rules matches nothing. The build tells of it."""
    try:
        return _fits(pattern, node, wiring)
    except MALFORMED:
        return False


def matching_nodes(advisory: Advisory, wiring: Wiring) -> list[NodeProto]:
    if not (advisory.from_opset or 0) <= wiring.opset <= (advisory.to_opset or wiring.opset):
        return []
    candidates = (node for operator in advisory.node.op for node in wiring.nodes(operator))
    return [node for node in candidates if _matches(advisory.node, node, wiring)]
