"""What is true of each tensor at every input shape, where `TensorFacts` tells what was seen at a few.

Dynamic dimensions are symbols here, and are followed through the nodes that compute shapes. Nothing is guessed: what
cannot be derived is a new symbol, or has no rank.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from trtrepro.core.flags import Dims
from trtrepro.graphs.control_flow import is_control
from trtrepro.graphs.inference import Inference
from trtrepro.graphs.sizes import ANY_LENGTH, ANY_NUMBER, OPERATORS, Range, Size, Sizes
from trtrepro.graphs.types import shape_of, static_shape
from trtrepro.graphs.walk import STANDARD_DOMAINS, subgraphs
from trtrepro.graphs.weights import Array

_MOVERS = ("Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Identity")
_INDEX_TYPES = (TensorProto.INT64, TensorProto.INT32)
_FOLLOWED_ELEMENTS = 16


class Axis(NamedTuple):
    input: str
    position: int


def dimension_name(value: ValueInfoProto, position: int) -> str:
    """TensorRT holds input dimensions of one name to one size."""
    return value.type.tensor_type.shape.dim[position].dim_param or f"{value.name}[{position}]"


def dynamic_dimensions(model: ModelProto) -> dict[str, list[Axis]]:
    found: dict[str, list[Axis]] = {}
    for value in model.graph.input:
        for position, size in enumerate(shape_of(value.type) or ()):
            if size is None:
                found.setdefault(dimension_name(value, position), []).append(Axis(value.name, position))
    return found


class Proof(Inference):
    """`ranges` bounds dynamic dimensions, by name. The model's tensor names must be unique."""

    def __init__(self, model: ModelProto, ranges: Mapping[str, Range]) -> None:
        self.sizes, self._ranges = Sizes(), ranges
        self._partial: dict[str, Array] = {}  # small integer tensors, of which some elements are symbols
        super().__init__(model, {})

    def dims(self, name: str) -> tuple[Size, ...] | None:
        type_ = self.types.get(name, TypeProto()).tensor_type
        return tuple(dim.dim_param or dim.dim_value for dim in type_.shape.dim) if type_.HasField("shape") else None

    def _typed(self, like: TypeProto, dims: Sequence[Size | None] | None) -> TypeProto:
        if not like.HasField("tensor_type"):
            return like
        sizes = None if dims is None else [self.sizes.new() if size is None else size for size in dims]
        return helper.make_tensor_type_proto(like.tensor_type.elem_type, sizes)

    def _input_type(self, value: ValueInfoProto, shape: Dims | None) -> TypeProto:
        def size(position: int, fixed: int | None) -> Size:
            name = dimension_name(value, position)
            return self.sizes.new(self._ranges.get(name, ANY_LENGTH), name) if fixed is None else fixed

        declared = shape_of(value.type)
        return self._typed(value.type, declared and [size(*each) for each in enumerate(declared)])

    def _bind(self, node: NodeProto, body: GraphProto) -> None:
        """A carried variable may change its shape, so its first value proves nothing."""
        super()._bind(node, body)
        for value in body.input:
            self.types[value.name] = self._typed(self.types[value.name], shape_of(value.type))

    def _elements(self, name: str) -> Array | None:
        type_ = self.types.get(name, TypeProto())
        shape, dtype = static_shape(type_), type_.tensor_type.elem_type
        if shape is None or math.prod(shape) > _FOLLOWED_ELEMENTS or dtype not in (*_INDEX_TYPES, TensorProto.BOOL):
            return None
        if name in self.values:
            return numpy_helper.to_array(self.values[name]).astype(np.int64).astype(object)
        if name not in self._partial:
            unknown = [self.sizes.new(ANY_NUMBER) for _ in range(math.prod(shape))]
            self._partial[name] = np.array(unknown, object).reshape(shape)
        return self._partial[name]

    def _of_branches(self, node: NodeProto, position: int) -> list[Size | None] | None:
        shapes = [self.dims(body.output[position].name) for body in subgraphs(node)]
        known = [shape for shape in shapes if shape is not None]
        if len(known) < len(shapes) or len(set(map(len, known))) > 1:
            return None
        return [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*known, strict=True)]

    def _resized(self, node: NodeProto) -> list[Size] | None:
        """Only where `sizes` is the whole shape, and is taken as it stands."""
        given = {attribute.name: attribute.s for attribute in node.attribute}
        if len(node.input) != 4 or "axes" in given or given.get("keep_aspect_ratio_policy", b"stretch") != b"stretch":
            return None
        sizes = self._elements(node.input[3])
        return list(sizes) if sizes is not None and sizes.ndim == 1 and sizes.size else None

    def _of_target(self, node: NodeProto) -> list[Size] | None:
        """The shape of a node that is given its shape as a tensor."""
        if node.op_type == "Resize":
            return self._resized(node)
        if node.op_type not in ("Reshape", "Expand", "ConstantOfShape") or not node.input:
            return None
        target, old = self._elements(node.input[-1]), self.dims(node.input[0])
        if target is None or target.ndim != 1 or (node.op_type != "ConstantOfShape" and len(node.input) != 2):
            return None
        if node.op_type == "Reshape":
            literal = any(a.name == "allowzero" and a.i for a in node.attribute)
            return self.sizes.reshaped(old, list(target), zero_copies=not literal)
        if node.op_type == "Expand":
            return None if old is None else self.sizes.broadcast(old, list(target))
        return list(target)

    def _complete(self, node: NodeProto, position: int, inferred: TypeProto) -> TypeProto:
        guessed = super()._complete(node, position, inferred)
        if is_control(node) and node.op_type == "If":
            return self._typed(guessed, self._of_branches(node, position))
        if node.domain not in STANDARD_DOMAINS or not inferred.tensor_type.HasField("shape"):
            return self._typed(guessed, self._of_target(node) if node.domain in STANDARD_DOMAINS else None)
        dims = inferred.tensor_type.shape.dim
        if subgraphs(node):
            return self._typed(guessed, [None] * len(dims))
        # For some operators ONNX reads a symbol as 0, and gives a size of 0 or less.
        derived = [d.dim_param if d.dim_param in self.sizes else d.dim_value if d.dim_value > 0 else None for d in dims]
        if static_shape(inferred) is not None and all(name in self.values for name in node.input if name):
            return inferred
        return self._typed(guessed, self._of_target(node) or derived)

    def _moved(self, node: NodeProto) -> Array | None:
        """The node is run on the positions of its elements, and so shows where each goes."""
        count = len(node.input) if node.op_type == "Concat" else 1
        pool: list[Size] = []
        feeds = {}
        for name in node.input[:count]:
            if (elements := self._elements(name)) is None:
                return None
            feeds[name] = len(pool) + np.arange(elements.size).reshape(elements.shape)
            pool += elements.flat
        if not all(name in self.values and name not in feeds for name in node.input[count:] if name):
            return None
        feeds |= {name: numpy_helper.to_array(self.values[name]) for name in node.input[count:] if name}
        (places,) = ReferenceEvaluator(node, opsets=self._opsets).run(None, feeds)
        return np.array(np.array(pool, object)[places], object)

    def _followed(self, node: NodeProto) -> Array | None:
        operator, attributes = node.op_type, {attribute.name: attribute.i for attribute in node.attribute}
        if operator == "Shape" and (dims := self.dims(node.input[0])) is not None:
            return np.array(dims[attributes.get("start") : attributes.get("end")], object)
        if not any(name in self._partial for name in node.input):
            return None
        if operator in _MOVERS:
            return self._moved(node)
        operands = [operand for operand in map(self._elements, node.input) if operand is not None]
        if len(operands) < len(node.input):
            return None
        if operator == "Cast" and attributes.get("to") == TensorProto.INT64:
            return operands[0]
        if operator in OPERATORS:
            return np.array(np.frompyfunc(partial(self.sizes.apply, operator), len(operands), 1)(*operands), object)
        return None

    def _evaluate(self, node: NodeProto) -> None:
        super()._evaluate(node)
        if node.domain not in STANDARD_DOMAINS or len(node.output) != 1 or (name := node.output[0]) in self.values:
            return
        try:
            elements = self._followed(node)
        except Exception:  # the reference operators raise anything, and a failing model may be malformed
            return
        if elements is None or (dtype := self.types[name].tensor_type.elem_type) not in (
            *_INDEX_TYPES,
            TensorProto.BOOL,
        ):
            return
        self._partial[name] = elements
        if all(isinstance(element, int) for element in elements.flat):
            self._know(name, numpy_helper.from_array(elements.astype(helper.tensor_dtype_to_np_dtype(dtype))))
