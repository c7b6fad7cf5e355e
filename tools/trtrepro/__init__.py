"""A regression suite of failing-model reproductions for NVIDIA TensorRT."""

__version__ = "0.1.0"
