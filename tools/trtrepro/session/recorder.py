"""Gathers results from test reports, in the controller: the results file, the summary and the exit code."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pytest

from trtrepro.core.matrix import split_cell_id
from trtrepro.core.result import Result
from trtrepro.reports.terminal import summary_lines
from trtrepro.session.items import RESULT_ATTRIBUTE
from trtrepro.session.options import options_of
from trtrepro.session.resume import WORKER_KEY, kept_results
from trtrepro.suite.results import ResultsFile, refuse_to_replace
from trtrepro.suite.selection import NO_TOOLCHAIN


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._path = options_of(config).results
        if self._path:
            refuse_to_replace(self._path)
        self._kept = kept_results(config)
        self._file: ResultsFile | None = None
        self._results: dict[object, Result] = {}
        self._selected = False
        self._problems: list[str] = []
        self._each = config.getoption("dist", "no") == "each"
        self._pending: dict[Any, set[str]] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_KEY] = msgspec.json.encode(self._kept).decode()
        node.workerinput["trtrepro_each"] = self._each

    def expect_cells(self, node: Any, ids: Sequence[str]) -> None:
        if self._each:
            self._pending[node] = set(ids)

    def _open(self) -> ResultsFile | None:
        if self._path and not self._file:
            self._file = ResultsFile(self._path, self._kept)
        return self._file

    def _write(self, result: Result | None) -> None:
        try:
            if (file := self._open()) and result:
                file.add(result)
        except OSError as error:
            self._problems.append(f"{self._path} is incomplete: {error.strerror or error}")
            self._path = self._file = None

    def _add(self, result: Result) -> None:
        self._results[result.key, result.host] = result
        self._write(result)

    def _add_lost(self, nodeid: str, reason: str) -> None:
        if key := split_cell_id(nodeid.partition("::")[2]):
            self._selected = True
            cell = dict(zip(("case", "variant", "toolchain", "target", "driver"), key, strict=True))
            self._add(msgspec.convert(cell | {"verdict": "blocked", "fails": True, "reason": reason}, Result))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """An older run's file must not pass for this one's, even if this one ends before its first cell."""
        if not session.config.option.collectonly:
            self._write(None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        encoded = getattr(report, RESULT_ATTRIBUTE, None)
        if encoded is not None:
            self._selected = True
            self._pending.get(getattr(report, "node", None), set()).discard(report.nodeid)
        if encoded:
            self._add(msgspec.json.decode(encoded, type=Result))
        elif report.when not in ("setup", "call", "teardown") and not self._each:
            self._add_lost(report.nodeid, "the pytest worker died during this cell; run again with --resume")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        for nodeid in sorted(self._pending.pop(node, ())) if error else ():
            self._add_lost(nodeid, f"the worker {node.gateway.id} was lost before this cell ended")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        results = self._results.values()
        if self._selected and not any(result.status for result in results) and not session.config.option.setuponly:
            self._problems.append("no cell was observed, so this run shows nothing" if results else NO_TOOLCHAIN)
        if (self._problems or any(result.fails for result in results)) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results or self._problems:
            terminalreporter.section("trtrepro")
            everything = terminalreporter.config.get_verbosity() > 0
            for line in summary_lines(list(self._results.values()), everything=everything):
                terminalreporter.write_line(line)
            for problem in self._problems:
                terminalreporter.write_line(problem, red=True, bold=True)
