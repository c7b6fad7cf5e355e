"""The gate and bisect on results from an NVIDIA H100, with their paths and host names taken out. Nothing is built."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from support.gates import gate_of
from trtrepro.catalogue.known_versions import fixed_in
from trtrepro.core.advice import Advice
from trtrepro.core.caveats import NotCompared, NotRun
from trtrepro.core.job import CPU, Job, Model, Toolchain
from trtrepro.core.observation import Outcome
from trtrepro.suite.cases import shipped_cases
from trtrepro.suite.observed import read_records
from trtrepro.suite.results import read_results, write_results
from trtrepro.workflows.bundle.context import history_of

OLD, NEW = (Path(__file__).parent / "h100" / f"rtx-{version}.jsonl" for version in ("1.5", "1.6"))


def test_the_upgrade_to_1_6_breaks_or_and_fixes_gridsample(cli):
    done = cli("gate", "--from", OLD, "--to", NEW, "--json")
    answer = json.loads(done.stdout)
    listed = {key: [each["case"] for each in answer[key]] for key in ("regressed", "fixed", "failing")}
    assert listed == {
        "regressed": ["cast-or-wrong-result"],
        "fixed": ["gridsample-opset20-nearest"],
        "failing": ["mean-fp16"],
    }
    assert (done.returncode, "does not list SM 9.0" in " ".join(answer["notes"])) == (1, True)


def test_bisect_follows_one_model_through_the_files(cli):
    done = cli("bisect", "cast-or-wrong-result", "--variant", "default", OLD, NEW)
    assert "rtx-1.5.0.114 -> rtx-1.6.1.120: regressed: compare:mismatch" in done.stdout
    assert "does not list SM 9.0" in done.stdout


def test_bisect_takes_a_name_that_only_the_files_know(cli, tmp_path):
    for path in OLD, NEW:
        (tmp_path / path.name).write_text(path.read_text().replace("cast-or-wrong-result", "elsewhere"))
    assert "regressed: compare:mismatch" in cli("bisect", "elsewhere", OLD.name, NEW.name).stdout
    assert cli("bisect", "elsewhere", "--variant", "default", OLD.name, NEW.name).returncode == 0
    for words in ["nowhere"], ["elsewhere", "--variant", "other"], ["elsewhere", "--atol", "9"]:
        assert cli("bisect", *words, OLD.name, NEW.name).returncode == 2


@pytest.mark.parametrize(
    ("gap", "is_fixed"),
    [
        (NotCompared("ties", ("y",)), False),
        (NotRun("too large", "largest"), True),
        (NotCompared("ties", ("another",)), True),
    ],
)
def test_a_wrong_output_that_is_no_longer_compared_is_not_fixed(cli, tmp_path, gap, is_fixed):
    for path in OLD, NEW:
        (found,) = (each for each in read_results(path) if each.case == "gridsample-opset20-nearest")
        write_results(tmp_path / path.name, [replace(found, caveats=(*found.caveats, gap), plan=None)])
    gate, bisect = cli("gate", "--from", OLD.name, "--to", NEW.name), cli("bisect", OLD.name, NEW.name)
    cli("report", OLD.name, NEW.name, "-o", "report.md")
    report = (tmp_path / "report.md").read_text()
    assert ("Fixed (1)" in gate.stdout, ": fixed" in bisect.stdout, "Fixed from" in report) == (is_fixed,) * 3
    assert (gate.returncode, bisect.returncode) == ((0, 0) if is_fixed else (3, 3))
    assert "ok, partly compared" in report


def test_bisect_passes_over_a_version_that_left_out_the_wrong_output(cli, tmp_path):
    wrong, right = (
        next(r for r in read_results(path) if r.case == "gridsample-opset20-nearest") for path in (OLD, NEW)
    )
    partly = replace(right, toolchain="rtx-1.5.1.0", caveats=(NotCompared("ties", ("y",)),))
    write_results(tmp_path / "all.jsonl", [replace(each, plan=None) for each in (wrong, partly, right)])
    assert "rtx-1.6.1.120: fixed, or in rtx-1.5.1.0, which could not" in cli("bisect", "all.jsonl").stdout


def test_a_report_of_such_results_is_labelled(cli, tmp_path):
    cli("report", OLD, NEW, "-o", "a.md", "-o", "a.html")
    assert all("does not list SM 9" in (tmp_path / name).read_text() for name in ("a.md", "a.html"))


def test_a_run_that_was_right_clears_an_advisory_on_every_target():
    advice = Advice(known="elsewhere", says="wrong", operators=(), nodes=(), source="recorded", evidence="")
    old, new = (
        replace(next(each for each in read_results(path) if each.case == "cumsum-two-axes"), subject="model")
        for path in (OLD, NEW)
    )
    ran = old, replace(new, advisories=(advice,))
    built = tuple(replace(each, target="sm86", architecture="sm86", gpu_visible=False, stage="build") for each in ran)
    assert [gate_of(*pairs).exit_code for pairs in ([built], [ran], [ran, built])] == [3, 0, 0]


def test_neither_a_known_case_nor_a_bundle_names_a_partly_compared_version_as_good(tmp_path, monkeypatch):
    records = [each for each in read_records(shipped_cases() / "gridsample-opset20-nearest") if each.gpu_visible]
    wrong = [each for each in records if each.status == "mismatch"]
    partly = [replace(each, partly=each.status == "ok") for each in records]
    assert [bool(fixed_in(wrong, (), each)) for each in (records, partly)] == [True, False]

    monkeypatch.setattr("trtrepro.workflows.bundle.context.all_toolchains", list)
    job = Job(
        model=Model(path=tmp_path, sha256="", identity="", kind="network"),
        toolchain=Toolchain(product="rtx", version=(1, 5)),
        target=CPU,
        driver="python",
        folder=tmp_path,
    )
    for is_partly, good in (False, ("rtx-1.4", "rtx-1.6")), (True, (None, None)):
        others = dict.fromkeys(("rtx-1.4", "rtx-1.6"), Outcome(stage="compare", status="ok", partly=is_partly))
        history = history_of(None, job, wrong[0].outcome, others)
        assert (history.last_good, history.fixed_in) == good
