"""One LReLU_TRT layer: shows that plugin networks as such build in FP32."""

from typing import Any

import numpy as np

SLOPE = np.array([0.1], np.float32)


def define(trt: Any, builder: Any, config: Any, args: dict) -> Any:
    registry = trt.get_plugin_registry()
    creator = registry.get_plugin_creator("LReLU_TRT", "1", "") if hasattr(registry, "get_plugin_creator") else None
    if creator is None:
        raise NotImplementedError("this TensorRT has no LReLU_TRT plugin; it was removed in 11")
    # The reporter's spelling of the field is rejected by 8.6.
    name = "neg_slope" if int(trt.__version__.split(".")[0]) < 8 else "negSlope"
    fields = trt.PluginFieldCollection([trt.PluginField(name, SLOPE, trt.PluginFieldType.FLOAT32)])
    plugin = creator.create_plugin("LReLU_TRT", fields)
    network = builder.create_network(0)  # implicit batch, until 10 removed it
    source = network.add_input("input_layer", trt.float32, (1, 1))
    network.mark_output(network.add_plugin_v2([source], plugin).get_output(0))
    return network
