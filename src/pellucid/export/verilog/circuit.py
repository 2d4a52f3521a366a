"""An integer network as one circuit, whose multipliers serve every layer and the status in turn."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork, top
from pellucid.export.verilog import phases
from pellucid.export.verilog.phases import (
    CYCLES_A_RESULT,
    LIMB,
    CurvePhase,
    LayerPhase,
    Piece,
    Settings,
)
from pellucid.export.verilog.tables import Rom, RomField, Wire, block_rams, index_bits, literal

# The cycles of the templates' pipelines, their multipliers aside.
_TO_FIRST_CURVE, _TO_FIRST_SUM, _SCALING, _CHOOSING, _PRICING = 6, 16, 7, 6, 3
_SIGNED = ("centre", "kept", "bias", "shifted", "low", "high")


class Multiplier(NamedTuple):
    """Of unsigned numbers, a limb by a limb in each DSP block."""

    a_bits: int
    b_bits: int

    @property
    def limbs(self) -> tuple[list[int], list[int]]:
        """The widths of each operand's limbs, lowest first."""
        a, b = ([min(LIMB, bits - low) for low in range(0, bits, LIMB)] for bits in self)
        return a, b

    @property
    def dsp_blocks(self) -> int:
        a, b = self.limbs
        return len(a) * len(b)

    @property
    def cycles(self) -> int:
        return 2 + sum(len(limbs) > 1 for limbs in self.limbs)


