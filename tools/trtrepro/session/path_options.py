"""Keeps `--results FILE` and `--cases DIR` from costing a project its pytest settings.

pytest looks for its configuration before it knows any plugin's options, so it takes such a value for a test path. If
that path exists outside the project, the project's settings are not found. Written `--results=FILE`, it does no harm.
"""

import dataclasses
import os
from pathlib import Path

import pytest

_PATH_OPTIONS = ("--cases", "--results", "--trtrepro-cases", "--trtrepro-results")


def restart_if_misled(config: pytest.Config) -> int | None:
    """The exit code of a run with joined arguments, if this one has to be replaced by that."""
    typed = config.invocation_params
    joined: list[str] = []
    misled = False
    for word in map(str, typed.args):
        if joined and joined[-1] in _PATH_OPTIONS:
            joined[-1] += f"={word}"
            path = Path(os.path.abspath(typed.dir / word))
            misled |= os.path.exists(path) and not path.is_relative_to(typed.dir)
        else:
            joined.append(word)
    if misled and not config.option.inifilename:
        return pytest.main(joined, plugins=list(typed.plugins or ()))
    # xdist's workers read these again, by which time the results file exists.
    config.invocation_params = dataclasses.replace(typed, args=tuple(joined))
    return None
