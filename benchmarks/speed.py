"""trtrepro's speed, each figure beside its baseline in one run. Linux, no GPU needed, best on an idle machine.

    python benchmarks/speed.py FOLDER [NAME]...

FOLDER keeps the corpus and the toolchains between runs. Prints a Markdown table; docs/benchmarks.md has the method.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trtrepro.suite.results import read_results
from trtrepro.system.environments import ensure_environment

PEER = ("polygraphy==0.53.6", "onnx==1.24.0", "tensorrt-rtx==1.7.*")
TRTREPRO = (Path(sys.executable).with_name("trtrepro"),)
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
ON_1_7 = ("--toolchain", "rtx-1.7")
SMALL_MODELS, GATED_MODELS, COPIES = 20, 300, 20


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Row(NamedTuple):
    work: str
    ours: float
    baseline: float
    unit: str = "s"


def cost(*argv: str | Path, exits: Sequence[int] = (0,)) -> Cost:
    """Wall time, and the peak memory of the largest process."""
    with Path("last.log").open("w") as log:
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(argv, stdout=log, stderr=log).pid, 0)
    if os.waitstatus_to_exitcode(status) not in exits:
        sys.exit(f"{argv} failed; see {Path('last.log').absolute()}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def in_turns(rounds: int, *commands: Sequence[str | Path]) -> list[Cost]:
    """The median cost of each command. They take turns, because a shared machine's speed drifts."""
    costs = [[cost(*command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*costs, strict=True)]


def corpus_models() -> list[Path]:
    if not Path("corpus").exists():
        cost(*TRTREPRO, "corpus", "onnx", "-o", "corpus")
    return sorted(Path("corpus").glob("*/model.onnx"))


def make_cases(folder: str, models: Sequence[Path]) -> str:
    shutil.rmtree(folder, ignore_errors=True)
    for number, model in enumerate(models):
        (case := Path(folder, f"case-{number}")).mkdir(parents=True)
        shutil.copy(model, case / "model.onnx")
        (case / "case.toml").write_text(
            'format = 1\ntitle = "A case"\n[model]\nfile = "model.onnx"\n[[expect]]\nproduct = "rtx"\nstatus = "ok"\n'
        )
    return folder


def corpus() -> Iterator[Row]:
    Path("models.txt").write_text("\n".join(map(str, corpus_models())))
    loop = (sys.executable, Path(__file__).with_name("bare_loop.py"), "models.txt")
    bare, one, two = in_turns(3, loop, *((*PYTEST, "--cases=corpus", *ON_1_7, "-n", workers) for workers in "02"))
    yield Row("The corpus through pytest, against the bare loop", one.seconds, bare.seconds)
    yield Row("`-n 2`, against `-n 0`", two.seconds, one.seconds)


def small_case() -> Iterator[Row]:
    sample = random.Random(0).sample(corpus_models(), 5 * SMALL_MODELS)
    cost(*PYTEST, f"--cases={make_cases('small', sample)}", *ON_1_7, "--results=small.jsonl", exits=(0, 1))
    built = (r for r in read_results(Path("small.jsonl")) if r.status == "ok" and len(r.operators) == 1)
    models = [sample[int(result.case.removeprefix("case-"))] for result in built][:SMALL_MODELS]
    os.environ["POLYGRAPHY_USE_TENSORRT_RTX"] = "1"
    convert = (ensure_environment(PEER).with_name("polygraphy"), "convert", "--convert-to", "trt", "-o", "x.engine")
    ours = [(*PYTEST, f"--cases={make_cases(f'small-{n}', models * n)}", *ON_1_7) for n in (1, 1 + COPIES)]
    few, many, *peers = in_turns(3, *ours, *((*convert, model, "--compute-capabilities", "8.6") for model in models))
    peer = statistics.mean(each.seconds for each in peers)
    each = (many.seconds - few.seconds) / (COPIES * len(models))
    yield Row("One more small case, against `polygraphy convert`", 1000 * each, 1000 * peer, "ms")


def gate() -> Iterator[Row]:
    folder = make_cases("gated", random.Random(0).sample(corpus_models(), GATED_MODELS))
    models = sorted(Path(folder).glob("*/model.onnx"))
    cost(*TRTREPRO, "toolchains", "add", "rtx-1.6")
    shutil.rmtree("home/baselines", ignore_errors=True)
    command = (*TRTREPRO, "gate", "--from", "rtx-1.6", "--to", "rtx-1.7", *models)
    first, second = (cost(*command, exits=(0, 1, 3)) for _ in range(2))
    yield Row("A second gate, against the first", second.seconds, first.seconds)


def collection() -> Iterator[Row]:
    for targets in (["sm86"], ["sm75", "sm86", "sm89", "sm120"]):
        where = (*ON_1_7, *(f"--target={target}" for target in targets), "--collect-only", "-q")
        folders = [make_cases(f"many-{n}", corpus_models()[:1] * (n // len(targets))) for n in (1000, 10_000)]
        few, many = in_turns(3, *((*PYTEST, f"--cases={folder}", *where) for folder in folders))
        work = f"Collecting 10,000 cells, against 1,000; {len(targets)} to a case"
        yield Row(work, many.seconds, few.seconds)
        yield Row(work, many.megabytes, few.megabytes, "MB")


def start_up() -> Iterator[Row]:
    ours, bare = in_turns(21, (*TRTREPRO, "--help"), (sys.executable, "-c", "pass"))
    yield Row("`trtrepro --help`, against bare Python", ours.seconds, bare.seconds)
    Path("plain").mkdir(exist_ok=True)
    Path("plain/test_plain.py").write_text("def test_plain():\n    assert 1 + 1 == 2\n")
    ours, without = in_turns(21, (*PYTEST, "plain"), (*PYTEST, "plain", "-p", "no:trtrepro.plugin"))
    yield Row("pytest with no cases, against no plugin", ours.seconds, without.seconds)


BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    function.__name__: function for function in (corpus, small_case, gate, collection, start_up)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    os.environ["TRTREPRO_HOME"] = os.path.abspath("home")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # without bytecode every tool looks twice as slow
    print("| Work | trtrepro | Baseline | Ratio |\n| --- | --- | --- | --- |")
    for name in arguments.names or BENCHMARKS:
        for work, ours, baseline, unit in BENCHMARKS[name]():
            print(f"| {work} | {ours:.3g} {unit} | {baseline:.3g} {unit} | {ours / baseline:.3g} |", flush=True)


if __name__ == "__main__":
    main()
