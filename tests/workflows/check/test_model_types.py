"""A known wrong result whose pattern healthy architectures hold too."""

import json
import shutil

import pytest

from trtrepro.suite.cases import shipped_cases

CASE = "heads-joined-rows-mixed"


def project(folder, model_type, file="attention.onnxtxt"):
    shutil.copy(shipped_cases() / CASE / file, folder / "m.onnxtxt")
    (folder / "trtrepro.toml").write_text(
        f"format = 1\nmodels.m = {{ file = 'm.onnxtxt', model_type = '{model_type}' }}"
    )


@pytest.mark.parametrize(
    ("model_type", "file", "known"),
    [
        (" GPT-OSS", "attention.onnxtxt", [[CASE]]),
        ("gpt_oss", "one-sample.onnxtxt", []),
        ("mixtral", "attention.onnxtxt", []),  # 1.6 mended it
        ("llama", "attention.onnxtxt", []),
        ("", "attention.onnxtxt", []),
    ],
)
def test_check_warns_only_for_the_architectures_that_ran_wrongly(tmp_path, cli, rtx, model_type, file, known):
    project(tmp_path, model_type, file)
    done = cli("check", "--toolchain", rtx("1.7").id, "--json")
    assert [each["known"] for each in json.loads(done.stdout)["advisories"]] == known
    assert done.returncode == len(known)


def test_workaround_removes_it_with_no_gpu(tmp_path, cli, rtx):
    project(tmp_path, "gpt_oss")
    done = cli("workaround", "m", "--toolchain", rtx("1.7").id, "-o", "fixed.onnx", "--json")
    assert (done.returncode, json.loads(done.stdout)["workarounds"][0]["steps"]) == (0, ["copy-heads"])


def test_a_case_keeps_the_architecture_of_its_project_or_of_its_corpus_tag(tmp_path, cli, rtx):
    project(tmp_path, "gptoss")
    cli("new", "mine", "--model", "m.onnxtxt")
    assert cli("check", "cases/mine", "--toolchain", rtx("1.7").id).returncode == 1
    for tags, code in (("corpus", "arch-gpt_oss"), 1), (("arch-gpt_oss",), 0):
        manifest = f"format = 1\ntitle = 't'\ntags = {list(tags)}\nmodel.file = 'model.onnxtxt'"
        (tmp_path / "cases/mine/case.toml").write_text(manifest)
        assert cli("check", "cases/mine", "--toolchain", rtx("1.7").id).returncode == code
