"""Finds a Relu or GELU that follows a linear layer with a bias, however an exporter has spelt them."""

from collections.abc import Callable, Sized
from itertools import permutations

from onnx import NodeProto

Maker = Callable[[str], NodeProto | None]  # the node that computes a tensor, looking through Identity


def follows_bias(name: str, maker: Maker, shape: Callable[[str], Sized | None]) -> bool:
    """With no Gelu operator, a GELU is x * 0.5 * (1 + Erf or Tanh), its factors in any order."""

    def inputs(tensor: str, *operators: str) -> list[str]:
        return list(node.input) if (node := maker(tensor)) and node.op_type in operators else []

    def is_biased(tensor: str) -> bool:
        terms = permutations(inputs(tensor, "Add"), 2)
        is_sum = any(inputs(product, "MatMul") and len(shape(bias) or ()) == 1 for product, bias in terms)
        return is_sum or any(inputs(tensor, "Gemm")[2:])

    def is_share(tensor: str) -> bool:
        return any(inputs(term, "Erf", "Tanh") for term in inputs(tensor, "Add"))

    spelt = ([*inputs(pair, "Mul"), other] for pair, other in permutations(inputs(name, "Mul"), 2))
    is_gelu = any(len(each) == 3 and any(map(is_biased, each)) and any(map(is_share, each)) for each in spelt)
    return is_gelu or any(map(is_biased, inputs(name, "Relu", "Gelu")))
