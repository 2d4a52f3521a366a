"""Descent on a prototype network of fixed size."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.kernels import prototype
from pellucid.kernels.curves import Segments
from pellucid.kernels.optimiser import ANCHOR
from pellucid.kernels.prototype import PAD, Clusters
from pellucid.kernels.vector import TILE, aligned, from_tiles, to_tiles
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
from pellucid.learn.prototype.knots import sharpened
from pellucid.learn.prototype.state import State
from pellucid.network.layers import Array

_RATES = (0.026, 0.038)  # up to 500 rows, and from 5,000 on
_EPOCHS = 15
_LEAST_STEPS = 140
_MOST_TILES = 7000  # visited by one descent, unless a single epoch takes more
_LOSS = prototype.Loss(trust=0.2, floor=0.01, faint=0.1)
_IDLE = 0.01  # a smaller root of a relevance is taken for zero
_SURVEY_TILES = 500
_NOISE = noise_pool(np.random.default_rng(0))
_NO_SURVEY = np.empty((0, 0, TILE), np.float32)


class Survey(NamedTuple):
    """How the training rows stand, or a sample of them."""

    weights: Array
    own: Array  # the nearest cluster of the row's class
    rival: Array  # the nearest of any other
    right: Array  # the probability of its class
    places: Array  # in the clusters' space

    @property
    def loss(self) -> float:
        """Brier's score, if each row's doubt goes to a single rival."""
        return float(2 * np.average((1 - self.right) ** 2, weights=self.weights))


def rare_boosts(data: Data) -> Array:
    """Weights that lift rare classes, so that they are heard."""
    return _lifts(np.bincount(data.target, data.weights, data.head.width))


def _lifts(masses: Array) -> Array:
    """The factors that take each class to a tenth of an even share."""
    return np.asarray(np.clip(0.1 * masses.mean() / masses.clip(1e-30), 1, 50))


class Trainer:
    """Holds a table as shuffled tiles. Each class has a row among the first, which are surveyed."""

    def __init__(
        self, data: Data, boosts: Array, inputs: Inputs, job: Job, rng: np.random.Generator
    ) -> None:
        self.job, self.rng = job, rng
        # A boosted class's rows are repeated, so that batches meet them more often.
        counts = np.bincount(data.target, minlength=data.head.width)
        copies = np.minimum(boosts, _lifts(counts)).astype(np.intp)
        order = rng.permutation(np.repeat(np.arange(len(data)), copies[data.target]))
        self.n_rows, self.n_classes = len(order), data.head.width
        self.table_rows = len(data) * data.stands_for
        if len(order) > _SURVEY_TILES * TILE:
            firsts = np.unique(data.target[order].astype(np.int16), return_index=True)[1]
            order = np.append(order[firsts], np.delete(order, firsts))
        self.target = data.target[order]
        self.weights = data.weights[order] * (boosts / copies)[self.target]
        # A rare class of few rows is blurred as a small table would be.
        blurs = (1 - 1 / boosts) * 0.6 * (10 / counts.clip(10)) ** 0.7
        self.labels = to_tiles(np.column_stack([self.target, self.weights, blurs[self.target]]))
        self.place = partial(Inputs.positions, values=data.values, rows=order, n_jobs=job.n_jobs)
        self.positions = self.place(inputs)

    def sharpen(self, state: State) -> State:
        """Add knots where the curves want them. The trainer then serves only the result."""
        if state.projected:
            return state
        finer = sharpened(state, from_tiles(self.positions[:128], self.n_rows).T)
        if finer is not state:
            self.positions = self.place(finer.inputs)
        return finer

    def train(self, state: State, pace: float = 1.0) -> State:
        n_tiles, width = len(self.labels), state.centres.shape[1]
        # A step costs as much as a few tiles do, and more when there are many clusters.
        batch = max(1, min(n_tiles // 8, 4 if len(state.classes) < 500 else 8))
        visits = min(_EPOCHS * n_tiles, max(_MOST_TILES, n_tiles))
        rate = float(np.interp(np.log10(self.n_rows / 500), (0, 1), _RATES))
        steps = max(_LEAST_STEPS, visits // (batch * shards_for(n_tiles)))
        schedule = Schedule(steps, batch, pace * rate)
        p = self._parameters(state)
        descend(p, partial(self._run, state), n_tiles, schedule, self.job, self.rng)

        inputs = state.inputs.bent(np.exp(p.view("logs")))
        shared, centres, roots = (p.view(name)[..., :width] for name in Clusters._fields[:3])
        return replace(
            state,
            inputs=inputs,
            projection=p.view("projection").copy(),
            shared=shared.copy(),
            centres=centres.copy() if state.projected else centres.clip(*inputs.ranges()),
            roots=np.where(roots * shared < _IDLE * min(width, 50) ** 0.5, 0, roots),
            sizes=p.view("sizes").copy(),
        )

    def survey(self, state: State) -> Survey:
        out = aligned(min(len(self.labels), _SURVEY_TILES), 3 + state.centres.shape[1], TILE)
        order = np.arange(len(out), dtype=np.int32)
        self._run(state, self._parameters(state), order, np.zeros(1, np.float32), out)
        rows = from_tiles(out, self.n_rows)
        own, rival = rows[:, :2].T.astype(np.intp)
        return Survey(self.weights[: len(rows)], own, rival, rows[:, 2], rows[:, 3:])

    def _thinning(self, state: State) -> float:
        """How freely each cluster chooses what to read, from 0 (all read alike) to 1."""
        if not state.projected:
            return 1.0
        mixes, n_inputs = state.projection.shape
        roomy = n_inputs * (mixes + 20) + self.n_classes * (3 * mixes + 4)  # bytes, roughly
        if (self.job.max_bytes or roomy) < roomy:  # equal relevances take none
            return 0.0
        # Gently on many rows, and on very few, where the mixes must first find their direction.
        return float(min(self.table_rows / 150, 1, (500 / self.table_rows) ** 0.6))

    def _parameters(self, state: State) -> Parameters:
        """Penalties are priors on the whole table, so each is divided by its rows."""
        n, inputs = max(self.table_rows, 50), state.inputs
        live = _padded(np.ones(state.centres.shape[1]))
        thinning = self._thinning(state)
        # Among many clusters each is seldom in a batch, so its steps must be longer.
        haste = max(1.0, len(state.classes) / 32) ** 0.35
        start = np.log(state.first_rises)
        bending = 0.7 * (inputs.counts[inputs.owners] > 1)
        return Parameters(
            logs=Block(np.log(inputs.rises), bending, start - 5, start + 5, start, ridge=0.4 / n),
            projection=Block(state.projection, 1.8 / len(inputs) ** 0.5, ridge=0.035 / n**0.5),
            # A shared gain stays above zero, so that a rare class can still claim its column.
            shared=Block(
                _padded(state.shared),
                float(not state.projected),
                0.25 * live,
                100 * live,
                live,
                0.5 / n,
                3.5 / n,
            ),
            centres=Block(_padded(state.centres), 1.3 * haste**0.4),
            roots=Block(
                _padded(state.roots),
                rate=haste * thinning**0.5,
                lower=0,
                upper=100 * live,
                ridge=2.5 / n,
                lasso=2.2 * thinning / (haste * n),
            ),
            sizes=Block(
                state.sizes,
                rate=np.array([0.7, 2.0]),
                lower=np.array([-12, -1e6]),
                upper=np.array([8, 1e6]),
                ridge=np.array([1.3, 0.01]) / n,
            ),
        )

    def _run(
        self, state: State, p: Parameters, order: Array, rates: Array, survey: Array = _NO_SURVEY
    ) -> None:
        inputs = state.inputs
        net = prototype.Net(
            Segments(inputs.starts, inputs.means, _padded(inputs.rises), p.gradient("logs")),
            p.view("logs"),
            p.view("projection"),
            p.gradient("projection"),
            len(inputs) if state.projected else 0,
            np.searchsorted(state.classes, np.arange(self.n_classes + 1)).astype(np.uint32),
            Clusters(*map(p.view, Clusters._fields)),
            Clusters(*map(p.gradient, Clusters._fields)),
            Clusters(*(p.view(name, ANCHOR) for name in Clusters._fields)),
        )
        spans = (inputs.counts.clip(max=8) / 6).astype(np.float32)  # the first knots span about 6σ
        rows = prototype.Rows(self.positions, self.labels, _NOISE, float(state.blur), spans)
        prototype.train(p.state, p.steps, order, rates, net, rows, _LOSS, survey)


def _padded(array: Array) -> Array:
    out = np.zeros((*array.shape[:-1], -(-array.shape[-1] // PAD) * PAD), np.float32)
    out[..., : array.shape[-1]] = array
    return out
