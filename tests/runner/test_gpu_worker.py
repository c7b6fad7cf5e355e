"""When a GPU's warm worker is kept or replaced. The compiler is real, and builds for an architecture, with no GPU."""

import os

import psutil
import pytest

from support.jobs import SM86
from support.suite import CRASH, PARSE_ERROR, RELU, write_models
from trtrepro.core.job import Job
from trtrepro.models.onnx_file import model_from_file
from trtrepro.runner.drivers import driver_named
from trtrepro.runner.workspace import Workspace
from trtrepro.system.servers import close_servers


@pytest.fixture
def build(rtx, tmp_path, tmp_path_factory):
    def run(text):
        write_models(tmp_path, model=text)
        model = model_from_file(tmp_path / "model.onnxtxt")
        job = Job(model=model, toolchain=rtx("1.7"), target=SM86, driver="python", folder=tmp_path)
        space = Workspace(job, tmp_path_factory.mktemp("job"), "GPU-absent")
        return space, driver_named("python").run(space)

    close_servers()
    yield run
    close_servers()


def workers():
    servers = (each for each in psutil.Process(os.getpid()).children() if "warm_builder.py" in " ".join(each.cmdline()))
    return {worker.pid for server in servers for worker in server.children()}


def test_one_worker_serves_good_models_and_the_parsers_refusals(build):
    assert build(RELU)[1].status == "ok"
    (first,) = workers()
    seen = [build(text)[1] for text in (PARSE_ERROR, RELU)]
    assert [(each.stage, each.status) for each in seen] == [("parse", "error"), ("build", "ok")]
    assert workers() == {first}


def test_a_crash_ends_the_worker_and_not_the_next_model(build):
    build(RELU)
    (first,) = workers()
    assert build(CRASH)[1].exit.signal == "SIGSEGV"
    assert build(RELU)[1].status == "ok"
    assert len(workers() - {first}) == len(workers()) == 1


def test_a_worker_that_gave_wrong_values_is_retired(build):
    space, _ = build(RELU)
    (first,) = workers()
    space.retire_workers()
    assert build(RELU)[1].status == "ok"
    assert not psutil.pid_exists(first)
