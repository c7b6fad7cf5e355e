"""Normalizations that the compiler refuses or gets wrong, in plain arithmetic."""

from collections.abc import Sequence

from trtrepro.workflows.workaround.rules.casts import FLOAT, HALVES
from trtrepro.workflows.workaround.site import Site


def _widened(site: Site) -> tuple[int, list[str]]:
    dtype = FLOAT if site.dtype(site.input(0)) in HALVES else site.dtype(site.input(0))
    return dtype, [site.cast(name, dtype) for name in site.node.input]


def _normalized(site: Site, inputs: Sequence[str], dtype: int, axes: Sequence[int]) -> tuple[str, str, str]:
    """The result, and the mean and variance with the input's rank."""
    x, *weights = inputs
    scale, bias = (site.on_axes("Unsqueeze", name, range(1, site.rank(site.input(0)) - 1)) for name in weights)
    centred = site.op("Sub", x, mean := site.on_axes("ReduceMean", x, axes))
    variance = site.on_axes("ReduceMean", site.op("Mul", centred, centred), axes)
    deviation = site.op("Sqrt", site.op("Add", variance, site.constant(site.attributes.get("epsilon", 1e-5), dtype)))
    return site.op("Add", site.op("Mul", centred, site.op("Div", scale, deviation)), bias), mean, variance


def instance_statistics(site: Site) -> list[str] | None:
    """InstanceNormalization, which is also how PyTorch exports the middle of a GroupNorm."""
    if site.node.op_type != "InstanceNormalization" or (rank := site.rank(site.input(0))) < 3:
        return None
    (dtype, inputs), own = _widened(site), site.dtype(site.input(0))
    result = _normalized(site, inputs, dtype, range(2, rank))[0]
    return [result if own == dtype else site.op("Cast", result, to=own)]


def batch_statistics(site: Site) -> list[str] | None:
    """BatchNormalization in training mode, which is also how PyTorch standardizes weights."""
    attributes, data = site.attributes, site.input(0)
    if site.node.op_type != "BatchNormalization" or not attributes.get("training_mode"):
        return None
    if (rank := site.rank(data)) < 2:
        return None
    dtype, inputs = _widened(site)
    axes, momentum = [0, *range(2, rank)], attributes.get("momentum", 0.9)

    def times(name: str, factor: float) -> str:
        return site.op("Mul", name, site.constant(factor, dtype))

    result, *statistics = _normalized(site, inputs[:3], dtype, axes)
    results = [result]
    for old, new in zip(inputs[3:], statistics, strict=True):
        results.append(site.op("Add", times(old, momentum), times(site.on_axes("Squeeze", new, axes), 1 - momentum)))
    types = [site.dtype(site.input(position)) for position in (0, 3, 4)]
    return [name if to == dtype else site.op("Cast", name, to=to) for name, to in zip(results, types, strict=True)]
