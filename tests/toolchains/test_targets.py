"""NVML and CUDA are played by fakes here."""

import pytest

from support.toolchains import fake_nvml
from trtrepro.core.errors import InputError
from trtrepro.core.job import CPU, Target
from trtrepro.toolchains import gpus
from trtrepro.toolchains.questions import Device
from trtrepro.toolchains.targets import select_targets

H100S = [{"uuid": f"GPU-{name}", "name": "NVIDIA H100 80GB HBM3", "sm": 90} for name in ("aa1", "aa2", "bb3")]
GEFORCE = {"uuid": "GPU-cc4", "name": "NVIDIA GeForce RTX 3080", "sm": 86}


@pytest.fixture
def machine(monkeypatch):
    def set_up(devices, visible=None):
        fake_nvml(monkeypatch, devices)
        monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return set_up


def uuids():
    return [gpu.uuid for gpu in gpus.visible_gpus()]


def test_with_no_gpu_the_target_is_sm86():
    assert select_targets([]) == [Target(name="sm86", sm=86)]


def test_spellings_of_an_architecture():
    assert select_targets(["sm86", "SM86", "sm_86", "86", " 8.6 "]) == [Target(name="sm86", sm=86)]
    assert select_targets(["12.1,CPU"]) == [Target(name="sm121", sm=121), CPU]


@pytest.mark.parametrize("name", ["", "sm", "sm8", "sm999", "sm86x", "h100", "gpu", "8.6.1"])
def test_nonsense_is_refused(name):
    with pytest.raises(InputError, match="--target"):
        select_targets([name])


def test_one_target_for_each_model_and_a_lost_gpu_is_passed_over(machine):
    machine([GEFORCE, None, *H100S])
    h100, geforce = select_targets([])
    assert (h100.name, h100.sm, h100.gpus) == ("h100-80gb-hbm3", 90, ("GPU-aa1", "GPU-aa2", "GPU-bb3"))
    assert select_targets(["gpu"]) == [h100, geforce]
    assert select_targets(["H100"]) == [h100]
    assert select_targets(["NVIDIA GeForce RTX 3080", "3080", "rtx-3080"]) == [geforce]
    assert select_targets(["sm86"])[0].gpus == ()


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("", []),
        ("-1", []),
        ("2, 0", ["GPU-bb3", "GPU-aa1"]),
        ("0,-1,1", ["GPU-aa1"]),
        ("1,7,0", ["GPU-aa2"]),
        ("GPU-b,GPU-aa2", ["GPU-bb3", "GPU-aa2"]),
        ("GPU-aa", []),
    ],
)
def test_cuda_visible_devices(machine, visible, expected):
    machine(H100S, visible)
    assert uuids() == expected


def test_on_a_mixed_machine_cuda_says_what_an_index_means(machine, monkeypatch):
    machine([GEFORCE, H100S[0]], "0")
    monkeypatch.setattr(gpus, "_cuda_devices", lambda setting: [Device("aa1", "NVIDIA H100 80GB HBM3", 90)])
    assert uuids() == ["GPU-aa1"]
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert uuids() == ["GPU-cc4"]


@pytest.mark.parametrize(("visible", "expected"), [(None, ["MIG-1", "MIG-2"]), ("MIG-2", ["MIG-2"])])
def test_mig_instances_stand_for_their_gpu(machine, visible, expected):
    parts = [{"uuid": f"MIG-{number}", "name": "NVIDIA H100 MIG 1g.10gb"} for number in (1, 2)]
    machine([H100S[0] | {"mig": [*parts, None]}], visible)
    assert uuids() == expected


def test_a_jetson_needs_no_nvml(machine, monkeypatch, tmp_path):
    machine([])
    monkeypatch.setattr(gpus, "JETSON_RELEASE", tmp_path)
    monkeypatch.setattr(gpus, "_cuda_devices", lambda setting: [Device("ab", "Orin", 87)])
    assert select_targets([]) == [Target(name="orin", sm=87, gpus=("0",), gpu_name="Orin")]
