"""The catalogue's advisories, held against what real GPUs did with its models."""

from functools import cache

import onnx.parser
import pytest

from trtrepro.catalogue.corpus.tally import read_tally
from trtrepro.core.job import Target, Toolchain
from trtrepro.core.versions import split_id
from trtrepro.graphs.matching import matching_nodes
from trtrepro.graphs.wiring import Wiring
from trtrepro.suite.advisories import advice_for, known_advisories
from trtrepro.suite.advisory_scope import goes_wrong, showing_variants
from trtrepro.suite.cases import find_manifests, load_case, shipped_cases
from trtrepro.suite.observed import read_records

CASES = [load_case(path) for path in find_manifests(shipped_cases())]
RUNS = [
    (variant, record)
    for case in CASES
    for record in read_records(case.folder)
    for variant in case.variants
    if record.gpu_visible and record.variant == variant.name and (variant.model.file or "").endswith(".onnxtxt")
]
# Their reports or notes say why no small trigger can be written down.
NO_KNOWN_TRIGGER = {"loop-while-extra-pass", "resize-linear-half-pixel", "mul-add-broadcast-input"}
NO_KNOWN_TRIGGER |= {"lengths-rounded-in-bf16", "heads-joined-rows-mixed", "matmuls-of-4096-rows"}
NO_KNOWN_TRIGGER |= {"layernorm-pow-overflow"}


@cache
def graph_of(path):
    model = onnx.parser.parse_model(path.read_text())
    return {node.op_type for node in model.graph.node}, Wiring(model)


def advice(variant, record):
    operators, wiring = graph_of(variant.folder / variant.model.file)
    place = Toolchain(product=record.product, version=record.version), Target(name="", sm=int(record.target[2:]))
    return advice_for(operators, lambda: wiring, *place)


def names(runs):
    return [f"{variant.case}/{variant.name} on {record.toolchain}" for variant, record in runs]


def test_no_advisory_fires_on_a_model_that_ran_right_unless_its_notes_say_so():
    right = [run for run in RUNS if (run[1].stage, run[1].status) == ("compare", "ok")]
    assert len(right) > 250
    warned = [run for run in right if any(not each.needs_inputs for each in advice(*run))]
    assert sorted(names(warned)) == [
        "relu-squared-after-bias/batch-of-two on rtx-1.6.1.120",
        "relu-squared-after-bias/dynamic on rtx-1.6.1.120",
        "relu-squared-after-bias/dynamic-gated on rtx-1.6.1.120",
        "relu-squared-after-bias/dynamic-later-layer on rtx-1.6.1.120",
        "resize-twice-one-input/gridsample-transposed on rtx-1.4.0.76",
        "resize-twice-one-input/gridsample-transposed on rtx-1.5.0.114",
        "resize-twice-one-input/gridsample-transposed on rtx-1.6.1.120",
    ]
    said = {(run[0].case, run[0].name) for run in right if "though the advisory matches" in run[0].notes}
    assert {(variant.case, variant.name) for variant, _ in warned} == said


def test_every_recorded_wrong_result_with_a_known_trigger_is_foreseen():
    wrong = [run for run in RUNS if run[1].status == "mismatch" and run[0].case not in NO_KNOWN_TRIGGER]
    assert len(wrong) > 80
    assert names(run for run in wrong if not advice(*run)) == []


def test_a_reported_wrong_result_has_an_advisory_unless_its_model_is_only_related():
    def is_reported(case):
        return any(
            expect.status == "mismatch" and variant.model.fidelity != "related"
            for variant in case.variants
            for expect in variant.expect
        )

    assert {case.name for case in CASES if is_reported(case) and not case.advisories} <= NO_KNOWN_TRIGGER


@pytest.mark.parametrize("entry", known_advisories(), ids=lambda entry: entry.case.name)
def test_a_pattern_finds_a_model_that_shows_it(entry):
    showing = showing_variants(entry.advisory, entry.case, entry.records)
    models = [each.folder / each.model.file for each in entry.case.variants if each.name in showing]
    assert any(matching_nodes(entry.advisory, graph_of(path)[1]) for path in models)


def test_each_failure_at_run_time_says_whose_fault_it_is():
    failing = [case for case in CASES if any(map(goes_wrong, read_records(case.folder)))]
    assert len(failing) >= 15
    assert [case.name for case in failing if not case.fault] == []


@pytest.mark.parametrize("entry", [each for each in known_advisories() if each.advisory.model_types])
def test_an_advisory_that_names_architectures_agrees_with_each_run_of_them(entry):
    runs = [
        (name, split_id(line.toolchain), line.status == "mismatch")
        for line in read_tally(shipped_cases().parent / "records/transformers").outcomes
        for name in line.architectures
        if line.stage == "compare" and entry.advisory.is_for(name)
    ]
    assert {name for name, _, is_wrong in runs if is_wrong} == set(entry.advisory.model_types)
    for name, (product, version), is_wrong in runs:
        assert bool(entry.grounds(Toolchain(product=product, version=version), "sm86")) == is_wrong, (name, version)
