"""Two hosts behind real sshd servers. Both have RTX 1.7, and `old` also has 1.6, so their collections differ."""

import os
from collections import Counter

import pytest

from support.fleet import STALLING_CONFTEST, Host
from support.processes import wait_until
from support.suite import CRASH, RELU, json_lines, run_pytest, start_pytest, write_case

pytestmark = pytest.mark.skipif(os.name == "nt", reason="starts sshd")
EACH = ("--dist=each", "--cases", "cases", "--results", "results.jsonl")


@pytest.fixture
def hosts(tmp_path):
    pair = [Host(tmp_path / "hosts" / name) for name in ("new", "old")]
    for host in pair:
        host.start()
    yield pair
    for host in pair:
        host.die()


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a project"
    write_case(folder / "cases", "a", CRASH)
    write_case(folder / "cases", "b", RELU, 'fidelity = "stand-in"\n')
    write_case(folder / "cases", "c")
    (folder / "conftest.py").write_text(STALLING_CONFTEST)
    return folder


def tally(project):
    return Counter((line["host"], line["status"] or line["verdict"]) for line in json_lines(project / "results.jsonl"))


def test_a_host_dies_and_the_run_is_resumed(hosts, project, cli, rtx):
    new, old = hosts
    assert cli("toolchains", "add", rtx("1.6").python, env={"TRTREPRO_HOME": old.home}).returncode == 0
    (old.home / "stall").write_text("b[")
    run = start_pytest(project, *EACH, new.tx(), old.tx())
    wait_until(lambda: (old.home / "stalled").exists() or run.poll() is not None)
    wait_until(lambda: tally(project)["old", "crash"] or run.poll() is not None)
    old.die()
    output, _ = run.communicate(timeout=300)

    assert run.returncode == 1, output
    assert "INTERNALERROR" not in output
    assert "replacing crashed worker" not in output
    assert "host old: 2 of 6 cells observed" in output
    finished = {("new", "crash"): 1, ("new", "ok"): 2, ("old", "crash"): 1}
    assert tally(project) == finished | {("old", "ok"): 1, ("old", "blocked"): 4}
    before = json_lines(project / "results.jsonl")
    lost = next(line for line in before if (line["case"], line["verdict"]) == ("b", "blocked"))
    assert "the host old was lost" in lost["reason"]
    assert "not known to show the reported failure" in lost["label"]
    assert "4 could not be tested" in cli("report", project / "results.jsonl", "-o", "report.md").stdout

    still_down = run_pytest(project, *EACH, "--resume", new.tx(), old.tx())
    assert still_down.returncode == 1
    assert "the host old ran nothing: ssh could not log in" in still_down.stdout

    old.start()
    resumed = run_pytest(project, *EACH, "--resume", old.tx(), new.tx())
    assert resumed.returncode == 0, resumed.stdout
    assert tally(project) == finished | {("old", "ok"): 5}
    after = json_lines(project / "results.jsonl")
    assert all(line in after for line in before if line["status"]), "finished cells are not built again"
    assert cli("report", project / "results.jsonl", "-o", "report.md").returncode == 0
    assert not (project / "_pytest").exists(), "nothing is copied to a host"


def test_a_host_that_falls_silent_is_given_up(hosts, project):
    """As when it loses power: no connection is closed."""
    host = hosts[0]
    (host.home / "stall").write_text("b[")
    run = start_pytest(project, *EACH, host.tx().replace("ssh=", "ssh=-oServerAliveInterval=3 "))
    wait_until(lambda: (host.home / "stalled").exists() or run.poll() is not None)
    host.freeze()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 1, output
    assert tally(project)["new", "blocked"] >= 2


def test_a_host_that_dies_while_collecting_does_not_stop_the_others(hosts, project):
    dying = "def pytest_collection():\n    if os.environ['TRTREPRO_HOME'].endswith('old/home'):\n        os._exit(1)\n"
    (project / "conftest.py").write_text(STALLING_CONFTEST + dying)
    assert run_pytest(project, *EACH, *(host.tx() for host in hosts)).returncode == 1
    assert tally(project) == {("new", "crash"): 1, ("new", "ok"): 2, ("old", "blocked"): 1}


def test_hosts_that_cannot_take_part_do_not_stop_the_others(hosts, project, tmp_path):
    new, old = hosts
    no_cases = old.tx(more=f"//chdir={tmp_path}/hosts//id=no-cases")
    no_python = old.tx(python=tmp_path / "absent", more="//id=no-python")
    done = run_pytest(project, *EACH, new.tx(), no_python, no_cases)
    assert done.returncode == 1, done.stdout
    reasons = {line["host"]: line["reason"] for line in json_lines(project / "results.jsonl")}
    assert "did not start there" in reasons["no-python"]
    assert "not found" in reasons["no-cases"]
    assert tally(project)["new", "ok"] == 2


def test_the_shipped_cases_run_over_ssh_from_any_folder(hosts, cli, tmp_path):
    done = cli("run", "--dist=each", hosts[0].tx(), "-k", "or-constant-cast", "--results", "results.jsonl")
    assert done.returncode == 0, done.stdout
    assert set(tally(tmp_path)) == {("new", "ok")}


def test_with_no_host_to_reach_the_run_says_so(hosts, project):
    hosts[0].die()
    done = run_pytest(project, *EACH, hosts[0].tx())
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "host new: ssh could not log in" in done.stdout
