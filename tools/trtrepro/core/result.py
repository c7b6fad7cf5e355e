"""One line of a results file: a cell, what it did and the verdict."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from trtrepro.core.advice import Advice
from trtrepro.core.caveats import Caveat
from trtrepro.core.observation import Deviation, Outcome, is_partly
from trtrepro.core.words import Stage, Status, Subject, Verdict, corpus_architecture

FORMAT = 1


class Plan(Struct, frozen=True):
    """The matrix that a result belongs to, so that merged files can be checked for holes."""

    id: str
    cells: int
    shard: Annotated[str, Meta(pattern=r"^[0-9]{1,6}/[0-9]{1,6}$")] | None = None


class Result(Struct, frozen=True, kw_only=True):
    """`status` is null when nothing was observed; `reason` then says why."""

    format: Literal[1, 2] = 1  # 2 only in a results file
    case: str
    variant: str
    toolchain: str
    target: str
    driver: str
    stage: Stage | None = None
    status: Status | None = None
    signature: str | None = None
    former_signature: str = ""
    verdict: Verdict
    seconds: float = 0
    model_sha256: str | None = None

    fails: bool = False  # whether pytest counts it against the run
    reason: str = ""
    evidence: str = ""  # what was expected, and on whose word
    notes: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    cause: str = ""
    deviations: tuple[Deviation, ...] = ()
    advisories: tuple[Advice, ...] = ()  # for a user's model, or an architecture, that built
    signal: str | None = None
    frames: tuple[str, ...] = ()
    binary: str = ""

    subject: Subject | None = None  # see `about`
    excused: bool = False  # the case itself says that it is not about this cell
    title: str = ""
    links: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    label: str = ""  # for a model that is not the reporter's own
    hub: str = ""  # for a model given by its hub name, that name with its commit
    operators: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    model_identity: str | None = None
    settings: str = ""  # digest of the flags, options and inputs
    basis: str = ""  # digest of the evidence that the verdict was weighed against
    confirmed: bool = False  # seen again in a fresh process
    shows_reported: bool = False  # the log matches a reported failure

    architecture: str = ""
    gpu_visible: bool = False
    host: str = ""
    cpu_seconds: float = 0
    build_seconds: float | None = None
    engine_bytes: int | None = None
    latency_ms: float | None = None
    log: str | None = None  # the path of the full log, on `host`
    log_tail: str = ""
    rerun: str = ""
    plan: Plan | None = None

    @property
    def key(self) -> tuple[str, str, str, str, str]:
        return self.case, self.variant, self.toolchain, self.target, self.driver

    @property
    def name(self) -> str:
        return self.case if self.variant in ("default", "") else f"{self.case}/{self.variant}"

    @property
    def about(self) -> Subject:
        """A released file does not say, but there only a case has a title."""
        return self.subject or ("case" if self.title else "model")

    @property
    def is_architecture(self) -> bool:
        """A whole network of the corpus, which stands for the user's own."""
        return corpus_architecture(self.tags) is not None

    @property
    def has_built(self) -> bool:
        return self.status is not None and (
            self.stage in ("run", "compare") or (self.stage, self.status) == ("build", "ok")
        )

    @property
    def ran_right(self) -> bool:
        return self.outcome is not None and self.outcome.ran_right

    @property
    def could_run(self) -> bool:
        return self.gpu_visible or self.architecture == "cpu"

    @property
    def place(self) -> str:
        """The target, without the model of a real GPU, in which hosts may differ."""
        return f"{self.architecture} GPU" if self.gpu_visible and self.architecture else self.target

    def is_among(self, targets: Sequence[str], drivers: Sequence[str]) -> bool:
        """By the names that were typed. None stands for any."""
        names = {self.target, self.architecture, "gpu" * self.gpu_visible}
        on_target = any(
            word in names or (self.gpu_visible and f"-{word}-" in f"-{self.target}-")
            for word in map(str.lower, targets)
        )
        return (on_target or not targets) and (not drivers or self.driver in map(str.lower, drivers))

    @property
    def is_evidence(self) -> bool:
        """A fault of the machine, a skipped cell and a flaky one say nothing lasting about the compiler."""
        return self.status is not None and self.verdict != "flaky"

    @property
    def outcome(self) -> Outcome | None:
        if self.stage is None or self.status is None:
            return None
        return Outcome(
            stage=self.stage,
            status=self.status,
            signature=self.signature or "",
            former_signature=self.former_signature,
            cause=self.cause,
            signal=self.signal,
            frames=self.frames,
            binary=self.binary,
            partly=is_partly(self.stage, self.status, self.caveats),
        )


def commits_in(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(which_commit(result.name, result.hub) for result in results if result.hub))


def which_commit(name: str, hub: str) -> str:
    return f"{'the model' if name == hub else name} is {hub}"


def no_cell_result(name: str, reason: str, host: str = "") -> Result:
    """For a fault that comes before there are cells, so that a results file does not pass over it."""
    return Result(
        case=name,
        variant="",
        toolchain="",
        target="",
        driver="",
        verdict="blocked",
        fails=True,
        reason=reason,
        host=host,
    )
