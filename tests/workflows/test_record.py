import pytest

from support.suite import CRASH, NEEDS_GPU, PARSE_ERROR, RELU, json_lines, run_pytest, write_case


def test_recorded_evidence_is_stable_and_shows_what_a_new_release_broke(cli, add_rtx, tmp_path):
    add_rtx("1.5", "1.6")
    folder = write_case(tmp_path / "cases", "a", CRASH, "# typed by a person\n")
    typed, observed = (folder / "case.toml").read_bytes(), folder / "observed.jsonl"

    assert cli("record", "--toolchain", "rtx-1.6").returncode == 0
    first = observed.read_text()
    assert "inherited from what was observed on rtx-1.6" in run_pytest(tmp_path, "--toolchain", "rtx-1.7").stdout

    cli("record", "--toolchain", "rtx-1.7", "--toolchain", "rtx-1.5")
    assert [(line["toolchain"][:7], line["status"]) for line in json_lines(observed)] == [
        ("rtx-1.5", "ok"),
        ("rtx-1.6", "ok"),
        ("rtx-1.7", "crash"),
    ]
    assert first in observed.read_text()
    assert "3 cells observed, 0 new or changed" in cli("record").stdout
    assert (folder / "case.toml").read_bytes() == typed
    assert run_pytest(tmp_path, "--strict-matrix").returncode == 0

    write_case(tmp_path / "cases", "a", PARSE_ERROR)
    stale = run_pytest(tmp_path, "--toolchain", "rtx-1.7").stdout
    assert "1 untriaged" in stale
    assert "stale" in stale


def test_faults_of_the_machine_are_not_recorded(cli, tmp_path):
    write_case(tmp_path / "cases", "gpu", NEEDS_GPU)
    write_case(tmp_path / "cases", "broken", "not a model")
    done = cli("record")
    assert done.returncode == 3
    assert "not recorded, blocked: broken" in done.stdout
    assert not list(tmp_path.rglob("observed.jsonl"))


def test_a_run_that_was_only_partly_compared_is_not_recorded_as_right(cli, tmp_path):
    graph = "g (float[3] x) => (float[3] y, float[3] z) { y = Relu(x)\n z = RandomUniformLike(x) }"
    partly = write_case(tmp_path / "cases", "partly", f'<ir_version: 10, opset_import: ["" : 18]>\n{graph}')
    wholly = write_case(tmp_path / "cases", "wholly", RELU)
    assert cli("record", "--driver", "ort-cpu").returncode == 0
    assert [json_lines(each / "observed.jsonl")[0].get("partly") for each in (partly, wholly)] == [True, None]
    assert "runs, partly compared" in cli("list", "partly").stdout
    assert "2 passed" in run_pytest(tmp_path, "--driver", "ort-cpu", "--strict-matrix").stdout


def test_a_damaged_file_is_reported_and_left_alone(cli, tmp_path):
    observed = write_case(tmp_path / "cases", "a") / "observed.jsonl"
    observed.write_text('{"format": 3}\n')
    done = cli("record")
    assert (done.returncode, observed.read_text()) == (2, '{"format": 3}\n')
    assert "observed.jsonl: line 1: format 3 is newer" in done.stderr


def test_a_results_file_can_be_recorded(cli, tmp_path):
    folder = write_case(tmp_path / "cases", "a", CRASH)
    run_pytest(tmp_path, "--results", "r.jsonl")
    assert "holds no result" in cli("record", "--from", "r.jsonl", "--toolchain", "rtx-1.6").stderr
    assert cli("record", "--from", "r.jsonl", "--toolchain", "rtx-1.7", "--target", "SM86").returncode == 0
    assert [line["signature"] for line in json_lines(folder / "observed.jsonl")] == ["SIGSEGV"]


@pytest.mark.parametrize(
    ("model", "extra"), [(RELU, ""), (CRASH, '[build]\nflags = "--noTF32"')], ids=["model", "flags"]
)
def test_an_old_run_does_not_replace_current_evidence(cli, tmp_path, model, extra):
    write_case(tmp_path / "cases", "a", CRASH)
    run_pytest(tmp_path, "--results", "old.jsonl")
    observed = write_case(tmp_path / "cases", "a", model, extra) / "observed.jsonl"
    cli("record")
    current = observed.read_text()
    done = cli("record", "--from", "old.jsonl")
    assert (done.returncode, observed.read_text()) == (3, current)
    assert "changed since that run" in done.stdout


def test_a_broken_manifest_does_not_stop_the_other_cases(cli, tmp_path):
    good = write_case(tmp_path / "cases", "good")
    write_case(tmp_path / "cases", "typo", extra="fiel = 1")
    done = cli("record")
    assert (done.returncode, len(json_lines(good / "observed.jsonl"))) == (3, 1)
    assert "did you mean `file`" in done.stdout
    assert cli("record", "-k", "good").returncode == 0


def test_evidence_never_goes_to_another_case_of_the_same_name(cli, tmp_path):
    done = cli("record", write_case(tmp_path / "x", "a", CRASH), write_case(tmp_path / "y", "a"))
    assert (done.returncode, list(tmp_path.rglob("observed.jsonl"))) == (2, [])
