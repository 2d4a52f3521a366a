"""Training a perceptron of a given shape on given rows."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pellucid.kernels import perceptron as kernel
from pellucid.kernels.curves import Segments
from pellucid.kernels.dense import PART
from pellucid.kernels.online import train_online
from pellucid.kernels.optimiser import RATE, VALUE, VELOCITY
from pellucid.kernels.rows import SIDE
from pellucid.kernels.units import ACTIVATIONS, LINEAR, SIGMOID
from pellucid.kernels.vector import TILE, aligned, from_tiles
from pellucid.learn.checkpoint import Journal
from pellucid.learn.data import Data, Job
from pellucid.learn.descent import Block, Parameters, Schedule
from pellucid.learn.epochs import run_epochs
from pellucid.learn.inputs import Inputs, plan_inputs
from pellucid.learn.perceptron.state import Perceptron, Settings, random_weights
from pellucid.network.layers import Array

R = dict(knots=12, even=0.5, rate=0.02, epochs=20, steps=300, trust=0.0, noise=0.0, npow=0.5, ridge=1.0, lasso=0.3, lasso2=0.0, crate=0.3, cridge=10.0, batch=128, ppow=1.0, rscale=0.1)  # fmt: skip
_HUGE = 1e4  # no weight on standardised inputs has reason to pass this
_BLOCK = 2**14  # rows coded at a time


def planned_inputs(data: Data, settings: Settings) -> Inputs:
    """Plain scaling for the classic rule, and curves for Adam."""
    return plan_inputs(data) if settings.classic else plan_inputs(data, R["knots"], R["even"])


def new_perceptron(
    data: Data,
    hidden: tuple[int, ...],
    settings: Settings,
    rng: np.random.Generator,
    inputs: Inputs | None = None,
) -> Perceptron:
    if inputs is None:
        inputs = planned_inputs(data, settings)
    span = np.array([np.zeros(data.head.width), np.ones(data.head.width)])
    if settings.squashed and not data.classifies:  # the targets are to run from 0.1 to 0.9
        span[1] = np.ptp(data.target, axis=0).clip(1e-6) / 0.8
        span[0] = data.target.min(0) - 0.1 * span[1]
    weights = random_weights([len(inputs), *hidden, data.head.width], settings, rng)
    return Perceptron(inputs, inputs.rises, tuple(weights), span)


@dataclass(eq=False)
class Trainer:
    """Rows to train on and rows to validate on, coded once for every run of one perceptron."""

    data: Data
    held: Data | None
    settings: Settings
    job: Job
    journal: Journal
    seed: int
    _rows: Array | None = None

    @property
    def batch(self) -> int:
        n = len(self.data)
        if self.settings.batch or self.settings.classic:
            return min(n, self.settings.batch or 32)
        return -(-n // -(-n // (TILE if n < 2000 else R["batch"] if n < 50_000 else 4 * TILE)))

    @property
    def epochs(self) -> int:
        """The length of one stage of growth."""
        return max(R["epochs"], min(R["steps"], R["steps"] * self.batch // len(self.data)))

    def train(
        self, net: Perceptron, epochs: int, pace: float = 1.0, steady: bool = False
    ) -> Perceptron:
        """Adam's rate rises and falls over the epochs, unless it is to be `steady`."""
        course = _Course(self, net, epochs, pace, steady)
        stopping = self.settings.stopping
        if self.held is None:
            stopping = replace(stopping, patience=None)
        history, reason = run_epochs(course, epochs, stopping, self.job, self.journal)
        p = course.parameters
        return replace(
            net,
            inputs=net.inputs.bent(p.view("rises")),
            weights=tuple(
                p.view(f"w{i}")[:, : w.shape[1]].copy() for i, w in enumerate(net.weights)
            ),
            memory=p.state[VELOCITY:RATE].copy(),
            steps=net.steps + len(history) * course.batches,
            history=np.concatenate([net.history, history]),
            reason=reason,
        )

    def measure(self, net: Perceptron) -> Array:
        """The figures of an epoch in which nothing is learnt."""
        return _Course(self, net, 1, 1.0, True).measure()

    def bends(self, net: Perceptron) -> bool:
        return not self.settings.classic and bool((net.inputs.counts > 1).any())

    def rows(self, net: Perceptron) -> Array:
        """The table as the kernels read it."""
        if self._rows is not None:
            return self._rows
        parts = [self.data] if self.held is None else [self.data, self.held]
        n_in, n_targets = len(net.inputs), self.data.target[0:1].size
        spare = aligned(sum(map(len, parts)) + 2, _up(n_in + 2 + n_targets, SIDE))
        self._rows = rest = spare[:-2]
        for part in parts:
            own, rest = rest[: len(part)], rest[len(part) :]
            for start in range(0, len(part), _BLOCK):
                values = part.values[start : start + _BLOCK]
                if self.bends(net):
                    tiles = net.inputs.positions(values, np.arange(len(values)))
                    own[start : start + _BLOCK, :n_in] = from_tiles(tiles, len(values))
                else:
                    own[start : start + _BLOCK, :n_in] = net.inputs.apply(values)
            own[:, n_in], own[:, n_in + 1] = 1, part.weights / part.weights.mean()
            own[:, n_in + 2 : n_in + 2 + n_targets] = (
                part.target[:, None]
                if part.classifies
                else (part.target - net.span[0]) / net.span[1]
            )
        return self._rows


