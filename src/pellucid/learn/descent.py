"""The descent engine: parameters, schedule and stopping, for each learner with a gradient."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pellucid.kernels import optimiser
from pellucid.kernels.threads import in_threads
from pellucid.kernels.vector import TILE, aligned
from pellucid.learn.data import Job
from pellucid.network.layers import Array


class Block(NamedTuple):
    """One array of parameters and how it is trained. Settings broadcast against `value`."""

    value: Array
    rate: Array | float = 1.0  # a multiple of the schedule's rate; 0 freezes
    lower: Array | float = -1e6
    upper: Array | float = 1e6
    anchor: Array | float = 0.0
    ridge: Array | float = 0.0
    lasso: Array | float = 0.0


_ROWS = [getattr(optimiser, name.upper()) for name in Block._fields]


class Parameters:
    """Named blocks in the one flat `state` that `kernels.optimiser` updates."""

    def __init__(self, **blocks: Block) -> None:
        self.steps = 0
        self._places = {}
        size = 0
        for name, block in blocks.items():
            self._places[name] = (slice(size, size + block.value.size), block.value.shape)
            size += -(-block.value.size // 16) * 16
        self.state = aligned(optimiser.ROWS, -(-size // TILE) * TILE)
        for name, block in blocks.items():
            for row, setting in zip(_ROWS, block, strict=True):
                if isinstance(setting, np.ndarray) or setting:
                    self.view(name, row)[...] = setting

    def view(self, name: str, row: int = optimiser.VALUE) -> Array:
        """A block's part of a row of the state, in the block's shape."""
        place, shape = self._places[name]
        return self.state[row, place].reshape(shape)

    def start(self, name: str) -> int:
        """Where a block begins in each row of the state."""
        return self._places[name][0].start

    def gradient(self, name: str) -> Array:
        return self.view(name, optimiser.GRADIENT)

    def copy(self) -> "Parameters":
        twin = copy.copy(self)
        twin.state = aligned(*self.state.shape)
        twin.state[:] = self.state
        return twin


class Schedule(NamedTuple):
    """`steps` batches of `batch` tiles each, at a rate that warms up and then falls to zero."""

    steps: int
    batch: int
    rate: float

    def rates(self, start: int = 0, stop: int | None = None) -> Array:
        done = (np.arange(start, self.steps if stop is None else stop) + 0.5) / self.steps
        shape = np.minimum(done * 20, 1) * (1 + np.cos(np.pi * done)) / 2
        return np.asarray(self.rate * shape, np.float32)


# Takes parameters, an order of tiles and a rate for each batch in it, and makes those steps.
Advance = Callable[[Parameters, Array, Array], None]

_ROUND_WORK = 2**25  # multiply-adds between looks at the clock


def descend(
    parameters: Parameters,
    advance: Advance,
    n_tiles: int,
    schedule: Schedule,
    job: Job,
    rng: np.random.Generator,
    shards: int = 1,
) -> None:
    """Run a schedule over shuffled tiles, or as much of it as the job's time allows.

    With several `shards`, each takes its own batches from a common start for one round, and their
    states are then averaged. The number of shards, not of threads, decides the result.
    """
    rates = schedule.rates()
    visits = schedule.steps * schedule.batch * shards
    epochs = np.tile(np.arange(n_tiles, dtype=np.int32), (math.ceil(visits / n_tiles), 1))
    order = rng.permuted(epochs, axis=1).ravel()[:visits].reshape(shards, -1)
    span = max(32, _ROUND_WORK // (parameters.state.shape[1] * schedule.batch * TILE))
    twins = [parameters, *(parameters.copy() for _ in range(shards - 1))]

    for start in range(0, schedule.steps, span):
        tiles, part = (
            order[:, start * schedule.batch : (start + span) * schedule.batch],
            rates[start : start + span],
        )
        in_threads(lambda s: advance(twins[s], tiles[s], part), range(shards), job.n_jobs)  # noqa: B023
        if shards > 1:
            mean = sum(twin.state[: optimiser.RATE] for twin in twins) / shards
        for twin in twins:
            twin.steps += len(part)
            if shards > 1:
                twin.state[: optimiser.RATE] = mean
        if job.out_of_time:
            return
