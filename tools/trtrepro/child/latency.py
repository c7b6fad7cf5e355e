"""How long one inference takes."""

import time
from typing import Callable, List

_MOST_RUNS, _SECONDS = 100, 0.5


def median_ms(infer: Callable[[], object]) -> float:
    """`infer` must wait for its result, and must have run once already: a first run loads kernels."""
    times: List[float] = []
    while len(times) < _MOST_RUNS and sum(times) < _SECONDS:
        started = time.perf_counter()
        infer()
        times.append(time.perf_counter() - started)
    return sorted(times)[(len(times) - 1) // 2] * 1000
