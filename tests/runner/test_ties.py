"""Near ties, and what else may pass for noise. The "engine" is numpy, so this is no evidence about TensorRT."""

import numpy as np
import pytest
from msgspec.structs import replace
from onnx.reference import ReferenceEvaluator

from support.jobs import PRETEND_GPU, cpu_job, onnx_model
from trtrepro.core.caveats import all_compared
from trtrepro.core.job import Toolchain
from trtrepro.core.manifest import Run
from trtrepro.runner.arrays import write_buffers
from trtrepro.runner.outputs import check_outputs
from trtrepro.runner.trace import Trace
from trtrepro.system.watch import Exit

RTX = {"toolchain": Toolchain(product="rtx", version=(1, 6)), "target": PRETEND_GPU, "driver": "python"}
CHOICES = {
    "TopK": "s = Exp(x)\n v, i = TopK(s, k)",
    "smallest": "n = Neg(x)\n s = Exp(n)\n v, i = TopK<largest=0>(s, k)",
    "ArgMax": "s = Exp(x)\n i = ArgMax<axis=1>(s)",
    "ArgMin": "n = Neg(x)\n s = Exp(n)\n t = Transpose(s)\n a = ArgMin(t)\n i = Transpose(a)",
}


def judged(folder, model, feed, y, **fields):
    buffers = {"inputs": write_buffers(feed, folder, "in"), "outputs": write_buffers({"y": y}, folder, "out")}
    trace = Trace(exit=Exit(returncode=0, log=""), stage="run", status="ok", **buffers)
    return check_outputs(cpu_job(folder, model, **RTX | fields), trace)


def routed(folder, picks, *, choice="TopK", close=(0,), result="float16", spoil=None, **fields):
    """Eight tokens each take a row of a table. All prefer row 0 to row 1, and those that are `close` only just."""
    graph = f"(float16[8,3] x, {result}[3,16] table) => ({result}[8,1,16] y) <int64[1] k = {{1}}> "
    model = onnx_model(folder, graph + f"{{ {CHOICES[choice]}\n y = Gather(table, i) }}")
    x, table = np.float16([[1.3, 0.7, 0.1]] * 8), np.random.default_rng(0).uniform(-50, 50, (3, 16)).astype(result)

    x[list(close), 1] = np.nextafter(x[0, 0], np.float16(0))
    y = table[[[picks.get(token, 0)] for token in range(8)]]
    if spoil is not None:
        y[spoil] += 2
    return judged(folder, model, {"x": x, "table": table}, y, **fields)


@pytest.mark.parametrize("choice", CHOICES)
def test_a_token_may_go_to_the_runner_up_of_a_near_tie(tmp_path, choice):
    trace = routed(tmp_path, {0: 1}, choice=choice)
    assert (trace.stage, trace.status) == ("compare", "ok")
    assert list(map(str, trace.caveats)) == [
        "the reference was made to follow the engine in a near tie of TopK, ArgMax or ArgMin"
    ]


def test_the_expected_choice_needs_no_word(tmp_path):
    trace = routed(tmp_path, {})
    assert (trace.status, trace.caveats) == ("ok", ())


@pytest.mark.parametrize("fault", [{"picks": {1: 1}}, {"picks": {0: 2}}, {"picks": {0: 1}, "spoil": 0}])
@pytest.mark.parametrize("result", ["float16", "int32"])
def test_a_tie_excuses_no_other_token_and_no_other_choice(tmp_path, fault, result):
    assert routed(tmp_path, {0: 1}, result=result).status == "ok"
    assert routed(tmp_path, result=result, **fault).status == "mismatch"


def test_some_ties_may_tip_and_others_not(tmp_path):
    trace = routed(tmp_path, {0: 1, 2: 1, 3: 1}, close=range(6))
    assert (trace.status, all_compared(trace.caveats)) == ("ok", True)


def test_a_fault_beside_a_tie_is_reported_as_it_is_alone(tmp_path):
    alone, beside = (routed(tmp_path, picks, spoil=5) for picks in ({}, {0: 1}))
    assert (beside.status, beside.deviations[0].wrong, beside.deviations[0].rms) == (
        "mismatch",
        16,
        alone.deviations[0].rms,
    )


@pytest.mark.parametrize(("row", "status"), [(1, "ok"), (2, "mismatch")])
def test_a_nan_is_right_only_if_a_tie_leads_to_it(tmp_path, row, status):
    graph = "(float16[8,3] x, float[3,16] table) => (float[8,1,16] y) "
    model = onnx_model(tmp_path, graph + f"{{ {CHOICES['ArgMax']}\n y = Gather(table, i) }}")
    x, table = np.float16([[1.3, 0.7, 0.1]] * 8), np.float32([[1] * 16, [2] * 16, [3] * 16])
    x[0, 1], table[row] = np.nextafter(x[0, 0], np.float16(0)), np.nan
    assert judged(tmp_path, model, {"x": x, "table": table}, table[[[row], *[[0]] * 7]]).status == status


