"""Matches a model against the catalogue's advisories: the wrong results that can be foreseen with no GPU."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trtrepro.core.advice import Advice
from trtrepro.core.case import Case
from trtrepro.core.job import Job, Target, Toolchain
from trtrepro.core.pattern import Advisory
from trtrepro.core.versions import split_id
from trtrepro.suite.advisory_scope import Grounds, grounds_for
from trtrepro.suite.cases import MAX_MANIFEST_BYTES, known_manifests, load_case
from trtrepro.suite.evidence import Record
from trtrepro.suite.observed import read_records
from trtrepro.system.files import read_bytes

if TYPE_CHECKING:  # onnx is imported only once a model has an operator that some advisory names
    from trtrepro.graphs.wiring import Wiring


class Entry(NamedTuple):
    advisory: Advisory
    case: Case
    records: Sequence[Record]

    def grounds(self, toolchain: Toolchain, architecture: str) -> Grounds | None:
        return grounds_for(self.advisory, self.case, self.records, toolchain, architecture.split("+"))


@lru_cache(maxsize=4)
def _entries(_working_folder: str) -> tuple[Entry, ...]:
    paths = (path for path in known_manifests(()) if b"advisory" in read_bytes(path, MAX_MANIFEST_BYTES))
    cases = [(case, read_records(case.folder)) for case in map(load_case, paths) if case.advisories]
    return tuple(Entry(advisory, case, records) for case, records in cases for advisory in case.advisories)


def known_advisories() -> tuple[Entry, ...]:
    """Those of the shipped cases and of ./cases."""
    return _entries(os.getcwd())


def advice_for(
    operators: Collection[str],
    wiring: Callable[[], "Wiring"],
    toolchain: Toolchain,
    target: Target,
    model_type: str = "",
    *,
    special: bool = True,
) -> tuple[Advice, ...]:
    """Without `special`, those that need special inputs are left out."""
    found = []
    for entry in (each for each in known_advisories() if special or not each.advisory.needs_inputs):
        advisory = entry.advisory
        may_match = not set(operators).isdisjoint(advisory.node.op) and advisory.is_for(model_type)
        if not may_match or not (grounds := entry.grounds(toolchain, target.architecture)):
            continue
        from trtrepro.graphs.matching import matching_nodes

        if nodes := matching_nodes(advisory, wiring()):
            advice = Advice(
                known=entry.case.name,
                says=advisory.says,
                operators=tuple(sorted({node.op_type for node in nodes})),
                nodes=wiring().names(nodes),
                inside=wiring().inside(nodes),
                needs_inputs=advisory.needs_inputs,
                source=grounds.source,
                inherited=grounds.inherited,
                evidence=grounds.text,
                workaround=entry.case.workaround,
            )
            found.append(advice)
    return tuple(found)


@lru_cache(maxsize=8)
def _wiring(path: Path, _sha256: str) -> "Wiring":
    from trtrepro.graphs.weights import take_in_small
    from trtrepro.graphs.wiring import Wiring
    from trtrepro.models.onnx_file import read_graph

    return Wiring(take_in_small(read_graph(path), path.parent))


def advice_for_job(job: Job) -> tuple[Advice, ...]:
    model = job.model
    if model.kind != "onnx" or job.target.sm is None:
        return ()
    wiring = partial(_wiring, model.path, model.sha256)
    return advice_for(model.operators, wiring, job.toolchain, job.target, model.model_type)


def holds_on(advice: Advice, toolchain_id: str, architecture: str) -> bool:
    """Whether the same graph would get this advice on another toolchain."""
    product, version = split_id(toolchain_id)
    entries = (
        each for each in known_advisories() if (each.case.name, each.advisory.says) == (advice.known, advice.says)
    )
    return any(each.grounds(Toolchain(product=product, version=version), architecture) for each in entries)


def is_for_some_targets(advice: Advice) -> bool:
    return any(each.advisory.targets for each in known_advisories() if each.case.name == advice.known)
