from functools import partial

import numpy as np
import pytest

from support.jobs import cpu_job
from support.rewrites import draft_of, write
from support.rewrites import rewritten as by_rule
from trtrepro.core.manifest import Input, Run
from trtrepro.models.onnx_file import model_from_file
from trtrepro.runner.expectation import measured
from trtrepro.workflows.workaround.equivalence import Equivalence
from trtrepro.workflows.workaround.goal import Goal

PROFILE = ("--minShapes=x:1", "--optShapes=x:4", "--maxShapes=x:9")


def equivalence_of(job, thorough):
    goal = Goal(job, None, job.folder, lambda *_: [])
    return goal, Equivalence(goal.original, partial(goal.job_for, job=goal.job), thorough=thorough)


def check(folder, original, rewritten, flags=PROFILE, lowers=False, thorough=True, **run):
    head = "(float[N] x) => (float[?] y)"
    job = cpu_job(folder, model_from_file(write(folder, f"{head} {original}")), flags=flags, run=Run(**run))
    goal, equivalence = equivalence_of(job, thorough)
    return equivalence.check(draft_of(f"{head} {rewritten}", flags=goal.job.flags), lowers=lowers)


def test_the_same_function_is_run_at_every_bound(tmp_path):
    found = check(tmp_path, "{ y = Add(x, x) }", "<float two = {2}> { y = Mul(x, two) }")
    assert found.result == "same"
    assert "at x:4; x:1; x:9; x:2" in found.detail


@pytest.mark.parametrize(("kept", "flags", "place"), [(8, PROFILE, "x:9"), (4, (), "x:5")])
def test_a_difference_at_a_larger_shape_is_found(tmp_path, kept, flags, place):
    cut = f"<int64[1] a = {{0}}, int64[1] b = {{{kept}}}> {{ y = Slice(x, a, b) }}"
    found = check(tmp_path, "{ y = Identity(x) }", cut, flags=flags)
    assert (found.result, found.detail[:6]) == ("differs", f"at {place}")


def test_a_difference_between_the_points_of_the_profile_is_found(tmp_path):
    rest = "<int64 eight = {8}> { n = Size(x)\n r = Mod(n, eight)\n f = Cast <to = 1> (r)\n y = Add(x, f) }"
    flags = "--minShapes=x:8", "--optShapes=x:64", "--maxShapes=x:128"
    found = check(tmp_path, rest, "{ y = Identity(x) }", flags)
    assert (found.result, found.detail[:6]) == ("differs", "at x:9")


def test_a_difference_outside_the_usual_range_is_found(tmp_path):
    clipped = "<float low = {-1}, float high = {1}> { y = Clip(x, low, high) }"
    assert check(tmp_path, "{ y = Identity(x) }", clipped, flags=("--optShapes=x:20",)).result == "differs"


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("{ y = local.Unknown(x) }", "the original: ONNX Runtime cannot run"),
        ("{ zero = Sub(x, x)\n y = Div(zero, zero) }", "not finite in every run"),
    ],
)
def test_no_evidence_is_not_agreement(tmp_path, body, why):
    found = check(tmp_path, body, body, flags=("--optShapes=x:2",))
    assert found.result == "unchecked"
    assert why in found.detail


@pytest.mark.parametrize(("factor", "how"), [(2, "bit for bit"), (2.0000003, "(off by at most")])
def test_equal_outputs_are_told_from_close_ones(tmp_path, factor, how):
    assert how in check(tmp_path, "{ y = Add(x, x) }", f"<float k = {{{factor}}}> {{ y = Mul(x, k) }}").detail


HALVED = "{ h = Cast <to = 10> (x)\n s = Sin(h)\n y = Cast <to = 1> (s) }"


def test_a_lower_precision_is_judged_by_its_own_noise_and_says_so(tmp_path):
    found = check(tmp_path, "{ y = Sin(x) }", HALVED, lowers=True)
    assert (found.result, "no tolerance was given" in found.limits[0]) == ("same", True)
    assert check(tmp_path, "{ y = Tanh(x) }", HALVED, lowers=True).result == "differs"