def test_a_model_that_chooses_is_judged_at_every_shape_though_the_first_is_wrong(tmp_path):
    model = onnx_model(
        tmp_path, "(float[N,16] x) => (float[N,16] y, int64[N,1] i) { y = Exp(x)\n i = ArgMax<axis=1>(x) }"
    )
    inputs, outputs = [], []
    for index, (rows, factor) in enumerate([(8, 1.5), (32, np.nan)]):
        x = np.random.default_rng(0).uniform(1, 2, (rows, 16)).astype(np.float32)
        given = {"y": np.exp(x) * np.float32(factor), "i": x.argmax(1)[:, None]}
        inputs += [replace(each, inference=index) for each in write_buffers({"x": x}, tmp_path, f"in{index}")]
        outputs += [replace(each, inference=index) for each in write_buffers(given, tmp_path, f"out{index}")]
    ran = {"inputs": tuple(inputs), "outputs": tuple(outputs), "inferences": ("usual", "largest")}
    trace = Trace(exit=Exit(returncode=0, log=""), stage="run", status="ok", **ran)
    assert check_outputs(cpu_job(tmp_path, model, **RTX), trace).signature == "NaN positions differ"


def test_a_tie_that_rounding_tips_is_not_taken_for_noise(tmp_path):
    """Token 0 has two scores that round to one value."""
    graph = "(float[8,2] x, float[2,2] w, float[2,16] table) => (float[8,1,16] y) "
    model = onnx_model(tmp_path, graph + "{ s = MatMul(x, w)\n i = ArgMax<axis=1>(s)\n y = Gather(table, i) }")
    x, table = np.float32([[1.3, 1.30001], *[[0.2, 0.9]] * 7]), np.float32([[-50] * 16, [50] * 16])
    y = table[[[1]] * 8]
    y[5] += 1
    assert judged(tmp_path, model, {"x": x, "w": np.eye(2, dtype=np.float32), "table": table}, y).status == "mismatch"


def best_of_many(folder, spoil=None):
    """Of 805 sorted rows, all but the first five tie in pairs. The engine swaps every pair."""
    graph = "(float[805] x, float[805,4] table) => (float[805,4] y) <int64[1] k = {805}> "
    model = onnx_model(folder, graph + "{ s = Exp(x)\n v, i = TopK(s, k)\n y = Gather(table, i) }")
    x = np.float32([3.1, 2.9, 2.7, 2.5, 2.3, *np.repeat(np.linspace(2.01, 0.01, 400), 2)])
    table = np.random.default_rng(0).normal(size=(805, 4)).astype(np.float32)
    y = table[[*range(5), *(5 + (np.arange(800) ^ 1))]]
    if spoil is not None:
        y[spoil] += 1
    return judged(folder, model, {"x": x, "table": table}, y)


def test_more_ties_than_can_be_followed_leave_the_output_not_compared(tmp_path):
    trace = best_of_many(tmp_path)
    assert (trace.status, all_compared(trace.caveats)) == ("ok", False)


def test_a_row_that_none_of_them_moves_is_still_judged(tmp_path):
    trace = best_of_many(tmp_path, spoil=2)
    assert (trace.status, trace.deviations[0].wrong) == ("mismatch", 4)


@pytest.mark.parametrize(("channels", "width"), [(3, 16), (32, 16), (512, 3)])
def test_a_convolution_may_keep_its_sums_in_float16(tmp_path, channels, width):
    shape, random = f"{channels},{width},{width}", np.random.default_rng(0)
    graph = f"(float16[32,{shape}] x, float16[16,{shape}] w) => (float16[32,16,1,1] y) {{ y = Conv(x, w) }}"
    x, w = (random.uniform(-1, 1, (count, channels, width, width)).astype(np.float16) for count in (32, 16))
    y = np.zeros((32, 16, 1, 1), np.float16)
    for terms in np.einsum("nkt,mkt->knm", *(np.float32(each).reshape(len(each), -1, 16) for each in (x, w))):
        y = np.float16(y + terms[..., None, None])
    model = onnx_model(tmp_path, graph)
    assert judged(tmp_path, model, {"x": x, "w": w}, y).status == "ok"
    assert judged(tmp_path, model, {"x": x, "w": w}, y * np.float16(1.06)).status == "mismatch"


@pytest.mark.parametrize("run", [Run(), Run(atol=1e-3)])
@pytest.mark.parametrize(("mode", "length"), [("UPPER", 60), ("LOWER", 60), ("UPPER", 61), ("LOWER", 61)])
def test_a_long_stride_with_same_padding_is_held_to_onnxs_own_reference(tmp_path, mode, length, run):
    conv = f'Conv <strides = [10], auto_pad = "SAME_{mode}"> (x, w)'
    model = onnx_model(tmp_path, f"(float[1,1,L] x, float[1,1,2] w) => (float[1,1,?] y) {{ y = {conv} }}")
    feed = {"x": np.arange(length, dtype=np.float32).reshape(1, 1, -1), "w": np.float32([[[1, 2]]])}
    (y,) = ReferenceEvaluator(str(model.path)).run(None, feed)
    traces = [judged(tmp_path, model, feed, each, run=run) for each in (y, y + 3)]
    assert [(each.stage, each.status) for each in traces] == [("compare", "ok"), ("compare", "mismatch")]


