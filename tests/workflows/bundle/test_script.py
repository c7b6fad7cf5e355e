"""Scripts for what needs a GPU. These tests check our templates, and say nothing about TensorRT."""

import ast
import os
import sys

import pytest
from msgspec.structs import replace

from trtrepro.core.job import Job, Model, Target, Tensor, Toolchain
from trtrepro.core.observation import Outcome
from trtrepro.workflows.bundle import script
from trtrepro.workflows.bundle.payload import Data
from trtrepro.workflows.bundle.replay import replay

WAYS = [
    *(("trt", (major, minor), "python", "onnx") for major, minor in ((7, 0), (8, 2), (8, 6), (10, 3), (11, 1))),
    ("trt", (10, 3), "python", "network"),
    ("rtx", (1, 7), "python", "onnx"),
    ("trt", (8, 6), "trtexec", "onnx"),
    ("ort", (1, 2), "ort-trt", "onnx"),
    ("ort", (1, 32), "ort-rtx", "onnx"),
    ("torchtrt", (1, 2), "torchtrt-ts", "torch"),
    ("torchtrt", (2, 9), "torchtrt-dynamo", "torch"),
]
FLAGS = ("--fp16", "--int8", "--plugins=./p.so", "--minShapes=x:1x4", "--optShapes=x:2x4", "--maxShapes=x:8x4")


def job_of(folder, product, version, driver, kind):
    model = Model(path=folder, sha256="", identity="", kind=kind, inputs=(Tensor("x", "float32", (None, 4)),))
    toolchain = Toolchain(product=product, version=version, python=sys.executable, executable=str(folder / "trtexec"))
    target = Target(name="gpu", sm=86, gpus=("GPU-0",))
    return Job(model=model, toolchain=toolchain, target=target, driver=driver, folder=folder, flags=FLAGS)


@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize(("stage", "status"), [("build", "fallback"), ("run", "error"), ("compare", "mismatch")])
def test_every_script_is_old_python_and_defines_what_it_uses(tmp_path, monkeypatch, way, stage, status):
    monkeypatch.setattr(script, "_statements", lambda *_: ["config.set_flag(trt.BuilderFlag.INT8)"])
    expected = {"y": ("expected/0.bin", [2], 0.1, 0.1)} if status == "mismatch" else {}
    data = Data({"x": ("inputs/0.bin", "float32", [2, 4])}, expected)
    text = script.script_for(job_of(tmp_path, *way), Outcome(stage=stage, status=status), data)
    nodes = list(ast.walk(ast.parse(text, feature_version=(3, 6))))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.id for node in names if isinstance(node.ctx, ast.Store)} | {
        "__file__",
        *dir(sys.modules["builtins"]),
    }
    defined |= {getattr(node, field, None) for node in nodes for field in ("name", "asname", "arg")}
    assert {node.id for node in names} <= defined
    assert "8x4" in text or "(8, 4)" in text or way[1] == (1, 2)


@pytest.mark.skipif(os.name == "nt", reason="the fake tool is a shell script")
def test_the_trtexec_script_passes_its_flags_and_dies_as_the_tool_does(tmp_path):
    (tool := tmp_path / "trtexec").write_text('#!/bin/sh\necho "$@"\necho Start parsing network model\nkill -SEGV $$\n')
    tool.chmod(0o755)
    job = replace(job_of(tmp_path, "trt", (10, 3), "trtexec", "onnx"), flags=("--workspace=64", "--optShapes=x:2x4"))
    (tmp_path / "repro.py").write_text(script.script_for(job, Outcome(stage="parse", status="crash"), Data({}, {})))
    seen = replay(job, tmp_path)
    assert str(seen) == "parse:crash (SIGSEGV)"
    assert "--onnx=model.onnx --saveEngine=model.engine --memPoolSize=workspace:64 --minShapes=x:2x4" in seen.log
