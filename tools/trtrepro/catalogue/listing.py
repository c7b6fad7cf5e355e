"""Browsing cases by what their manifests and observations say. Nothing is built, run, fetched or exported."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct

from trtrepro.core.case import Case, Variant
from trtrepro.core.errors import InputError, at, suggest
from trtrepro.core.manifest import Fault
from trtrepro.core.versions import format_version, parse_range, split_id
from trtrepro.core.words import Product, Stage, Status
from trtrepro.suite.cases import load_case
from trtrepro.suite.observed import read_records
from trtrepro.system.files import inside
from trtrepro.toolchains.targets import select_targets

ANY_FAILURE = "failed"
_OUTCOMES = (*get_args(Status), ANY_FAILURE)
_OPERATOR_TAG = "op-"


class Indication(Struct, frozen=True, kw_only=True):
    """One piece of evidence."""

    source: Literal["reported", "observed"]
    variant: str
    product: Product
    versions: str
    targets: tuple[str, ...]  # none: any
    stage: Stage | None
    status: Status
    signature: str = ""
    gpu_visible: bool = False
    unlisted_gpu: bool = False
    partly: bool = False  # compared


class ListedCase(Struct, frozen=True, kw_only=True):
    case: str
    title: str
    folder: str
    tags: tuple[str, ...]
    links: tuple[str, ...]
    workaround: str
    fault: Fault | None = None
    labels: dict[str, str]  # of each variant's model, empty for one that needs none
    evidence: list[Indication]  # only what the filters ask about


class Listing(Struct, frozen=True, kw_only=True):
    format: int = 1
    total: int
    cases: list[ListedCase]
    problems: list[str]


class Query(Struct, frozen=True, kw_only=True):
    """A case needs every word, tag and operator, and one piece of evidence that fits the other three at once."""

    words: Sequence[str] = ()
    tags: Sequence[str] = ()
    operators: Sequence[str] = ()
    toolchains: Sequence[str] = ()
    targets: Sequence[str] = ()
    outcomes: Sequence[str] = ()


def _folded(words: Sequence[str]) -> list[str]:
    return [word.strip().casefold() for word in words]


def _normalised(query: Query) -> Query:
    for outcome in _folded(query.outcomes):
        if outcome not in _OUTCOMES:
            raise InputError(f"--outcome: no outcome {outcome!r}; {suggest(outcome, _OUTCOMES)}")
    with at("--toolchain"):
        for toolchain in query.toolchains:
            split_id(toolchain)
    return Query(
        words=_folded(query.words),
        tags=_folded(query.tags),
        operators=_folded(query.operators),
        toolchains=query.toolchains,
        targets=[target.architecture for target in select_targets(list(query.targets))] if query.targets else (),
        outcomes=_folded(query.outcomes),
    )


def _evidence(case: Case) -> Iterator[Indication]:
    for variant in case.variants:
        for expect in variant.expect:
            yield Indication(
                source="reported",
                variant=variant.name,
                product=expect.product,
                versions=expect.versions,
                targets=expect.targets,
                stage=expect.stage,
                status=expect.status,
            )
    names = {variant.name for variant in case.variants}
    for record in (record for record in read_records(case.folder) if record.variant in names):
        yield Indication(
            source="observed",
            variant=record.variant,
            product=record.product,
            versions=format_version(record.version),
            targets=(record.target,),
            stage=record.stage,
            status=record.status,
            signature=record.signature,
            gpu_visible=record.gpu_visible,
            unlisted_gpu=record.on_unlisted_gpu,
            partly=record.partly,
        )


def _covers(known: Indication, toolchain: str) -> bool:
    product, version = split_id(toolchain)
    return product == known.product and (not version or parse_range(known.versions).covers(version))


def _fits(known: Indication, query: Query) -> bool:
    outcomes = {known.status} if known.status == "ok" else {known.status, ANY_FAILURE}
    return (
        (not query.toolchains or any(_covers(known, toolchain) for toolchain in query.toolchains))
        and (not query.targets or not known.targets or not set(known.targets).isdisjoint(query.targets))
        and (not query.outcomes or not outcomes.isdisjoint(query.outcomes))
    )


def _operators_of(variant: Variant) -> tuple[str, ...]:
    """Of a model that is not beside its manifest, only those in its fingerprint are known."""
    from trtrepro.models.onnx_file import model_from_file  # onnx takes longer to import than a listing does

    if variant.model.file:
        return model_from_file(inside(variant.folder, variant.model.file)).operators
    return variant.model.fingerprint.operators if variant.model.fingerprint else ()


def _has_operators(case: Case, wanted: Sequence[str]) -> bool:
    tagged = [tag.removeprefix(_OPERATOR_TAG) for tag in case.tags if tag.startswith(_OPERATOR_TAG)]
    missing = set(wanted).difference(_folded(tagged))
    return not missing or missing <= {name for variant in case.variants for name in _folded(_operators_of(variant))}


def _entry(case: Case, query: Query) -> ListedCase | None:
    text = "\n".join([case.name, case.title, case.notes, *case.tags, *case.links]).casefold()
    if not all(word in text for word in query.words) or not set(query.tags) <= set(_folded(case.tags)):
        return None
    evidence = [known for known in _evidence(case) if _fits(known, query)]
    if not evidence and (query.toolchains or query.targets or query.outcomes):
        return None
    if not _has_operators(case, query.operators):
        return None
    return ListedCase(
        case=case.name,
        title=case.title,
        folder=str(case.folder),
        tags=case.tags,
        links=case.links,
        workaround=case.workaround,
        fault=case.fault,
        labels={variant.name: variant.model.label for variant in case.variants},
        evidence=evidence,
    )


def list_cases(manifests: Sequence[Path], query: Query) -> Listing:
    query, entries, problems = _normalised(query), [], []
    for path in manifests:
        try:
            if entry := _entry(load_case(path), query):
                entries.append(entry)
        except InputError as error:
            problems.append(str(error))
    return Listing(total=len(manifests), cases=sorted(entries, key=lambda entry: entry.case), problems=problems)
