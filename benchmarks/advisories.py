"""Holds the advisories against real runs. Usage: advisories.py CASES [RESULTS|TALLY]...

With results files from a GPU, or a tally's folder: how many wrong results an advisory foresaw, and each alarm on a
model that ran right. With none: the cases under CASES that match any advisory's pattern, and so need to be run.
"""

import sys
from collections import Counter
from pathlib import Path

from trtrepro.catalogue.corpus.exporting import Form
from trtrepro.catalogue.corpus.tally import read_tally
from trtrepro.core.job import Target, Toolchain
from trtrepro.core.versions import split_id
from trtrepro.graphs.matching import matching_nodes
from trtrepro.graphs.wiring import Wiring
from trtrepro.models.onnx_file import read_graph
from trtrepro.models.resolve import resolve_model
from trtrepro.suite.advisories import advice_for, known_advisories
from trtrepro.suite.cases import find_manifests, load_case
from trtrepro.suite.results import read_results


def matching(variants):
    patterns = [
        each.advisory for each in known_advisories() if not (each.advisory.needs_inputs or each.advisory.targets)
    ]
    for variant in variants.values():
        model = resolve_model(variant)
        wiring = Wiring(read_graph(model.path))
        if any(pattern.is_for(model.model_type) and matching_nodes(pattern, wiring) for pattern in patterns):
            print(variant.case)


def runs_in(path):
    """Case and variant, toolchain, SM and outcome. A tally keeps no SM, and ours is of an H100."""
    if path.is_dir():
        for line in read_tally(path).outcomes:
            for name in line.architectures:
                yield (Form(name, line.dtype, line.opset).name, "default"), line.toolchain, 90, line.outcome
    else:
        for result in read_results(path):
            if result.gpu_visible and result.outcome:
                yield result.key[:2], result.toolchain, int(result.architecture[2:]), result.outcome


def held_against(variants, runs):
    counts = Counter()
    for key, toolchain, sm, seen in runs:
        if key in variants and (seen.ran_right or seen.status == "mismatch"):
            model, (product, version) = resolve_model(variants[key]), split_id(toolchain)
            place = Toolchain(product=product, version=version), Target(name="", sm=sm)
            advice = advice_for(model.operators, lambda m=model: Wiring(read_graph(m.path)), *place, model.model_type)
            known = [each.known for each in advice if not each.needs_inputs]
            outcome = "ran right" if seen.ran_right else "wrong"
            told = "with an advisory" if known else "with one for special inputs" if advice else "with none"
            counts[toolchain, outcome, told] += 1
            if known if seen.ran_right else not known:
                print(f"{'/'.join(key)} on {toolchain}: {outcome}, advised by {known or 'none'}")
    for key, count in sorted(counts.items()):
        print(*key, count, sep=", ")


def main(root, *files):
    variants = {
        (each.case, each.name): each for path in find_manifests(Path(root)) for each in load_case(path).variants
    }
    if files:
        held_against(variants, [run for file in files for run in runs_in(Path(file))])
    else:
        matching(variants)


if __name__ == "__main__":
    main(*sys.argv[1:])
