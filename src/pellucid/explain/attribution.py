"""The reason for each answer: how much each column adds to its margin.

The margin is compared with that of a typical row, and the difference is carried back through the
layers along their secants (DeepLIFT's rescale rule; Shrikumar, Greenside and Kundaje, 2017). The
parts sum to the difference in every network. Between two clusters the margin is quadratic in the
inputs, and the parts are then exactly their Shapley values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.network.clusters import cluster_classes, distance_depth, nearest_clusters
from pellucid.network.coding import GAP, Curve, Input, input_range
from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Activation, Array, Dense, Distance, Layer, Product
from pellucid.network.model import Model
from pellucid.network.record import QUANTILES

_BLOCK_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Reasons:
    """One entry a row, where baseline + contributions.sum(1) = margin.

    The margin is the lead of the answer's score over the rival's, or in regression the prediction.
    The baseline is what it would be on a typical row: each number at its training median, and each
    category at its share.
    """

    method: str
    prediction: Array
    margin: Array
    baseline: Array
    contributions: Array  # (n, columns), in the order of `Model.features`
    probability: Array | None = None
    rival: Array | None = None  # the runner-up's label
    cluster: Array | None = None
    rival_cluster: Array | None = None


def clusters(model: Model, X: Any) -> Array:
    """Each row's winning cluster or, in an RBF network, its nearest unit."""
    if not distance_depth(model.network):
        raise ValueError("This network has no clusters; only prototype and RBF networks do.")
    return nearest_clusters(model.network, model.values(X))


def reasons(model: Model, X: Any, target: int = 0) -> Reasons:
    """Explain each row. `target` picks one of a regression model's several."""
    network, head, values = model.network, model.head, model.values(X)
    if not 0 <= target < (1 if isinstance(head, Classes) else head.width):
        raise ValueError(f"The model has no target number {target}; they count from 0.")
    owners = cluster_classes(network) if isinstance(head, Classes) else None
    tracer = _Tracer(model, network if owners is None else network.upto(-1))
    n_rows = len(values)
    scores = network.outputs(values)
    contributions, baseline = np.zeros((n_rows, len(model.columns))), np.empty(n_rows)
    step = max(64, _BLOCK_CELLS // max(network.widths))
    blocks = [slice(start, start + step) for start in range(0, n_rows, step)]
    near = nearest_clusters(network, values) if distance_depth(network) else None

    if not isinstance(head, Classes):
        scale, offset = head.scales[target], head.offsets[target]
        for rows in blocks:
            baseline[rows] = tracer.trace(
                values[rows], np.array([target]), None, contributions[rows]
            )
        prediction = offset + scale * scores[:, target]
        baseline, contributions = offset + scale * baseline, scale * contributions
        margin = baseline + contributions.sum(1)
        return Reasons("DeepLIFT", prediction, margin, baseline, contributions, cluster=near)

    everyone, answer = np.arange(n_rows), scores.argmax(1)
    logits = head.sharpness * scores + (head.correction or 0.0)
    shares = np.exp(logits - logits.max(1, keepdims=True))
    scores[everyone, answer] = -np.inf
    rival = scores.argmax(1)
    rival_cluster = None if owners is None else np.empty(n_rows, np.intp)
    for rows in blocks:
        plus, minus = answer[rows], rival[rows]
        if (
            rival_cluster is not None and near is not None
        ):  # the nearer cluster has the less distance
            distances = tracer.network.outputs(values[rows])
            rival_cluster[rows] = np.where(owners == minus[:, None], distances, np.inf).argmin(1)
            plus, minus = rival_cluster[rows], near[rows]
        baseline[rows] = tracer.trace(values[rows], plus, minus, contributions[rows])
    return Reasons(
        "DeepLIFT" if owners is None else "exact",
        head.array[answer],
        baseline + contributions.sum(1),
        baseline,
        contributions,
        shares[everyone, answer] / shares.sum(1),
        head.array[rival],
        near,
        rival_cluster,
    )


class _Tracer:
    """Splits the difference between two of a network's outputs among its columns."""

    def __init__(self, model: Model, network: Network) -> None:
        self.network = network
        self.stages = [network.upto(depth) for depth in range(len(network.layers) + 1)]
        typical = np.array([[_typical(model, coded) for coded in network.inputs]], np.float32)
        lines = tuple(Curve(j, (x, x + 1 + abs(x)), (x, x), x) for j, x in enumerate(typical[0]))
        self.usual = [
            Network(len(lines), lines, stage.layers).outputs(typical)[0] for stage in self.stages
        ]
        columns = np.array([coded.column for coded in network.inputs])
        self.order = np.argsort(columns, kind="stable")
        self.columns, self.starts = np.unique(columns[self.order], return_index=True)

    def trace(self, values: Array, plus: Array, minus: Array | None, out: Array) -> Array:
        """Write each column's part of output `plus` less output `minus`; return the baseline."""
        layers, usual = self.network.layers, self.usual
        coded = self.stages[0].outputs(values)

        def entering(depth: int) -> Array:
            return self.stages[depth].outputs(values) if depth else coded

        last = layers[-1]
        if isinstance(last, Distance) and minus is not None:  # two clusters' rows, not all
            strengths = last.strengths.astype(float)
            pulls = strengths * (usual[-2] - 2.0 * last.centres)
            slopes = (strengths[plus] - strengths[minus]) * entering(len(layers) - 1)
            slopes += pulls[plus] - pulls[minus]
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
        slopes *= coded - usual[0]
        parts = slopes[:, self.order]
        if len(self.starts) < len(self.order):
            parts = np.add.reduceat(parts, self.starts, axis=1)
        out[:, self.columns] = parts
        return np.asarray(usual[-1][plus] - (0 if minus is None else usual[-1][minus]))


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
    if not model.record.columns:
        return sum(input_range(coded)) / 2
    column, summary = model.columns[coded.column], model.record.columns[coded.column]
    if not isinstance(coded, Curve):
        return summary.gaps if coded.code == GAP else summary.shares[coded.code]
    if not summary.quantiles:
        return coded.fill
    median = (summary.quantiles[QUANTILES.index(0.5)] - column.offset) * column.scale
    return float(np.interp(median, coded.knots, coded.values))
