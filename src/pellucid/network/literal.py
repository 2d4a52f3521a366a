"""A prototype network in Dubrovin and Subbotin's own neurons, and their measures of transparency.

After the distances, every neuron has at most two inputs and weights of ±1.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Dense, Distance, GroupMinimum, Layer, Product

_MAX_WEIGHTS = 50_000_000  # in one layer's matrix

_Signals = list[list[int]]  # for each class, the units that it has yet to combine


def expand(network: Network) -> Network:
    """Replace the group minimum. The output is 1 for the winning class and 0 for the others."""
    *layers, last = network.layers
    if not isinstance(last, GroupMinimum):
        raise ValueError("Only a prototype network expands into min-of-two blocks.")
    sizes = list(last.sizes)
    while max(sizes) > 1:
        layers += _minimum_blocks(sizes)
        sizes = [(size + 1) // 2 for size in sizes]
    layers += _selection(len(sizes))
    return Network(network.n_columns, network.inputs, tuple(layers))


def _signals(sizes: Sequence[int]) -> _Signals:
    return [list(range(a, b)) for a, b in pairwise(accumulate(sizes, initial=0))]


def _twos(signals: _Signals) -> list[tuple[int, ...]]:
    return [tuple(own[i : i + 2]) for own in signals for i in range(0, len(own), 2)]


def _sums(units: Sequence[dict[int, int]], n_in: int) -> Dense:
    if len(units) * n_in > _MAX_WEIGHTS:
        raise ValueError("This network has too many clusters or classes to expand into neurons.")
    weights = np.zeros((len(units), n_in), np.float32)
    for row, unit in zip(weights, units, strict=True):
        row[list(unit)] = list(unit.values())
    return Dense(weights, np.zeros(len(units)))


def _comparisons(pairs: Sequence[tuple[int, ...]], n_in: int, passed: int) -> list[Layer]:
    """[a ≤ b] for each pair, then [b < a] for each, then the first `passed` inputs unchanged.

    One threshold is strict and the other is not, so a tie opens exactly one gate: the first.
    """
    units = [{a: -1, b: 1} for a, b in pairs] + [{a: 1, b: -1} for a, b in pairs]
    return [
        _sums(units + [{i: 1} for i in range(passed)], n_in),
        Activation("at_least_zero", span=(0, len(pairs))),
        Activation("above_zero", span=(len(pairs), 2 * len(pairs))),
    ]


def _minimum_blocks(sizes: Sequence[int]) -> list[Layer]:
    """One level of each class's balanced tree: thresholds, gates, sums."""
    n_in, twos = sum(sizes), _twos(_signals(sizes))
    pairs = [two for two in twos if len(two) == 2]
    gates: list[tuple[int, ...]] = [(2 * len(pairs) + i,) for i in range(n_in)]
    for p, (a, b) in enumerate(pairs):
        gates[a] += (p,)
        gates[b] += (len(pairs) + p,)
    sums = _sums([dict.fromkeys(two, 1) for two in twos], n_in)
    return [*_comparisons(pairs, n_in, n_in), Product(tuple(gates)), sums]


def _selection(n_classes: int) -> list[Layer]:
    """A class wins if it beats every other: thresholds on pairs, then a tree of products."""
    pairs = [(a, b) for a in range(n_classes) for b in range(a + 1, n_classes)]
    layers = _comparisons(pairs, n_classes, 0)
    signals: _Signals = [[] for _ in range(n_classes)]
    for p, (a, b) in enumerate(pairs):
        signals[a].append(p)
        signals[b].append(len(pairs) + p)
    while len(signals[0]) > 1:
        layers.append(Product(tuple(_twos(signals))))
        signals = _signals([(len(own) + 1) // 2 for own in signals])
    return layers


class Transparency(NamedTuple):
    neurons: int
    links: int
    largest_fan_in: int
    contrast_share: float  # of the links, those whose weight is a whole number


def transparency(network: Network) -> Transparency:
    """Count a network's neurons and links. A unit that only passes a signal on is a wire."""
    fan_ins: list[int] = []
    contrast = 0
    for layer in network.layers:
        match layer:
            case Dense(weights, bias):
                counts = np.count_nonzero(weights, axis=1)
                neurons = ~((counts == 1) & (weights.sum(1) == 1) & (bias == 0))
                linked = weights[neurons][weights[neurons] != 0]
                fan_ins += counts[neurons].tolist()
                contrast += int((linked == np.rint(linked)).sum())
            case Distance():
                linked = layer.centres[layer.strengths != 0]
                fan_ins += np.count_nonzero(layer.strengths, axis=1).tolist()
                contrast += int((linked == np.rint(linked)).sum())
            case Product() | GroupMinimum():
                sizes = layer.sizes if isinstance(layer, GroupMinimum) else map(len, layer.factors)
                combining = [size for size in sizes if size > 1]
                fan_ins += combining
                contrast += sum(combining)
    links = sum(fan_ins)
    return Transparency(len(fan_ins), links, max(fan_ins, default=0), contrast / max(links, 1))
