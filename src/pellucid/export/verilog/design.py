"""The Verilog export: the design, its byte-wide ports, a self-checking bench, and its vectors."""

import numpy as np
from msgspec.structs import replace

from pellucid.export.bundle import Check, Export
from pellucid.export.integer.agreement import accepted
from pellucid.export.integer.quantiser import quantise
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.integer.scaling import published
from pellucid.export.names import export_name
from pellucid.export.probes import vectors
from pellucid.export.render import render
from pellucid.export.verilog.circuit import Circuit, any_phase
from pellucid.export.verilog.parts import PARTS, UP5K, Fpga, place_and_route
from pellucid.export.verilog.tables import index_bits, literal
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model, as_model


def to_verilog(
    model: object,
    name: str = "model",
    bits: int = 16,
    parallel: int = 1,
    X: object = None,
    *,
    status: bool = True,
    part: str | None = None,
) -> Export:
    """`NAME.v` in Verilog-2005, `NAME_bytes.v` with byte-wide ports, and a test bench.

    Parameters
    ----------
    model : Model or fitted estimator
    name : str
        Names the files and the top module.
    bits : {16, 8}
        The width of weights and signals.
    parallel : int
        The units at work at once. Each takes up to three more DSP blocks.
    X : table, optional
        The rows on which to measure the agreement with the float model; by default, synthetic ones.
    status : bool
        Give `out_status`, if the model has a status.
    part : {"up5k"}, optional
        Place and route the design on this FPGA, with Yosys and nextpnr, and report its clock.

    Returns
    -------
    Export

    Raises
    ------
    ValueError
        If the agreement is poor, or the design is too large for `part`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import PrototypeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PrototypeClassifier().fit(X, y).model_
    >>> list(to_verilog(model, "iris").files)
    ['iris.v', 'iris_bytes.v', 'iris_tb.v', 'iris_tb.hex']
    """
    if parallel < 1:
        raise ValueError(f"parallel must be 1 or more, not {parallel!r}.")
    if part is not None and part not in PARTS:
        raise ValueError(f"`part` must be {' or '.join(PARTS)}, not {part!r}.")
    model, name = as_model(model), export_name(name)
    integers = quantise(model if status else replace(model, guard=None), bits)
    design, ports = Circuit(integers, parallel), _ports(model, integers)
    remedy = _remedy(design)
    needs = {"dsp_blocks": design.dsp_blocks, "block_rams": design.block_rams}
    if part and (excess := PARTS[part].excess(needs)):
        raise ValueError(f"{excess} {remedy}")
    agreement = accepted(model, integers, X)
    rows = vectors(model, integers.winners)

    cycles = design.cycles(ports["n_answers"])
    byte_cycles = cycles + len(model.columns) * ports["in_bytes"]
    byte_cycles += ports["n_answers"] * (ports["out_bytes"] - 1)
    units = f"{design.lanes} units" if design.lanes > 1 else "one unit"
    summary = [
        f"Cycles: {cycles:,} from a row's first column to its answer, with {units} at a time.",
        f"On an iCE40, DSP blocks: {design.dsp_blocks}, block RAMs: {design.block_rams}.",
        f"Agreement: export {integers.id} gives {agreement.words}.",
    ]
    if model.signals:
        summary.append(f"Inputs: the {len(model.columns)} features of a window, not its samples.")
    context = ports | {
        "integers": integers,
        "published": published(model, integers),
        "design": design,
        "cycles": cycles,
        "byte_cycles": byte_cycles,
        "n_rows": len(rows),
        "summary": summary,
        "any_phase": any_phase,
        "index_bits": index_bits,
        "literal": literal,
    }
    files = {
        f"{name}.v": render("design.v", model, name, **context),
        f"{name}_bytes.v": render("bytes.v", model, name, **context),
        f"{name}_tb.v": render("bench.v", model, name, **context),
        f"{name}_tb.hex": vector_file(model, integers, rows),
    }
    figures = {"cycles": cycles, **needs, **agreement.figures}
    if part:
        placed = _placed(PARTS[part], name, files, byte_cycles, remedy)
        figures |= placed
        summary[1] = PARTS[part].report(placed)
    notices = [f"{excess} {remedy}"] if (excess := UP5K.excess(needs)) and parallel == 1 else []
    check = Check("verilog", name, model, rows, integers, cycles)
    return Export(check, files, figures, summary, notices)


def _ports(model: Model, integers: IntegerNetwork) -> dict[str, int]:
    classifies = isinstance(model.head, Classes)
    class_bits = index_bits(model.head.width) if classifies else 0
    class_bytes = -(-class_bits // 8)
    return {
        "n_answers": 1 if classifies else model.head.width,
        "class_bits": class_bits,
        "class_bytes": class_bytes,
        "in_bytes": integers.input_bits // 8,
        "out_bytes": 4 + class_bytes + bool(integers.guard),
    }


def _remedy(design: Circuit) -> str:
    if design.lanes > 1:
        return "Lower `parallel`, or use a larger FPGA."
    without = "Leave the status out with `status=False`, fit" if design.integers.guard else "Fit"
    return f"{without} a smaller model with `max_bytes`, or use a larger FPGA."


def _placed(
    part: Fpga, name: str, files: dict[str, str], cycles: int, remedy: str
) -> dict[str, float]:
    sources = {file: files[file] for file in (f"{name}.v", f"{name}_bytes.v")}
    figures = place_and_route(part, f"{name}_bytes", sources)
    if excess := part.excess(figures):
        raise ValueError(f"{excess} {remedy}")
    # The design takes its next row one cycle after its answer.
    return figures | {"answers_a_second": int(1e6 * figures["clock_mhz"] / (cycles + 1))}


def answers(model: Model, integers: IntegerNetwork, values: Array) -> Array:
    """What the design must give for a row: its class and score, or the targets; then a status."""
    x = integers.integers(values)
    outputs = integers.outputs(x)
    words = [outputs.argmax(1), outputs.max(1)] if isinstance(model.head, Classes) else [outputs]
    statuses = [integers.guard.statuses(x, outputs)] if integers.guard else []
    return np.column_stack(words + statuses)


def vector_file(model: Model, integers: IntegerNetwork, values: Array) -> str:
    """A line a row, for `$readmemh`. Every other gap of a column with markers is one of those."""
    x = integers.integers(values)
    for column, marker in integers.markers:
        x[np.flatnonzero(x[:, column] == integers.gap)[::2], column] = marker
    rows = np.column_stack([x, answers(model, integers, values)])
    lines = (" ".join(f"{word:x}" for word in row) for row in rows.astype(np.uint32).tolist())
    title = f"// Written by Pellucid from model {model.hash}. A row's inputs, then its answers."
    return "\n".join([title, *lines, ""])
