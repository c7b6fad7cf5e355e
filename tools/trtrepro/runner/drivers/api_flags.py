"""The flags that name layers, tensors or files, read as trtexec reads them, into plain data for the Python API."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from trtrepro.core.caveats import NotHonoured
from trtrepro.core.errors import InputError, suggest
from trtrepro.core.flags import interpret_flags, split_flag
from trtrepro.core.job import Job
from trtrepro.runner.drivers.capabilities import FLAG as CAPABILITIES
from trtrepro.runner.drivers.pools import as_meant
from trtrepro.runner.drivers.typing_flags import TYPED, WEAKLY_TYPED_ONLY, is_strongly_typed, without_effect
from trtrepro.runner.drivers.unrunnable import STRIPPING_FLAGS

SPECIALIZE = "specializeStrategyDS"  # when TensorRT-RTX compiles kernels for the very shapes that it is given

# trtexec's words, and the members of TensorRT's enumerations.
_TYPES = {"fp32": "FLOAT", "fp16": "HALF"}
_TYPES |= {name: name.upper() for name in ("bf16", "fp8", "int4", "int8", "uint8", "int32", "int64", "bool")}
_LAYOUTS = "chw2 chw4 chw16 chw32 cdhw32 hwc hwc8 hwc16 dhwc dhwc8 dla_linear dla_hwc4"
_FORMATS = {"chw": "LINEAR"} | {name: name.upper() for name in _LAYOUTS.split()}
_DEVICES = {"GPU": "GPU", "DLA": "DLA"}
_POOLS = {
    "dlaSRAM": "DLA_MANAGED_SRAM",
    "dlaLocalDRAM": "DLA_LOCAL_DRAM",
    "dlaGlobalDRAM": "DLA_GLOBAL_DRAM",
    "tacticSharedMem": "TACTIC_SHARED_MEMORY",
}
_CHOICES = {
    "precisionConstraints": ("none", "obey", "prefer"),
    "sparsity": ("disable", "enable", "force"),
    "runtimePlatform": ("SameAsBuild", "WindowsAMD64"),
    SPECIALIZE: ("lazy", "eager", "none"),
}
_NUMBERS = ("useDLACore", "maxAuxStreams", "avgTiming", "minTiming", "maxTactics", "tilingOptimizationLevel")


class ApiFlags(NamedTuple):
    payload: dict[str, Any]
    caveats: tuple[NotHonoured, ...]


def _member(flag: str, word: str, members: Mapping[str, str]) -> str:
    if word.strip() not in members:
        raise InputError(f"--{flag} does not take {word[:200]!r}: {suggest(word, list(members))}")
    return members[word.strip()]


def _parts(rest: dict[str, str | None], flag: str) -> list[str]:
    """Takes the flag out of `rest`."""
    if flag in rest and not rest[flag]:
        raise InputError(f"--{flag} needs a value: write --{flag}=VALUE")
    return [part for part in (rest.pop(flag, None) or "").split(",") if part.strip()]


def _by_name(rest: dict[str, str | None], flag: str) -> Iterator[tuple[str, str]]:
    for part in _parts(rest, flag):
        name, _, value = part.rpartition(":")
        if not name:
            raise InputError(f"--{flag}: {part[:200]!r} lacks a name; write NAME:VALUE, with commas between them")
        yield name.strip().strip("\\'\""), value


def _formats(rest: dict[str, str | None], flag: str) -> list[tuple[str, list[str]]]:
    """A type, which TensorRT 11 leaves out, and the layouts that are allowed."""
    pairs = (part.rpartition(":")[::2] for part in _parts(rest, flag))
    return [
        (dtype and _member(flag, dtype, _TYPES), [_member(flag, word, _FORMATS) for word in layouts.split("+")])
        for dtype, layouts in pairs
    ]


def _pools(rest: dict[str, str | None]) -> dict[str, int]:
    pools = {_member("memPoolSize", name, _POOLS): as_meant(size) for name, size in _by_name(rest, "memPoolSize")}
    if size := pools.get(_POOLS["dlaSRAM"]):  # it must be a power of two
        pools[_POOLS["dlaSRAM"]] = 1 << min(size.bit_length() - 1, 30)
    return pools


def _check_values(rest: Mapping[str, str | None]) -> None:
    for flag, words in _CHOICES.items():
        if flag in rest:
            _member(flag, rest[flag] or "", dict(zip(words, words, strict=True)))
    for flag in _NUMBERS:
        if flag in rest and not (rest[flag] == "-1" or ((value := rest[flag] or "").isdecimal() and len(value) < 10)):
            raise InputError(f"--{flag} needs a whole number, as in --{flag}=0")


def _ignored(job: Job, rest: Mapping[str, str | None]) -> Iterator[NotHonoured]:
    """What a release still has the names for, but refuses or does nothing with."""
    if is_strongly_typed(job):
        given = (name for name in WEAKLY_TYPED_ONLY if name in rest and rest[name] != "none")
        yield from (NotHonoured(name, TYPED, limit="product") for name in given)
    else:
        yield from without_effect(job)
    if job.toolchain.product == "rtx" and "timingCacheFile" in rest:
        yield NotHonoured("timingCacheFile", "TensorRT-RTX keeps no timing cache", limit="product")
    if job.toolchain.product != "rtx":
        given = (name for name in (CAPABILITIES, SPECIALIZE) if name in rest)
        yield from (NotHonoured(name, "only TensorRT-RTX has it", limit="product") for name in given)


def _best(job: Job) -> list[str]:
    """As in trtexec: bfloat16 needs SM 8.0, and SM 10.3 has no INT8."""
    sm = job.target.sm or 0
    return ["FP16", *["BF16"] * (sm >= 80), *["INT8"] * (sm != 103)]


def read_flags(job: Job, place: Callable[[str], str]) -> ApiFlags:
    """`place` gives the path of a file that a flag names. The flags left in `rest` only set the configuration."""
    settings, typed, version = interpret_flags(job.flags), is_strongly_typed(job), job.toolchain.version
    _check_values(settings.rest)
    ignored = tuple(_ignored(job, settings.rest))
    dropped = {CAPABILITIES, "setPluginsToSerialize", *(each.name for each in ignored)}
    rest = {name: value for name, value in settings.rest.items() if name not in dropped}
    is_classic = job.toolchain.product == "trt"
    compatible = {"vc", "versionCompatible"} & set(rest) or rest.get("hardwareCompatibilityLevel", "none") != "none"
    files = {flag: ",".join(_parts(rest, flag)) for flag in ("calib", "timingCacheFile")}
    core = rest.pop("useDLACore", None)
    payload: dict[str, Any] = {
        "typed": typed,
        "best": _best(job),
        "layer_precisions": {n: _member("layerPrecisions", v, _TYPES) for n, v in _by_name(rest, "layerPrecisions")},
        "layer_output_types": {
            name: [_member("layerOutputTypes", word, _TYPES) for word in words.split("+")]
            for name, words in _by_name(rest, "layerOutputTypes")
        },
        "layer_devices": {n: _member("layerDeviceTypes", v, _DEVICES) for n, v in _by_name(rest, "layerDeviceTypes")},
        "input_formats": _formats(rest, "inputIOFormats"),
        "output_formats": _formats(rest, "outputIOFormats"),
        "pools": _pools(rest),
        "calibration": files["calib"] and place(files["calib"]),
        "timing_cache": files["timingCacheFile"] and place(files["timingCacheFile"]),
        "dla_core": None if core in (None, "-1") else int(core or 0),
        "gpu_fallback": "allowGPUFallback" in rest,
        "specialization": (rest.pop(SPECIALIZE, None) or "").upper(),
        "plugins": [place(name) for name in settings.plugins if not name.endswith(".py")],
        "python_plugins": [place(name) for name in settings.plugins if name.endswith(".py")],
        "serialized_plugins": [place(v) for n, v in map(split_flag, job.flags) if n == "setPluginsToSerialize" and v],
        "refits": not set(STRIPPING_FLAGS).isdisjoint(rest) and (not is_classic or version >= (10,)),
        "native_instance_norm": bool(compatible) and is_classic and (8, 6) <= version < (10,),
    }
    int8_io = any(dtype == "INT8" for dtype, _ in payload["input_formats"] + payload["output_formats"])
    int8 = not {"int8", "best"}.isdisjoint(settings.precisions)
    payload |= {"int8": int8, "int8_io": int8_io, "int8_ranges": (int8 or int8_io) and not typed and not files["calib"]}
    return ApiFlags(payload | {"settings": replace(settings, rest=rest)}, ignored)
