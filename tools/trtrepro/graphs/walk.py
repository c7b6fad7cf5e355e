"""Every graph, node, tensor and name of a model, however deeply it is nested."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from google.protobuf.message import Message
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

STANDARD_DOMAINS = ("", "ai.onnx")
Body = GraphProto | FunctionProto
Item = TypeVar("Item", bound=Message)


def opset_of(model: ModelProto) -> int:
    return next((each.version for each in model.opset_import if each.domain in STANDARD_DOMAINS), 1)


def copy_of(message: Item) -> Item:
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def keep_only(items: "RepeatedCompositeFieldContainer[Item]", wanted: Callable[[Item], bool]) -> None:
    for index in reversed([index for index, item in enumerate(items) if not wanted(item)]):
        del items[index]


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [graph for a in node.attribute for graph in ((a.g,) if a.HasField("g") else a.graphs)]


def graphs_under(body: Body) -> Iterator[GraphProto]:
    """The subgraphs at any depth, each before those that it holds."""
    for node in body.node:
        for graph in subgraphs(node):
            yield graph
            yield from graphs_under(graph)


def scopes(model: ModelProto) -> list[GraphProto]:
    """The main graph and its subgraphs. A position in this list means the same graph in a copy of the model."""
    return [model.graph, *graphs_under(model.graph)]


def all_bodies(model: ModelProto) -> list[Body]:
    """`scopes`, then the local functions and their subgraphs."""
    bodies: list[Body] = [*scopes(model)]
    for function in model.functions:
        bodies += [function, *graphs_under(function)]
    return bodies


def all_graphs(model: ModelProto) -> list[GraphProto]:
    return [body for body in all_bodies(model) if isinstance(body, GraphProto)]


def all_nodes(model: ModelProto) -> list[NodeProto]:
    return [node for body in all_bodies(model) for node in body.node]


def all_tensors(model: ModelProto) -> list[TensorProto]:
    """Initializers and tensor attributes, sparse ones and the defaults of functions included."""
    graphs = all_graphs(model)
    attributes = [attribute for node in all_nodes(model) for attribute in node.attribute]
    attributes += [attribute for function in model.functions for attribute in function.attribute_proto]
    dense = [tensor for graph in graphs for tensor in graph.initializer]
    dense += [tensor for a in attributes for tensor in ((a.t,) if a.HasField("t") else a.tensors)]
    sparse = [tensor for graph in graphs for tensor in graph.sparse_initializer]
    sparse += [t for a in attributes for t in ((a.sparse_tensor,) if a.HasField("sparse_tensor") else a.sparse_tensors)]
    return dense + [part for tensor in sparse for part in (tensor.values, tensor.indices)]


def constant_names(graph: GraphProto) -> set[str]:
    return {tensor.name for tensor in graph.initializer} | {tensor.values.name for tensor in graph.sparse_initializer}


def defined_in(graph: GraphProto) -> set[str]:
    outputs = {name for node in graph.node for name in node.output if name}
    return outputs | constant_names(graph) | {value.name for value in graph.input}


def output_names(body: Body) -> list[str]:
    return [value.name for value in body.output] if isinstance(body, GraphProto) else list(body.output)


def reads(node: NodeProto) -> list[str]:
    """The node's inputs, and what its subgraphs take from the scopes around them."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        local = defined_in(graph)
        names += [name for name in read_in(graph) if name not in local]
    return names


def read_in(body: Body) -> dict[str, None]:
    """The names that the body's nodes and outputs use, as an ordered set."""
    return dict.fromkeys([*(name for node in body.node for name in reads(node)), *output_names(body)])


def declared_values(graph: GraphProto) -> list[ValueInfoProto]:
    return [*graph.input, *graph.output, *graph.value_info]


def replace_uses(body: Body, names: Mapping[str, str]) -> None:
    """Makes nodes and outputs, here and in subgraphs, read other tensors."""
    for inner in (body, *graphs_under(body)):
        for node in inner.node:
            node.input[:] = [names.get(name, name) for name in node.input]
        if isinstance(inner, FunctionProto):
            inner.output[:] = [names.get(name, name) for name in inner.output]
        else:
            for value in inner.output:
                value.name = names.get(value.name, value.name)


def rename(graph: GraphProto, names: Mapping[str, str]) -> None:
    """Renames tensors where they are defined and where they are used, here and in subgraphs."""
    replace_uses(graph, names)
    for inner in (graph, *graphs_under(graph)):
        for node in inner.node:
            node.output[:] = [names.get(name, name) for name in node.output]
        for value in (*inner.input, *inner.value_info):
            value.name = names.get(value.name, value.name)
        for tensor in (*inner.initializer, *(sparse.values for sparse in inner.sparse_initializer)):
            tensor.name = names.get(tensor.name, tensor.name)


def tensor_names(model: ModelProto) -> set[str]:
    return {name for graph in scopes(model) for name in (*defined_in(graph), *read_in(graph))}


def fresh_name(wanted: str, taken: set[str]) -> str:
    """A name that is not in `taken`, to which it is added."""
    spellings: Iterable[str] = (f"{wanted}_{number}" if number else wanted for number in range(len(taken) + 1))
    name = next(name for name in spellings if name not in taken)
    taken.add(name)
    return name


def make_names_unique(model: ModelProto) -> None:
    """ONNX lets sibling subgraphs use one name for different tensors; afterwards a name means one tensor."""
    taken, seen = tensor_names(model), set[str]()
    for graph in scopes(model):
        if clashes := sorted(defined_in(graph) & seen):
            rename(graph, {name: fresh_name(name, taken) for name in clashes})
        seen |= defined_in(graph)
