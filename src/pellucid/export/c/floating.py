"""The float C export: `network.packed`'s tables, and one function a layer."""

from typing import Any, NamedTuple

import numpy as np

from pellucid.export import probes
from pellucid.export.bundle import Check, Export, shift_notices
from pellucid.export.c import loops
from pellucid.export.c.arduino import as_library
from pellucid.export.c.cards import CCard, float_cards
from pellucid.export.c.ordering import ordered
from pellucid.export.c.status import float_rule
from pellucid.export.c.tables import CTable, c_tables
from pellucid.export.integer.cards import WholeCards
from pellucid.export.names import export_name, quoted
from pellucid.export.render import c_float, render, render_c
from pellucid.export.signals.c import taking_samples
from pellucid.export.verify.rounding import margins
from pellucid.network.graph import Network
from pellucid.network.heads import Quantities
from pellucid.network.layers import Activation, Array, Dense, Distance, GroupMinimum, Layer
from pellucid.network.model import Model, as_model
from pellucid.network.packed import Table, network_bytes, pack_inputs, pack_layer

_WRITTEN_OUT = 14  # links, of about 20 bytes each on a Cortex-M4
_SAVED_BY_EXP = 27  # links that fit where the C library's larger `expf` would have been
_EXPONENTIAL = ("sigmoid", "tanh", "gaussian")
_FOLDED = 2.0**-24, 2.0**24  # a table's step is folded into its inputs only within these


class _Step(NamedTuple):
    """One C function: a layer, and what follows it if that can be done in the same loop.

    Its arrays hold the signals divided by `unit_in` and `unit_out`, which saves a product a link.
    """

    symbol: str
    kind: str
    layer: Layer
    activation: Activation | None
    links: loops.LinkLoop
    tables: dict[str, CTable]
    n_out: int
    reads: str
    writes: str
    unit_in: float
    unit_out: float


class _Plan(NamedTuple):
    prefix: str
    coding: loops.Coding
    coded: str  # the array that takes the coded inputs
    unit: float  # of the coded inputs
    steps: list[_Step]
    buffers: dict[str, int]
    cards: list[CCard]  # a scorecard's, which take the place of all the above

    @property
    def pruned(self) -> bool:
        """Whether the last step can give up on clusters of any class that have lost."""
        return bool(self.steps) and {"centres", "sizes"} <= self.steps[-1].tables.keys()


def _fused(layers: tuple[Layer, ...]) -> list[list[int]]:
    """The layers of each step."""
    steps: list[list[int]] = []
    for i, layer in enumerate(layers):
        before = layers[i - 1] if i else None
        whole = isinstance(layer, Activation) and not layer.span
        if (whole and isinstance(before, Dense | Distance)) or (
            isinstance(layer, GroupMinimum) and isinstance(before, Distance)
        ):
            steps[-1].append(i)
        else:
            steps.append([i])
    return steps


def _unit(writer: Layer | Table, reader: Layer | None) -> float:
    """The unit in which signals pass between a layer, or the curves' values, and the next."""
    table = None
    if isinstance(reader, Distance) and isinstance(writer, Dense | Table):
        table = pack_layer(reader)["centres"]
    elif isinstance(reader, Dense) and isinstance(writer, Table):
        table = writer
    return table.step if table and table.stored.size and _FOLDED[0] < table.step < _FOLDED[1] else 1


def _plan(prefix: str, network: Network, model: Model) -> _Plan:
    """Signals pass between two buffers, and the last step that moves them writes to `out`."""
    layers, widths, fused = network.layers, network.widths, _fused(network.layers)
    moves = sum(not isinstance(layers[own[0]], Activation) for own in fused)
    arrays = iter([*("ab"[i % 2] for i in range(moves)), "out"])
    coded = writes = next(arrays)
    sizes, inputs, readers = {coded: widths[0]}, pack_inputs(network.inputs), (*layers, None)
    units = [_unit(inputs["values"], readers[0])]
    symbols, layouts = [f"{prefix}_layer{i + 1}" for i in range(len(fused))], []
    for symbol, own in zip(symbols, fused, strict=True):
        tables = c_tables(symbol, pack_layer(layers[own[0]]) | pack_layer(layers[own[-1]]))
        pruned = "centres" in tables and "sizes" in tables
        layouts.append(loops.LayerShape(tables, widths[own[0]], widths[own[0] + 1], pruned))
    smooth = any(isinstance(x, Activation) and x.kind in _EXPONENTIAL for x in layers)
    unrolled = loops.unroll(layouts, _WRITTEN_OUT + (_SAVED_BY_EXP if smooth else 0))
    steps = []
    for symbol, own, (tables, *_), links in zip(symbols, fused, layouts, unrolled, strict=True):
        layer, last = layers[own[0]], layers[own[-1]]
        kind = type(layer).__name__
        reads, writes = writes, writes if isinstance(layer, Activation) else next(arrays)
        units.append(_unit(last, readers[own[-1] + 1]))
        activation, n_out = last if isinstance(last, Activation) else None, widths[own[-1] + 1]
        steps.append(
            _Step(symbol, kind, layer, activation, links, tables, n_out, reads, writes, *units[-2:])
        )
        sizes[writes] = max(n_out, sizes.get(writes, 0))
    del sizes["out"]
    markers = {j: tuple(map(c_float, probes.markers(c))) for j, c in enumerate(model.columns)}
    coding = loops.coding(prefix, network.inputs, inputs, markers)
    if network is model.network and WholeCards.suits(model):
        return _Plan(prefix, coding, coded, 1, [], {}, float_cards(model, prefix, markers))
    return _Plan(prefix, coding, coded, units[0], steps, sizes, [])


