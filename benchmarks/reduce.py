"""`trtrepro reduce` against Polygraphy's best path, on DistilBERT with planted failures. Linux, no GPU needed.

    python benchmarks/reduce.py FOLDER [--no-peer]

FOLDER keeps the exports between runs. trtrepro gets the model at 32x512 and no advice. Polygraphy cannot finish at
that size, so it gets an export at 1x16 (not charged to it), is told the failure, and runs sanitize, bisect and linear.
CPU time is user and system time of all processes. Memory is the largest sum of their resident sizes, sampled.
Each result is built again to see whether it is the failure of the model that went in.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import onnx
import psutil

from trtrepro.core.observation import same_outcome
from trtrepro.system.environments import ensure_environment
from trtrepro.workflows.failure import NoFailure, find_failure

TOOLCHAIN = "rtx-1.7"
EXPORTER = ("torch==2.13.0", "transformers==4.38.2", "onnx==1.24.0")
PEER = ("polygraphy==0.53.6", "onnx==1.24.0", "onnxruntime==1.32.0", "onnx-graphsurgeon==0.6.1", "tensorrt-rtx==1.7.*")
# What is planted, and how Polygraphy's user must describe the failure to keep it.
SCENARIOS = {
    "one": (["attention@0.5"], ["--fail-code", "-11"]),
    "two": (["attention@0.3", "layernorm@0.7"], ["--fail-regex", "mode than 1 outputs"]),
}
EXPORT = """
import sys, torch, transformers
torch.manual_seed(0)
model = transformers.DistilBertModel(transformers.DistilBertConfig()).eval()
ids = torch.ones([int(size) for size in sys.argv[2].split("x")], dtype=torch.int64)
with torch.no_grad():
    torch.onnx.export(model, (ids, ids.clone()), sys.argv[1], opset_version=13, dynamo=False)
"""
SAMPLE_SECONDS = 0.05

Command = Sequence[str | Path]


def planted(folder: Path, shape: str, plants: list[str]) -> Path:
    healthy, model = folder / f"distilbert-{shape}.onnx", folder / f"{'-'.join(plants)}-{shape}.onnx"
    if not healthy.exists():
        subprocess.run([ensure_environment(EXPORTER), "-c", EXPORT, healthy, shape], check=True)
    if not model.exists():
        plant = Path(__file__).with_name("plant.py")
        subprocess.run([sys.executable, plant, healthy, model, *plants], check=True, stdout=sys.stderr)
    return model


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure(commands: Sequence[Command], folder: Path) -> tuple[float, int]:
    """CPU-seconds and peak bytes of the commands, run one after another."""
    before, peak = os.times(), 0
    env = os.environ | {"POLYGRAPHY_USE_TENSORRT_RTX": "1"}
    with (folder / "benchmark.log").open("a") as log:
        for command in commands:
            with subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process:
                root = psutil.Process(process.pid)
                while process.poll() is None:
                    peak = max(peak, resident_bytes(root))
                    time.sleep(SAMPLE_SECONDS)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, peak


def polygraphy_path(model: Path, result: Path, criterion: list[str]) -> list[Command]:
    tool = ensure_environment(PEER).with_name("polygraphy")
    build: Command = ["convert", "polygraphy_debug.onnx", "--convert-to", "trt", "--compute-capabilities", "8.6"]
    check: Command = [*criterion, "--check", tool, *build, "-o", "x.engine"]
    return [
        [tool, "surgeon", "sanitize", model, "--fold-constants", "-o", "folded.onnx"],
        [tool, "debug", "reduce", "folded.onnx", "--mode", "bisect", "-o", "bisected.onnx", *check],
        [tool, "debug", "reduce", "bisected.onnx", "--mode", "linear", "-o", result, *check],
    ]


def assess(model: Path, result: Path) -> str:
    if not result.exists():
        return "no result | | "
    try:
        same = same_outcome(*(find_failure(str(path), toolchains=[TOOLCHAIN]).observation for path in (model, result)))
    except NoFailure:
        same = False
    return f"{len(onnx.load(result).graph.node)} | {result.stat().st_size} | {'yes' if same else 'no'}"


def report(tool: str, model: Path, result: Path, commands: Sequence[Command]) -> None:
    for stale in (result, result.with_name("folded.onnx"), result.with_name("bisected.onnx")):
        stale.unlink(missing_ok=True)
    seconds, peak = measure(commands, result.parent)
    print(f"| {model.stem} | {tool} | {seconds:.1f} | {peak / 1e9:.2f} | {assess(model, result)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="leave out Polygraphy")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    print("| Model | Tool | CPU-s | Peak GB | Nodes | Bytes | Same failure |\n|" + " --- |" * 7, flush=True)
    for name, (plants, criterion) in SCENARIOS.items():
        model, result = planted(folder, "32x512", plants), folder / f"trtrepro-{name}.onnx"
        ours: Command = [sys.executable, "-m", "trtrepro", "reduce", model, "-o", result, "--toolchain", TOOLCHAIN]
        report("trtrepro", model, result, [ours])
        if not arguments.no_peer:
            model, result = planted(folder, "1x16", plants), folder / f"polygraphy-{name}.onnx"
            report("Polygraphy", model, result, polygraphy_path(model, result, criterion))


if __name__ == "__main__":
    main()
