"""The fork servers that are idle, kept for later requests."""

import atexit
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from trtrepro.core.errors import Blocked
from trtrepro.core.manifest import Limits
from trtrepro.system.fork_server import ForkServer
from trtrepro.system.watch import Exit

Key = tuple[object, ...]

_idle: dict[Key, list[ForkServer]] = {}  # the one that has been idle longest is first
_lock, _last_used = threading.Lock(), threading.local()


def _take(key: Key, fresh: bool) -> ForkServer | None:
    """A used child is the warmest. Of the unused ones, the oldest has had the most time to get ready.

    Forks of one server share its memory's layout, so a fresh request never goes where the one before it went.
    """
    last = getattr(_last_used, repr(key), None) if fresh else None
    with _lock:
        while servers := _idle.get(key):
            servers.remove(server := min(servers, key=lambda each: (each is last, each.is_used == fresh)))
            if server.usable and server is not last:
                return server
            server.close()
    return None


def run_forked(
    argv: Sequence[str],
    env: Mapping[str, str] | None,
    request: Mapping[str, Any],
    limits: Limits,
    owner: object = None,
    *,
    fresh: bool = False,
    spares: int = 0,
) -> Exit:
    """Has the server that `argv` starts run `request`. The server is kept for later requests of the same owner.

    A `fresh` request goes to a child that serves no other. From the second request on, `spares` more servers are kept
    ready, so that no request waits for a new child.
    """
    key = (owner, *argv)
    server = _take(key, fresh) or ForkServer(argv, env)
    try:
        with _lock, suppress(Blocked, OSError):  # the request needs no spare
            while key in _idle and len(_idle[key]) < spares:
                _idle[key].append(ForkServer(argv, env))
        if fresh:
            server.renew()
        ending = server.run(request, limits)
    except BaseException:
        server.close()
        raise
    if fresh:
        server.renew()
    with _lock:
        _idle.setdefault(key, []).append(server)
    setattr(_last_used, repr(key), server)
    return ending


def renew_last(owner: object) -> None:
    """Replaces the children that served this thread last, unless another thread has taken their server since."""
    with _lock:
        for key, servers in _idle.items():
            if key[0] == owner and (server := getattr(_last_used, repr(key), None)) in servers:
                server.renew()


@atexit.register
def close_servers() -> None:
    with _lock:
        servers = [server for each in _idle.values() for server in each]
        _idle.clear()
    for server in servers:  # so that they wind down side by side
        server.stop()
    for server in servers:
        server.close()
