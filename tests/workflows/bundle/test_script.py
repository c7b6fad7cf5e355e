"""Scripts for what needs a GPU. These tests check how they are cut, and say nothing about TensorRT."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from support.jobs import PRETEND_GPU, fake_module, fake_trtexec, installed, onnx_model
from trtrepro.core.job import Job, Model, Target, Tensor, Toolchain
from trtrepro.core.manifest import Limits
from trtrepro.core.observation import Outcome, same_outcome
from trtrepro.runner.drivers import python_api
from trtrepro.runner.feed import Fed
from trtrepro.runner.observe import observe
from trtrepro.runner.trace import Buffer
from trtrepro.workflows.bundle import script
from trtrepro.workflows.bundle.bundling import replay
from trtrepro.workflows.bundle.payload import Data, Expected, write_data
from trtrepro.workflows.bundle.privacy import own_words
from trtrepro.workflows.bundle.redact.vocabulary import WORD, onnx_words

MORE_FLAGS = (
    *("--precisionConstraints=obey", "--layerPrecisions=*:fp32", "--layerOutputTypes=*:fp32", "--calib=./p.bin"),
    *("--inputIOFormats=int8:chw", "--outputIOFormats=fp16:chw2", "--useDLACore=0", "--layerDeviceTypes=*:GPU"),
    *("--timingCacheFile=./p.bin", "--plugins=./p.py", "--setPluginsToSerialize=./p.so", "--stripWeights", "--vc"),
)
WAYS = [
    *(("trt", (major, minor), "python", "onnx") for major, minor in ((7, 0), (8, 2), (8, 6), (10, 3), (11, 1))),
    ("trt", (10, 3), "python", "network"),
    *(("trt", version, "python", "onnx", MORE_FLAGS) for version in ((8, 6), (10, 3))),
    ("rtx", (1, 7), "python", "onnx"),
    ("rtx", (1, 6), "python", "onnx", ("--specializeStrategyDS=eager",)),
    ("trt", (8, 6), "trtexec", "onnx"),
    ("ort", (1, 2), "ort-trt", "onnx"),
    ("ort", (1, 32), "ort-rtx", "onnx"),
    ("torchtrt", (1, 2), "torchtrt-ts", "torch"),
    ("torchtrt", (2, 9), "torchtrt-dynamo", "torch"),
]
FLAGS = ("--fp16", "--int8", "--plugins=./p.so", "--minShapes=x:1x4", "--optShapes=x:2x4", "--maxShapes=x:8x4")


def job_of(folder, product, version, driver, kind, more=()):
    model = Model(path=folder, sha256="", identity="", kind=kind, inputs=(Tensor("x", "float32", (None, 4)),))
    toolchain = Toolchain(product=product, version=version, python=sys.executable, executable=str(folder / "trtexec"))
    target = Target(name="gpu", sm=86, gpus=("GPU-0",))
    return Job(model=model, toolchain=toolchain, target=target, driver=driver, folder=folder, flags=FLAGS + more)


def script_of(folder, way, stage, status):
    expected = {"y": Expected("expected/0.bin", (2,), 0.1, 0.1)} if status == "mismatch" else {}
    data = Data(Fed((Buffer("x", "float32", (2, 4), "inputs/0.bin"),)), expected)
    return script.script_for(job_of(folder, *way), Outcome(stage=stage, status=status), data)


@pytest.mark.parametrize("way", WAYS, ids=lambda way: str(way[:4]))
@pytest.mark.parametrize(("stage", "status"), [("build", "fallback"), ("run", "error"), ("compare", "mismatch")])
def test_every_script_is_old_python_and_defines_what_it_uses(tmp_path, monkeypatch, way, stage, status):
    monkeypatch.setattr(python_api, "_statements", lambda *_: ["config.set_flag(trt.BuilderFlag.INT8)"])
    text = script_of(tmp_path, way, stage, status)
    nodes = list(ast.walk(ast.parse(text, feature_version=(3, 6))))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.id for node in names if isinstance(node.ctx, ast.Store)} | {
        "__file__",
        *dir(sys.modules["builtins"]),
    }
    defined |= {getattr(node, field, None) for node in nodes for field in ("name", "asname", "arg")}
    assert {node.id for node in names} <= defined
    assert "8x4" in text or "(8, 4)" in text or way[1] == (1, 2)
    assert set(WORD.findall(text.lower())) - own_words() - onnx_words() == set()


# What the script uses of TensorRT beyond the runner, and host memory in place of the CUDA driver.
MORE_OF_THE_FAKE = """
Logger.VERBOSE, DataType.itemsize = 0, WIDTH
def OnnxParser(network, logger):
    return SimpleNamespace(parse=bool, parse_from_file=os.path.exists, num_errors=0)
class Driver(HostMemory):
    def __getattr__(self, name):
        return lambda *arguments: 0
    def cuMemAlloc_v2(self, address, size):
        address._obj.value = self.allocate(size.value)
    def cuMemcpyHtoD_v2(self, address, data, size):
        ctypes.memmove(address.value, data, size.value)
    def cuMemcpyDtoH_v2(self, memory, address, size):
        ctypes.memmove(memory, address.value, size.value)
