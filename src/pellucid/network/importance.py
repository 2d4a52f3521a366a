"""How much each column matters to a network."""

from collections.abc import Callable

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Array


def permutation_importance(
    network: Network, values: Array, loss: Callable[[Array], Array | float]
) -> Array:
    """How far the `loss` of the outputs rises when each column is shuffled (Breiman, 2001).

    A loss that gives several figures gets a row of them for each column.
    """
    shuffled = np.array(values, order="F")
    order = np.random.default_rng(0).permutation(len(values))
    usual = loss(network.outputs(shuffled))
    rises = np.zeros((network.n_columns, *np.shape(usual)))
    for j in network.used_columns:
        shuffled[:, j] = values[order, j]
        rises[j] = loss(network.outputs(shuffled)) - usual
        shuffled[:, j] = values[:, j]
    return rises
