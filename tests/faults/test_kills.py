"""Whatever is killed, and whenever: no wrong verdict, no stray process, and the next run works."""

import contextlib
import random
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest

from support.processes import wait_until
from support.suite import CRASH, PARSE_ERROR, RELU, expect, json_lines, run_pytest, start_pytest, write_case

CELLS = 30
KINDS = [
    (RELU, expect("ok")),
    (CRASH, expect("crash", signal="SIGSEGV")),
    (PARSE_ERROR, expect("error", match="NonZero")),
]
RIGHT = {f"c{index:02}": "reproduced" if index % 3 else "passed" for index in range(CELLS)}


@pytest.fixture(autouse=True)
def cases(tmp_path):
    for index, name in enumerate(RIGHT):
        write_case(tmp_path / "cases", name, *KINDS[index % 3])


def ours(home, marker=""):
    """The processes of this test, known by their home."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("TRTREPRO_HOME") == str(home) and marker in " ".join(process.cmdline()):
                found.append(process)
    family = set(psutil.Process().children()) | {psutil.Process()}
    return [process for process in found if process not in family or "pytest" in process.cmdline()[:3]]


def start_and_wait(folder, seed, *arguments):
    """Returns at a seeded random moment, some cells into a run."""
    chance, results = random.Random(seed), folder / "r.jsonl"
    run = start_pytest(folder, "--results", results, *arguments)
    lines = chance.randint(1, CELLS // 4)
    wait_until(lambda: results.exists() and results.read_text().count("\n") >= lines)
    time.sleep(chance.uniform(0, 0.03))
    return run


def verdicts(folder):
    return {line["case"]: line["verdict"] for line in json_lines(folder / "r.jsonl")}


def kill_one(find):
    def attempt():
        with contextlib.suppress(psutil.Error, StopIteration):
            next(iter(find())).kill()
            return True
        return False

    wait_until(attempt)


def servers(run):
    return [child for child in psutil.Process(run.pid).children() if "warm_builder.py" in " ".join(child.cmdline())]


VICTIMS = {
    "pytest": ([], lambda run: [psutil.Process(run.pid)]),
    "worker": (["-n", "2"], lambda run: [c for c in psutil.Process(run.pid).children() if c.children()]),
    "server": ([], servers),
    "child": ([], lambda run: [child for server in servers(run) for child in server.children()]),
}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("victim", VICTIMS)
def test_sigkill(tmp_path, home, victim, seed):
    arguments, find = VICTIMS[victim]
    run = start_and_wait(tmp_path, seed, *arguments)
    kill_one(lambda: find(run))
    output, _ = run.communicate(timeout=300)

    wait_until(lambda: not ours(home, "child/"))
    found = verdicts(tmp_path)
    assert all(verdict in ("blocked", RIGHT[case]) for case, verdict in found.items()), output
    if found != RIGHT:
        assert run.returncode != 0
    if "blocked" in found.values():
        assert "again" in output
    assert run_pytest(tmp_path, "--results", "r.jsonl", "--resume").returncode == 0
    assert verdicts(tmp_path) == RIGHT


def test_ctrl_c(tmp_path, home):
    run = start_and_wait(tmp_path, 1)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=300)
    assert run.returncode == pytest.ExitCode.INTERRUPTED
    assert not ours(home, "child/")
    assert verdicts(tmp_path).items() < RIGHT.items()


def test_record_keeps_what_it_had_finished(tmp_path, home, cli):
    record = subprocess.Popen([sys.executable, "-m", "trtrepro", "record"], cwd=tmp_path)
    wait_until((tmp_path / "cases/c03/observed.jsonl").exists)
    record.kill()
    record.wait()
    wait_until(lambda: not ours(home, "child/"))
    kept = [len(json_lines(path)) for path in tmp_path.rglob("observed.jsonl")]
    assert set(kept) == {1}
    assert f"{CELLS} cells observed, {CELLS - len(kept)} new or changed" in cli("record").stdout


def test_two_runs_share_one_home(tmp_path):
    runs = [start_pytest(tmp_path, "--results", f"{name}/r.jsonl") for name in "ab"]
    for name, run in zip("ab", runs, strict=True):
        run.communicate(timeout=300)
        assert (run.returncode, verdicts(tmp_path / name)) == (0, RIGHT)


def test_a_toolchain_deleted_mid_run(tmp_path, cli, rtx):
    copy = tmp_path / ".toolchain"
    venv.create(copy, symlinks=True)
    (packages,) = Path(rtx("1.6").python).parent.parent.glob("lib/*/site-packages")
    for package in packages.iterdir():
        (next(copy.glob("lib/*/site-packages")) / package.name).symlink_to(package)
    assert cli("toolchains", "add", copy / "bin/python").returncode == 0
    for name in RIGHT:
        write_case(tmp_path / "cases", name, RELU, expect("ok"))

    run = start_and_wait(tmp_path, 1, "--toolchain", "rtx-1.6", "--repeat", "2")
    shutil.rmtree(copy)
    output, _ = run.communicate(timeout=300)

    assert set(verdicts(tmp_path).values()) == {"passed", "blocked"}
    assert "is gone from" in output
    assert run_pytest(tmp_path, "-k", "c00").returncode == 0
