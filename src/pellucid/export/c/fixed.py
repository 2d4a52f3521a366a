"""The integer C export: the reference's numbers in narrow tables, and a function a layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pellucid.export import probes
from pellucid.export.bundle import Check, Export, shift_notices
from pellucid.export.c import loops
from pellucid.export.c.arduino import as_library
from pellucid.export.c.cards import CCard, integer_cards
from pellucid.export.c.ordering import ordered_integers
from pellucid.export.c.status import integer_rule
from pellucid.export.c.tables import CTable, c_tables, flash_bytes
from pellucid.export.integer.agreement import accepted
from pellucid.export.integer.cards import WholeCards
from pellucid.export.integer.quantiser import quantise
from pellucid.export.integer.reference import (
    HALVINGS,
    ActivationCurve,
    Bounds,
    IntegerNetwork,
    Units,
    slopes,
)
from pellucid.export.integer.scaling import published
from pellucid.export.names import export_name
from pellucid.export.render import c_float, render, render_c
from pellucid.export.signals.c import taking_samples
from pellucid.network.coding import Curve
from pellucid.network.layers import Array
from pellucid.network.model import Model, as_model
from pellucid.network.packed import Table, Tables, pack_inputs, pack_links

_WRITTEN_OUT = 22  # links, of about 11 bytes each on a Cortex-M4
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


def _pack_slopes(curves: Sequence[Curve | ActivationCurve], bits: int) -> Tables:
    """Their sizes, which save a division. There is no table if one needs more than 32 bits."""
    each = [slopes(np.array(x.knots, np.int64), np.array(x.values, np.int64), bits) for x in curves]
    sizes = np.abs(np.concatenate([*each, np.empty(0, np.int64)]))
    return {"slopes": _whole(sizes)} if sizes.max(initial=0) < 2**32 else {}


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
    return tables


def _pack_curve(curve: ActivationCurve) -> Tables:
    tables = {"knots": _whole(curve.knots), "values": _whole(curve.values)}
    return tables | _pack_slopes([curve], curve.bits)


def _shape(curve: ActivationCurve | None) -> object:
    return curve and (curve.knots, curve.values, curve.bits)


class _Step(NamedTuple):
    """One C function. The last layer takes in the group minimum, which saves a buffer."""

    symbol: str
    units: Units
    bounds: Bounds
    tables: dict[str, CTable]
    links: loops.LinkLoop
    pruned: bool  # whether a unit gives up once it cannot be the least
    curve: str  # the symbol of the layer that holds its activation's tables
    reads: str
    writes: str

    @property
    def coarse(self) -> int:
        """The bits to drop from a unit's value, so that the test for giving up fits in 32."""
        return max(0, self.bounds.value.bit_length() - 30)


class _Plan(NamedTuple):
    prefix: str
    integers: IntegerNetwork
    coding: loops.Coding
    steps: list[_Step]
    buffers: dict[str, int]
    cards: list[CCard]  # a scorecard's, which take the place of all the above

    @property
    def pruned(self) -> bool:
        return bool(self.steps) and self.steps[-1].pruned

    @property
    def flash_bytes(self) -> int:
        return flash_bytes(self.coding.tables, *(step.tables for step in self.steps))

    @property
    def spare_bytes(self) -> int:
        """The slopes that one division of 32 bits can take the place of."""
        curves = [(self.integers.input_bits, self.coding.tables)]
        curves += [(x.units.lookup.bits, x.tables) for x in self.steps if x.units.lookup]
        spare = [own["slopes"] for bits, own in curves if bits == 16 and "slopes" in own]
        return sum(slopes.table.stored.nbytes for slopes in spare)


def _can_give_up(units: Units) -> bool:
    """A distance only grows, so a unit that is behind stays so if all are finished alike."""
    alike = not (units.lookup or np.ptp(units.lows) or np.ptp(units.highs))
    return units.centres is not None and alike and units.gains.min() >= 0


def _plan(prefix: str, integers: IntegerNetwork) -> _Plan:
    layers = integers.layers
    arrays = [*("ab"[i % 2] for i in range(len(layers))), "out"]
    symbols, bounds = [f"{prefix}_layer{i + 1}" for i in range(len(layers))], integers.bounds()
    layouts = []
    curves: dict[object, str] = {}  # layers with the same activation share the first one's
    for symbol, units, own in zip(symbols, layers, bounds, strict=True):
        packed = _pack_units(units, own)
        if units.lookup and curves.setdefault(_shape(units.lookup), symbol) == symbol:
            packed |= _pack_curve(units.lookup)
        if integers.groups and units is layers[-1]:
            packed["sizes"] = _whole(integers.groups)
        pruned, n_in = "sizes" in packed and _can_give_up(units), units.weights.shape[1]
        layouts.append(loops.LayerShape(c_tables(symbol, packed), n_in, len(units.gains), pruned))
    steps: list[_Step] = []
    buffers: dict[str, int] = {}
    for i, links in enumerate(loops.unroll(layouts, _WRITTEN_OUT)):
        (tables, n_in, _, pruned), (reads, writes) = layouts[i], arrays[i : i + 2]
        units, curve = layers[i], curves.get(_shape(layers[i].lookup), "")
        steps.append(
            _Step(symbols[i], units, bounds[i], tables, links, pruned, curve, reads, writes)
        )
        buffers[reads] = max(n_in, buffers.get(reads, 0))
    curved = [coded for coded in integers.inputs if isinstance(coded, Curve)]
    inputs = pack_inputs(integers.inputs, _whole) | _pack_slopes(curved, integers.input_bits)
    coding = loops.coding(prefix, integers.inputs, inputs, _markers(integers))
    return _Plan(prefix, integers, coding, steps, buffers, [])