ctypes.CDLL = lambda name: Driver()
"""


@pytest.fixture
def both(tmp_path, monkeypatch):
    """What the runner sees, once the script has been seen to give the same."""
    monkeypatch.setattr(python_api, "_statements", lambda *_: [])
    (folder := tmp_path / "bundle").mkdir()

    def run(toolchain, driver, graph="(float[N] x) => (float[N] y) { y = Neg(x) }", flags=()):
        model = onnx_model(tmp_path, graph)
        job = Job(model=model, toolchain=toolchain, target=PRETEND_GPU, driver=driver, folder=tmp_path)
        seen = observe(job := replace(job, flags=("--optShapes=x:5", *flags)))
        shutil.copy(model.path, folder / "model.onnx")
        (folder / "repro.py").write_text(script.script_for(job, seen, write_data(job, seen, folder)))
        again = replay(job, folder)
        assert same_outcome(again, seen), again.log
        run.logs = seen.log, again.log
        return str(seen)

    return run


@pytest.mark.parametrize(
    ("plan", "outcome"),
    [
        ({"version": "7.0.0"}, "compare:mismatch (output values differ)"),
        ({"version": "8.2.1"}, "compare:mismatch (output values differ)"),
        ({"version": "11.1.0"}, "compare:mismatch (output values differ)"),
        ({"version": "10.3.0", "drops": 2}, "compare:mismatch (output shape differs)"),
        ({"version": "10.3.0", "run_error": ""}, "run:error (execute_async_v3 failed)"),
    ],
)
def test_the_python_script_runs_the_engine(both, tmp_path, plan, outcome):
    toolchain = fake_module(tmp_path, "trt", "tensorrt", **plan)
    (tmp_path / "fake/device_memory.py").touch()
    with (tmp_path / "fake/tensorrt.py").open("a") as fake:
        fake.write(MORE_OF_THE_FAKE)
    assert both(toolchain, "python") == outcome


@pytest.mark.skipif(os.name == "nt", reason="the fake tool is a script")
@pytest.mark.parametrize(
    ("plan", "outcome"),
    [
        ({"log": "[I] Start parsing network model", "segfault": True}, "parse:crash (SIGSEGV)"),
        ({}, "compare:mismatch (output values differ)"),
    ],
)
def test_the_trtexec_script_ends_as_the_tool_does(both, tmp_path, plan, outcome):
    assert both(fake_trtexec(tmp_path, version="8.6.1", **plan), "trtexec") == outcome


@pytest.mark.skipif(os.name == "nt", reason="the fake tool is a script")
def test_the_trtexec_script_keeps_its_inputs_whatever_the_duration(both, tmp_path):
    assert both(fake_trtexec(tmp_path, version="8.6.1"), "trtexec", flags=["--duration=3"]).startswith("compare:")
    text = (tmp_path / "bundle/repro.py").read_text()
    assert (re.findall(r"--duration=\d", text), "--loadInputs" in text) == (["--duration=3"], True)


@pytest.mark.parametrize(
    ("plan", "outcome"),
    [
        ({"placement": {"Neg": "CPUExecutionProvider"}}, "build:fallback (nodes ran outside the provider)"),
        ({"placement": {}, "run_error": "TensorRT EP Failed to Build Engine."}, "build:error"),
    ],
)
def test_the_onnx_runtime_script_fails_at_the_drivers_stage(both, tmp_path, plan, outcome):
    provider = "TensorrtExecutionProvider"
    fake = fake_module(tmp_path, "ort", "sitecustomize", version="1.32.0", provider=provider, **plan)
    toolchain = replace(installed("ort", "onnxruntime", providers=(provider,)), environment=fake.environment)
    assert both(toolchain, "ort-trt").startswith(outcome)


@pytest.mark.skipif(os.name == "nt", reason="the fake tool is a script")
def test_the_trtexec_script_fails_where_the_tool_says_passed_after_a_failed_inference(both, tmp_path):
    toolchain = fake_trtexec(tmp_path, version="7.2.1", log="[E] [TRT] engine.cpp (725) - Cuda Error in enqueue: 700")
    assert both(toolchain, "trtexec").startswith("run:error")
    argv = [sys.executable, tmp_path / "bundle/repro.py", toolchain.executable]
    done = subprocess.run(argv, env=os.environ | toolchain.environment, capture_output=True, text=True, check=False)
    assert (done.returncode, "&&&& PASSED" in done.stdout) == (1, True)


def test_the_script_of_a_hang_names_the_limit_and_promises_no_exit_status(tmp_path):
    job = replace(job_of(tmp_path, "trt", (8, 6), "trtexec", "onnx"), limits=Limits(seconds=90))
    opening = script.script_for(job, Outcome(stage="build", status="timeout"), Data(Fed(), {})).split('"""')[1]
    assert ("after 90 s" in opening, "exit status" in opening) == (True, False)


def test_the_script_pins_layers_and_calibrates_as_the_driver_does(both, tmp_path):
    plan = {"version": "10.3.0", "layers": {"/a/Pow": "FLOAT"}, "build_error": "[TRT] [E] the true cause"}
    toolchain = fake_module(tmp_path, "trt", "tensorrt", **plan)
    (tmp_path / "fake/device_memory.py").touch()
    with (tmp_path / "fake/tensorrt.py").open("a") as fake:
        fake.write(MORE_OF_THE_FAKE)
    for folder in (tmp_path, tmp_path / "bundle"):
        (folder / "scales.cache").write_text("TRT-100300-MinMaxCalibration\n")
    flags = ("--int8", "--calib=scales.cache", "--precisionConstraints=obey", "--layerPrecisions=*/Pow:fp32")
    assert both(toolchain, "python", flags=flags) == "build:error (the true cause)"
    assert all("/a/Pow precision FLOAT" in log and "calibrator MinMax" in log for log in both.logs)
