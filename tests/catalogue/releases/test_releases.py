"""The evidence here is made up, except where a test installs a release."""

import json

import msgspec
import pytest

from support.releases import BUILT, GPU, PARTLY, REFUSED, RIGHT, V1, V2, V3, WRONG, case, observe, tally
from support.suite import CRASH, RELU, expect, write_case
from trtrepro.catalogue.corpus.exporting import WHY_NO_CASE
from trtrepro.catalogue.corpus.tally import Exports
from trtrepro.catalogue.releases.history import newer_than, read_history
from trtrepro.core.errors import InputError
from trtrepro.suite.cases import shipped_cases
from trtrepro.suite.observed import read_records
from trtrepro.suite.remedies import Remedy, update_remedy
from trtrepro.toolchains.releases import IndexRelease

TWO_NODES = RELU.replace("y = Relu(x)", "t = Abs(x) y = Relu(t)")
ADVICE = 'workaround = "Use Max."'


@pytest.fixture
def newest(tmp_path):
    case(tmp_path, "steady", BUILT, BUILT, BUILT)
    return lambda: read_history([tmp_path / "cases"], None, "rtx").releases[0].entries


@pytest.mark.parametrize(
    ("words", "kind", "seen_on"),
    [
        ((BUILT, BUILT, REFUSED), "broke", V3),
        ((BUILT, None, REFUSED), "broke", V3),
        ((REFUSED, BUILT, REFUSED), "broke", V3),
        ((RIGHT, BUILT, WRONG), "broke", V3),
        ((BUILT, REFUSED, BUILT), "fixed", V2),
        ((WRONG, BUILT, RIGHT), "fixed", V1),
        ((BUILT, REFUSED, "build:crash:SIGSEGV"), "fails", V3),
        ((None, None, REFUSED), "fails", V3),
        ((BUILT, BUILT, WRONG), "fails", V3),
        ((RIGHT, WRONG, BUILT), "unknown", V2),
        ((WRONG, BUILT, BUILT), "unknown", V1),
        ((RIGHT, WRONG, None), "unknown", V2),
        ((RIGHT, WRONG, PARTLY), "unknown", V2),
        ((BUILT, PARTLY, WRONG), "broke", V3),
        ((REFUSED, BUILT, BUILT), None, None),
        ((WRONG, RIGHT, None), None, None),
    ],
)
def test_a_pass_counts_only_as_far_as_it_got(tmp_path, newest, words, kind, seen_on):
    case(tmp_path, "a", *words, **GPU)
    assert [(each.kind, each.toolchain) for each in newest()] == ([(kind, seen_on)] if kind else [])


def test_a_build_elsewhere_does_not_fix_a_wrong_result(tmp_path, newest):
    observe(case(tmp_path, "wrong", WRONG, WRONG, None, **GPU), BUILT, BUILT, BUILT)
    observe(case(tmp_path, "refused", REFUSED, REFUSED, None, **GPU), REFUSED, REFUSED, REFUSED)
    assert [(each.names, each.kind, each.places) for each in newest()] == [
        (("refused",), "fails", ("sm86",)),
        (("wrong",), "unknown", ("sm90 GPU (unlisted)",)),
    ]


def test_evidence_of_another_model_or_other_flags_is_left_out(tmp_path, newest):
    (case(tmp_path, "edited", BUILT, BUILT, REFUSED) / "model.onnxtxt").write_text(TWO_NODES)
    observe(case(tmp_path, "flags", None, None, REFUSED), BUILT, BUILT, None, settings="other")
    assert [(each.names, each.kind) for each in newest()] == [(("flags",), "fails")]
    assert read_history([tmp_path / "cases"], None, "rtx").stale == 5


