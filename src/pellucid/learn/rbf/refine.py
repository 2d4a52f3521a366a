"""Gradient refinement of a whole radial basis network, once its units are roughly placed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pellucid.kernels import radial
from pellucid.kernels.curves import Segments
from pellucid.kernels.optimiser import ANCHOR
from pellucid.kernels.radial import Layers
from pellucid.kernels.units import ACTIVATIONS
from pellucid.kernels.vector import to_tiles
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.descent import Block, Parameters, Schedule, descend
from pellucid.learn.engine.tiles import TileRun, noise_pool, shards_for
from pellucid.learn.inputs import Inputs
from pellucid.learn.rbf.tuning import tuning_for
from pellucid.learn.rbf.units import Basis
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Array, Dense, Distance, Layer


@dataclass(frozen=True, eq=False)
class RadialState:
    """A network in the form that trains."""

    basis: Basis
    inputs: Inputs
    first_rises: Array
    layers: Layers
    input_noise: Array  # the noise that training adds to each input, for errors of variance 1
    least_variance: float  # the least variance of a quantity's errors that training will believe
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
    """Trains states on one set of rows. `targets` (n, outputs) may stand in for the data's."""

    def __init__(
        self,
        data: Data,
        inputs: Inputs,
        job: Job,
        rng: np.random.Generator,
        targets: Array | None = None,
    ) -> None:
        self.job, self.rng, self.n_rows, self.classifies = job, rng, len(data), data.classifies
        self.tuning = tuning_for(data)
        order = rng.permutation(len(data))
        self.positions = inputs.positions(data.values, order)
        targets = data.target if targets is None else targets
        self.labels = to_tiles(np.column_stack([data.weights, targets])[order])
        self.noise = noise_pool(rng)

    def train(self, state: RadialState, effort: float = 1.0, least_shards: int = 1) -> RadialState:
        tuning, n_tiles = self.tuning, len(self.labels)
        batch = int(np.clip(n_tiles // 8, 1, tuning.batch))
        visits = min(tuning.epochs * n_tiles, max(tuning.most_tiles, 2 * n_tiles))
        least = tuning.least_steps * np.clip(len(state.inputs) / tuning.many_inputs, 1, 2)
        batches = effort * max(least * shards_for(n_tiles), visits / batch)
        steps = int(batches / max(least_shards, shards_for(n_tiles)))
        parameters = self._parameters(state)
        rows = radial.RadialRows(self.positions, self.labels, self.noise, state.input_noise)
        advance = partial(_advance, state, rows, self.classifies)
        schedule = Schedule(steps, batch, tuning.rate)
        n_jobs = self.job.n_jobs
        run = TileRun(parameters, advance, n_tiles, schedule, n_jobs, self.rng, least_shards)
        descend(run, self.job)
        layers = Layers(*(parameters.view(name).copy() for name in Layers._fields))
        layers.roots[layers.roots < tuning.idle_root] = 0
        inputs = state.inputs.bent(parameters.view("rises"))
        variance = parameters.view("variance").item()
        return replace(state, inputs=inputs, layers=layers, variance=variance)

    def _parameters(self, state: RadialState) -> Parameters:
        tuning, inputs, layers = self.tuning, state.inputs, state.layers
        n = max(self.n_rows, tuning.least_rows)
        fine = (inputs.counts[inputs.owners] / 11).clip(1)  # more segments, so smaller rises
        return Parameters(
            rises=Block(
                inputs.rises,
                rate=tuning.curve_rate / fine,
                lower=0,
                anchor=state.first_rises,
                ridge=tuning.curve_ridge * fine / n,
            ),
            projection=Block(
                layers.projection,
                rate=tuning.projection_rate / len(inputs) ** 0.5,
                ridge=tuning.projection_ridge / n,
                lasso=tuning.lasso / n,
            ),
            centres=Block(layers.centres, rate=tuning.centre_rate),
            roots=Block(
                layers.roots,
                rate=tuning.root_rate,
                lower=0,
                upper=100,
                ridge=tuning.root_ridge / n,
                lasso=tuning.lasso / n,
            ),
            gains=Block(
                layers.gains, rate=tuning.gain_rate, lower=-8, upper=8, ridge=tuning.gain_ridge / n
            ),
            weights=Block(layers.weights, rate=tuning.weight_rate, ridge=tuning.weight_ridge / n),
            bias=Block(layers.bias),
            variance=Block(np.array([state.variance]), rate=0),  # the kernel keeps it up to date
        )


def _advance(
    state: RadialState,
    rows: radial.RadialRows,
    classifies: bool,
    p: Parameters,
    step: int,
    order: Array,
    rates: Array,
) -> None:
    inputs, layers = state.inputs, Layers(*map(p.view, Layers._fields))
    net = radial.RadialNet(
        ACTIVATIONS.index(state.basis),
        Segments(inputs.starts, inputs.means, p.view("rises"), p.gradient("rises")),
        layers,
        Layers(*map(p.gradient, Layers._fields)),
        p.view("roots", ANCHOR),
    )
    loss = radial.RadialLoss(classifies, p.view("variance"), state.least_variance)
    radial.train(p.state, step, order, rates, net, rows, loss, radial.RadialScratch.of(layers))
