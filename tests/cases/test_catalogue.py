"""The shipped catalogue, judged from its files alone: what it claims is what its records hold."""

from collections import Counter

import pytest

from trtrepro.catalogue.corpus.tally import read_tally
from trtrepro.suite.cases import find_manifests, load_case, shipped_cases
from trtrepro.suite.observed import read_records

CASES = [load_case(path) for path in find_manifests(shipped_cases())]
FAMILIES = ("transformer", "detection", "diffusion", "speech", "quantization", "control-flow", "dynamic-shapes")


def failing_on_rtx(case):
    return {record.variant for record in read_records(case.folder) if record.product == "rtx" and record.status != "ok"}


def shown_on_rtx(case):
    return {variant.name for variant in case.variants if "rtx" in variant.model.shows_on}


def names(cases):
    return [case.name for case in cases]


def test_a_hundred_cases_each_come_from_a_public_report():
    reported = [case for case in CASES if "found-here" not in case.tags]
    assert len(reported) >= 100
    assert names(case for case in reported if not any(link.startswith("https://") for link in case.links)) == []


def test_forty_five_show_a_reported_failure_that_is_not_the_users_own():
    assert sum(bool(shown_on_rtx(case)) and "user-error" not in case.tags for case in CASES) >= 45


def test_two_hundred_cases_of_which_eighty_five_show_their_failure():
    shown = [case for case in CASES if shown_on_rtx(case) or ("found-here" in case.tags and failing_on_rtx(case))]
    assert len(CASES) >= 200
    assert sum("user-error" not in case.tags for case in shown) >= 85


def test_every_case_found_here_has_a_failing_record():
    def is_recorded(case):
        own = (each for each in read_records(case.folder) if each.target != "sm75" or "wrong-result" not in case.tags)
        return any(record.status != "ok" for record in own)

    assert names(case for case in CASES if "found-here" in case.tags and not is_recorded(case)) == []


def test_every_record_is_of_a_variant_that_exists():
    def strays(case):
        return {record.variant for record in read_records(case.folder)} - {each.name for each in case.variants}

    assert names(filter(strays, CASES)) == []


def test_every_variant_said_to_show_its_failure_has_a_failing_record():
    assert names(case for case in CASES if shown_on_rtx(case) - failing_on_rtx(case)) == []


def test_every_case_is_tagged_and_has_a_title_of_its_own():
    assert names(case for case in CASES if not case.tags) == []
    assert [title for title, count in Counter(case.title for case in CASES).items() if count > 1] == []


def test_every_model_states_its_fidelity():
    assert names(case for case in CASES if not all(variant.model.fidelity for variant in case.variants)) == []


def test_a_wrong_result_comes_with_inputs_unless_generated_ones_have_shown_it():
    unseen = (case for case in CASES if all(record.status != "mismatch" for record in read_records(case.folder)))
    runs = {case.name: case.variants[0].run for case in unseen if "wrong-result" in case.tags}
    assert runs
    assert [name for name, run in runs.items() if not run.inputs] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_several_cases(family):
    assert sum(family in case.tags for case in CASES) >= 5


def test_the_tally_labels_each_run_on_a_gpu_that_nvidia_does_not_list():
    lines = read_tally(shipped_cases().parent / "records" / "transformers").outcomes
    assert {line.unlisted for line in lines if line.target.startswith(("h100", "h200"))} == {True}
