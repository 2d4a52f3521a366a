"""The Verilog export: the design, a self-checking test bench, and the bench's vectors."""

import numpy as np

from pellucid.export.bundle import Check, Export
from pellucid.export.integer.agreement import accepted
from pellucid.export.integer.quantiser import quantise
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.integer.scaling import published
from pellucid.export.names import export_name
from pellucid.export.probes import vectors
from pellucid.export.render import render
from pellucid.export.verilog.circuit import circuit, index_bits
from pellucid.network.layers import Array
from pellucid.network.model import Model


def answers(model: Model, integers: IntegerNetwork, values: Array) -> Array:
    """What the design must give for each row: its class and that class's score, or the targets."""
    outputs = integers.outputs(integers.integers(values))
    if model.task == "regression":
        return outputs
    return np.column_stack([outputs.argmax(1), outputs.max(1)])


def vector_file(model: Model, integers: IntegerNetwork, values: Array) -> str:
    """A line a row, for `$readmemh`."""
    rows = np.column_stack([integers.integers(values), answers(model, integers, values)])
    lines = (" ".join(f"{word:x}" for word in row) for row in rows.astype(np.uint32).tolist())
    title = f"// Written by Pellucid from model {model.hash}. A row's inputs, then its answers."
    return "\n".join([title, *lines, ""])


def to_verilog(
    model: Model, name: str = "model", bits: int = 16, parallel: int = 1, X: object = None
) -> Export:
    """`NAME.v` in Verilog-2005, with `parallel` units at work in each layer, and a test bench.

    Its agreement with the float model is measured on the table X, or else on synthetic rows, and a
    poor one raises ValueError.
    """
    if parallel < 1:
        raise ValueError(f"parallel must be 1 or more, not {parallel!r}.")
    name, integers = export_name(name), quantise(model, bits)
    agreement = accepted(model, integers, X)
    design = circuit(integers, model.task == "classification", parallel)
    rows = vectors(model, integers.winners)
    lanes = max(layer.lanes for layer in design.layers)
    summary = [
        f"Cycles: at most {design.cycles:,} from a row's first column to its answer, with "
        f"{f'{lanes} units' if lanes > 1 else 'one unit'} at a time.",
        f"Agreement: {bits} bits give {agreement.words}.",
    ]
    context = {
        "integers": integers,
        "published": published(model, integers),
        "design": design,
        "index_bits": index_bits,
        "n_rows": len(rows),
        "summary": summary,
    }
    files = {
        f"{name}.v": render("design.v", model, name, **context),
        f"{name}_tb.v": render("bench.v", model, name, **context),
        f"{name}_tb.hex": vector_file(model, integers, rows),
    }
    figures = {"cycles": design.cycles, **agreement.figures}
    check = Check("verilog", name, model, rows, integers, design.cycles)
    return Export(check, files, figures, summary)
