"""Training a perceptron of a given shape on given rows: rates, penalties and noise."""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.kernels.dense import PART
from pellucid.kernels.optimiser import RATE, VELOCITY
from pellucid.kernels.perceptron import Rule
from pellucid.kernels.vector import TILE
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.checkpoint import Journal
from pellucid.learn.engine.descent import Block, Parameters, Schedule
from pellucid.learn.engine.epochs import run_epochs
from pellucid.learn.perceptron.run import Course, coded_rows, rounded_up
from pellucid.learn.perceptron.state import Perceptron, Settings
from pellucid.network.layers import Array

_LARGE = 50  # a weight that only pays if the network has learnt something


@dataclass(eq=False)
class Trainer:
    """Rows to train on and rows to validate on, coded once for every run on the same inputs."""

    data: Data
    held: Data | None
    settings: Settings
    job: Job
    journal: Journal
    seed: int
    seen: int = 0  # in a stream, the rows so far; they set the penalties and the noise
    _rows: Array | None = None

    @property
    def batch(self) -> int:
        n = len(self.data)
        if self.settings.batch or self.settings.classic:
            return min(n, self.settings.batch or 32)
        most = TILE * (1 if n < 2000 else 2 if n < 50_000 else 4)
        return -(-n // -(-n // most))  # evened out, since a short last batch would be noisy

    @property
    def epochs(self) -> int:
        """The length of one stage of growth: at least 500 steps, and few passes if rows abound."""
        n = len(self.data)
        return max(500 * self.batch // n, min(30, 1_000_000 // n), 4)

    @property
    def rate(self) -> float:
        settings = self.settings
        rate = 0.03
        if settings.classic:
            gentle = settings.activation == "sigmoid" and settings.squashed
            rate = (0.3 if gentle else 0.02) / max(1, settings.slope) ** 2
        return settings.rate or float(rate * min(1, self.batch / 32) ** 0.5)

    def train(
        self, net: Perceptron, epochs: int, pace: float = 1.0, steady: bool = False
    ) -> Perceptron:
        """Adam's rate rises and falls over the epochs, unless it is to be `steady`."""
        course, stopping = self._course(net, epochs, pace, steady), self.settings.stopping
        if self.held is None:
            stopping = replace(stopping, patience=None)
        history, reason = run_epochs(course, epochs, stopping, self.job, self.journal)
        p = course.parameters
        if not steady and course.largest_weight > _LARGE and history[-1, 0] > self._blind(net):
            raise course.divergence(len(history))  # its units are saturated or dead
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
        return self._course(net, 1, 1.0, True).measure()

    def _blind(self, net: Perceptron) -> float:
        """Nearly the mean error of a network that ignores its inputs."""
        data = self.data
        if data.classifies:
            shares = np.bincount(data.target, data.weights) / data.weights.sum()
            return float(0.95 * (1 - shares @ shares))
        return float(0.95 * (data.target / net.span[1]).var(0).sum())

    def _course(self, net: Perceptron, epochs: int, pace: float, steady: bool) -> Course:
        data, settings, n = self.data, self.settings, len(self.data)
        bends = settings.bends and not settings.classic and bool((net.inputs.counts > 1).any())
        if self._rows is None:
            self._rows = coded_rows(net, [data, *filter(None, [self.held])], bends)
        n_curves = 0 if settings.classic else int(np.flatnonzero([1, *net.inputs.counts])[-1])
        rule = Rule(
            n_train=n,
            batch=self.batch,
            shuffle=bool(settings.shuffle) and self.batch < n,
            seed=self.seed,
            adaptive=not settings.classic,
            momentum=float(settings.momentum),
            noise=self._noise(n_curves),
            n_noisy=n_curves,
        )
        schedule = Schedule(epochs * -(-n // self.batch), self.batch, pace * self.rate)
        plan = (rule, schedule, steady or settings.classic, bends)
        return Course(net, settings, self._parameters(net), self._rows, *plan, data, self.job)

    @property
    def _evidence(self) -> int:
        """The rows that penalties and noise are scaled to. A truth table must still be learnt."""
        return max(self.seen or len(self.data), 64)

    def _noise(self, n_curves: int) -> float:
        """Few rows in many dimensions leave the most room between them for noise to fill.

        Classes go on gaining from it in large tables; quantities, which it blurs, do not.
        """
        n = self._evidence
        gain, rows = (0.4, min(n, 90 * n**0.3)) if self.data.classifies else (0.12, n)
        return float(min(self.settings.alpha * min(gain * (n_curves / rows) ** 0.5, 0.25), 1))

    def _parameters(self, net: Perceptron) -> Parameters:
        """Adam's penalties weigh less as rows grow many. Only the first layer has a lasso."""
        n, inputs = self._evidence, net.inputs
        alpha, scale = self.settings.alpha, 1.0 if self.data.classifies else 0.05
        ridge = scale * alpha / n
        lasso = scale * 0.35 * min(alpha, alpha**0.5) / (1000 * n) ** 0.5
        lasso *= max(1, 2 * len(inputs) / n)  # with more inputs than rows, most must go
        bending = 0.3 * self.settings.bends * (inputs.counts[inputs.owners] > 1)
        curves = Block(inputs.rises, bending, 0, anchor=net.first_rises, ridge=15 * ridge)
        blocks = {"rises": curves}
        for i, w in enumerate(net.weights):
            value, free = np.zeros((2, len(w), rounded_up(w.shape[1], PART)), np.float32)
            value[:, : w.shape[1]] = w
            free[:, : w.shape[1]] = ~net.fixed[i] if net.fixed else 1
            links = (np.arange(len(w)) < len(w) - 1)[:, None]
            pace = min(1, 32 / len(w)) ** 0.5  # or a unit with many inputs would jump about
            blocks[f"w{i}"] = Block(
                value, pace * free, ridge=ridge * links, lasso=lasso * links * (i == 0)
            )
        parameters = Parameters(**blocks)
        if net.memory is not None:
            parameters.state[VELOCITY:RATE] = net.memory
        return parameters
