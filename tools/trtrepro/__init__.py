"""A regression suite of failing-model reproductions for NVIDIA TensorRT."""
