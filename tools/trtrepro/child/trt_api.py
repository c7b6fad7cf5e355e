"""The Python API driver: parses and builds with TensorRT or TensorRT-RTX. Usage: trt_api.py JOB.json"""

import ctypes
import importlib
import os
import runpy
import sys
import time
import traceback
from typing import Any, Dict, Tuple

import trt_config
from journal import Job, Journal, run_job

_loaded: Dict[str, Tuple[Any, Any, Any]] = {}


def load(module: str) -> Tuple[Any, Any, Any]:
    """The module, logger and builder. TensorRT ignores a second logger, so a process has only one."""
    if module not in _loaded:
        trt = importlib.import_module(module)
        logger = trt.Logger(trt.Logger.WARNING)
        _loaded[module] = trt, logger, trt.Builder(logger)
        if hasattr(trt, "init_libnvinfer_plugins"):
            trt.init_libnvinfer_plugins(logger, "")
    return _loaded[module]


def _load_plugins(job: Job, journal: Journal) -> None:
    for library in job["plugins"]:
        try:
            ctypes.CDLL(library, mode=ctypes.RTLD_GLOBAL)
        except OSError as error:
            journal.end(unsupported="the plugin library cannot be loaded: {}".format(error))


def _create_network(trt: Any, builder: Any, job: Job, journal: Journal) -> Any:
    names = ["STRONGLY_TYPED"] if job["settings"]["strongly_typed"] or trt_config.always_strongly_typed(trt) else []
    if names and not hasattr(trt.NetworkDefinitionCreationFlag, names[0]):
        journal.note("--stronglyTyped not honoured: it needs TensorRT 9.1")
        names = []
    if trt.__name__ == "tensorrt" and trt_config.major_version(trt) < 10:
        names.append("EXPLICIT_BATCH")
    # The bit numbers differ between releases.
    return builder.create_network(sum(1 << int(getattr(trt.NetworkDefinitionCreationFlag, name)) for name in names))


def _parse(parser: Any, path: str) -> bool:
    if hasattr(parser, "parse_from_file"):  # this one finds external data
        parsed = parser.parse_from_file(path)
    else:
        with open(path, "rb") as file:
            parsed = parser.parse(file.read())
    for index in range(0 if parsed else parser.num_errors):
        print(parser.get_error(index))
    return bool(parsed)


def _define(trt: Any, builder: Any, config: Any, job: Job, journal: Journal) -> Any:
    try:
        return runpy.run_path(job["model"])["define"](trt, builder, config, job["args"])
    except NotImplementedError as error:
        journal.end(unsupported=str(error))


def _build(builder: Any, network: Any, config: Any) -> Any:
    """The serialized engine, or None: a failed build raises nothing, and only the log has the cause."""
    if hasattr(builder, "build_serialized_network"):
        return builder.build_serialized_network(network, config)
    engine = builder.build_engine(network, config)
    return None if engine is None else engine.serialize()


def _compiler_call(journal: Journal, function: Any, *arguments: Any) -> Any:
    """Ends the job as an error unless the call gives something. C++ exceptions arrive as these Python ones."""
    try:
        result = function(*arguments)
    except (RuntimeError, IndexError, ValueError, OverflowError):
        traceback.print_exc()
        result = None
    if result is None or result is False:
        journal.end(status="error")
    return result


def work(job: Job, journal: Journal) -> None:
    trt, logger, builder = load(job["module"])
    journal.write(version=trt.__version__)
    if job["verbose"]:
        logger.min_severity = trt.Logger.VERBOSE
    _load_plugins(job, journal)
    config = builder.create_builder_config()
    trt_config.set_target(trt, config, job, journal)

    journal.enter("parse")
    if job["kind"] == "network":
        network = _compiler_call(journal, _define, trt, builder, config, job, journal)
    else:
        network = _create_network(trt, builder, job, journal)
        parser = trt.OnnxParser(network, logger)  # it owns the weights, so it must outlive the build
        _compiler_call(journal, _parse, parser, job["model"])

    journal.enter("build")
    trt_config.configure(trt, builder, config, network, job, journal)
    started = time.perf_counter()
    plan = _compiler_call(journal, _build, builder, network, config)
    journal.write(build_seconds=time.perf_counter() - started, engine_bytes=memoryview(plan).nbytes)
    journal.end(status="ok")


if __name__ == "__main__":
    run_job(os.path.abspath(sys.argv[1]), work)
