"""These tests need a real NVIDIA GPU, and are skipped without one."""

import os

import pytest

from trtrepro.toolchains.targets import gpu_targets

VISIBLE = os.environ.get("CUDA_VISIBLE_DEVICES")


@pytest.fixture(autouse=True)
def gpu(home, monkeypatch):
    """Undoes the hiding of GPUs, and gives the first model of GPU as a target."""
    if VISIBLE is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE)
    targets = gpu_targets()
    if not targets:
        pytest.skip("no NVIDIA GPU")
    return targets[0]
