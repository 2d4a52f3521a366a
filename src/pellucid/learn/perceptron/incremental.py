"""Reading new rows for a network that has already learnt, and making room for what is new."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from msgspec import structs

from pellucid.learn.data import Data
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.learn.perceptron.state import Perceptron, Settings, planned_inputs
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.schema.cells import Cells
from pellucid.network.schema.column import Column
from pellucid.network.schema.infer import category_counts, named_categories, read_quantities
from pellucid.tables.spelling import folded

_KEPT = 2000  # rows that are remembered
_SETTLED = 1000  # rows after which the scaling of a stream is settled
_REACH = 4.0  # the most that a curve rises by when it is drawn out to meet new rows

CategoryCounts = dict[int, Counter[str]]  # by column


class ReplayBuffer(NamedTuple):
    """A sample of the rows that have been learnt from. Its weights add up to their number."""

    rows: Data
    seen: int
    unsettled: bool = False  # a stream that is still too short for its scaling to be settled

    @classmethod
    def of(cls, data: Data, seen: int, unsettled: bool = False) -> ReplayBuffer:
        rows = data.sample(_KEPT, np.random.default_rng(seen))
        weights = rows.weights * np.float32(seen / rows.weights.sum())
        return cls(replace(rows, weights=weights), seen, unsettled and seen < _SETTLED)

    def followed_by(self, data: Data) -> Data:
        """These rows and then `data`, under its columns and its head."""
        return replace(
            data,
            values=np.concatenate([self.rows.values, data.values]),
            target=np.concatenate([with_head(self.rows, data.head).target, data.target]),
            weights=np.concatenate([self.rows.weights, data.weights]),
        )

    def extended(self, data: Data) -> ReplayBuffer:
        return ReplayBuffer.of(self.followed_by(data), self.seen + len(data), self.unsettled)

    def without(self, data: Data) -> ReplayBuffer:
        """Leave out the rows that `data` brings again."""
        again = set(map(bytes, data.values))
        kept = np.flatnonzero([bytes(row) not in again for row in self.rows.values])
        return self._replace(rows=self.rows.take(kept))


def with_head(data: Data, head: Classes | Quantities) -> Data:
    """The same rows, with their targets as another head codes them."""
    old = data.head
    if isinstance(old, Classes) and isinstance(head, Classes):
        target = np.array([head.labels.index(label) for label in old.labels])[data.target]
    else:
        assert isinstance(old, Quantities) and isinstance(head, Quantities)
        if old.width != head.width:
            raise ValueError(f"y has {old.width} targets, but the network has {head.width}.")
        scales = [scale or 1 for scale in head.scales]
        target = (data.target * old.scales + old.offsets - head.offsets) / scales
        target = target.astype(np.float32)
    return replace(data, target=target, head=head)


def continued(replay: ReplayBuffer, data: Data) -> Data:
    """Further rows under the network's own head, which is rescaled while it is unsettled."""
    head = replay.rows.head
    if isinstance(head, Classes):
        if new := [x for x in cast(Classes, data.head).labels if x not in head.labels]:
            raise ValueError(
                f"y has the class {new[0]!r}, but the network has only {head.labels}. "
                "Fit afresh, or use HardCoreClassifier and its add_class."
            )
    elif (replay.unsettled or not all(head.scales)) and head.width == data.head.width:
        parts = [(part.target, cast(Quantities, part.head)) for part in (replay.rows, data)]
        raw = np.concatenate([target * own.scales + own.offsets for target, own in parts])
        head = read_quantities(list(head.names), raw[:, 0] if head.flat else raw)[0]
    return with_head(data, head)


def with_further_categories(
    columns: Sequence[Column], table: Cells, places: Sequence[int], counts: CategoryCounts
) -> tuple[Column, ...]:
    """Add the table's rows to the `counts`, and name each new category that now has enough."""
    merged = list(columns)
    for k, column in enumerate(columns):
        if column.kind == "category":
            counts.setdefault(k, Counter()).update(category_counts(table.column(places[k])))
            categories = _union(column.categories, named_categories(counts[k]))
            merged[k] = structs.replace(column, categories=categories)
    return tuple(merged)


def _union(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    known = set(map(folded, old))
    return old + tuple(text for text in new if folded(text) not in known)


def adapted(net: Perceptron, replay: ReplayBuffer, data: Data, settings: Settings) -> Perceptron:
    """The network, with inputs that can tell these further rows apart, and every weight free."""
    net = replace(net, fixed=())
    if replay.unsettled:
        inputs = planned_inputs(replay.followed_by(data), settings)
        return _recoded(net, inputs, inputs.rises)
    old, new = replay.rows.values, data.values
    wider = (new < np.fmin.reduce(old)).any() or (new > np.fmax.reduce(old)).any()
    gaps = np.isnan(old)
    if not (wider or gaps.all(0).any() or (np.isnan(new).any(0) > gaps.any(0)).any()):
        return net
    return _extended(net, plan_inputs(replay.followed_by(data)))


def _recoded(net: Perceptron, inputs: Inputs, first_rises: Array) -> Perceptron:
    """The network on other inputs. Those that it had keep their weights; the rest start at zero."""
    old = {key: j for j, key in enumerate(_keys(net.inputs))}
    places = np.array([*(old.get(key, -1) for key in _keys(inputs)), len(old)])
    same = list(old) == _keys(inputs) and np.array_equal(inputs.starts, net.inputs.starts)
    net = replace(net, inputs=inputs, first_rises=first_rises)
    if same:
        return net
    first = net.weights[0][places] * (places >= 0)[:, None]
    return net.rewired([first, *net.weights[1:]])


def _extended(net: Perceptron, planned: Inputs) -> Perceptron:
    """Draw the curves out over the `planned` range, and add the planned inputs that it lacks.

    Its answers within the old range stay as they were, unless a curve must reach so far that
    its end segment is flattened.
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
    return _recoded(net, inputs, first_rises)


def _gain(run: float, before: float, rise: float) -> float:
    return min(float(run) / float(before), 1 + _REACH / max(float(rise), 1e-6))


def _keys(inputs: Inputs) -> list[tuple[int, float]]:
    codes = np.nan_to_num(inputs.codes, nan=-2)
    return list(zip(inputs.source.tolist(), codes.tolist(), strict=True))
