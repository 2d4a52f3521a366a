"""The clusters of a prototype network, the units of an RBF network, and a scorecard's cards."""

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Array, Distance, GroupMinimum


def distance_depth(network: Network) -> int:
    """How many layers it takes to give the distances to the clusters; 0 if there are none."""
    found = (i + 1 for i, layer in enumerate(network.layers) if isinstance(layer, Distance))
    return next(found, 0)


def cluster_classes(network: Network) -> Array | None:
    """Each cluster's class, if this is a prototype network."""
    match network.layers:
        case (*_, Distance(), GroupMinimum() as minimum):
            return minimum.groups
    return None


def nearest_clusters(network: Network, values: Array) -> Array:
    """Each row's nearest cluster. The lowest index wins a tie."""
    head = network.upto(distance_depth(network))
    each_alone = GroupMinimum((1,) * head.widths[-1])
    return np.asarray(
        Network(head.n_columns, head.inputs, (*head.layers, each_alone)).winners(values)
    )


def winning_cards(network: Network, values: Array) -> Array:
    """Each row's card in a scorecard for classes. The first wins a tie."""
    return np.asarray(network.upto(1).outputs(values).argmin(1))
