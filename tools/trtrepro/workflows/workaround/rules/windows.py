"""Convolutions and poolings with padding, dilation or a window that the compiler takes."""

import math

import numpy as np

from trtrepro.graphs.conditions import LONGEST_SAFE_STRIDE
from trtrepro.workflows.workaround.site import Site


def _kernel(site: Site) -> list[int]:
    return site.attributes.get("kernel_shape") or [size or 0 for size in (site.shape(site.input(1)) or ())[2:]]


def _each(site: Site, attribute: str) -> list[int]:
    return site.attributes.get(attribute) or [1] * len(_kernel(site))


def _spans(site: Site) -> list[int]:
    return [(size - 1) * gap + 1 for size, gap in zip(_kernel(site), _each(site, "dilations"), strict=True)]


def _lengths(site: Site) -> list[int] | None:
    sizes = (site.shape(site.input(0)) or ())[2:]
    return [size for size in sizes if size] if all(sizes) and len(sizes) == len(_kernel(site)) else None


def _pads(site: Site) -> tuple[list[int], list[int]] | None:
    """Those before and after each axis of a Conv, if they are fixed."""
    if site.node.op_type != "Conv":
        return None
    mode, pads = site.attributes.get("auto_pad", ""), site.attributes.get("pads", [])
    if not mode.startswith("SAME"):
        return pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if not all(_kernel(site)) or not (lengths := _lengths(site)):
        return None
    axes = zip(lengths, _each(site, "strides"), _spans(site), strict=True)
    totals = [max((math.ceil(length / stride) - 1) * stride + span - length, 0) for length, stride, span in axes]
    smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (smaller, larger) if mode == "SAME_UPPER" else (larger, smaller)


def _uneven_pads(site: Site) -> tuple[list[int], list[int]] | None:
    pads = _pads(site)
    return pads if pads and pads[0] != pads[1] and all(_kernel(site)) else None


def overpad_and_slice(site: Site) -> list[str] | None:
    """Pads both ends alike, by whole strides more, and cuts off the outputs that this adds."""
    if not (uneven := _uneven_pads(site)) or not (lengths := _lengths(site)):
        return None
    pads, starts, ends = [], [], []
    for before, after, length, stride, span in zip(*uneven, lengths, _each(site, "strides"), _spans(site), strict=True):
        added = max(math.ceil((after - before) / stride), 0)
        pads.append(before + added * stride)
        starts.append(added)
        ends.append(added + (length + before + after - span) // stride + 1)
    (padded,) = site.again(*site.node.input, pads=pads * 2, auto_pad=None)
    return [site.op("Slice", padded, *map(site.integers, (starts, ends, range(2, 2 + len(pads)))))]


def pad_separately(site: Site) -> list[str] | None:
    if not (uneven := _uneven_pads(site)):
        return None
    padded = site.op("Pad", site.input(0), site.integers([0, 0, *uneven[0], 0, 0, *uneven[1]]))
    return site.again(padded, *site.node.input[1:], pads=None, auto_pad=None)


def dilate_kernels(site: Site) -> list[str] | None:
    """Puts the gaps into the weights, as zeros."""
    if site.node.op_type not in ("Conv", "ConvTranspose") or max(gaps := _each(site, "dilations"), default=1) == 1:
        return None
    if (weights := site.value(site.input(1))) is None:
        return None
    dilated = np.zeros((*weights.shape[:2], *_spans(site)), weights.dtype)
    dilated[:, :, *(slice(None, None, gap) for gap in gaps)] = weights
    inputs = [site.input(0), site.constant(dilated), *site.node.input[2:]]
    return site.again(*inputs, dilations=None, kernel_shape=_spans(site))


def shorten_strides(site: Site) -> list[str] | None:
    """Convolves at a short stride that divides the long one, and keeps every so many results."""
    if not (pads := _pads(site)):
        return None
    strides = site.attributes.get("strides", [])
    short = [max(n for n in range(1, LONGEST_SAFE_STRIDE + 1) if stride % n == 0) for stride in strides]
    if short == strides:
        return None
    axes, steps = range(2, 2 + len(short)), np.floor_divide(strides, short)
    bounds = [0] * len(short), [np.iinfo(np.int64).max] * len(short)
    (dense,) = site.again(*site.node.input, strides=short, pads=[*pads[0], *pads[1]] or None, auto_pad=None)
    return [site.op("Slice", dense, *map(site.integers, (*bounds, axes, steps)))]


def pad_for_ceil_mode(site: Site) -> list[str] | None:
    """Rounding up is rounding down after a stride's more padding, but for a window that would start in the padding."""
    attributes, kernel = site.attributes, _kernel(site)
    if site.node.op_type not in ("MaxPool", "AveragePool") or not attributes.get("ceil_mode"):
        return None
    pads = attributes.get("pads") or [0] * 2 * len(kernel)
    before, after = pads[: len(kernel)], pads[len(kernel) :]
    axes = zip(after, _each(site, "strides"), _spans(site), strict=True)
    longer = [min(pad + stride - 1, span - 1) for pad, stride, span in axes]
    if attributes.get("auto_pad", "NOTSET") != "NOTSET" or any(map(int.__ge__, longer, kernel)):
        return None
    if not attributes.get("count_include_pad"):
        return site.again(site.input(0), ceil_mode=None, pads=before + longer)
    # The node's own padding counts towards the mean, and what is added here must not.
    padded = site.op("Pad", site.input(0), site.integers([0, 0, *before, 0, 0, *after])) if any(pads) else site.input(0)
    added = [0] * len(kernel) + list(map(int.__sub__, longer, after))
    return site.again(padded, ceil_mode=None, count_include_pad=None, pads=added)


def explicit_pads(site: Site) -> list[str] | None:
    """For a ConvTranspose that states its output's shape, which decides its pads."""
    attributes = site.attributes
    if site.node.op_type != "ConvTranspose" or "output_shape" not in attributes or not (lengths := _lengths(site)):
        return None
    strides, wanted = _each(site, "strides"), attributes["output_shape"][-len(lengths) :]
    extra = np.array(attributes.get("output_padding") or [0] * len(lengths))
    excess = np.multiply(strides, np.subtract(lengths, 1)) + extra + _spans(site) - wanted
    totals, extra = np.maximum(excess, 0), extra + np.maximum(-excess, 0)
    if (extra >= strides).any():
        return None
    before = totals // 2 if attributes.get("auto_pad") == "SAME_UPPER" else totals - totals // 2
    pads = [*before.tolist(), *(totals - before).tolist()]
    return site.again(*site.node.input, output_shape=None, auto_pad=None, pads=pads, output_padding=extra.tolist())


def pool_by_axis(site: Site) -> list[str] | None:
    """The maximum or mean of a box is that of its rows' maxima or means."""
    if site.node.op_type not in ("MaxPool", "AveragePool") or len(site.node.output) > 1 or len(_kernel(site)) < 2:
        return None
    name, rank = site.input(0), len(_kernel(site))
    neutral = {"kernel_shape": 1, "strides": 1, "dilations": 1, "pads": 0}
    for axis in range(rank):
        own = {
            key: [value if index % rank == axis else neutral[key] for index, value in enumerate(values)]
            for key, values in site.attributes.items()
            if key in neutral
        }
        (name,) = site.again(name, **own)
    return [name]
