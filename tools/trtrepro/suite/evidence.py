"""What is known about a cell beforehand, as claims in order of authority."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from trtrepro.core.case import Variant
from trtrepro.core.drivers import DRIVERS
from trtrepro.core.errors import at
from trtrepro.core.job import Toolchain
from trtrepro.core.manifest import Expect
from trtrepro.core.observation import Observation, Outcome, same_outcome
from trtrepro.core.versions import Version, end_of, parse_range, split_id
from trtrepro.core.words import Product, Stage, Status
from trtrepro.manifest import patterns
from trtrepro.manifest.rules import stage_of
from trtrepro.toolchains.support import unlisted_gpu

FORMAT = 2
UNLISTED = "on a GPU that NVIDIA does not list for it"


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Observed evidence: one line of `observed.jsonl`."""

    format: Literal[1, 2]
    variant: str
    toolchain: str
    target: str  # the architecture
    driver: str
    gpu_visible: bool = False
    stage: Stage
    status: Status
    partly: bool = False  # compared
    signature: str = ""
    signal: str | None = None
    frames: tuple[str, ...] = ()
    binary: str = ""
    shows_reported: bool = False
    model: str  # with `settings`, what it was observed on
    settings: str

    @property
    def product(self) -> Product:
        return split_id(self.toolchain)[0]

    @property
    def version(self) -> Version:
        return split_id(self.toolchain)[1]

    @property
    def on_unlisted_gpu(self) -> bool:
        if not (self.gpu_visible and self.target[2:].isdigit() and self.driver in DRIVERS):
            return False
        return bool(
            unlisted_gpu(Toolchain(product=self.product, version=self.version), int(self.target[2:]), self.driver)
        )

    @property
    def key(self) -> tuple[str, str, str, bool, Product, Version]:
        return self.variant, self.target, self.driver, self.gpu_visible, self.product, self.version

    @property
    def outcome(self) -> Outcome:
        return Outcome(
            stage=self.stage,
            status=self.status,
            signature=self.signature,
            signal=self.signal,
            frames=self.frames,
            binary=self.binary,
            partly=self.partly,
        )


class Setting(Struct, frozen=True, kw_only=True):
    """Where a variant ran, and on what: the things that evidence is keyed by."""

    product: Product
    version: Version
    architecture: str
    driver: str
    gpu_visible: bool
    model: str
    settings: str


def fits(expect: Expect, seen: Observation) -> bool:
    """Whether `seen` is the failure that `expect` describes."""
    if seen.status != expect.status or expect.stage not in (None, seen.stage) or not seen.failed:
        return False
    if expect.signal not in (None, seen.signal):
        return False
    with at("expect.match"):
        return expect.match is None or any(patterns.search(expect.match, text) for text in (seen.cause, seen.log))


class Claim(Struct, frozen=True):
    source: Record | Expect
    inherited: bool = False
    binding: bool = True  # false for a report about another model than this one

    @property
    def failed(self) -> bool:
        return self.source.status != "ok"

    @property
    def stage(self) -> Stage | None:
        return stage_of(self.source) if isinstance(self.source, Expect) else self.source.stage

    def describes(self, seen: Observation) -> bool:
        if isinstance(self.source, Expect):
            return fits(self.source, seen)
        return seen.failed and same_outcome(self.source.outcome, seen)

    def __str__(self) -> str:
        source = self.source
        if isinstance(source, Record):
            what, whose = (
                str(source.outcome),
                f"observed on {source.toolchain}" + f", {UNLISTED}" * source.on_unlisted_gpu,
            )
        else:
            what = f"{source.stage}:{source.status}" if source.stage and self.failed else source.status
            what += f" ({source.signal})" if source.signal else ""
            what += f" matching /{source.match}/" if source.match else ""
            whose = f"reported for {source.product} {'' if source.versions == '*' else source.versions}".rstrip()
        return f"{what}, {'inherited from what was ' if self.inherited else ''}{whose}"


class Evidence(Struct, frozen=True):
    tiers: tuple[tuple[Claim, ...], ...]  # observed for this version, reported for it, inherited
    known: tuple[Claim, ...]  # failures that the case knows under any key
    stale: bool  # observed evidence for this cell was left out, since the model or flags have changed


def _inherit(records: Sequence[Record], reports: Sequence[Expect], version: Version) -> tuple[Claim, ...]:
    """The evidence of the nearest earlier version that has any."""
    last = max((record for record in records if record.version < version), key=lambda r: r.version, default=None)
    ends = [(parse_range(expect.versions).end_before(version), expect) for expect in reports]
    nearest = max((end for end, _ in ends if end), default=None)
    # A report on 1.6 ends at 1.7, yet is no nearer than an observation of 1.6.1.120.
    if last and (nearest is None or nearest <= end_of(last.version[: max(2, len(nearest))])):
        return (Claim(last, inherited=True),)
    return tuple(Claim(expect, inherited=True) for end, expect in ends if end and end == nearest)


def _applies(expect: Expect, where: Setting) -> bool:
    scopes = ((where.architecture, expect.targets), (where.driver, expect.drivers))
    return expect.product == where.product and all(not scope or value in scope for value, scope in scopes)


def _is_current(record: Record, where: Setting) -> bool:
    """Settings cover the inputs only on a target that can run, so they say nothing across that divide."""
    comparable = (record.gpu_visible or record.target == "cpu") == (where.gpu_visible or where.architecture == "cpu")
    return record.model == where.model and (record.settings == where.settings or not comparable)


def gather(variant: Variant, records: Sequence[Record], where: Setting) -> Evidence:
    """`records` are those of the whole case."""
    own = [record for record in records if record.variant == variant.name]
    current = [record for record in own if _is_current(record, where)]
    of_product = [record for record in current if record.product == where.product]
    here = (variant.name, where.architecture, where.driver, where.gpu_visible, where.product)
    once_keyed = [record for record in own if record.key[:-1] == here and record.version <= where.version]
    keyed = [record for record in once_keyed if _is_current(record, where)]

    model = variant.model
    binding = not model.is_substitute or where.product in model.shows_on or any(r.shows_reported for r in of_product)
    reports = [expect for expect in variant.expect if _applies(expect, where)]
    observed = tuple(Claim(record) for record in keyed if record.version == where.version)
    # Someone else's report that states no version does not say that every version fails.
    covering = [expect for expect in reports if parse_range(expect.versions).covers(where.version)]
    reported = tuple(Claim(e, binding=binding and not (model.is_substitute and e.versions == "*")) for e in covering)
    has_own = observed or any(claim.binding for claim in reported)
    inherited = () if has_own else _inherit(keyed, reports if binding else (), where.version)

    # Without a pattern, a report says too little to recognise its failure in another product or model.
    named = [
        expect
        for expect in variant.case_expect
        if expect.match or (binding and expect.product == where.product and expect in variant.expect)
    ]
    sources: list[Record | Expect] = [*current, *(r for r in records if r.variant != variant.name), *named]
    known = tuple(Claim(source) for source in sources if source.status != "ok")
    return Evidence((observed, reported, inherited), known, stale=not observed and len(keyed) < len(once_keyed))