def test_advice_is_given_only_for_the_failure_that_it_is_about(tmp_path, newest):
    variant = '[variants.control]\nnotes = "With no flag."\n'
    own = case(tmp_path, "own", BUILT, BUILT, REFUSED, top=ADVICE, extra=variant, shows_reported=True)
    observe(own, BUILT, BUILT, BUILT, variant="control")
    other = {"top": 'workaround = "Not this."', "extra": 'fidelity = "stand-in"\n', "model": TWO_NODES}
    case(tmp_path, "meets-it", BUILT, BUILT, REFUSED, **other)
    case(tmp_path, "crashes", BUILT, BUILT, "build:crash:SIGSEGV", **other)
    crash, refusal = newest()
    assert (crash.names, crash.workarounds) == (("crashes",), ())
    assert (refusal.names, refusal.operators, refusal.met_by) == (("own",), ("Relu",), ("meets-it",))
    assert [(way.text, way.tested) for way in refusal.workarounds] == [
        ("The variant control passes. With no flag.", f"on {V3}: built, not run; it need not compute the same"),
        ("Use Max.", "not tested"),
    ]


def test_a_limit_of_one_gpu_belongs_to_the_case_that_is_for_that_gpu(tmp_path, newest):
    report = 'fidelity = "stand-in"\n' + expect("mismatch", targets=["sm75"])
    meets_it = case(tmp_path, "meets-it", BUILT, BUILT, BUILT, top='workaround = "Not this."\ntags = ["arch-bert"]')
    about_it = case(tmp_path, "old-gpu", BUILT, BUILT, BUILT, top=f'tags = ["sm75"]\n{ADVICE}', extra=report)
    for folder in (meets_it, about_it):
        observe(folder, BUILT, BUILT, REFUSED, target="sm75")
    tally(tmp_path, ("bert",), BUILT, BUILT, REFUSED, target="sm75")
    found = {e.names: (e.case.name, e.met_by, [way.text for way in e.workarounds], e.went_wrong) for e in newest()}
    assert found == {
        ("old-gpu",): ("old-gpu", ("meets-it",), [], ("old-gpu",)),
        ("bert",): ("old-gpu", (), ["Use Max."], ("old-gpu",)),
    }
    (before,) = read_history([tmp_path / "cases"], None, "rtx").releases[1].entries
    assert (before.kind, before.names, before.is_undated) == ("reported", ("old-gpu",), True)


def test_models_that_built_before_and_were_not_tried_are_counted(cli, tmp_path):
    case(tmp_path, "steady", BUILT, BUILT, BUILT)
    case(tmp_path, "left-out", BUILT, BUILT, None)
    observe(case(tmp_path, "one-target-left-out", BUILT, BUILT, BUILT), BUILT, BUILT, None, target="sm75")
    tally(tmp_path, ("bert",), BUILT, BUILT, None)
    tally(tmp_path, ("bert",), None, None, BUILT, packages="torch 3")
    assert cli("releases").stdout.endswith("still fails on 0; 3 that built before went untested.\n")


def test_a_release_that_ran_fewer_models_says_so(cli, tmp_path):
    case(tmp_path, "steady", RIGHT, RIGHT, RIGHT, **GPU)
    tally(tmp_path, ("bert", "vit"), BUILT, BUILT, BUILT)
    tally(tmp_path, ("bert", "t5", "vit"), None, RIGHT, None, target="h100")
    tally(tmp_path, ("t5",), None, None, PARTLY, target="h100")
    tally(tmp_path, ("vit",), None, None, RIGHT, target="h100")
    said = cli("releases").stdout
    assert said.endswith("still fails on 0; 2 that ran right before went untested.\n")
    assert f"Built, never run: the architectures on {V1}, so" in said


