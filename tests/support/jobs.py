"""Jobs for the runner's tests."""

import importlib.metadata
import json
import os
import re
import shutil
import sys
from pathlib import Path

from trtrepro.core.job import CPU, Job, Model, Target, Toolchain
from trtrepro.core.versions import parse_version
from trtrepro.models.onnx_file import model_from_file

FAKES = Path(__file__).parent / "fakes"
SM86 = Target(name="sm86", sm=86)
PRETEND_GPU = Target(name="pretend", sm=75, gpus=("GPU-pretend",))


def onnx_model(folder, graph, opset=21):
    path = folder / "model.onnxtxt"
    path.write_text(f'<ir_version: {10 if opset > 11 else 6}, opset_import: ["": {opset}]>\nmodel {graph}')
    return model_from_file(path)


def identity(folder, dtype="float", size="N"):
    return onnx_model(folder, f"({dtype}[{size}] x) => ({dtype}[{size}] y) {{ y = Identity(x) }}")


def script_model(folder, kind, text, **args):
    path = folder / "script.py"
    path.write_text(text)
    return Model(path=path, sha256="", identity="", kind=kind, args=args)


def installed(product, package, **fields):
    search = {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
    version = parse_version(re.match(r"[0-9.]*[0-9]", importlib.metadata.version(package))[0])
    return Toolchain(product=product, version=version, python=sys.executable, environment=search, **fields)


def cpu_job(folder, model, **fields):
    runtime = installed("ort", "onnxruntime", providers=("CPUExecutionProvider",))
    return Job(model=model, folder=folder, **{"toolchain": runtime, "target": CPU, "driver": "ort-cpu"} | fields)


def fake_module(folder, product, module, python=sys.executable, **plan):
    """A toolchain that finds only this one of the fakes."""
    (folder / "fake").mkdir(exist_ok=True)
    shutil.copy(FAKES / f"{module}.py", folder / "fake")
    environment = {"PYTHONPATH": str(folder / "fake"), "FAKE": json.dumps(plan)}
    return Toolchain(product=product, version=parse_version(plan["version"]), python=python, environment=environment)


def fake_trtexec(folder, **plan):
    tool = folder / "trtexec"
    tool.write_text(f"#!{sys.executable} -IS\nimport runpy\nrunpy.run_path({str(FAKES / 'trtexec.py')!r})\n")
    tool.chmod(0o755)
    environment = {"FAKE": json.dumps({"calls": str(folder / "calls"), "width": "f"} | plan)}
    return Toolchain(
        product="trt", version=parse_version(plan["version"]), executable=str(tool), environment=environment
    )
