"""Passes over a table too large to hold: they choose the rows that the ordinary learner sees.

Each row draws one fixed random number, and is kept if that is below its chance of being kept.
A kept row weighs one over that chance, so every sample stands for the whole table.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import narwhals
import numpy as np

from pellucid.limits import MAX_CLASSES
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema import cells

Batch = tuple[Any, ...]  # X, y and perhaps groups

_LEAST_OF_A_CLASS = 0.1  # of an even share of the sample


class Sample(NamedTuple):
    X: Any
    y: Any
    groups: Array | None
    chances: Array
    base_chances: Array  # without the lift that doubt gives
    draws: Array


def _each(function: Callable[[int, Batch], Any], batches: Iterable[Any]) -> list[Any]:
    """Apply a pass to every batch: here, or on the cluster if the batches are Dask's."""
    dask = sys.modules.get("dask")
    if dask and isinstance(batches, list) and batches and dask.is_dask_collection(batches[0]):
        task = dask.delayed(function)
        return list(dask.compute(*(task(i, batch) for i, batch in enumerate(batches))))
    return [function(i, batch) for i, batch in enumerate(batches)]


def _labels(y: Any) -> tuple[list[Any], Array]:
    series = narwhals.from_native(y, series_only=True, pass_through=True)
    return cells.distinct(series if isinstance(series, narwhals.Series) else np.asarray(y).ravel())


def _count(classifies: bool, _: int, batch: Batch) -> Counter[Any]:
    if not classifies:
        return Counter({None: len(batch[1])})
    found, codes = _labels(batch[1])
    counts = +Counter(dict(zip(found, np.bincount(codes).tolist(), strict=False)))
    if any(cells.is_gap(label) and not isinstance(label, str) for label in counts):
        raise ValueError("Input y contains NaN: a row has no label. Leave such rows out.")
    if len(counts) > MAX_CLASSES:
        raise ValueError(f"The target has more classes than the limit of {MAX_CLASSES:,}.")
    return counts


def count_rows(batches: Iterable[Any], classifies: bool) -> Counter[Any]:
    """The rows of each class; in regression, all rows under None."""
    if iter(batches) is batches:
        raise TypeError("The batches are read several times, so give a list or other re-iterable.")
    counts: Counter[Any] = sum(_each(partial(_count, classifies), batches), Counter())
    if not counts:
        raise ValueError("The table is empty: its batches hold no rows.")
    return counts


def doubts(model: Model, X: Any, y: Any) -> Array:
    """How badly the model does on each row, from 0 to 1."""
    if isinstance(model.head, Classes):
        found, codes = _labels(y)
        index = {label: k for k, label in enumerate(model.head.array.tolist())}
        truth = np.array([index.get(label, 0) for label in found], np.intp)[codes]
        return np.asarray(1 - model.predict_proba(X)[np.arange(len(truth)), truth])
    errors = (np.asarray(y, float).T - model.predict(X).T).reshape(-1, len(y)).T
    return np.asarray(np.abs(errors / np.maximum(model.head.scales, 1e-300)).mean(1).clip(max=1))


@dataclass(frozen=True)
class Sampler:
    """Keeps about `rows` rows, and more of rare classes. A `model` adds `lift` times its doubt."""

    counts: Counter[Any]
    rows: int
    seed: int
    model: Model | None = None
    lift: float = 0.0

    @property
    def even_chance(self) -> float:
        return min(1.0, self.rows / self.counts.total())

    def draw(self, batches: Iterable[Any]) -> Sample:
        parts = [part for part in _each(self._keep, batches) if part]
        return Sample(*map(_joined, zip(*parts, strict=True)))

    def _keep(self, index: int, batch: Batch) -> Sample | None:
        X, y, groups = batch[0], batch[1], (*batch, None)[2]
        if not len(y):
            return None
        base = np.full(len(y), self.even_chance)
        if None not in self.counts:
            found, codes = _labels(y)
            least = _LEAST_OF_A_CLASS * self.rows / len(self.counts)
            base = np.clip([least / max(self.counts[x], 1) for x in found], base[0], 1)[codes]
        draws = np.random.default_rng([self.seed, index]).random(len(y))
        chances = base.copy()
        if self.model:
            open_ = np.flatnonzero(draws < base + self.lift)  # no other row can be kept
            chances[open_] += self.lift * doubts(self.model, _rows(X, open_), _rows(y, open_))
        kept = np.flatnonzero(draws < chances)
        groups = None if groups is None else np.asarray(groups)[kept]
        chances = chances[kept].clip(max=1)
        return Sample(_rows(X, kept), _rows(y, kept), groups, chances, base[kept], draws[kept])


def _wrapped(table: Any) -> Any:
    """A Narwhals frame or series, or else an array."""
    found = narwhals.from_native(table, eager_only=True, allow_series=True, pass_through=True)
    return found if isinstance(found, narwhals.DataFrame | narwhals.Series) else np.asarray(table)


def _rows(table: Any, rows: Array) -> Any:
    return narwhals.to_native(_wrapped(table)[rows], pass_through=True)


def _joined(parts: tuple[Any, ...]) -> Any:
    if parts[0] is None:
        return None
    wrapped = list(map(_wrapped, parts))
    if isinstance(wrapped[0], np.ndarray):
        return np.concatenate(parts)
    if isinstance(wrapped[0], narwhals.DataFrame):
        return narwhals.concat(wrapped).to_native()
    name = wrapped[0].name or "target"
    return narwhals.concat([part.alias(name).to_frame() for part in wrapped])[name].to_native()
