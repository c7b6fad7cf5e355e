"""GridSample and Resize, where the parser reads their modes in its own way."""

import numpy as np

from trtrepro.workflows.workaround.rules.casts import FLOAT, HALVES, INT64
from trtrepro.workflows.workaround.site import Site


def default_mode(site: Site) -> list[str] | None:
    """Opset 20 renamed the default mode, and some parsers read the new name as nearest."""
    if site.node.op_type != "GridSample" or site.attributes.get("mode") != "linear":
        return None
    return site.again(*site.node.input, mode=None)


def in_the_grids_type(site: Site) -> list[str] | None:
    """TensorRT wants one type for both, and a float16 grid would name other places."""
    if site.node.op_type != "GridSample":
        return None
    image, grid = map(site.dtype, site.node.input)
    if image not in HALVES or grid != FLOAT:
        return None
    return [site.op("Cast", *site.again(site.cast(site.input(0), FLOAT), site.input(1)), to=image)]


def _nearest(site: Site, rank: int, axis: int) -> tuple[str, str, str]:
    """Along one axis of the image: its length, the nearest place inside it, and whether that is the nearest of all."""
    length = site.length(site.input(0), axis)
    zero, one, two = (site.constant(number, FLOAT) for number in range(3))
    size = site.op("Cast", length, to=FLOAT)
    last = site.op("Sub", size, one)
    column = site.op("Gather", site.cast(site.input(1), FLOAT), site.integers(rank - 1 - axis), axis=rank - 1)
    column = site.op("Add", column, one)
    if site.attributes.get("align_corners"):
        place = site.op("Mul", site.op("Div", column, two), last)
    else:
        place = site.op("Div", site.op("Sub", site.op("Mul", column, size), one), two)
    inside = site.op("Min", site.op("Max", nearest := site.op("Round", place), zero), last)
    return length, site.op("Cast", inside, to=INT64), site.op("Equal", inside, nearest)


def nearest_as_gather(site: Site) -> list[str] | None:
    data, padding = site.input(0), site.attributes.get("padding_mode", "zeros")
    if site.node.op_type != "GridSample" or site.attributes.get("mode") != "nearest" or padding == "reflection":
        return None
    if not (rank := site.rank(data)):
        return None
    _, index, valid = _nearest(site, rank, 2)
    for axis in range(3, rank):
        length, place, inside = _nearest(site, rank, axis)
        index, valid = site.op("Add", site.op("Mul", index, length), place), site.op("And", valid, inside)
    pixels = site.op("Transpose", site.op("Reshape", data, site.integers([0, 0, -1])), perm=[0, 2, 1])
    picked = site.op("GatherND", pixels, site.on_axes("Unsqueeze", index, [rank - 1]), batch_dims=1)
    if padding == "zeros":
        zero = site.constant(0, site.dtype(data))
        picked = site.op("Where", site.on_axes("Unsqueeze", valid, [rank - 1]), picked, zero)
    return [site.op("Transpose", picked, perm=[0, rank - 1, *range(1, rank - 1)])]


def _stretches(site: Site) -> list[tuple[int, int, int, np.float32]] | None:
    """Each axis that a Resize changes, with its old and new length and its scale, if these are fixed."""
    before, after = site.dims(site.input(0)), site.dims(site.node.output[0])
    if site.input(3) and before and after:
        sized = [(axis, old, new) for axis, (old, new) in enumerate(zip(before, after, strict=True)) if old != new]
        fixed = [(axis, old, new) for axis, old, new in sized if isinstance(old, int) and isinstance(new, int) and old]
        return [(*each, np.float32(each[2]) / np.float32(each[1])) for each in fixed] if fixed == sized else None
    scales, shape = site.value(site.node.input[-1]), site.shape(site.input(0))
    if site.input(3) or scales is None or shape is None:
        return None
    scaled = [(axis, old, scale) for axis, (old, scale) in enumerate(zip(shape, scales, strict=True)) if scale != 1]
    found = [(axis, old, int(np.float32(old) * scale), scale) for axis, old, scale in scaled if old is not None]
    return found if len(found) == len(scaled) else None


def resize_as_gather(site: Site) -> list[str] | None:
    """In the form that PyTorch exports, or at opset 10, where ONNX Runtime rounds up when it shrinks."""
    given, is_old = site.attributes, site.scope.opset == 10
    if site.node.op_type != "Resize" or given.get("mode", "nearest") != "nearest":
        return None
    rounds_down = (given.get("coordinate_transformation_mode"), given.get("nearest_mode")) == ("asymmetric", "floor")
    is_plain = "axes" not in given and given.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if not (is_old or (rounds_down and is_plain)) or (stretches := _stretches(site)) is None:
        return None
    result = site.input(0)
    for axis, old, new, scale in stretches:
        places = np.arange(new, dtype=np.float32) / scale
        nearest = (np.ceil if is_old and scale < 1 else np.floor)(places).clip(max=old - 1)
        result = site.op("Gather", result, site.integers(nearest), axis=axis)
    return [result]
