"""Small models for the tests of graph editing and reducing. `{core}` marks where a test plants its node."""

import numpy as np
import onnx
from onnx import numpy_helper

# Crashes the builder of TensorRT-RTX 1.6 and 1.7, and only with the same tensor three times.
ATTENTION = "Attention <q_num_heads = 2, kv_num_heads = 2>"

CHAIN = """
g (float[2,6,16] x) => (float[2,6,16] y) <int64[1] at = {0}, int64[2] rest = {3, 32}, int64[3] back = {2, 6, 16}> {
  a = MatMul(x, w)
  b = Relu(a)
  s = Shape(b)
  n = Gather(s, at)
  target = Concat <axis = 0> (n, rest)
  t = Reshape(b, target)
  u = CORE
  c = Reshape(u, back)
  d = Sigmoid(x)
  y = Add(c, d)
}"""
IF = """
g (bool c, float[2,6,16] x) => (float[2,6,16] y) {
  a = Relu(x)
  r = If(c) <
    then_branch = yes () => (float[2,6,16] o) { t = MatMul(a, w)  u = CORE  o = Sigmoid(u) },
    else_branch = no () => (float[2,6,16] o) { t = Abs(a)  o = Neg(t) }
  >
  y = Add(r, x)
}"""
LOOP = """
g (float[2,6,16] x, float[3] k) => (float[2,6,16] y, float[3] z) <int64 n = {3}, bool go = {1}> {
  a = Relu(x)
  r, z = Loop(n, go, a, k) <
    body = step (int64 i, bool ci, float[2,6,16] acc, float[3] ki) => (bool co, float[2,6,16] o, float[3] ko) {
      co = Identity(ci)
      t = MatMul(acc, w)
      u = CORE
      o = Sigmoid(u)
      ko = Neg(ki)
    }
  >
  y = Add(r, x)
}"""
SCAN = """
g (float[2,6,16] x, float[3,2,6,16] xs) => (float[2,6,16] y, float[3,2,6,16] ys) {
  r, ys = Scan(x, xs) <num_scan_inputs = 1,
    body = step (float[2,6,16] acc, float[2,6,16] item) => (float[2,6,16] o, float[2,6,16] each) {
      t = Add(acc, item)
      u = CORE
      o = MatMul(u, w)
      each = Neg(t)
    }
  >
  y = Relu(r)
}"""
FUNCTION = """
g (float[2,6,16] x) => (float[2,6,16] y) {
  a = MatMul(x, w)
  b = local.Block(a)
  y = Add(b, x)
}
<domain: "local", opset_import: ["" : 23]>
Block (p) => (q) { t = Relu(p)  u = CORE  q = Sigmoid(u) }"""
DYNAMIC = CHAIN.replace("float[2,6,16]", "float[N,6,16]").replace("{2, 6, 16}", "{-1, 6, 16}")
SHAPES = {"chain": CHAIN, "dynamic": DYNAMIC, "if": IF, "loop": LOOP, "scan": SCAN, "function": FUNCTION}


def parse(text, opset=23):
    return onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["" : {opset}, "local" : 1]>\n{text}')


def planted(shape, core=f"{ATTENTION} (t, t, t)"):
    model = parse(SHAPES[shape].replace("CORE", core))
    weights = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def saved(model, path):
    onnx.save(model, path)
    return path
