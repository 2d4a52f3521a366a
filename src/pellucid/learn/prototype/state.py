"""A prototype network in the form that is trained, and its translation into layers."""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.learn.inputs import Inputs
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum, Layer


@dataclass(frozen=True)
class PrototypeState:
    """`shared`, `centres`, `roots` and `sizes` are those of `kernels.prototype.Clusters`."""

    inputs: Inputs
    first_rises: Array  # the curves before any training, toward which they are pulled
    projection: Array  # (dimensions, inputs); with no rows, the clusters read the inputs
    shared: Array
    classes: Array  # of each cluster, in order
    centres: Array
    roots: Array
    sizes: Array
    input_noise: float  # the noise on the inputs in training, in standard deviations

    @property
    def projected(self) -> bool:
        return len(self.projection) > 0

    def select(self, chosen: Array) -> PrototypeState:
        """These clusters, in this order."""
        parts = ("classes", "centres", "roots", "sizes")
        return replace(self, **{name: getattr(self, name)[chosen] for name in parts})

    def network(self, boosts: Array) -> Network:
        """`boosts` are the factors by which training overweighted each class, undone here."""
        inputs = self.inputs
        gain, shift = inputs.to_grid()
        scales, offsets = np.exp(self.sizes[:, 0]), self.sizes[:, 1] + np.log(boosts)[self.classes]
        layers: list[Layer] = []
        if self.projected:
            weights = self.projection / gain
            middle = (self.centres.max(0) + self.centres.min(0)) / 2
            layers.append(Dense(weights, -weights @ shift - middle))
            centres, relevances = self.centres - middle, (self.shared * self.roots) ** 2
        else:
            centres = self.centres * gain + shift
            relevances = (self.shared * self.roots / gain) ** 2
        layers.append(Distance(centres, relevances, scales, offsets))
        layers.append(GroupMinimum(tuple(np.bincount(self.classes))))
        return Network(inputs.n_columns, inputs.coded(gain, shift), tuple(layers))
