"""`trtrepro reduce` with real TensorRT-RTX builds."""

import json
import os
import shlex
import signal
import subprocess
import sys

import onnx
import pytest

from support.graphs import ATTENTION, parse, planted, saved
from support.suite import json_lines
from trtrepro.graphs.walk import all_nodes
from trtrepro.suite.cases import load_case

TWO_FAILURES = f"""g (float[2,6,16] x, float[16] s) => (float[2,6,16] y) {{
  a = {ATTENTION} (x, x, x)
  n, m = LayerNormalization(a, s)
  y = Add(n, m)
}}"""


@pytest.fixture
def reduce(cli, add_rtx, tmp_path):
    add_rtx("1.7")

    def run(model, *more):
        saved(model, tmp_path / "in put.onnx")
        return cli("reduce", "in put.onnx", "-o", "new/out.onnx", "--toolchain", "rtx-1.7", *more)

    return run


def operators(path):
    onnx.checker.check_model(path, full_check=True)
    return [node.op_type for node in all_nodes(onnx.load(path)) if node.op_type != "Identity"]


def test_a_crash_is_reduced_to_one_node_and_the_printed_command_shows_it(reduce, cli, tmp_path):
    done = reduce(planted("dynamic"), "--json", "--", "--optShapes=x:4x6x16", "--noTF32")
    result = json.loads(done.stdout)
    assert (done.returncode, result["confirmed"], result["signature"], result["flags"]) == (0, True, "SIGSEGV", [])
    assert operators(tmp_path / "new/out.onnx") == ["Attention"]
    assert (tmp_path / "new/out.onnx").stat().st_size == result["bytes"] < 2000
    assert "build:crash (SIGSEGV)" in cli(*shlex.split(result["command"])[1:]).stdout


def test_of_two_failures_the_one_that_the_model_shows_is_kept(reduce, tmp_path):
    assert "parse:error" in reduce(parse(TWO_FAILURES)).stdout
    assert operators(tmp_path / "new/out.onnx") == ["LayerNormalization"]


def test_a_failure_that_needs_no_loop_is_hoisted_out_of_it(reduce, tmp_path):
    model = planted("loop", "LayerNormalization(t, acc)")
    next(node for node in all_nodes(model) if node.output == ["u"]).output.append("mean")
    assert "parse:error" in reduce(model).stdout
    assert operators(tmp_path / "new/out.onnx") == ["LayerNormalization"]


def test_a_failure_that_needs_its_branch_is_reduced_inside_it(reduce, tmp_path):
    assert "build:error" in reduce(planted("if")).stdout
    assert operators(tmp_path / "new/out.onnx") == ["If", "Attention"]


def test_a_regression_stays_one_and_the_case_reproduces(reduce, add_rtx, cli, tmp_path):
    add_rtx("1.6")
    model = parse(
        "g (float16[1,2,8,16] x) => (float16[1,2,8,16] y) { t = Relu(x)  u = Attention(t, t, t)  y = Neg(u) }"
    )
    assert json.loads(reduce(model, "--passes-on", "none", "--json").stdout)["passes_on"] is None
    assert "passes on: rtx-1.6" in reduce(model, "--save-case", "small").stdout
    assert operators(tmp_path / "cases/small/model.onnx") == ["Attention"]
    lines = cli("try", "new/out.onnx", "--toolchain", "rtx-1.6", "--toolchain", "rtx-1.7", "--json").stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["ok", "crash"]
    assert "build:crash" in cli("reduce", "small", "-o", "again.onnx", "--toolchain", "rtx-1.7").stdout


def test_a_saved_case_is_about_the_target_of_its_failure(reduce, cli, tmp_path):
    model = parse("g (float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }")
    assert reduce(model, "--target", "sm75", "--save-case", "small").returncode == 0
    assert load_case(tmp_path / "cases/small/case.toml").variants[0].targets == ("sm75",)
    cli("run", "--cases", "cases", "--toolchain", "rtx-1.7", "--results", "r.jsonl")
    assert [(each["target"], each["status"]) for each in json_lines(tmp_path / "r.jsonl")] == [("sm75", "error")]


def test_a_failure_of_float32_alone_stays_one(reduce, cli, tmp_path):
    text = "g (T q, T k, T v) => (T y) { y = Attention(q, k, v) }".replace("T", "float[B,2,24,16]")
    flags = [f"--{end}Shapes=" + ",".join(f"{n}:{b}x2x24x16" for n in "qkv") for end, b in (("min", 1), ("opt", 2))]
    assert "builds in float16" in reduce(parse(text), "--", *flags).stdout
    half = onnx.printer.to_text(onnx.load(tmp_path / "new/out.onnx")).replace("float[", "float16[")
    (tmp_path / "half.onnxtxt").write_text(half)
    assert cli("try", "half.onnxtxt", "--toolchain", "rtx-1.7").returncode == 0


def test_passes_on_is_refused_where_the_model_fails_too(reduce, tmp_path):
    done = reduce(planted("chain"), "--passes-on", "rtx-1.7")
    assert (done.returncode, "fails on rtx-1.7" in done.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


def test_a_model_that_builds_gives_a_message_and_no_file(reduce, tmp_path):
    done = reduce(planted("chain", "Tanh(t)"))
    assert (done.returncode, "does not fail here" in done.stderr) == (3, True)
    assert "Nothing was run" in done.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["-o", "./in put.onnx"], "never overwritten"),
        (["-o", "out.txt"], "ends in .onnx"),
        (["-o", "in put.onnx/new/out.onnx"], "is not a folder"),
        (["--passes-on", "ort"], "--passes-on: ort"),
        (["--save-case", "a/b"], "not a case's name"),
    ],
)
def test_a_bad_destination_is_refused_before_any_work(reduce, tmp_path, more, message):
    done = reduce(planted("chain"), *more)
    assert (done.returncode, message in done.stderr, "Reducing" in done.stderr) == (2, True, False)
    assert onnx.load(tmp_path / "in put.onnx") == planted("chain")


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_the_best_result_is_kept_on_a_signal(add_rtx, tmp_path, sent):
    add_rtx("1.7")
    model, output = saved(planted("chain"), tmp_path / "in.onnx"), tmp_path / "out.onnx"
    argv = [sys.executable, "-m", "trtrepro", "reduce", model, "-o", output, "--toolchain", "rtx-1.7"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "(build " in line)
        process.send_signal(sent)
        assert "NOT confirmed" in process.communicate()[0]
    assert process.returncode == 130
    assert "Attention" in operators(output)
    assert len(operators(output)) < len(operators(model))


def test_the_next_step_is_a_command_that_works(reduce, cli, tmp_path):
    words = shlex.split(reduce(planted("chain")).stdout.rpartition("Next: trtrepro")[2])
    assert cli(*words).returncode == 0
    assert (tmp_path / "report.zip").is_file()
