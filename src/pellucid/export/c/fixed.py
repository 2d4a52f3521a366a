"""The integer C export: the reference's numbers in narrow tables, and a function a layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pellucid.export.bundle import Check, Export, shift_notices
from pellucid.export.c.tables import CTable, c_tables
from pellucid.export.integer.agreement import accepted
from pellucid.export.integer.quantiser import quantise
from pellucid.export.integer.reference import Bounds, IntegerNetwork, Units
from pellucid.export.integer.scaling import published
from pellucid.export.names import export_name
from pellucid.export.probes import vectors
from pellucid.export.render import render
from pellucid.network.coding import Curve
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.packed import Table, Tables, pack_links, pack_wiring

_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32)


def _whole(values: Array | Sequence[float]) -> Table:
    """Whole numbers in the narrowest type, without the power of two that they have in common."""
    flat = np.asarray(values, np.int64).ravel()
    if (flat == flat[:1]).all():
        return Table(np.empty(0, np.uint8), int(flat[0]) if flat.size else 0)
    common = int(np.bitwise_or.reduce(flat))
    step = common & -common
    codes = flat // step
    return Table(next(codes.astype(t) for t in _TYPES if (codes.astype(t) == codes).all()), step)


def _pack_inputs(integers: IntegerNetwork) -> Tables:
    curves = [coded for coded in integers.inputs if isinstance(coded, Curve)]
    return pack_wiring(integers.inputs) | {
        "knots": _whole([knot for curve in curves for knot in curve.knots]),
        "values": _whole([value for curve in curves for value in curve.values]),
        "fills": _whole([curve.fill for curve in curves]),
    }


def _pack_units(units: Units, bounds: Bounds) -> Tables:
    weights, centres = units.weights, units.centres
    if centres is None:
        tables = pack_links(weights != 0, _whole, weights=weights)
    elif len(weights) == 1:
        tables = {"centres": _whole(centres), "shared": _whole(weights)}
    else:
        tables = pack_links(weights != 0, _whole, centres=centres, relevances=weights)
    tables |= {"gains": _whole(units.gains), "biases": _whole(units.biases)}
    if bounds.saturates:
        tables |= {"lows": _whole(units.lows), "highs": _whole(units.highs)}
    if lookup := units.lookup:
        tables |= {"knots": _whole(lookup.knots), "values": _whole(lookup.values)}
    return tables


class _Step(NamedTuple):
    """One C function. The last layer takes in the group minimum, which saves a buffer."""

    symbol: str
    units: Units
    bounds: Bounds
    tables: dict[str, CTable]
    reads: str
    writes: str


def _steps(name: str, integers: IntegerNetwork) -> list[_Step]:
    arrays = [*("ab"[i % 2] for i in range(len(integers.layers))), "out"]
    steps = []
    for i, (units, bounds) in enumerate(zip(integers.layers, integers.bounds(), strict=True)):
        symbol, tables = f"{name}_layer{i + 1}", _pack_units(units, bounds)
        if integers.groups and arrays[i + 1] == "out":
            tables["sizes"] = _whole(integers.groups)
        steps.append(_Step(symbol, units, bounds, c_tables(symbol, tables), *arrays[i : i + 2]))
    return steps


def to_c_int(model: Model, name: str = "model", bits: int = 16, X: object = None) -> Export:
    """`NAME.h` and `NAME.c`: C99 with integers only.

    Its agreement with the float model is measured on the table X, or else on synthetic rows, and a
    poor one raises ValueError.
    """
    name, integers = export_name(name), quantise(model, bits)
    agreement = accepted(model, integers, X)
    coding, steps = c_tables(f"{name}_input", _pack_inputs(integers)), _steps(name, integers)
    buffers: dict[str, int] = {}
    for step in steps:
        buffers[step.reads] = max(step.units.weights.shape[1], buffers.get(step.reads, 0))
    groups = [coding, *(step.tables for step in steps)]
    flash = sum(c.table.stored.nbytes for tables in groups for c in tables.values())
    ram = bits // 8 * sum(buffers.values()) + 4 * model.head.width
    figures = {"flash_bytes": flash, "ram_bytes": ram, **agreement.figures}
    summary = [
        f"Flash: {flash:,} bytes of tables, plus code.",
        f"RAM: {ram:,} bytes of buffers on the stack; no heap and no globals.",
        f"Agreement: {bits} bits give {agreement.words}.",
    ]
    context = {
        "integers": integers,
        "published": published(model, integers),
        "coding": coding,
        "n_curves": sum(isinstance(coded, Curve) for coded in integers.inputs),
        "steps": steps,
        "buffers": buffers,
        "flash": flash,
        "summary": summary,
    }
    files = {f"{name}.{end}": render(f"integer.{end}", model, name, **context) for end in "hc"}
    check = Check("c-int", name, model, vectors(model, integers.winners), integers)
    return Export(check, files, figures, summary, shift_notices(model, f"{name}.h"))
