"""Which child of which fork server gets a request."""

import os
import sys

import psutil
import pytest

from trtrepro.core.manifest import Limits
from trtrepro.system.process import CHILD_FOLDER
from trtrepro.system.servers import close_servers, renew_last, run_forked

SERVER = """
import os, subprocess, forkserver
served = []
def handle(request):
    print(os.getpid(), os.getppid(), len(served), flush=True)
    served.append(subprocess.Popen(["sleep", "600"]))
    return request["code"]
forkserver.serve(handle, lambda: print("prepared", flush=True))
"""


@pytest.fixture
def ask():
    def run(code=None, **options):
        env = os.environ | {"PYTHONPATH": str(CHILD_FOLDER)}
        ending = run_forked([sys.executable, "-Bc", SERVER], env, {"cwd": "/", "code": code}, Limits(), "me", **options)
        child, server, earlier = map(int, ending.log.split()[-3:])
        assert ending.log.startswith("prepared") == (not earlier)
        return child, server, earlier

    close_servers()
    yield run
    close_servers()


def servers():
    return {each.pid for each in psutil.Process().children() if SERVER in each.cmdline()}


@pytest.mark.parametrize("spares", [0, 2])
def test_a_fresh_request_has_a_child_to_itself(ask, spares):
    seen = [ask(fresh=fresh, spares=spares) for fresh in (False, False, True, True, False)]
    assert [earlier for _, _, earlier in seen] == [0, 1, 0, 0, 2 if spares else 0]
    assert all([child for child, _, _ in seen].count(fresh) == 1 for fresh, _, _ in seen[2:4])
    assert seen[1][1] != seen[2][1] != seen[3][1]
    assert len(servers()) == 1 + spares


def test_one_request_starts_no_spare(ask):
    ask(spares=2)
    assert len(servers()) == 1


@pytest.mark.parametrize("is_wrong", [False, True])
def test_after_a_fault_a_spare_takes_over(ask, is_wrong):
    _, first, _ = ask(spares=1)
    assert ask(None if is_wrong else 1, spares=1)[1] == first
    if is_wrong:
        renew_last("me")
    _, second, earlier = ask(spares=1)
    assert (servers(), earlier) == ({first, second}, 0)
    assert first != second


def test_closing_leaves_no_spare_or_descendant_behind(ask):
    ask(spares=2), ask(spares=2)
    family = psutil.Process().children(recursive=True)
    close_servers()
    assert len(family) >= 6
    assert not [each for each in family if each.is_running() and {SERVER, "sleep"} & set(each.cmdline())]
