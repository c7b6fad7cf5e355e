"""A model with weights and names in every place that ONNX offers."""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

SHAPE = [1, 2, 16, 32]
CRASH = (
    '<ir_version: 10, opset_import: ["" : 23]> g (float[1,2,16,32] x) => (float[1,2,16,32] y) {y = Attention(x, x, x)}'
)


def value(name, shape=SHAPE, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def model_of(nodes, inputs, outputs, initializers=(), opsets=(), **more):
    graph = helper.make_graph(nodes, "zebra_graph", inputs, outputs, list(initializers))
    opsets = [helper.make_opsetid(domain, version) for domain, version in (("", 23), *opsets)]
    return helper.make_model(graph, ir_version=11, opset_imports=opsets, **more)


class Hoard:
    """Every name holds `zebra`, and every weight is remembered in `arrays`."""

    def __init__(self):
        self.random = np.random.default_rng(7)
        self.arrays = []

    def floats(self, *shape):
        self.arrays.append(self.random.uniform(2, 9, shape).astype(np.float32))
        return self.arrays[-1]

    def tensor(self, name, *shape):
        return numpy_helper.from_array(self.floats(*shape), f"zebra_{name}")

    def function(self):
        gain = helper.make_node("Constant", [], ["zebra_g"])
        gain.attribute.append(AttributeProto(name="value", ref_attr_name="zebra_gain", type=AttributeProto.TENSOR))
        nodes = [
            gain,
            helper.make_node("Constant", [], ["zebra_k"], value=self.tensor("inner", 32)),
            helper.make_node("Mul", ["zebra_a", "zebra_g"], ["zebra_m"]),
            helper.make_node("Add", ["zebra_m", "zebra_k"], ["zebra_b"]),
        ]
        default = helper.make_attribute("zebra_gain", self.tensor("default", 32))
        opsets = [helper.make_opsetid("", 23)]
        return helper.make_function(
            "zebra.lib", "ZebraBlock", ["zebra_a"], ["zebra_b"], nodes, opsets, [], [default], "zebra's function"
        )

    def branch(self, name):
        node = helper.make_node("Add", ["zebra_called", f"zebra_{name}"], [f"zebra_{name}_out"], f"zebra_{name}_add")
        outputs = [value(f"zebra_{name}_out", None)]
        return helper.make_graph([node], f"zebra_{name}_graph", [], outputs, [self.tensor(name, 32)], "zebra's branch")

    def model(self):
        """It crashes TensorRT-RTX at its last node."""
        self.arrays.append(self.random.integers(-100, 100, (32, 32)).astype(np.int8))
        weights = [
            numpy_helper.from_array(self.arrays[-1], "zebra_q"),
            self.tensor("scale", 32),
            self.tensor("big", 4096),
        ]
        weights += [numpy_helper.from_array(np.array([-1, 2, 16, 32]), "zebra_shape")]
        node = helper.make_node
        nodes = [
            node("DequantizeLinear", ["zebra_q", "zebra_scale"], ["zebra_w"], "zebra_dq", axis=1),
            node("MatMul", ["zebra:0", "zebra_w"], ["zebra_mm"], "zebra_matmul", doc_string="zebra's layer"),
            node("Constant", [], ["zebra_list"], value_floats=self.floats(32).tolist()),
            node("Constant", [], ["zebra_one"], value_float=float(self.floats(1)[0])),
            node("ReduceMax", ["zebra_big"], ["zebra_most"]),
            node("Sum", ["zebra_mm", "zebra_list", "zebra_one", "zebra_most"], ["zebra_sum"]),
            node(
                "ZebraBlock", ["zebra_sum"], ["zebra_called"], domain="zebra.lib", zebra_gain=self.tensor("given", 32)
            ),
            node("If", ["zebra_flag"], ["zebra_if"], then_branch=self.branch("then"), else_branch=self.branch("else")),
            node("Reshape", ["zebra_if", "zebra_shape"], ["zebra_r"]),
            node("Attention", ["zebra_r"] * 3, ["zebra_y"], "zebra_attention"),
        ]
        shape = ["zebra_batch", *SHAPE[1:]]
        inputs = [value("zebra:0", shape), value("zebra_flag", [], TensorProto.BOOL)]
        model = model_of(nodes, inputs, [value("zebra_y", shape)], weights, [("zebra.lib", 1)])
        model.functions.append(self.function())
        model.producer_name = model.domain = model.doc_string = "zebra corp"
        model.graph.input[0].type.denotation = "ZEBRA"
        model.graph.node[0].metadata_props.add(key="zebra_key", value="zebra_value")
        helper.set_model_props(model, {"owner": "zebra team"})
        model.training_info.add().initialization.initializer.append(self.tensor("trained", 32))
        onnx.checker.check_model(model, full_check=True)
        return onnx.ModelProto.FromString(model.SerializeToString() + b"\xfa\x7f\x0czebra hidden")

    def found_in(self, data):
        """Whether any weight, even one value of it, or any name is in `data`."""
        probes = [array.ravel()[:4].tobytes()[:4] for array in self.arrays]
        return [probe for probe in (*probes, b"zebra", b"Zebra", b"ZEBRA") if probe in data]
