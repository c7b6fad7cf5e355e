"""The type of every tensor, and the value of every small constant one, for one set of input shapes.

ONNX's inference of a whole graph loses the shape at the first Reshape whose target is computed. Here each node is
inferred alone, and the small nodes that compute shapes are evaluated on the way. The model itself is never run.
"""

import math
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from trtrepro.core.flags import Dims
from trtrepro.graphs.control_flow import carried_inputs, is_control, layout
from trtrepro.graphs.operators import MAYBE_RANDOM, MEASURES
from trtrepro.graphs.types import common_type, shape_of, static_shape, with_shape
from trtrepro.graphs.validity import ONNX_ERRORS
from trtrepro.graphs.walk import declared_values, reads, scopes, subgraphs
from trtrepro.graphs.weights import is_on_disk

_EVALUATED_ELEMENTS = 1024
_SHAPE_ELEMENTS = 16  # a pad has two for each of TensorRT's eight dimensions


class Inference:
    def __init__(self, model: ModelProto, input_shapes: Mapping[str, Dims]) -> None:
        self.types: dict[str, TypeProto] = {}
        self.values: dict[str, TensorProto] = {}
        self.from_shapes: set[str] = set()  # computed from the shapes of other tensors, not from their values
        self._model = model
        self._opsets = {opset.domain: opset.version for opset in model.opset_import}
        self._functions = {(function.domain, function.name) for function in model.functions}
        self._declared = {value.name: value.type for graph in scopes(model) for value in declared_values(graph)}
        for value in model.graph.input:
            self.types[value.name] = self._input_type(value, input_shapes.get(value.name))
        self._walk(model.graph)

    def _input_type(self, value: ValueInfoProto, shape: Dims | None) -> TypeProto:
        return with_shape(value.type, shape_of(value.type) if shape is None else shape)

    def _walk(self, graph: GraphProto) -> None:
        for tensor in graph.initializer:
            self._know(tensor.name, tensor)
        for sparse in graph.sparse_initializer:
            self.types[sparse.values.name] = helper.make_tensor_type_proto(sparse.values.data_type, sparse.dims)
        for node in graph.node:
            if node.op_type == "Constant" and node.output and node.attribute and node.attribute[0].HasField("t"):
                self._know(node.output[0], node.attribute[0].t)
                continue
            for body in subgraphs(node):
                self._bind(node, body)
                self._walk(body)
            inferred = self._infer(node)
            for position, name in enumerate(node.output):
                if name:
                    self.types[name] = self._complete(node, position, inferred.get(name, TypeProto()))
            self._evaluate(node)

    def _know(self, name: str, tensor: TensorProto) -> None:
        self.values[name] = tensor
        self.types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)

    def _bind(self, node: NodeProto, body: GraphProto) -> None:
        for value in body.input:
            self.types[value.name] = with_shape(value.type, shape_of(value.type) or ())
        if not is_control(node):
            return
        for inner, outer in carried_inputs(node, body).items():
            self.types[inner] = self.types.get(outer, self.types[inner])
        if node.op_type == "Scan":
            axes = next((a.ints for a in node.attribute if a.name == "scan_input_axes"), ())
            for number, position in enumerate(range(layout(node).carried, len(node.input))):
                whole = self.types.get(node.input[position], TypeProto())
                if shape := shape_of(whole):
                    axis = (axes[number] if number < len(axes) else 0) % len(shape)
                    self.types[body.input[position].name] = with_shape(whole, shape[:axis] + shape[axis + 1 :])

    def _infer(self, node: NodeProto) -> dict[str, TypeProto]:
        alone = ModelProto(ir_version=onnx.IR_VERSION, opset_import=self._model.opset_import)
        if (node.domain, node.op_type) in self._functions or subgraphs(node):
            alone.functions.extend(self._model.functions)
        alone.graph.node.append(node)
        for name in dict.fromkeys(reads(node)):
            if name in self.values and math.prod(self.values[name].dims) <= _EVALUATED_ELEMENTS:
                alone.graph.initializer.append(self.values[name])
                alone.graph.initializer[-1].name = name
            elif name in self.types:
                alone.graph.input.add(name=name, type=self.types[name])
        try:
            return {value.name: value.type for value in onnx.shape_inference.infer_shapes(alone).graph.value_info}
        except ONNX_ERRORS:
            return {}

    def _complete(self, node: NodeProto, position: int, inferred: TypeProto) -> TypeProto:
        """Where inference says too little, as for a plugin: the declared type, else a guess that a build will test."""
        if static_shape(inferred) is not None or inferred.WhichOneof("value") not in (None, "tensor_type"):
            return inferred
        sources = [inferred, self._from_bodies(node, position), self._declared.get(node.output[position], TypeProto())]
        inputs = [self.types[name] for name in node.input if name in self.types]
        kind = next((type_.tensor_type.elem_type for type_ in sources + inputs if type_.tensor_type.elem_type), 0)
        shapes = [shape for shape in map(shape_of, sources) if shape is not None]
        shapes = shapes or [shape for shape in map(shape_of, inputs) if shape is not None][:1] or [()]
        columns = zip(*(shape for shape in shapes if len(shape) == len(shapes[0])), strict=True)
        sizes = [next((size for size in column if size is not None), None) for column in columns]
        return helper.make_tensor_type_proto(kind or TensorProto.FLOAT, sizes)

    def _from_bodies(self, node: NodeProto, position: int) -> TypeProto:
        if not is_control(node):
            return TypeProto()
        places = layout(node)
        names = [body.output[places.first_output + position].name for body in subgraphs(node)]
        if position < places.carried:
            names.append(node.input[places.first_input + position])
        first, *others = (self.types.get(name, TypeProto()) for name in names)
        type_ = common_type(first, others)
        return type_ if position < places.unstacked else with_shape(type_, (None, *(shape_of(type_) or ())))

    def _evaluate(self, node: NodeProto) -> None:
        inputs, outputs = [name for name in node.input if name], [name for name in node.output if name]
        if node.domain not in ("", "ai.onnx") or not outputs or subgraphs(node) or node.op_type in MAYBE_RANDOM:
            return
        shapes = [static_shape(self.types[name]) for name in outputs]
        elements = max(math.inf if shape is None else math.prod(shape) for shape in shapes)
        if node.op_type in MEASURES:
            self.from_shapes.update(outputs)
        elif not all(name in self.values or name in self.from_shapes for name in inputs):
            return
        elif elements <= _SHAPE_ELEMENTS and not self.from_shapes.isdisjoint(inputs):
            self.from_shapes.update(outputs)
        if elements <= _EVALUATED_ELEMENTS:
            self._run(node, inputs)

    def _run(self, node: NodeProto, inputs: list[str]) -> None:
        if node.op_type in MEASURES:
            shapes = [static_shape(self.types.get(name, TypeProto())) for name in inputs]
        elif not all(name in self.values and not is_on_disk(self.values[name]) for name in inputs):
            return
        try:
            if node.op_type in MEASURES:
                # A broadcast view has the shape without the memory.
                feeds = {n: np.broadcast_to(0, s) for n, s in zip(inputs, shapes, strict=True) if s is not None}
            else:
                feeds = {name: numpy_helper.to_array(self.values[name]) for name in inputs}
            with warnings.catch_warnings(action="ignore"):
                # Given a bare node, the evaluator takes the newest opset whatever it is told.
                alone = GraphProto(node=[node], output=[{"name": name} for name in node.output if name])
                results = ReferenceEvaluator(alone, opsets=self._opsets).run(None, feeds)
            tensors = [numpy_helper.from_array(np.asarray(result)) for result in results]
        except Exception:  # the reference operators raise anything; the value then stays unknown
            return
        for name, tensor in zip(filter(None, node.output), tensors, strict=False):
            if tensor.data_type == self.types[name].tensor_type.elem_type:
                self._know(name, tensor)
