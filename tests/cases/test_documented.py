"""The documented cases: each stand-in has what it claims, and other failures are not taken for the reported one."""

import json
import os
import re
import runpy
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import onnx
import onnxruntime
import platformdirs
import pytest

from trtrepro.core.flags import interpret_flags
from trtrepro.models.resolve import resolve_model
from trtrepro.suite.cases import load_case, shipped_cases

GEMMA, SSD = "gemma-int8-unsqueeze", "ssd-mobilenet-ort-provider"
PLUGIN, BERT = "bert-emblayernorm-fp32", "bert-chinese-torch-tensorrt"
PADDINGS = ("cuda-asymmetric", "cuda-explicit-pad", "cuda-overpad-slice")
# Kept between runs, since the exporter's environment takes a minute to install.
EXPORT_HOME = Path(os.environ.get("TRTREPRO_HOME") or platformdirs.user_cache_path("trtrepro-tests")).absolute()


@pytest.fixture(autouse=True)
def kept_exports(home, monkeypatch):
    monkeypatch.setenv("TRTREPRO_HOME", str(EXPORT_HOME))


def variant(case, name):
    return {v.name: v for v in load_case(shipped_cases() / case / "case.toml").variants}[name]


def exported(case, name):
    return resolve_model(variant(case, name))


def run_on_cpu(case, name, shape=None):
    """The outputs on inputs that reach both ends of the manifest's ranges."""
    model, ranges, random = exported(case, name), variant(case, name).run.inputs, np.random.default_rng(0)
    feed = {}
    for tensor in model.inputs:
        low, high = ranges[tensor.name].range
        feed[tensor.name] = random.integers(low, high, shape or tensor.shape, dtype=tensor.dtype, endpoint=True)
        feed[tensor.name].flat[:2] = low, high
    return onnxruntime.InferenceSession(model.path, providers=["CPUExecutionProvider"]).run(None, feed)


def asymmetric_convolutions(name):
    nodes = onnx.load(exported(SSD, name).path).graph.node
    convolutions = [{a.name: list(a.ints) for a in node.attribute} for node in nodes if node.op_type == "Conv"]
    return [conv for conv in convolutions if conv["pads"][:2] != conv["pads"][2:]]


def test_gemma_and_bert_share_one_environment():
    gemma, bert = variant(GEMMA, "stand-in").model.recipe, variant(BERT, "onnx").model.recipe
    assert (gemma.python, gemma.requirements) == (bert.python, bert.requirements)


