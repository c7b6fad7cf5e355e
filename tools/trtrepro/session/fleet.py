"""Makes xdist fit for a fleet, in the controller: hosts differ, and one that is lost does not stop the others."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import execnet
import pytest

from trtrepro.session import hosts

HOST_KEY = "trtrepro_host"


class Fleet:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.each: bool = config.getoption("dist", "no") == "each"
        self.absent: dict[str, str] = {}  # by host, why it ran nothing
        self._names: dict[str, str] = {}  # by gateway id
        self._collected: dict[Any, int] = {}
        if self.each and self._xdist and self._xdist.nodemanager:  # switched on late, by a worker that found cases
            self._take_charge(self._xdist.nodemanager.specs)

    @property
    def _xdist(self) -> Any:
        return self._config.pluginmanager.get_plugin("dsession")

    @property
    def names(self) -> list[str]:
        return list(self._names.values())

    def name_of(self, node: Any) -> str:
        return self._names.get(node.gateway.id, node.gateway.id)

    def _take_charge(self, specs: Sequence[execnet.XSpec]) -> None:
        """With a dead worker xdist either stops the others or dials it again without end, and it has no hook there."""
        self._names = {str(spec.id): name for spec, name in zip(specs, hosts.host_names(specs), strict=True)}
        if self.each:
            self._finish_as_usual = self._xdist.worker_workerfinished
            self._xdist.worker_workerfinished, self._xdist.worker_errordown = self._finish, self._lose

    def _finish(self, node: Any) -> None:
        if node.workeroutput["exitstatus"] == pytest.ExitCode.USAGE_ERROR:
            self._lose(node, "; ".join(node.workeroutput.get("usage_error") or ["pytest refused its arguments"]))
        else:
            self._finish_as_usual(node)

    def _lose(self, node: Any, error: object) -> None:
        scheduler = self._xdist.sched
        self._config.hook.pytest_testnodedown(node=node, error=error)
        if not self._collected.get(node):
            self.absent[self.name_of(node)] = str(error).strip().splitlines()[-1]
        if node not in scheduler.nodes:
            scheduler.add_node(node)
        if node not in scheduler.node2collection:  # the others wait for every host's collection
            scheduler.add_node_collection(node, [])
        unfinished = list(scheduler.node2pending[node])
        for index in unfinished:
            scheduler.mark_test_complete(node, index)
        scheduler.remove_node(node)
        self._xdist._active_nodes.remove(node)
        if unfinished:
            self._xdist.handle_crashitem(scheduler.node2collection[node][unfinished[0]], node)
        if scheduler.collection_is_completed and not self._xdist.shuttingdown:
            scheduler.schedule()

    def _prepare(self, spec: execnet.XSpec, arguments: Sequence[str]) -> bool:
        hosts.keep_watch(spec)
        found = hosts.survey(spec) if spec.ssh and not spec.via else None
        if isinstance(found, str):
            self.absent[self._names[str(spec.id)]] = found
            return False
        hosts.pass_arguments(spec, arguments, found)
        return True

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[execnet.XSpec]) -> None:
        self._take_charge(specs)
        if all(spec.popen and not spec.chdir for spec in specs):
            return
        arguments = [str(word) for word in config.invocation_params.args]
        config.invocation_params = dataclasses.replace(config.invocation_params, args=())
        if not (config.getoption("rsyncdir", None) or config.getini("rsyncdirs")):
            self._xdist.nodemanager.roots = []  # or xdist copies pytest itself into each host's folder
        with ThreadPoolExecutor(len(specs)) as pool:
            ready = list(pool.map(lambda spec: self._prepare(spec, arguments), specs))
        specs[:] = [spec for spec, is_ready in zip(specs, ready, strict=True) if is_ready]
        config.option.tx = list(map(str, specs))
        if not specs:
            raise pytest.UsageError(*(f"host {name}: {why}" for name, why in sorted(self.absent.items())))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.each:
            node.workerinput[HOST_KEY] = self.name_of(node)

    def note_collection(self, node: Any, ids: Sequence[str]) -> None:
        self._collected[node] = len(ids)

    def pytest_runtest_logstart(self) -> None:
        """xdist counts only the last host's collection, and would exit 5 if that one is empty."""
        if self.each and self._collected and (session := self._config.pluginmanager.get_plugin("session")):
            session.testscollected = sum(self._collected.values())


def own_host(config: pytest.Config) -> str:
    """In a worker, its name in the fleet. Empty unless every host runs every cell."""
    return str(getattr(config, "workerinput", {}).get(HOST_KEY, ""))
