"""Reading new rows for a network that has already learnt, and making room for what is new."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from pellucid.learn.data import Data
from pellucid.learn.inputs import Inputs
from pellucid.learn.perceptron.state import Perceptron
from pellucid.network.coding import Column
from pellucid.network.layers import Array

_KEPT = 1000  # rows that a stream remembers
_REACH = 4.0  # the most that a curve rises by when it is drawn out to meet new rows


def merged_columns(old: tuple[Column, ...], new: tuple[Column, ...]) -> tuple[Column, ...]:
    """The old columns, with any further categories placed after their own."""
    found = {column.name: column.categories for column in new}
    return tuple(
        structs.replace(c, categories=tuple(dict.fromkeys(c.categories + found.get(c.name, ()))))
        if c.kind == "category"
        else c
        for c in old
    )


def remembered(earlier: Data | None, seen: int, data: Data, rng: np.random.Generator) -> Data:
    """An even sample of a stream: of the `seen` rows that `earlier` stands for, and of `data`."""
    if earlier is not None:
        shares = np.repeat([seen / len(earlier), 1.0], [len(earlier), len(data)])
        data = replace(
            data,
            values=np.concatenate([earlier.values, data.values]),
            target=np.concatenate([earlier.target, data.target]),
            weights=np.concatenate([earlier.weights, data.weights]),
        )
    else:
        shares = np.ones(len(data))
    if len(data) <= _KEPT:
        return data
    return data.take(np.flatnonzero(rng.random(len(data)) < _KEPT / shares.sum() * shares))


def is_young(seen: int) -> bool:
    """Whether a stream is still too short for its inputs' scaling to be settled."""
    return seen < _KEPT


def recoded(net: Perceptron, inputs: Inputs, first_rises: Array) -> Perceptron:
    """The network on other inputs. Those that it had keep their weights; the rest start at zero."""
    old = {key: j for j, key in enumerate(_keys(net.inputs))}
    places = np.array([*(old.get(key, -1) for key in _keys(inputs)), len(old)])
    same = list(old) == _keys(inputs) and np.array_equal(inputs.starts, net.inputs.starts)
    net = replace(net, inputs=inputs, first_rises=first_rises)
    if same:
        return net
    first = net.weights[0][places] * (places >= 0)[:, None]
    fixed = net.fixed and (net.fixed[0][places] & (places >= 0)[:, None], *net.fixed[1:])
    return net.rewired([first, *net.weights[1:]], fixed)


def extended(net: Perceptron, planned: Inputs) -> Perceptron:
    """Draw the curves out over the `planned` range, and add the planned inputs that it lacks.

    Its answers within the old range stay as they were.
    """
    old, theirs = net.inputs, {key: j for j, key in enumerate(_keys(planned))}
    knots, rises, means = old.knots.copy(), old.rises.copy(), old.means.copy()
    fills = old.fills.copy()
    for j, key in enumerate(_keys(old)):
        if (k := theirs.pop(key, None)) is None or not old.counts[j]:
            continue
        low, high = planned.knots[[planned.starts[k] + k, planned.starts[k + 1] + k]]
        a, b = int(old.starts[j]), int(old.starts[j + 1]) - 1
        if low < knots[a + j]:
            gain = _gain(knots[a + j + 1] - low, knots[a + j + 1] - knots[a + j], rises[a])
            knots[a + j], rises[a], means[a] = low, rises[a] * gain, 1 - (1 - means[a]) / gain
            fills[j] += max(1 - fills[j], 0) * (1 - 1 / gain)
        if high > knots[b + j + 1]:
            gain = _gain(high - knots[b + j], knots[b + j + 1] - knots[b + j], rises[b])
            knots[b + j + 1], rises[b], means[b] = high, rises[b] * gain, means[b] / gain
            fills[j] -= max(fills[j] - (b - a), 0) * (1 - 1 / gain)
    added = np.isin(np.arange(len(planned)), list(theirs.values()))
    segments = added[planned.owners]
    inputs = Inputs(
        old.n_columns,
        np.append(old.source, planned.source[added]),
        np.append(old.codes, planned.codes[added]),
        np.cumsum([0, *old.counts, *planned.counts[added]]).astype(np.uint32),
        np.append(knots, planned.knots[np.repeat(added, planned.counts + 1)]),
        np.append(fills, planned.fills[added]),
        np.append(means, planned.means[segments]),
        np.append(rises, planned.rises[segments]),
    )
    first_rises = np.append(net.first_rises + rises - old.rises, planned.rises[segments])
    return recoded(net, inputs, first_rises)


def _gain(run: float, before: float, rise: float) -> float:
    return min(float(run) / float(before), 1 + _REACH / max(float(rise), 1e-6))


def _keys(inputs: Inputs) -> list[tuple[int, float]]:
    codes = np.nan_to_num(inputs.codes, nan=-2)
    return list(zip(inputs.source.tolist(), codes.tolist(), strict=True))
