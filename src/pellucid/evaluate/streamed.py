"""Fitting a table too large to hold. It trains once, without the rows that give the score.

The splitter sees an even sample of the table. Each row then goes with the sample's nearest row, or
with its group.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from pellucid.evaluate.cluster import as_tasks
from pellucid.evaluate.examples import Examples
from pellucid.evaluate.plan import Plan
from pellucid.evaluate.scores import predictions
from pellucid.learn.search.splits import LastRows, class_by_class, last_rows, strata_of
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.network.schema.batches import class_indices
from pellucid.tables.patterns import row_keys
from pellucid.tables.spool import Part, read_part
from pellucid.tables.survey import GROUP, Schema
from pellucid.tables.table import listed, notice
from pellucid.tables.training import Training

_PARTS = 10  # one of which is held out
_MOST_RANDOM = 200_000
_BLOCKS = 100
_RARE = 50  # rows; a class with fewer has none to spare


@dataclass(frozen=True, eq=False)
class Piece:
    """A spooled batch. `held` marks its labelled rows that do not train."""

    schema: Schema
    part: Part
    held: Array
    blocks: Array | None  # which stretch of the file each row is in, if those err together

    def rows(self, held: bool) -> tuple[pl.DataFrame, Any, Array | None]:
        """X, y and groups."""
        chosen, targets = self.held == held, self.schema.targets
        frame = self.schema.finish(read_part(self.part)).filter(chosen)
        groups = None if self.blocks is None else self.blocks[chosen]
        groups = frame[GROUP].to_numpy() if GROUP in frame else groups
        return frame[self.schema.features], frame[targets if targets[1:] else targets[0]], groups


@dataclass(frozen=True)
class _Batches:
    pieces: list[Piece]

    def __iter__(self) -> Iterator[Any]:
        return (piece.rows(held=False) for piece in self.pieces)


def fit_streamed(
    estimator: Any, training: Training, sample: Examples, plan: Plan, on_dask: bool
) -> Score | None:
    """Fit the estimator in place, and score it unless the plan has no splits."""
    pieces, split = _pieces(training, sample, plan)
    if plan.ordered:
        estimator.set_params(cv=LastRows())
    readers = [partial(piece.rows, False) for piece in pieces]
    estimator.fit_batches(as_tasks(readers) if on_dask else _Batches(pieces))
    spared = [piece for piece in pieces if piece.held.any()]
    series = sample.groups is None and plan.groups is not None
    repeated = _duplicates(pieces) if series and spared else np.zeros(0, np.uint64)
    return _score(estimator.model_, spared, repeated, split) if spared else None


def _pieces(training: Training, sample: Examples, plan: Plan) -> tuple[list[Piece], str]:
    schema, total, start = training.schema, training.rows, 0
    strata = strata_of(sample.truth)
    by_class, late = class_by_class(strata), last_rows(strata, sample.values, _PARTS)
    pieces, labels = [], []
    for part in training.parts:
        frame = schema.finish(read_part(part))
        places = np.arange(start, start := start + len(frame))
        blocks = (places * _BLOCKS // total).astype(np.uint8)
        if not plan.splits:
            held, split = np.zeros(len(frame), bool), ""
        elif GROUP in frame:
            chosen = training.frame[GROUP][plan.splits[0][1]].unique().implode()
            held, split = frame[GROUP].is_in(chosen).to_numpy(), "whole groups"
        elif plan.random:
            share = min(1 / _PARTS, _MOST_RANDOM / total)
            held, split = row_keys(frame[schema.features]) / 2.0**64 < share, "random rows"
        elif plan.ordered or by_class:
            held = late[places * len(sample) // total]
            split = "the last part of each class" if by_class else "the last tenth of the file"
        else:
            held = blocks % _PARTS == _PARTS // 2 - 1
            split = f"{_BLOCKS // _PARTS} of {_BLOCKS} blocks of consecutive rows"
        pieces.append(Piece(schema, part, held, None if plan.random else blocks))
        labels.append(frame[schema.targets[0]].filter(held))
    lost = dict(pl.concat(labels).alias("").value_counts().iter_rows()) if training.classes else {}
    if rare := [k for k, n in lost.items() if training.classes[k] < max(_RARE, 2 * n)]:
        notice(f"No row of {listed(rare)} could be spared from training, so none is in the score.")
        for piece, own in zip(pieces, labels, strict=True):
            piece.held[piece.held.copy()] = ~own.is_in(rare).to_numpy()
    return pieces, split


def _score(model: Model, pieces: list[Piece], repeated: Array, split: str) -> Score:
    scorer = model.head.scorer()
    for piece in pieces:
        X, y, units = piece.rows(held=True)
        new = np.flatnonzero(~np.isin(row_keys(X), repeated))
        truth = y[new].to_numpy()
        if isinstance(model.head, Classes):
            truth = class_indices(model, truth)
        else:
            truth = truth.reshape(len(new), model.head.width)
        units = None if units is None else units[new]
        for said in predictions(model, X[new], truth, statuses=True):
            if units is not None:
                said, units = (
                    said._replace(units=units[: len(said.truth)]),
                    units[len(said.truth) :],
                )
            scorer.add(said)
    return scorer.score("held-out", split)


def _duplicates(pieces: list[Piece]) -> Array:
    """The keys of held-out rows that training rows repeat."""
    held = pl.Series(np.concatenate([row_keys(piece.rows(True)[0]) for piece in pieces])).unique()
    keys = pl.Series(np.concatenate([row_keys(piece.rows(False)[0]) for piece in pieces]))
    return keys.filter(keys.is_in(held.implode())).unique().to_numpy()
