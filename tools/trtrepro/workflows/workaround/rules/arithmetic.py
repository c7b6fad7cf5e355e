"""Operators that TensorRT computes wrongly or builds too slowly, in plainer arithmetic."""

from collections.abc import Sequence
from functools import partial, reduce

from onnx import TensorProto

from trtrepro.workflows.workaround.rules.casts import BOOL, FLOATS, largest
from trtrepro.workflows.workaround.site import Site

# What each reduction does to a value that it has to itself.
_OF_ONE_VALUE = {"ReduceL1": "Abs", "ReduceL2": "Abs", "ReduceLogSum": "Log", "ReduceSumSquare": "Mul"}
_OF_ONE_VALUE |= {f"Reduce{name}": "Identity" for name in ("Sum", "Mean", "Max", "Min", "Prod", "LogSumExp")}
REDUCTIONS = tuple(_OF_ONE_VALUE)
_SHORT_SUM = 16
_OPSET_OF_ONE_AXIS = 13  # LogSoftmax took all the axes from its own on before


def mean_as_sum(site: Site) -> list[str] | None:
    """Each term is scaled first, since their sum may be past the range of float16."""
    if site.node.op_type != "Mean":
        return None
    count = site.constant(len(site.node.input), site.dtype(site.input(0)))
    return [reduce(partial(site.op, "Add"), [site.op("Div", name, count) for name in site.node.input])]


def _reduced_axes(site: Site) -> list[int] | None:
    """None if they are not known."""
    if not site.input(1) or site.shape(site.input(1)) == (0,):
        axes = site.attributes.get("axes", [])
    elif (stated := site.value(site.input(1))) is not None:
        axes = stated.tolist()
    else:
        return None
    if axes or site.attributes.get("noop_with_empty_axes"):
        return list(axes)
    return None if (shape := site.shape(site.input(0))) is None else list(range(len(shape)))


def skip_empty_reduction(site: Site) -> list[str] | None:
    if site.node.op_type not in REDUCTIONS or not site.attributes.get("noop_with_empty_axes"):
        return None
    operator = _OF_ONE_VALUE[site.node.op_type]
    return [site.op(operator, *[site.input(0)] * (1 + (operator == "Mul")))] if _reduced_axes(site) == [] else None


def sum_by_running_total(site: Site) -> list[str] | None:
    """In a chain of normalisations, each short sum that TensorRT-RTX fuses multiplies the time of the build."""
    if site.node.op_type != "ReduceSum" or site.dtype(data := site.input(0)) != TensorProto.FLOAT:
        return None
    axes, shape = _reduced_axes(site) or [], site.shape(data)
    if len(axes) != 1 or not shape or not 0 < (length := shape[axes[0]] or 0) <= _SHORT_SUM:
        return None
    last = site.integers([length - 1] if site.attributes.get("keepdims", 1) else length - 1)
    return [site.op("Gather", site.op("CumSum", data, site.integers(axes[0])), last, axis=axes[0])]


def _log_sum_exp(site: Site, axes: Sequence[int]) -> tuple[str, str, str]:
    """The maximum, the input less that, and the LogSumExp of this. A finite maximum lets infinities through."""
    data, dtype = site.input(0), site.dtype(site.input(0))
    top = site.op("Max", site.on_axes("ReduceMax", data, axes), site.constant(-largest(dtype), dtype))
    top = site.op("Min", top, site.constant(largest(dtype), dtype))
    shifted = site.op("Sub", data, top)
    return top, shifted, site.op("Log", site.on_axes("ReduceSum", site.op("Exp", shifted), axes))


def subtract_maximum(site: Site) -> list[str] | None:
    """So that Exp cannot overflow, nor the sum of them all be 0."""
    operator, attributes = site.node.op_type, site.attributes
    if operator not in ("ReduceLogSumExp", "LogSoftmax") or site.dtype(site.input(0)) not in FLOATS:
        return None
    if operator == "ReduceLogSumExp":
        if not (axes := _reduced_axes(site)):
            return None
        top, _, rest = _log_sum_exp(site, axes)
        return [site.on_axes("Squeeze", site.op("Add", top, rest), [] if attributes.get("keepdims", 1) else axes)]
    if site.scope.opset >= _OPSET_OF_ONE_AXIS:
        axes = [attributes.get("axis", -1)]
    elif not (axes := list(range(site.rank(site.input(0))))[attributes.get("axis", 1) :]):
        return None
    return [site.op("Sub", *_log_sum_exp(site, axes)[1:])]


def global_norm(site: Site) -> list[str] | None:
    """GlobalLpPool by its definition. The default norm is left as it is."""
    data, power = site.input(0), site.attributes.get("p", 2)
    if site.node.op_type != "GlobalLpPool" or power == 2 or not (shape := site.shape(data)):
        return None

    def raised(name: str, exponent: float) -> str:
        return name if exponent == 1 else site.op("Pow", name, site.constant(exponent, site.dtype(data)))

    return [raised(site.on_axes("ReduceSum", raised(site.op("Abs", data), power), range(2, len(shape))), 1 / power)]


def clip_as_extremes(site: Site) -> list[str] | None:
    """Where the minimum is above the maximum, this gives the maximum, as the standard does."""
    if site.node.op_type != "Clip":
        return None
    result = site.input(0)
    for position, (name, operator) in enumerate((("min", "Max"), ("max", "Min")), 1):
        stated = name in site.attributes and site.constant(site.attributes[name], site.dtype(site.input(0)))
        if bound := site.input(position) or stated:
            result = site.op(operator, result, bound)
    return [result]


def triangle_as_mask(site: Site) -> list[str] | None:
    if site.node.op_type != "Trilu":
        return None
    data, zero = site.input(0), site.integers(0)
    rows, columns = (site.places(site.length(data, axis)) for axis in (-2, -1))
    distance = site.op("Sub", columns, site.on_axes("Unsqueeze", rows, [1]))
    kept = site.op(
        "GreaterOrEqual" if site.attributes.get("upper", 1) else "LessOrEqual", distance, site.input(1) or zero
    )
    if site.dtype(data) == BOOL:
        return [site.op("And", kept, data)]
    return [site.op("Where", kept, data, site.constant(0, site.dtype(data)))]


def explicit_split(site: Site) -> list[str] | None:
    """Where the number of parts does not divide the axis, the last part is the shorter."""
    if site.node.op_type != "Split" or not (count := site.attributes.get("num_outputs")):
        return None
    shape = site.shape(site.input(0))
    if not shape or not (length := shape[site.attributes.get("axis", 0)]) or not length % count:
        return None
    size = length // count + 1
    return site.again(
        site.input(0), site.integers([*[size] * (count - 1), length - size * (count - 1)]), num_outputs=None
    )


def square_as_power(site: Site) -> list[str] | None:
    """TensorRT-RTX 1.6 fuses a Relu's square into the linear layer before it, but not where it is a Pow."""
    if site.node.op_type != "Mul" or (dtype := site.dtype(site.input(0))) not in FLOATS:
        return None
    factors = [site.origin(name) for name in site.node.input]
    rectified = {name: site.origin(relu.input[0]) for name in factors if (relu := site.maker(name, "Relu"))}
    if len({rectified.get(name, name) for name in factors}) > 1:  # a Relu times its own input is its square too
        return None
    return [site.op("Pow", next(iter(rectified), factors[0]), site.constant(2, dtype))]
