"""The results file of a run: it grows a line at a time, and ends with one line for each cell."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from trtrepro.core.result import Result
from trtrepro.suite.results import ResultsFile, refuse_to_replace


class Ledger:
    """`by_host` is for a fleet, where each host has a line of its own for a cell."""

    def __init__(self, path: Path | None, earlier: Sequence[Result], *, by_host: bool) -> None:
        if path:
            refuse_to_replace(path)
        self.problem = ""
        self._path, self._by_host = path, by_host
        self._file: ResultsFile | None = None
        self._added: dict[object, Result] = {}
        self._earlier: dict[object, list[Result]] = defaultdict(list)
        for result in earlier:
            self._earlier[self._slot(result)].append(result)
        self._superseded = False

    @property
    def results(self) -> list[Result]:
        """Of this run."""
        return list(self._added.values())

    def _slot(self, result: Result) -> object:
        return (result.key, result.host) if self._by_host else result.key

    def _give_up(self, error: OSError) -> None:
        self.problem = f"{self._path} is incomplete: {error.strerror or error}"
        self._path = self._file = None

    def _rewrite(self) -> None:
        earlier = [result for results in self._earlier.values() for result in results]
        try:
            self._file = ResultsFile(self._path, [*earlier, *self._added.values()]) if self._path else None
        except OSError as error:
            self._give_up(error)

    def open(self, hosts: Collection[str] = ()) -> None:
        """Lines that are no cell, such as a broken manifest's, are dropped: this run's `hosts` will say them again."""
        if not self._file:
            for slot, (first, *_) in list(self._earlier.items()):
                if not first.toolchain and (first.host in hosts or not self._by_host):
                    del self._earlier[slot]
            self._rewrite()

    def add(self, result: Result) -> None:
        self.open()
        slot = self._slot(result)
        replaced = self._earlier.pop(slot, [self._added[slot]] if slot in self._added else [])
        self._added[slot] = result
        if self._file and replaced != [result]:
            self._superseded |= bool(replaced)
            try:
                self._file.add(result)
            except OSError as error:
                self._give_up(error)

    def close(self) -> None:
        if self._superseded:
            self._rewrite()
