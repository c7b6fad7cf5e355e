import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from trtrepro.core.job import Target
from trtrepro.toolchains.leases import lease_gpu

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
