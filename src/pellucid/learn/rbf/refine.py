"""Gradient refinement of a whole radial basis network, once its units are roughly placed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.kernels import radial
from pellucid.kernels.curves import Segments
from pellucid.kernels.optimiser import ANCHOR
from pellucid.kernels.radial import Layers
from pellucid.kernels.units import ACTIVATIONS
from pellucid.kernels.vector import TILE, aligned, to_tiles
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.descent import (
    Block,
    Parameters,
    Schedule,
    descend,
    noise_pool,
    shards_for,
)
from pellucid.learn.inputs import Inputs
from pellucid.learn.rbf.units import Basis
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Array, Dense, Distance, Layer

_MOST_TILES = 12_000  # visited by one descent, unless two epochs take more


class Recipe(NamedTuple):
    """What differs between training for classes and for quantities."""

    steps: int  # at least, in one descent
    epochs: int  # fewer in a very large table
    batch: int  # tiles, at most
    rate: float
    centre_rate: float  # these two are multiples of `rate`
    weight_rate: float
    weight_ridge: float  # penalties weigh against the summed loss, so they fade on large tables
    curve_ridge: float


_CLASSES = Recipe(
    250, 20, 4, rate=0.055, centre_rate=0.5, weight_rate=4, weight_ridge=0.08, curve_ridge=20
)
_QUANTITIES = Recipe(
    1000, 30, 6, rate=0.04, centre_rate=1, weight_rate=2, weight_ridge=5, curve_ridge=50
)


@dataclass(frozen=True, eq=False)
class State:
    """A network in the form that trains."""

    basis: Basis
    inputs: Inputs
    first_rises: Array
    layers: Layers
    blurs: Array  # the noise that training adds to each input, for errors of variance 1
    doubt: float  # the least variance of a quantity's errors that training will believe
    variance: float = 1.0  # of a quantity's errors

    def network(self) -> Network:
        """The same function, with the numbers of each table brought to one magnitude."""
        inputs, (projection, centres, roots, gains, weights, bias) = self.inputs, self.layers
        gain, shift = inputs.to_grid()
        first: tuple[Layer, ...] = ()
        if len(projection):
            mixes = projection / gain
            first = (Dense(mixes, -mixes @ shift),)
        else:
            centres, roots = np.asarray(centres * gain + shift), np.asarray(roots / gain)
        distance = Distance(centres, roots**2, np.exp(gains), np.zeros(len(gains)))
        layers = (*first, distance, Activation(self.basis), Dense(weights, bias))
        return Network(inputs.n_columns, inputs.coded(gain, shift), layers)


class Refiner:
    """Trains states on one set of rows."""

    def __init__(self, data: Data, inputs: Inputs, job: Job, rng: np.random.Generator) -> None:
        self.job, self.rng, self.n_rows, self.classifies = job, rng, len(data), data.classifies
        self.recipe = _CLASSES if data.classifies else _QUANTITIES
        order = rng.permutation(len(data))
        self.positions = inputs.positions(data.values, order)
        self.labels = to_tiles(np.column_stack([data.weights, data.target])[order])
        self.noise = noise_pool(rng)

    def train(self, state: State, effort: float = 1.0) -> State:
        recipe, n_tiles = self.recipe, len(self.labels)
        batch = int(np.clip(n_tiles // 8, 1, recipe.batch))
        visits = min(recipe.epochs * n_tiles, max(_MOST_TILES, 2 * n_tiles))
        steps = int(effort * max(recipe.steps, visits / batch / shards_for(n_tiles)))
        parameters = self._parameters(state)
        rows = radial.Rows(self.positions, self.labels, self.noise, state.blurs)
        advance = partial(_advance, state, rows, self.classifies)
        schedule = Schedule(steps, batch, recipe.rate)
        descend(parameters, advance, n_tiles, schedule, self.job, self.rng)
        layers = Layers(*(parameters.view(name).copy() for name in Layers._fields))
        layers.roots[layers.roots < 0.003] = 0
        inputs = state.inputs.bent(parameters.view("rises"))
        variance = parameters.view("variance").item()
        return replace(state, inputs=inputs, layers=layers, variance=variance)

    def _parameters(self, state: State) -> Parameters:
        recipe, n, inputs, layers = self.recipe, self.n_rows, state.inputs, state.layers
        fine = (inputs.counts[inputs.owners] / 11).clip(1)  # more segments, so smaller rises
        stiffness = recipe.curve_ridge * fine
        mixing_rate = 1.8 / len(inputs) ** 0.5
        return Parameters(
            rises=Block(
                inputs.rises, 0.3 / fine, 0.0, anchor=state.first_rises, ridge=stiffness / n
            ),
            projection=Block(layers.projection, mixing_rate, ridge=1 / n, lasso=0.3 / n),
            centres=Block(layers.centres, recipe.centre_rate),
            roots=Block(layers.roots, 0.33, 0.0, 100.0, ridge=8 / n, lasso=0.3 / n),
            gains=Block(layers.gains, 0.5, -8.0, 8.0, ridge=1 / n),
            weights=Block(layers.weights, recipe.weight_rate, ridge=recipe.weight_ridge / n),
            bias=Block(layers.bias),
            variance=Block(np.array([state.variance]), rate=0),  # the kernel keeps it up to date
        )


def _advance(
    state: State, rows: radial.Rows, classifies: bool, p: Parameters, order: Array, rates: Array
) -> None:
    inputs, layers = state.inputs, Layers(*map(p.view, Layers._fields))
    net = radial.Net(
        ACTIVATIONS.index(state.basis),
        Segments(inputs.starts, inputs.means, p.view("rises"), p.gradient("rises")),
        layers,
        Layers(*map(p.gradient, Layers._fields)),
        p.view("roots", ANCHOR),
    )
    loss = radial.Loss(classifies, p.view("variance"), state.doubt)
    depth = 2 * sum(layers.projection.shape) + 3 * len(layers.gains) + len(layers.bias)
    radial.train(p.state, p.steps, order, rates, net, rows, loss, aligned(depth, TILE))
