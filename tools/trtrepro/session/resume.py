"""The results that `--resume` starts from. The controller reads them and hands them to its workers."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pytest

from trtrepro.core.result import Result
from trtrepro.session.options import options_of
from trtrepro.suite.results import read_results

_WORKER_KEY = "trtrepro_earlier"
_KEY = pytest.StashKey[list[Result]]()


def earlier_results(config: pytest.Config) -> list[Result]:
    if _KEY not in config.stash:
        options = options_of(config)
        if hasattr(config, "workerinput"):
            config.stash[_KEY] = msgspec.json.decode(config.workerinput.get(_WORKER_KEY, "[]"), type=list[Result])
        elif options.resume and options.results and options.results.exists():
            config.stash[_KEY] = read_results(options.results)
    return config.stash.setdefault(_KEY, [])


def hand_over(node: Any, results: Sequence[Result]) -> None:
    node.workerinput[_WORKER_KEY] = msgspec.json.encode(results)


def finished_cells(config: pytest.Config) -> dict[tuple[str, ...], Result]:
    """Cells that observed nothing are tried again."""
    return {result.key: result for result in earlier_results(config) if result.status is not None}
