"""What a pattern's `when` can ask of a node: facts that take arithmetic, or another node, to tell."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

from onnx import NodeProto, helper

from trtrepro.core.pattern import Condition
from trtrepro.graphs.activations import Tensors, follows_bias
from trtrepro.graphs.operators import MEASURES
from trtrepro.graphs.walk import reads
from trtrepro.graphs.wiring import Wiring

LONGEST_SAFE_STRIDE = 8
_LONG_SEQUENCE = 2048
_FEW_CHANNELS = 16


def attributes_of(node: NodeProto) -> dict[str, Any]:
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute if not each.ref_attr_name}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value for name, value in values.items()
    }


class _Axis(NamedTuple):
    """One spatial axis of a pooling or a convolution."""

    size: int | None
    reach: int
    stride: int
    before: int
    after: int


def _axes(node: NodeProto, wiring: Wiring, kernel: Sequence[int | None]) -> list[_Axis]:
    given, rank = attributes_of(node), len(kernel)
    sizes = (wiring.shape(node.input[0]) or (None,) * (rank + 2))[2:]
    pads = given.get("pads", [0] * 2 * rank)
    strides, dilations = (given.get(name, [1] * rank) for name in ("strides", "dilations"))
    columns = zip(sizes, kernel, strides, dilations, pads[:rank], pads[rank:], strict=False)
    return [
        _Axis(size, ((width or 1) - 1) * dilation + 1, max(stride, 1), before, after)
        for size, width, stride, dilation, before, after in columns
    ]


def _last_windows(node: NodeProto, wiring: Wiring) -> Iterator[tuple[_Axis, int, int]]:
    """The length, and where its last window starts when the count is rounded up. An open size may be any."""
    for axis in _axes(node, wiring, attributes_of(node).get("kernel_shape", [])):
        for length in range(axis.reach, axis.reach + min(axis.stride, 64)) if axis.size is None else (axis.size,):
            steps = math.ceil((length + axis.before + axis.after - axis.reach) / axis.stride)
            yield axis, length, steps * axis.stride - axis.before


def _last_window_in_padding(node: NodeProto, wiring: Wiring) -> bool:
    return any(start >= length for _, length, start in _last_windows(node, wiring))


def _last_window_overhangs(node: NodeProto, wiring: Wiring) -> bool:
    return any(start < length < start + axis.reach - axis.after for axis, length, start in _last_windows(node, wiring))


def _odd_crop(node: NodeProto, wiring: Wiring) -> bool:
    """A transposed convolution's `output_shape` cuts more from one side than from the other."""
    given = attributes_of(node)
    kernel = given.get("kernel_shape") or (wiring.shape(node.input[-1 if len(node.input) < 2 else 1]) or ())[2:]
    wanted, extra = given.get("output_shape", [])[-len(kernel) :], given.get("output_padding", [0] * len(kernel))
    crops = (
        1 if axis.size is None else axis.stride * (axis.size - 1) + more + axis.reach - size
        for axis, size, more in zip(_axes(node, wiring, kernel), wanted, extra, strict=False)
    )
    return any(crop > 0 and crop % 2 for crop in crops)


def _fractional_shrink(node: NodeProto, wiring: Wiring) -> bool:
    scales = wiring.elements(node.input[-1])
    return scales is not None and any(0 < each < 1 and abs(1 / each - round(1 / each)) > 1e-4 for each in scales.flat)


def origin_of(name: str, wiring: Wiring, through: Sequence[str] = ("Identity",)) -> str:
    """The tensor of which this one is a plain copy, or else itself."""
    seen = {name}
    while (maker := wiring.maker(name)) and maker.op_type in through and maker.input[0] not in seen:
        seen.add(name := maker.input[0])
    return name


def _stacks_and_may_stop(node: NodeProto, wiring: Wiring) -> bool:
    """A Loop stacks a value from each pass, and its body computes whether to go on."""
    body = attributes_of(node).get("body")
    if body is None or len(body.input) < 2 or len(node.input) < 2 or len(body.output) <= len(body.input) - 1:
        return False
    again = origin_of(body.output[0].name, wiring)
    return bool(node.input[1]) and again != body.input[1].name and not wiring.is_constant(again)


def _bounds_crossed(node: NodeProto, wiring: Wiring) -> bool:
    low, high = (wiring.elements(name) for name in (*node.input[1:3], "", "")[:2])
    return low is not None and high is not None and low.size == high.size == 1 and low.item() > high.item()


def _twin(node: NodeProto, wiring: Wiring) -> bool:
    """Another node of the operator reads the same first input, with other attributes or operands."""

    def settings(each: NodeProto) -> tuple[object, ...]:
        operands = (name if (value := wiring.elements(name)) is None else value.tolist() for name in each.input[1:])
        return attributes_of(each), *operands

    own = settings(node)
    return any(each.op_type == node.op_type and settings(each) != own for each in wiring.first_readers(node.input[0]))