def _markers(integers: IntegerNetwork) -> dict[int, tuple[str, ...]]:
    found: dict[int, tuple[str, ...]] = {}
    for column, marker in integers.markers:
        found[column] = (*found.get(column, ()), str(marker))
    return found


def table_bytes(integers: IntegerNetwork) -> int:
    """The constant data that an answer needs on a chip that cannot divide."""
    return _plan("model", integers).flash_bytes


def encoder_scales(model: Model, integers: IntegerNetwork) -> Array:
    """What takes `Model.values` to the floats of `NAME_encode`, whose caller scales a shift."""
    return np.where([column.shifted for column in model.columns], integers.scales, 1)


def to_c_int(
    model: object, name: str = "model", bits: int = 16, X: object = None, arduino: bool = False
) -> Export:
    """Export to C99 with integers only, for chips without an FPU.

    Parameters
    ----------
    model : Model or fitted estimator
    name : str
        Names the files, `NAME.h` and `NAME.c`, and starts each symbol.
    bits : {16, 8}
        The width of weights and signals.
    X : table, optional
        The rows on which to measure the agreement with the float model; synthetic ones by default.
    arduino : bool
        Lay the files out as an Arduino library, with an example sketch.

    Raises
    ------
    ValueError
        If the agreement is poor.

    Examples
    --------
    >>> made = pellucid.export.to_c_int(pellucid.load("pump.json"), "pump", bits=8)
    >>> made.figures["agreement"] > 0.95
    True
    """
    model, name = as_model(model), export_name(name)
    integers = quantise(model, bits)
    agreement, plan = accepted(model, integers, X), _plan(name, ordered_integers(model, integers))
    flash = plan.flash_bytes
    summary = [f"Flash: {flash:,} bytes of tables, plus code."]
    if plan.spare_bytes:
        summary[0] += f" A chip that can divide leaves {plan.spare_bytes:,} of them out."
    if WholeCards.suits(model) and integers.bits == 32:
        cards = integer_cards(model, name, _markers(integers), integers)
        plan = plan._replace(steps=[], buffers={}, cards=cards)
        summary = ["Flash: code alone, with a comparison or a product for each line."]
    ram = integers.bits // 8 * sum(plan.buffers.values()) + 4 * model.head.width
    figures: dict[str, float] = {"flash_bytes": flash, "ram_bytes": ram, **agreement.figures}
    guard = _plan(f"{name}_familiarity", integers.guard.familiarity) if integers.guard else None
    if guard:
        figures["status_flash_bytes"] = guard.flash_bytes
        summary[0] += f" {name}_status adds {guard.flash_bytes:,} bytes of tables if you call it."
    width = "in integers" if plan.cards else f"of {integers.bits} bits"
    summary += [
        f"RAM: {ram:,} bytes of buffers on the stack; no heap and no globals.",
        f"Agreement: export {integers.id}, {width}, gives {agreement.words}.",
    ]
    rows, scales = integers.integers(probes.self_test_rows(model)), encoder_scales(model, integers)
    known = {"rows": _whole(rows), "scores": _whole(integers.outputs(rows))}
    context = {
        "export_id": integers.id,
        "integers": integers,
        "published": published(model, integers),
        "raw_markers": [
            [c_float(marker) for marker in (probes.markers(column) * scale).clip(-3e38, 3e38)]
            for column, scale in zip(model.columns, scales, strict=True)
        ],
        "plan": plan,
        "guard": guard,
        "status": integer_rule(model, integers, plan, guard),
        "halvings": CTable(f"{name}_halvings", Table(np.array(HALVINGS, np.uint16), 1)),
        "known": c_tables(f"{name}_test", known),
        "n_known": len(rows),
        "figures": figures,
        "summary": summary,
    }
    files = {
        f"{name}.h": render("integer.h", model, name, **context),
        f"{name}.c": render_c("integer.c", model, name, **context),
    }
    check = Check("c-int", name, model, probes.vectors(model, integers.winners), integers)
    made = Export(check, files, figures, summary, shift_notices(model, f"{name}.h"))
    if model.signals:
        return taking_samples(made, model.signals, arduino, X)
    return as_library(made) if arduino else made
