"""Finds a Relu or GELU that follows a linear layer with a bias, however an exporter has spelt them."""

from collections.abc import Callable
from itertools import permutations
from typing import NamedTuple

from onnx import NodeProto

from trtrepro.graphs.types import Shape


class Tensors(NamedTuple):
    """What is known of a graph's tensors, by name."""

    maker: Callable[[str], NodeProto | None]
    shape: Callable[[str], Shape | None]
    dtype: Callable[[str], object]  # false where it is not known

    def _is_idle(self, node: NodeProto) -> bool:
        """A compiler drops such a node before it fuses. PyTorch writes one for each `.float()` or `.to(dtype)`."""
        if node.op_type in ("Cast", "CastLike"):
            return len(set(filter(None, map(self.dtype, (node.input[0], node.output[0]))))) < 2
        if node.op_type == "Reshape":
            return self.shape(node.output[0]) in (None, self.shape(node.input[0]))
        return node.op_type in ("Identity", "Dropout")

    def inputs(self, name: str, *operators: str) -> list[str]:
        """Of the node that computes the tensor, if it is one of these."""
        seen = {name}
        while (node := self.maker(name)) and self._is_idle(node) and node.input[0] not in seen:
            seen.add(name := node.input[0])
        return list(node.input) if node and node.op_type in operators else []


def follows_bias(name: str, tensors: Tensors) -> bool:
    """With no Gelu operator, a GELU is x * 0.5 * (1 + Erf or Tanh), its factors in any order."""
    inputs = tensors.inputs

    def is_row(tensor: str) -> bool:
        shape = tensors.shape(tensor) or ()
        return bool(shape) and all(size == 1 for size in shape[:-1])

    def is_biased(tensor: str) -> bool:
        terms = permutations(inputs(tensor, "Add"), 2)
        is_added = any(inputs(product, "MatMul") and is_row(bias) for product, bias in terms)
        return is_added or any(inputs(tensor, "Gemm")[2:])

    def is_share(tensor: str) -> bool:
        return any(inputs(term, "Erf", "Tanh") for term in inputs(tensor, "Add", "Sum"))

    spelt = ([*inputs(pair, "Mul"), other] for pair, other in permutations(inputs(name, "Mul"), 2))
    is_gelu = any(len(each) == 3 and any(map(is_biased, each)) and any(map(is_share, each)) for each in spelt)
    return is_gelu or any(map(is_biased, inputs(name, "Relu", "Gelu")))
