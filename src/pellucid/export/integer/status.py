"""The status and the confidence in whole numbers."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pellucid.export.integer.layers import Quantiser
from pellucid.export.integer.reference import Confidence, IntegerGuard, IntegerNetwork, top
from pellucid.export.integer.scaling import ColumnScaling
from pellucid.network.coding import Curve, Input, Lookup
from pellucid.network.graph import Network
from pellucid.network.guard import Guard
from pellucid.network.heads import Classes
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum

_PAST_THE_LIMIT = 1.1  # a signal saturates this far out, in multiples of what crosses the limit
_STEPS_A_NAT = 16 / math.log(2)
_WEIGHTLESS = 256  # steps behind, at which a class's weight is 0


class Familiarity(NamedTuple):
    """A guard's network in the shape that integers take: a row is familiar if the outputs add up
    to `least` or more."""

    network: Network
    least: float
    source: Guard
    spans: list[Array]

    @classmethod
    def of(cls, guard: Guard) -> Familiarity:
        """Signals are cut off where they alone make a row unfamiliar, which changes no status."""
        network, least = guard.familiarity, guard.least_familiarity
        match network.layers:
            case (*mix, Distance() as clusters, GroupMinimum() as minimum):
                pass
            case (
                *mix,
                Distance() as clusters,
                GroupMinimum() as minimum,
                Dense(weights, bias),
            ) if weights.min() > 0:
                factors, least = weights[0, minimum.groups], least - float(bias[0])
                clusters = replace(
                    clusters, scales=clusters.scales * factors, offsets=clusters.offsets * factors
                )
            case _:
                raise ValueError("An integer export cannot hold this status; export to c or onnx.")
        if [type(layer) for layer in mix] not in ([], [Dense]):
            raise ValueError("An integer export cannot hold this status; export to c or onnx.")
        span = _deciding_span(clusters, minimum, -least)
        within = map(_kept_within, network.inputs, *span, strict=True)
        inputs = network.inputs if mix else tuple(within)
        network = Network(network.n_columns, inputs, (*mix, clusters, minimum))
        return cls(network, least, guard, [span] if mix else [])

    def guard(self, scaling: ColumnScaling, answer: IntegerNetwork) -> IntegerGuard:
        source, bits = self.source, 31 - (self.network.widths[-1] - 1).bit_length()
        most_penalty = source.margin_price * source.clear_margin if answer.confidence else 0
        integers = Quantiser(16, False, bits).network(self.network, scaling, self.spans)
        if (excess := int(most_penalty / integers.output_step).bit_length() - 29) > 0:
            integers = Quantiser(16, False, bits - excess).network(
                self.network, scaling, self.spans
            )
        least = np.clip(math.ceil(self.least / integers.output_step), -top(32), top(32))
        guard = IntegerGuard(integers, int(least), 0)
        if answer.confidence is None:  # a quantity has no margin
            return guard
        unsure, clear = (
            min(max(math.ceil(margin / answer.output_step), 0), top(32))
            for margin in (source.least_margin, source.clear_margin)
        )
        if most_penalty <= 0:
            return replace(guard, least_margin=unsure)
        # The shortfall and its price share the penalty's bits.
        kept = int(most_penalty / integers.output_step).bit_length() // 2
        drop = max(0, clear.bit_length() - max(1, kept))
        price = round(source.margin_price * answer.output_step * 2**drop / integers.output_step)
        return IntegerGuard(integers, int(least), unsure, clear, drop, price)


def _deciding_span(clusters: Distance, minimum: GroupMinimum, limit: float) -> Array:
    """The (lows, highs) past which one input takes each cluster that reads it over the limit."""
    offsets, strengths = clusters.offsets.astype(float), clusters.strengths.astype(float)
    floors = np.array([offsets[minimum.groups == g].min() for g in range(len(minimum.sizes))])
    room = limit - offsets - (floors.sum() - floors[minimum.groups])
    linked = strengths > 0
    radii = _PAST_THE_LIMIT * np.sqrt(room.clip(1e-6)[:, None] / np.where(linked, strengths, 1))
    lows = np.where(linked, clusters.centres - radii, np.inf).min(0)
    highs = np.where(linked, clusters.centres + radii, -np.inf).max(0)
    return np.where(linked.any(0), [lows, highs], [[-1], [1]])


def _kept_within(coded: Input, low: float, high: float) -> Input:
    if isinstance(coded, Lookup):
        values = np.clip([*coded.values, coded.fill], low, high).tolist()
        return Lookup(coded.column, tuple(values[:-1]), values[-1])
    if not isinstance(coded, Curve):
        return coded
    first, last = coded.invert(np.array([low, high]))
    knots = np.unique(np.clip(coded.knots, first, last).astype(np.float32))
    if len(knots) < 2:
        knots = np.array(coded.knots)
    values = np.interp(knots, coded.knots, coded.values).clip(low, high)
    return Curve(coded.column, tuple(knots), tuple(values), min(max(coded.fill, low), high))


def confidence(head: Classes, output_step: float) -> Confidence:
    corrections = np.array(head.correction or [0.0]) * _STEPS_A_NAT
    handicaps = np.rint(corrections.max() - corrections).clip(0, 16 * _WEIGHTLESS).astype(int)
    most = _WEIGHTLESS + int(handicaps.max())
    rate = min(head.sharpness * output_step * _STEPS_A_NAT, most)  # steps for each unit of score
    reach = min(math.ceil(most / rate), top(32))
    drop = max(0, reach.bit_length() - 15)
    gain = round(rate * 2 ** (drop + 16))
    return Confidence(reach, drop, gain, tuple(handicaps.tolist()) if handicaps.any() else ())
