"""The phases that a row goes through, each as the tables and settings that the circuit reads.

A phase either follows curves (input coding, or an activation) or works out a layer's units. It
reads signals from the circuit's one memory, and writes its results there or passes them on.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import Bounds, IntegerNetwork, Units, follow, slopes
from pellucid.export.verilog.tables import Rom, RomField, Wire
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step
from pellucid.network.layers import Array

LIMB = 16  # the bits that a DSP block multiplies
CYCLES_A_RESULT = 2  # at the least, so that a comparison has a cycle to itself
_NEARLY_FULL = 0.8  # past this share of links, a layer walks them all and needs no table of sources

type Piece = tuple[int, int, int]  # of a curve: its knot, its value there, and its slope
type Settings = Mapping[str, Wire | int]


class Search(NamedTuple):
    """One signal to put through a curve."""

    source: int
    pieces: tuple[Piece, ...]
    fill: int = 0

    @property
    def halvings(self) -> int:
        return max(1, (len(self.pieces) - 1).bit_length())


class CurvePhase(NamedTuple):
    about: str
    searches: list[Search]
    shift: int
    writes: int  # the address of its first result


def input_curves(about: str, integers: IntegerNetwork, writes: int) -> CurvePhase:
    searches = [_search(coded, integers) for coded in integers.inputs]
    return CurvePhase(about, searches, integers.input_bits, writes)


def activation_curves(about: str, units: Units, address: int) -> CurvePhase:
    """It changes the layer's results in place."""
    assert units.lookup
    curve = units.lookup
    pieces = _sloping(curve.knots, curve.values, curve.bits)
    searches = [Search(address + k, pieces) for k in range(*curve.span)]
    return CurvePhase(about, searches, curve.bits, address + curve.span[0])


def _search(coded: Input, integers: IntegerNetwork) -> Search:
    """Flags, steps and lookups are curves of level pieces."""
    one = integers.one
    levels: list[tuple[float, float]]
    match coded:
        case Curve(column, knots, values, fill):
            return Search(column, _sloping(knots, values, integers.input_bits), int(fill))
        case Flag(_, code) if code == GAP:
            levels, fill = [(0, 0)], one
        case Flag(_, code):
            levels, fill = [(code - 1, 0), (code, one), (code + 1, 0)], 0
        case Step(_, limit, above, met):
            levels, fill = [(limit, one * (not above)), (limit + 1, one * above)], one * met
        case Lookup(_, values, fill):
            levels = list(enumerate([fill, *values, fill], -1))
    changes = [now for now, before in zip(levels[1:], levels, strict=False) if now[1] != before[1]]
    pieces = tuple((int(knot), int(value), 0) for knot, value in [levels[0], *changes])
    return Search(coded.column, pieces, int(fill))


def _sloping(knots: Sequence[float], values: Sequence[float], bits: int) -> tuple[Piece, ...]:
    """A piece too steep for the multiplier is short, so each of its integers gets a level one."""
    places, heights = np.array([knots, values], np.int64)
    steps = slopes(places, heights, bits)
    pieces: list[Piece] = []
    for i, (knot, value, slope) in enumerate(np.column_stack([places, heights, steps]).tolist()):
        if abs(slope) < 2 ** (2 * LIMB):
            pieces.append((knot, value, slope))
        else:
            each = np.arange(knot, places[i + 1])
            levels = follow(each, knots, values, bits).tolist()
            pieces += [(x, y, 0) for x, y in zip(each.tolist(), levels, strict=True)]
    return tuple(pieces)


class Factor(NamedTuple):
    """What a weight multiplies: a signal's gap from its centre, or the square of that gap."""

    squared: bool
    shift: int  # down for a square, and up for the high half of a wide weight


class LayerPhase(NamedTuple):
    """Works on `lanes` units at a time: a batch. Each cycle, they all read the same signal."""

    about: str
    tables: list[Rom]
    settings: Settings
    lanes: int
    n_links: int
    n_results: int  # with those of the spare lanes in its last batch
    sum_bits: int
    value_bits: int


class Place(NamedTuple):
    """Where a layer stands in the circuit."""

    phase: int
    reads: int  # the address of its first input
    writes: int | None  # a last layer passes its results on, and stores none
    groups: tuple[int, ...]  # of a last layer that ends in a group minimum


def factors_of(units: Units) -> list[Factor]:
    if units.centres is not None:
        return [Factor(True, units.trim)]
    wide = np.abs(units.weights).max() >= 2**LIMB
    return [Factor(False, 0), Factor(False, LIMB)] if wide else [Factor(False, 0)]


