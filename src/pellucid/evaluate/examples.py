"""Labelled rows to hold out and score, in any form that the estimators take."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals
import numpy as np
import polars as pl

from pellucid.errors import setting
from pellucid.estimators.arguments import column_of
from pellucid.estimators.targets import class_target, quantity_target
from pellucid.learn.signals.splits import with_recordings
from pellucid.network.heads import UNKNOWN, Classes, Head, Task
from pellucid.network.layers import Array
from pellucid.network.novelty import Novelty
from pellucid.network.schema import cells
from pellucid.network.schema.column import Column
from pellucid.network.schema.infer import read_columns
from pellucid.network.signals.windows import Windows, as_windows, is_windows
from pellucid.tables.subjects import may_name_subjects, subject_columns
from pellucid.tables.table import notice


@dataclass(frozen=True, eq=False)
class Examples:
    """If `X` is `Windows`, there are no `columns` or `values`."""

    X: Any
    y: Any
    head: Head
    truth: Array  # class indices (n,), or quantities (n, targets)
    groups: Array | None = None  # numbered in order of appearance
    group: str = ""  # the column that gave them
    columns: tuple[Column, ...] = ()
    values: Array | None = None  # as a network would read them

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def without(self, places: list[int]) -> Examples:
        """With these columns left out."""
        assert self.values is not None
        kept = [j for j in range(len(self.columns)) if j not in places]
        X = narwhals.to_native(cells.as_table(self.X)[:, kept], pass_through=True)
        columns = tuple(self.columns[j] for j in kept)
        return replace(self, X=X, columns=columns, values=self.values[:, kept])

    def column(self, place: int) -> Any:
        return cells.Cells(cells.as_table(self.X)).column(place)


def read_examples(X: Any, y: Any, task: Task, groups: Any = None) -> Examples:
    """`groups` has a value for each row, or names a column, which is then no input.

    None looks for a column that names subjects, and False takes none.
    """
    if is_windows(X):
        X = with_recordings(as_windows(X))
    ones = np.ones(len(X))
    head: Head
    if task == "classification":
        head, truth, *_ = class_target(y, ones, None, None)
    elif task == "novelty":  # every row is a healthy one
        head, truth = Novelty(), np.zeros(len(ones), np.intp)
    else:
        head = quantity_target(y, ones).head
        truth = np.asarray(y, float).reshape(len(ones), -1)
    examples = Examples(X, y, head, truth)
    if not isinstance(X, Windows):
        columns, values = read_columns(cells.Cells(cells.as_table(X)), None)
        examples = replace(examples, columns=columns, values=values)
    if isinstance(groups, str):
        if groups not in examples.names:
            raise ValueError(f"{setting('groups', groups)} names no column of the table.")
        return _grouped(examples, [groups])
    if groups is None and 0 < len(subjects := _subjects(examples)) < len(examples.columns):
        notice(
            f"{subjects[0]!r} names subjects, so its values are held out whole, and it is no "
            f"input. {setting('groups', False)} keeps it as one."
        )
        return _grouped(examples, subjects)
    if groups is None or groups is False:
        return examples
    return replace(examples, groups=numbered(column_of(groups, len(ones), "groups")))


def _subjects(examples: Examples) -> list[str]:
    found = []
    for place, name in enumerate(examples.names):
        if may_name_subjects(name):
            distinct, codes = cells.distinct(examples.column(place))
            texts = [None if cells.is_gap(cell) else cells.text_of(cell) for cell in distinct]
            found.append(pl.Series(name, texts, pl.String).gather(codes))
    return subject_columns(found)


def _grouped(examples: Examples, names: list[str]) -> Examples:
    """By the first of these columns. None of them stays an input."""
    places = [examples.names.index(name) for name in names]
    groups = numbered(examples.column(places[0]))
    return replace(examples.without(places), groups=groups, group=names[0])


def numbered(column: Any) -> Array:
    """Each cell's number among the distinct ones, in order of appearance."""
    _, first, codes = np.unique(cells.distinct(column)[1], return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])


def take(table: Any, rows: Array) -> Any:
    """Some rows of an array, a list, a frame or a series."""
    if isinstance(table, list | tuple):
        return [table[row] for row in rows.tolist()]
    wrapped = narwhals.from_native(table, allow_series=True, eager_only=True, pass_through=True)
    return narwhals.to_native(wrapped[rows], pass_through=True)


def class_indices(head: Classes, labels: Array) -> Array:
    """Each label's index among the head's classes, or UNKNOWN."""
    index = {label: k for k, label in enumerate(head.array.tolist())}
    return np.array([index.get(label, UNKNOWN) for label in np.asarray(labels).tolist()], np.intp)
