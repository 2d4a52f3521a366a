"""Putting a cluster's most telling links first, so that one which will lose is given up sooner."""

import numpy as np
from msgspec.structs import replace

from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.probes import typical_rows
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum
from pellucid.network.model import Model
from pellucid.network.packed import network_bytes

_ROWS = 64


def _order(model: Model, network: Network) -> Array | None:
    """Of the clusters' inputs, by how far each takes a cluster toward losing on typical rows."""
    match network.layers:
        case (Distance() as clusters, GroupMinimum()) | (
            Dense(),
            Distance() as clusters,
            GroupMinimum(),
        ):
            shares = np.zeros(clusters.centres.shape[1])
            for x in network.upto(len(network.layers) - 2).outputs(typical_rows(model, _ROWS)):
                terms = clusters.strengths * (x - clusters.centres) ** 2
                room = (terms.sum(1) + clusters.offsets).min() - clusters.offsets
                shares += np.minimum(terms / room.clip(1e-30)[:, None], 1)[room > 0].sum(0)
            return np.argsort(-shares, kind="stable")
    return None


def ordered(model: Model) -> Network:
    """The model's network with the same answers, unless its tables would change in size."""
    network = model.network
    if (order := _order(model, network)) is None:
        return network
    *mix, clusters, minimum = network.layers
    assert isinstance(clusters, Distance)
    centres, relevances = clusters.centres[:, order], clusters.relevances[:, order]
    layers = (replace(clusters, centres=centres, relevances=relevances), minimum)
    if mix and isinstance(first := mix[0], Dense):
        return replace(network, layers=(Dense(first.weights[order], first.bias[order]), *layers))
    moved = replace(network, inputs=tuple(network.inputs[i] for i in order), layers=layers)
    return moved if network_bytes(moved) == model.size_bytes else network


def ordered_integers(model: Model, integers: IntegerNetwork) -> IntegerNetwork:
    """The integer network with the same outputs, bit for bit."""
    *mix, clusters = integers.layers
    order = _order(model, model.unexpanded or model.network)
    if order is None or clusters.centres is None:
        return integers
    clusters = replace(
        clusters, weights=clusters.weights[:, order], centres=clusters.centres[:, order]
    )
    if not mix:
        return replace(
            integers, inputs=tuple(integers.inputs[i] for i in order), layers=(clusters,)
        )
    own = {
        key: getattr(mix[0], key)[order] for key in ("weights", "gains", "biases", "lows", "highs")
    }
    return replace(integers, layers=(replace(mix[0], **own), clusters))
