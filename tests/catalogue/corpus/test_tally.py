"""The results here are made up, and say nothing about TensorRT."""

from pathlib import Path

import msgspec
import pytest

from support.models import BINARY, SHA256
from support.reports import NEW, OLD, result
from trtrepro.catalogue.corpus.architectures import ExportRecord
from trtrepro.catalogue.corpus.exporting import Exported, Failed, Form
from trtrepro.catalogue.corpus.tally import add_to_tally, read_tally
from trtrepro.core.caveats import NotCompared
from trtrepro.core.errors import InputError
from trtrepro.reports.tally_text import tally_lines
from trtrepro.suite.results import write_results


def write_corpus(root, torch="2", scripts="5", refused="d"):
    exported = Exported("torchscript", "Model", "", {}, [], [])
    for name, outcome in (dict.fromkeys("abcd", exported) | dict.fromkeys(refused, Failed("refused", "why"))).items():
        form = Form(name, "float32", 18)
        path = root / (f"{form.name}/export.json" if outcome is exported else f"not-exported/{form.name}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            msgspec.json.encode(
                ExportRecord(
                    form=form, versions={"torch": torch}, scripts=scripts, exporter="torchscript", outcome=outcome
                )
            )
        )
        if outcome is exported:
            path.with_name("model.onnx").write_bytes(BINARY)
    return root


def cell(name, toolchain, status="ok", **more):
    signature = None if status == "ok" else "why"
    return result(f"{name}-float32-opset18", toolchain, status, signature=signature, **{"model_sha256": SHA256} | more)


@pytest.fixture
def add(tmp_path):
    usual = write_corpus(tmp_path / "zoo")

    def add(*results, corpus=usual):
        write_results(tmp_path / "results.jsonl", results)
        tally, left_out = add_to_tally(tmp_path / "tally", corpus, [tmp_path / "results.jsonl"])
        assert set(read_tally(tmp_path / "tally").outcomes) == set(tally.outcomes)
        return list(tally_lines(tally)), left_out

    return add


def test_releases_are_added_in_any_order_and_a_later_result_replaces_an_earlier(add):
    add(cell("a", NEW), cell("b", NEW), cell("c", NEW))
    add(cell("a", OLD), cell("b", OLD, "error"), cell("c", OLD))
    assert add(cell("a", NEW, "crash"))[0] == [
        "float32 at opset 18, with torch 2, scripts 5: 3 of 4 architectures export",
        f"  {OLD}, sm86, python: 2 of 3 build, not run",
        f"  {NEW}, sm86, python: 2 of 3 build, not run",
        "    broke a: build:crash (why)",
        "    fixed b: build:error (why)",
    ]


def test_a_corpus_that_exports_less_takes_no_export_from_the_tally(add, tmp_path):
    add(cell("c", OLD))
    assert add(cell("a", OLD), corpus=write_corpus(tmp_path / "quick", refused="cd"))[0] == [
        "float32 at opset 18, with torch 2, scripts 5: 3 of 4 architectures export",
        f"  {OLD}, sm86, python: 2 of 2 build, not run",
    ]


def test_a_wrong_result_is_not_fixed_by_a_release_that_only_built(add):
    ran = [cell("a", OLD, "mismatch", stage="compare"), cell("b", OLD, stage="compare"), cell("c", OLD, stage="run")]
    assert add(*ran, cell("a", NEW))[0][1:] == [
        f"  {OLD}, sm86, python: 3 of 3 build, 1 run right",
        f"  {NEW}, sm86, python: 1 of 1 build, not run",
    ]


def test_a_run_that_was_only_partly_compared_is_not_counted_as_right(add):
    partly = cell("b", OLD, stage="compare", caveats=(NotCompared("ties", ("boxes",)),))
    assert add(cell("a", OLD, stage="compare"), partly)[0][1] == f"  {OLD}, sm86, python: 2 of 2 build, 1 run right"


def test_a_partly_compared_run_can_break_and_fixes_no_wrong_result(add):
    partly, wrong = {"stage": "compare", "caveats": (NotCompared("ties", ("boxes",)),)}, {"stage": "compare"}
    old, new = [cell("a", OLD, **partly), cell("b", OLD, "mismatch", **wrong)], cell("a", NEW, "mismatch", **wrong)
    changes = [line.split()[:2] for line in add(*old, new, cell("b", NEW, **partly))[0] if line.startswith("    ")]
    assert changes == [["broke", "a:"]]


def test_only_evidence_about_these_very_models_counts(add):
    others = (
        cell("a", OLD, model_sha256="0" * 64),
        cell("b", OLD, verdict="flaky"),
        cell("c", OLD, None),
        cell("d", OLD),
    )
    assert add(*others) == (["float32 at opset 18, with torch 2, scripts 5: 3 of 4 architectures export"], 4)


def test_the_cpu_and_cuda_builds_of_a_package_are_one_version(add, tmp_path):
    add(cell("a", OLD), corpus=write_corpus(tmp_path / "cpu", torch="2+cpu"))
    lines, _ = add(cell("a", NEW, "error"), corpus=write_corpus(tmp_path / "cuda", torch="2+cu130"))
    assert lines[-1] == "    broke a: build:error (why)"


@pytest.mark.parametrize("other", [{"torch": "3"}, {"scripts": "6"}])
def test_exports_by_other_packages_or_scripts_are_not_compared(add, tmp_path, other):
    add(cell("a", OLD))
    lines, _ = add(cell("a", NEW, "error"), corpus=write_corpus(tmp_path / "other", **other))
    assert [line.rpartition(": ")[2] for line in lines[1::2]] == ["1 of 1 build, not run", "0 of 1 build, not run"]
    assert len(lines) == 4


def test_a_folder_that_holds_other_files_is_left_alone(tmp_path):
    write_results(mine := tmp_path / f"{OLD}.jsonl", [cell("a", OLD)])
    before = mine.read_bytes()
    with pytest.raises(InputError, match="line 1 is not part of a tally: this is a results file"):
        add_to_tally(tmp_path, write_corpus(tmp_path / "zoo"), [mine])
    assert (mine.read_bytes(), (tmp_path / "exports.jsonl").exists()) == (before, False)


def test_the_shipped_tally_opens_and_has_250_architectures_on_the_newest_release():
    tally = read_tally(Path(__file__).parents[3] / "records/transformers")
    newest = [line for line in tally.outcomes if line.toolchain.startswith("rtx-1.7")]
    assert len({name for line in newest for name in line.architectures}) >= 250
