"""The one driver of a descent, for each learner with a gradient, and the parameters it moves."""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from pellucid.kernels import optimiser
from pellucid.kernels.threads import in_threads, raise_if_cancelled
from pellucid.kernels.vector import TILE, aligned
from pellucid.learn.data import Job
from pellucid.learn.engine.checkpoint import Checkpoint
from pellucid.learn.engine.epochs import CALLBACK, LIMIT, PLATEAU, TARGET, TIME, Stopping, epochs_of
from pellucid.network.layers import Array

_WARM_UP = 20  # the rate rises over one step in this many
_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Block:
    """One array of parameters and how it is trained. Settings broadcast against `value`."""

    value: Array
    _: KW_ONLY
    rate: Array | float = 1.0  # a multiple of the schedule's rate; 0 freezes
    lower: Array | float = -1e6
    upper: Array | float = 1e6
    anchor: Array | float = 0.0  # where the ridge pulls
    ridge: Array | float = 0.0
    lasso: Array | float = 0.0


class Parameters:
    """Named blocks in the one flat `state` that `kernels.optimiser` updates."""

    def __init__(self, **blocks: Block) -> None:
        self._places = {}
        size = 0
        for name, block in blocks.items():
            self._places[name] = (slice(size, size + block.value.size), block.value.shape)
            size += -(-block.value.size // 16) * 16
        self.state = aligned(optimiser.ROWS, -(-size // TILE) * TILE)
        for name, block in blocks.items():
            for field, setting in vars(block).items():
                if isinstance(setting, np.ndarray) or setting:
                    self.view(name, getattr(optimiser, field.upper()))[...] = setting

    def view(self, name: str, row: int = optimiser.VALUE) -> Array:
        """A block's part of a row of the state, in the block's shape."""
        place, shape = self._places[name]
        return self.state[row, place].reshape(shape)

    def start(self, name: str) -> int:
        """Where a block begins in each row of the state."""
        return self._places[name][0].start

    def gradient(self, name: str) -> Array:
        return self.view(name, optimiser.GRADIENT)

    def copy(self) -> Parameters:
        twin = copy.copy(self)
        twin.state = aligned(*self.state.shape)
        twin.state[:] = self.state
        return twin


class Schedule(NamedTuple):
    """`steps` batches of the size `batch`, at a rate that warms up and then falls to zero."""

    steps: int
    batch: int
    rate: float

    def rates(self, start: int = 0, stop: int | None = None) -> Array:
        done = (np.arange(start, self.steps if stop is None else stop) + 0.5) / self.steps
        shape = np.minimum(done * _WARM_UP, 1) * (1 + np.cos(np.pi * done)) / 2
        return np.asarray(self.rate * shape, np.float32)


class Shards:
    """Copies of the parameters that work side by side from a common start, and are then averaged.

    The number of shards, not of threads, decides the result.
    """

    def __init__(self, parameters: Parameters, count: int, n_jobs: int | None) -> None:
        self.copies = [parameters, *(parameters.copy() for _ in range(count - 1))]
        self.n_jobs = n_jobs

    def run(self, work: Callable[[int, Parameters], None]) -> None:
        """Call `work(shard, its parameters)` for each. The mean is left in the original."""
        mean, *others = (own.state[: optimiser.RATE] for own in self.copies)
        for other in others:
            other[:] = mean
        in_threads(lambda task: work(*task), enumerate(self.copies), self.n_jobs)
        for other in others:
            mean += other
        if others:
            mean /= len(self.copies)


class TrainingRun(ABC):
    """A network and its rows, ready to train in rounds. Where it has figures, a round is an epoch.

    A run with no figures can neither be watched by `Stopping` nor kept in a checkpoint.
    """

    parameters: Parameters
    n_rounds: int
    stride: int = 1  # rounds between looks at the clock
    n_rows: int = 0  # that its figures cover; 0 if it has none
    before: int = 0  # epochs that the network has already had

    @abstractmethod
    def advance(self, first: int, count: int) -> Array | float:
        """Run these rounds, and return their figures (count, 4), or NaN."""

    def measure(self) -> Array | float:
        """The figures of the network as it stands."""
        return math.nan

    def key(self) -> str:
        """Its name in a checkpoint. Equal keys must mean equal runs."""
        return ""


def descend(
    run: TrainingRun,
    job: Job,
    stopping: Stopping | None = None,
    checkpoint: Checkpoint | None = None,
) -> tuple[Array, str]:
    """Train, or go on from where the checkpoint left off. Returns the history and why it ended.

    With a `patience`, the network ends as it was in its best epoch.
    """
    stopping, checkpoint = stopping or Stopping(), checkpoint or Checkpoint()
    state, limit = run.parameters.state[: optimiser.RATE], run.n_rounds
    history, best, reason = np.empty((0, 4)), state[optimiser.VALUE].copy(), ""
    key = f"{checkpoint.n_fits} {run.key()}" if checkpoint.path else ""
    if key in checkpoint.runs:
        state[:], best[:], history, reason = checkpoint.runs[key]
    stride = 1 if stopping.watches_each_epoch else run.stride
    done, reported = len(history), -math.inf
    peak = int(history[:, 3].argmin()) if done and stopping.patience else 0

    while not reason:
        count = min(stride, limit - done)
        if done + count > len(history):
            history = np.concatenate([history[:done], np.empty((done + count, 4))])
        history[done : done + count] = run.advance(done, count)
        done += count
        last = history[done - 1]
        if stopping.reached(last, run.n_rows):  # while the weights moved; so look again
            last[:] = run.measure()
            reason = TARGET if stopping.reached(last, run.n_rows) else ""
        if stopping.patience and (reason or done == 1 or last[3] < history[peak, 3]):
            peak, best = done - 1, state[optimiser.VALUE].copy()
        if not reason and stopping.patience and done - 1 - peak >= stopping.patience:
            reason = PLATEAU
        reason = reason or (LIMIT if done == limit else "")
        if key:
            checkpoint.note(key, (state.copy(), best, history[:done], reason))
        raise_if_cancelled()

        if run.n_rows:
            (epoch,) = epochs_of(last[None], run.before + done - 1)
            if stopping.callback and stopping.callback(epoch) and reason != TARGET:
                reason = CALLBACK
            if job.report and (reason or time.monotonic() > reported + _REPORT_SECONDS):
                reported = time.monotonic()
                job.report(f"epoch {epoch.epoch}/{run.before + limit}: {epoch}")
        reason = reason or (TIME if job.out_of_time else "")
    if stopping.patience:
        state[optimiser.VALUE] = best
    return history[:done], reason
