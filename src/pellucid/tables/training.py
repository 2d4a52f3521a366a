"""A labelled table, typed and ready to train on."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pellucid.errors import setting
from pellucid.tables.formats import open_table
from pellucid.tables.options import Reading, Roles, Task
from pellucid.tables.schema import GROUP, Schema
from pellucid.tables.spool import Part, Spool, rows_that_fit
from pellucid.tables.survey import survey
from pellucid.tables.table import counted, listed, notice

_SAMPLE_SHARE = 0.1  # of what memory could hold
_RUN = 50  # neighbouring rows that a sample takes together
_REPEATS = 3  # of a value, before it may be a gap marker
_FEW_VALUES = 10
_FAR, _FAR_FROM_FEW = 1, 8  # its distance from the other values, in their ranges


@dataclass(frozen=True, eq=False)
class Training:
    """`frame` has every labelled row or, if the table is `large`, short runs from all over it."""

    schema: Schema
    frame: pl.DataFrame
    rows: int  # labelled, in the whole table
    classes: Counter[Any] = field(default_factory=Counter)  # the rows of each, in the whole table
    spool: Spool | None = None  # holds a large table

    @property
    def large(self) -> bool:
        return self.spool is not None

    @property
    def parts(self) -> list[Part]:
        """A large table's batches, for `schema.finish`."""
        return self.spool.parts if self.spool else []

    def whole(self) -> Training:
        """With every row in memory."""
        if self.spool is None:
            return self
        return replace(self, frame=pl.concat(map(self.schema.finish, self.spool)), spool=None)

    @property
    def task(self) -> Task:
        return self.schema.task

    @property
    def targets(self) -> list[str]:
        return self.schema.targets

    @property
    def group(self) -> str | None:
        """The column whose values are held out whole, as given or as found."""
        return self.schema.group

    @property
    def X(self) -> pl.DataFrame:
        return self.frame[self.schema.features]

    @property
    def y(self) -> Any:
        """A series, or a frame of several quantities; None if there is no target."""
        if not self.targets:
            return None
        return self.frame[self.targets if len(self.targets) > 1 else self.targets[0]]

    @property
    def groups(self) -> NDArray[np.intp] | None:
        """Each row's group, numbered in order of appearance."""
        if GROUP not in self.frame:
            return None
        _, first, codes = np.unique(self.frame[GROUP], return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[codes]


def read_training(
    path: Path | Sequence[Path], reading: Reading, roles: Roles, labelled: bool | None = True
) -> Training:
    """Several files are one table. `labelled` is False for no target; None allows one class."""
    schema, spool = survey(open_table(path, reading), reading, roles, labelled is not False)
    share = _SAMPLE_SHARE * rows_that_fit(len(schema.dtypes)) / max(1, sum(spool.sizes))
    kept, rows, classes = [], 0, Counter[Any]()
    for frame in map(schema.finish, spool):
        if schema.task == "classification":
            classes.update(dict(frame[schema.targets[0]].alias("").value_counts().iter_rows()))
        places = np.arange(rows, rows := rows + len(frame))
        kept.append(
            frame[np.flatnonzero(places // _RUN * share % 1 < share)] if spool.folder else frame
        )
    target = listed(schema.targets)
    if not rows:
        raise ValueError(f"No row has a value for the target {target}; name another with `target`.")
    if lost := schema.rows - rows:
        doubt = (
            " If that is not the target, pass `target`." if lost > rows and not roles.target else ""
        )
        notice(f"Left out {counted(lost, 'row')} with no value for {target}.{doubt}")
    if labelled and len(classes) == 1:
        raise ValueError(
            f"The target {target} has only one class, {listed(list(classes))}; at least two are "
            "needed. `target` names another column."
        )
    frame = pl.concat(kept, rechunk=True)
    for name in schema.targets:
        if name not in schema.declared:
            _refuse_marker(frame[name], schema.task)
    return Training(schema, frame, rows, classes, spool if spool.folder else None)


def _refuse_marker(target: pl.Series, task: Task) -> None:
    """A repeated value far from all others may stand for a gap, and would flatter any score."""
    if not target.dtype.is_numeric():
        return
    values, counts = np.unique(target.to_numpy().astype(float), return_counts=True)
    for end, rest in ((0, values[1:]), (-1, values[:-1])) if len(values) > 2 else ():
        value, distance = values[end], np.abs(rest - values[end]).min()
        far = distance > (_FAR if len(rest) > _FEW_VALUES else _FAR_FROM_FEW) * np.ptp(rest)
        apart = distance > _FAR_FROM_FEW * np.median(np.diff(rest))
        negative = value < 0 <= rest[0] and value.is_integer() and apart
        nines = far and re.fullmatch(r"-?9{3,}", f"{value:.0f}")
        odd = negative or (far if task == "regression" else nines)
        if odd and value and counts[end] >= _REPEATS:
            marker = int(value) if value.is_integer() and abs(value) < 1e15 else float(value)
            real = setting("numeric" if task == "regression" else "categorical", target.name)
            raise ValueError(
                f"The target {target.name!r} is {marker} in {counts[end]:,} rows, far from its "
                f"other values, {rest[0]:g} to {rest[-1]:g}. Pass {setting('missing', marker)} if "
                f"that marks a gap, or {real} if it is real."
            )
