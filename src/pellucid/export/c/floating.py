"""The float C export: `network.packed`'s tables, and one function a layer."""

from typing import NamedTuple

from pellucid.export.bundle import Check, Export, shift_notices
from pellucid.export.c.tables import CTable, c_tables
from pellucid.export.names import export_name, quoted
from pellucid.export.probes import vectors
from pellucid.export.render import render
from pellucid.network.coding import Curve
from pellucid.network.graph import Network
from pellucid.network.heads import Quantities
from pellucid.network.layers import Activation, Distance, GroupMinimum, Layer
from pellucid.network.model import Model
from pellucid.network.packed import network_bytes, pack_inputs, pack_layer


class _Step(NamedTuple):
    """One C function. A distance layer takes in a group minimum after it, which saves a buffer."""

    symbol: str
    kind: str
    layer: Layer
    tables: dict[str, CTable]
    n_in: int
    n_out: int
    reads: str
    writes: str


class _Plan(NamedTuple):
    prefix: str
    network: Network
    n_curves: int
    coding: dict[str, CTable]
    coded: str  # the array that takes the coded inputs
    steps: list[_Step]
    buffers: dict[str, int]


def _plan(prefix: str, network: Network) -> _Plan:
    """Signals pass between two buffers, and the last layer that moves them writes to `out`."""
    layers, widths = network.layers, network.widths
    fused = {
        i
        for i in range(1, len(layers))
        if isinstance(layers[i], GroupMinimum) and isinstance(layers[i - 1], Distance)
    }
    moves = sum(not isinstance(layer, Activation) for layer in layers) - len(fused)
    arrays = iter([*("ab"[i % 2] for i in range(moves)), "out"])
    coded = writes = next(arrays)
    sizes = {coded: widths[0]}
    steps: list[_Step] = []
    for i, layer in enumerate(layers):
        if i in fused:
            continue
        reads, writes = writes, writes if isinstance(layer, Activation) else next(arrays)
        tables, n_out = pack_layer(layer), widths[i + 1]
        if i + 1 in fused:
            tables, n_out = tables | pack_layer(layers[i + 1]), widths[i + 2]
        symbol, kind = f"{prefix}_layer{len(steps) + 1}", type(layer).__name__
        tabled = c_tables(symbol, tables)
        steps.append(_Step(symbol, kind, layer, tabled, widths[i], n_out, reads, writes))
        sizes[writes] = max(n_out, sizes.get(writes, 0))
    del sizes["out"]
    n_curves = sum(isinstance(x, Curve) for x in network.inputs)
    coding = c_tables(f"{prefix}_input", pack_inputs(network.inputs))
    return _Plan(prefix, network, n_curves, coding, coded, steps, sizes)


def target_shifts(head: Quantities) -> list[tuple[float, float]]:
    """Each target is offset + scale · the C function's answer: (0, 1) if float32 can hold it."""
    return [
        (0.0, 1.0)
        if abs(offset) < 1e30 and (not scale or max(abs(offset) / 2048, 1e-20) < abs(scale) < 1e30)
        else (offset, 1.0 if 1e-20 < abs(scale) < 1e30 else scale or 1.0)
        for offset, scale in zip(head.offsets, head.scales, strict=True)
    ]


def to_c(model: Model, name: str = "model") -> Export:
    """`NAME.h` and `NAME.c`: C99 with float arithmetic, which takes raw values."""
    name, head = export_name(name), model.head
    plan = _plan(name, model.network)
    guard = _plan(f"{name}_familiarity", model.guard.familiarity) if model.guard else None
    ram = 4 * (sum(plan.buffers.values()) + head.width)
    figures = {"flash_bytes": model.size_bytes, "ram_bytes": ram}
    summary = [f"Flash: {model.size_bytes:,} bytes of tables, plus code."]
    if guard:
        figures["status_flash_bytes"] = extra = network_bytes(guard.network)
        summary[0] += f" {name}_status adds {extra:,} bytes of tables if you call it."
    summary.append(f"RAM: {ram:,} bytes of buffers on the stack; no heap and no globals.")
    notices = shift_notices(model, f"{name}.h")
    shifts = target_shifts(head) if isinstance(head, Quantities) else []
    if isinstance(head, Quantities):
        notices += [
            f"A float cannot resolve the target {quoted(target)}: it is {offset!r} + {scale!r} * "
            f"the answer. {name}.h has the constants."
            for target, (offset, scale) in zip(head.names, shifts, strict=True)
            if (offset, scale) != (0, 1)
        ]
    context = {
        "plan": plan,
        "guard": guard,
        "figures": figures,
        "summary": summary,
        "shifts": shifts,
    }
    files = {f"{name}.{end}": render(f"float.{end}", model, name, **context) for end in "hc"}
    return Export(Check("c", name, model, vectors(model)), files, figures, summary, notices)
