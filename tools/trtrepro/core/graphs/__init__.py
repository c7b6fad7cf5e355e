"""Reading and editing ONNX graphs in memory."""