def test_an_architecture_with_no_result_has_a_row(tmp_path, newest):
    tally(tmp_path, ("bert",), BUILT, BUILT, BUILT)
    lines = [("whole", 18, ["bert", "slow"]), ("export", 18, ["bark"]), ("export", 23, ["slow", "bert"])]
    exports = [
        Exports(dtype="float32", opset=n, packages="", outcome=how, architectures=some) for how, n, some in lines
    ]
    (tmp_path / "records/transformers/exports.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(exports))
    history = read_history([tmp_path / "cases"], None, "rtx")
    rows = [(each.name, len(each.states), each.not_exported) for each in history.architectures]
    assert rows == [("bark", 0, WHY_NO_CASE["export"]), ("bert", 3, ""), ("slow", 0, "")]
    assert history.not_exported == 1


def test_each_rewrite_for_a_gpus_limit_is_lent_and_one_that_narrows_comes_last():
    entries = read_history([shipped_cases()], None, "rtx").releases[0].entries
    (entry,) = (e for e in entries if "mixtral" in e.names and e.form.startswith("float16") and e.targets == ("sm75",))
    assert entry.case.name == "turing-fp32-matmul"
    assert [bool(way.narrows) for way in entry.workarounds if way.source == "recorded"] == [False, True]


def test_the_headline_names_the_one_target_that_has_most_regressions(cli, tmp_path):
    observe(case(tmp_path, "everywhere", BUILT, BUILT, REFUSED), BUILT, BUILT, REFUSED, target="sm75")
    assert "broke 1 model, fixed" in cli("releases").stdout
    tally(tmp_path, ("bert", "vit"), BUILT, BUILT, REFUSED, target="sm75")
    assert "broke 3 models (2 only for sm75), fixed" in cli("releases").stdout


def test_an_error_that_another_export_still_has_is_told_once(tmp_path, newest):
    tally(tmp_path, ("bert", "vit"), None, REFUSED, None)
    tally(tmp_path, ("bert",), None, None, REFUSED, packages="torch 3")
    assert {each.names: each.kind for each in newest()} == {("bert",): "fails", ("vit",): "unknown"}


@pytest.mark.parametrize("other", [{"dtype": "float16"}, {"opset": 23}])
def test_an_error_in_another_type_or_opset_settles_nothing(tmp_path, newest, other):
    tally(tmp_path, ("bert",), None, REFUSED, None)
    tally(tmp_path, ("bert",), None, None, REFUSED, **other)
    assert sorted(each.kind for each in newest()) == ["fails", "unknown"]


def test_an_architecture_gets_the_variant_that_is_a_part_of_it(tmp_path, newest):
    crash, part = "build:crash:SIGSEGV", '[variants.part]\nmodel.model_type = "t5"\n'
    folder = case(tmp_path, "reduced", crash, crash, crash, top='tags = ["arch-t5", "arch-bert"]', extra=part)
    observe(folder, crash, crash, crash, variant="part")
    tally(tmp_path, ("t5", "bert"), BUILT, BUILT, crash)
    assert {each.names: each.like for each in newest() if each.form} == {("t5",): "reduced/part", ("bert",): "reduced"}


def test_an_architecture_gets_a_case_by_its_error_and_for_a_crash_only_by_a_tag(tmp_path, newest):
    crash = "build:crash:SIGSEGV"
    case(tmp_path, "refusal", REFUSED, REFUSED, REFUSED, top=ADVICE)
    case(tmp_path, "reduced", crash, crash, crash, top='tags = ["arch-t5"]')
    tally(tmp_path, ("bert", "vit"), BUILT, BUILT, REFUSED)
    tally(tmp_path, ("t5", "gpt2"), BUILT, BUILT, crash)
    found = {each.names: (each.kind, each.like, len(each.workarounds)) for each in newest() if each.form}
    assert found == {
        ("bert", "vit"): ("broke", "refusal", 1),
        ("t5",): ("broke", "reduced", 0),
        ("gpt2",): ("broke", "", 0),
    }


def test_a_recorded_workaround_outlives_a_new_signature_but_not_a_new_model(tmp_path, newest):
    folder = case(tmp_path, "a", None, None, REFUSED)
    (seen,) = read_records(folder)
    keys = "variant", "toolchain", "target", "driver", "stage", "status", "signature", "model", "settings"
    where = {key: getattr(seen, key) for key in keys}
    remedy = Remedy(format=1, steps=("max",), description="use Max", reached="build", **where)
    update_remedy(folder, remedy.key, remedy)
    observe(folder, None, None, "build:error:in other words")
    assert [way.text for way in newest()[0].workarounds] == ["Use Max."]
    case(tmp_path, "a", None, None, REFUSED, model=TWO_NODES)
    assert newest()[0].workarounds == ()


def test_a_mistake_of_the_user_is_told_from_a_fault_of_the_compiler(tmp_path, newest):
    case(tmp_path, "a", None, None, "build:error:a", top='tags = ["user-error"]')
    case(tmp_path, "b", None, None, "build:error:b", top='fault = { owner = "flags", why = "No plugin." }')
    case(tmp_path, "c", None, None, "build:error:c", top='fault = { owner = "limit", why = "It says so." }')
    case(tmp_path, "d", None, None, "build:crash:SIGSEGV", top='tags = ["user-error"]')
    assert [each.is_mistake for each in newest()] == [True, True, False, False]


def test_exports_by_other_packages_are_never_compared(tmp_path, newest):
    tally(tmp_path, ("bert",), BUILT, BUILT, None)
    tally(tmp_path, ("bert",), None, None, REFUSED, packages="torch 3")
    assert [each.kind for each in newest()] == ["fails"]


def test_a_report_stands_until_the_model_is_run(tmp_path, newest):
    folder = case(tmp_path, "a", BUILT, BUILT, BUILT, extra=expect("mismatch", "1.10"))
    assert [(each.kind, each.state) for each in newest()] == [("reported", "wrong result")]
    observe(folder, None, None, RIGHT, **GPU)
    assert newest() == []


def test_only_newer_releases_are_unrecorded(tmp_path, monkeypatch):
    case(tmp_path, "a", None, BUILT, None)
    offered = [IndexRelease(version, (), "*") for version in ((1, 8, 0, 1), (1, 9, 0, 1), (1, 9, 1, 0), (1, 10, 0, 1))]
    monkeypatch.setattr("trtrepro.catalogue.releases.history.releases_of", lambda product: offered)
    assert newer_than(read_history([tmp_path / "cases"], None, "rtx")) == ["rtx-1.9.1.0", V3]


def test_bad_input_is_named(cli, tmp_path):
    folder = case(tmp_path, "a", BUILT, BUILT, BUILT)
    for words, code, message in (
        (("--tally", "nowhere"), 2, "--tally nowhere: holds no results"),
        (("--cases-url", "javascript:x"), 2, "expected an http or https address"),
        (("--product", "trt"), 3, "no current evidence for trt"),
    ):
        done = cli("releases", "-o", "page.html", *words)
        assert (done.returncode, message in done.stderr) == (code, True), done.stderr
    assert not (tmp_path / "page.html").exists()
    (folder / "workarounds.jsonl").write_text("\n{")
    with pytest.raises(InputError, match=r"workarounds\.jsonl: line 2"):
        read_history([tmp_path / "cases"], None, "rtx")


def test_a_real_regression_with_its_verified_workaround(cli, add_rtx, tmp_path):
    add_rtx("1.6")
    folder = write_case(tmp_path / "cases", "attention", CRASH)
    assert cli("record").returncode == 0
    done = cli("record", "--workarounds")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Found a workaround for 1 of 1 failure"), done.stderr
    (entry,) = json.loads(cli("releases", "--json", "-o", "page.html").stdout)["releases"][0]["entries"]
    assert (entry["kind"], entry["operators"], entry["signature"]) == ("broke", ["Attention"], "SIGSEGV")
    (way,) = entry["workarounds"]
    assert "sm86: built, not run; the same outputs in" in way["tested"]
    assert "Verified workaround" in (tmp_path / "page.html").read_text(encoding="utf-8")

    (folder / "model.onnxtxt").write_text(RELU)
    done = cli("record", "--workarounds")
    assert (done.returncode, "its evidence is out of date" in done.stdout) == (3, True)