def lanes_for(units: Units, parallel: int) -> int:
    """No more than that many batches need."""
    n_batches = -(-len(units.gains) // parallel)
    return -(-len(units.gains) // n_batches)


def layer(
    about: str, units: Units, bounds: Bounds, place: Place, lanes: int, factors: list[Factor]
) -> LayerPhase:
    n_units, phase = len(units.gains), f"phase[{place.phase}]"
    name, padded = f"phase{place.phase}", np.arange(-(-n_units // lanes) * lanes)
    real, unit = padded < n_units, padded.clip(max=n_units - 1)
    links, period = _links(units, lanes, factors)
    repeated = {
        key: field._replace(values=field.values[:period])
        for key, field in links.items()
        if period and (field.values[period:] == field.values[:-period]).all()
    }
    starts = np.cumsum([0, *(place.groups or [1] * n_units)])
    passed_on = real & (place.writes is None)
    limits = {
        "low": RomField.of(units.lows[unit], signed=True),
        "high": RomField.of(units.highs[unit], signed=True),
        "opens": RomField.of(passed_on & np.isin(padded, starts)),
        "closes": RomField.of(passed_on & np.isin(padded + 1, starts)),
    }
    parts = (
        ("links", {key: links[key] for key in links if key not in repeated}, "walking"),
        ("inputs", repeated, "walking"),
        ("gains", {"gain": RomField.of(units.gains[unit])}, "next_gain"),
        (
            "biases",
            {"bias": RomField.of(units.biases[unit] + units.half, signed=True)},
            "next_bias",
        ),
        ("limits", limits, "next_limits"),
    )
    sum_bits = max(bounds.sum.bit_length() + 1, units.drop + 2)
    value_bits = max(bounds.value.bit_length() + 1, units.shift + 2)
    n_links = len(links["source"].values)
    settings: dict[str, Wire | int] = {
        "reads": place.reads,
        "stores": int(place.writes is not None),
        "writes": place.writes or 0,
        "negates": int(bool(place.groups)),
        "links": n_links - 1,
        "results": len(padded) - 1,
        "turns": sum(1 << CYCLES_A_RESULT * lane for lane in range(lanes)),
        "kept": Wire.signed("sums", sum_bits, units.drop),
        "shifted": Wire.signed("value", value_bits, units.shift),
    }
    tables = []
    for part, fields, step in parts:
        varying = {key: field for key, field in fields.items() if field.varying_bits}
        table = Rom(f"{name}_{part}", varying, f"{phase} && {step}")
        for key, field in fields.items():
            settings[key] = table.wire(key) if key in varying else int(field.values[0])
        tables += [table] if varying else []
    return LayerPhase(about, tables, settings, lanes, n_links, len(padded), sum_bits, value_bits)


def _links(units: Units, lanes: int, factors: list[Factor]) -> tuple[dict[str, RomField], int]:
    """Each link's fields, batch after batch, and the links in a batch if all have as many."""
    n_units, n_in = len(units.gains), units.weights.shape[1]
    weights = np.broadcast_to(units.weights, (n_units, n_in))
    centres = np.zeros_like(weights) if units.centres is None else units.centres
    own = factors_of(units)
    # A weight that is too wide for the multiplier takes two links, one for each half.
    halves = [np.abs(weights) >> (LIMB * i) & (2**LIMB - 1) for i in range(len(own))]
    sizes = _batched(np.hstack(halves), lanes)
    signs, centres = (_batched(np.tile(x, len(own)), lanes) for x in (weights < 0, centres))
    linked: Array = np.count_nonzero(sizes, axis=1) > 0
    if linked.mean() > _NEARLY_FULL:
        linked[:] = True
    chosen = [_at_least(np.flatnonzero(row), CYCLES_A_RESULT * lanes) for row in linked]
    counts = np.array([len(row) for row in chosen])
    batch, link = np.arange(len(chosen)).repeat(counts), np.concatenate(chosen)
    idle, link = link < 0, link.clip(0)
    fields = {
        "last": RomField.of(np.diff(batch, append=len(chosen))),
        "source": RomField.of(link % n_in),
        "factor": RomField.of(np.array([factors.index(factor) for factor in own])[link // n_in]),
    }
    for lane in range(lanes):
        fields[f"weight{lane}"] = RomField.of(np.where(idle, 0, sizes[batch, lane, link]))
        fields[f"minus{lane}"] = RomField.of(signs[batch, lane, link])
        fields[f"centre{lane}"] = RomField.of(centres[batch, lane, link], signed=True)
    return fields, int(counts[0]) if (counts == counts[0]).all() else 0


def _at_least(links: Array, count: int) -> Array:
    """Idle links, marked -1, give the batch before this one the time to leave its lanes."""
    return np.pad(links, (0, max(0, count - len(links))), constant_values=-1)


def _batched(per_unit: Array, lanes: int) -> Array:
    """(batches, lanes, links). Spare lanes repeat the last unit."""
    spare = per_unit[-1:].repeat(-len(per_unit) % lanes, 0)
    return np.concatenate([per_unit, spare]).reshape(-1, lanes, per_unit.shape[1])
