import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pynvml
import pytest

from support.toolchains import fake_nvml
from trtrepro.core.job import Target
from trtrepro.toolchains import gpus, leases
from trtrepro.toolchains.leases import is_shared, lease_gpu, spare_workers

TWO = Target(name="card", sm=86, gpus=("GPU-a", "GPU-b"))
HOLDER = """
from trtrepro.core.job import Target
from trtrepro.toolchains.leases import lease_gpu
with lease_gpu(Target(name="card", sm=86, gpus=("GPU-a",))) as gpu:
    print(gpu, flush=True)
    input()
"""


def test_an_architecture_needs_no_lease():
    with lease_gpu(Target(name="sm86", sm=86)) as gpu:
        assert gpu is None


def test_no_two_holders_share_a_gpu(tmp_path):
    def build(_):
        with lease_gpu(TWO) as gpu:
            (tmp_path / gpu).touch(exist_ok=False)
            time.sleep(0.02)
            (tmp_path / gpu).unlink()
            return gpu

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(build, range(18))) <= set(TWO.gpus)


def test_a_killed_holder_frees_its_gpu():
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"GPU-a"
        with lease_gpu(TWO) as gpu:
            assert gpu == "GPU-b"
        holder.kill()
    with lease_gpu(TWO) as gpu:
        assert gpu == "GPU-a"


def test_sharers_hold_a_gpu_together_and_timed_work_waits_for_them():
    one, order = Target(name="card", sm=86, gpus=("GPU-a",)), []

    def timed():
        with lease_gpu(one):
            order.append("timed")

    with ThreadPoolExecutor(1) as pool, lease_gpu(one, shared=True) as gpu:
        assert not is_shared(gpu)
        with lease_gpu(one, shared=True):
            assert is_shared(gpu)
        pool.submit(timed)
        time.sleep(0.2)
        order.append("shared")
    assert order == ["shared", "timed"]


@pytest.fixture
def card(monkeypatch):
    def install(cores=16, **facts):
        fake_nvml(monkeypatch, [{"uuid": "GPU-a", "name": "card", "sm": 86, **facts}])
        monkeypatch.setattr("os.cpu_count", lambda: cores)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(leases, "_spares", {})
    gpus._survey.cache_clear()
    yield install
    gpus._survey.cache_clear()


@pytest.mark.parametrize(
    ("facts", "spares"),
    [
        ({"gb": 80}, 4),
        ({"gb": 8}, 1),
        ({"gb": 4}, 0),
        ({}, 0),
        ({"gb": 80, "cores": 2}, 0),
        ({"gb": 80, "mode": pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS}, 0),
    ],
)
def test_spare_workers_are_kept_only_where_there_is_room(card, facts, spares):
    card(**facts)
    assert spare_workers("GPU-a", "1.6") == spares


def test_only_the_first_to_ask_keeps_spares(card):
    card(gb=80)
    assert [spare_workers("GPU-a", owner) for owner in ("1.6", "1.5", "1.6")] == [4, 0, 4]
    held = leases._spares.pop("GPU-a")  # as another process would hold it
    assert spare_workers("GPU-a", held[0]) == 0
