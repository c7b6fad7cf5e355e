"""Where `workaround` learns of the wrong results that a model is known to give, with no GPU."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

from onnx import ModelProto, NodeProto

from trtrepro.core.job import Target, Toolchain
from trtrepro.graphs.walk import all_nodes
from trtrepro.graphs.wiring import Wiring
from trtrepro.suite.advisories import advice_for

Advised = Callable[[ModelProto, Toolchain, Target, str], Sequence[tuple[str, Sequence[str]]]]


def advised(
    model: ModelProto, toolchain: Toolchain, target: Target, model_type: str = ""
) -> list[tuple[str, list[str]]]:
    """The case and the nodes of each advisory that needs no special inputs. A node goes by its name, or an output's."""
    operators = {node.op_type for node in all_nodes(model)}
    found = advice_for(operators, cache(lambda: Wiring(model)), toolchain, target, model_type, special=False)
    return [(advice.known, list(advice.nodes)) for advice in found]


def is_named(node: NodeProto, names: Collection[str]) -> bool:
    return any(name in names for name in (node.name, *node.output) if name)
