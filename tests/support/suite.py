"""Small cases and models for tests that run the real commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

CASES = Path(__file__).parents[2] / "cases"
RELU = '<ir_version: 10, opset_import: ["" : 17]>\nrelu (float[1,4] x) => (float[1,4] y) { y = Relu(x) }\n'
DYNAMIC = RELU.replace("[1,4]", "[N,4]")


def shipped(name):
    return (CASES / name / "model.onnxtxt").read_text()


CRASH = shipped("attention-self-fp16")  # segfaults on 1.4 and 1.7
PARSE_ERROR = shipped("nonzero")  # from 1.6
NEEDS_GPU = shipped("roi-align")  # from 1.5
FIXED_IN_1_7 = shipped("or-constant-cast")


def write_case(root, name, model=RELU, extra=""):
    folder = root / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnxtxt").write_text(model)
    (folder / "case.toml").write_text(f'format = 1\ntitle = "A test"\n[model]\nfile = "model.onnxtxt"\n{extra}')
    return folder


def write_models(folder, **models):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in models.items():
        (folder / f"{name}.onnxtxt").write_text(text)
    return folder


def expect(status, versions="*", **more):
    keys = {"product": "rtx", "versions": versions, "status": status} | more
    return "[[expect]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def start_pytest(folder, *arguments, **options):
    argv = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)]
    env = os.environ | {"COLUMNS": "200"}
    return subprocess.Popen(
        argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def run_pytest(folder, *arguments):
    process = start_pytest(folder, *arguments)
    output, _ = process.communicate(timeout=600)
    assert "INTERNALERROR" not in output, output
    return subprocess.CompletedProcess(process.args, process.returncode, output)
