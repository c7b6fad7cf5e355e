import json

import pytest
from msgspec.structs import replace

from support.reports import result
from support.suite import CRASH, NEEDS_GPU, PARSE_ERROR, RELU, write_case, write_models
from trtrepro.core.caveats import NotCompared
from trtrepro.core.result import Result
from trtrepro.reports.bisect_text import bisect_lines
from trtrepro.workflows.bisect.search import bisection_of, transitions


@pytest.mark.parametrize(
    ("model", "code", "expected"),
    [
        (CRASH, 0, [("1.4", "1.5", "fixed"), ("1.6", "1.7", "regressed")]),
        (PARSE_ERROR, 0, [("1.5", "1.6", "changed")]),
        (RELU, 0, []),
        (NEEDS_GPU, 3, []),
    ],
    ids=["comes back", "another failure", "never fails", "one version testable"],
)
def test_four_real_releases(cli, add_rtx, tmp_path, model, code, expected):
    add_rtx("1.4", "1.5", "1.6")
    done = cli("bisect", write_models(tmp_path, m=model) / "m.onnxtxt", "--json")
    found = [(t["from"][4:7], t["to"][4:7], t["change"]) for t in json.loads(done.stdout)["transitions"]]
    assert (done.returncode, found) == (code, expected)


def test_a_case_is_bisected_variant_by_variant(cli, add_rtx, tmp_path):
    add_rtx("1.6")
    write_case(tmp_path / "cases", "ours", CRASH, '[variants.full]\nmodel.unavailable = "private"\n')
    done = cli("bisect", "ours")
    assert done.returncode == 0
    assert "[default, sm86, python]: regressed" in done.stdout
    assert "variant full is unavailable: private" in done.stdout


def test_versions_that_cannot_be_tested_are_stepped_around_and_named():
    def result(version, status, verdict):
        place = {"case": "c", "variant": "v", "target": "sm86", "driver": "python", "stage": "build"}
        return Result(toolchain=f"rtx-{version}", status=status, verdict=verdict, **place)

    line = [
        result(1, "ok", "passed"),
        result(2, None, "blocked"),
        result(4, "error", "flaky"),
        result(5, "crash", "untriaged"),
    ]
    (found,) = transitions(line, [f"rtx-{version}" for version in range(1, 6)])
    assert (found.before, found.after, found.untested) == ("rtx-1", "rtx-5", ("rtx-2", "rtx-3", "rtx-4"))


def test_an_output_that_only_one_version_had_compared_is_not_called_the_same():
    gap = NotCompared("too many ties", ("y",))
    old, new = (result("m", name, stage="compare") for name in ("rtx-1.5", "rtx-1.6"))
    assert bisection_of("m", [[old, new]], []).compared
    found = bisection_of("m", [[old, replace(new, caveats=(gap,))]], [])
    assert (found.compared, f"  {gap}" in list(bisect_lines(found))) == (False, True)
