"""What the rest of the tool needs to know of a graph, read without touching its weights."""

import onnx
from onnx import ModelProto, TensorProto, ValueInfoProto

from trtrepro.core.job import Tensor
from trtrepro.graphs.same_padding import may_leave_an_end
from trtrepro.graphs.types import shape_of
from trtrepro.graphs.walk import all_graphs, all_nodes, all_tensors, constant_names, defined_in

_DTYPES = {code: onnx.helper.tensor_dtype_to_np_dtype(code).name for code in onnx.helper.get_all_tensor_dtypes()}


class GraphSummary:
    """Of a model's main graph, its subgraphs and its functions."""

    def __init__(self, proto: ModelProto) -> None:
        self._proto, self._main, self._nodes = proto, proto.graph, all_nodes(proto)

    def inputs(self) -> tuple[Tensor, ...]:
        constants = constant_names(self._main)
        return tuple(_describe(value) for value in self._main.input if value.name not in constants)

    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(map(_describe, self._main.output))

    def operators(self) -> set[str]:
        return {node.op_type for node in self._nodes}

    def casts(self) -> tuple[str, ...]:
        codes = {a.i for node in self._nodes if node.op_type == "Cast" for a in node.attribute if a.name == "to"}
        return tuple(sorted(_DTYPES[code] for code in codes if code in _DTYPES))

    def has_unread_ends(self) -> bool:
        return any(map(may_leave_an_end, self._nodes))

    def node_operators(self) -> dict[str, str]:
        """TensorRT's parser names an unnamed node after its first output."""
        named = (node for node in self._nodes if node.name or node.output)
        return {node.name or f"node_of_{node.output[0]}": node.op_type for node in named}

    def tensor_names(self) -> set[str]:
        names = {name for node in self._nodes for name in node.output}
        return names.union(*map(defined_in, all_graphs(self._proto)))

    def external_tensors(self) -> list[TensorProto]:
        return [tensor for tensor in all_tensors(self._proto) if tensor.data_location == TensorProto.EXTERNAL]


def _describe(value: ValueInfoProto) -> Tensor:
    kind, shape = value.type.tensor_type, shape_of(value.type)
    names = tuple(str(dim.dim_param) for dim in kind.shape.dim) if None in (shape or ()) else ()
    return Tensor(value.name, _DTYPES.get(kind.elem_type, ""), shape, names)