def test_an_output_that_rounding_drowns_is_not_compared(tmp_path):
    model = onnx_model(
        tmp_path, "(float16[64] x, float16[64] big) => (float16[64] y) { s = Add(x, big)\n y = Sub(s, big) }"
    )
    feed = {"x": np.linspace(0.01, 0.1, 64, dtype=np.float16), "big": np.full(64, 300.25, np.float16)}
    trace = judged(tmp_path, model, feed, np.zeros(64, np.float16))
    assert (trace.status, all_compared(trace.caveats)) == ("ok", False)
    assert all_compared(judged(tmp_path, model, feed | {"big": feed["x"]}, feed["x"]).caveats)


def test_a_stated_tolerance_outranks_a_tie(tmp_path):
    assert routed(tmp_path, {0: 1}, run=Run(atol=0.1)).status == "mismatch"


@pytest.mark.parametrize("lost", [True, False])
def test_an_overflow_that_ends_as_zero_is_not_taken_for_noise(tmp_path, lost):
    model = onnx_model(tmp_path, "(float16[64] x) => (float16[64] y) { s = Mul(x, x)\n r = Sqrt(s)\n y = Div(x, r) }")
    x = np.linspace(100.25, 400.25, 64, dtype=np.float16)
    trace = judged(tmp_path, model, {"x": x}, np.float16((x < 256) | (not lost)))
    assert (trace.status, trace.caveats) == ("mismatch" if lost else "ok", ())
    assert [each.overflow for each in trace.deviations] == [True] * lost


def test_a_fault_where_the_model_might_overflow_is_not_called_that_overflow(tmp_path):
    model = onnx_model(tmp_path, "(float16[64] x) => (float16[64] y) { s = Mul(x, x)\n r = Sqrt(s)\n y = Div(x, r) }")
    x = np.linspace(100.25, 400.25, 64, dtype=np.float16)
    trace = judged(tmp_path, model, {"x": x}, np.float16(np.where(x < 256, 1, -1)))
    assert [each.overflow for each in trace.deviations] == [False]


@pytest.mark.parametrize("last", ["y = Identity(i)", "y = Gather(table, i)"])
def test_the_noise_of_a_mask_makes_no_tie_of_the_other_scores(tmp_path, last):
    head = "(float16[16,4] x, float16[4] mask, int64[4] table) => (int64[16,1] y) "
    model = onnx_model(tmp_path, head + f"{{ e = Tanh(x)\n s = Add(e, mask)\n i = ArgMax<axis=1>(s)\n {last} }}")
    feed = {"x": np.float16([[0.9, 0.3, 0.7, 0.6]] * 16), "mask": np.float16([0, 0, -1e4, -1e4]), "table": np.arange(4)}
    assert [judged(tmp_path, model, feed, np.full((16, 1), pick)).status for pick in (0, 1)] == ["ok", "mismatch"]


def test_an_output_whose_length_a_tie_decides_is_not_compared(tmp_path):
    nodes = "s = Exp(x)\n i = ArgMax<axis=1, keepdims=0>(s)\n first = Equal(i, zero)\n y = Compress<axis=0>(x, first)"
    model = onnx_model(tmp_path, f"(float16[4,2] x) => (float16[N,2] y) <int64 zero = {{0}}> {{ {nodes} }}")
    x = np.float16([[1.3, 0.7]] * 4)
    assert judged(tmp_path, model, {"x": x}, x[1:]).status == "mismatch"
    x[0, 1] = np.nextafter(x[0, 0], np.float16(0))
    trace = judged(tmp_path, model, {"x": x}, x[1:])
    assert (trace.status, all_compared(trace.caveats)) == ("ok", False)


def test_a_tie_that_only_the_finest_rounding_tips_is_no_overflow(tmp_path):
    """The two scores round to one value in TF32, and to either side of a step when rounded 8 times coarser."""
    graph = "(float[1,2] x, float[2,2] w, float[2,16] table) => (float[1,1,16] y) "
    model = onnx_model(tmp_path, graph + "{ s = MatMul(x, w)\n i = ArgMax<axis=1>(s)\n y = Gather(table, i) }")
    x, table = np.float32([[1.2538, 1.2540]]), np.float32([[-50] * 16, [50] * 16])
    trace = judged(tmp_path, model, {"x": x, "w": np.eye(2, dtype=np.float32), "table": table}, table[[[0]]])
    assert (trace.status, all_compared(trace.caveats)) == ("ok", True)
