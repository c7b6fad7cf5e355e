from pathlib import Path

import pytest
from msgspec.structs import replace

from support.reports import OLD, result
from support.suite import expect
from trtrepro.core.observation import Observation, same_outcome
from trtrepro.manifest.parser import parse_case
from trtrepro.suite.evidence import Record, Setting, gather
from trtrepro.suite.results import as_flaky
from trtrepro.suite.verdicts import weigh

BUILT = Observation(stage="build", status="ok")
COMPARED = Observation(stage="compare", status="ok")
PARTLY = replace(COMPARED, partly=True)
BUG = Observation(stage="build", status="error", signature="bug", log="the bug")
OTHER = Observation(stage="build", status="error", signature="other", log="something else")
CRASH = Observation(stage="build", status="crash", signature="SIGSEGV", signal="SIGSEGV", log="the bug")
MISMATCH = Observation(stage="compare", status="mismatch", signature="values")
HERE = Setting(
    product="rtx", version=(1, 6, 1), architecture="sm86", driver="python", gpu_visible=False, model="m", settings="s"
)
STAND_IN = 'fidelity = "stand-in"\n'


def bug(versions="*", **more):
    return expect("error", versions, stage="build", match="the bug", **more)


def saw(seen, toolchain="rtx-1.6.1", **changes):
    place = {"variant": "default", "target": "sm86", "driver": "python", "model": "m", "settings": "s"} | changes
    place["partly"] = seen.partly
    return Record(
        format=1, toolchain=toolchain, stage=seen.stage, status=seen.status, signature=seen.signature, **place
    )


def judge(manifest, records, seen):
    case = parse_case(f'format = 1\ntitle = "t"\n[model]\nfile = "m.onnx"\n{manifest}', Path("c/case.toml"))
    return weigh(gather(case.variants[0], records, HERE), seen)


TABLE = {
    "no evidence, ok": ("", [], BUILT, "passed", False),
    "no evidence, a failure": ("", [], BUG, "untriaged", False),
    "the same failure": (bug(), [], BUG, "reproduced", False),
    "ok, then a failure": (expect("ok"), [], BUG, "regressed", True),
    "another error": (bug(), [], OTHER, "changed", True),
    "a crash with the same words": (bug(), [], CRASH, "changed", True),
    "the same words at another stage": (bug(), [], replace(BUG, stage="parse"), "changed", True),
    "another signal": (expect("crash", signal="SIGABRT"), [], CRASH, "changed", True),
    "fixed against this version's evidence": (bug("1.6"), [], BUILT, "fixed", True),
    "fixed since an earlier version": (bug("<1.6"), [], BUILT, "fixed", False),
    "built, not run": (expect("mismatch"), [], BUILT, "passed", False),
    "run, and right": (expect("mismatch"), [], COMPARED, "fixed", True),
    "partly compared is not fixed": (expect("mismatch"), [], PARTLY, "passed", False),
    "but guards what it compared": ("", [saw(PARTLY)], MISMATCH, "regressed", True),
    "an ok covers only its stages": ("", [saw(BUILT)], MISMATCH, "untriaged", False),
    "observed, the same": ("", [saw(BUG)], BUG, "reproduced", False),
    "observed, another": ("", [saw(BUG)], OTHER, "changed", True),
    "observed beats reported": (bug(), [saw(BUILT)], BUILT, "passed", False),
    "reported beats inherited": (bug("1.6"), [saw(BUILT, "rtx-1.5.0")], BUG, "reproduced", False),
    "inherited ok": ("", [saw(BUG, "rtx-1.4.0"), saw(BUILT, "rtx-1.5.0")], BUG, "regressed", True),
    "the nearer report is inherited": (bug("1.5"), [saw(BUILT, "rtx-1.4.0")], BUG, "reproduced", False),
    "of one release, the observation is inherited": (bug("1.5"), [saw(BUILT, "rtx-1.5.0.114")], BUG, "regressed", True),
    "nothing comes from a later version": ("", [saw(BUILT, "rtx-1.7.0")], BUG, "untriaged", False),
    "nothing comes from another product": (
        expect("ok", product="trt"),
        [saw(BUILT, "trt-1.0")],
        BUG,
        "untriaged",
        False,
    ),
    "another product names the failure": (bug(product="trt"), [], BUG, "reproduced", False),
    "but not without a pattern": (expect("error", product="trt"), [], BUG, "untriaged", False),
    "another target names the failure": ("", [saw(BUG, target="sm75")], BUG, "reproduced", False),
    "another target never fails a run": (
        expect("ok", targets=["sm75"]),
        [saw(BUILT, target="sm75")],
        BUG,
        "untriaged",
        False,
    ),
    "nor does a run with a GPU": ("", [saw(BUG, gpu_visible=True)], BUILT, "passed", False),
    "a GPU's other settings do not hide its failure": (
        "",
        [saw(BUG, gpu_visible=True, settings="with inputs")],
        BUG,
        "reproduced",
        False,
    ),
    "nor another driver": (bug(drivers=["trtexec"]), [], BUILT, "passed", False),
    "a changed model makes evidence stale": ("", [saw(BUILT, model="old")], BUG, "untriaged", False),
    "so do changed flags": ("", [saw(BUG, settings="old")], BUG, "untriaged", False),
    "a stand-in is never fixed": (STAND_IN + bug("1.6"), [], BUILT, "passed", False),
    "a stand-in is never changed": (STAND_IN + bug("1.6"), [], OTHER, "untriaged", False),
    "a stand-in can reproduce": (STAND_IN + bug(), [], BUG, "reproduced", False),
    "unless said to show it": (STAND_IN + 'shows_on = ["rtx"]\n' + bug("1.6"), [], BUILT, "fixed", True),
    "on a stated version": (STAND_IN + 'shows_on = ["rtx"]\n' + bug(), [saw(BUG, "rtx-1.5")], BUILT, "fixed", False),
    "on this product": (STAND_IN + 'shows_on = ["trt"]\n' + bug("1.6"), [], BUILT, "passed", False),
    "or seen to": (
        STAND_IN + bug("1.6"),
        [saw(BUG, "rtx-1.4", target="sm75", shows_reported=True)],
        OTHER,
        "changed",
        True,
    ),
}


