"""Checks `-o FILE` before the work, whose result would be lost with nowhere to go."""

import os
from collections.abc import Collection
from pathlib import Path

from trtrepro.core.errors import InputError


def check_output(output: Path, suffixes: Collection[str]) -> None:
    if output.is_dir() or output.suffix.lower() not in suffixes:
        why = "this is a folder" if output.is_dir() else "this is another kind of file"
        raise InputError(f"-o {output}: {why}; name a file that ends in {' or '.join(suffixes)}")
    folder = next(parent for parent in output.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        why = "cannot be written to" if folder.is_dir() else "is not a folder"
        raise InputError(f"-o {output}: {folder} {why}; choose another place")
