"""A run over shuffled tiles of rows, for the prototype and radial kernels."""

import math
from collections.abc import Callable

import numpy as np

from pellucid.kernels.vector import TILE
from pellucid.learn.engine.descent import Parameters, Schedule, Shards, TrainingRun
from pellucid.network.layers import Array

# Takes parameters, the steps made so far, an order of tiles and a rate for each batch in it.
Kernel = Callable[[Parameters, int, Array, Array], None]

_ROUND_WORK = 2**26  # multiply-adds
_LEAST_ROUND = 64  # steps
_SHARDED_TILES = 800


def shards_for(n_tiles: int) -> int:
    return 1 if n_tiles < _SHARDED_TILES else 2


def noise_pool(rng: np.random.Generator) -> Array:
    """Standard normal numbers to add to inputs. A kernel reads a tile of them from anywhere."""
    return rng.standard_normal(4096 + TILE, np.float32)


class TileRun(TrainingRun):
    """On a large table, each shard takes batches of its own for a round at a time."""

    def __init__(
        self,
        parameters: Parameters,
        kernel: Kernel,
        n_tiles: int,
        schedule: Schedule,
        n_jobs: int | None,
        rng: np.random.Generator,
        least_shards: int = 1,
    ) -> None:
        self.parameters, self._kernel, self._batch = parameters, kernel, schedule.batch
        self._rates, n_shards = schedule.rates(), max(least_shards, shards_for(n_tiles))
        self._shards = Shards(parameters, n_shards, n_jobs)
        visits = schedule.steps * schedule.batch * n_shards
        epochs = np.tile(np.arange(n_tiles, dtype=np.int32), (math.ceil(visits / n_tiles), 1))
        self._order = rng.permuted(epochs, axis=1).ravel()[:visits].reshape(n_shards, -1)
        step_work = parameters.state.shape[1] * schedule.batch * TILE
        self._round = max(_LEAST_ROUND, _ROUND_WORK // step_work)
        self.n_rounds = math.ceil(schedule.steps / self._round)

    def advance(self, first: int, count: int) -> float:
        start, stop = first * self._round, (first + count) * self._round
        rates = self._rates[start:stop]
        tiles = self._order[:, start * self._batch : stop * self._batch]
        self._shards.run(lambda shard, own: self._kernel(own, start, tiles[shard], rates))
        return math.nan
