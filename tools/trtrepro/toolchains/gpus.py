"""The GPUs that CUDA would show this process. NVML lists them without starting CUDA."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct

from trtrepro.toolchains.launch import JETSON_RELEASE
from trtrepro.toolchains.questions import HOST, Device, ask


class Gpu(Struct, frozen=True):
    uuid: str  # as CUDA_VISIBLE_DEVICES takes it
    name: str
    sm: int
    driver_version: str = ""
    parent: str = ""  # of a MIG instance, the whole GPU
    shared_mb: int = 0  # its memory, if several processes are known to be allowed on it at once


class GpuSurvey(Struct, frozen=True):
    gpus: tuple[Gpu, ...] = ()
    why_none: str = ""


def visible_gpus() -> tuple[Gpu, ...]:
    return survey_gpus().gpus


def survey_gpus() -> GpuSurvey:
    return _survey(os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("CUDA_DEVICE_ORDER"))


@lru_cache(maxsize=4)
def _survey(setting: str | None, order: str | None) -> GpuSurvey:
    if JETSON_RELEASE.exists():
        # Most Jetsons have no NVML. They have one GPU, which its ordinal names.
        gpus = tuple(Gpu("0", device.name, device.sm) for device in _cuda_devices(setting)[:1])
        return GpuSurvey(gpus, "" if gpus else "CUDA shows no GPU on this Jetson")
    installed = _from_nvml()
    if setting is None or not installed.gpus:
        return installed
    tokens = [token.strip() for token in setting.split(",")]
    if _only_cuda_knows(installed.gpus, tokens, order):
        shown = [device.uuid for device in _cuda_devices(setting)]
        gpus = tuple(gpu for uuid in shown for gpu in installed.gpus if gpu.uuid.endswith(uuid))
    else:
        gpus = tuple(dict.fromkeys(_named(installed.gpus, tokens)))
    return GpuSurvey(gpus, "" if gpus else f"CUDA_VISIBLE_DEVICES={setting} hides every GPU")


def _only_cuda_knows(gpus: tuple[Gpu, ...], tokens: list[str], order: str | None) -> bool:
    """NVML counts by PCI address. CUDA puts the fastest first, and has rules of its own for MIG."""
    if any(token.startswith("MIG-GPU-") for token in tokens):
        return True
    mixed = len({gpu.name for gpu in gpus}) > 1 and order != "PCI_BUS_ID"
    return any(token.isdecimal() for token in tokens) and (mixed or any(gpu.parent for gpu in gpus))


def _named(gpus: tuple[Gpu, ...], tokens: list[str]) -> Iterator[Gpu]:
    """As in CUDA, the list ends at the first entry that names no single GPU."""
    for token in tokens:
        if token.isdecimal():
            matches = list(gpus[int(token) : int(token) + 1])
        elif re.match(r"(GPU|MIG)-.", token):
            matches = [gpu for gpu in gpus if gpu.uuid.startswith(token)]
            matches = matches or [gpu for gpu in gpus if gpu.parent.startswith(token)][:1]
        else:
            return
        if len(matches) != 1:
            return
        yield matches[0]


def _cuda_devices(setting: str | None) -> tuple[Device, ...]:
    return ask(HOST, sys.executable, "cuda-devices", gpu="0" if setting is None else setting).devices


def _from_nvml() -> GpuSurvey:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return GpuSurvey(why_none=f"no working NVIDIA driver ({error})")
    gpus: list[Gpu] = []
    why_none = "the NVIDIA driver lists no GPU"
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                gpus += _instances(pynvml, pynvml.nvmlDeviceGetHandleByIndex(index))
            except pynvml.NVMLError as error:  # lost, or another job's: the others still count
                why_none = f"GPU {index} cannot be used ({error})"
    finally:
        pynvml.nvmlShutdown()
    return GpuSurvey(tuple(gpus), "" if gpus else why_none)


def _instances(nvml: Any, handle: object) -> list[Gpu]:
    major, minor = nvml.nvmlDeviceGetCudaComputeCapability(handle)
    sm, driver, uuid = major * 10 + minor, nvml.nvmlSystemGetDriverVersion(), nvml.nvmlDeviceGetUUID(handle)
    if not _is_partitioned(nvml, handle):
        return [Gpu(uuid, nvml.nvmlDeviceGetName(handle), sm, driver, shared_mb=_shared_mb(nvml, handle))]
    instances = []
    for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with suppress(nvml.NVMLError):  # an empty slot
            part = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
            instances.append(Gpu(nvml.nvmlDeviceGetUUID(part), nvml.nvmlDeviceGetName(part), sm, driver, uuid))
    return instances


def _shared_mb(nvml: Any, handle: object) -> int:
    with suppress(nvml.NVMLError):  # a GPU that shares the host's memory states none
        if nvml.nvmlDeviceGetComputeMode(handle) == nvml.NVML_COMPUTEMODE_DEFAULT:
            return int(nvml.nvmlDeviceGetMemoryInfo(handle).total) // 2**20
    return 0


def _is_partitioned(nvml: Any, handle: object) -> bool:
    try:
        return bool(nvml.nvmlDeviceGetMigMode(handle)[0])
    except nvml.NVMLError:  # a GPU or driver without MIG
        return False
