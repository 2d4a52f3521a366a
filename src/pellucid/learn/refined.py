"""The refined prototype network: grown like the classic one, with everything tuned by gradient."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from pellucid.kernels import prototype
from pellucid.kernels.curves import Segments
from pellucid.kernels.optimiser import ANCHOR
from pellucid.kernels.prototype import PAD, Clusters
from pellucid.kernels.vector import TILE, aligned, from_tiles, to_tiles
from pellucid.learn.data import Data, Job
from pellucid.learn.descent import Block, Parameters, Schedule, descend
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.learn.sizing import Fit, Stage, choose_size
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum, Layer

R = dict(
    knots=12,
    even=0.5,
    rate=0.04,
    epochs=20,
    steps=200,
    trust=0.3,
    pull=0.01,
    floor=0.01,
    lasso=1.0,
    ridge=1.0,
    bridge=3.0,
    blur=0.0,
    crate=0.3,
    cridge=1.0,
    dims=16,
    handicap=0.02,
    fam="CB",
    root=1.0,
    prate=0.3,
    pridge=1.0,
    fin=1.0,
    batch=4,
    sridge=1.0,
    pblur=0.0,
    cpow=0.0,
    pknots=12,
)
_EDGE = 127 / 64  # curves span ±this, which fills the 8-bit grid
_NO_SURVEY = np.empty((0, 0, TILE), np.float32)


def fit_refined(data: Data, job: Job) -> Fit:
    families = {"columns": partial(_grow, False), "projection": partial(_grow, True)}
    families = {k: v for (k, v), c in zip(families.items(), "CB") if c in R["fam"]}
    return choose_size(data, job, families, {"projection": R["handicap"]})


@dataclass(frozen=True)
class _State:
    inputs: Inputs
    first_rises: Array
    projection: Array
    classes: Array  # of each cluster, in order
    centres: Array
    roots: Array
    sizes: Array

    def select(self, chosen: Array) -> "_State":
        return replace(
            self,
            classes=self.classes[chosen],
            centres=self.centres[chosen],
            roots=self.roots[chosen],
            sizes=self.sizes[chosen],
        )


@cache
def _noise() -> Array:
    return np.random.default_rng(0).standard_normal(4096 + TILE, np.float32)


class _Trainer:
    def __init__(
        self, data: Data, inputs: Inputs, job: Job, rng: np.random.Generator, projected: bool
    ) -> None:
        self.job, self.rng, self.n_rows, self.n_classes = job, rng, len(data), data.head.width
        order = rng.permutation(len(data))
        self.target, self.weights = data.target[order], data.weights[order]
        labels = to_tiles(np.column_stack([self.target, self.weights]))
        blur = R["pblur" if projected else "blur"] * (len(data) / 200) ** -R.get("bpow", 0.5)
        noise = _noise() if blur else np.empty(0, np.float32)
        self.rows = prototype.Rows(
            inputs.positions(data.values, order),
            labels,
            noise,
            (blur * inputs.counts / 6).astype(np.float32),
        )

    def _parameters(self, state: _State) -> Parameters:
        n, inputs = self.n_rows, state.inputs
        projected = len(state.projection) > 0
        width = state.centres.shape[1]

        def padded(array: Array) -> Array:
            out = np.zeros((len(array), -(-width // PAD) * PAD), np.float32)
            out[:, :width] = array
            return out

        live = padded(np.ones((1, width)))
        return Parameters(
            rises=Block(
                inputs.rises,
                R["crate"] * (n / 1000) ** R["cpow"] * (inputs.counts[inputs.owners] > 1),
                0.0,
                anchor=state.first_rises,
                ridge=R["cridge"] * 10 / n,
            ),
            projection=Block(
                state.projection, R["prate"] * (16 / len(inputs)) ** 0.5, ridge=R["pridge"] / n
            ),
            centres=Block(padded(state.centres)),
            roots=Block(
                padded(state.roots),
                0.0 if projected else 0.5,
                0.0,
                100 * live,
                ridge=R["ridge"] / n,
                lasso=R["lasso"] / n,
            ),
            sizes=Block(
                state.sizes,
                np.array([0.5, 2.0]),
                np.array([-8, -1e6]),
                np.array([8, 1e6]),
                ridge=np.array([R["sridge"], 0.01]) / n,
            ),
        )

    def _run(
        self, state: _State, p: Parameters, order: Array, rates: Array, survey: Array = _NO_SURVEY
    ) -> None:
        inputs = state.inputs
        net = prototype.Net(
            Segments(inputs.starts, inputs.means, p.view("rises"), p.gradient("rises")),
            p.view("projection"),
            p.gradient("projection"),
            len(inputs) if len(state.projection) else 0,
            np.searchsorted(state.classes, np.arange(self.n_classes + 1)).astype(np.uint32),
            Clusters(*map(p.view, Clusters._fields)),
            Clusters(*map(p.gradient, Clusters._fields)),
            p.view("roots", ANCHOR),
        )
        loss = prototype.Loss(float(R["trust"]), float(R["pull"]), float(R["floor"]))
        prototype.train(p.state, p.steps, order, rates, net, self.rows, loss, survey)

    def train(self, state: _State, effort: float = 1.0, pace: float = 1.0) -> _State:
        n_tiles = len(self.rows.labels)
        batch = int(np.clip(n_tiles // 8, 1, R["batch"]))
        steps = int(effort * max(R["steps"], R["epochs"] * n_tiles / batch))
        p = self._parameters(state)
        descend(
            p,
            partial(self._run, state),
            n_tiles,
            Schedule(steps, batch, pace * R["rate"]),
            self.job,
            self.rng,
        )
        width = state.centres.shape[1]
        roots = p.view("roots")[:, :width].copy()
        roots[roots < 0.01] = 0
        return replace(
            state,
            inputs=state.inputs.bent(p.view("rises")),
            projection=p.view("projection").copy(),
            centres=p.view("centres")[:, :width].copy(),
            roots=roots,
            sizes=p.view("sizes").copy(),
        )

    def survey(self, state: _State) -> tuple[Array, Array, Array, Array]:
        n_tiles = len(self.rows.labels)
        out = aligned(n_tiles, 3 + state.centres.shape[1], TILE)
        self._run(
            state,
            self._parameters(state),
            np.arange(n_tiles, dtype=np.int32),
            np.zeros(1, np.float32),
            out,
        )
        rows = from_tiles(out, self.n_rows)
        return rows[:, 0].astype(np.intp), rows[:, 1].astype(np.intp), rows[:, 2], rows[:, 3:]


def _start(trainer: _Trainer, inputs: Inputs, projected: bool) -> _State:
    n_classes, d = trainer.n_classes, len(inputs)
    state = _State(
        inputs,
        inputs.rises,
        np.empty((0, d), np.float32),
        np.arange(n_classes),
        np.zeros((n_classes, d)),
        np.zeros((n_classes, d)),
        np.zeros((n_classes, 2)),
    )
    x = trainer.survey(state)[3]
    members = (trainer.target == state.classes[:, None]) * trainer.weights
    centres = members @ x / members.sum(1, keepdims=True)
    if projected:
        m = min(d, R["dims"])
        sample = x[:2000] - x[:2000].mean(0)
        between = centres - centres.mean(0)
        strength, axes = np.linalg.eigh(
            sample.T @ sample / len(sample) + between.T @ between / n_classes
        )
        projection = (axes[:, -m:] / (strength[-m:].clip(0) + 0.1) ** 0.25).T
        state = replace(state, projection=projection)
        centres = centres @ projection.T
    return replace(
        state, centres=centres, roots=np.full(centres.shape, R["root"] / centres.shape[1] ** 0.5)
    )


def _grow(projected: bool, data: Data, job: Job, rng: np.random.Generator) -> Iterator[Stage]:
    inputs = plan_inputs(data, R["pknots" if projected else "knots"], R["even"])
    trainer = _Trainer(data, inputs, job, rng, projected)
    state = _start(trainer, inputs, projected)
    while True:
        state = trainer.train(state)
        own, rival, right, places = trainer.survey(state)
        yield Stage(_network(state), len(state.classes), partial(_finish, state, job))
        state = _split(state, own, rival, right, places, trainer.weights, rng)


def _split(
    state: _State,
    own: Array,
    rival: Array,
    right: Array,
    places: Array,
    weights: Array,
    rng: np.random.Generator,
) -> _State:
    count = len(state.classes)
    doubt = weights * (1 - right) * (right + 0.01) ** R.get("gtrust", 0.3)
    rows = np.flatnonzero(doubt > min(0.02, doubt.max() / 2))
    keys, group = np.unique(own[rows] * count + rival[rows], return_inverse=True)
    heft = np.bincount(group, doubt[rows])
    chosen = np.argsort(-heft, kind="stable")[:count]
    draw = doubt[rows] * rng.exponential(size=len(rows)) ** R.get("gexp", 2)
    from scipy.sparse import csr_array

    sums = csr_array((draw, (group, rows)), (len(keys), len(own)))[chosen]
    seeds = sums @ places / sums.sum(1)[:, None]
    parents = keys[chosen] // count
    wins = np.bincount(own, right > 0.3, count)
    alive = wins > 0
    for c in np.setdiff1d(state.classes, state.classes[alive]):
        alive[np.searchsorted(state.classes, c)] = True
    grown = state.select(np.append(np.flatnonzero(alive), parents))
    new = slice(alive.sum(), None)
    mix = R.get("mix", 0.5)
    grown.centres[new] = mix * seeds + (1 - mix) * grown.centres[new]
    grown.roots[new] += R.get("revive", 0.3) * (
        np.sqrt((state.roots**2).mean(0)) - grown.roots[new]
    )
    return grown.select(np.argsort(grown.classes, kind="stable"))


def _finish(state: _State, job: Job, data: Data) -> Network:
    trainer = _Trainer(data, state.inputs, job, job.rng(4), len(state.projection) > 0)
    return _network(trainer.train(state, R["fin"]))


def _network(state: _State) -> Network:
    inputs = state.inputs
    low, high = inputs.ranges()
    curved = inputs.counts > 0
    gain = np.where(curved, 2 * _EDGE / np.maximum(high - low, 1e-6), 1.0)
    shift = np.where(curved, -_EDGE - gain * low, 0.0)
    layers: list[Layer] = []
    if len(state.projection):
        weights = state.projection * state.roots[0][:, None] / gain
        centres = state.centres * state.roots[0]
        middle = (centres.max(0) + centres.min(0)) / 2
        layers.append(Dense(weights, -weights @ shift - middle))
        centres, relevances = centres - middle, np.ones((1, len(weights)))
    else:
        centres, relevances = state.centres * gain + shift, (state.roots / gain) ** 2
    layers.append(Distance(centres, relevances, np.exp(state.sizes[:, 0]), state.sizes[:, 1]))
    layers.append(GroupMinimum(tuple(np.bincount(state.classes))))
    return Network(inputs.n_columns, inputs.coded(gain, shift), tuple(layers))
