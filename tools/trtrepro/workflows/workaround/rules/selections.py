"""`x[mask]`, which exporters write with NonZero, as a list of fixed length with the chosen entries first."""

from functools import partial, reduce

from onnx import NodeProto

from trtrepro.workflows.workaround.rules.casts import BOOL, INT64
from trtrepro.workflows.workaround.rules.masks import SAME_SHAPE, mask_of
from trtrepro.workflows.workaround.site import Site

KEEPS_ROWS = (
    "rows that a mask dropped are now kept, after the others, so the model must not mix or count them; "
    "compare with --inputs on which it drops some"
)


def _order(site: Site, mask: str) -> tuple[str, str]:
    """Every place of the flattened mask, those that it chooses first, and how many it chooses."""
    chosen = site.op("Reshape", site.cast(mask, BOOL), site.integers([-1]))
    zero, one, ones = site.integers(0), site.integers(1), site.op("Cast", chosen, to=INT64)
    so_far, count = site.op("CumSum", ones, zero), site.on_axes("ReduceSum", ones, [0], keepdims=0)
    places = site.places(site.op("Size", chosen))
    ranks = site.op("Where", chosen, site.op("Sub", so_far, one), site.op("Add", count, site.op("Sub", places, so_far)))
    return site.op("ScatterElements", places, ranks, places), count


class _Padded:
    """Makes a list with a row for each chosen place of one mask as long as the mask, with the other places last."""

    def __init__(self, site: Site) -> None:
        self._site, self._order, self._mask, self.count = site, "", "", ""

    def _values(self, values: str, mask: str) -> str | None:
        site = self._site
        if site.rank(mask) != site.rank(values) or self._mask not in ("", mask):
            return None
        if not site.same_shape(mask, values):
            site.limits.append(SAME_SHAPE)
        if not self._mask:
            (self._order, self.count), self._mask = _order(site, mask), mask
        return site.op("Gather", site.op("Reshape", values, site.integers([-1])), self._order)

    def _rows(self, table: str, indices: str) -> str:
        """Indices that the mask did not choose may be out of range, so those places read the first row."""
        site = self._site
        is_chosen = site.op("Less", site.places(site.op("Size", self._mask)), self.count)
        return site.op(
            "GatherND", table, site.op("Where", site.on_axes("Unsqueeze", is_chosen, [1]), indices, site.integers(0))
        )

    def _is_on_last_axis(self, node: NodeProto) -> bool:
        given = [each for attribute in node.attribute for each in (attribute.ints or [attribute.i])]
        stated = None if given else self._site.value(node.input[1])
        axes = given if stated is None else stated.tolist()
        return self._site.rank(node.output[0]) == 2 and axes in ([-1], [1])

    def __call__(self, name: str) -> str | None:
        """Of `x[mask]`, or of `table[x[mask], y[mask]]`."""
        site = self._site
        if (node := site.maker(name, "GatherND")) and not any(each.i for each in node.attribute):
            if mask := mask_of(site, node.input[1]):
                return self._values(node.input[0], mask)
            indices = self(node.input[1]) if site.rank(node.input[1]) == 2 else None
            return indices and self._rows(node.input[0], indices)
        if not (node := site.maker(name, "Unsqueeze", "Concat")) or not self._is_on_last_axis(node):
            return None
        if node.op_type == "Unsqueeze":
            return (column := self(node.input[0])) and site.on_axes("Unsqueeze", column, [1])
        columns = list(filter(None, map(self, node.input)))
        return site.op("Concat", *columns, axis=1) if len(columns) == len(node.input) else None


def pick_by_count(site: Site) -> list[str] | None:
    """`x[mask][indices]`, as which torch.export writes an assignment through a mask."""
    if site.node.op_type != "Gather" or site.rank(listed := site.input(0)) != 1:
        return None
    flat, padded = site.maker(listed, "Reshape"), _Padded(site)
    if not (rank := site.rank(whole := flat.input[0] if flat else listed)) or not (rows := padded(whole)):
        return None
    indices = site.cast(site.input(1), INT64)
    count = reduce(partial(site.op, "Mul"), (site.length(rows, axis) for axis in range(1, rank)), padded.count)
    indices = site.op("Where", site.op("Less", indices, site.integers(0)), site.op("Add", indices, count), indices)
    return [site.op("Gather", site.op("Reshape", rows, site.integers([-1])), indices)]


def _expands_nothing(site: Site, node: NodeProto) -> bool:
    """torch.export broadcasts a lone list of indices to the shape of its own Max."""
    shape = site.maker(node.input[1], "Shape")
    measured = shape.input[0] if shape and all((a.name, a.i) == ("start", 0) for a in shape.attribute) else ""
    widest = site.maker(measured, "Max")
    return set(widest.input if widest else [measured]) == {node.input[0]}


def _column_of(site: Site, indices: str) -> str:
    """The list of places from which `x[places]` made its indices, with nodes that only change the shape."""
    while node := site.maker(indices, "Squeeze", "Unsqueeze", "Expand"):
        if site.rank(node.input[0]) > 2 or (node.op_type == "Expand" and not _expands_nothing(site, node)):
            break
        indices = node.input[0]
    return indices


def keep_dropped_rows(site: Site) -> list[str] | None:
    """`x[mask]` of whole rows, as when a model drops the images that pad its batch."""
    if site.node.op_type != "GatherND" or site.attributes.get("batch_dims"):
        return None
    rows, mask = site.input(0), mask_of(site, _column_of(site, site.input(1)))
    if not mask or site.rank(mask) != 1 or site.rank(site.input(1)) != 2 or site.rank(rows) < 2:
        return None
    if (site.shape(site.input(1)) or ())[-1] != 1:
        return None
    if not (length := (site.dims(mask) or ())[:1]) or length != (site.dims(rows) or ())[:1]:
        site.limits.append("a mask must have one value for each row of the tensor that it selects from")
    site.limits.append(KEEPS_ROWS)
    return [site.op("Gather", rows, _order(site, mask)[0])]
