"""GPU cells against a warm loop and against Polygraphy. Usage: gpu_speed.py CONFORMANCE_CASES [STEP]

Takes every STEP-th model that `trtrepro corpus onnx` wrote. Needs a GPU, a TensorRT-RTX for it, and polygraphy.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from trtrepro.models.onnx_file import model_from_file
from trtrepro.suite.cases import find_manifests, load_case

PLAIN = {"float32", "float16", "int32", "int64", "bool"}  # the loop converts no input
POLYGRAPHY = "import sys; from polygraphy.tools._main import main; sys.exit(main())"


def timed(*argv):
    """With CUDA's cache of compiled kernels off, or whichever ran second would gain."""
    env = os.environ | {"CUDA_CACHE_DISABLE": "1", "POLYGRAPHY_USE_TENSORRT_RTX": "1"}
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, argv)], env=env, capture_output=True, text=True, check=False)
    return time.perf_counter() - started, done


def is_plain(manifest):
    model = model_from_file(manifest.with_name("model.onnx"))
    tensors = model.inputs + model.outputs
    static = all(tensor.dtype in PLAIN and None not in (tensor.shape or ()) for tensor in tensors)
    return static and load_case(manifest).variants[0].run.enabled


def run_cases(cases, scratch, *options):
    """The wall time, and each result with the time of its test."""
    results, junit = Path(scratch, "results.jsonl"), Path(scratch, "junit.xml")
    results.unlink(missing_ok=True)
    files = "--results", results, "--junit-xml", junit
    seconds, _ = timed("-m", "trtrepro", "run", "--cases", cases, "--toolchain", "rtx", *files, *options)
    times = {
        test.find("*/property[@name='case']").get("value"): float(test.get("time"))
        for test in ElementTree.parse(junit).iter("testcase")
    }
    return seconds, [cell | {"wall": times[cell["case"]]} for cell in map(json.loads, results.read_text().splitlines())]


def print_shares(seconds, cells):
    print(f"  outside any test: {seconds - sum(cell['wall'] for cell in cells):.1f} s")
    for outcome in sorted({f"{cell['stage']}:{cell['status']}" for cell in cells}):
        times = [cell["wall"] for cell in cells if f"{cell['stage']}:{cell['status']}" == outcome]
        print(f"  {outcome}: {len(times)} models, {sum(times):.1f} s, the slowest {max(times):.1f} s")


def main(source, step="10"):
    with tempfile.TemporaryDirectory() as scratch:
        cases = Path(scratch, "cases")
        for manifest in filter(is_plain, find_manifests(Path(source))[:: int(step)]):
            shutil.copytree(manifest.parent, cases / manifest.parent.name)
        run_cases(min(cases.iterdir()), scratch)  # so that neither side pays for a cold disk
        ours, cells = run_cases(cases, scratch)
        if crashed := [cell["case"] for cell in cells if cell["status"] == "crash"]:
            print(f"left out, since they would end the loop: {', '.join(crashed)}")
            for name in crashed:
                shutil.rmtree(cases / name)
            ours, cells = run_cases(cases, scratch)
        loop, done = timed(Path(__file__).with_name("gpu_loop.py"), cases)
        right = [cell["case"] for cell in cells if (cell["stage"], cell["status"]) == ("compare", "ok")]
        print(f"warm loop: {loop:.1f} s; {done.stdout.strip().rpartition(chr(10))[2] or done.stderr[-1000:]}")
        print(f"trtrepro: {ours:.1f} s; {len(cells)} models, {len(right)} right; {ours / loop:.2f} times the loop")
        print_shares(ours, cells)
        if not right:
            sys.exit("no model ran right, so there is nothing to hold against Polygraphy")
        sample = right[:: max(len(right) // 3, 1)][:3]
        runs = [timed("-c", POLYGRAPHY, "run", cases / name / "model.onnx", "--trt", "--onnxrt") for name in sample]
        compared = ["Accuracy Comparison" in done.stdout or done.stdout[-600:] + done.stderr[-600:] for _, done in runs]
        theirs = sum(seconds for seconds, _ in runs) / len(runs)
        print(f"polygraphy: {theirs:.1f} s a model, compared: {compared}")
        print(f"trtrepro: {ours / len(right):.2f} s a model that ran, {theirs * len(right) / ours:.1f} times faster")


if __name__ == "__main__":
    main(*sys.argv[1:])
