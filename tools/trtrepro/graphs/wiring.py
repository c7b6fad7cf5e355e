"""How a model's nodes connect, and what is known of its tensors with no shapes given. For matching patterns."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, helper

from trtrepro.graphs.labels import Labels
from trtrepro.graphs.operators import MEASURES, RANDOM
from trtrepro.graphs.pruning import prune
from trtrepro.graphs.types import Shape, least_bytes, shape_of
from trtrepro.graphs.validity import ONNX_ERRORS
from trtrepro.graphs.walk import (
    STANDARD_DOMAINS,
    all_nodes,
    all_tensors,
    copy_of,
    declared_values,
    reads,
    scopes,
    subgraphs,
)
from trtrepro.graphs.weights import SMALL_TENSOR_BYTES, Array, is_on_disk, read_tensor

# These move or retype the elements of their first input, and compute none.
_CARRIERS = ("Identity", "Cast", "Reshape", "Unsqueeze", "Squeeze", "Expand", "Transpose", "Flatten", "Tile")
_MOST_COMPUTING_NODES = 64


def _without_weights(model: ModelProto) -> ModelProto:
    model = copy_of(model)
    for tensor in all_tensors(model):
        if least_bytes(tensor) > SMALL_TENSOR_BYTES or is_on_disk(tensor):
            bare = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            bare.data_location = TensorProto.EXTERNAL
            tensor.CopyFrom(bare)
    return copy_of(model)  # protobuf frees cleared fields only with the whole message


class Wiring:
    """Functions are inlined, since only a call gives their tensors a type. Inference waits until it is needed.

    Nodes that no output needs are left out, as a compiler leaves them out.
    """

    def __init__(self, model: ModelProto) -> None:
        self._labels = Labels(_without_weights(model))  # a function that stays is still searched, with no types
        self._model = model = self._labels.model
        prune(model)
        self._holder: dict[str, str] = {}
        self.opset = max((each.version for each in model.opset_import if each.domain in STANDARD_DOMAINS), default=1)
        self._by_operator: dict[str, list[NodeProto]] = defaultdict(list)
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        self._makers: dict[str, NodeProto] = {}
        self._stored = {tensor.name: tensor for graph in scopes(model) for tensor in graph.initializer}
        self._constant = set(self._stored)
        self.all_nodes = list(all_nodes(model))
        for node in self.all_nodes:
            self._makers |= dict.fromkeys(node.output, node)
            self._holder |= {inner.name: node.name for body in subgraphs(node) for inner in body.node}
            if node.domain in STANDARD_DOMAINS:
                self._add(node)

    def _add(self, node: NodeProto) -> None:
        self._by_operator[node.op_type].append(node)
        inputs = reads(node)
        if inputs:
            self._readers[inputs[0]].append(node)
        follows = bool(inputs) and self._constant.issuperset(inputs) and node.op_type not in RANDOM
        if follows or node.op_type in ("Constant", *MEASURES):
            self._constant.update(node.output)

    def _holders(self, label: str) -> Iterator[str]:
        while label := self._holder.get(label, ""):
            yield label

    def names(self, nodes: Sequence[NodeProto]) -> tuple[str, ...]:
        return self._labels.names(node.name for node in nodes)

    def inside(self, nodes: Sequence[NodeProto]) -> tuple[str, ...]:
        return self._labels.inside((node.name for node in nodes), self._holders)

    def nodes(self, operator: str) -> list[NodeProto]:
        return self._by_operator.get(operator, [])

    def maker(self, name: str) -> NodeProto | None:
        return self._makers.get(name) if name else None

    def first_readers(self, name: str) -> list[NodeProto]:
        """The nodes that have this as their first input."""
        return self._readers.get(name, [])

    def is_constant(self, name: str) -> bool:
        """No input's values affect it, though their shapes may."""
        return name in self._constant

    def is_model_input(self, name: str) -> bool:
        """One that also has an initializer is a constant to TensorRT."""
        return name not in self._stored and any(value.name == name for value in self._model.graph.input)

    @cached_property
    def _types(self) -> dict[str, TypeProto]:
        model = self._model
        with contextlib.suppress(*ONNX_ERRORS):  # the declared types remain
            model = onnx.shape_inference.infer_shapes(model)
        stored = {name: helper.make_tensor_type_proto(each.data_type, each.dims) for name, each in self._stored.items()}
        return {value.name: value.type for graph in scopes(model) for value in declared_values(graph)} | stored

    def element_type(self, name: str) -> str | None:
        code = self._types.get(name, TypeProto()).tensor_type.elem_type
        return helper.tensor_dtype_to_np_dtype(code).name if code in helper.get_all_tensor_dtypes() else None

    def shape(self, name: str) -> Shape | None:
        return shape_of(self._types.get(name, TypeProto()))

    def _computed(self, name: str) -> TensorProto | None:
        """The value of a constant that a few nodes compute from stored ones."""
        from trtrepro.graphs.inference import Inference  # its evaluator is slow to import, and seldom needed

        needed, pending = set[str](), [name]
        while pending:
            if (each := pending.pop()) not in needed:
                needed.add(each)
                node = self.maker(each)
                if len(needed) > _MOST_COMPUTING_NODES or (node and (node.op_type in MEASURES or subgraphs(node))):
                    return None
                pending += reads(node) if node else ()
        part = ModelProto(opset_import=self._model.opset_import)
        part.graph.initializer.extend(self._stored[each] for each in needed if each in self._stored)
        part.graph.node.extend(node for each, node in self._makers.items() if each in needed)
        return Inference(part, {}).values.get(name)

    def _source(self, name: str) -> Array | None:
        node, tensor = self.maker(name), self._stored.get(name)
        if node and node.op_type in ("Constant", "ConstantOfShape"):
            value = helper.get_attribute_value(node.attribute[0]) if node.attribute else 0.0
            if isinstance(value, int | float | list):
                return np.asarray(value)
            tensor = value if isinstance(value, TensorProto) else None
        elif node and self.is_constant(name):
            tensor = self._computed(name)
        return None if tensor is None or is_on_disk(tensor) else read_tensor(tensor)

    def elements(self, name: str) -> Array | None:
        """The values that a small constant is made of, in no particular shape."""
        passed: dict[str, NodeProto] = {}
        while (node := self.maker(name)) and node.op_type in _CARRIERS and node.input and name not in passed:
            passed[name] = node
            name = node.input[0]
        if (values := self._source(name)) is None:
            return None
        with np.errstate(all="ignore"):
            for to in (a.i for node in reversed(passed.values()) for a in node.attribute if a.name == "to"):
                values = values.astype(helper.tensor_dtype_to_np_dtype(to))
        return values
