"""Programs that some tests need and pip does not install."""

import os
import shutil

import pytest


def program(*names):
    """A missing one skips the test, except in CI, where a skip would hide it for good."""
    folders = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    if found := next(filter(None, (shutil.which(name, path=folders) for name in names)), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
