"""Graphs without If, Loop and sequences."""

from onnx import TensorProto

from trtrepro.graphs.control_flow import is_control, layout
from trtrepro.graphs.walk import subgraphs
from trtrepro.workflows.workaround.site import Site

MAX_UNROLLED_NODES = 10_000


def flatten_if(site: Site) -> list[str] | None:
    if site.node.op_type != "If" or not is_control(site.node):
        return None
    first, second = site.attributes["then_branch"], site.attributes["else_branch"]
    if any(site.shape(a.name) != site.shape(b.name) for a, b in zip(first.output, second.output, strict=True)):
        return None
    site.limits.append("both branches of an If always run, so each must be able to, and they must agree in shape")
    condition = site.on_axes("Squeeze", site.input(0), range(site.rank(site.input(0))))
    return [site.op("Where", condition, a, b) for a, b in zip(site.inline(first), site.inline(second), strict=True)]


def _is_true(site: Site, name: str, assumed: str = "") -> bool:
    value = site.value(name := site.origin(name))
    return name == assumed or (value is not None and bool(value.all()))


def unroll_loop(site: Site) -> list[str] | None:
    """Only a Loop with a constant count that cannot stop early."""
    node = site.node
    if node.op_type != "Loop" or not is_control(node) or (count := site.value(site.input(0))) is None:
        return None
    (body,), trips, places = subgraphs(node), int(count.max()), layout(node)
    always = _is_true(site, site.input(1)) and _is_true(site, body.output[0].name, body.input[1].name)
    if not always or not 0 < trips * max(len(body.node), 1) <= MAX_UNROLLED_NODES:
        return None
    carried, rows = list(node.input[places.first_input :]), []
    for trip in range(trips):
        _, *results = site.inline(body, [site.integers(trip), site.constant(True, TensorProto.BOOL), *carried])
        carried = results[: places.carried]
        rows.append([site.on_axes("Unsqueeze", name, [0]) for name in results[places.carried :]])
    return [*carried, *(site.op("Concat", *column, axis=0) for column in zip(*rows, strict=True))]


def _members(site: Site, sequence: str) -> list[str] | None:
    """The tensors of a sequence that is put together in a fixed way."""
    inserts = []
    while (maker := site.scope.producers.get(sequence)) and maker.op_type in ("SequenceInsert", "Identity"):
        inserts += [maker] if maker.op_type == "SequenceInsert" else []
        sequence = maker.input[0]
    if maker is None or maker.op_type not in ("SequenceEmpty", "SequenceConstruct"):
        return None
    members = list(maker.input)
    for insert in reversed(inserts):
        if not any(insert.input[2:]):
            members.append(insert.input[1])
        elif (position := site.value(insert.input[2])) is not None:
            members.insert(position.item(), insert.input[1])
        else:
            return None
    return members


def _joined(site: Site, members: list[str], axis: int, new_axis: bool) -> str:
    return site.op("Concat", *(site.on_axes("Unsqueeze", name, [axis] * new_axis) for name in members), axis=axis)


def remove_sequences(site: Site) -> list[str] | None:
    operator = site.node.op_type
    if operator not in ("SequenceAt", "SequenceLength", "ConcatFromSequence"):
        return None
    if not (members := _members(site, site.input(0))):
        return None
    if operator == "SequenceLength":
        return [site.integers(len(members))]
    if operator == "ConcatFromSequence":
        return [_joined(site, members, site.attributes["axis"], bool(site.attributes.get("new_axis")))]
    if (position := site.value(site.input(1))) is not None:
        return [members[position.item()]] if -len(members) <= position.item() < len(members) else None
    if not site.same_shape(*members):
        return None
    return [site.op("Gather", _joined(site, members, 0, new_axis=True), site.input(1))]
