import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from support.jobs import PRETEND_GPU, SM86, fake_module, identity, onnx_model, script_model
from trtrepro.core.errors import Blocked, InputError, Unsupported
from trtrepro.core.job import Job
from trtrepro.core.manifest import Input, Output, Run
from trtrepro.runner.observe import observe

NETWORK = """
def define(trt, builder, config, args):
    network = builder.create_network(0)
    x = network.add_input("x", trt.float32, (-1, 4))
    {body}
    return network
"""
RELU = "network.mark_output(network.add_activation(x, trt.ActivationType.RELU).get_output(0))"
TWO_PROFILES = ("--profile=0", "--optShapes=x:1x4", "--profile=1", "--optShapes=x:8x4")


@pytest.fixture
def on_rtx(rtx, tmp_path):
    def build(model, version="1.7", **fields):
        return observe(
            Job(model=model, toolchain=rtx(version), target=SM86, driver="python", folder=tmp_path, **fields)
        )

    return build


@pytest.fixture
def on_fake(tmp_path):
    def build(plan, model=None, **fields):
        toolchain, model = fake_module(tmp_path, "trt", "tensorrt", **plan), model or identity(tmp_path)
        return observe(
            Job(model=model, toolchain=toolchain, target=PRETEND_GPU, driver="python", folder=tmp_path, **fields)
        )

    return build


@pytest.mark.parametrize("version", ["1.4", "1.7"])
def test_rtx_builds_and_says_what_it_did_not_honour(on_rtx, tmp_path, version):
    seen = on_rtx(identity(tmp_path), version, flags=("--fp16", "--unheardOf"))
    assert str(seen) == "ok (built, not run)"
    assert [note.split()[0] for note in seen.notes] == ["no", "--fp16", "--unheardOf"]