@pytest.mark.parametrize(("name", "dtype"), [("stand-in", "int64"), ("stand-in-int32", "int32")])
def test_gemma_is_symmetric_int8_and_runs_at_the_reported_length(name, dtype):
    model = exported(GEMMA, name)
    assert {tensor.dtype for tensor in model.inputs} == {dtype}
    graph = onnx.load(model.path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    quantizers = [node.input for node in graph.node if node.op_type == "QuantizeLinear"]
    assert all(np.isfinite(constants[scale]) for _, scale, _ in quantizers)
    assert {(constants[zero].dtype.name, constants[zero].item()) for *_, zero in quantizers} == {("int8", 0)}
    (logits,) = run_on_cpu(GEMMA, name, (2, 400))
    assert logits.shape == (2, 400, 1024)
    assert logits.std() > 0


def test_narrowing_the_inputs_of_a_finished_file_keeps_its_results(tmp_path):
    (tmp_path / "model_quantized.onnx").write_bytes(exported(GEMMA, "stand-in").path.read_bytes())
    runpy.run_path(shipped_cases() / GEMMA / "export.py")["export"](tmp_path / "int32.onnx", {"weights": tmp_path})
    feed = {"input_ids": [[5, 7, 9]], "attention_mask": [[1, 1, 0]], "position_ids": [[0, 1, 2]]}
    wide, narrow = (
        onnxruntime.InferenceSession(tmp_path / file).run(None, {k: np.array(v, dtype) for k, v in feed.items()})
        for file, dtype in (("model_quantized.onnx", "int64"), ("int32.onnx", "int32"))
    )
    np.testing.assert_array_equal(wide, narrow)


@pytest.mark.parametrize(
    ("tail", "matches"),
    [
        ("/model/layers.0/self_attn/rotary_emb/Unsqueeze_1)", True),
        ("/model/layers.0/self_attn/rotary_emb/Unsqueeze_12", False),
        ("/encoder/Conv_3", False),
    ],
)
def test_gemma_pattern_needs_the_reported_node(tail, matches):
    (expect,) = variant(GEMMA, "original").expect
    line = f"Assertion !n->candidateRequirements.empty() failed. No supported formats for {tail}"
    assert bool(re.search(expect.match, line)) == matches


@pytest.mark.parametrize(
    ("case", "name", "stage", "culprit"),
    [(GEMMA, "stand-in-int32", "parse", "QuantizeLinear"), (SSD, "as-converted", "build", "NonMaxSuppression")],
)
def test_failures_on_rtx_are_not_shown_as_the_reported_ones(cli, rtx, tmp_path, case, name, stage, culprit):
    exported(case, name)
    selection = ("--cases", shipped_cases() / case, "-k", name, "--toolchain", rtx("1.6").id)
    done = cli("run", *selection, "--results", "results.jsonl")
    assert done.returncode == 0, done.stdout
    (result,) = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    assert (result["stage"], result["status"], result["shows_reported"]) == (stage, "error", False)
    assert culprit in result["signature"]
    assert "not known to show the reported failure" in result["label"]


@pytest.mark.parametrize(
    ("name", "dtype"), [("as-converted", "uint8"), ("int8-input", "int8"), ("select-without-nms", "uint8")]
)
def test_ssd_detects_and_takes_a_size_from_select(name, dtype):
    model = exported(SSD, name)
    assert [(tensor.dtype, tensor.shape) for tensor in model.inputs] == [(dtype, (1, 720, 1280, 3))]
    proto = onnx.load(model.path)
    assert (proto.ir_version, proto.opset_import[0].version) == (6, 11)  # the newest for ONNX Runtime 1.2
    producers = {output: node for node in proto.graph.node for output in node.output}
    ends = [producers.get(node.input[2]) for node in proto.graph.node if node.op_type == "Slice"]
    assert [producers[cast.input[0]].op_type for cast in ends if cast] == ["Where"]
    boxes, scores, classes, count = run_on_cpu(SSD, name)
    assert (boxes.shape, count.tolist()) == ((1, 100, 4), [100])
    assert (boxes[..., :2] < boxes[..., 2:]).all()
    assert ((scores > 0) & (scores < 1)).all()
    assert set(classes.flat) <= {1, 2}


def test_ssd_paddings_differ_in_the_graph_and_not_in_the_results():
    asymmetric, explicit, overpad = map(asymmetric_convolutions, PADDINGS)
    assert [conv["strides"] for conv in asymmetric] == [[2, 2]] * 5
    assert explicit == overpad == []
    reference, *others = (np.concatenate(run_on_cpu(SSD, name), axis=2) for name in PADDINGS)
    for other in others:
        np.testing.assert_allclose(other, reference, atol=1e-4)


def test_bert_ranges_are_valid_indices():
    hidden, pooled = run_on_cpu(BERT, "onnx-stand-in")
    assert (hidden.shape, pooled.shape) == ((128, 20, 64), (128, 64))


@pytest.mark.parametrize(("name", "precisions"), [("fp32", ()), ("fp16", ("fp16",))])
def test_plugin_variants_have_three_fixed_profiles(name, precisions):
    settings = interpret_flags(variant(PLUGIN, name).flags)
    inputs = ("input_ids", "segment_ids", "input_mask")
    assert settings.profiles == tuple(dict.fromkeys(inputs, ((batch, 20),) * 3) for batch in (1, 4, 8))
    assert (settings.precisions, settings.workspace_bytes) == (precisions, 5000 * 2**20)


def define_embedding(version):
    """Checks the script's own choices against a mock, which says nothing about what TensorRT does."""
    define = runpy.run_path(shipped_cases() / PLUGIN / "embedding.py")["define"]
    return define(MagicMock(__version__=version), MagicMock(), MagicMock(), {"output_fp16": False})


@pytest.mark.parametrize(("version", "transposes"), [("6.0.1.5", 0), ("7.0.0.11", 3), ("10.16.0", 3)])
def test_plugin_inputs_are_transposed_after_tensorrt_6(monkeypatch, version, transposes):
    monkeypatch.setattr("ctypes.CDLL", MagicMock())
    assert define_embedding(version).add_shuffle.call_count == transposes


def test_missing_demo_libraries_say_how_to_build_them(monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", MagicMock(side_effect=OSError("libcommon.so: cannot open")))
    with pytest.raises(NotImplementedError, match=r"libcommon\.so.*demo/BERT.*LD_LIBRARY_PATH"):
        define_embedding("6.0.1.5")
