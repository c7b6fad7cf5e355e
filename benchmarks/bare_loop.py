"""The floor for isolated builds: a loop that forks a warm TensorRT-RTX builder for each model in a list file."""

import os
import sys
from pathlib import Path

import tensorrt_rtx as trt

logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)


def build(path: str) -> bool:
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, logger)
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    return bool(parser.parse_from_file(path)) and builder.build_serialized_network(network, config) is not None


if __name__ == "__main__":
    for model in Path(sys.argv[1]).read_text().splitlines():
        if (pid := os.fork()) == 0:
            os._exit(0 if build(model) else 1)
        os.waitpid(pid, 0)
