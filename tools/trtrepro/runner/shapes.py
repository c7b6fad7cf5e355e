"""The optimization profiles of a job: those of its flags, checked against the model and made complete."""

from msgspec import Struct

from trtrepro.core.errors import InputError, suggest
from trtrepro.core.flags import Dims, Profile, format_shapes, interpret_flags
from trtrepro.core.job import Model, Tensor
from trtrepro.core.manifest import Run

# At 1, broadcasts and squeezes change their meaning.
INVENTED_DIMENSION = 2


class Shapes(Struct, frozen=True):
    profiles: tuple[Profile, ...]
    invented: dict[str, Dims]

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.invented:
            return ()
        return (f"no shapes given: every dynamic dimension is {INVENTED_DIMENSION} in {format_shapes(self.invented)}",)


def may_be_shape_input(tensor: Tensor) -> bool:
    """For such an input, trtexec's shape flags give its values."""
    return tensor.dtype in ("int32", "int64") and tensor.shape is not None and len(tensor.shape) <= 1


def _fit(tensor: Tensor, dims: Dims) -> None:
    if tensor.shape is None or may_be_shape_input(tensor):
        return
    sizes = zip(tensor.shape, dims, strict=False)
    if len(dims) != len(tensor.shape) or any(size < 0 or fixed not in (None, size) for fixed, size in sizes):
        declared = "x".join("?" if size is None else str(size) for size in tensor.shape) or "scalar"
        raise InputError(f"the shape {format_shapes({tensor.name: dims})} does not fit the model's input, {declared}")


def _match_inputs(profile: Profile, inputs: dict[str, Tensor]) -> Profile:
    matched: Profile = {}
    for name, bounds in profile.items():
        if name not in inputs:
            raise InputError(f"the shape flags name {name!r}, which is not an input; {suggest(name, inputs)}")
        for dims in bounds:
            _fit(inputs[name], dims)
        matched[name] = bounds
    return matched


def complete_shapes(model: Model, flags: tuple[str, ...], run: Run) -> Shapes:
    profiles = interpret_flags(flags).profiles
    if model.kind != "onnx":  # a script's inputs are not known until it runs
        return Shapes(profiles, {})
    inputs = {tensor.name: tensor for tensor in model.inputs}
    complete, invented = [], {}
    for profile in profiles or ({},):
        profile = _match_inputs(profile, inputs)
        for name, tensor in inputs.items():
            if name in profile or tensor.shape is None or None not in tensor.shape:
                continue
            stated = run.inputs.get(name)
            if stated and stated.shape is not None:
                dims = stated.shape
                _fit(tensor, dims)
            else:
                dims = invented[name] = tuple(INVENTED_DIMENSION if size is None else size for size in tensor.shape)
            profile[name] = (dims, dims, dims)
        complete.append(profile)
    return Shapes(tuple(profile for profile in complete if profile), invented)
