"""Says what an interpreter holds: `probe.py ANSWER_FILE QUESTION [ARGUMENT...]`.

The answer is JSON in a file, because importing a compiler can print anything.
"""

import ctypes
import glob
import importlib
import importlib.util
import json
import os
import platform
import re
import shutil
import sys
import uuid
from typing import Any, Callable, Dict, List, Optional

Answer = Dict[str, Any]

RTX_PROVIDER_PACKAGE = "onnxruntime_ep_nv_tensorrt_rtx"
CORE_LIBRARY = r"(?:libnvinfer|libtensorrt_rtx)\.so\.\d+|nvinfer(?:_\d+)?\.dll|tensorrt_rtx_\d+_\d+\.dll"
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


def origin_of(module: str) -> Optional[str]:
    """None also for a bare folder of that name, such as an uninstall leaves behind."""
    spec = importlib.util.find_spec(module)
    return spec.origin if spec and spec.has_location else None


def locate(*modules: str) -> Answer:
    origins = {module: origin_of(module) for module in (*modules, RTX_PROVIDER_PACKAGE)}
    return {"modules": {module: origin for module, origin in origins.items() if origin}, "files": sys.path}


def describe(name: str) -> Answer:
    module = importlib.import_module(name)
    answer: Answer = {"version": str(module.__version__), "details": details(module), "files": [module.__file__]}
    if name == "onnxruntime":
        plugin = ["NvTensorRTRTXExecutionProvider"] if origin_of(RTX_PROVIDER_PACKAGE) else []
        answer["providers"] = sorted(set(module.get_available_providers() + plugin))
    elif name in ("tensorrt", "tensorrt_rtx"):
        # Bindings load any library of their major version, so `__version__` alone can be wrong.
        for path in loaded_libraries():
            answer["files"].append(path)
            loaded = library_version(ctypes.CDLL(path))
            if loaded and loaded.split(".")[:3] != answer["version"].split(".")[:3]:
                answer["details"]["bindings"], answer["version"] = answer["version"], loaded
    return answer


def details(module: Any) -> Dict[str, str]:
    found = {"python": platform.python_version()}
    packages = os.path.dirname(os.path.dirname(module.__file__))
    for wheel in glob.glob(os.path.join(glob.escape(packages), module.__name__ + "_cu1[0-9]_libs-*")):
        found["cuda"] = re.findall(r"_cu(\d+)_libs-", wheel)[-1]
    for name in ("torch", "tensorrt", "tensorrt_rtx"):
        if name != module.__name__ and hasattr(sys.modules.get(name), "__version__"):
            found[name] = str(sys.modules[name].__version__)
    cuda = getattr(getattr(sys.modules.get("torch"), "version", None), "cuda", None)
    cuda = cuda or getattr(module, "cuda_version", None)
    return dict(found, cuda=str(cuda)) if cuda else found


def loaded_libraries() -> List[str]:
    if not os.path.exists("/proc/self/maps"):
        return []
    with open("/proc/self/maps", "rb") as maps:
        paths = {os.fsdecode(line.rstrip(b"\n").split(None, 5)[-1]) for line in maps}
    return sorted(path for path in paths if re.match(CORE_LIBRARY, os.path.basename(path)))


def library_version(library: ctypes.CDLL) -> Optional[str]:
    parts = ["getInferLib{}Version".format(part) for part in ("Major", "Minor", "Patch", "Build")]
    if all(hasattr(library, part) for part in parts):
        return ".".join(str(getattr(library, part)()) for part in parts)
    if not hasattr(library, "getInferLibVersion"):
        return None
    number = library.getInferLibVersion()
    major, rest = divmod(number, 1000 if number < 10000 else 10000)
    return "{}.{}.{}".format(major, *divmod(rest, 100))


def linked_library(tool: str) -> Answer:
    """The version of the library that a tool loads, for tools that do not print one."""
    with open(shutil.which(tool) or tool, "rb") as file:
        name = re.search(CORE_LIBRARY.encode(), file.read())
    if not name:
        sys.exit("it has no version in its banner and names no TensorRT library; if it is a wrapper, add what it runs")
    library = name.group().decode()
    if os.name == "nt":
        return {"version": library_version(ctypes.CDLL(shutil.which(library) or library, winmode=0)) or ""}
    return {"version": library_version(ctypes.CDLL(library)) or "", "files": loaded_libraries()}


def cuda_devices() -> Answer:
    """The GPUs that CUDA shows this process, in its order."""
    cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    count = ctypes.c_int(0)
    if cuda.cuInit(0) == 0:
        cuda.cuDeviceGetCount(ctypes.byref(count))
    return {"devices": [cuda_device(cuda, ordinal) for ordinal in range(count.value)]}


def cuda_device(cuda: ctypes.CDLL, ordinal: int) -> Answer:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, identifier = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    # Only the second version tells MIG instances apart.
    getattr(cuda, "cuDeviceGetUuid_v2", cuda.cuDeviceGetUuid)(identifier, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), COMPUTE_CAPABILITY_MINOR, device)
    sm = major.value * 10 + minor.value
    return {"uuid": str(uuid.UUID(bytes=identifier.raw)), "name": name.value.decode(), "sm": sm}


QUESTIONS: Dict[str, Callable[..., Answer]] = {
    "locate": locate,
    "describe": describe,
    "linked-library": linked_library,
    "cuda-devices": cuda_devices,
}


def main(answer_file: str, question: str, *arguments: str) -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    answer = QUESTIONS[question](*arguments)
    with open(answer_file, "w") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
