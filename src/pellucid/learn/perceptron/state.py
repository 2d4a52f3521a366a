"""A perceptron while it learns, and the settings that it learns by."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pellucid.learn.epochs import Stopping
from pellucid.learn.inputs import Inputs
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, ActivationKind, Array, Dense, Layer


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the learner."""

    hidden: tuple[int, ...] | None = None
    activation: ActivationKind = "relu"
    slope: float = 1.0
    squashed: bool = False  # sigmoid outputs, and squared error
    classic: bool = False
    batch: int | None = None
    rate: float | None = None
    momentum: float = 0.9
    alpha: float = 1.0
    shuffle: bool = True
    epochs: int | None = None
    tolerance: float = 0.05
    validates: bool = True
    contrast: bool = False
    stopping: Stopping = field(default_factory=Stopping)


@dataclass(frozen=True, eq=False)
class Perceptron:
    inputs: Inputs
    first_rises: Array  # where the curves started; a penalty draws them back
    weights: tuple[Array, ...]  # each layer's (n_in + 1, n_out), with the biases last
    span: Array  # (2, outputs): a target is span[0] + span[1] · output
    fixed: tuple[Array, ...] = ()  # which weights contrasting has settled
    memory: Array | None = None  # the optimiser's
    steps: int = 0  # that the memory has seen
    history: Array = field(default_factory=lambda: np.empty((0, 4)))
    reason: str = ""  # why its last run ended

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(w.shape[1] for w in self.weights[:-1])

    def rewired(self, weights: list[Array], fixed: tuple[Array, ...] = ()) -> "Perceptron":
        """With other weights, of which the optimiser remembers nothing."""
        return replace(self, weights=tuple(weights), fixed=fixed, memory=None, steps=0)

    def network(self, settings: Settings) -> Network:
        layers: list[Layer] = []
        for w in self.weights:
            layers += [Dense(w[:-1].T, w[-1]), Activation(settings.activation, settings.slope)]
        layers.pop()
        # A classifier's sigmoid outputs are left off: the same class wins without them.
        if (self.span != [[0], [1]]).any():
            shift, gain = self.span
            layers += [Activation("sigmoid", settings.slope), Dense(np.diag(gain), shift)]
        return Network(self.inputs.n_columns, self.inputs.coded(), tuple(layers))


def random_weights(widths: list[int], settings: Settings, rng: np.random.Generator) -> list[Array]:
    """Uniform weights that keep a signal's size from layer to layer (Glorot and Bengio, 2010)."""
    gain = (2 if settings.activation == "sigmoid" else 1) / settings.slope
    return [
        (gain * (6 / (a + b)) ** 0.5 * rng.uniform(-1, 1, (a + 1, b))).astype(np.float32)
        for a, b in pairwise(widths)
    ]


def widened(
    net: Perceptron, hidden: tuple[int, ...], settings: Settings, rng: np.random.Generator
) -> Perceptron:
    """Add random units to each hidden layer. Nothing listens to them yet, so the answers stay."""
    weights = random_weights([len(net.inputs), *hidden, net.weights[-1].shape[1]], settings, rng)
    for old, new in zip(net.weights, weights, strict=True):
        n_in, n_out = len(old) - 1, old.shape[1]
        new[:, :n_out] = 0
        new[:n_in, :n_out], new[-1, :n_out] = old[:-1], old[-1]
    return net.rewired(weights)
