"""Puts TensorRT's type stubs where mypy-child.ini looks for them. Usage: python tests/child/install_stubs.py

Installed in the usual way they would bring all of TensorRT, and a few of their generated signatures are not Python.
"""

import ast
import re
import subprocess
from pathlib import Path

import uv

STUBS = Path(__file__).parents[2] / ".stubs"


def repaired(signature):
    try:
        ast.parse(signature[0] + " ...")
    except SyntaxError:
        return f"def {signature[1]}(*args, **kwargs):"
    return signature[0]


if __name__ == "__main__":
    install = ["pip", "install", "--no-deps", "--link-mode=copy", f"--target={STUBS}", "tensorrt-stubs==10.13.0.35.1"]
    subprocess.run([uv.find_uv_bin(), *install], check=True)
    path = STUBS / "tensorrt_bindings" / "tensorrt.pyi"
    path.write_text(re.sub(r"def (\w+)\(.*:$", repaired, path.read_text("utf-8"), flags=re.MULTILINE), "utf-8")
