"""A perceptron while it learns, and the settings that it learns by."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pellucid.learn.data import Data
from pellucid.learn.engine.epochs import Stopping
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.learn.perceptron.tuning import TUNING
from pellucid.learn.search.screening import WIDE, screened_inputs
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
    contrast: bool | None = None
    widest: int = 512  # the most units that growth may give a layer
    effort: float = 1.0  # a factor on the epochs of a stage of growth
    bends: bool = True  # whether Adam may reshape the input curves
    stopping: Stopping = field(default_factory=Stopping)

    @property
    def steered(self) -> bool:
        """Whether the user has said how training is to go, which must then be one plain run."""
        ends = self.epochs or self.stopping.has_target or self.stopping.patience
        return bool(ends or self.classic or not self.validates)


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

    def rewired(self, weights: list[Array], fixed: tuple[Array, ...] = ()) -> Perceptron:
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


def planned_inputs(data: Data, settings: Settings) -> Inputs:
    """Plain scaling for the classic rule, and curves for Adam: few and coarse in a wide table."""
    if settings.classic:
        return plan_inputs(data)
    n_knots = TUNING.knots if len(data.usable) < TUNING.wide_columns else TUNING.wide_knots
    if data.classifies and np.bincount(data.target, minlength=data.head.width).min() < 2:
        return plan_inputs(data, n_knots, TUNING.evenness)  # a stream has yet to show every class
    return screened_inputs(data, n_knots, TUNING.evenness, WIDE)


def new_perceptron(
    data: Data,
    hidden: tuple[int, ...],
    settings: Settings,
    rng: np.random.Generator,
    inputs: Inputs | None = None,
) -> Perceptron:
    """Uniform weights that keep a signal's size from layer to layer (He et al., 2015)."""
    inputs = inputs or planned_inputs(data, settings)
    span = np.array([np.zeros(data.head.width), np.ones(data.head.width)])
    if settings.squashed and not data.classifies:  # the targets are to run from 0.1 to 0.9
        span[1] = np.ptp(data.target, axis=0).clip(1e-6) / 0.8
        span[0] = data.target.min(0) - 0.1 * span[1]
    weights: list[Array] = []
    for n_in, n_out in pairwise([len(inputs), *hidden, data.head.width]):
        squeezed = settings.activation == "tanh" or len(weights) == len(hidden)
        reach = ((3 if squeezed else 6) / n_in) ** 0.5 / settings.slope
        weights.append(rng.uniform(-reach, reach, (n_in + 1, n_out)).astype(np.float32))
    return Perceptron(inputs, inputs.rises, tuple(weights), span)
