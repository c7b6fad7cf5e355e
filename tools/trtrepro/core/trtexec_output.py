"""What trtexec's log says of its progress. `core.logs` finds the cause of a failure."""

import re

from trtrepro.core.logs.diagnosis import diagnose
from trtrepro.core.words import Stage

_ERROR = re.compile(r"\[[EF]\] (.*)")
_PARSE_FAILED = re.compile(r"Failed to parse onnx file|Parsing model failed")
_BUILD_FAILED = re.compile(r"Engine could not be created|Building engine failed|Engine creation failed")
_PARSED = re.compile(r"Finish(?:ed)? parsing network model")
_PARSING = re.compile(r"Start parsing network model")
_OLD_PARSING = re.compile(r"^Input filename: ", re.MULTILINE)
_INFERENCE_ERROR = re.compile(r"\[E\] (?!.*::~).*(?:ExecutionContext|engine\.cpp|enqueue|Cuda Error)", re.IGNORECASE)
_NUMBER = r"([0-9.]+(?:e[+-]?[0-9]+)?)"
_LATENCIES = (
    re.compile(rf"GPU Compute Time: .*?median = {_NUMBER} ms"),
    re.compile(rf"GPU Compute\r?\n(?:.*\n){{0,3}}?.*median: {_NUMBER} ms"),  # 7
    re.compile(rf"Average over [0-9]+ runs is {_NUMBER} ms"),  # 6
)
_GUESSED = re.compile(r"Dynamic dimensions required for input: (.*), but no shapes were provided")


def rejected_flags(log: str) -> str | None:
    """The complaint, if the tool gave up over its command line. It then prints its help, which a real run does not."""
    if "--onnx=<file>" not in log and "] Unknown option: " not in log:
        return None
    return "; ".join(line.strip() for line in _ERROR.findall(log)) or "it printed its help"


def failed_stage(log: str, *, engine_saved: bool, run: bool) -> Stage:
    """The tool says that parsing has finished even when it failed, and before 8 it announces no stage at all."""
    if _PARSE_FAILED.search(log):
        return "parse"
    if engine_saved or "Starting inference" in log:
        return "run" if run else "build"
    if _PARSED.search(log):
        return "build"
    if _PARSING.search(log):
        return "parse"
    guess = diagnose(log).stage
    if _OLD_PARSING.search(log) and _BUILD_FAILED.search(log):
        return "build"
    return guess if guess in ("parse", "build") else "build" if _OLD_PARSING.search(log) else "prepare"


def has_error(log: str) -> bool:
    return _ERROR.search(log) is not None


def inference_failed(log: str) -> bool:
    """Some releases, all of 7 among them, report PASSED whatever the inference did."""
    return _INFERENCE_ERROR.search(log) is not None


def guessed_inputs(log: str) -> list[str]:
    return _GUESSED.findall(log)


def build_seconds(log: str) -> float | None:
    found = re.search(rf"Engine built in {_NUMBER} sec", log)
    return float(found[1]) if found else None


def latency_ms(log: str) -> float | None:
    found = next(filter(None, (pattern.findall(log) for pattern in _LATENCIES)), None)
    return float(found[-1]) if found else None
