"""One CustomEmbLayerNormPluginDynamic layer. The profiles and the FP16 flag come from the manifest."""

import ctypes
from typing import Any

import numpy as np

PLUGIN = "CustomEmbLayerNormPluginDynamic"
INPUTS = ("input_ids", "segment_ids", "input_mask")
DEMO_LIBRARIES = ("libnvinfer_plugin.so", "libcommon.so", "libbert_plugins.so")
SEQUENCE, HIDDEN = 20, 480
ROWS = {
    "layernorm_beta": 1,
    "layernorm_gamma": 1,
    "word_embeddings": 1000,
    "token_type_embeddings": 2,
    "position_embeddings": 512,
}

# Plugin fields only point at these arrays, and the demo's plugin reads them during the build.
_random = np.random.RandomState(0)
WEIGHTS = {name: _random.normal(0, 0.02, rows * HIDDEN).astype(np.float32) for name, rows in ROWS.items()}
SWITCH = {False: np.array([0], np.int32), True: np.array([1], np.int32)}


def load_demo_libraries() -> None:
    try:
        for name in DEMO_LIBRARIES:
            ctypes.CDLL(name, mode=ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise NotImplementedError(
            f"{error}: build demo/BERT of NVIDIA/TensorRT at v6.0.1 and put its build folder on LD_LIBRARY_PATH"
        ) from error


def create_plugin(trt: Any, output_fp16: bool) -> Any:
    registry = trt.get_plugin_registry()
    find = getattr(registry, "get_plugin_creator", None) or registry.get_creator  # the former is gone in 11
    creator = find(PLUGIN, "1", "")
    if creator is None:
        raise NotImplementedError(f"this TensorRT has no version 1 of {PLUGIN}")
    fields = [trt.PluginField(f"bert_embeddings_{n}", w, trt.PluginFieldType.FLOAT32) for n, w in WEIGHTS.items()]
    # The 6.0.1 demo ignores this field, which is the bug.
    fields.append(trt.PluginField("output_fp16", SWITCH[output_fp16], trt.PluginFieldType.INT32))
    return creator.create_plugin("embeddings", trt.PluginFieldCollection(fields))


def sequence_first(network: Any, tensor: Any) -> Any:
    shuffle = network.add_shuffle(tensor)
    shuffle.first_transpose = (1, 0)
    return shuffle.get_output(0)


def define(trt: Any, builder: Any, config: Any, args: dict) -> Any:
    from_demo = trt.__version__.startswith("6.")
    if from_demo:
        load_demo_libraries()
    plugin = create_plugin(trt, args["output_fp16"])
    explicit_batch = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    network = builder.create_network(0 if explicit_batch is None else 1 << int(explicit_batch))
    inputs = [network.add_input(name, trt.int32, (-1, SEQUENCE)) for name in INPUTS]
    if not from_demo:  # the demo's plugin takes [batch, sequence], the shipped one [sequence, batch]
        inputs = [sequence_first(network, tensor) for tensor in inputs]
    network.mark_output(network.add_plugin_v2(inputs, plugin).get_output(0))
    return network