class TargetUnits(NamedTuple):
    """A target is offset + scale · the C function's answer: (0, 1) if float32 can hold it.

    That answer is start + slope · the network's output, or `least` if that is more.
    """

    offset: float
    scale: float
    start: float
    slope: float
    least: float

    @property
    def shifted(self) -> bool:
        return (self.offset, self.scale) != (0, 1)


def target_units(head: Quantities) -> list[TargetUnits]:
    found = []
    for k, (mean, spread) in enumerate(zip(head.offsets, head.scales, strict=True)):
        resolved = not spread or max(abs(mean) / 2048, 1e-20) < abs(spread) < 1e30
        offset, scale = 0.0, 1.0
        if abs(mean) >= 1e30 or not resolved:
            offset, scale = mean, 1.0 if 1e-20 < abs(spread) < 1e30 else abs(spread) or 1.0
        least = max(0 - offset / scale, -3e38) if k in head.never_negative else -np.inf
        found.append(TargetUnits(offset, scale, (mean - offset) / scale, spread / scale, least))
    return found


def _floats(values: Array) -> Table:
    return Table(np.asarray(values, np.float32).ravel())


def _intervals(name: str, model: Model, targets: list[TargetUnits]) -> dict[str, Any] | None:
    if not isinstance(model.head, Quantities) or not (intervals := model.head.intervals):
        return None
    multiples = np.array(intervals.multiples) / [[target.scale] for target in targets]
    tables = {"levels": _floats(np.array(intervals.levels)), "multiples": _floats(multiples)}
    return {
        "plan": _plan(f"{name}_spread", intervals.spread, model),
        "tables": c_tables(f"{name}_interval", tables),
    }


def _known_answers(name: str, model: Model) -> dict[str, CTable]:
    """For the self-test: rows, and the range in which rounding leaves each of their scores."""
    rows = probes.self_test_rows(model)
    scores, slack = model.network.outputs(rows), margins(model.network, rows)
    slack += np.spacing(np.abs(scores).astype(np.float32))
    tables = {"rows": rows, "lows": scores - slack, "highs": scores + slack}
    return c_tables(f"{name}_test", {key: _floats(cells) for key, cells in tables.items()})


def to_c(model: object, name: str = "model", arduino: bool = False) -> Export:
    """Export to C99 with float arithmetic, which takes raw values.

    Parameters
    ----------
    model : Model or fitted estimator
    name : str
        Names the files, `NAME.h` and `NAME.c`, and starts each symbol.
    arduino : bool
        Lay the files out as an Arduino library, with an example sketch.

    Examples
    --------
    >>> made = pellucid.export.to_c(pellucid.load("pump.json"), "pump")
    >>> [path.name for path in made.write("firmware")]
    ['pump.h', 'pump.c', 'pump.c.check.json']
    """
    model, name = as_model(model), export_name(name)
    head, plan = model.head, _plan(name, ordered(model), model)
    guard = _plan(f"{name}_familiarity", model.guard.familiarity, model) if model.guard else None
    ram = 4 * (sum(plan.buffers.values()) + head.width)
    figures = {"flash_bytes": model.size_bytes, "ram_bytes": ram}
    summary = [f"Flash: {model.size_bytes:,} bytes of tables, plus code."]
    if plan.cards:
        summary = ["Flash: code alone, with a comparison or a product for each line."]
    if model.guard:
        figures["status_flash_bytes"] = extra = network_bytes(model.guard.familiarity)
        summary[0] += f" {name}_status adds {extra:,} bytes of tables if you call it."
    summary.append(f"RAM: {ram:,} bytes of buffers on the stack; no heap and no globals.")
    summary.append("Agreement: the model's own numbers, so only float32 rounding differs.")
    notices = shift_notices(model, f"{name}.h")
    targets = target_units(head) if isinstance(head, Quantities) else []
    notices += [
        f"A float cannot resolve the target {quoted(head.names[k])}: it is {target.offset!r} + "
        f"{target.scale!r} * the answer. {name}.h has the constants."
        for k, target in enumerate(targets)
        if target.shifted
    ]
    context = {
        "export_id": model.hash,
        "plan": plan,
        "guard": guard,
        "status": float_rule(model, plan, guard),
        "intervals": _intervals(name, model, targets),
        "known": _known_answers(name, model),
        "figures": figures,
        "summary": summary,
        "targets": targets,
    }
    files = {
        f"{name}.h": render("float.h", model, name, **context),
        f"{name}.c": render_c("float.c", model, name, **context),
    }
    made = Export(Check("c", name, model, probes.vectors(model)), files, figures, summary, notices)
    if model.signals:
        return taking_samples(made, model.signals, arduino)
    return as_library(made) if arduino else made
