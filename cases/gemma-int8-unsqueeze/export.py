"""A tiny random Gemma with int8 Q/DQ nodes and `inputs` of int64 or int32.

Given `weights`, the reporter's own file instead, with its inputs made int32.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx

INPUTS = ("input_ids", "attention_mask", "position_ids")
VOCABULARY = 1024
POSITIONS = 512  # the reported profile needs 400
MASKED = -30.0


def export_float(path: Path, dtype: str) -> None:
    import torch
    from transformers import GemmaConfig, GemmaForCausalLM

    torch.manual_seed(0)
    config = GemmaConfig(
        vocab_size=VOCABULARY,
        max_position_embeddings=POSITIONS,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=16,
        use_cache=False,
        attn_implementation="eager",
    )
    positions = torch.from_numpy(np.arange(16, dtype=dtype)).repeat(2, 1)
    with torch.no_grad():
        torch.onnx.export(
            GemmaForCausalLM(config).eval(),
            (torch.ones_like(positions), torch.ones_like(positions), positions),
            str(path),
            dynamo=False,
            opset_version=14,
            input_names=list(INPUTS),
            output_names=["logits"],
            dynamic_axes={name: {0: "batch_size", 1: "sequence_length"} for name in (*INPUTS, "logits")},
        )


def bound_mask(model: onnx.ModelProto) -> onnx.ModelProto:
    """The mask's fill, the lowest float32, would overflow the quantizer into infinite scales."""
    for node in model.graph.node:
        tensor = node.attribute[0].t if node.op_type == "Constant" else None
        if tensor and tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(np.maximum(onnx.numpy_helper.to_array(tensor), np.float32(MASKED)))
            )
    return model


class Calibration:
    """Four seeded batches, behind the interface of ONNX Runtime's CalibrationDataReader."""

    def __init__(self, dtype: str) -> None:
        self.tokens = list(np.random.default_rng(0).integers(0, VOCABULARY, (4, 1, 400)).astype(dtype))

    def get_next(self) -> dict[str, np.ndarray] | None:
        if not self.tokens:
            return None
        tokens = self.tokens.pop()
        return dict(zip(INPUTS, (tokens, np.ones_like(tokens), np.arange(tokens.size, dtype=tokens.dtype)[None])))


def stand_in(dtype: str) -> onnx.ModelProto:
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    with tempfile.TemporaryDirectory() as folder:
        exported, quantized = Path(folder, "model.onnx"), Path(folder, "model_quantized.onnx")
        export_float(exported, dtype)
        onnx.save(bound_mask(onnx.load(exported)), exported)
        quantize_static(
            exported,
            quantized,
            Calibration(dtype),
            quant_format=QuantFormat.QDQ,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
            # TensorRT takes only zero points of 0, and wants float weights and a Q/DQ pair for each consumer.
            extra_options={
                "ActivationSymmetric": True,
                "WeightSymmetric": True,
                "AddQDQPairToWeight": True,
                "DedicatedQDQPair": True,
                "QuantizeBias": False,
            },
        )
        return onnx.load(quantized)


def narrow_inputs(graph: onnx.GraphProto) -> None:
    """Declares the int64 inputs int32 and widens them again, so the rest of the graph is unchanged."""
    narrowed = [value for value in graph.input if value.type.tensor_type.elem_type == onnx.TensorProto.INT64]
    wide = {value.name: f"{value.name}_int64" for value in narrowed}
    for node in graph.node:
        node.input[:] = [wide.get(name, name) for name in node.input]
    for value in narrowed:
        value.type.tensor_type.elem_type = onnx.TensorProto.INT32
        cast = onnx.helper.make_node("Cast", [value.name], [wide[value.name]], to=onnx.TensorProto.INT64)
        graph.node.insert(0, cast)


def export(path: str, args: dict) -> None:
    if "weights" in args:
        model = onnx.load(Path(args["weights"], "model_quantized.onnx"))
        narrow_inputs(model.graph)
    else:
        model = stand_in(args["inputs"])
    onnx.save(model, path)
