"""What the rest of the tool needs to know of a graph, read without touching its weights."""

from collections.abc import Iterable, Iterator

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from trtrepro.core.job import Tensor

_DTYPES = {code: onnx.helper.tensor_dtype_to_np_dtype(code).name for code in onnx.helper.get_all_tensor_dtypes()}


def _with_subgraphs(nodes: Iterable[NodeProto]) -> Iterator[NodeProto | GraphProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g,) if attribute.HasField("g") else attribute.graphs:
                yield graph
                yield from _with_subgraphs(graph.node)


class GraphFacts:
    """One walk over a model's main graph, its subgraphs and its functions."""

    def __init__(self, proto: ModelProto) -> None:
        self._main = proto.graph
        bodies = [proto.graph.node, *(function.node for function in proto.functions)]
        parts = [part for nodes in bodies for part in _with_subgraphs(nodes)]
        self._nodes = [part for part in parts if isinstance(part, NodeProto)]
        self._graphs = [proto.graph, *(part for part in parts if isinstance(part, GraphProto))]

    def inputs(self) -> tuple[Tensor, ...]:
        constants = _constant_names(self._main)
        return tuple(_describe(value) for value in self._main.input if value.name not in constants)

    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(map(_describe, self._main.output))

    def operators(self) -> set[str]:
        return {node.op_type for node in self._nodes}

    def casts(self) -> tuple[str, ...]:
        codes = {a.i for node in self._nodes if node.op_type == "Cast" for a in node.attribute if a.name == "to"}
        return tuple(sorted(_DTYPES[code] for code in codes if code in _DTYPES))

    def node_operators(self) -> dict[str, str]:
        """TensorRT's parser names an unnamed node after its first output."""
        named = (node for node in self._nodes if node.name or node.output)
        return {node.name or f"node_of_{node.output[0]}": node.op_type for node in named}

    def tensor_names(self) -> set[str]:
        names = {name for node in self._nodes for name in node.output}
        for graph in self._graphs:
            names |= _constant_names(graph) | {value.name for value in graph.input}
        return names

    def external_tensors(self) -> list[TensorProto]:
        return [tensor for tensor in self._tensors() if tensor.data_location == TensorProto.EXTERNAL]

    def _tensors(self) -> Iterator[TensorProto]:
        sparse = [tensor for graph in self._graphs for tensor in graph.sparse_initializer]
        for graph in self._graphs:
            yield from graph.initializer
        for attribute in (attribute for node in self._nodes for attribute in node.attribute):
            yield from (attribute.t,) if attribute.HasField("t") else attribute.tensors
            sparse += (attribute.sparse_tensor,) if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
        for tensor in sparse:
            yield from (tensor.values, tensor.indices)


def _constant_names(graph: GraphProto) -> set[str]:
    return {tensor.name for tensor in graph.initializer} | {tensor.values.name for tensor in graph.sparse_initializer}


def _describe(value: ValueInfoProto) -> Tensor:
    tensor = value.type.tensor_type
    # Some exporters write a dynamic dimension as -1.
    shape = tuple(d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in tensor.shape.dim)
    return Tensor(value.name, _DTYPES.get(tensor.elem_type, ""), shape if tensor.HasField("shape") else None)
