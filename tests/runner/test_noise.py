"""The judge by rounding noise. The "engines" here are ONNX Runtime and numpy, so this is no evidence about TensorRT."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.jobs import PRETEND_GPU, cpu_job, onnx_model
from trtrepro.core.caveats import FixedTolerance, NotCompared
from trtrepro.core.job import Toolchain
from trtrepro.core.manifest import Input, Run
from trtrepro.models.onnx_file import model_from_file
from trtrepro.runner.arrays import make_inputs
from trtrepro.runner.comparison import compare_outputs
from trtrepro.runner.expectation import expectations
from trtrepro.runner.noise import GAINS, Noise, bounds_of
from trtrepro.runner.observe import observe

RTX = {"toolchain": Toolchain(product="rtx", version=(1, 6)), "target": PRETEND_GPU, "driver": "python"}
LAYER = "(T[64,64] x, T[64,64] w, T[64] b) => (T[64,64] y) { h = MatMul(x, w)\n a = Add(h, b)\n y = Tanh(a) }"


def judged(folder, graph, engine, *, feed=None, opset=21, **fields):
    """The mismatch of `engine`, a function of the inputs that gives the outputs by name."""
    job = cpu_job(folder, onnx_model(folder, graph, opset), **RTX | fields)
    inputs = make_inputs(job) | (feed or {})
    (wanted,) = expectations(job, [inputs])
    assert wanted.caveats == ()
    return compare_outputs(engine(**inputs), wanted.values, job.run, 0, noise=wanted.noise)


def through(dtype):
    return lambda array: array.astype(dtype).astype("f4")


def layer(rounded, out="f4", bias=1.0):
    return lambda x, w, b: {"y": np.tanh(rounded(x) @ rounded(w) + b.astype("f4") * bias).astype(out)}


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("float16", "f2"), ("bfloat16", "bfloat16")])
def test_rounding_passes_and_a_dropped_bias_does_not(tmp_path, name, dtype):
    graph, rounded = LAYER.replace("T[", f"{name}["), through("f2" if dtype == "f4" else dtype)
    assert judged(tmp_path, graph, layer(rounded, dtype)) is None
    found = judged(tmp_path, graph, layer(rounded, dtype, bias=0))
    assert found.signature == "output values differ"
    assert "'y'" in found.cause
    assert "times the model's own rounding noise" in found.cause
    assert found.deviations[0].over_noise > 20


def test_tf32_is_allowed_only_where_it_may_be_used(tmp_path):
    graph = LAYER.replace("T[", "float[")
    assert judged(tmp_path, graph, layer(through("f2")), flags=("--noTF32",))
    assert judged(tmp_path, graph, layer(through("bfloat16")))


def test_one_wrong_value_among_thousands(tmp_path):
    def engine(**inputs):
        outputs = layer(through("f2"))(**inputs)
        outputs["y"][7, 9] += 0.05
        return outputs

    found = judged(tmp_path, LAYER.replace("T[", "float["), engine)
    assert "1 of 4096 elements; at [7, 9]" in found.cause


def test_a_stated_tolerance_outranks_the_noise(tmp_path):
    graph = LAYER.replace("T[", "float[")
    assert judged(tmp_path, graph, layer(through("f2"), bias=0), run=Run(atol=2)) is None
    assert judged(tmp_path, graph, layer(through("f2")), run=Run(atol=1e-6, rtol=0))


def test_a_huge_mask_value_hides_no_error(tmp_path):
    graph = "(float[4,50] x, bool[50] m) => (float[4,50] y) <float big = {-3e38}> { e = Exp(x)\n y = Where(m, e, big) }"
    assert judged(tmp_path, graph, lambda x, m: {"y": np.where(m, np.exp(x) * 1.01, np.float32(-3e38))})


@pytest.mark.parametrize(("chosen", "is_wrong"), [([1, 2], False), ([2, 1], False), ([1, 0], True), ([1, 1], True)])
def test_either_of_two_tied_indices_is_right(tmp_path, chosen, is_wrong):
    graph = "(float[1,4] x) => (int64[1,2] i) <int64[1] k = {2}> { v, i = TopK(x, k) }"
    found = judged(tmp_path, graph, lambda x: {"i": np.array([chosen])}, feed={"x": np.float32([[4.999, 5, 5, 1]])})
    assert bool(found) == is_wrong


def test_the_largest_of_rounded_scores_may_be_another(tmp_path):
    graph = "(float16[512,64] x, float16[64,900] w) => (int64[512] i) "
    graph += "{ h = MatMul(x, w)\n i = ArgMax<axis=1, keepdims=0>(h) }"

    def scores(x, w):
        return x.astype("f4") @ w.astype("f4")

    def rounded(x, w):
        chosen = scores(x, w).astype("f2").argmax(1)
        assert (chosen != scores(x, w).argmax(1)).any()
        return {"i": chosen}

    assert judged(tmp_path, graph, rounded) is None
    assert judged(tmp_path, graph, lambda x, w: {"i": np.r_[scores(x, w).argmin(1)[:1], rounded(x, w)["i"][1:]]})


def test_booleans_may_tip_only_as_often_as_rounding_tips_them(tmp_path):
    graph = (
        "(float[256,64] x, float[64,256] w) => (bool[256,256] y) <float z = {0}> { h = MatMul(x, w)\n y = Less(h, z) }"
    )
    assert judged(tmp_path, graph, lambda x, w: {"y": through("f2")(x) @ through("f2")(w) < 0}) is None
    assert judged(tmp_path, graph, lambda x, w: {"y": x @ w < 0.1})
    exact = "(float[256] x) => (bool[256] y) <float z = {0}> { y = Less(x, z) }"
    assert judged(tmp_path, exact, lambda x: {"y": (x < 0) ^ (np.arange(256) == 3)})


def test_an_overflow_of_the_models_own_is_named(tmp_path):
    graph = "(float16[2] x) => (float16[2] y) { s = Mul(x, x)\n y = Sqrt(s) }"
    feed = {"x": np.float16([300, 2])}
    assert judged(tmp_path, graph, lambda x: {"y": x}, feed=feed) is None
    assert judged(tmp_path, graph, lambda x: {"y": np.float16([np.inf, 2])}, feed=feed).deviations[0].overflow
    assert not judged(tmp_path, graph, lambda x: {"y": np.float16([300, np.inf])}, feed=feed).deviations[0].overflow


@pytest.mark.parametrize("opset", [8, 11, 21])
def test_noise_is_measured_at_any_opset_and_inside_control_flow(tmp_path, opset):
    graph = """(float16[8] x, bool c) => (float16[8] y) <float16[1] one = {15360}> {
        y = If(c) <then_branch = a () => (float16[8] t) { e = Exp(x)\n t = Add(e, one) },
                   else_branch = b () => (float16[8] u) { u = Neg(x) }> }"""
    feed = {"c": np.array(True)}
    assert judged(tmp_path, graph, lambda x, c: {"y": np.exp(x) + np.float16(1)}, feed=feed, opset=opset) is None
    assert judged(tmp_path, graph, lambda x, c: {"y": np.exp(x) + np.float16(1.1)}, feed=feed, opset=opset)


@pytest.mark.parametrize(("training", "compared"), [(1, ("y",)), (0, None)])
def test_only_what_a_random_operator_reaches_is_left_out(tmp_path, training, compared):
    graph = f"""(float[64] x) => (float[64] y, float[64] z) <float r = {{0.5}}, bool t = {{{training}}}>
        {{ d = Dropout(x, r, t)\n y = Neg(d)\n z = Abs(x) }}"""
    seen = observe(cpu_job(tmp_path, onnx_model(tmp_path, graph)))
    assert str(seen) == ("ok (run, partly compared)" if training else "ok (run and compared)")
    assert next((each.outputs for each in seen.caveats if isinstance(each, NotCompared)), None) == compared


def test_a_fixed_tolerance_is_said(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]> m (float16[2] x) => (float16[2] y)
        { e = SequenceEmpty<dtype = 10>()\n s = SequenceInsert(e, x)\n y = ConcatFromSequence<axis = 0>(s) }""")
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(1, "f4"), "unused"))
    onnx.save(model, tmp_path / "m.onnx")
    seen = observe(cpu_job(tmp_path, model_from_file(tmp_path / "m.onnx")))
    assert (seen.stage, [type(each) for each in seen.caveats]) == ("compare", [FixedTolerance])


def test_a_fault_at_one_end_of_the_profile_is_found_and_placed(tmp_path):
    model = onnx_model(tmp_path, "(float[N,2] x) => (float[2,2] y) <int64[2] s = {2, 2}> { y = Reshape(x, s) }")
    flags, run = ("--optShapes=x:2x2", "--maxShapes=x:3x2"), Run(inputs={"x": Input(range=(0, 1))})
    assert str(observe(cpu_job(tmp_path, model, flags=flags[:1], run=run))) == "ok (run and compared)"
    with pytest.raises(Exception, match="do not suit the model"):
        observe(cpu_job(tmp_path, model, flags=flags, run=run))


def test_a_run_that_gives_nan_does_not_tighten_the_limit():
    expected, runs = np.ones(64), [np.full(64, 0.01 * gain) for gain in GAINS]
    overflowed = Noise([np.full(64, np.nan), *runs[1:]], 11)
    assert bounds_of(expected, overflowed) == pytest.approx(bounds_of(expected, Noise(runs, 11)))
