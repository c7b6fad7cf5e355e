import pytest
from msgspec.structs import replace

from support.jobs import cpu_job
from support.rewrites import write
from trtrepro.models.onnx_file import model_from_file
from trtrepro.workflows.workaround.equivalence import Equivalence

PROFILE = ("--minShapes=x:1", "--optShapes=x:4", "--maxShapes=x:9")


def check(folder, original, rewritten, dtype="float", flags=PROFILE):
    models = [
        model_from_file(write(folder, f"({dtype}[N] x) => ({dtype}[?] y) {body}", name=f"{number}.onnx"))
        for number, body in enumerate((original, rewritten))
    ]
    job = cpu_job(folder, models[0], flags=flags)
    return Equivalence(job).check(replace(job, model=models[1]), 1e-4)


def test_the_same_function_is_run_at_every_bound(tmp_path):
    found = check(tmp_path, "{ y = Add(x, x) }", "<float two = {2}> { y = Mul(x, two) }")
    assert found.result == "same"
    assert found.detail.startswith("5 runs")
    assert found.detail.endswith("x:1; x:4; x:9")


@pytest.mark.parametrize(("kept", "flags", "place"), [(8, PROFILE, "x:9"), (2, (), "x:3")])
def test_a_difference_at_a_larger_shape_is_found(tmp_path, kept, flags, place):
    cut = f"<int64[1] a = {{0}}, int64[1] b = {{{kept}}}> {{ y = Slice(x, a, b) }}"
    found = check(tmp_path, "{ y = Identity(x) }", cut, flags=flags)
    assert (found.result, found.detail[:6]) == ("differs", f"at {place}")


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


@pytest.mark.parametrize(("factor", "how"), [(2, "bit for bit"), (2.00002, "apart from rounding within 0.0001")])
def test_equal_outputs_are_told_from_close_ones(tmp_path, factor, how):
    assert how in check(tmp_path, "{ y = Add(x, x) }", f"<float k = {{{factor}}}> {{ y = Mul(x, k) }}").detail
