from support.suite import CRASH, NEEDS_GPU, PARSE_ERROR, json_lines, run_pytest, write_case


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


def test_a_damaged_file_is_reported_and_left_alone(cli, tmp_path):
    observed = write_case(tmp_path / "cases", "a") / "observed.jsonl"
    observed.write_text('{"format": 2}\n')
    done = cli("record")
    assert (done.returncode, observed.read_text()) == (2, '{"format": 2}\n')
    assert "observed.jsonl: line 1: format 2 is newer" in done.stderr


def test_a_results_file_can_be_recorded(cli, tmp_path):
    folder = write_case(tmp_path / "cases", "a", CRASH)
    run_pytest(tmp_path, "--results", "r.jsonl")
    assert cli("record", "--from", "r.jsonl").returncode == 0
    assert [line["signature"] for line in json_lines(folder / "observed.jsonl")] == ["SIGSEGV"]
