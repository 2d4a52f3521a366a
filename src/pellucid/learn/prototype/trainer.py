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
from pellucid.learn.engine.descent import Block, Parameters, Schedule, descend
from pellucid.learn.engine.tiles import TileRun, noise_pool, shards_for
from pellucid.learn.inputs import Inputs
from pellucid.learn.prototype.knots import sharpened
from pellucid.learn.prototype.rare import lifts, varied
from pellucid.learn.prototype.state import PrototypeState
from pellucid.learn.prototype.tuning import LOSS, TUNING
from pellucid.network.layers import Array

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
        """Brier's score, if each row's error goes to a single rival."""
        return float(2 * np.average((1 - self.right) ** 2, weights=self.weights))


class PrototypeTrainer:
    """Holds a table as shuffled tiles. Each class has a row among the first, which are surveyed."""

    def __init__(
        self, data: Data, boosts: Array, inputs: Inputs, job: Job, rng: np.random.Generator
    ) -> None:
        self.job, self.rng, self.boosts = job, rng, boosts
        # A boosted class's rows are repeated, so that batches meet them more often.
        counts = np.bincount(data.target, minlength=data.head.width)
        copies = np.minimum(boosts, lifts(counts)).astype(np.intp)
        order = rng.permutation(np.repeat(np.arange(len(data)), copies[data.target]))
        self.n_rows, self.n_classes = len(order), data.head.width
        self.table_rows = len(data) * data.stands_for
        if len(order) > _SURVEY_TILES * TILE:
            firsts = np.unique(data.target[order].astype(np.int16), return_index=True)[1]
            order = np.append(order[firsts], np.delete(order, firsts))
        self.target = data.target[order]
        self.weights = data.weights[order] * (boosts / copies)[self.target]
        # A rare class of few rows gets the input noise that a small table would.
        noises = (1 - 1 / boosts) * TUNING.rare_noise * (10 / counts.clip(10)) ** 0.7
        # Undoing a boost eats into the class's margin, so its small errors must not be skipped.
        error_scale = np.maximum(self.weights * copies[self.target], 1)
        labels = [self.target, self.weights, noises[self.target], error_scale]
        self.labels = to_tiles(np.column_stack(labels))
        values, order = varied(data, order, copies, rng)
        self.place = partial(Inputs.positions, values=values, rows=order, n_jobs=job.n_jobs)
        self.positions = self.place(inputs)

    def sharpen(self, state: PrototypeState) -> PrototypeState:
        """Add knots where the curves want them. The trainer then serves only the result."""
        if state.projected:
            return state
        finer = sharpened(state, from_tiles(self.positions[:128], self.n_rows).T)
        if finer is not state:
            self.positions = self.place(finer.inputs)
        return finer

    def train(self, state: PrototypeState, rate_scale: float = 1.0) -> PrototypeState:
        n_tiles, width = len(self.labels), state.centres.shape[1]
        # A step costs as much as a few tiles do, and more when there are many clusters.
        batch = max(1, min(n_tiles // 8, 4 if len(state.classes) < 500 else 8))
        visits = min(TUNING.epochs * n_tiles, max(TUNING.most_tiles, n_tiles))
        rate = float(np.interp(np.log10(self.n_rows / 500), (0, 1), TUNING.rates))
        steps = max(TUNING.least_steps, visits // (batch * shards_for(n_tiles)))
        schedule = Schedule(steps, batch, rate_scale * rate)
        p = self._parameters(state)
        run = TileRun(p, partial(self._run, state), n_tiles, schedule, self.job.n_jobs, self.rng)
        descend(run, self.job)

        inputs = state.inputs.bent(np.exp(p.view("logs")))
        shared, centres, roots = (p.view(name)[..., :width] for name in Clusters._fields[:3])
        # The lasso shrinks the roots while the scale grows to make up for it. Left so, live roots
        # would pass for idle, and the next descent's steps would be far too long for them.
        sizes = p.view("sizes").copy()
        excess = (sizes[:, :1] - TUNING.usual_scale).clip(0)
        roots = roots * np.exp(excess / 2)
        sizes[:, :1] -= excess
        idle = roots * shared < TUNING.idle_root * min(width, 50) ** 0.5
        if not state.projected:
            low, high = inputs.ranges()
            centres = centres.clip(low, high)
            # A rare value lies far out, so even a small root may decide its rows.
            reach = np.maximum(centres - low, high - centres)
            idle &= np.exp(sizes[:, :1]) * (roots * shared * reach) ** 2 < TUNING.idle_effect
        return replace(
            state,
            inputs=inputs,
            projection=p.view("projection").copy(),
            shared=shared.copy(),
            centres=centres.copy(),
            roots=np.where(idle, 0, roots),
            sizes=sizes,
        )

    def survey(self, state: PrototypeState) -> Survey:
        out = aligned(min(len(self.labels), _SURVEY_TILES), 3 + state.centres.shape[1], TILE)
        order = np.arange(len(out), dtype=np.int32)
        still = Parameters(
            logs=Block(np.log(state.inputs.rises)),
            projection=Block(state.projection),
            shared=Block(_padded(state.shared)),
            centres=Block(_padded(state.centres)),
            roots=Block(_padded(state.roots)),
            sizes=Block(state.sizes),
        )
        self._run(state, still, 0, order, np.zeros(1, np.float32), out)
        rows = from_tiles(out, self.n_rows)
        own, rival = rows[:, :2].T.astype(np.intp)
        return Survey(self.weights[: len(rows)], own, rival, rows[:, 2], rows[:, 3:])

    def _thinning(self, state: PrototypeState) -> float:
        """How freely each cluster chooses what to read, from 0 (all read alike) to 1."""
        if not state.projected:
            return 1.0
        mixes, n_inputs = state.projection.shape
        roomy = n_inputs * (mixes + 20) + self.n_classes * (3 * mixes + 4)  # bytes, roughly
        if (self.job.max_bytes or roomy) < roomy:  # equal relevances take none
            return 0.0
        # Gently on many rows, and on very few, where the mixes must first find their direction.
        return float(min(self.table_rows / 150, 1, (500 / self.table_rows) ** 0.6))

    def _parameters(self, state: PrototypeState) -> Parameters:
        """Penalties are priors on the whole table, so each is divided by its rows."""
        n, inputs = max(self.table_rows, 50), state.inputs
        live = _padded(np.ones(state.centres.shape[1]))
        thinning = self._thinning(state)
        # Among many clusters each is seldom in a batch, so its steps must be longer.
        rate_scale = max(1.0, len(state.classes) / 32) ** 0.35
        start = np.log(state.first_rises)
        # A rare class may be marked by a column that the others ignore, and by that alone.
        freedom = self.boosts[state.classes, None]
        return Parameters(
            logs=Block(
                np.log(inputs.rises),
                rate=TUNING.curve_rate * (inputs.counts[inputs.owners] > 1),
                lower=start - 5,
                upper=start + 5,
                anchor=start,
                ridge=TUNING.curve_ridge / n,
            ),
            projection=Block(
                state.projection,
                rate=TUNING.projection_rate / len(inputs) ** 0.5,
                ridge=TUNING.projection_ridge / n**0.5,
            ),
            shared=Block(
                _padded(state.shared),
                rate=float(not state.projected),
                lower=TUNING.least_shared * live,
                upper=100 * live,
                anchor=live,
                ridge=TUNING.shared_ridge / n,
                lasso=TUNING.shared_lasso / n,
            ),
            centres=Block(_padded(state.centres), rate=TUNING.centre_rate * rate_scale**0.4),
            roots=Block(
                _padded(state.roots),
                rate=rate_scale * thinning**0.5,
                lower=0,
                upper=100 * live,
                ridge=TUNING.root_ridge / (n * freedom),
                lasso=TUNING.root_lasso * thinning / (rate_scale * n),
            ),
            sizes=Block(
                state.sizes,
                rate=np.array(TUNING.size_rates),
                lower=np.array([-12, -1e6]),
                upper=np.array([8, 1e6]),
                ridge=np.array(TUNING.size_ridges) / n,
            ),
        )

    def _run(
        self,
        state: PrototypeState,
        p: Parameters,
        step: int,
        order: Array,
        rates: Array,
        survey: Array = _NO_SURVEY,
    ) -> None:
        inputs = state.inputs
        net = prototype.PrototypeNet(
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
        rows = prototype.PrototypeRows(
            self.positions, self.labels, _NOISE, float(state.input_noise), spans
        )
        prototype.train(p.state, step, order, rates, net, rows, LOSS, survey)


def _padded(array: Array) -> Array:
    out = np.zeros((*array.shape[:-1], -(-array.shape[-1] // PAD) * PAD), np.float32)
    out[..., : array.shape[-1]] = array
    return out
