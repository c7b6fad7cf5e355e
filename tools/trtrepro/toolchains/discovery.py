"""Toolchains that are on this machine without having been added."""

import glob
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from trtrepro.toolchains.inventory import Inventory
from trtrepro.toolchains.launch import LIBRARY_PATH
from trtrepro.toolchains.packages import in_interpreter
from trtrepro.toolchains.questions import HOST
from trtrepro.toolchains.tools import TOOLS, behind_tool

SYSTEM_PYTHON = "/usr/bin/python3"
SYSTEM_BINDINGS = "/usr/lib*/python3*/*-packages/tensorrt*"  # from deb and rpm packages, JetPack's too
PACKAGED_TOOL_FOLDERS = ("/usr/src/tensorrt/bin", "/opt/tensorrt/bin")  # deb, rpm and JetPack; NGC images
ARCHIVE_PARENTS = ("~", "C:/", "C:/Program Files") if os.name == "nt" else ("~", "/opt", "/usr/local")


def discover() -> Inventory:
    found = Inventory()
    # PYTHONPATH is part of this environment, though it is kept from every other interpreter.
    search = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    here = replace(HOST, environment={"PYTHONPATH": os.pathsep.join(search)} if search else {})
    found.extend(in_interpreter(sys.executable, here))
    if sys.executable != SYSTEM_PYTHON and glob.glob(SYSTEM_BINDINGS):
        found.extend(in_interpreter(SYSTEM_PYTHON))
    tools = {os.path.realpath(tool): tool for folder in _tool_folders() for tool in tools_in(folder)}
    for tool in tools.values():
        found.extend(behind_tool(tool))
    return found


def tools_in(folder: str | Path) -> list[str]:
    return [os.path.abspath(tool) for name in TOOLS if (tool := shutil.which(name, path=folder))]


def _tool_folders() -> Iterator[str]:
    yield from filter(None, os.get_exec_path())
    yield from PACKAGED_TOOL_FOLDERS
    for libraries in filter(None, os.environ.get(LIBRARY_PATH, "").split(os.pathsep)):
        yield os.path.join(libraries, os.pardir, "bin")
    for parent in ARCHIVE_PARENTS:
        yield from sorted(glob.glob(os.path.join(glob.escape(os.path.expanduser(parent)), "TensorRT-*", "bin")))
