"""Results files: JSON Lines, one cell a line."""

import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trtrepro.core.errors import InputError, at
from trtrepro.core.formats import decode_json
from trtrepro.core.observation import same_outcome
from trtrepro.core.result import Plan, Result
from trtrepro.core.versions import has_prefix
from trtrepro.suite.old_results import with_typed_facts
from trtrepro.system import progress
from trtrepro.system.files import read_text, write_whole

FORMAT = 2  # of a file; the same line in a JSON answer has format 1
MAX_RESULTS_BYTES = 2**30


def encode(result: Result) -> bytes:
    return msgspec.json.encode(result) + b"\n"


def _stored(result: Result) -> bytes:
    return encode(replace(result, format=2))


def is_cut_off(text: str) -> bool:
    """Whether the last line was left unfinished."""
    line = text.rpartition("\n")[2]
    try:
        msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        return line.startswith("{") and "truncated" in str(error)
    return False


def read_results(path: Path) -> list[Result]:
    return parse_results(read_text(path, MAX_RESULTS_BYTES), path)


def parse_results(text: str, path: Path) -> list[Result]:
    return latest(parse_lines(text, path))


def parse_lines(text: str, path: Path) -> list[Result]:
    """A last line that a killed run left unfinished is passed over."""
    lines = text.split("\n")
    if is_cut_off(lines[-1]):
        progress.say(f"{path}: line {len(lines)} is cut off and was left out")
        lines.pop()
    results = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            with at(f"{path}: line {number} is not a result"):
                result = decode_json(line, Result, FORMAT)
                if result.status and not result.stage:
                    raise InputError("it has a `status` but no `stage`")
            results.append(replace(with_typed_facts(result) if result.format == 1 else result, format=1))
    return results


def latest(results: Iterable[Result]) -> list[Result]:
    """Within one file, a cell's later line replaces its earlier one."""
    return list({(result.key, result.host): result for result in results}.values())


def write_results(path: Path, results: Iterable[Result]) -> None:
    write_whole(path, b"".join(map(_stored, results)))


def refuse_to_replace(path: Path, inputs: Sequence[Path] = ()) -> None:
    """A slip such as `--results model.onnx` must not cost the user a file."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file for the results")
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{path}: {blocker} is a file, not a folder")
    if path.is_file():
        if any(map(path.samefile, inputs)):
            raise InputError(f"{path}: this command also reads that file, so it is left alone; name another")
        with path.open("rb") as file:
            start = file.read(4096)
        if start.strip() and not (b'"format"' in start and b'"case"' in start):
            raise InputError(f"{path}: exists and is not a results file, so it is left alone; name another")


class ResultsFile:
    """Appends each line with one write, so that a killed run leaves all its finished cells."""

    def __init__(self, path: Path, kept: Iterable[Result] = ()) -> None:
        refuse_to_replace(path)
        if path.is_file() or not path.exists():  # but not /dev/stdout
            write_results(path, kept)
        self.path = path

    def add(self, result: Result) -> None:
        with self.path.open("ab", buffering=0) as file:
            line, size = _stored(result), file.tell() if file.seekable() else 0
            if (written := file.write(line)) < len(line):
                os.ftruncate(file.fileno(), size)
                raise OSError(f"only {written} bytes of a line could be written; the disk may be full")


def plan_of(keys: Iterable[tuple[str, ...]]) -> Plan:
    """For a run that is not shared among shards. Its lines never fill the holes of another."""
    return Plan(uuid.uuid4().hex[:16], len(set(keys)))


def holes(results: Sequence[Result]) -> list[str]:
    """What merged results lack of the matrices that their runs planned."""
    by_plan = defaultdict(list)
    for result in results:
        if result.plan:
            by_plan[result.plan.id, result.plan.cells].append(result)
    found = []
    for (_, planned), members in by_plan.items():
        if (have := len({result.key for result in members})) < planned:
            shards = {result.plan.shard for result in members if result.plan and result.plan.shard}
            count = int(next(iter(shards)).partition("/")[2]) if shards else 0
            absent = [name for index in range(1, count + 1) if (name := f"{index}/{count}") not in shards]
            where = f" (nothing from shard {', '.join(absent)})" if absent else ""
            toolchains = ", ".join(sorted({result.toolchain for result in members}))
            found.append(f"{planned - have} of {planned} planned cells on {toolchains} have no result{where}")
    return found


def told_apart(files: Sequence[Sequence[Result]], *, across: bool) -> list[list[Result]]:
    """`try` names a model after its file, and exporters call every file `model.onnx`.

    Models of one name get their hash in it if one file holds both, or with `across` if any two files do. So does one
    model that was built in two ways.
    """
    hashes, ways = defaultdict(set), defaultdict(set)
    for number, results in enumerate(files):
        for result in (result for result in results if result.model_sha256 and result.about != "case"):
            hashes[result.case, 0 if across else number].add(result.model_sha256)
            ways[result.case, result.model_sha256, result.key, number].add(result.settings)
    by_hash, by_way = ({key[0] for key, found in each.items() if len(found) > 1} for each in (hashes, ways))

    def named(result: Result) -> Result:
        marks = [
            (result.model_sha256 or "")[:8] * (result.case in by_hash),
            result.settings[:6] * (result.case in by_way),
        ]
        return replace(result, case=" ".join(filter(None, (result.case, *marks)))) if any(marks) else result

    return [list(map(named, results)) for results in files]


def as_flaky(result: Result, differing: str, agreeing: int, runs: int, host: str = "") -> Result:
    other = "that in other native functions" if differing == str(result.outcome) else differing
    reason = f"{agreeing} of {runs} runs gave {result.outcome}; another gave {other}{host and f' on {host}'}"
    return replace(result, verdict="flaky", fails=True, reason=reason)


def _merge_hosts(results: list[Result]) -> Result:
    """Several hosts may have run one cell. They must agree."""
    first, *others = sorted(results, key=lambda result: (result.status is None, result.verdict != "flaky"))
    for other in others:
        if first.outcome and other.outcome and not same_outcome(first.outcome, other.outcome):
            return as_flaky(first, str(other.outcome), 1, len(results), other.host)
    return first


def cells_of(everything: Sequence[Result], prefix: str) -> list[Result]:
    """One result for each cell of the toolchains that `prefix` names."""
    by_cell = defaultdict(list)
    for result in everything:
        if not prefix or not result.toolchain or has_prefix(result.toolchain, prefix):
            by_cell[result.key].append(result)
    return [_merge_hosts(same_cell) for same_cell in by_cell.values()]
