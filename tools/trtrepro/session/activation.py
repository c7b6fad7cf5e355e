"""Switches the plugin on, in the controller and in each xdist worker."""

import os
from contextlib import ExitStack, nullcontext

import pytest

from trtrepro.core.errors import TrtReproError
from trtrepro.session.collection import Collection
from trtrepro.session.fleet import Fleet
from trtrepro.session.options import options_of
from trtrepro.session.recorder import Recorder
from trtrepro.suite.cases import find_manifests
from trtrepro.system import progress


def _show_progress(config: pytest.Config) -> None:
    """Writes past pytest's capture, which would hold a long export's progress back until it is over."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    stack = ExitStack()
    config.add_cleanup(stack.close)
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        terminal = stack.enter_context(os.fdopen(os.dup(2), "w", errors="backslashreplace"))
    stack.enter_context(progress.redirected(lambda line: print(f"\n  {line}", end="", file=terminal, flush=True)))


def _runs_cells_here(config: pytest.Config) -> bool:
    """False for the controller of a fleet, whose own toolchains and folders do not matter."""
    return all(spec.split("*")[-1] == "popen" for spec in config.getoption("tx", None) or ())


def activate(config: pytest.Config) -> None:
    is_worker = hasattr(config, "workerinput")
    _show_progress(config)
    try:
        options = options_of(config)
        if not is_worker and _runs_cells_here(config):
            _ = options.selection, [find_manifests(root) for root in options.cases if not root.is_dir()]
        config.pluginmanager.register(Collection(config), "trtrepro-collection")
        if not is_worker:
            config.pluginmanager.register(fleet := Fleet(config), "trtrepro-fleet")
            config.pluginmanager.register(Recorder(config, fleet), "trtrepro-recorder")
    except (TrtReproError, OSError) as error:
        raise pytest.UsageError(str(error)) from error
