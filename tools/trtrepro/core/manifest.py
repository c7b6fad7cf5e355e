"""The types of `case.toml`. The JSON Schema is generated from them; docs/manifest.md explains each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from trtrepro.core.pattern import Advisory
from trtrepro.core.table import Architecture, Name, Table
from trtrepro.core.words import Driver, ModelKind, Owner, Product, Stage, Status

FORMAT = 1

Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$", description="a SHA-256, as 64 hex digits")]
TargetName = Annotated[
    str,
    Meta(
        pattern=r"^(sm[0-9]{2,3}(\+sm[0-9]{2,3})*|portable|gpu|cpu)$", description="a target such as sm86 or portable"
    ),
]
Link = Annotated[str, Meta(pattern=r"^https?://\S+$", description="an http or https address")]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Tolerance = Annotated[float, Meta(ge=0)]


class Hub(Table, frozen=True, kw_only=True):
    """Files of a Hugging Face repository. `file` is the model; `files` are fetched beside it."""

    repo: str = ""
    revision: str = "main"
    file: str | None = None
    files: tuple[str, ...] = ()


class Patch(Table, frozen=True, kw_only=True):
    """Replaces text that occurs exactly once in the source of a module that the recipe imports."""

    module: str
    old: str
    new: str


class Recipe(Table, frozen=True, kw_only=True):
    """A script whose `export(path, args)` writes the model, run in its own pinned environment."""

    script: str = ""
    python: str | None = None
    requirements: tuple[str, ...] = ()
    patches: tuple[Patch, ...] = ()


class Fingerprint(Table, frozen=True, kw_only=True):
    """Names from the reporter's log that the graph must hold."""

    nodes: tuple[str, ...] = ()
    tensors: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()


class ModelSource(Table, frozen=True, kw_only=True):
    """Where the model comes from: one of file, hub, url, recipe, network, torch and unavailable."""

    file: str | None = None
    hub: Hub | None = None
    url: Link | None = None
    recipe: Recipe | None = None
    network: str | None = None
    torch: str | None = None
    unavailable: str | None = None
    sha256: Sha256 | None = None
    weights: Hub | None = None
    args: dict[str, Any] = {}
    fingerprint: Fingerprint | None = None
    model_type: str = ""
    fidelity: Literal["original", "stand-in", "related"] | None = None
    shows_on: tuple[Product, ...] = ()

    @property
    def kind(self) -> ModelKind:
        return "network" if self.network else "torch" if self.torch else "onnx"

    @property
    def is_substitute(self) -> bool:
        return self.fidelity in ("stand-in", "related")

    @property
    def label(self) -> str:
        """What a reader must be told wherever this model is displayed."""
        if not self.is_substitute:
            return ""
        if self.shows_on:
            return f"{self.fidelity} model, shows the reported failure on {', '.join(self.shows_on)}"
        return f"{self.fidelity} model, not known to show the reported failure"


SOURCE_KEYS = ("file", "hub", "url", "recipe", "network", "torch", "unavailable")


class Build(Table, frozen=True, kw_only=True):
    """How to build. `flags` use trtexec's spelling; `options` go to the ONNX Runtime provider or Torch-TensorRT."""

    flags: tuple[str, ...] | str = ()
    drivers: tuple[Driver, ...] = ()
    options: dict[str, Any] = {}


class Input(Table, frozen=True, kw_only=True):
    """One input: seeded values in `range` (both ends included), literal `values`, or a .npy or .pb `file`."""

    range: tuple[int | float, int | float] | None = None
    values: tuple[bool | int | float, ...] | None = None
    file: str | None = None
    shape: tuple[Annotated[int, Meta(ge=0)], ...] | None = None


class Output(Table, frozen=True, kw_only=True):
    """One output: its expected values in a .npy or .pb `file`, and its own tolerances."""

    file: str | None = None
    atol: Tolerance | None = None
    rtol: Tolerance | None = None


class Slow(Table, frozen=True, kw_only=True):
    """The cell is `slow` when its latency is more than `ratio` times that of the variant `than`."""

    than: Name
    ratio: Annotated[float, Meta(gt=1)]


class Run(Table, frozen=True, kw_only=True):
    """How to run the engine and compare its outputs, where the target can run it."""

    enabled: bool = True
    compare: bool = True
    seed: Annotated[int, Meta(ge=0)] = 0
    atol: Tolerance | None = None
    rtol: Tolerance | None = None
    inputs: dict[str, Input] = {}
    outputs: dict[str, Output] = {}
    slow: Slow | None = None


class Limits(Table, frozen=True, kw_only=True):
    """Limits of one build. With no `memory_mb`, most of the machine's memory is allowed."""

    seconds: Positive = 900
    memory_mb: Positive | None = None


class Requires(Table, frozen=True, kw_only=True):
    """Cells outside these bounds are `unsupported`."""

    products: tuple[Product, ...] = ()
    versions: str = "*"
    targets: tuple[Architecture, ...] = ()
    gpu: bool = False


class Expect(Table, frozen=True, kw_only=True):
    """Reported evidence: what a product does with this case."""

    product: Product
    status: Status
    versions: str = "*"
    stage: Stage | None = None
    match: str | None = None
    signal: Annotated[str, Meta(pattern=r"^SIG[A-Z]+$", description="a signal such as SIGSEGV")] | None = None
    variants: tuple[Name, ...] = ()
    targets: tuple[Architecture, ...] = ()
    drivers: tuple[Driver, ...] = ()
    link: Link | None = None
    note: str = ""


class Fault(Table, frozen=True, kw_only=True):
    """Whose fault the case's failure is, and how that is known."""

    owner: Owner
    why: Annotated[str, Meta(min_length=1)]


class Change(Table, frozen=True, kw_only=True):
    """A variant. Its tables override the case's key by key."""

    notes: str = ""
    targets: tuple[TargetName, ...] | None = None
    model: ModelSource | None = None
    build: Build | None = None
    run: Run | None = None
    limits: Limits | None = None
    requires: Requires | None = None


class Manifest(Table, frozen=True, kw_only=True):
    """A trtrepro case: one documented failure."""

    format: Literal[1]
    title: Annotated[str, Meta(min_length=1)]
    model: ModelSource
    links: tuple[Link, ...] = ()
    tags: tuple[Name, ...] = ()
    notes: str = ""
    workaround: str = ""
    fault: Fault | None = None
    targets: tuple[TargetName, ...] = ()
    variant: Name = "default"
    build: Build = Build()
    run: Run = Run()
    limits: Limits = Limits()
    requires: Requires = Requires()
    variants: dict[Name, Change] = {}
    expect: tuple[Expect, ...] = ()
    advisory: tuple[Advisory, ...] = ()