class Circuit:
    """The phases of a row, numbered from 1, and the widths that serve them all.

    The memory of signals holds the row, and then two areas that the phases write by turns.
    """

    def __init__(self, integers: IntegerNetwork, parallel: int) -> None:
        self.integers, self.parallel = integers, parallel
        self.networks = {"The answer": integers.ending_in_sums()}
        if integers.guard:  # first, so that the answer's scores need not wait for it
            self.networks = {"The status": integers.guard.familiarity, **self.networks}
        self.all_units = [units for network in self.networks.values() for units in network.layers]
        self.factors = sorted({x for units in self.all_units for x in phases.factors_of(units)})
        self.squares = any(factor.squared for factor in self.factors)
        self.lanes = max(phases.lanes_for(units, parallel) for units in self.all_units)
        self.areas = [len(integers.scales), len(integers.scales) + self._area_size(0)]
        self.n_signals = self.areas[1] + self._area_size(1)
        self.phases: dict[int, CurvePhase | LayerPhase] = {}
        self.status_phase = 0  # whose results add up to the familiarity
        for title, network in self.networks.items():
            self.status_phase = len(self.phases)
            self._add_phases(title, network)
        self.curves = {i: x for i, x in self.phases.items() if isinstance(x, CurvePhase)}
        self.layers = {i: x for i, x in self.phases.items() if isinstance(x, LayerPhase)}
        self.searches, self.pieces = self._curve_tables()

    def _area_size(self, area: int) -> int:
        sizes = [0]
        for network in self.networks.values():
            widths = [len(x.gains) + phases.lanes_for(x, self.parallel) - 1 for x in network.layers]
            sizes += [len(network.inputs), *widths[:-1]][area::2]
        return max(sizes)

    def _add_phases(self, title: str, network: IntegerNetwork) -> None:
        def add(phase: CurvePhase | LayerPhase) -> None:
            self.phases[len(self.phases) + 1] = phase

        add(phases.input_curves(f"{title}: input coding", network, self.areas[0]))
        for i, (units, bounds) in enumerate(zip(network.layers, network.bounds(), strict=True)):
            last, writes = i + 1 == len(network.layers), self.areas[(i + 1) % 2]
            place = phases.Place(
                phase=len(self.phases) + 1,
                reads=self.areas[i % 2],
                writes=None if last else writes,
                groups=network.groups if last else (),
            )
            kind = "weighted sums" if units.centres is None else "squared distances"
            about = f"{title}: {kind}, {units.weights.shape[1]} in and {len(units.gains)} out"
            lanes = phases.lanes_for(units, self.parallel)
            add(phases.layer(about, units, bounds, place, lanes, self.factors))
            if units.lookup:
                add(phases.activation_curves(f"{title}: their activation", units, writes))

    def _curve_tables(self) -> tuple[Rom, Rom]:
        """Every search in its turn, and the pieces of each distinct curve."""
        firsts: dict[tuple[Piece, ...], int] = {}
        pieces: list[Piece] = []
        rows = []
        for phase in self.curves.values():
            for i, search in enumerate(phase.searches, 1):
                if search.pieces not in firsts:
                    firsts[search.pieces] = len(pieces)
                    pieces += search.pieces
                first, stride = firsts[search.pieces], 1 << (search.halvings - 1)
                last, ends = first + len(search.pieces) - 1, i == len(phase.searches)
                rows.append((search.source, first, last, stride, search.fill, ends))
        source, first, last, stride, fill, ends = np.array(rows).T
        beyond = max(0, int((first + 2 * stride).max()) - len(pieces))  # that a search may look at
        knot, value, slope = np.array(pieces + pieces[-1:] * beyond).T
        place = index_bits(len(knot))
        height = RomField.of(np.append(value, fill), signed=True).bits
        signal = max(height, self.integers.input_bits, *(x.shift for x in self.curves.values()))
        searches = {
            "source": RomField.of(source, index_bits(self.n_signals)),
            "first": RomField.of(first, place),
            "last": RomField.of(last, place),
            "stride": RomField.of(stride, place),
            "fill": RomField.of(fill, height, signed=True),
            "ends": RomField.of(ends),
        }
        shapes = {
            "knot": RomField.of(knot, signal, signed=True),
            "value": RomField.of(value, height, signed=True),
            "falls": RomField.of(slope < 0),
            "slope": RomField.of(np.abs(slope)),
        }
        return Rom("searches", searches, "load"), Rom("pieces", shapes)

    @property
    def signal_bits(self) -> int:
        """Of the memory. Its lowest number marks a gap."""
        return self.pieces.fields["knot"].bits

    @property
    def x_bits(self) -> int:
        """Of a signal that a layer reads."""
        widths = (min(LIMB, network.bits) for network in self.networks.values())
        return max(self.pieces.fields["value"].bits, *widths)

    @property
    def sum_bits(self) -> int:
        return max(LIMB, *(layer.sum_bits for layer in self.layers.values()))

    @property
    def value_bits(self) -> int:
        return max(self.bits("bias"), *(layer.value_bits for layer in self.layers.values()))

    @property
    def square(self) -> Multiplier:
        return Multiplier(min(LIMB, self.x_bits), min(LIMB, self.x_bits))

    def factor_wires(self) -> Iterator[Wire]:
        """What each of `factors` is in a lane. A weight's high half only meets short signals."""
        bits = self.square.a_bits
        for squared, shift in self.factors:
            if squared:
                yield Wire(f"square[{2 * bits - 1}:{shift}]", 2 * bits - shift)
            elif shift:
                yield Wire(f"{{late_gap[{bits - 1}:0], {shift}'d0}}", bits + shift)
            else:
                yield Wire("late_gap", self.x_bits)

    @property
    def weigh(self) -> Multiplier:
        return Multiplier(max(wire.bits for wire in self.factor_wires()), self.bits("weight"))

    @property
    def scale(self) -> Multiplier:
        return Multiplier(max(self.bits("kept"), self.signal_bits), self.bits("gain"))

    @cached_property
    def settings(self) -> dict[int, Settings]:
        """What each phase chooses for the shared parts. One that it leaves out does not matter."""
        found = {i: layer.settings for i, layer in self.layers.items()}
        height = self.pieces.fields["value"].bits
        for i, curves in self.curves.items():
            shift = curves.shift
            bias = f"{{late_height, 1'b1, {shift - 1}'d0}}"
            found[i] = {
                "stores": 1,
                "writes": curves.writes,
                "results": len(curves.searches) - 1,
                "gain": Wire("slope", self.pieces.fields["slope"].bits),
                "bias": Wire(bias, height + shift, f"late_height[{height - 1}]"),
                "shifted": Wire.signed("value", height + shift, shift),
                "low": -top(height),
                "high": top(height),
                "negates": 0,
                "opens": 0,
                "closes": 0,
            }
        return dict(sorted(found.items()))

    def bits(self, *kinds: str) -> int:
        """The width that holds these settings in every phase and lane."""
        widths = [1]
        for settings in self.settings.values():
            for key, value in settings.items():
                if (kind := key.rstrip("0123456789")) in kinds:
                    widths.append(
                        value.bits
                        if isinstance(value, Wire)
                        else value.bit_length() + (kind in _SIGNED)
                    )
        return max(widths)

    def select(self, key: str, bits: int) -> str:
        """A Verilog expression for the setting in the current phase."""
        users: dict[str, list[int]] = {}
        for i, settings in self.settings.items():
            if key in settings:
                value = settings[key]
                text = value.widened(bits) if isinstance(value, Wire) else literal(value, bits)
                users.setdefault(text, []).append(i)
        zero = literal(0, bits)
        if len(users) <= 1:
            return next(iter(users), zero)
        options = [f"({any_phase(own)} ? {x} : {zero})" for x, own in users.items() if x != zero]
        return "\n            | ".join(options)

    @property
    def tables(self) -> list[Rom]:
        return [table for layer in self.layers.values() for table in layer.tables]

    @property
    def dsp_blocks(self) -> int:
        return self.lanes * (self.squares + self.weigh.dsp_blocks) + self.scale.dsp_blocks

    @property
    def block_rams(self) -> int:
        tables = sum(table.block_rams for table in (*self.tables, self.searches, self.pieces))
        return tables + block_rams(self.n_signals, self.signal_bits)

    @property
    def priced_bits(self) -> int:
        """Of the margin's shortfall, whose price takes a cycle for each."""
        guard = self.integers.guard
        if not guard or not guard.margin_price:
            return 0
        return max(1, (guard.clear_margin >> guard.margin_drop).bit_length())

    @property
    def settling(self) -> int:
        """The cycles from the last result to the answer and its status."""
        return _CHOOSING + (_PRICING + self.priced_bits if self.priced_bits else 0)

    def cycles(self, n_answers: int) -> int:
        """From a row's first column to its last answer, if nothing waits."""
        cycles = len(self.integers.scales) + self.settling + n_answers
        cycles += len(self.phases) * (_SCALING + self.scale.cycles)
        for curves in self.curves.values():
            cycles += _TO_FIRST_CURVE + sum(2 * search.halvings + 2 for search in curves.searches)
        for layer in self.layers.values():
            leaving = CYCLES_A_RESULT * (layer.lanes - 1)
            cycles += _TO_FIRST_SUM + self.weigh.cycles + layer.n_links + leaving
        return cycles


def any_phase(numbers: Iterable[int]) -> str:
    return " || ".join(f"phase[{i}]" for i in numbers)