def test_a_build_loads_neither_numpy_nor_onnx(tmp_path, rtx):

    code = f"""
import sys
from pathlib import Path
from trtrepro.core.job import *
from trtrepro.runner.observe import observe
model = Model(path=Path({str(identity(tmp_path).path)!r}), sha256="", identity="")
toolchain = Toolchain(product="rtx", version={rtx("1.7").version}, python={rtx("1.7").python!r})
job = Job(model=model, toolchain=toolchain, target=Target(name="sm86", sm=86), driver="python", folder=Path())
print(observe(job).status, {{"numpy", "onnx"}} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "ok set()\n"


def test_an_input_file_gives_the_profile(on_rtx, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(6, np.float32))
    model = onnx_model(tmp_path, "(float[N] x) => (float[2, 3] y) <int64[2] s = {2, 3}> { y = Reshape(x, s) }")
    seen = on_rtx(model, run=Run(inputs={"x": Input(file="x.npy")}))
    assert (seen.status, seen.notes) == ("ok", ())


def test_a_network_script_builds_with_two_profiles(on_rtx, tmp_path):
    seen = on_rtx(script_model(tmp_path, "network", NETWORK.format(body=RELU)), flags=TWO_PROFILES)
    assert (seen.stage, seen.status, seen.notes) == ("build", "ok", ())


def test_a_build_that_returns_none_reports_the_logged_cause(on_rtx, tmp_path):
    seen = on_rtx(script_model(tmp_path, "network", NETWORK.format(body="pass")), flags=TWO_PROFILES)
    assert (seen.stage, seen.status) == ("build", "error")
    assert "at least one output" in seen.cause


def test_a_layer_that_the_compiler_refuses_is_its_error_not_the_scripts(on_rtx, tmp_path):
    body = 'network.add_input("x", trt.float32, (1,)).name'
    seen = on_rtx(script_model(tmp_path, "network", NETWORK.format(body=body)))
    assert (seen.stage, seen.status) == ("parse", "error")
    assert "NoneType" not in seen.cause


@pytest.mark.parametrize(
    ("body", "flags", "raised", "words"),
    [
        ("raise NotImplementedError('no such plugin')", (), Unsupported, "no such plugin"),
        ("raise ValueError('a slip')", (), Blocked, "script failed: ValueError: a slip"),
        ("raise SystemExit(0)", (), Blocked, "script failed: SystemExit"),
        ("return None", (), Blocked, "not a network"),
        (RELU, ("--optShapes=z:1x4",), InputError, "'z'"),
        (RELU, ("--plugins=libnowhere.so",), Unsupported, "libnowhere.so"),
    ],
)
def test_a_fault_of_the_case_is_no_compiler_failure(on_rtx, tmp_path, body, flags, raised, words):
    with pytest.raises(raised, match=words):
        on_rtx(script_model(tmp_path, "network", NETWORK.format(body=body)), flags=flags)


@pytest.mark.parametrize(
    ("version", "dtype", "workspace"),
    [
        ("6.0.1", "INT32", "workspace 67108864"),
        ("8.2.1", "INT32", "workspace 67108864"),
        ("8.6.1", "INT32", "pool 67108864"),
        ("11.1.0", "INT64", "pool 67108864"),
    ],
)
def test_each_generation_of_the_api_builds_runs_and_compares(on_fake, tmp_path, version, dtype, workspace):
    flags = ("--workspace=64", "--fp16", "--minShapes=x:1", "--optShapes=x:5", "--maxShapes=x:9")
    run = Run(inputs={"x": Input(range=(-1000, 1000))})
    seen = on_fake({"version": version, "dtype": dtype}, identity(tmp_path, "int64"), flags=flags, run=run)
    assert str(seen) == "ok (run and compared)"
    assert seen.latency_ms
    assert workspace in seen.log
    assert "profile x (1,) (5,) (9,)" in seen.log
    assert ("flag FP16" in seen.log) == (version != "11.1.0") == (not seen.notes)


def test_values_that_int32_cannot_hold_are_not_fed(on_fake, tmp_path):
    run = Run(inputs={"x": Input(values=(2**40, 1))})
    seen = on_fake({"version": "8.6.1", "dtype": "INT32"}, identity(tmp_path, "int64"), run=run)
    assert str(seen) == "ok (built, not run)"
    assert seen.notes == ("not run: the int64 values of x do not fit int32",)


def test_an_output_that_is_written_in_place_gets_the_memory_of_its_input(on_fake):
    seen = on_fake({"version": "10.13.0", "in_place": True}, flags=("--optShapes=x:5",))
    assert (seen.stage, seen.status) == ("compare", "ok")


def test_an_output_whose_size_depends_on_the_data(on_fake):
    seen = on_fake({"version": "10.3.0", "drops": 2}, flags=("--optShapes=x:5",))
    assert (seen.status, seen.cause) == ("mismatch", "output shape differs in 'y': [3], expected [5]")


@pytest.mark.parametrize(("stage", "version"), [("build", "7.2.3"), ("run", "10.3.0")])
def test_a_failure_has_its_stage_and_logged_cause(on_fake, stage, version):
    seen = on_fake({"version": version, f"{stage}_error": "[TensorRT] ERROR: the true cause"})
    assert (seen.stage, seen.status, seen.cause) == (stage, "error", "the true cause")


def test_an_implicit_batch_script_runs_against_stored_outputs(on_fake, tmp_path):
    np.save(tmp_path / "y.npy", np.array([1, 2, 3], np.float32))
    model = script_model(tmp_path, "network", "def define(trt, builder, *_):\n    return builder.create_network(0)")
    run = Run(inputs={"x": Input(values=(1, 2, 3))}, outputs={"y": Output(file="y.npy")})
    seen = on_fake({"version": "7.2.3", "shape": [3]}, model, run=run)
    assert str(seen) == "ok (run and compared)"
    assert "batch 1" in seen.log


def test_bindings_may_leave_out_the_build_number_that_trtexec_gives(tmp_path):
    toolchain = fake_module(tmp_path, "trt", "tensorrt", version="10.4.0")
    job = Job(model=identity(tmp_path), toolchain=toolchain, target=PRETEND_GPU, driver="python", folder=tmp_path)
    assert observe(replace(job, toolchain=replace(toolchain, version=(10, 4, 0, 26)))).status == "ok"
    with pytest.raises(Blocked, match=r"replaced by 10\.4\.0"):
        observe(replace(job, toolchain=replace(toolchain, version=(10, 4, 1, 26))))
