"""Failing models on the real compiler: which fix is found, and that it claims no more than holds."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support.random_graphs import session_of
from support.rewrites import assert_same_outputs, write
from trtrepro.reports.workarounds import workaround_lines
from trtrepro.suite.selection import select_with
from trtrepro.workflows.failure import find_failure
from trtrepro.workflows.workaround.advisories import advised
from trtrepro.workflows.workaround.ranking import find_workarounds, is_advised

MODELS = Path(__file__).with_name("models")
ALL = ("sm75", "sm86", "sm120")


def profile(*points):
    return [f"--{end}Shapes={shapes}" for end, shapes in zip(("min", "opt", "max"), points, strict=False)]


def model(name):
    return onnx.parser.parse_model((MODELS / f"{name}.onnxtxt").read_text())


def wrong_at(operator, case):
    """A made-up advisory."""

    def find(graph, *_):
        nodes = [node.output[0] for node in graph.graph.node if node.op_type == operator]
        return [(case, nodes)] if nodes else []

    return find


@pytest.fixture
def search(tmp_path):
    """The answer, and the model that it saved."""

    def run(subject, flags=(), targets=(), advised=lambda *_: []):
        path, output = MODELS / f"{subject}.onnxtxt", tmp_path / "fixed.onnx"
        failure = find_failure(
            str(path if path.exists() else subject),
            flags=flags,
            toolchains=["rtx-1.7"],
            targets=targets,
            suspect=lambda job: is_advised(job, advised),
        )
        answer = find_workarounds(failure, output, select_with((), targets, ()), advised)
        return answer, onnx.load(output) if answer.written else None

    return run


def test_a_step_that_removes_only_some_of_the_refused_nodes_is_followed(search):
    answer, fixed = search("two-masks")
    assert (sorted(answer.written.steps), answer.written.limits) == (["masks-as-Where", "pick-by-count"], ())
    assert "NonZero" not in {node.op_type for node in fixed.graph.node}


def test_only_what_is_constant_over_the_whole_profile_is_folded(search):
    answer, fixed = search("pad-to-eight", profile("x:1x8x4", "x:1x64x4", "x:1x128x4"))
    assert (answer.written.steps, answer.written.limits) == (("fold-constants",), ())
    assert (session_of(fixed).run(None, {"x": np.ones((1, 9, 4), "float32")})[0] == 0.5625).all()


@pytest.mark.parametrize(
    ("name", "flags"), [("chunk-loop", ()), ("two-lengths", profile("a:1,b:1", "a:8,b:8", "a:64,b:64"))]
)
def test_a_rewrite_that_holds_at_some_shapes_says_so(search, name, flags):
    answer, _ = search(name, flags)
    assert answer.written.limits
    assert all(attempt.limits for attempt in answer.workarounds)


@pytest.mark.parametrize("name", ["unsorted", "function-default"])
def test_the_way_in_which_a_graph_is_written_hides_no_rewrite(search, name):
    answer, fixed = search(name)
    assert (answer.written.steps[-1], answer.written.compared) == ("split-TopK", True)
    onnx.checker.check_model(fixed)


def test_a_node_that_nothing_reads_is_dropped_and_no_other_is_changed(search):
    answer, _ = search("unused-node")
    assert answer.written.steps == ("drop-unused-nodes",)


def test_layer_statistics_are_stable_far_from_zero(search):
    answer, fixed = search("layernorm-statistics-outputs")
    original, (value,) = onnx.load(answer.failure.job.model.path), fixed.graph.input
    shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
    feed = {value.name: np.random.default_rng(0).normal(300, 1, shape).astype("float32")}
    for expected, actual in zip(*(session_of(each).run(None, feed) for each in (original, fixed)), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize(("name", "step"), [("topk-5000", "split-TopK"), ("masked-update", "masks-as-Where")])
def test_a_limit_is_passed_bit_for_bit(search, name, step):
    answer, fixed = search(name)
    assert (answer.written.steps, answer.written.limits) == ((step,), ())
    assert "bit for bit" in answer.written.detail
    assert_same_outputs(model(name), fixed, 0)


@pytest.mark.parametrize(
    ("name", "flags", "step"),
    [
        ("batch-baked-in", profile("input:1x3x640x640", "input:4x3x640x640"), "free-batch"),
        ("stale-cast", (), "retarget-casts"),
    ],
)
def test_a_mended_export_says_what_was_checked_instead(search, name, flags, step):
    answer, _ = search(name, flags)
    assert answer.written.steps == (step,)
    assert "ONNX Runtime cannot run the original at" in answer.written.detail
    assert answer.written.compared == bool(flags)  # the first runs at a batch of 1


@pytest.mark.parametrize(
    ("name", "points", "free"),
    [
        ("merged-decoder", [f"hidden:{shape},past:{shape}" for shape in ("1x1x8", "1x4x8", "2x16x8")], 2),
        ("squeeze-as-if", ["scores:1x1", "scores:4x1", "scores:8x4"], 1),
    ],
)
def test_one_dimension_is_pinned_before_all_of_them(search, name, points, free):
    answer, fixed = search(name, profile(*points))
    (step,), (limit,) = answer.written.steps, answer.written.limits
    assert limit.startswith(f"the dimension {step.removeprefix('pin-')} is always")
    names = {dim.dim_param for value in fixed.graph.input for dim in value.type.tensor_type.shape.dim}
    assert len(names - {""}) == free


def test_a_dimension_that_is_usually_larger_gives_up_only_the_size_of_one(search):
    answer, fixed = search("squeeze-as-if", profile("scores:1x1", "scores:4x3", "scores:8x4"))
    assert (answer.written.steps, answer.written.limits[0]) == (("start-at-two",), "the dimension width starts at 2")
    assert "--minShapes=scores:1x2" in answer.written.job.flags
    assert len(fixed.graph.output[0].type.tensor_type.shape.dim) == 2


def test_one_model_for_three_targets_lowers_only_the_node_that_needs_it(search, tmp_path):
    graph = """(float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] k = {2}, float[4,4] w = {WEIGHTS}> {
        c = Conv(x, k)\n r = Relu(c)\n y = MatMul(r, w) }""".replace("WEIGHTS", str(list(range(16)))[1:-1])
    answer, fixed = search(write(tmp_path, graph), targets=ALL)
    assert [target.name for target in answer.written.targets] == list(ALL)
    assert "only 1 of 2 nodes: MatMul" in answer.written.description
    assert [node.op_type for node in fixed.graph.node][:2] == ["Conv", "Relu"]
    assert "rounding noise of float16" in answer.written.limits[-1]


def test_dynamic_quantization_is_rewritten_to_the_end(search, tmp_path):
    graph = """(float[2,2] x) => (float[2,2] y) <int8[2,2] w = {1,-2,30,4}, int8 z = {3}> {
        q, s, p = DynamicQuantizeLinear(x)\n m = MatMulInteger(q, w, p, z)\n f = Cast <to = 1> (m)\n y = Mul(f, s) }"""
    answer, fixed = search(path := write(tmp_path, graph, 13))
    assert answer.written.steps == ("simulate-quantization",)
    assert_same_outputs(onnx.load(path), fixed)


def test_four_bit_weights_stay_packed_where_the_targets_allow(search):
    answer, fixed = search("four-bits", targets=ALL[1:])
    assert (answer.written.steps, answer.written.limits) == (("unpack-MatMulNBits",), ())
    assert onnx.TensorProto.INT4 in [tensor.data_type for tensor in fixed.graph.initializer]
    answer, _ = search("four-bits", targets=ALL)
    assert [target.name for target in answer.written.targets] == list(ALL)


def test_a_version_with_an_advisory_is_never_advised(search, add_rtx):
    add_rtx("1.6")
    answer, _ = search("matmul", targets=["sm75"], advised=advised)
    assert [attempt.kind for attempt in answer.workarounds] == ["rewrite"]
    assert any(line.startswith("Not advised: rtx-1.6") for line in workaround_lines(answer))


def test_the_nearest_version_that_works_is_advised(search, add_rtx):
    add_rtx("1.6")
    answer, _ = search("matmul", targets=["sm75"])
    assert [attempt.name[:7] for attempt in answer.workarounds if attempt.kind == "version"] == ["rtx-1.6"]


def test_an_advisory_is_removed_from_a_model_that_builds(search):
    answer, fixed = search("mean-fp16", advised=advised)
    assert (answer.written.steps, answer.is_complete(answer.written)) == (("mean-as-sum",), True)
    assert "Mean" not in [node.op_type for node in fixed.graph.node]


def test_an_advisory_that_nothing_removes_is_named_and_spoils_no_other_fix(search):
    answer, _ = search("masked-update", advised=wrong_at("Tanh", "bad-tanh"))
    assert (answer.written.steps, answer.is_complete(answer.written)) == (("masks-as-Where",), False)
    assert any(line.startswith("Not removed") and "bad-tanh" in line for line in workaround_lines(answer))


def test_each_blocker_of_the_documented_example_is_removed(search):
    answer, _ = search(Path(__file__).parents[3] / "docs/examples/detector.onnxtxt")
    assert answer.written.steps == ("retarget-casts", "split-TopK", "unalias")
