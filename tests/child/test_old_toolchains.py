"""The scripts of child/ against the oldest real toolchains that install without a GPU."""

import ast
import json
import os
import subprocess

import pytest
from filelock import FileLock

from support.jobs import PRETEND_GPU, cpu_job, fake_module, identity, onnx_model
from support.needs import program
from trtrepro.core.errors import Blocked
from trtrepro.core.job import Toolchain
from trtrepro.runner.observe import observe
from trtrepro.system.process import CHILD_FOLDER
from trtrepro.toolchains.install import ensure_toolchain

# The class of each variable through which the scripts use TensorRT.
CLASSES = {
    "builder": "Builder",
    "config": "IBuilderConfig",
    "context": "IExecutionContext",
    "engine": "ICudaEngine",
    "layer": "ILayer",
    "logger": "Logger",
    "network": "INetworkDefinition",
    "parser": "OnnxParser",
    "profile": "IOptimizationProfile",
    "registry": "IPluginRegistry",
    "runtime": "Runtime",
    "tensor": "ITensor",
}
MISSING = """
import functools, importlib, sys
trt = importlib.import_module(sys.argv[1])
for name in sys.argv[2:]:
    if functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), trt) is None:
        print(name)
"""


def names_used():
    names = set()
    for path in CHILD_FOLDER.glob("trt_*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute):
                owner, _, rest = ast.unparse(node).partition(".")
                if "(" not in rest and (owner == "trt" or owner in CLASSES):
                    names.add(rest if owner == "trt" else f"{CLASSES[owner]}.{rest}")
    return sorted(names)


def missing_from(toolchain, module):
    argv = [toolchain.python, "-c", MISSING, module, *names_used()]
    done = subprocess.run(argv, capture_output=True, text=True, check=True, env=os.environ | toolchain.environment)
    return set(done.stdout.split())


@pytest.fixture(scope="module")
def classic(toolchain_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRTREPRO_HOME", str(toolchain_home / "classic"))
        return ensure_toolchain("trt-8.5.3.1")


@pytest.fixture(scope="module")
def ort_1_2(toolchain_home):
    """Through pip, since uv does not take Python 3.6."""
    folder, python = toolchain_home / "ort-1.2.0-cpu", program("python3.6")
    toolchain_home.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "onnxruntime").exists():
            install = ["-m", "pip", "install", "-q", "--no-deps", "--upgrade", f"--target={folder}"]
            subprocess.run([python, *install, "numpy==1.18.5", "onnxruntime==1.2.0"], check=True)
    providers, environment = ("CPUExecutionProvider",), {"PYTHONPATH": str(folder)}
    return Toolchain(product="ort", version=(1, 2, 0), python=python, providers=providers, environment=environment)


def test_every_script_compiles_as_python_3_6():
    code = "import sys\nfor path in sys.argv[1:]: compile(open(path, encoding='utf-8').read(), path, 'exec')"
    subprocess.run([program("python3.6"), "-c", code, *CHILD_FOLDER.glob("*.py")], check=True)


def test_the_python_api_driver_runs_on_python_3_6(tmp_path):
    toolchain = fake_module(tmp_path, "trt", "tensorrt", program("python3.6"), version="7.0.0")
    job = cpu_job(tmp_path, identity(tmp_path), toolchain=toolchain, target=PRETEND_GPU, driver="python")
    assert str(observe(job)) == "ok (run and compared)"


def test_onnx_runtime_1_2_runs_and_shows_where_nodes_ran(ort_1_2, tmp_path):
    model = onnx_model(tmp_path, "(float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }", opset=11)
    assert str(observe(cpu_job(tmp_path, model, toolchain=ort_1_2))) == "ok (run and compared)"
    placed = (
        "import ort_api, sys; from buffers import Buffer; options = ort_api.ort.SessionOptions();"
        "options.enable_profiling = True;"
        "session = ort_api._Session(sys.argv[1], options);"
        "ort_api.ort_tensors.bind(session, {'x': Buffer('x', 'float32', [1, 3], bytes(12))})();"
        "print(ort_api._profiled(session))"
    )
    search = os.pathsep.join([str(CHILD_FOLDER), ort_1_2.environment["PYTHONPATH"]])
    argv = [ort_1_2.python, "-B", "-c", placed, model.path]
    done = subprocess.run(argv, cwd=tmp_path, env=os.environ | {"PYTHONPATH": search}, capture_output=True, text=True)
    assert done.stdout == "[('CPUExecutionProvider', 'Relu')]\n", done.stderr


def test_names_that_8_5_lacks_are_only_those_of_other_releases(classic):
    assert len(names_used()) > 80
    assert missing_from(classic, "tensorrt") == {
        *("ComputeCapability", "IBuilderConfig.num_compute_capabilities", "IBuilderConfig.set_compute_capability"),
        *("OnnxParserFlag", "OnnxParserFlag.NATIVE_INSTANCENORM", "OnnxParser.set_flag", "OnnxParserRefitter"),
        *("IBuilderConfig.plugins_to_serialize", "ICudaEngine.get_aliased_input_tensor"),
        *("IPluginRegistry.load_library", "Runtime.engine_host_code_allowed"),
        *("DynamicShapesKernelSpecializationStrategy", "ICudaEngine.create_runtime_config"),
    }


def test_rtx_has_the_names_that_running_by_name_needs(rtx):
    needed = {
        name for name in names_used() if name.startswith(("IExecutionContext", "ICudaEngine", "Runtime", "Tensor"))
    }
    lacking = needed & missing_from(rtx("1.7"), "tensorrt_rtx")
    assert {name for name in lacking if "binding" not in name} == {
        "IExecutionContext.execute",
        "IExecutionContext.set_shape_input",
    }


def test_8_5_without_a_gpu_is_never_a_finding(classic, tmp_path, cli):
    model = identity(tmp_path)
    with pytest.raises(Blocked, match="CUDA initialization failure"):
        observe(cpu_job(tmp_path, model, toolchain=classic, target=PRETEND_GPU, driver="python"))
    assert cli("toolchains", "add", classic.python).returncode == 0
    done = cli("try", "model.onnxtxt", "--toolchain", "trt-8.5", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "unsupported")


CALIBRATE = """
import sys, types, trt_module
trt_module.select("tensorrt")
import trt_int8, trt_options
config, job = types.SimpleNamespace(), {"calibration": sys.argv[1], "int8_io": False}
calibrator = trt_int8.calibrate(None, [], config, job, None)
print(calibrator.get_algorithm(), calibrator.read_calibration_cache()[:3])
print(trt_options._enumerated("PreviewFeature", "fasterDynamicShapes0805"))
print(trt_options._enumerated("TacticSource", "cublasLt"))
"""


def test_8_5_takes_our_calibrator_and_has_the_members_that_trtexecs_words_name(classic, tmp_path):
    (cache := tmp_path / "scales.cache").write_text("TRT-8503-MinMaxCalibration\nx: 3c010204\n")
    argv, env = [classic.python, "-B", "-c", CALIBRATE, cache], os.environ | classic.environment
    done = subprocess.run(argv, cwd=CHILD_FOLDER, env=env, capture_output=True, text=True)
    assert done.stdout.split() == [
        *("CalibrationAlgoType.MINMAX_CALIBRATION", "b'TRT'"),
        *("PreviewFeature.FASTER_DYNAMIC_SHAPES_0805", "TacticSource.CUBLAS_LT"),
    ], done.stderr
