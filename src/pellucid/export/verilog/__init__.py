"""Verilog: the design and its test bench."""
