"""Which columns make a row unfamiliar."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.network.clusters import distance_depth
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum
from pellucid.network.model import Model, as_model


@dataclass(frozen=True, eq=False)
class Blame:
    """How unusual each row is, and which columns make it so.

    Attributes
    ----------
    novelty : array (n,)
        The number to trend. Past 1 is an alarm, or the status `unfamiliar`.
    cuts : array (n, columns)
        The most by which a change of that column alone could cut the novelty.
    features : list of str
        The columns' names.

    Examples
    --------
    >>> from pellucid import NoveltyDetector, explain
    >>> detector = NoveltyDetector().fit([[x % 7, x % 11] for x in range(300)])
    >>> list(explain.blame(detector, [[3, 50]]).most_to_blame(0, 1))
    ['x1']
    """

    novelty: Array
    cuts: Array
    features: list[str]

    def most_to_blame(self, row: int, count: int = 3) -> dict[str, float]:
        """One row's `count` largest cuts, by column, the largest first."""
        cuts = self.cuts[row]
        order = np.argsort(-cuts, kind="stable")[:count]
        return {self.features[j]: float(cuts[j]) for j in order if cuts[j]}


def blame(model: Any, X: Any) -> Blame:
    """Find the columns, or the features of a window, that make each row unlike the training rows.

    Parameters
    ----------
    model : Model or fitted estimator
        A novelty detector, or any model with a status.
    X : array, list of rows, data frame or windows

    Returns
    -------
    Blame

    Examples
    --------
    >>> from pellucid import NoveltyDetector, explain
    >>> detector = NoveltyDetector().fit([[x % 7, x % 11] for x in range(300)])
    >>> (explain.blame(detector, [[3, 5], [3, 50]]).novelty > 1).tolist()
    [False, True]
    """
    model = as_model(model)
    return blame_values(model, model.values(X))


def blame_values(model: Model, values: Array) -> Blame:
    """`blame`, for rows of `Model.values`."""
    watch = model.watch
    novelty = watch.familiarities(values, model.network.outputs(values)) / watch.least_familiarity
    cuts = _distance_cuts(watch.familiarity, values) / abs(watch.least_familiarity)
    return Blame(novelty + 0.0, cuts, model.features)


def _distance_cuts(familiarity: Network, values: Array) -> Array:
    """The distance is quadratic in an input, so the most that it can fall is slope² / curvature."""
    depth = distance_depth(familiarity)
    *mix, clusters, minimum = familiarity.layers[: depth + 1]
    assert isinstance(clusters, Distance) and isinstance(minimum, GroupMinimum)
    x = familiarity.upto(depth - 1).outputs(values)
    distances = familiarity.upto(depth).outputs(values)
    slopes, curvatures = np.zeros((2, *x.shape))
    for group in range(len(minimum.sizes)):
        nearest = np.where(minimum.groups == group, distances, np.inf).argmin(1)
        strengths = clusters.strengths[nearest]
        slopes += strengths * (x - clusters.centres[nearest])
        curvatures += strengths
    for layer in mix:
        assert isinstance(layer, Dense)
        slopes, curvatures = slopes @ layer.weights, curvatures @ layer.weights**2
    cuts = np.zeros(values.shape)
    for coded, own in zip(familiarity.inputs, (slopes**2 / curvatures.clip(1e-30)).T, strict=True):
        cuts[:, coded.column] = np.maximum(cuts[:, coded.column], own)
    return cuts
