"""C, integer C, Verilog and ONNX from a `Model`, and a check of each against Python.

Each `to_` function gives an `Export`: `to_c(model, "pump").write("firmware")`.
"""

from pellucid.export.bundle import Export
from pellucid.export.c.fixed import to_c_int
from pellucid.export.c.floating import to_c
from pellucid.export.integer.quantiser import quantise
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.onnx.file import to_onnx
from pellucid.export.verify.compare import Verdict
from pellucid.export.verify.verdict import verify
from pellucid.export.verilog.design import to_verilog

__all__ = [
    "Export",
    "IntegerNetwork",
    "Verdict",
    "quantise",
    "to_c",
    "to_c_int",
    "to_onnx",
    "to_verilog",
    "verify",
]
