"""Exports that take samples: the feature stage in C and ONNX, and its checks."""
