"""C, integer C, Verilog and ONNX, from a `Model`."""
