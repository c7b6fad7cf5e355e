"""A real file system with no room left. Mounting one needs root."""

import contextlib
import shutil
import subprocess

import pytest

from support.suite import CRASH, expect, json_lines, run_pytest, write_case


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / ".disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, leaving=0):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


@pytest.mark.parametrize(("variable", "leaving"), [("TRTREPRO_HOME", 0), ("TRTREPRO_HOME", 8192), ("TMPDIR", 8192)])
def test_no_wrong_verdict_and_the_next_run_works(tmp_path, disk, monkeypatch, variable, leaving):
    write_case(tmp_path, "fine", extra=expect("ok"))
    write_case(tmp_path, "known", CRASH, expect("crash"))
    monkeypatch.setenv(variable, str(disk))
    fill(disk, leaving)

    done = run_pytest(tmp_path, "--results", "r.jsonl", "-s")
    verdicts = {(line["case"], line["verdict"]) for path in tmp_path.glob("r.jsonl") for line in json_lines(path)}
    right = {("fine", "passed"), ("known", "reproduced")}
    assert all(verdict == "blocked" for _, verdict in verdicts - right), done.stdout
    assert verdicts == right or (done.returncode != 0 and "No space left" in done.stdout), done.stdout

    (disk / "filler").unlink()
    assert "1 passed, 1 xfailed" in run_pytest(tmp_path).stdout


def test_results_that_cannot_be_written_fail_the_run(tmp_path, disk):
    for index in range(8):
        write_case(tmp_path, f"c{index}")
    fill(disk, leaving=4096)
    done = run_pytest(tmp_path, "--results", disk / "r.jsonl")
    assert done.returncode == 1
    assert "r.jsonl is incomplete" in done.stdout
    assert 0 < len(json_lines(disk / "r.jsonl")) < 8


def test_recorded_evidence_is_not_lost(disk, cli):
    observed = write_case(disk, "a") / "observed.jsonl"
    cli("record", "--cases", disk)
    before = observed.read_bytes()
    fill(disk)
    done = cli("record", "--cases", disk, "--target", "sm75")
    assert (done.returncode, observed.read_bytes()) == (3, before)
    assert "observed.jsonl: No space left" in done.stderr
