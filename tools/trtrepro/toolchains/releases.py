"""The releases that can be installed here: which package, and which Python, each needs."""

from typing import NamedTuple

from trtrepro.core.versions import Version, parse_range
from trtrepro.core.words import Product
from trtrepro.toolchains.gpus import visible_gpus
from trtrepro.toolchains.index import Wheel, wheels_of
from trtrepro.toolchains.inventory import release_of

CUDA_13_DRIVER = 580

# The package whose wheels show what exists, then the package to install; the most wanted first.
# TensorRT's own packages are mostly source stubs, which say nothing of platforms or Python versions.
_PACKAGES: dict[Product, dict[str, str]] = {
    "rtx": {
        "tensorrt-rtx-cu13-bindings": "tensorrt-rtx-cu13",
        "tensorrt-rtx-cu12-bindings": "tensorrt-rtx-cu12",
        "tensorrt-rtx": "tensorrt-rtx",
    },
    "trt": {
        "tensorrt-cu13-bindings": "tensorrt-cu13",
        "tensorrt-cu12-bindings": "tensorrt-cu12",
        "tensorrt-bindings": "tensorrt",
        "tensorrt": "tensorrt",
    },
    "ort": {"onnxruntime-gpu": "onnxruntime-gpu"},
    "torchtrt": {"torch-tensorrt": "torch-tensorrt"},
    "torch": {"torch": "torch"},
}

# Bounds that old releases need and do not state. TensorRT 8 links cuDNN 8 but asks for any cuDNN, 8.5 uses
# `numpy.bool`, which 1.24 removed, and the others were built against NumPy 1.
_MISSING_BOUNDS: tuple[tuple[Product, str, tuple[str, ...]], ...] = (
    ("trt", "8.5", ("nvidia-cudnn-cu11<9", "numpy<1.24")),
    ("trt", "8.6", ("nvidia-cudnn-cu12<9", "numpy<2")),
    ("ort", "<1.19", ("numpy<2",)),
    ("torchtrt", "<2.3", ("numpy<2",)),
    ("torch", "<2.3", ("numpy<2",)),
)


class Release(NamedTuple):
    version: Version
    requirements: tuple[str, ...]
    python: str  # a range


def releases_of(product: Product) -> list[Release]:
    """Oldest first."""
    packages = list(_PACKAGES[product].items())
    if any((0,) < release_of(gpu.driver_version) < (CUDA_13_DRIVER,) for gpu in visible_gpus()):
        packages.sort(key=lambda names: "cu13" in names[0])
    releases: dict[Version, Release] = {}
    for listed, installed in packages:
        wheels = wheels_of(listed)
        for version in sorted({wheel.version for wheel in wheels}, reverse=True):
            requirements = (f"{installed}=={version}", *_companions(product, version.release))
            python = _python_range([wheel for wheel in wheels if wheel.version == version])
            releases.setdefault(version.release, Release(version.release, requirements, python))
    return sorted(releases.values())


def _companions(product: Product, version: Version) -> tuple[str, ...]:
    for bounded, versions, bounds in _MISSING_BOUNDS:
        if bounded == product and parse_range(versions).covers(version):
            return bounds
    return ("numpy",)


def _python_range(wheels: list[Wheel]) -> str:
    minors = [wheel.python_minor for wheel in wheels if wheel.python_minor]
    return f">=3.{min(minors)},<=3.{max(minors)}" if len(minors) == len(wheels) else "*"
