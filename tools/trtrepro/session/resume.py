"""The results that `--resume` starts from. The controller reads them and hands them to its workers."""

import platform

import msgspec
import pytest

from trtrepro.core.result import Result
from trtrepro.session.options import options_of
from trtrepro.suite.results import read_results

WORKER_KEY = "trtrepro_earlier"
_KEY = pytest.StashKey[list[Result]]()


def kept_results(config: pytest.Config) -> list[Result]:
    """Cells that observed nothing are tried again."""
    if _KEY not in config.stash:
        options = options_of(config)
        if hasattr(config, "workerinput"):
            results = msgspec.json.decode(config.workerinput.get(WORKER_KEY, "[]"), type=list[Result])
        else:
            results = (
                read_results(options.results) if options.resume and options.results and options.results.exists() else []
            )
        config.stash[_KEY] = [result for result in results if result.status is not None]
    return config.stash[_KEY]


def earlier_results(config: pytest.Config) -> dict[tuple[str, ...], Result]:
    """Where every host runs every cell, each resumes only its own."""
    own_only = getattr(config, "workerinput", {}).get("trtrepro_each", False)
    return {result.key: result for result in kept_results(config) if not own_only or result.host == platform.node()}
