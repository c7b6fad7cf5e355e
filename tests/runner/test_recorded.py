"""Logs recorded on an NVIDIA H100 or H200 (SM 9.0, driver 580.178.04), with only their paths shortened."""

from pathlib import Path

import pytest

from support.jobs import PRETEND_GPU, cpu_job, identity
from trtrepro.core.errors import Blocked, Unsupported
from trtrepro.runner.judge import judge
from trtrepro.runner.trace import Trace
from trtrepro.system.watch import Exit


def judged(folder, name):
    ending = Exit(returncode=0, log=(Path(__file__).parent / "logs" / name).read_text())
    return judge(cpu_job(folder, identity(folder), target=PRETEND_GPU), Trace(exit=ending, stage="run", status="error"))


def test_a_device_side_assert_is_the_cause_not_the_errors_after_it(tmp_path):
    seen = judged(tmp_path, "torch-2.11-device-assert.log")
    assert (seen.stage, seen.status) == ("run", "error")
    assert "srcIndex < srcSelectDimSize" in seen.cause


def test_an_engine_that_rtx_refuses_for_the_gpu_is_unsupported(tmp_path):
    with pytest.raises(Unsupported, match=r"compute capability 9\.0"):
        judged(tmp_path, "rtx-1.7-engine-on-sm90.log")


def test_a_limit_that_ends_before_the_toolchain_starts_is_named(tmp_path):
    trace = Trace(exit=Exit(returncode=-9, log="", stopped="timeout"))
    with pytest.raises(Blocked, match="time limit of 900 s ran out"):
        judge(cpu_job(tmp_path, identity(tmp_path)), trace)
