"""Known wrong results in check, gate and workaround, with no GPU. 1.5 computes OR rightly, and 1.6 does not."""

import json

import onnx
import pytest

from support.suite import shipped, write_models

OR = shipped("cast-or-wrong-result").replace("y = Or", "[mask] y = Or")
UPGRADE = ("gate", "--from", "rtx-1.5", "--to", "rtx-1.6")
WAIVER = 'format = 1\n[[waiver]]\ncase = "mine"\nreason = "r"\nexpires = 2999-01-01\nadvisory = "{}"\n'


@pytest.fixture(autouse=True)
def models(add_rtx, tmp_path):
    add_rtx("1.5", "1.6")
    write_models(tmp_path, mine=OR, mean=shipped("mean-fp16"), clip=shipped("clip-nan"))


def checked(cli, model, version):
    done = cli("check", f"{model}.onnxtxt", "--toolchain", f"rtx-{version}", "--json")
    return done.returncode, json.loads(done.stdout)["advisories"]


def test_check_names_the_node_the_case_and_the_evidence(cli):
    assert checked(cli, "mine", "1.5") == (0, [])
    code, (found,) = checked(cli, "mine", "1.6")
    assert (code, found["nodes"], found["operators"], found["known"]) == (1, ["mask"], ["Or"], ["cast-or-wrong-result"])
    assert (found["needs_inputs"], found["inherited"], "does not list" in found["evidence"]) == (False, False, True)
    assert "never run" in checked(cli, "mine", "1.7")[1][0]["evidence"]


def test_one_that_needs_special_inputs_changes_no_exit_code(cli):
    code, (found,) = checked(cli, "clip", "1.6")
    assert (code, found["needs_inputs"]) == (0, True)


def test_a_gate_is_not_known_for_one_that_the_new_side_brings(cli, tmp_path):
    done = cli(*UPGRADE, "mine.onnxtxt", "-o", "a.md")
    assert (done.returncode, "Or with a scalar true is wrong, at mask" in done.stdout) == (3, True)
    assert "Or with a scalar true is wrong" in (tmp_path / "a.md").read_text()
    for case, code in (("mean-fp16", 3), ("cast-or-wrong-result", 0)):
        (tmp_path / "w.toml").write_text(WAIVER.format(case))
        assert cli(*UPGRADE, "mine.onnxtxt", "--waivers", "w.toml").returncode == code


@pytest.mark.parametrize(("tags", "code"), [(["corpus", "arch-mine"], 3), (["arch-mine"], 0), (["corpus"], 0)])
def test_of_all_cases_only_an_architecture_is_gated_like_a_users_model(cli, tmp_path, tags, code):
    (folder := tmp_path / "zoo" / "mine").mkdir(parents=True)
    (folder / "model.onnxtxt").write_text(OR)
    (folder / "case.toml").write_text(f'format = 1\ntitle = "t"\ntags = {tags}\nmodel.file = "model.onnxtxt"\n')
    assert cli(*UPGRADE, "zoo").returncode == code


def test_one_that_both_sides_have_is_named_and_does_not_block(cli):
    done = cli(*UPGRADE, "mean.onnxtxt", "clip.onnxtxt")
    assert (done.returncode, "Mean in half precision is wrong" in done.stdout) == (0, True)


@pytest.mark.parametrize("model", ["mine", "mean"])
def test_workaround_removes_it(cli, tmp_path, model):
    done = cli("workaround", f"{model}.onnxtxt", "--toolchain", "rtx-1.6", "-o", "fixed.onnx")
    assert done.returncode == 0, done.stdout + done.stderr
    onnx.checker.check_model(tmp_path / "fixed.onnx")
    assert cli("check", "fixed.onnx", "--toolchain", "rtx-1.6").returncode == 0


NESTED = """<ir_version: 10, opset_import: ["" : 20, "local" : 1]>
g (float16[2,8] x, bool c) => (float16[2,8] y) {
    a = local.Average(x, x)
    b = local.Average(a, x)
    [choice] y = If(c) <
        then_branch = t () => (float16[2,8] p) { p = Neg(b) },
        else_branch = e () => (float16[2,8] p) { p = Mean(x, b) }
    >
}
<domain: "local", opset_import: ["" : 20]> Average (a, b) => (r) { [mean] r = Mean(a, b) }
"""


def test_nodes_in_bodies_have_their_own_names_and_say_what_holds_them(cli, tmp_path):
    write_models(tmp_path, nested=NESTED)
    _, (found,) = checked(cli, "nested", "1.6")
    assert (found["nodes"], found["inside"]) == (["mean", "p"], ["Average", "choice"])


def test_a_small_constant_is_read_from_external_data(cli, tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 20]> g (bool[8] x) => (bool[8] y) { y = Or(x, yes) }'
    )
    model.graph.initializer.append(onnx.helper.make_tensor("yes", onnx.TensorProto.BOOL, [], b"\1", raw=True))
    onnx.save(model, tmp_path / "outside.onnx", save_as_external_data=True, size_threshold=0, location="outside.data")
    done = cli("check", "outside.onnx", "--toolchain", "rtx-1.6", "--json")
    assert [found["known"] for found in json.loads(done.stdout)["advisories"]] == [["cast-or-wrong-result"]]