class _Course:
    """One run, laid out for the kernels. See `epochs.Course`."""

    def __init__(
        self, trainer: Trainer, net: Perceptron, epochs: int, pace: float, steady: bool
    ) -> None:
        settings, data = trainer.settings, trainer.data
        self.n_rows, self.before, self.steps = len(data), len(net.history), net.steps
        self.batches = -(-len(data) // trainer.batch)
        self.rate = settings.rate or _rate(settings, trainer.batch)
        self.schedule = Schedule(epochs * self.batches, trainer.batch, pace * self.rate)
        self.steady = steady or settings.classic
        self.rows = trainer.rows(net)
        self.parameters = p = _parameters(net, settings, data)
        bends = trainer.bends(net)
        count = None if bends else 0
        self.segments = Segments(
            net.inputs.starts, net.inputs.means, p.view("rises")[:count], p.gradient("rises")
        )
        firsts = np.cumsum([0, *map(len, net.weights)])
        layers = [
            (len(w) - 1, w.shape[1], p.start(f"w{i}"), firsts[i]) for i, w in enumerate(net.weights)
        ]
        self.net = kernel.Net(
            np.array(layers, np.intp),
            ACTIVATIONS.index(settings.activation),
            SIGMOID if settings.squashed else kernel.SOFTMAX if data.classifies else LINEAR,
            float(settings.slope),
            data.classifies,
            float(settings.tolerance),
        )
        strength = 0.0 if settings.classic else settings.alpha
        self.rule = kernel.Rule(
            n_train=len(data),
            batch=trainer.batch,
            shuffle=bool(settings.shuffle) and self.batches > 1,
            seed=trainer.seed,
            adaptive=not settings.classic,
            momentum=float(settings.momentum),
            noise=float(
                strength
                * R["noise"]
                * (len(data) / 1000) ** -R["npow"]
                * (len(net.inputs) / 16) ** R.get("dpow", 0)
            ),
            trust=float(R["trust"] * bool(strength)),
        )
        self.scratch = _scratch(net, self.rows, data.target[0:1].size, bends)

    def key(self) -> str:
        plan = (self.rule, self.schedule, self.before, self.rows.shape, self.net.layers.tolist())
        digest = hashlib.sha256(repr(plan).encode())
        digest.update(self.parameters.state.data)
        return digest.hexdigest()[:24]

    def advance(self, first: int, count: int) -> Array:
        state, figures = self.parameters.state, np.zeros((count, 2, 3))
        if self.rule.batch == 1 and not self.rule.adaptive:
            fixed = (self.schedule.rate, self.net, self.rule, self.rows, self.scratch)
            for e in range(count):
                train_online(state, self.before + first + e, *fixed, figures[e, 0])
                if len(self.rows) > self.n_rows:
                    figures[e, 1] = self._measure(self.rows[self.n_rows :], 0)[0, 1]
        else:
            start, stop = first * self.batches, (first + count) * self.batches
            if self.steady:
                rates = np.full(stop - start, self.schedule.rate, np.float32)
            else:
                rates = self.schedule.rates(start, stop)
            place = (self.steps + start, self.before + first, rates.reshape(count, -1))
            fixed = (self.net, self.rule, self.segments, self.rows, self.scratch)
            kernel.train(state, *place, *fixed, figures)
        history = self._history(figures)
        if (
            not max(history[-1, 0] / _HUGE, abs(state[VALUE]).max() * min(1, self.net.slope))
            < _HUGE
        ):
            raise ValueError(
                f"Training diverged by epoch {self.before + first + count} with "
                f"learning_rate={self.rate:g}. Try a lower learning rate, such as {self.rate / 10:g}."
            )
        return history

    def measure(self) -> Array:
        return self._history(self._measure(self.rows, self.n_rows))[0]  # type: ignore[no-any-return]

    def _measure(self, rows: Array, n_train: int) -> Array:
        figures, no_steps = np.zeros((1, 2, 3)), np.empty((1, 0), np.float32)
        rule = self.rule._replace(n_train=n_train, batch=len(rows), shuffle=False)
        fixed = (self.net, rule, self.segments, rows, self.scratch)
        kernel.train(self.parameters.state, 0, 0, no_steps, *fixed, figures)
        return figures

    def _history(self, figures: Array) -> Array:
        n_held = len(self.rows) - self.n_rows or math.nan
        return np.asarray(figures.reshape(-1, 6)[:, :4] / (self.n_rows, 1, 1, n_held))


def _rate(settings: Settings, batch: int) -> float:
    if not settings.classic:
        return R["rate"] * min(1, batch / 32) ** 0.5
    gentle = settings.activation == "sigmoid" and settings.squashed
    return (0.3 if gentle else 0.02) * min(1, batch / 32) ** 0.5 / max(1, settings.slope) ** 2


def _parameters(net: Perceptron, settings: Settings, data: Data) -> Parameters:
    n, inputs = len(data), net.inputs
    strength = settings.alpha / 1000 * (1000 / n) ** R["ppow"]
    if not data.classifies:
        strength *= R["rscale"]
    blocks = {
        "rises": Block(
            inputs.rises,
            R["crate"] * (inputs.counts[inputs.owners] > 1),
            0.0,
            anchor=net.first_rises,
            ridge=R["cridge"] * strength,
        )
    }
    for i, w in enumerate(net.weights):
        value, free = np.zeros((2, len(w), _up(w.shape[1], PART)), np.float32)
        value[:, : w.shape[1]] = w
        free[:, : w.shape[1]] = ~net.fixed[i] if net.fixed else 1
        links = (np.arange(len(w)) < len(w) - 1)[:, None] * strength
        pace = min(1, (R.get("fan", 32) / len(w))) ** 0.5
        blocks[f"w{i}"] = Block(
            value,
            pace * free,
            ridge=R["ridge"] * links,
            lasso=R["lasso2" if i else "lasso"] * links,
        )
    parameters = Parameters(**blocks)
    if net.memory is not None:
        parameters.state[VELOCITY:RATE] = net.memory
    return parameters


def _scratch(net: Perceptron, rows: Array, n_targets: int, bends: bool) -> kernel.Scratch:
    widest = _up(max(w.shape[1] for w in net.weights), PART)
    height = max(sum(map(len, net.weights)) + net.weights[-1].shape[1] + 1, rows.shape[1])
    values = aligned(height, TILE)
    values[len(net.inputs)] = 1
    return kernel.Scratch(
        order=np.zeros(len(rows), np.uint32),
        count=np.arange(widest, dtype=np.uint32),
        lanes=np.arange(TILE, dtype=np.float32),
        pool=_pool(),
        batch=aligned(rows.shape[1], TILE) if bends else values,
        given=aligned(1 + n_targets, TILE),
        values=values,
        deltas=aligned(height, TILE),
        turned=aligned(TILE * widest),
        by_layer=aligned(2 * len(net.weights), widest),
    )


@cache
def _pool() -> Array:
    return np.random.default_rng(0).standard_normal(2048, np.float32)


def _up(count: int, unit: int) -> int:
    return -(-count // unit) * unit
