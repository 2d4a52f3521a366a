"""The reason for each answer: how much each column adds to its margin.

The margin is compared with that of a typical row, and the difference is carried back through the
layers along their secants (DeepLIFT's rescale rule; Shrikumar, Greenside and Kundaje, 2017). The
parts sum to the difference in every network. Between two clusters the margin is quadratic in the
inputs, and the parts are then exactly their Shapley values.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pellucid.kernels.secants import add_parts, rival_slopes
from pellucid.network.clusters import distance_depth, nearest_clusters
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step, input_range
from pellucid.network.graph import Network
from pellucid.network.heads import Quantities
from pellucid.network.layers import Activation, Array, Dense, Distance, GroupMinimum, Layer, Product
from pellucid.network.model import Model, as_model
from pellucid.network.novelty import Novelty
from pellucid.network.schema.column import QUANTILES

_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Reasons:
    """The reason for each row's answer, where baseline + contributions.sum(1) = margin.

    Attributes
    ----------
    method : {"exact", "DeepLIFT"}
        How the margin was split among the columns.
    prediction : array (n,)
    margin : array (n,)
        The lead of the answer's score over the rival's or, for a quantity, the prediction.
    baseline : array (n,)
        The margin of a typical row: each number at its training median, and each category at its
        share.
    contributions : array (n, columns)
        In the order of `Model.features`.
    probability, rival : array (n,) or None
        For classes: the answer's probability, and the runner-up's label.
    cluster, rival_cluster : array (n,) or None
        The two clusters, or cards, that compete. An RBF network gives its nearest unit alone.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.reasons(model, X).contributions.shape
    (100, 2)
    """

    method: str
    prediction: Array
    margin: Array
    baseline: Array
    contributions: Array
    probability: Array | None = None
    rival: Array | None = None
    cluster: Array | None = None
    rival_cluster: Array | None = None


def clusters(model: Any, X: Any) -> Array:
    """Each row's winning cluster or, in an RBF network, its nearest unit.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array, list of rows or data frame

    Returns
    -------
    array of int (n,)

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.clusters(model, X).shape
    (100,)
    """
    model = as_model(model)
    if not distance_depth(model.network):
        raise ValueError("This network has no clusters; only prototype and RBF networks do.")
    return nearest_clusters(model.network, model.values(X))


def reasons(model: Any, X: Any, target: int | str = 0) -> Reasons:
    """Split each row's answer into a part for each column.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array, list of rows or data frame
    target : int or str, default=0
        Which of a regressor's several targets to explain, by position or name.

    Returns
    -------
    Reasons

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> why = explain.reasons(model, [[95, 1]])
    >>> why.prediction.tolist(), int(why.contributions[0].argmax())
    (['hot'], 0)
    """
    model = as_model(model)
    return Explainer(model, target).reasons(model.values(X))


class Explainer:
    """Holds what every row's explanation shares, so that a table can come in parts."""

    def __init__(self, model: Model, target: int | str | None = 0) -> None:
        self.model, self.target = model, _target_index(model.head.names, target)
        last = model.network.layers[-1]
        self.owners = last.groups if isinstance(last, GroupMinimum) else None
        self.method = "DeepLIFT" if self.owners is None else "exact"
        network = model.network if self.owners is None else model.network.upto(-1)
        self.stages = [network.upto(depth) for depth in range(len(network.layers) + 1)]
        self.columns = np.array([coded.column for coded in network.inputs], np.int32)
        typical = np.array([[_typical(model, coded) for coded in network.inputs]], np.float32)
        level = tuple(Curve(j, (0, 1), (x, x), x) for j, x in enumerate(typical[0].tolist()))
        self.usual = [Network(len(level), level, x.layers).outputs(typical)[0] for x in self.stages]

    def reasons(self, values: Array) -> Reasons:
        """Explain rows of `Model.values`."""
        network, head = self.model.network, self.model.head
        parts = np.zeros(values.shape)
        step = max(64, _BLOCK_CELLS // max(network.widths))
        starts = range(0, max(1, len(values)), step)
        blocks = [self._block(values[i : i + step], parts[i : i + step]) for i in starts]
        found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        if self.owners is None and distance_depth(network):
            found["cluster"] = nearest_clusters(network, values)
        if isinstance(head, Quantities):
            parts *= head.scales[self.target]
        margin = found["baseline"] + parts @ np.ones(values.shape[1])
        return Reasons(self.method, margin=margin, contributions=parts, **found)

    def _block(self, values: Array, parts: Array) -> dict[str, Array]:
        """Fill in the `parts`, and return the other fields of `Reasons`."""
        head, scores = self.model.head, self.model.network.outputs(values)
        if isinstance(head, Quantities):
            found = {"prediction": head.decode(scores).reshape(scores.shape)[:, self.target]}
            if self.owners is None:
                baseline = self._trace(values, np.full(len(values), self.target), None, parts)
            else:  # the target's best card, whose unit holds its points negated
                totals = self.stages[-1].outputs(values)
                found["cluster"] = np.where(self.owners == self.target, totals, np.inf).argmin(1)
                baseline = -self._trace(values, found["cluster"], None, parts)
                parts *= -1
            scale, offset = head.scales[self.target], head.offsets[self.target]
            return found | {"baseline": offset + scale * baseline}
        everyone, answer = np.arange(len(values)), scores.argmax(1)
        found = {"prediction": head.array[answer]}
        if not isinstance(head, Novelty):
            found["probability"] = head.probabilities(scores)[everyone, answer]
        scores[everyone, answer] = -np.inf
        plus, minus = answer, scores.argmax(1)
        found["rival"] = head.array[minus]
        if self.owners is not None:
            distances = self.stages[-1].outputs(values)
            found["cluster"] = minus = distances.argmin(1)  # the nearer has the less distance
            np.putmask(distances, self.owners == answer[:, None], np.inf)
            found["rival_cluster"] = plus = distances.argmin(1)
        return found | {"baseline": self._trace(values, plus, minus, parts)}

    def _trace(self, values: Array, plus: Array, minus: Array | None, out: Array) -> Array:
        """Add each column's part of output `plus` less output `minus`; return the baseline."""
        layers, usual = self.stages[-1].layers, self.usual

        @cache
        def entering(depth: int) -> Array:
            return self.stages[depth].outputs(values)

        last = layers[-1]
        if isinstance(last, Distance) and minus is not None:  # two clusters' rows, not all
            slopes = np.empty((len(values), len(usual[-2])))
            x = entering(len(layers) - 1)
            rival_slopes(x, usual[-2], last.centres, last.strengths, plus, minus, slopes)
            layers = layers[:-1]
        else:
            slopes = np.zeros((len(values), len(usual[-1])))
            slopes[np.arange(len(values)), plus] = 1
            if minus is not None:
                slopes[np.arange(len(values)), minus] = -1
        for depth, layer in reversed(list(enumerate(layers))):
            if isinstance(layer, Dense):
                slopes = slopes @ layer.weights.astype(float)
            elif isinstance(layer, Activation):
                run = entering(depth) - usual[depth]
                run[run == 0] = np.inf
                slopes *= (entering(depth + 1) - usual[depth + 1]) / run
            else:
                slopes = _quadratic(layer, slopes, (entering(depth) + usual[depth]) / 2)
        add_parts(slopes, entering(0), usual[0], self.columns, out)
        return np.asarray(usual[-1][plus] - (0 if minus is None else usual[-1][minus]))


def _target_index(names: tuple[str, ...], target: int | str | None) -> int:
    if target is None and len(names) == 1:
        return 0
    if isinstance(target, str) and target in names:
        return names.index(target)
    if not isinstance(target, str | None) and 0 <= target < len(names):
        return target
    raise ValueError(f"Give `target` as one of the model's: {', '.join(map(repr, names))}.")


def _quadratic(layer: Layer, slopes: Array, middle: Array) -> Array:
    """Carry slopes back through a quadratic layer, whose secant is its gradient at the middle."""
    match layer:
        case Distance(centres):
            strengths = layer.strengths.astype(float)
            return np.asarray(2 * (slopes @ strengths * middle - slopes @ (strengths * centres)))
        case Product(factors):
            back = np.zeros(middle.shape)
            for k, pair in enumerate(factors):
                for own, other in zip(pair, reversed(pair), strict=True):
                    back[:, own] += slopes[:, k] * (middle[:, other] if len(pair) == 2 else 1)
            return back
    raise ValueError("A group minimum can be explained only as the last layer, after distances.")


def _typical(model: Model, coded: Input) -> float:
    """An input's value on a typical training row or, with no record, the middle of its range."""
    if not model.summaries:
        return sum(input_range(coded)) / 2
    column, summary = model.columns[coded.column], model.summaries[coded.column]
    if isinstance(coded, Flag):
        return summary.gaps if coded.code == GAP else summary.shares[coded.code]
    if isinstance(coded, Lookup):
        rest = 1 - sum(summary.shares)
        return float(np.dot(summary.shares, coded.values) + rest * coded.fill)
    if not summary.quantiles:
        return float(coded.fill)
    median = (summary.quantiles[QUANTILES.index(0.5)] - column.offset) * column.scale
    if isinstance(coded, Step):
        return float((np.float32(median) > coded.limit) == coded.above)
    return float(np.interp(median, coded.knots, coded.values))
