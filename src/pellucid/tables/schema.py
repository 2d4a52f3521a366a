"""All that was settled about a training table, and how its spooled batches are finished."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from pellucid.tables.notation import Notation
from pellucid.tables.options import Task

GROUP = " group"  # a column with a hash of each row's group


@dataclass(frozen=True)
class Schema:
    """How a table was read. `meanings` maps the cells of each text column to values."""

    names: list[str]  # all of the file's
    features: list[str]
    targets: list[str]
    task: Task
    rows: int  # with a label or without
    dtypes: dict[str, Any]
    meanings: dict[str, dict[str, Any]]
    group: str | None
    declared: frozenset[str]  # the columns whose type the user gave
    notations: dict[str, Notation]  # of the numbers
    missing: tuple[str, ...]  # the user's gap markers, and the words that were gaps among text
    markers: tuple[float, ...]  # those of them that are numbers
    separator: str
    encoding: str
    sheet: str

    def finish(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A spooled batch's labelled rows: the features, the targets, and any group and GROUP."""
        stored = frame.schema
        changes = [
            pl.lit(self._value(frame[name]))
            for name, dtype in self.dtypes.items()
            if name in self.meanings or stored[name] != dtype
        ]
        kept = [*self.dtypes, *([self.group, GROUP] if self.group else [])]
        frame = frame.with_columns(changes)[kept]
        return labelled(frame, self.targets)

    def _value(self, cells: pl.Series) -> pl.Series:
        dtype = self.dtypes[cells.name]
        if not (meanings := self.meanings.get(cells.name)):
            return cells.cast(dtype)
        return cells.cast(pl.String).replace_strict(meanings, default=None, return_dtype=dtype)


def labelled(frame: pl.DataFrame, targets: list[str]) -> pl.DataFrame:
    return frame.filter(*(frame[name].is_not_null() for name in targets)) if targets else frame
