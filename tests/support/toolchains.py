"""Stand-in interpreters, wheels, tools and GPUs. They test how toolchains are found, and say nothing of TensorRT."""

import json
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pynvml


def make_interpreter(folder, **modules):
    """A real virtual environment that holds one-file packages, given by their source."""
    venv.create(folder, symlinks=True)
    for name, source in modules.items():
        put_module(folder, name, source)
    return folder / "bin" / "python"


def put_module(environment, name, source):
    package = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)})) / name
    package.mkdir(exist_ok=True)
    (package / "__init__.py").write_text(source)


def versioned(version, providers=()):
    return f"__version__ = {version!r}\ndef get_available_providers(): return {list(providers)!r}\n"


def make_wheel(folder, name, version, source="", *, module=None, tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{module or name.replace('-', '_')}/__init__.py", source)
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def use_only_wheels_in(folder, monkeypatch):
    (folder / "empty-index").mkdir(parents=True)
    for name in ("UV_FIND_LINKS", "UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", (folder / "empty-index").as_uri())
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("UV_CACHE_DIR", str(folder / "cache"))


def make_program(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable} -S\n{source}\n")
    path.chmod(0o755)
    return path


def make_trtexec(path, tag="[TensorRT v8601]"):
    return make_program(path, f"print('&&&& RUNNING TensorRT.trtexec {tag} # trtexec --help')")


def make_engine(path, programs):
    """Plays docker with one image, whose `programs` are really on the host. Calls are logged in `calls`."""
    source = f"""
import json, os, sys
here, arguments = os.path.dirname(__file__), sys.argv[1:]
print(json.dumps(arguments), file=open(here + "/calls", "a"), flush=True)
if arguments[0] == "pull":
    sys.exit("manifest unknown") if "missing" in arguments[1] else open(here + "/pulled", "w")
elif not os.path.exists(here + "/pulled"):
    sys.exit("No such image")
elif arguments[0] == "image":
    print(json.dumps({{"Id": "sha256:1d", "RepoDigests": ["example/tensorrt@sha256:d1"]}}))
else:
    entry = next(one for one in arguments if one.startswith("--entrypoint=")).partition("=")[2]
    program = {json.dumps(programs, default=str)}.get(entry) or sys.exit(127)
    os.execv(program, [program, *arguments[arguments.index("example/tensorrt@sha256:d1") + 1 :]])
"""
    return make_program(path, source)


def fake_nvml(monkeypatch, devices):
    """Each device is a dictionary of `uuid`, `name`, `sm` and perhaps `mig`, `gb` or `mode`; None is a lost GPU."""

    def present(device):
        if device is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return device

    answers = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "550.54.15",
        "DeviceGetCount": lambda: len(devices),
        "DeviceGetHandleByIndex": lambda index: present(devices[index]),
        "DeviceGetCudaComputeCapability": lambda device: divmod(device["sm"], 10),
        "DeviceGetUUID": lambda device: device["uuid"],
        "DeviceGetName": lambda device: device["name"],
        "DeviceGetComputeMode": lambda device: device.get("mode", pynvml.NVML_COMPUTEMODE_DEFAULT),
        "DeviceGetMemoryInfo": lambda device: pynvml.c_nvmlMemory_t(total=present(device.get("gb")) * 2**30),
        "DeviceGetMigMode": lambda device: [bool(present(device.get("mig")))] * 2,
        "DeviceGetMaxMigDeviceCount": lambda device: len(device["mig"]),
        "DeviceGetMigDeviceHandleByIndex": lambda device, slot: present(device["mig"][slot]),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
