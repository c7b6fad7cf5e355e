"""A case once its manifest is checked and each variant's overrides are applied."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from trtrepro.core.flags import Bounds
from trtrepro.core.manifest import Expect, Fault, Limits, ModelSource, Requires, Run
from trtrepro.core.pattern import Advisory
from trtrepro.core.words import Driver, Subject, corpus_architecture


class Variant(Struct, frozen=True, kw_only=True):
    """Everything needed to run one variant. A model given with no manifest becomes one too."""

    case: str
    folder: Path
    model: ModelSource
    name: str = "default"
    manifest: Path | None = None
    title: str = ""
    notes: str = ""  # what sets it apart from the case itself
    links: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    drivers: tuple[Driver, ...] = ()
    options: dict[str, Any] = {}
    run: Run = Run()
    limits: Limits = Limits()
    requires: Requires = Requires()
    expect: tuple[Expect, ...] = ()
    case_expect: tuple[Expect, ...] = ()  # of all the case's variants
    slow_baseline: "Variant | None" = None
    targets: tuple[str, ...] = ()  # those that it is about, for when no --target is given
    dims: dict[str, Bounds] = {}
    inputs: Path | None = None  # real inputs that are not yet matched to the model's
    project: Path | None = None  # the project file that names it

    @property
    def subject(self) -> Subject:
        return "case" if self.manifest else "project" if self.project else "model"

    @property
    def model_type(self) -> str:
        """As stated, or as a case of the corpus is tagged."""
        return self.model.model_type or corpus_architecture(self.tags) or ""

    @property
    def origin(self) -> str:
        """Where a message about it sends the user."""
        if self.project:
            return f"{self.project}: models.{self.case}"
        return str(self.manifest or self.model.file or self.case)


class Case(Struct, frozen=True, kw_only=True):
    name: str
    folder: Path
    title: str
    variants: tuple[Variant, ...]
    links: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    notes: str = ""
    workaround: str = ""
    fault: Fault | None = None
    advisories: tuple[Advisory, ...] = ()
    expect: tuple[Expect, ...] = ()
