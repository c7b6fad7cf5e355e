"""One module for each way into TensorRT."""
