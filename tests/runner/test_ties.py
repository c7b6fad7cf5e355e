"""Near ties inside a model. The "engine" is numpy, so this is no evidence about TensorRT."""

import numpy as np
import pytest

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


def routed(folder, picks, *, choice="TopK", close=(0,), result="float16", spoil=None, **fields):
    """Eight tokens each take a row of a table. All prefer row 0 to row 1, and those that are `close` only just."""
    graph = f"(float16[8,3] x, {result}[3,16] table) => ({result}[8,1,16] y) <int64[1] k = {{1}}> "
    model = onnx_model(folder, graph + f"{{ {CHOICES[choice]}\n y = Gather(table, i) }}")
    x, table = np.float16([[1.3, 0.7, 0.1]] * 8), np.random.default_rng(0).uniform(-50, 50, (3, 16)).astype(result)
    table[2] += 900
    x[list(close), 1] = np.nextafter(x[0, 0], np.float16(0))
    y = table[[[picks.get(token, 0)] for token in range(8)]]
    if spoil is not None:
        y[spoil] += 1
    buffers = {
        "inputs": write_buffers({"x": x, "table": table}, folder, "in"),
        "outputs": write_buffers({"y": y}, folder, "out"),
    }
    trace = Trace(exit=Exit(returncode=0, log=""), stage="run", status="ok", **buffers)
    return check_outputs(cpu_job(folder, model, **RTX | fields), trace)


@pytest.mark.parametrize("choice", CHOICES)
def test_a_token_may_go_to_the_runner_up_of_a_near_tie(tmp_path, choice):
    trace = routed(tmp_path, {0: 1}, choice=choice)
    assert (trace.stage, trace.status) == ("compare", "ok")
    assert list(map(str, trace.caveats)) == [
        "16 of 128 values of y differ as a near tie in TopK, ArgMax or ArgMin allows"
    ]


def test_the_expected_choice_needs_no_word(tmp_path):
    trace = routed(tmp_path, {})
    assert (trace.status, trace.caveats) == ("ok", ())


@pytest.mark.parametrize("fault", [{"picks": {1: 1}}, {"picks": {0: 2}}, {"picks": {0: 1}, "spoil": 5}])
@pytest.mark.parametrize("result", ["float16", "int32"])
def test_a_tie_excuses_no_other_token_and_no_other_choice(tmp_path, fault, result):
    assert routed(tmp_path, {0: 1}, result=result).status == "ok"
    trace = routed(tmp_path, result=result, **fault)
    assert (trace.status, trace.caveats) == ("mismatch", ())


def test_an_output_that_mostly_follows_from_ties_counts_as_not_compared(tmp_path):
    trace = routed(tmp_path, dict.fromkeys(range(5), 1), close=range(5))
    assert (trace.status, all_compared(trace.caveats)) == ("ok", False)


def test_a_stated_tolerance_outranks_a_tie(tmp_path):
    assert routed(tmp_path, {0: 1}, run=Run(atol=0.1)).status == "mismatch"
