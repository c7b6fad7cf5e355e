"""A case's variants and the tally's architectures, as one kind of thing: a model, and what it was seen to do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trtrepro.catalogue.corpus.tally import Tally, TallyLine
from trtrepro.core.case import Case, Variant
from trtrepro.core.drivers import unless_usual
from trtrepro.core.observation import Outcome
from trtrepro.core.versions import split_id
from trtrepro.core.words import Product
from trtrepro.models.resolve import recipe_identity
from trtrepro.suite.evidence import Record
from trtrepro.suite.jobs import set_up
from trtrepro.suite.observed import read_records
from trtrepro.suite.remedies import Remedy, read_remedies
from trtrepro.toolchains.targets import without_gpu


class Setup(Struct, frozen=True, order=True):
    """Only what was seen in one place is compared between releases."""

    target: str
    driver: str
    on_gpu: bool

    def __str__(self) -> str:
        return " ".join(filter(None, (self.target, "GPU" * self.on_gpu, unless_usual(self.driver))))


class Seen(NamedTuple):
    toolchain: str
    place: Setup
    outcome: Outcome
    unlisted: bool
    basis: tuple[str, ...] = ()  # the model and its settings, where releases may differ in those
    shows_reported: bool = False

    @property
    def label(self) -> str:
        return f"{self.place} (unlisted)" if self.unlisted else str(self.place)

    @property
    def is_settled(self) -> bool:
        """A run could tell no more."""
        return self.outcome.failed or self.outcome.ran_right

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.outcome.stage, self.outcome.status, self.outcome.signature


class Subject(Struct, frozen=True, kw_only=True):
    name: str
    seen: Sequence[Seen]
    form: str = ""  # of an architecture: its type and opset, and the packages that exported it
    case: Case | None = None
    variant: Variant | None = None
    operators: tuple[str, ...] = ()  # all in the model, if that is at hand
    remedies: Sequence[Remedy] = ()
    stale: int = 0  # records left out, since the model or its flags have changed


def tagged(case: Case, prefix: str) -> list[str]:
    return [tag.removeprefix(prefix) for tag in case.tags if tag.startswith(prefix)]


def _seen(record: Record) -> Seen:
    place, basis = Setup(record.target, record.driver, record.gpu_visible), (record.model, record.settings)
    return Seen(record.toolchain, place, record.outcome, record.on_unlisted_gpu, basis, record.shows_reported)


def _current(remedies: Sequence[Remedy], records: Sequence[Record]) -> Iterator[Remedy]:
    """Each takes the signature from its cell's evidence, so that it outlives a change in how signatures are worded."""
    same = "toolchain", "target", "driver", "model", "settings", "stage", "status"
    for remedy in remedies:
        fitting = (each for each in records if all(getattr(each, key) == getattr(remedy, key) for key in same))
        if record := next(fitting, None):
            yield replace(remedy, signature=record.signature)


def _of_variant(case: Case, variant: Variant, records: Sequence[Record], remedies: Sequence[Remedy]) -> Subject:
    """Nothing is fetched or exported, so only a file beside the manifest, or a recipe, can be seen to have changed."""
    operators = variant.model.fingerprint.operators if variant.model.fingerprint else ()
    if variant.model.file and records:
        setup = set_up(variant)
        operators, digests = setup.model.operators, {can: setup.digest(can_run=can) for can in (False, True)}
        today = {can_run: (setup.model.identity, digest) for can_run, digest in digests.items()}
        current = [r for r in records if (r.model, r.settings) == today[r.gpu_visible or r.target == "cpu"]]
    else:
        identity = recipe_identity(variant) if records else None
        current = [record for record in records if identity in (None, record.model)]
    seen = list(map(_seen, current))
    return Subject(
        name=case.name if variant.name == "default" else f"{case.name}/{variant.name}",
        seen=seen,
        case=case,
        variant=variant,
        operators=operators,
        remedies=list(_current(remedies, current)),
        stale=len(records) - len(current),
    )


def subjects_of_case(case: Case, product: Product) -> Iterator[Subject]:
    records, remedies = read_records(case.folder), read_remedies(case.folder)
    for variant in case.variants:
        own = [record for record in records if record.variant == variant.name and record.product == product]
        yield _of_variant(case, variant, own, [remedy for remedy in remedies if remedy.variant == variant.name])


def form_of(line: TallyLine) -> str:
    return f"{line.dtype} at opset {line.opset}, with {line.packages}"


def form_parts(form: str) -> tuple[str, str]:
    """The type and opset of an architecture's export, and the packages that made it."""
    kind, _, packages = form.partition(", with ")
    return kind, packages


def subjects_of_tally(tally: Tally, product: Product) -> list[Subject]:
    seen = defaultdict(list)
    for line in (line for line in tally.outcomes if split_id(line.toolchain)[0] == product):
        place = Setup(line.target, line.driver, without_gpu(line.target) is None)
        for name in line.architectures:
            seen[name, form_of(line)].append(Seen(line.toolchain, place, line.outcome, line.unlisted))
    return [Subject(name=name, form=form, seen=each) for (name, form), each in sorted(seen.items())]
