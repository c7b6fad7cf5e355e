"""From a wrong result to a report. These need TensorRT-RTX 1.4 to 1.6, whose float16 Mean is wrong."""

import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from support.jobs import installed, onnx_model
from trtrepro.core.job import Job
from trtrepro.runner.observe import observe


@pytest.fixture(autouse=True)
def release():
    found = [each.version for each in importlib.metadata.distributions(name="tensorrt-rtx-cu13")]
    if not found or not "1.4" <= found[0] < "1.7":
        pytest.skip("TensorRT-RTX 1.4 to 1.6 is not in this environment")


def test_a_warm_worker_serves_shapes_that_change_and_outlives_a_refusal(gpu, tmp_path):
    def seen(graph, *flags):
        toolchain, model = installed("rtx", "tensorrt-rtx-cu13"), onnx_model(tmp_path, graph)
        return observe(Job(model=model, toolchain=toolchain, target=gpu, driver="python", folder=tmp_path, flags=flags))

    softmax = "(float[N, 9] x) => (float[N, 9] y) { y = Softmax(x) }", "--minShapes=x:1x9", "--optShapes=x:4x9"
    first = seen(*softmax, "--maxShapes=x:300x9")
    assert str(seen("(float[2] x) => (float[2] y) { y = Unheard(x) }")).startswith("parse:error")
    again = seen(*softmax)
    assert str(first) == str(again) == "ok (run and compared)"


@pytest.mark.parametrize("strategy", ["lazy", "eager", "none"])
def test_each_strategy_for_kernels_runs(gpu, tmp_path, cli, strategy):
    model = onnx_model(tmp_path, "(float[N, 9] x) => (float[N, 9] y) { y = Softmax(x) }")
    done = cli("try", model.path, "--dim", "N=1,4,300", "--json", "--", f"--specializeStrategyDS={strategy}")
    result = json.loads(done.stdout)
    assert (result["stage"], result["status"]) == ("compare", "ok")
    assert "not-honoured" not in [each["kind"] for each in result["caveats"]]


@pytest.mark.parametrize("redact", [False, True])
def test_a_wrong_mean_in_a_bert_goes_to_one_node_and_to_a_bundle(tmp_path, cli, monkeypatch, redact):
    pytest.importorskip("transformers")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    importlib.import_module("networks").bert_with_a_mean(tmp_path / "bert.onnx")
    subject = ["bert.onnx", "--inputs", "bert.npz"]
    if not redact:  # the redacted report is of the whole model
        done = cli("reduce", *subject, "-o", "small.onnx", "--json")
        assert done.returncode == 0, done.stderr
        reduced = json.loads(done.stdout)
        print(done.stdout)
        assert (reduced["operators"], reduced["nodes"], reduced["status"]) == (["Mean"], 1, "mismatch")
        subject = ["small.onnx", "--inputs", "small.inputs"]
    done = cli("bundle", *subject, "-o", "report.zip", *["--redact"] * redact)
    assert done.returncode == 0, done.stderr
    with ZipFile(tmp_path / "report.zip") as archive:
        archive.extractall(tmp_path / "elsewhere")
    script = subprocess.run([sys.executable, tmp_path / "elsewhere/repro.py"], capture_output=True, text=True)
    assert (script.returncode, ": actual " in script.stdout, ", expected " in script.stdout) == (1, True, True)
    print(done.stdout, script.stdout[-1500:])
