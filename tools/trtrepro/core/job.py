"""What the runner is given: a model, a toolchain, a target and how to build."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from trtrepro.core.caveats import GuessedShapes
from trtrepro.core.drivers import DRIVERS
from trtrepro.core.manifest import Limits, Run
from trtrepro.core.versions import Version, format_version
from trtrepro.core.words import Driver, ModelKind, Product


class Tensor(Struct, frozen=True):
    name: str
    dtype: str  # numpy's name; empty for a value that is not a tensor
    shape: tuple[int | None, ...] | None  # None for a dynamic dimension, or for an unknown rank
    names: tuple[str, ...] = ()  # of its dimensions, if one is dynamic; empty for each that has none

    @property
    def is_dynamic(self) -> bool:
        return None in (self.shape or ())


class Model(Struct, frozen=True, kw_only=True):
    """A checked model on disk: binary ONNX, or a script."""

    path: Path
    sha256: str  # of the file and any external data
    identity: str  # what observed evidence is tied to: the hash, or for an export its recipe
    kind: ModelKind = "onnx"
    external: tuple[str, ...] = ()  # external data files, relative to the model's folder
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    operators: tuple[str, ...] = ()
    casts: tuple[str, ...] = ()  # the types that its Cast nodes give
    node_operators: dict[str, str] = {}  # by each name that TensorRT may log for the node
    args: dict[str, Any] = {}  # for a script
    weights: Path | None = None  # the folder that a script is given as `args["weights"]`, if we fetched it
    has_unread_ends: bool = False  # see graphs/same_padding.py
    model_type: str = ""  # transformers' name for its architecture, where that is known


class Toolchain(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A product at one version, and how to start it. With an `image`, the paths are inside the container."""

    product: Product
    version: Version
    python: str | None = None
    executable: str | None = None  # trtexec or tensorrt_rtx
    image: str | None = None
    engine: str | None = None  # docker or podman
    environment: dict[str, str] = {}
    providers: tuple[str, ...] = ()  # ONNX Runtime's
    details: dict[str, str] = {}  # for reports: the versions of Python, CUDA, torch
    origin: Literal["found", "installed", "registered"] = "found"

    @property
    def id(self) -> str:
        return f"{self.product}-{format_version(self.version)}"

    @property
    def drivers(self) -> tuple[Driver, ...]:
        own = ((name, row.program) for name, row in DRIVERS.items() if self.product in row.products)
        return tuple(name for name, program in own if not program or getattr(self, program))

    @property
    def usable_drivers(self) -> tuple[Driver, ...]:
        """Leaves out the providers that a build of ONNX Runtime lacks."""
        return tuple(name for name in self.drivers if DRIVERS[name].provider in ("", *self.providers))


class Target(Struct, frozen=True, kw_only=True):
    """An architecture to build for (`sm86`), several in one engine (`sm75+sm86`), a model of real GPU, or the CPU."""

    name: str
    sm: int | None = None
    gpus: tuple[str, ...] = ()  # UUIDs of the interchangeable GPUs of this model
    gpu_name: str = ""
    driver_version: str = ""

    @property
    def architecture(self) -> str:
        if self.sm is None:
            return "cpu"
        return self.name if self.sm == 0 or "+" in self.name else f"sm{self.sm}"

    @property
    def capabilities(self) -> tuple[int, ...]:
        """None for the portable engine, which leaves them to the compiler."""
        return tuple(int(part[2:]) for part in self.architecture.split("+") if part.startswith("sm"))

    @property
    def can_run(self) -> bool:
        return bool(self.gpus) or self.sm is None


CPU = Target(name="cpu")
PORTABLE = Target(name="portable", sm=0)


class Job(Struct, frozen=True, kw_only=True):
    model: Model
    toolchain: Toolchain
    target: Target
    driver: Driver
    folder: Path  # what relative paths in `flags` and `run` start from
    flags: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    run: Run = Run()
    limits: Limits = Limits()
    verbose: bool = False
    fresh: bool = False  # in a process that has served no other job
    timed: bool = False  # its times matter, so it has a GPU to itself
    guess: GuessedShapes | None = None  # the part of the shape flags that nobody gave
