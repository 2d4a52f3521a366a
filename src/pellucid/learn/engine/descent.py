"""The descent engine: parameters, schedule and stopping, for each learner with a gradient."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pellucid.kernels import optimiser
from pellucid.kernels.threads import threaded_map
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

_ROUND_WORK = 2**26  # multiply-adds between looks at the clock
_LEAST_SPAN = 64  # steps


def shards_for(n_tiles: int) -> int:
    return 1 if n_tiles < 800 else 2


def noise_pool(rng: np.random.Generator) -> Array:
    """Standard normal numbers for blurring inputs. A kernel reads a tile of them from anywhere."""
    return rng.standard_normal(4096 + TILE, np.float32)


def descend(
    parameters: Parameters,
    advance: Advance,
    n_tiles: int,
    schedule: Schedule,
    job: Job,
    rng: np.random.Generator,
) -> None:
    """Run a schedule over shuffled tiles, or as much of it as the job's time allows.

    On a large table, each shard takes its own batches from a common start for one round, and their
    states are then averaged. The number of shards, not of threads, decides the result.
    """
    rates, shards = schedule.rates(), shards_for(n_tiles)
    visits = schedule.steps * schedule.batch * shards
    epochs = np.tile(np.arange(n_tiles, dtype=np.int32), (math.ceil(visits / n_tiles), 1))
    order = rng.permuted(epochs, axis=1).ravel()[:visits].reshape(shards, -1)
    span = max(_LEAST_SPAN, _ROUND_WORK // (parameters.state.shape[1] * schedule.batch * TILE))
    twins = [parameters, *(parameters.copy() for _ in range(shards - 1))]

    with threaded_map(job.n_jobs, shards) as each:
        for start in range(0, schedule.steps, span):
            part = rates[start : start + span]
            tiles = order[:, start * schedule.batch : (start + span) * schedule.batch]
            list(each(advance, twins, tiles, [part] * shards))
            for twin in twins:
                twin.steps += len(part)
            if shards > 1:
                _average([twin.state[: optimiser.RATE] for twin in twins])
            if job.out_of_time:
                return


def _average(states: list[Array]) -> None:
    mean, *others = states
    for other in others:
        mean += other
    mean /= len(states)
    for other in others:
        other[:] = mean
