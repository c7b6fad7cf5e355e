"""Quantization written as plain arithmetic, which allows any zero point, scale and operator."""

from trtrepro.workflows.workaround.rules.casts import FLOAT, INT32, SMALL_INTEGERS
from trtrepro.workflows.workaround.site import Site

_SLOWER = "quantization is simulated in float32, so the model loses its speed"


def _aligned(site: Site, parameter: str, data: str, axis: int) -> str:
    """A scale or zero point as floats that broadcast along `axis` of `data`."""
    floats, rank = site.cast(parameter, FLOAT), len(site.shape(data) or ())
    if not site.shape(parameter) or not rank:
        return floats
    return site.on_axes("Unsqueeze", floats, range(1, rank - axis % rank))


def _centred(site: Site, data: str, zero: str, axis: int) -> str:
    floats = site.cast(data, FLOAT)
    return site.op("Sub", floats, _aligned(site, zero, data, axis)) if zero else floats


def _dequantized(site: Site, data: str, scale: str, zero: str, axis: int) -> str:
    return site.op("Mul", _centred(site, data, zero, axis), _aligned(site, scale, data, axis))


def _quantized(site: Site, floats: str, scale: str, zero: str, axis: int) -> str:
    output = site.node.output[0]
    low, count = SMALL_INTEGERS[site.dtype(output)]
    steps = site.op("Round", site.op("Div", floats, _aligned(site, scale, output, axis)))
    shifted = site.op("Add", steps, _aligned(site, zero, output, axis)) if zero else steps
    above = site.op("Max", shifted, site.constant(low, FLOAT))
    return site.narrow(site.op("Min", above, site.constant(low + count - 1, FLOAT)), FLOAT)


def _product(site: Site, left: str, right: str, *bias: str) -> str:
    return site.op("Conv" if "Conv" in site.node.op_type else "MatMul", left, right, *bias, **site.attributes)


def _quantized_product(site: Site, axes: tuple[int, int]) -> str:
    left, left_scale, left_zero, right, right_scale, right_zero, scale, zero, bias = map(site.input, range(9))
    operands = [
        _dequantized(site, left, left_scale, left_zero, axes[0]),
        _dequantized(site, right, right_scale, right_zero, axes[1]),
    ]
    if bias:
        bias_scale = site.op("Mul", site.cast(left_scale, FLOAT), site.cast(right_scale, FLOAT))
        operands.append(site.op("Mul", site.cast(bias, FLOAT), bias_scale))
    return _quantized(site, _product(site, *operands), scale, zero, axes[0])


def simulate_quantization(site: Site) -> list[str] | None:
    operator, output, axis = site.node.op_type, site.node.output[0], site.attributes.get("axis", 1)
    first, second, third, fourth = map(site.input, range(4))
    channels = (1, 0) if "Conv" in operator else (-2, -1)  # of the parameters of each operand
    site.limits.append(_SLOWER)
    if site.attributes.get("block_size"):
        return None
    if operator == "QuantizeLinear" and site.dtype(output) in SMALL_INTEGERS:
        return [_quantized(site, site.cast(first, FLOAT), second, third, axis)]
    if operator == "DequantizeLinear" and site.dtype(first) in (*SMALL_INTEGERS, INT32):
        floats = _dequantized(site, first, second, third, axis)
        return [floats if site.dtype(output) == FLOAT else site.op("Cast", floats, to=site.dtype(output))]
    if operator in ("QLinearConv", "QLinearMatMul") and site.dtype(output) in SMALL_INTEGERS:
        return [_quantized_product(site, channels)]
    if operator in ("ConvInteger", "MatMulInteger"):
        site.limits.append("integer sums are exact only below 2**24")
        operands = _centred(site, first, third, channels[0]), _centred(site, second, fourth, channels[1])
        return [site.op("Cast", _product(site, *operands), to=INT32)]
    return None