@pytest.mark.parametrize(("atol", "result"), [(1e-2, "same"), (1e-6, "differs")])
def test_the_users_tolerance_decides(tmp_path, atol, result):
    found = check(tmp_path, "{ y = Sin(x) }", HALVED, lowers=True, atol=atol, rtol=0.0)
    assert (found.result, found.limits) == (result, ())


def test_the_users_inputs_decide(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3, 70000]))
    found = check(tmp_path, "{ y = Sin(x) }", HALVED, lowers=True, atol=1e-2, inputs={"x": Input(file="x.npy")})
    assert (found.result, "NaN" in found.detail) == ("differs", True)


def test_noise_can_be_measured_where_float16_would_overflow(tmp_path):
    graph = "(float[4] x) => (float[4] y) <float k = {1e6}> { large = Mul(x, k)\n y = Div(large, k) }"
    job, feed = cpu_job(tmp_path, model_from_file(write(tmp_path, graph))), {"x": np.float32([0.3, 0.7, 1.1, 1.9])}
    for overflow in (True, False):
        ((found,), _) = measured(job, [feed], "float16", tf32=False, overflow=overflow)
        assert np.isfinite(found.noise["y"].runs).all()
        assert (found.noise["y"].overflowed is not None) == overflow


def test_a_large_model_that_is_wrong_at_one_shape_is_not_passed_on_the_noise_of_another(tmp_path):
    wrong_past_eight = """<int64 nine = {9}> { h = Cast <to = 10> (x)\n s = Sin(h)\n f = Cast <to = 1> (s)
        n = Size(x)\n d = Div(n, nine)\n e = Cast <to = 1> (d)\n y = Add(f, e) }"""
    assert check(tmp_path, "{ y = Sin(x) }", HALVED, lowers=True, thorough=False).result == "same"
    found = check(tmp_path, "{ y = Sin(x) }", wrong_past_eight, lowers=True, thorough=False)
    assert (found.result, found.detail[:6]) == ("differs", "at x:9")


def without_padding(outputs, use):
    head = f"(float[4,3] x) => ({outputs}) <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] last = {{-1}}>"
    drop = "a = Abs(x)\n s = ReduceSum<keepdims=0>(a, one)\n f = NonZero(s)\n p = Transpose(f)\n rows = GatherND(x, p)"
    return f"{head} {{ {drop}\n {use} }}"


def check_rule(folder, graph, name, flags=()):
    job = cpu_job(folder, model_from_file(write(folder, graph, 18)), flags=flags)
    goal, equivalence = equivalence_of(job, thorough=False)
    return equivalence.check(by_rule(goal.original, name))


@pytest.mark.parametrize(
    ("use", "result"),
    [
        ("y = Identity(rows)", "differs"),
        ("y = ReduceMean(rows, zero)", "differs"),
        ("y = Gather(rows, last)", "differs"),
        ("y = Gather(rows, zero)", "same"),
    ],
)
def test_kept_rows_are_tried_on_a_batch_with_padding(tmp_path, use, result):
    found = check_rule(tmp_path, without_padding("float[?,3] y", use), "keep-dropped-rows")
    assert (found.result, found.limits) == (result, ())


def test_a_side_output_that_gains_the_kept_rows_is_named(tmp_path):
    graph = without_padding("float[1,3] y, float[?,3] rows", "y = Gather(rows, zero)")
    found = check_rule(tmp_path, graph, "keep-dropped-rows")
    assert (found.result, found.detail.endswith("Not compared: the added rows of rows")) == ("same", True)
    assert "the caller must cut" in found.limits[0]


def test_a_rewrite_that_swells_a_tensor_at_the_usual_shape_is_not_run(tmp_path):
    graph = "(float[1,N,1] x) => (float[1,N,2] y) { y = DFT(x) }"
    found = check_rule(tmp_path, graph, "DFT-as-MatMul", ("--optShapes=x:1x10000x1",))
    assert (found.result, "100,000,000 values" in found.detail) == ("unchecked", True)
