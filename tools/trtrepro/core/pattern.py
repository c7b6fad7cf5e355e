"""The types of a manifest's `[[advisory]]`: the shape of graph that gives a known wrong result."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from trtrepro.core.table import Architecture, Name, Table

Scalar = int | float | str
Condition = Literal[
    "last-window-in-padding", "last-window-overhangs", "odd-crop", "fractional-shrink", "bounds-crossed", "twin",
    "uneven-parts", "stacks-and-may-stop", "long-sequence", "long-stride", "group-for-each-channel",
    "to-one-pixel", "swaps-heads-in-a-batch", "activated-after-bias", "sampled-in-turn",
]  # fmt: skip
ElementType = Literal[
    "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
    "float16", "bfloat16", "float32", "float64",
]  # fmt: skip
ANY_VALUE = "*"


class Operand(Table, frozen=True, kw_only=True):
    """What must hold of the node's input number `at`, or with no `at`, of any one of its inputs."""

    at: Annotated[int, Meta(ge=0)] | None = None
    empty: bool | None = None  # left out, or with no elements
    constant: bool | None = None
    model_input: bool | None = None
    values: tuple[float, ...] = ()  # a constant whose every element is one of these
    below: float | None = None  # a constant with an element below this
    spread: bool | None = None  # one element, where the node's output may have more
    dynamic: bool | None = None
    ranks: tuple[int, ...] = ()
    made_by: "NodePattern | None" = None


class NodePattern(Table, frozen=True, kw_only=True):
    """A node of one of the operators `op`, of which all the other keys hold."""

    op: Annotated[tuple[Name, ...], Meta(min_length=1)]
    types: tuple[ElementType, ...] = ()  # of its first input
    gives: tuple[ElementType, ...] = ()  # of its first output
    attributes: dict[str, Scalar | tuple[Scalar, ...]] = {}  # written in the node, with one of these values
    unless: dict[str, Scalar | tuple[Scalar, ...]] = {}  # not written in the node with one of these values
    operands: tuple[Operand, ...] = ()
    when: tuple[Condition, ...] = ()


class Advisory(Table, frozen=True, kw_only=True):
    """A pattern that builds and then goes wrong. The case's evidence says on which versions."""

    says: Annotated[str, Meta(min_length=1)]
    node: NodePattern
    from_opset: Annotated[int, Meta(ge=1)] | None = None
    to_opset: Annotated[int, Meta(ge=1)] | None = None
    needs_inputs: bool = False  # only special input values, such as NaN, show it
    targets: tuple[Architecture, ...] = ()
    model_types: tuple[Name, ...] = ()  # where healthy architectures hold the pattern too
    variants: tuple[Name, ...] = ()  # those that show it; by default, each with evidence of going wrong

    def is_for(self, model_type: str) -> bool:
        """transformers mixes - and _ in its names, and people leave them out."""
        given, *listed = (re.sub(r"[\s_-]", "", name.lower()) for name in (model_type, *self.model_types))
        return not listed or given in listed
