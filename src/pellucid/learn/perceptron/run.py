"""One training run, laid out for the kernels."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pellucid.kernels import perceptron as kernel
from pellucid.kernels.curves import Segments
from pellucid.kernels.dense import PART
from pellucid.kernels.online import train_online
from pellucid.kernels.optimiser import GRADIENT, VALUE
from pellucid.kernels.rows import SIDE
from pellucid.kernels.units import ACTIVATIONS, LINEAR, SIGMOID
from pellucid.kernels.vector import TILE, aligned, from_tiles
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.descent import Parameters, Schedule, Shards, TrainingRun
from pellucid.learn.perceptron.state import Perceptron, Settings
from pellucid.network.layers import Array

_HUGE = 1e4  # no weight on standardised inputs has reason to pass this
_BLOCK = 2**14  # rows coded at a time
_SHARDS = 4  # of a large offline epoch; fixed, so that threads cannot change the result
_SHARD_WORK = 2**24  # rows times weights
_STRIDE_WORK = 2**28  # the same, between looks at the clock


def coded_rows(net: Perceptron, parts: Sequence[Data], bends: bool) -> Array:
    """The tables end to end, as the kernels read them. Curves that bend get positions."""
    n_in, n_targets = len(net.inputs), parts[0].target[0:1].size
    spare = aligned(sum(map(len, parts)) + 2, rounded_up(n_in + 2 + n_targets, SIDE))
    rows = rest = spare[:-2]
    for part in parts:
        own, rest = rest[: len(part)], rest[len(part) :]
        for start in range(0, len(part), _BLOCK):
            values = part.values[start : start + _BLOCK]
            if bends:
                tiles = net.inputs.positions(values, np.arange(len(values)))
                own[start : start + _BLOCK, :n_in] = from_tiles(tiles, len(values))
            else:
                own[start : start + _BLOCK, :n_in] = net.inputs.apply(values)
        own[:, n_in], own[:, n_in + 1] = 1, part.weights / part.weights.mean()
        own[:, n_in + 2 : n_in + 2 + n_targets] = (
            part.target[:, None] if part.classifies else (part.target - net.span[0]) / net.span[1]
        )
    return rows


@dataclass(eq=False)
class PerceptronRun(TrainingRun):
    """A round is an epoch. The parameters are the rises, and then w0, w1, …"""

    net: Perceptron
    settings: Settings
    parameters: Parameters
    rows: Array
    config: kernel.EpochConfig
    schedule: Schedule
    steady: bool
    bends: bool
    data: Data
    job: Job

    def __post_init__(self) -> None:
        settings, weights, classifies = self.settings, self.net.weights, self.data.classifies
        self.n_rows, self.before = len(self.data), len(self.net.history)
        self.batches = -(-self.n_rows // self.config.batch)
        firsts = np.cumsum([0, *map(len, weights)])
        layers = [
            (len(w) - 1, w.shape[1], self.parameters.start(f"w{i}"), firsts[i])
            for i, w in enumerate(weights)
        ]
        self._layout = kernel.PerceptronLayout(
            np.array(layers, np.intp),
            ACTIVATIONS.index(settings.activation),
            SIGMOID if settings.squashed else kernel.SOFTMAX if classifies else LINEAR,
            float(settings.slope),
            classifies,
            float(settings.tolerance),
        )
        self._scratch, size = self._new_scratch(), self.parameters.state.shape[1]
        large = self.batches == 1 and self.n_rows * size > _SHARD_WORK
        self._shards = Shards(self.parameters, _SHARDS, self.job.n_jobs) if large else None
        self._scratches = [self._new_scratch() for _ in range(_SHARDS if large else 0)]
        self.n_rounds = self.schedule.steps // self.batches
        self.stride = max(1, _STRIDE_WORK // (size * self.n_rows))

    def key(self) -> str:
        plan = (self.config, self.schedule, self.before, self.rows.shape, self._layout)
        digest = hashlib.sha256(repr(plan).encode())
        digest.update(self.parameters.state.data)
        return digest.hexdigest()[:24]

    def advance(self, first: int, count: int) -> Array:
        state, figures = self.parameters.state, np.zeros((count, 2, 3))
        start, stop = first * self.batches, (first + count) * self.batches
        step, epoch = self.net.steps + start, self.before + first
        if self.config.batch == 1 and not self.config.adaptive:
            given = (self.schedule.rate, self._layout, self.config, self.rows, self._scratch)
            for e in range(count):
                train_online(state, epoch + e, *given, figures[e, 0])
                figures[e, 1] = self._validate()
        elif self._shards:
            for e, rate in enumerate(self._rates(start, stop)):
                figures[e, 0] = self._sum_gradient(self._shards, epoch + e)
                kernel.update(state, self.config, step + e + 1, rate, self.n_rows)
                figures[e, 1] = self._validate()
        else:
            rates = self._rates(start, stop).reshape(count, -1)
            rest = (self._layout, self.config, self._segments(state), self.rows, self._scratch)
            kernel.train(state, step, epoch, rates, *rest, figures)
        history = self._history(figures)
        if not (history[:, 0].max() < _HUGE**2 and self.largest_weight < _HUGE):
            raise self.divergence(first + count)
        return history

    @property
    def largest_weight(self) -> float:
        return float(abs(self.parameters.state[VALUE]).max() * min(1, self.settings.slope))

    def divergence(self, epochs: int) -> ValueError:
        rate = self.settings.rate or self.schedule.rate
        return ValueError(
            f"Training diverged by epoch {self.before + epochs} with learning_rate={rate:g}. "
            f"Try a lower learning rate, such as {min(rate / 10, 0.1):g}."
        )

    def measure(self) -> Array:
        return self._history(self._measure(self.rows, self.n_rows)).ravel()

    def _rates(self, start: int, stop: int) -> Array:
        if self.steady:
            return np.full(stop - start, self.schedule.rate, np.float32)
        return self.schedule.rates(start, stop)

    def _sum_gradient(self, shards: Shards, epoch: int) -> Array:
        """An offline epoch's gradient and figures, from shards of rows that run side by side."""
        parts = np.array_split(self.rows[: self.n_rows], _SHARDS)
        figures, no_rate = np.zeros((_SHARDS, 1, 2, 3)), np.zeros((1, 1), np.float32)

        def add_up(s: int, own: Parameters) -> None:
            rows, state = parts[s], own.state
            config = self.config._replace(n_train=len(rows), batch=len(rows), updates=False)
            given = (self._layout, config, self._segments(state), rows, self._scratches[s])
            kernel.train(state, 0, epoch * _SHARDS + s, no_rate, *given, figures[s])

        shards.run(add_up)
        self.parameters.state[GRADIENT] *= _SHARDS
        errors, largest, recognised = figures[:, 0, 0].T
        return np.array([errors.sum(), largest.max(), recognised.sum()])

    def _validate(self) -> Array | float:
        held = self.rows[self.n_rows :]
        return self._measure(held, 0)[0, 1] if len(held) else 0.0

    def _measure(self, rows: Array, n_train: int) -> Array:
        state, figures = self.parameters.state, np.zeros((1, 2, 3))
        config = self.config._replace(n_train=n_train, batch=len(rows), shuffle=False)
        given = (self._layout, config, self._segments(state), rows, self._scratch, figures)
        kernel.train(state, 0, 0, np.empty((1, 0), np.float32), *given)
        return figures

    def _history(self, figures: Array) -> Array:
        n_held = len(self.rows) - self.n_rows or math.nan
        return np.asarray(figures.reshape(-1, 6)[:, :4] / (self.n_rows, 1, 1, n_held))

    def _segments(self, state: Array) -> Segments:
        inputs, count = self.net.inputs, len(self.net.inputs.rises) * self.bends
        return Segments(inputs.starts, inputs.means, state[VALUE, :count], state[GRADIENT, :count])

    def _new_scratch(self) -> kernel.Scratch:
        weights, n_in, (n_rows, stride) = self.net.weights, len(self.net.inputs), self.rows.shape
        widest = rounded_up(max(w.shape[1] for w in weights), PART)
        height = max(sum(map(len, weights)) + weights[-1].shape[1] + 1, stride)
        values = aligned(height, TILE)
        values[n_in] = 1
        return kernel.Scratch(
            order=np.zeros(n_rows, np.uint32),
            units=np.arange(widest, dtype=np.uint32),
            lanes=np.arange(TILE, dtype=np.float32),
            pool=_pool(),
            batch=aligned(stride, TILE) if self.bends else values,
            given=aligned(1 + self.data.target[0:1].size, TILE),
            values=values,
            deltas=aligned(height, TILE),
            turned=aligned(TILE * widest),
            by_layer=aligned(len(weights), 3, max(widest, rounded_up(n_in, PART))),
        )


@cache
def _pool() -> Array:
    return np.random.default_rng(0).standard_normal(2048, np.float32)


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit
