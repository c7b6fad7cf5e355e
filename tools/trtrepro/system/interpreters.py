"""Finds a Python of a wanted version. uv's own search stops at the first inactive pyenv shim it meets."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from trtrepro.core.versions import Version, parse_range

_OLDEST_MINOR, _NEWEST_MINOR = 6, 20
_NEWEST_TO_DOWNLOAD = 13


def find_python(versions: str) -> str:
    """An interpreter in the range: this one if it fits, else the newest here, else a version for uv to download."""
    wanted = parse_range(versions)
    if wanted.covers(sys.version_info[:3]):
        return sys.executable
    minors = [minor for minor in range(_NEWEST_MINOR, _OLDEST_MINOR - 1, -1) if wanted.covers((3, minor))]
    for minor in minors:
        for candidate in _candidates(minor):
            if (version := _version_of(candidate)) and wanted.covers(version):
                return candidate
    released = [minor for minor in minors if minor <= _NEWEST_TO_DOWNLOAD]
    return f"3.{released[0]}" if released and not re.fullmatch(r"[\d.]+", versions) else versions


def _candidates(minor: int) -> Iterator[str]:
    for folder in os.get_exec_path():
        # A shim is a slow shell script, and whether it works depends on the current folder.
        if Path(folder).name != "shims" and (found := shutil.which(f"python3.{minor}", path=folder)):
            yield found
    pyenv = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    yield from map(str, sorted(pyenv.glob(f"versions/3.{minor}.*/bin/python")))


def _version_of(python: str) -> Version | None:
    try:
        answer = subprocess.run([python, "--version"], capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.match(r"Python (\d+)\.(\d+)\.(\d+)", answer.stdout)
    return tuple(map(int, found.groups())) if found else None
