"""What `trtrepro check` found. `check --json` prints it."""

from typing import Any, Literal

from msgspec import Struct

from trtrepro.core.case import Variant
from trtrepro.core.caveats import Caveat
from trtrepro.core.errors import ExitCode
from trtrepro.core.words import Owner, Stage, Status
from trtrepro.suite.matrix import Cell


class Place(Struct, frozen=True, kw_only=True):
    case: str  # the model's name
    toolchain: str
    target: str
    driver: str = ""


def name_of(variant: Variant) -> str:
    return variant.case if variant.name == "default" else f"{variant.case}/{variant.name}"


def place_of(cell: Cell) -> dict[str, Any]:
    name = name_of(cell.variant)
    return {"case": name, "toolchain": cell.toolchain.id, "target": cell.target.name, "driver": cell.driver}


class Finding(Place, frozen=True, kw_only=True):
    operators: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()  # the user's names; for a node without one, that of its first output
    inside: tuple[str, ...] = ()  # the functions, and the If, Loop and Scan nodes, that hold some of them
    known: tuple[str, ...] = ()  # catalogue cases
    next_steps: tuple[str, ...] = ()


class Blocker(Finding, frozen=True, kw_only=True):
    """One cause, with all the nodes that have it."""

    owner: Owner
    reason: str  # the evidence for the owner
    signature: str
    stage: Stage
    status: Status
    cause: str  # the compiler's words, for the first of the nodes
    inputs: tuple[str, ...] = ()  # of the model, if the compiler refuses those and no node


class AdvisoryFinding(Finding, frozen=True, kw_only=True):
    """A pattern in the graph that is known to give wrong results."""

    title: str = ""
    source: Literal["recorded", "reported"] = "recorded"
    inherited: bool = False  # from an earlier version, since this one was never run
    evidence: str = ""
    needs_inputs: bool = False  # only special input values show it, so it changes no exit code


class Untested(Place, frozen=True, kw_only=True):
    """`what` is the whole `model`, the rest of a `search` that stopped early, some `nodes`, `flags`, other `shapes`
    than one that was invented, or the `run`.
    """

    what: Literal["model", "search", "nodes", "flags", "shapes", "run"]
    why: str
    nodes: tuple[str, ...] = ()
    owner: Owner | None = None


class Assumed(Place, frozen=True, kw_only=True):
    caveat: Caveat
    note: str  # the caveat in words


class Checked(Place, frozen=True, kw_only=True):
    """One model on one toolchain and target."""

    reached: Stage | None  # by the model as it is
    ok: bool
    complete: bool  # every node was either built or blamed
    builds: int
    partly: bool = False  # compared


class Commit(Place, frozen=True, kw_only=True):
    hub: str  # the model's hub name, with the commit that was checked


class Check(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    blockers: tuple[Blocker, ...] = ()
    advisories: tuple[AdvisoryFinding, ...] = ()
    untested: tuple[Untested, ...] = ()
    assumed: tuple[Assumed, ...] = ()
    checked: tuple[Checked, ...] = ()
    commits: tuple[Commit, ...] = ()

    @property
    def exit_code(self) -> ExitCode:
        if self.blockers or any(not advisory.needs_inputs for advisory in self.advisories):
            return ExitCode.FINDING
        return ExitCode.INCONCLUSIVE if self.untested or not self.checked else ExitCode.GOOD

    def __add__(self, other: "Check") -> "Check":
        lists = (name for name in self.__struct_fields__ if name != "format")
        return Check(**{name: getattr(self, name) + getattr(other, name) for name in lists})
