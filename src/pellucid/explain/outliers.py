"""Which column makes a row unfamiliar."""

import numpy as np

from pellucid.network.clusters import distance_depth
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum


def oddest_columns(familiarity: Network, values: Array) -> Array:
    """For each row, the column whose change alone would most cut its distance from the usual.

    The distance is quadratic in an input, so the most it can fall is slope² / curvature.
    """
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
    columns = np.array([coded.column for coded in familiarity.inputs])
    return np.asarray(columns[(slopes**2 / curvatures.clip(1e-30)).argmax(1)])
