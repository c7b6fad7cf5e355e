"""What a cell assumed, ignored or left out. Code reads these; the notes that people read are made from them."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from trtrepro.core.flags import INVENTED_DIMENSION, Bounds, Dims, dim_options, format_shapes


class _Caveat(Struct, frozen=True, tag_field="kind", omit_defaults=True):
    pass


class NotHonoured(_Caveat, frozen=True, tag="not-honoured"):
    name: str  # of a flag, without its dashes, or of an option
    why: str = ""
    by: str = ""  # said in place of a reason
    limit: Literal["product", "driver"] = "driver"  # the product ignores it, or our driver cannot pass it on
    option: bool = False
    partly: bool = False

    def __str__(self) -> str:
        subject = f"the option {self.name}" if self.option else f"--{self.name}"
        how = f" by {self.by}" if self.by else f": {self.why}"
        return f"{subject} {'partly' if self.partly else 'not'} honoured{how}"


class GuessedShapes(_Caveat, frozen=True, tag="guessed-shapes"):
    shapes: dict[str, Dims]  # the usual ones, by input
    dims: dict[str, Bounds] = {}  # by name; none in a result of format 1, where each was fixed at 2

    @property
    def is_dynamic(self) -> bool:
        """A dimension that is held at one size is compiled as a constant, so the user's engine was not tested."""
        return bool(self.dims) and all(low < high for low, _, high in self.dims.values())

    def __str__(self) -> str:
        if self.dims:
            return f"no shapes given, so these were guessed: {' '.join(dim_options(self.dims))}"
        return f"no shapes given: every dynamic dimension is {INVENTED_DIMENSION} in {format_shapes(self.shapes)}"


class GuessedInput(_Caveat, frozen=True, tag="guessed-input"):
    """For an input that only the compiler found to need a shape, or values because it is itself a shape."""

    name: str
    dims: Dims
    values: bool = False

    def __str__(self) -> str:
        what = "values given for the shape input" if self.values else "shape given for"
        return f"no {what} {self.name}: built with {list(self.dims)}"


class NotRun(_Caveat, frozen=True, tag="not-run"):
    why: str
    at: str = ""  # the shapes, `smallest` or `largest`, if only those were left out

    def __str__(self) -> str:
        return f"not run{f' at the {self.at} shapes' if self.at else ''}: {self.why}"


class NotCompared(_Caveat, frozen=True, tag="not-compared"):
    why: str
    outputs: tuple[str, ...] = ()  # none: all of them
    unfed: bool = False

    def __str__(self) -> str:
        unfed = ", and run on the tool's own random inputs" * self.unfed
        return f"{', '.join(self.outputs)} not compared{unfed}: {self.why}".lstrip()


class FixedTolerance(_Caveat, frozen=True, tag="fixed-tolerance"):
    why: str

    def __str__(self) -> str:
        return f"judged by a fixed tolerance, not by the model's rounding noise: {self.why}"


class UnlistedGpu(_Caveat, frozen=True, tag="unlisted-gpu"):
    product: str  # its name
    sm: int

    def __str__(self) -> str:
        gpu = f"SM {self.sm // 10}.{self.sm % 10}"
        return f"NVIDIA does not list {gpu} as supported by {self.product}, so a supported GPU may behave otherwise"


class Remark(_Caveat, frozen=True, tag="remark"):
    """Only for people."""

    text: str

    def __str__(self) -> str:
        return self.text


Caveat = NotHonoured | GuessedShapes | GuessedInput | NotRun | NotCompared | FixedTolerance | UnlistedGpu | Remark


def ignored_in(caveats: Iterable[Caveat]) -> list[NotHonoured]:
    """The flags and options that had no effect at all."""
    return [each for each in caveats if isinstance(each, NotHonoured) and not each.partly]


def unlisted_in(caveats: Iterable[Caveat]) -> list[str]:
    """The label that must stand wherever a result from such a GPU is shown."""
    return list(dict.fromkeys(str(each) for each in caveats if isinstance(each, UnlistedGpu)))


def left_out(caveats: Iterable[Caveat]) -> dict[object, NotRun | NotCompared]:
    """By the inference or the outputs that each is about."""
    gaps = (each for each in caveats if isinstance(each, NotRun | NotCompared))
    return {each.at if isinstance(each, NotRun) else each.outputs: each for each in gaps}


def all_compared(caveats: Iterable[Caveat]) -> bool:
    return not left_out(caveats)
