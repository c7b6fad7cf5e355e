"""What a rule knows about the node in front of it, and how it writes the nodes that take its place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, TensorProto, TypeProto, defs, helper, numpy_helper

from trtrepro.graphs.proof import Proof
from trtrepro.graphs.sizes import Size
from trtrepro.graphs.types import Shape, shape_of, with_shape
from trtrepro.graphs.walk import (
    STANDARD_DOMAINS,
    copy_of,
    defined_in,
    fresh_name,
    graphs_under,
    read_in,
    rename,
    scopes,
    tensor_names,
)
from trtrepro.graphs.weights import Array, read_tensor
from trtrepro.workflows.trials.draft import Draft

# New constants stay in memory, inside a message that protobuf limits to 2 GB.
NEW_ELEMENTS_PER_PASS = 2**26


class EditedGraph:
    """What all the sites of one pass over a model share."""

    def __init__(self, draft: Draft, proof: Proof) -> None:
        self.draft, self.proof, self.opset, model = draft, proof, draft.opset, draft.model
        self.taken = tensor_names(model)
        self.read = {name for graph in scopes(model) for name in read_in(graph)}
        self.producers = {name: node for graph in scopes(model) for node in graph.node for name in node.output if name}
        self.constants: dict[str, TensorProto] = {}  # made in this pass, so unknown to `proof`
        self.wide: dict[str, tuple[str, int]] = {}  # a tensor with the same values in a wider type, and that type
        self.limits: dict[str, None] = {}
        self._room = NEW_ELEMENTS_PER_PASS

    def reserve(self, elements: int) -> bool:
        """Whether a constant of this size may still be made."""
        fits = elements <= self._room
        self._room -= elements * fits
        return fits


class Site:
    def __init__(self, node: NodeProto, scope: EditedGraph) -> None:
        self.node, self.scope = node, scope
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.limits: list[str] = []  # ways in which the replacement does less than the node

    def input(self, position: int) -> str:
        """Empty for an optional input that is left out."""
        return self.node.input[position] if position < len(self.node.input) else ""

    @property
    def attributes(self) -> dict[str, Any]:
        values = {attribute.name: helper.get_attribute_value(attribute) for attribute in self.node.attribute}
        return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}

    def type(self, name: str) -> TypeProto:
        """Each fixed size is proved. Only a rank may come from sample shapes, since an engine's tensor has one."""
        type_ = self.scope.proof.types.get(name, TypeProto())
        if shape_of(type_) is not None or not type_.HasField("tensor_type"):
            return type_
        return with_shape(type_, [None] * len(shape_of(self.scope.draft.facts.type(name)) or ()))

    def dtype(self, name: str) -> int:
        return self.scope.proof.types.get(name, TypeProto()).tensor_type.elem_type

    def shape(self, name: str) -> Shape | None:
        return shape_of(self.type(name))

    def rank(self, name: str) -> int:
        """0 also where it is not known."""
        return len(self.shape(name) or ())

    def dims(self, name: str) -> tuple[Size, ...] | None:
        return self.scope.proof.dims(name)

    def same_shape(self, *names: str) -> bool:
        """Whether they are sure to have one shape in every run."""
        shapes = set(map(self.dims, names))
        return len(shapes) == 1 and None not in shapes

    def maker(self, name: str, *operators: str) -> NodeProto | None:
        """The node that gives the tensor, if it is one of these."""
        node = self.scope.producers.get(name)
        return node if node and node.op_type in operators and node.domain in STANDARD_DOMAINS else None

    def origin(self, name: str) -> str:
        """The tensor of which this one is a plain copy, or else itself."""
        seen = {name}
        while (copy := self.maker(name, "Identity")) and copy.input[0] not in seen:
            seen.add(name := copy.input[0])
        return name

    def tensor(self, name: str) -> TensorProto | None:
        """The value, if it is the same in every run."""
        return self.scope.constants.get(name) or self.scope.proof.values.get(name)

    def value(self, name: str) -> Array | None:
        tensor = self.tensor(name)
        return None if tensor is None else read_tensor(tensor)

    def _name(self, hint: str) -> str:
        return fresh_name(f"{next(filter(None, self.node.output))}_{hint}", self.scope.taken)

    def ops(self, operator: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [self._name(operator) for _ in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, outputs[0], **attributes))
        return outputs

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(operator, 1, *inputs, **attributes)[0]

    def again(self, *inputs: str, **changes: Any) -> list[str]:
        """The node itself, on other inputs. An attribute that is changed to None is left out."""
        count = len(self.node.output)
        outputs = self.ops(self.node.op_type, count, *inputs, **changes)
        self.nodes[-1].attribute.extend(a for a in self.node.attribute if a.name not in changes)
        self.nodes[-1].output[:] = [new if old else "" for old, new in zip(self.node.output, outputs, strict=True)]
        return outputs

    def constant(self, values: Any, dtype: int | None = None) -> str:
        array = np.asarray(values, None if dtype is None else helper.tensor_dtype_to_np_dtype(dtype))
        self.initializers.append(numpy_helper.from_array(array, self._name("constant")))
        return self.initializers[-1].name

    def integers(self, values: Any) -> str:
        return self.constant(values, TensorProto.INT64)

    def length(self, name: str, axis: int) -> str:
        """A scalar, which is a constant where it can be."""
        size = (self.dims(name) or ())[axis:][:1]
        if size and isinstance(size[0], int):
            return self.integers(size[0])
        return self.op("Gather", self.op("Shape", name), self.integers(axis))

    def places(self, count: str) -> str:
        """0, 1, 2... up to a scalar."""
        return self.op("Range", self.integers(0), count, self.integers(1))

    def on_axes(self, operator: str, data: str, axes: Sequence[int], **attributes: Any) -> str:
        """Squeeze, Unsqueeze or a reduction: each took its axes as an attribute until some opset."""
        if not axes:
            return data
        if "axes" in defs.get_schema(operator, self.scope.opset).attributes:
            return self.op(operator, data, axes=list(axes), **attributes)
        return self.op(operator, data, self.integers(axes), **attributes)

    def cast(self, name: str, to: int) -> str:
        """Reads the wide twin of a tensor that has one, so that its narrow type drops out of the graph."""
        name, dtype = self.scope.wide.get(name, (name, self.dtype(name)))
        if dtype == to:
            return name
        if (tensor := self.tensor(name)) is not None and self.scope.reserve(math.prod(tensor.dims)):
            return self.constant(read_tensor(tensor), to)
        if dtype == TensorProto.UINT8 and to != TensorProto.FLOAT:  # TensorRT casts uint8 only to and from floats
            name = self.op("Cast", name, to=TensorProto.FLOAT)
        return self.op("Cast", name, to=to)

    def narrow(self, name: str, dtype: int, position: int = 0) -> str:
        """`name`, of the type `dtype`, as the type of the node's output; its values must fit that type."""
        output = self.node.output[position]
        if (wanted := self.dtype(output)) == dtype:
            return name
        self.scope.wide[output] = name, dtype
        if wanted == TensorProto.UINT8 and dtype != TensorProto.FLOAT:
            name = self.op("Cast", name, to=TensorProto.FLOAT)
        return self.op("Cast", name, to=wanted)

    def inline(self, body: GraphProto, inputs: Sequence[str] = ()) -> list[str]:
        """Copies a body here, reading `inputs`, and gives its outputs."""
        body = copy_of(body)
        names = {value.name: given for value, given in zip(body.input, inputs, strict=True)}
        local = {name for graph in (body, *graphs_under(body)) for name in defined_in(graph)}
        rename(body, {name: self._name(name) for name in sorted(local - names.keys())} | names)
        for node in body.node:
            node.name = next(filter(None, node.output), "")
        self.nodes += body.node
        self.initializers += body.initializer
        return [value.name for value in body.output]

    def call(self, function: FunctionProto) -> list[str]:
        """Copies here the body of a function, whose attribute references must be resolved already."""
        body = GraphProto(node=function.node)
        for name in function.input:
            body.input.add(name=name)
        for name in function.output:
            body.output.add(name=name)
        return self.inline(body, [self.input(position) for position in range(len(function.input))])
