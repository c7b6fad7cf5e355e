import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from support.processes import alive, wait_until
from trtrepro.core.errors import Blocked
from trtrepro.core.manifest import Limits
from trtrepro.system import process
from trtrepro.system.watch import KEPT_OUTPUT_BYTES


@pytest.fixture(params=["fork", "spawn"])
def run(request, monkeypatch, tmp_path):
    if request.param == "spawn":
        monkeypatch.setattr(process, "can_fork", lambda: False)

    def run(code, cleanup=(), **limits):
        argv = [sys.executable, "-I", "-S", "-c", code]
        return process.run_process(argv, cwd=tmp_path, limits=Limits(**limits), cleanup=cleanup)

    return run


def test_both_streams_are_captured_in_order(run):
    done = run("import os; os.write(1, b'a'); os.write(2, b'b\\xff'); os.write(1, b'c'); os._exit(4)")
    assert (done.log, done.returncode, done.signal, done.stopped) == ("ab\ufffdc", 4, None, None)


@pytest.mark.parametrize(("code", "name"), [("ctypes.string_at(0)", "SIGSEGV"), ("os.abort()", "SIGABRT")])
def test_a_crash_is_named(run, code, name):
    assert run(f"import ctypes, os; {code}").signal == name


@pytest.mark.parametrize("code", ["while True: pass", "import time; time.sleep(600)"])
def test_a_loop_and_a_deadlock_both_time_out(run, tmp_path, code):
    assert run(code, seconds=0.3, cleanup=["touch", str(tmp_path / "cleaned")]).stopped == "timeout"
    assert (tmp_path / "cleaned").exists()
    assert run("print('next')").log == "next\n"


def test_time_without_a_core_is_not_charged(run, tmp_path):
    def resume():
        pid = int(wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
        threading.Timer(1.5, os.kill, (pid, signal.SIGCONT)).start()

    threading.Thread(target=resume).start()
    done = run("import os; open('pid', 'w').write(str(os.getpid())); os.kill(os.getpid(), 19)", seconds=1)
    assert (done.stopped, done.returncode) == (None, 0)


def test_a_memory_hog_is_stopped(run):
    assert run("import time; x = b'x' * 2**28; time.sleep(600)", memory_mb=100).stopped == "memory"


def test_gigabytes_of_output_keep_both_ends(run):
    done = run(
        "import os\nos.write(1, b'first')\nfor _ in range(1100): os.write(1, b'x' * 2**20)\nos.write(1, b'last')"
    )
    assert (done.log[:5], done.log[-4:]) == ("first", "last")
    assert "bytes left out]" in done.log
    assert len(done.log) < 2 * KEPT_OUTPUT_BYTES + 100


def test_a_missing_program_is_named(run, tmp_path):
    done = process.run_process([str(tmp_path / "gone")], cwd=tmp_path, limits=Limits())
    assert done.returncode == process.CANNOT_START
    assert "gone: No such file" in done.log


def test_grandchildren_die_even_in_their_own_session(run):
    start = "print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, flush=True)"
    done = run(f"import subprocess, time; {start}; time.sleep(600)", seconds=1)
    wait_until(lambda: not alive(int(done.log)))


def test_grandchildren_of_a_child_that_has_exited_die(tmp_path):
    done = process.run_process(["sh", "-c", "setsid sleep 600 & echo $!"], cwd=tmp_path, limits=Limits())
    assert not alive(int(done.log))


SLEEPER = ["sh", "-c", "sleep 600 & echo $PPID $$ $! > pids.new; mv pids.new pids; wait"]


def sleeper_pids(folder):
    wait_until((folder / "pids").exists)
    return [int(pid) for pid in (folder / "pids").read_text().split()]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_nothing_outlives_the_caller(tmp_path, number):
    code = "from pathlib import Path; from trtrepro.system.process import *\n"
    caller = subprocess.Popen(
        [sys.executable, "-c", f"{code}run_process({SLEEPER}, cwd=Path(), limits=Limits())"], cwd=tmp_path
    )
    pids = sleeper_pids(tmp_path)
    caller.send_signal(number)
    caller.wait()
    wait_until(lambda: not any(map(alive, pids)))


def test_a_killed_server_blocks_one_run_only(tmp_path):
    threading.Thread(target=lambda: os.kill(sleeper_pids(tmp_path)[0], signal.SIGKILL)).start()
    with pytest.raises(Blocked, match="died"):
        process.run_process(SLEEPER, cwd=tmp_path, limits=Limits())
    wait_until(lambda: not any(map(alive, sleeper_pids(tmp_path))))
    assert process.run_process(["true"], cwd=tmp_path, limits=Limits()).returncode == 0
