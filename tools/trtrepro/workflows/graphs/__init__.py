"""Editing ONNX graphs whose weights stay on disk."""
