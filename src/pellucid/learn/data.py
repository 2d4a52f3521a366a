"""A labelled table as the learners see it, and the job that they are given."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, unique

import numpy as np

from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.schema.column import Column, Dialect
from pellucid.network.signals.stage import Signals


@dataclass(frozen=True, eq=False)
class Data:
    columns: tuple[Column, ...]
    values: Array  # float32 (n, columns), C-ordered: what a Network reads
    target: Array  # class indices (n,), or standardised float32 quantities (n, targets)
    weights: Array  # float32 (n,), positive, with a mean near 1
    head: Classes | Quantities
    usable: tuple[int, ...]  # the columns that the network may read
    stands_for: float = 1.0  # rows of the whole table for each unit of weight, if this is a sample
    dialect: Dialect = field(default_factory=Dialect)  # how the table was written
    signals: Signals | None = None  # the stage that made the columns, if rows are windows

    def __len__(self) -> int:
        return len(self.values)

    @property
    def classifies(self) -> bool:
        return isinstance(self.head, Classes)

    def take(self, rows: Array) -> Data:
        values, target, weights = self.values[rows], self.target[rows], self.weights[rows]
        return replace(self, values=values, target=target, weights=weights)

    def sample(self, most: int, rng: np.random.Generator, among: Array | None = None) -> Data:
        """About `most` rows, of all or of those given.

        Rare classes are kept whole, and weights keep each class's total.
        """
        rows = np.arange(len(self)) if among is None else among
        if len(rows) <= most:
            return self if among is None else self.take(rows)
        if not self.classifies:
            return self.take(rows[np.sort(rng.choice(len(rows), most, replace=False))])
        target = self.target[rows]
        counts = np.bincount(target, minlength=self.head.width).clip(1)
        shares = np.clip(most / len(rows), most / (4 * len(counts) * counts), 1).clip(max=1)
        kept = rng.random(len(rows)) < shares[target]
        kept[np.unique(target.astype(np.int16), return_index=True)[1]] = True
        part = self.take(rows[kept])
        weights = part.weights / shares[part.target]
        mean = float(weights.mean())
        weights = (weights / mean).astype(np.float32)
        return replace(part, weights=weights, stands_for=self.stands_for * mean)


def targets_of(data: Data) -> Array:
    """(n, outputs): a flag for each class, or the quantities."""
    if data.classifies:
        return np.asarray(data.target[:, None] == np.arange(data.head.width), np.float32)
    return data.target


Split = tuple[Array, Array]  # the rows that train, and the rows that validate


@unique
class Stream(IntEnum):
    """What a fit draws random numbers for. Each has its own, so that none can disturb another."""

    FOLDS = 0
    VALIDATION_ROWS = 1
    SEARCH_ROWS = 2
    GROWTH = 3
    FINISHING = 4
    STATUS = 5
    EPOCHS = 6
    CORES = 7
    SHARED_CURVES = 8
    JOINING = 9
    FIRST_WEIGHTS = 10
    CALIBRATION = 11
    SCORECARD = 12
    TEACHING = 13
    SIGNALS = 14
    NOVELTY = 15
    LOOKUPS = 16


@dataclass(frozen=True)
class Job:
    """Budgets and means, common to every learner."""

    seed: int = 0
    max_bytes: int | None = None
    max_features: int | None = None
    deadline: float = math.inf  # on time.monotonic()
    n_jobs: int | None = None
    splits: Sequence[Split] = ()  # if empty, the sizing routine draws its own
    split_name: str = ""
    report: Callable[[str], None] | None = None  # takes one line of progress, from any thread
    groups: Array | None = None  # each row's (0, 1, 2, …), if the `splits` keep groups whole

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def rng(self, stream: int, *task: int) -> np.random.Generator:
        """Random numbers that depend only on the seed, a `Stream` and the task within it."""
        return np.random.default_rng([self.seed, stream, *task])
