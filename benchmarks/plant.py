"""Plants known TensorRT-RTX failures in a healthy model, to benchmark reducers.

    python benchmarks/plant.py IN.onnx OUT.onnx attention@0.5
    python benchmarks/plant.py IN.onnx OUT.onnx attention@0.3 layernorm@0.7

KIND@FRACTION splices a pattern that keeps the shape after the rank-3 float Add nearest that fraction of the node
list. The result is valid ONNX at opset 23, and one node of it is enough to fail.

    attention  Attention(x, x, x) in FP32: SIGSEGV in the build on 1.6 and 1.7
    layernorm  LayerNormalization with its Mean output in use: a parse error
"""

import sys
from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper, version_converter

Pattern = Callable[[GraphProto, str, str, int], list[NodeProto]]


def attention(graph: GraphProto, x: str, y: str, width: int) -> list[NodeProto]:
    heads = max(1, width // 64)
    return [helper.make_node("Attention", [x, x, x], [y], "planted_attention", q_num_heads=heads, kv_num_heads=heads)]


def layernorm(graph: GraphProto, x: str, y: str, width: int) -> list[NodeProto]:
    graph.initializer.append(numpy_helper.from_array(np.ones(width, np.float32), "planted_scale"))
    outputs = ["planted_n", "planted_mean"]
    return [
        helper.make_node("LayerNormalization", [x, "planted_scale"], outputs, "planted_layernorm"),
        helper.make_node("Add", outputs, [y], "planted_add"),
    ]


PATTERNS: dict[str, Pattern] = {"attention": attention, "layernorm": layernorm}


def _splice(graph: GraphProto, kind: str, fraction: float) -> None:
    widths = {
        value.name: value.type.tensor_type.shape.dim[2].dim_value
        for value in graph.value_info
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT and len(value.type.tensor_type.shape.dim) == 3
    }
    sites = [i for i, node in enumerate(graph.node) if node.op_type == "Add" and widths.get(node.output[0], 0) > 1]
    if not sites:
        sys.exit("the model has no rank-3 float Add to plant a failure after; use a transformer")
    site = min(sites, key=lambda i: abs(i - fraction * len(graph.node)))
    y = graph.node[site].output[0]
    x = graph.node[site].output[0] = f"planted_{kind}_in"
    for offset, node in enumerate(PATTERNS[kind](graph, x, y, widths[y]), 1):
        graph.node.insert(site + offset, node)
    print(f"{kind} after node {site} of {len(graph.node)} ({y})")


def plant(healthy: ModelProto, plants: Sequence[str]) -> ModelProto:
    model = version_converter.convert_version(healthy, 23)
    model.ir_version = max(model.ir_version, 11)
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    for item in plants:
        kind, fraction = item.split("@")
        _splice(model.graph, kind, float(fraction))
    onnx.checker.check_model(model)
    return model


if __name__ == "__main__":
    source, target, *wanted = sys.argv[1:]
    onnx.save(plant(onnx.load(source), wanted), target)
