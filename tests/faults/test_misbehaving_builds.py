"""A network script runs inside the real compiler's process, so it can misbehave there in any way."""

import textwrap

import pytest

from support.processes import alive
from support.suite import expect, json_lines, run_pytest, write_case

SCRIPT = """
import ctypes, os, pathlib, subprocess, time
HERE = pathlib.Path(__file__).parent

def first_time():
    seen = (HERE / "seen").exists()
    (HERE / "seen").touch()
    return not seen

def define(trt, builder, config, args):
{}
    network = builder.create_network(0)
    x = network.add_input("x", trt.float32, (1, 4))
    network.mark_output(network.add_activation(x, trt.ActivationType.RELU).get_output(0))
    return network
"""


@pytest.fixture
def run(tmp_path):
    def run(code, extra="", *arguments):
        folder = tmp_path / "a"
        folder.mkdir()
        (folder / "network.py").write_text(SCRIPT.format(textwrap.indent(code, "    ")))
        (folder / "case.toml").write_text(f'format = 1\ntitle = "t"\n[model]\nnetwork = "network.py"\n{extra}')
        write_case(tmp_path, "b")
        run_pytest(tmp_path, "--results", "r.jsonl", *arguments)
        result, neighbour = json_lines(tmp_path / "r.jsonl")
        assert neighbour["verdict"] == "passed"
        return result

    return run


def test_an_abort_is_a_crash_with_its_stage(run):
    result = run("os.abort()")
    assert (result["stage"], result["status"], result["signal"]) == ("parse", "crash", "SIGABRT")


def test_a_silent_exit_is_not_ok(run):
    assert run("os._exit(0)")["status"] == "error"


def test_a_hang_is_a_timeout_once_confirmed(run):
    result = run("time.sleep(600)", "[limits]\nseconds = 2\n" + expect("ok"))
    assert (result["status"], result["verdict"], result["confirmed"]) == ("timeout", "regressed", True)


def test_a_timeout_that_does_not_repeat_changes_no_verdict(run):
    result = run("if first_time(): time.sleep(600)", "[limits]\nseconds = 3\n" + expect("ok"))
    assert result["verdict"] == "passed"
    assert "time limit" in result["notes"][0]


def test_a_regression_that_does_not_repeat_is_flaky(run):
    result = run("if first_time(): ctypes.string_at(0)", expect("ok"))
    assert (result["verdict"], result["fails"]) == ("flaky", True)


def test_flakiness_is_counted(run):
    assert run("if not first_time(): os.abort()", "", "--repeat", "4")["reason"].startswith("1 of 4 runs gave ok")


def test_taking_all_memory_is_no_compiler_failure(run):
    result = run("hoard = []\nwhile True: hoard.append(b'x' * 2**24); time.sleep(0.005)", "[limits]\nmemory_mb = 600\n")
    assert (result["verdict"], result["status"]) == ("blocked", None)
    assert "memory limit of 600 MB" in result["reason"]


def test_gigabytes_of_output_leave_a_bounded_log(run, home):
    assert run("for _ in range(2048): os.write(2, b'noise\\n' * 2**17 + b'x' * 2**18)")["verdict"] == "passed"
    assert sum(path.stat().st_size for path in home.rglob("*.log")) < 33 * 2**20


def test_grandchildren_are_killed(run, tmp_path):
    code = "(HERE / 'pid').write_text(str(subprocess.Popen(['sleep', '600'], start_new_session=True).pid))"
    assert run(code)["verdict"] == "passed"
    assert not alive(int((tmp_path / "a/pid").read_text()))
