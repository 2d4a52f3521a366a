"""Training a perceptron of a given shape on given rows: rates, penalties and noise."""

from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np

from pellucid.kernels.dense import PART
from pellucid.kernels.optimiser import RATE, VELOCITY
from pellucid.kernels.perceptron import EpochConfig
from pellucid.kernels.vector import TILE
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.checkpoint import Checkpoint
from pellucid.learn.engine.descent import Block, Parameters, Schedule, descend
from pellucid.learn.perceptron.run import PerceptronRun, coded_rows, rounded_up
from pellucid.learn.perceptron.state import Perceptron, Settings
from pellucid.learn.perceptron.tuning import TUNING
from pellucid.network.layers import Array

_LARGE = 50  # a weight that only pays if the network has learnt something


@dataclass(eq=False)
class PerceptronTrainer:
    """Rows to train on and rows to validate on, coded once for every run on the same inputs."""

    data: Data
    held: Data | None
    settings: Settings
    job: Job
    checkpoint: Checkpoint
    seed: int
    seen: int = 0  # in a stream, the rows so far; they set the penalties and the noise
    _rows: Array | None = None

    @property
    def batch(self) -> int:
        n = len(self.data)
        if self.settings.batch or self.settings.classic:
            return min(n, self.settings.batch or TUNING.plain_batch)
        most = TILE << bisect(TUNING.batch_doublings, n)
        return -(-n // -(-n // most))  # evened out, since a short last batch would be noisy

    @property
    def epochs(self) -> int:
        """The length of one stage of growth: enough steps, and few passes if rows abound."""
        n, (fewest, most) = len(self.data), TUNING.epochs
        passes = int(self.settings.effort * min(most, TUNING.row_visits // n))
        return max(TUNING.least_steps * self.batch // n, passes, fewest)

    @property
    def rate(self) -> float:
        settings = self.settings
        rate = TUNING.rate
        if settings.classic:
            gentle = settings.activation == "sigmoid" and settings.squashed
            rate = TUNING.sigmoid_rate if gentle else TUNING.classic_rate
            rate /= max(1, settings.slope) ** 2
        return settings.rate or float(rate * min(1, self.batch / TUNING.plain_batch) ** 0.5)

    def train(
        self, net: Perceptron, epochs: int, rate_scale: float = 1.0, steady: bool = False
    ) -> Perceptron:
        """Adam's rate rises and falls over the epochs, unless it is to be `steady`."""
        run, stopping = self._run(net, epochs, rate_scale, steady), self.settings.stopping
        if self.held is None:
            stopping = replace(stopping, patience=None)
        history, reason = descend(run, self.job, stopping, self.checkpoint)
        p = run.parameters
        if (
            not steady
            and run.largest_weight > _LARGE
            and history[-1, 0] > self._guessing_error(net)
        ):
            raise run.divergence(len(history))  # its units are saturated or dead
        return replace(
            net,
            inputs=net.inputs.bent(p.view("rises")),
            weights=tuple(
                p.view(f"w{i}")[:, : w.shape[1]].copy() for i, w in enumerate(net.weights)
            ),
            memory=p.state[VELOCITY:RATE].copy(),
            steps=net.steps + len(history) * run.batches,
            history=np.concatenate([net.history, history]),
            reason=reason,
        )

    def measure(self, net: Perceptron) -> Array:
        """The figures of an epoch in which nothing is learnt."""
        return self._run(net, 1, 1.0, True).measure()

    def _guessing_error(self, net: Perceptron) -> float:
        """Nearly the mean error of a network that ignores its inputs."""
        data = self.data
        if data.classifies:
            shares = np.bincount(data.target, data.weights) / data.weights.sum()
            return float(0.95 * (1 - shares @ shares))
        return float(0.95 * (data.target / net.span[1]).var(0).sum())

    def _run(self, net: Perceptron, epochs: int, rate_scale: float, steady: bool) -> PerceptronRun:
        data, settings, n = self.data, self.settings, len(self.data)
        bends = settings.bends and not settings.classic and bool((net.inputs.counts > 1).any())
        if self._rows is None:
            self._rows = coded_rows(net, [data, *filter(None, [self.held])], bends)
        n_curves = 0 if settings.classic else int(np.flatnonzero([1, *net.inputs.counts])[-1])
        config = EpochConfig(
            n_train=n,
            batch=self.batch,
            shuffle=bool(settings.shuffle) and self.batch < n,
            seed=self.seed,
            adaptive=not settings.classic,
            momentum=float(settings.momentum),
            noise=self._noise(n_curves),
            n_noisy=n_curves,
        )
        schedule = Schedule(epochs * -(-n // self.batch), self.batch, rate_scale * self.rate)
        plan = (config, schedule, steady or settings.classic, bends)
        return PerceptronRun(
            net, settings, self._parameters(net), self._rows, *plan, data, self.job
        )

    @property
    def _table_rows(self) -> int:
        """The rows that penalties and noise are scaled to."""
        return max(self.seen or len(self.data), TUNING.least_rows)

    def _noise(self, n_curves: int) -> float:
        """Few rows in many dimensions leave the most room between them for noise to fill.

        Classes go on gaining from it in large tables; quantities, which it blurs, do not.
        """
        n = self._table_rows
        if self.data.classifies:
            noise = TUNING.class_noise * (n_curves / min(n, 90 * n**0.3)) ** 0.5
        else:
            noise = TUNING.quantity_noise * (n_curves / n) ** 0.5
        return float(min(self.settings.alpha * min(noise, TUNING.most_noise), 1))

    def _parameters(self, net: Perceptron) -> Parameters:
        """Adam's penalties weigh less as rows grow many. Only the first layer has a lasso."""
        n, inputs = self._table_rows, net.inputs
        alpha, scale = self.settings.alpha, 1.0 if self.data.classifies else TUNING.quantity_penalty
        ridge = scale * alpha / n
        lasso = scale * TUNING.lasso * min(alpha, alpha**0.5) / (1000 * n) ** 0.5
        lasso *= max(1, 2 * len(inputs) / n)  # with more inputs than rows, most must go
        bending = TUNING.curve_rate * self.settings.bends * (inputs.counts[inputs.owners] > 1)
        stiffness = TUNING.curve_ridge * ridge
        curves = Block(inputs.rises, rate=bending, lower=0, anchor=net.first_rises, ridge=stiffness)
        blocks = {"rises": curves}
        for i, w in enumerate(net.weights):
            value, free = np.zeros((2, len(w), rounded_up(w.shape[1], PART)), np.float32)
            value[:, : w.shape[1]] = w
            free[:, : w.shape[1]] = ~net.fixed[i] if net.fixed else 1
            links = (np.arange(len(w)) < len(w) - 1)[:, None]
            rate = min(1, TUNING.steady_fan_in / len(w)) ** 0.5
            blocks[f"w{i}"] = Block(
                value, rate=rate * free, ridge=ridge * links, lasso=lasso * links * (i == 0)
            )
        parameters = Parameters(**blocks)
        if net.memory is not None:
            parameters.state[VELOCITY:RATE] = net.memory
        return parameters
