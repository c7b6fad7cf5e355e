"""A job's inputs and stored outputs as arrays, and their way to and from a child. Only jobs that run import this."""

import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from trtrepro.core.errors import InputError, at, suggest
from trtrepro.core.flags import Dims
from trtrepro.core.job import Job, Model, Tensor
from trtrepro.core.manifest import Input, Run
from trtrepro.core.observation import Inference
from trtrepro.runner.inputs import Array, can_hold, generate_input
from trtrepro.runner.shapes import bound_shapes, check_fit, check_run, gives_values, run_shapes
from trtrepro.runner.trace import Buffer
from trtrepro.system.files import named_file, read_bytes

MAX_TENSOR_BYTES = 2**31


def names_in(path: Path) -> list[str]:
    """Of the arrays in a .npz file."""
    try:
        with ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except BadZipFile as error:
        raise InputError(f"{path}: not a .npz file; write one with numpy.savez(FILE, NAME=array)") from error


def _from_archive(path: Path, tensor: str) -> Array:
    if tensor not in (names := names_in(path)):
        raise InputError(f"{path}: holds no array {tensor!r}; {suggest(tensor, names)}")
    with np.load(path) as archive:
        if archive.zip.infolist()[names.index(tensor)].file_size > MAX_TENSOR_BYTES:
            raise InputError(f"{path}: {tensor!r} is larger than the limit of {MAX_TENSOR_BYTES // 2**20} MiB")
        return np.asarray(archive[tensor])


def load_array(folder: Path, name: str, tensor_name: str = "") -> Array:
    """From a .npy file, a .npz file that has the tensor by name, or a .pb file as in ONNX's test data sets."""
    path = named_file(folder, name)
    try:
        if path.suffix.lower() == ".npz":
            return _from_archive(path, tensor_name)
        if path.suffix.lower() == ".npy":
            array = np.lib.format.open_memmap(path, mode="r")
            return np.array(array)
        tensor = onnx.load_tensor_from_string(read_bytes(path, MAX_TENSOR_BYTES))
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise ValueError("its data is in another file")
        return onnx.numpy_helper.to_array(tensor)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, EOFError, DecodeError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a tensor in .npy, .npz or .pb form ({error})") from error


def _typed(array: Array, tensor: Tensor, file: str) -> Array:
    """A .npy file cannot name bfloat16 or float8: numpy saves those as bare bytes of the right width."""
    dtype = np.dtype(tensor.dtype)
    if array.dtype.name.startswith("void") and array.itemsize == dtype.itemsize:
        return array.view(dtype)
    if can_hold(array.dtype.name):
        with np.errstate(invalid="ignore", over="ignore"):
            converted = array.astype(dtype)
        if "float" in dtype.name or np.array_equal(converted, array):
            return converted
    raise InputError(f"{file}: its {array.dtype.name} values do not fit {tensor.name!r}, which is {tensor.dtype}")


def make_stored(model: Model, folder: Path, run: Run) -> dict[str, Array]:
    """The inputs that come from files, checked against the model."""
    arrays = {}
    for tensor in model.inputs:
        if (file := run.inputs.get(tensor.name, Input()).file) and can_hold(tensor.dtype):
            arrays[tensor.name] = _typed(load_array(folder, file, tensor.name), tensor, file)
            with at(file):
                check_fit(tensor, arrays[tensor.name].shape)
    return arrays


def with_file_shapes(run: Run, folder: Path) -> Run:
    inputs = {
        name: replace(spec, shape=load_array(folder, spec.file, name).shape) if spec.file else spec
        for name, spec in run.inputs.items()
    }
    return replace(run, inputs=inputs)


def with_stored_shapes(job: Job) -> Job:
    """The job with the shape of each input file stated, since the profiles must allow it."""
    return replace(job, run=with_file_shapes(job.run, job.folder))


def stretched(array: Array, shape: Dims) -> Array:
    """Cut or repeated along each axis, so that a row of tokens stays a row of those tokens."""
    if not array.size or array.ndim != len(shape):
        return np.resize(array, shape)
    return array[np.ix_(*(np.arange(size) % have for size, have in zip(shape, array.shape, strict=True)))]


def make_inputs(job: Job, inference: Inference = "usual") -> dict[str, Array]:
    """What every driver feeds the model. Inputs that are not plain arrays, such as strings, are left out."""
    job = with_stored_shapes(job)
    check_run(job.model, job.run)
    shapes, values = run_shapes(job.model, job.flags, job.run)
    ends, arrays = bound_shapes(job.model, job.flags, job.run, inference), {}
    for tensor in (tensor for tensor in job.model.inputs if can_hold(tensor.dtype)):
        name, shape = tensor.name, shapes[tensor.name]
        spec, end = job.run.inputs.get(name) or Input(values=values.get(name)), ends.get(name)
        if end is not None and gives_values(tensor, end):
            spec, end = Input(values=end), None
        if spec.file:
            array = _typed(load_array(job.folder, spec.file, name), tensor, spec.file)
        else:
            array = generate_input(name, tensor.dtype, shape if spec.values or end is None else end, spec, job.run.seed)
        arrays[name] = array if end in (None, array.shape) else stretched(array, end or ())
    return arrays


def stored_outputs(job: Job) -> dict[str, Array]:
    declared = {tensor.name: tensor for tensor in job.model.outputs if can_hold(tensor.dtype)}
    arrays = {}
    for name, spec in job.run.outputs.items():
        if spec.file:
            array = load_array(job.folder, spec.file, name)
            arrays[name] = _typed(array, declared[name], spec.file) if name in declared else array
    return arrays


def write_buffers(arrays: Mapping[str, Array], folder: Path, stem: str, inference: int = 0) -> tuple[Buffer, ...]:
    buffers = []
    for index, (name, array) in enumerate(arrays.items()):
        path = folder / f"{stem}{index}.bin"
        path.write_bytes(array.tobytes())
        buffers.append(Buffer(name, array.dtype.name, array.shape, str(path), inference))
    return tuple(buffers)


def same_arrays(first: Mapping[str, Array], second: Mapping[str, Array]) -> bool:
    def bits(arrays: Mapping[str, Array]) -> dict[str, object]:
        return {name: (array.shape, array.dtype, array.tobytes()) for name, array in arrays.items()}

    return bits(first) == bits(second)


def read_buffers(buffers: Iterable[Buffer], inference: int = 0) -> dict[str, Array]:
    own = (buffer for buffer in buffers if buffer.inference == inference)
    return {buffer.name: np.fromfile(buffer.path, buffer.dtype).reshape(buffer.shape) for buffer in own}