@pytest.mark.parametrize(("manifest", "records", "seen", "verdict", "fails"), TABLE.values(), ids=TABLE)
def test_verdict(manifest, records, seen, verdict, fails):
    judgement = judge(manifest, records, seen)
    assert (judgement.verdict, judgement.fails) == (verdict, fails)


@pytest.mark.parametrize(
    ("manifest", "records", "note"),
    [
        (expect("mismatch"), [], "built, not run"),
        (bug(), [saw(BUILT)], "disagrees"),
        ("", [saw(BUG, model="old")], "stale"),
    ],
)
def test_a_pass_says_what_limits_it(manifest, records, note):
    assert note in " ".join(judge(manifest, records, BUILT).notes)


@pytest.mark.parametrize(
    "records",
    [
        [saw(BUILT, gpu_visible=True, settings="with inputs")],
        [saw(BUILT, "ort-1.32", target="cpu", driver="ort-cpu", settings="with inputs")],
        [saw(BUILT), saw(BUILT, "rtx-1.4", model="old")],
    ],
)
def test_nothing_is_called_stale_that_recording_this_cell_would_not_renew(records):
    assert judge("", records, BUILT).notes == ()


def test_frames_tell_crashes_apart_within_one_build_only():
    first = replace(CRASH, frames=("lib+0x1",), binary="rtx-1.7/1")
    assert not same_outcome(first, replace(first, frames=("lib+0x2",)))
    assert same_outcome(first, replace(first, frames=("lib+0x2",), binary="rtx-1.4/1"))
    assert same_outcome(first, replace(first, frames=("lib+0x2",), binary="rtx-1.7/2"))
    assert not same_outcome(first, replace(first, frames=("libm:sin+0x1",), binary="rtx-1.7/2"))
    assert not same_outcome(first, replace(first, stage="parse"))


def test_two_crashes_that_read_alike_say_what_differs():
    crash = result("a", OLD, "crash", signature="SIGSEGV")
    assert as_flaky(crash, str(crash.outcome), 1, 2).reason.endswith("another gave that in other native functions")