def _uneven_parts(node: NodeProto, wiring: Wiring) -> bool:
    shape, axis = wiring.shape(node.input[0]), attributes_of(node).get("axis", 0)
    size = shape[axis] if shape and -len(shape) <= axis < len(shape) else None
    return size is not None and size % len(node.output) != 0


def _activated_after_bias(node: NodeProto, wiring: Wiring) -> bool:
    return any(follows_bias(name, Tensors(wiring.maker, wiring.shape, wiring.element_type)) for name in node.input)


def _image_of(sampler: NodeProto, wiring: Wiring) -> str:
    return origin_of(sampler.input[0], wiring, ("Identity", "Reshape"))


@lru_cache(maxsize=1)  # one pass answers for all of a graph's nodes
def _images_sampled_in_turn(wiring: Wiring) -> set[str]:
    """Those with a GridSample whose grid is computed from the values that another took from them."""
    bits: dict[str, int] = {}
    sampled: dict[str, int] = defaultdict(int)  # for each tensor, the bits of the images that it comes from
    found = set()
    for node in (each for each in wiring.all_nodes if each.op_type not in MEASURES):
        upstream = reduce(or_, (sampled[name] for name in reads(node)), 0)
        if node.op_type == "GridSample":
            image = _image_of(node, wiring)
            bit = bits.setdefault(image, 1 << len(bits))
            if sampled[node.input[1]] & bit:
                found.add(image)
            upstream |= bit
        sampled |= dict.fromkeys(filter(None, node.output), upstream)
    return found


def _sampled_in_turn(node: NodeProto, wiring: Wiring) -> bool:
    """A Gather makes its own copy of the image, which is spared."""
    maker = wiring.maker(origin_of(node.input[0], wiring))
    return not (maker and maker.op_type == "Gather") and _image_of(node, wiring) in _images_sampled_in_turn(wiring)


def _long_sequence(node: NodeProto, wiring: Wiring) -> bool:
    """Of an Attention's queries. An open length may be any."""
    return any(size is None or size >= _LONG_SEQUENCE for size in (wiring.shape(node.input[0]) or ())[-2:-1])


def _long_stride(node: NodeProto, wiring: Wiring) -> bool:
    """Of a convolution over many channels. One along a single axis must also be padded."""
    given, kernel = attributes_of(node), wiring.shape(node.input[1]) or ()
    is_long = max(given.get("strides", [1])) > LONGEST_SAFE_STRIDE
    is_deep = len(kernel) > 2 and (kernel[1] or 0) > _FEW_CHANNELS
    is_padded = any(given.get("pads", []))
    if given.get("auto_pad", "").startswith("SAME"):
        is_padded = any(
            axis.reach > ((axis.size or 1) - 1) % axis.stride + 1 for axis in _axes(node, wiring, kernel[2:])
        )
    return is_long and is_deep and (len(kernel) > 3 or is_padded)


def _group_for_each_channel(node: NodeProto, wiring: Wiring) -> bool:
    """PyTorch's GroupNorm over an image, with its weight or bias, where each of many groups is one channel."""
    flatten, groups = wiring.maker(node.input[0]), (wiring.shape(node.input[1]) or (None,))[0]
    image = wiring.shape(flatten.input[0]) if flatten and flatten.op_type == "Reshape" else None
    restored = (each.output[0] for each in wiring.first_readers(node.output[0]) if each.op_type == "Reshape")
    is_scaled = any(each.op_type in ("Mul", "Add") for name in restored for each in wiring.first_readers(name))
    return is_scaled and image is not None and len(image) > 3 and image[1] == groups and (groups or 0) >= _FEW_CHANNELS


def _to_one_pixel(node: NodeProto, wiring: Wiring) -> bool:
    return set((wiring.shape(node.output[0]) or ())[2:]) == {1}


def _swaps_heads_in_a_batch(node: NodeProto, wiring: Wiring) -> bool:
    return attributes_of(node).get("perm") == [0, 2, 1, 3] and (wiring.shape(node.input[0]) or ())[:1] != (1,)


CONDITIONS: dict[Condition, Callable[[NodeProto, Wiring], bool]] = {
    "last-window-in-padding": _last_window_in_padding,
    "last-window-overhangs": _last_window_overhangs,
    "odd-crop": _odd_crop,
    "fractional-shrink": _fractional_shrink,
    "stacks-and-may-stop": _stacks_and_may_stop,
    "bounds-crossed": _bounds_crossed,
    "twin": _twin,
    "uneven-parts": _uneven_parts,
    "sampled-in-turn": _sampled_in_turn,
    "activated-after-bias": _activated_after_bias,
    "long-sequence": _long_sequence,
    "long-stride": _long_stride,
    "group-for-each-channel": _group_for_each_channel,
    "to-one-pixel": _to_one_pixel,
    "swaps-heads-in-a-batch": _swaps_heads_in_a_batch,
}
