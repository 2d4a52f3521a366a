"""Gradient refinement of everything in a radial basis network, once its units are roughly placed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pellucid.kernels import radial
from pellucid.kernels.curves import Segments
from pellucid.kernels.optimiser import ANCHOR
from pellucid.kernels.radial import Layers
from pellucid.kernels.units import ACTIVATIONS
from pellucid.kernels.vector import TILE, aligned, to_tiles
from pellucid.learn.data import Data, Job
from pellucid.learn.descent import Block, Parameters, Schedule, descend
from pellucid.learn.inputs import Inputs
from pellucid.learn.rbf.units import Basis
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Array, Dense, Distance, Layer

R = dict(
    knots=12,
    even=0.5,
    rate=0.03,
    epochs=20,
    steps=200,
    trust=0.2,
    lasso=0.5,
    ridge=3.0,
    blur=0.2,
    bpow=0.5,
    crate=0.3,
    cridge=10.0,
    dims=16,
    handicap=0.02,
    fam="CB",
    prate=0.3,
    pridge=1.0,
    fin=1.5,
    batch=4,
    gridge=1.0,
    wrate=4.0,
    wridge=0.05,
    rrate=0.3,
    start=8,
    most=256,
    wide=1.0,
    pblur=0.2,
    grow=1.0,
    cen=0.0,
    plasso=0.5,
)
RR = dict(R, epochs=40, steps=1000, wrate=1.0, wridge=1.0, blur=0.0, pblur=0.0, rate=0.02, most=128)
_EDGE = 127 / 64  # curves span ±this, which fills the 8-bit grid


@dataclass(frozen=True, eq=False)
class State:
    """A network in the form that trains."""

    basis: Basis
    inputs: Inputs
    first_rises: Array
    layers: Layers
    variance: float = 1.0

    def network(self) -> Network:
        """The same function, with the numbers of each table brought to one magnitude."""
        inputs, (projection, centres, roots, gains, weights, bias) = self.inputs, self.layers
        low, high = inputs.ranges()
        curved = inputs.counts > 0
        gain = np.where(curved, 2 * _EDGE / np.maximum(high - low, 1e-6), 1.0)
        shift = np.where(curved, -_EDGE - gain * low, 0.0)
        first: tuple[Layer, ...] = ()
        if len(projection):
            used = roots.any(0)
            used[used.argmax()] = True
            mixes, centres, roots = projection[used] / gain, centres[:, used], roots[:, used]
            first = (Dense(mixes, -mixes @ shift),)
        else:
            centres, roots = centres * gain + shift, roots / gain
        distance = Distance(centres, roots**2, np.exp(gains), np.zeros(len(gains)))
        layers = (*first, distance, Activation(self.basis), Dense(weights, bias))
        return Network(inputs.n_columns, inputs.coded(gain, shift), layers)


class Refiner:
    """Trains states on one set of rows."""

    def __init__(self, data: Data, inputs: Inputs, job: Job, rng: np.random.Generator) -> None:
        self.job, self.rng, self.n_rows, self.classifies = job, rng, len(data), data.classifies
        self.R = R if data.classifies else RR
        order = rng.permutation(len(data))
        self.positions = inputs.positions(data.values, order)
        self.labels = to_tiles(np.column_stack([data.weights, data.target])[order])
        self.noise = rng.standard_normal(4096 + TILE, np.float32)

    def train(self, state: State, effort: float = 1.0) -> State:
        R = self.R
        n_tiles = len(self.labels)
        batch = int(np.clip(n_tiles // 8, 1, R["batch"]))
        steps = int(effort * max(R["steps"], R["epochs"] * n_tiles / batch))
        parameters, variance = self.parameters(state), np.array([state.variance], np.float32)
        blur = (
            R["pblur" if len(state.layers.projection) else "blur"]
            * (self.n_rows / 1000) ** -R["bpow"]
        )
        rows = radial.Rows(
            self.positions, self.labels, np.float32(blur) * self.noise[: None if blur else 0]
        )
        advance = partial(
            _advance, state, rows, radial.Loss(self.classifies, float(R["trust"]), variance)
        )
        descend(parameters, advance, n_tiles, Schedule(steps, batch, R["rate"]), self.job, self.rng)
        layers = Layers(*(parameters.view(name).copy() for name in Layers._fields))
        layers.roots[layers.roots < 0.003] = 0
        inputs = state.inputs.bent(parameters.view("rises"))
        return replace(state, inputs=inputs, layers=layers, variance=float(variance[0]))

    def parameters(self, state: State) -> Parameters:
        R = self.R
        n, inputs, layers = self.n_rows, state.inputs, state.layers
        return Parameters(
            rises=Block(
                inputs.rises, R["crate"], 0.0, anchor=state.first_rises, ridge=R["cridge"] / n
            ),
            projection=Block(
                layers.projection, R["prate"] * (16 / len(inputs)) ** 0.5, ridge=R["pridge"] / n
            ),
            centres=Block(layers.centres, ridge=R["cen"] / n),
            roots=Block(
                layers.roots,
                R["rrate"],
                0.0,
                100.0,
                ridge=R["ridge"] / n,
                lasso=R["plasso" if len(layers.projection) else "lasso"] / n,
            ),
            gains=Block(layers.gains, 0.5, -8.0, 8.0, ridge=R["gridge"] / n),
            weights=Block(layers.weights, R["wrate"], ridge=R["wridge"] / n),
            bias=Block(layers.bias),
        )


def _advance(
    state: State, rows: radial.Rows, loss: radial.Loss, p: Parameters, order: Array, rates: Array
) -> None:
    inputs, layers = state.inputs, state.layers
    net = radial.Net(
        ACTIVATIONS.index(state.basis),
        Segments(inputs.starts, inputs.means, p.view("rises"), p.gradient("rises")),
        Layers(*map(p.view, Layers._fields)),
        Layers(*map(p.gradient, Layers._fields)),
        p.view("roots", ANCHOR),
    )
    depth = 2 * sum(layers.projection.shape) + 3 * len(layers.gains) + len(layers.bias)
    radial.train(p.state, p.steps, order, rates, net, rows, loss, aligned(depth, TILE))
