"""A model and its flags, as every workflow that edits one sees and proposes them."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from onnx import ModelProto, TensorProto

from trtrepro.core.flags import Profile, interpret_flags, with_profiles
from trtrepro.graphs.tensor_facts import TensorFacts, complete_profiles
from trtrepro.graphs.types import is_dynamic, least_bytes, shape_of, static_shape
from trtrepro.graphs.validity import Validity, check, with_fitting_outputs
from trtrepro.graphs.walk import all_nodes, all_tensors, make_names_unique, opset_of
from trtrepro.graphs.weights import is_on_disk, weight_bytes


class Size(NamedTuple):
    """A reduction orders drafts by these fields and tries only a smaller one, so that it ends."""

    functions: int
    operations: int  # the nodes other than Identity, which a cut inside a body may have to add
    nodes: int
    dynamic_dims: int
    flags: int
    weight_bytes: int
    input_elements: int
    varied_weights: int
    graph_bytes: int


def is_plain(tensor: TensorProto) -> bool:
    """Whether all of its values are known to be the same."""
    count, data = math.prod(tensor.dims), tensor.raw_data
    if count <= 1 or is_on_disk(tensor) or not data:
        return count <= 1
    width = max(len(data) // count, 1)
    return data == data[:width] * (len(data) // width)


@dataclass(frozen=True, eq=False)
class Draft:
    model: ModelProto  # never changed once it is here
    flags: tuple[str, ...]
    limits: tuple[str, ...] = ()  # the ways in which it does less than the original
    resized: bool = False  # its sizes are not those of the draft that it was made from

    @cached_property
    def key(self) -> tuple[object, ...]:
        return hashlib.sha256(self.model.SerializeToString(deterministic=True)).digest(), *sorted(self.flags)

    @cached_property
    def checked(self) -> tuple[Validity, str]:
        return check(self.model)

    @property
    def opset(self) -> int:
        return opset_of(self.model)

    @property
    def stated_profiles(self) -> tuple[Profile, ...]:
        return interpret_flags(self.flags).profiles

    @cached_property
    def profiles(self) -> list[Profile]:
        return complete_profiles(self.model, self.stated_profiles)

    @cached_property
    def facts(self) -> TensorFacts:
        return TensorFacts(self.model, self.profiles)

    @cached_property
    def size(self) -> Size:
        nodes, inputs = all_nodes(self.model), self.model.graph.input
        shapes = [static_shape(value.type) or () for value in inputs]
        shapes += [dims for profile in self.profiles for bounds in profile.values() for dims in bounds]
        return Size(
            functions=len(self.model.functions),
            operations=sum(node.op_type != "Identity" for node in nodes),
            nodes=len(nodes),
            dynamic_dims=sum((shape_of(value.type) or ()).count(None) for value in inputs),
            flags=len(self.flags),
            weight_bytes=weight_bytes(self.model),
            input_elements=sum(map(math.prod, shapes)),
            varied_weights=sum(not is_plain(tensor) for tensor in all_tensors(self.model)),
            graph_bytes=self.model.ByteSize(),
        )

    @property
    def stored_bytes(self) -> int:
        return int(self.model.ByteSize()) + sum(map(least_bytes, filter(is_on_disk, all_tensors(self.model))))

    def but(self, model: ModelProto | None = None, flags: Sequence[str] | None = None, *limits: str) -> "Draft":
        if model is not None:
            make_names_unique(model)
        flags = self.flags if flags is None else flags
        return Draft(model or self.model, tuple(flags), tuple(dict.fromkeys((*self.limits, *limits))))

    def rewired(self, model: ModelProto, facts: TensorFacts | None = None) -> "Draft":
        """An edit of this model in which some of its tensors may have become inputs."""
        facts = facts or self.facts
        dynamic = [value.name for value in model.graph.input if is_dynamic(value.type) and value.name in facts]
        profiles = [
            {name: profile.get(name) or facts.bounds(name, number) for name in dynamic}
            for number, profile in enumerate(self.profiles)
        ]
        return self.reshaped(model, profiles)

    def reshaped(self, model: ModelProto, profiles: Sequence[Profile]) -> "Draft":
        """An edit of this model with other profiles for its dynamic inputs."""
        model = with_fitting_outputs(model)
        given = self.stated_profiles or ({},)
        # The entry of a static input gives the values of a shape tensor.
        static = {value.name for value in model.graph.input if not is_dynamic(value.type)} - set(self.profiles[0])
        kept = {name: bounds for name, bounds in given[0].items() if name in static}
        if not any(given) and list(profiles) == complete_profiles(model, ()):
            return Draft(model, self.flags)
        return Draft(model, with_profiles(self.flags, [kept | p for p in complete_profiles(model, profiles)]))


Edit = Callable[[], Draft]
Pass = Callable[[Draft], list[Edit]]
