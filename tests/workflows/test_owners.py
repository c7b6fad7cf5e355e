"""Owners of real failures of TensorRT-RTX 1.7."""

import pytest

from support.jobs import SM86
from support.logs import error
from trtrepro.core.errors import Blocked, Unsupported
from trtrepro.core.job import Job, Target
from trtrepro.core.observation import Deviation, Observation
from trtrepro.models.onnx_file import model_from_file
from trtrepro.runner.observe import observe
from trtrepro.workflows.owners import by_own_words, owner_of, owner_of_gap
from trtrepro.workflows.trials.soundness import Soundness

STALE_CAST = (
    """(float[4] x) => (float[4] y) { h = Cast <to = 10> (x)  old = Cast <to = 1> (h)  [scale] y = Mul(old, h) }"""
)
BAKED_BATCH = (
    """(float[N,6] x) => (float[?,2,3] y) <int64[3] to = {1, 2, 3}> { r = Relu(x)  [split] y = Reshape(r, to) }"""
)
TOP_K = "(float[8400] x) => (float[5000] y) <int64[1] k = {5000}> { y, at = TopK(x, k) }"
TWO_INPUTS = "(float[N] a, float[N] b) => (float[N] y) { y = Add(a, b) }"
CONTRIB = "(float[3,3] x) => (float[3,3] y) { y = com.microsoft.Inverse(x) }"
CRASH = "(float16[1,2,16,32] x) => (float16[1,2,16,32] y) { y = Attention(x, x, x) }"
INDEXED = """(float[1] x, int64[64] i) => (float[64] y, int64[1,?] at) { y = Gather(x, i)  at = NonZero(y) }"""


@pytest.fixture
def owner(tmp_path, rtx):
    def find(graph, *flags, target=SM86):
        path = tmp_path / "model.onnxtxt"
        path.write_text(f'<ir_version: 10, opset_import: ["" : 23, "my" : 1, "com.microsoft" : 1]> g {graph}')
        place = {"toolchain": rtx("1.7"), "target": target, "driver": "python", "folder": tmp_path}
        job = Job(model=model_from_file(path), flags=flags, **place)
        seen = observe(job)
        assert seen.failed
        return owner_of(job, seen)

    return find


@pytest.mark.parametrize(
    ("graph", "flags", "expected", "said"),
    [
        (STALE_CAST, (), "model", "onnx.checker rejects"),
        (BAKED_BATCH, ("--minShapes=x:1x6", "--optShapes=x:4x6"), "model", ":4x6"),
        (TWO_INPUTS, ("--optShapes=a:3,b:5",), "flags", "the dimension N"),
        ("(float[4] x) => (float[4] y) { y = my.Foo(x) }", (), "flags", "no plugin"),
        ("(float[4] x) => (float[4] y) { y = Foo_TRT(x) }", (), "flags", "no plugin"),
        (CONTRIB, (), "limit", "ONNX Runtime runs it"),
        (TOP_K, ("--noTF32",), "limit", "ONNX Runtime runs it"),
        (INDEXED, (), "limit", "refuses"),
        (CRASH, (), "compiler", "crash"),
    ],
)
def test_owners(owner, graph, flags, expected, said):
    found = owner(graph, *flags)
    assert found.owner == expected
    assert said in found.reason


def test_the_export_is_to_be_mended_at_the_users_own_name(owner):
    assert "at scale" in owner(STALE_CAST).mend


def test_an_operator_that_onnx_runtime_lacks_elsewhere_says_nothing_about_the_failing_part(owner):
    graph = "(bfloat16[4,4] x) => (bfloat16[4,4] y) { t = Tanh(x)  y = MatMul(t, x) }"
    assert owner(graph, target=Target(name="sm75", sm=75)).owner == "limit"


@pytest.mark.parametrize(
    ("stage", "status", "signature", "expected"),
    [
        ("build", "error", "CHECK(0) failed in host_instr.cpp", "compiler"),
        ("build", "error", "CHECK(must_be_unsupported()) failed in pass.cpp", "compiler"),
        ("build", "error", "CHECK(false) failed: Strided & Dilated Deconv are currently not supported", "limit"),
        ("parse", "error", "Assertion isDefined(it.second) failed: value should have been set", "compiler"),
        ("build", "error", "an IIfConditionalOutputLayer cannot be used to compute a shape tensor", "limit"),
        ("build", "crash", "Unsupported operator [Foo]", "compiler"),
        ("run", "error", "CUDA error: an illegal memory access was encountered", "compiler"),
        ("compare", "mismatch", "values differ", "compiler"),
        ("build", "fallback", "nodes ran outside the provider", "limit"),
    ],
)
def test_the_compilers_own_words(stage, status, signature, expected):
    assert by_own_words(Observation(stage=stage, status=status, signature=signature), Soundness()).owner == expected


@pytest.mark.parametrize(("overflows", "expected"), [([True], "model"), ([True, False], "compiler")])
def test_a_wrong_result_that_the_models_own_overflow_explains_is_not_the_compilers(overflows, expected):
    deviations = tuple(Deviation(output="y", wrong=1, total=2, overflow=each) for each in overflows)
    seen = Observation(stage="compare", status="mismatch", signature="output values differ", deviations=deviations)
    assert by_own_words(seen, Soundness()).owner == expected


def test_a_job_that_showed_nothing_is_the_machines_or_the_flags():
    no_driver = "[E] Error Code 1: Cuda Runtime (CUDA driver version is insufficient for CUDA runtime version)"
    assert owner_of_gap(Blocked("out of memory")) == "machine"
    assert owner_of_gap(Unsupported("needs a GPU", log=no_driver)) == "machine"
    assert owner_of_gap(Unsupported("the plugin library cannot be loaded")) == "flags"


@pytest.mark.parametrize(
    ("message", "expected"),
    [("fp16 is not configured in the builder", "flags"), ("the graph could not be scheduled", "compiler")],
)
def test_a_wrong_call_of_the_api_is_not_for_the_vendor(tmp_path, rtx, message, expected):
    path = tmp_path / "model.onnxtxt"
    path.write_text('<ir_version: 10, opset_import: ["" : 23]> g (float[4] x) => (float[4] y) { y = Relu(x) }')
    job = Job(model=model_from_file(path), toolchain=rtx("1.7"), target=SM86, driver="python", folder=tmp_path)
    seen = Observation(stage="build", status="error", signature=message, cause=message, log=error(message))
    assert owner_of(job, seen).owner == expected
