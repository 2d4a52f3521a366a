"""The figures of a descent's epochs, and the rules that stop it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pellucid.files import replacing
from pellucid.network.layers import Array

LIMIT, PLATEAU, TIME = "the epoch limit", "a validation plateau", "the time budget"
TARGET, CALLBACK = "the target", "the callback"


class Epoch(NamedTuple):
    """One epoch's figures. A row's error is the sum of its outputs' squared errors."""

    epoch: int  # from 1
    mean_error: float
    max_error: float
    recognised: int
    validation_error: float  # NaN if no rows validate

    def __str__(self) -> str:
        held = "" if math.isnan(x := self.validation_error) else f", validation {x:.4g}"
        return (
            f"mean error {self.mean_error:.4g}, largest {self.max_error:.3g}, "
            f"{self.recognised:,} rows recognised{held}"
        )


def epochs_of(history: Array, before: int = 0) -> list[Epoch]:
    """Name the figures in a history (epochs, 4)."""
    rows = enumerate(history.tolist(), before + 1)
    return [Epoch(i, mean, worst, int(count), held) for i, (mean, worst, count, held) in rows]


def write_history(history: list[Epoch] | dict[Any, list[Epoch]], path: Path) -> None:
    """Write a network's epochs as CSV; or each core's, under its number."""
    import polars as pl

    if isinstance(history, dict):
        rows = [(k, *epoch) for k, epochs in enumerate(history.values()) for epoch in epochs]
        table = pl.DataFrame(rows, ["core", *Epoch._fields], orient="row")
    else:
        table = pl.DataFrame(history, Epoch._fields, orient="row")
    with replacing(path) as stream:
        table.fill_nan(None).write_csv(stream)


@dataclass(frozen=True)
class Stopping:
    """What may end a run before its epoch limit."""

    mean_error: float | None = None
    max_error: float | None = None
    recognised: float | None = None  # a share of the rows
    patience: int | None = None  # epochs without a better validation error
    callback: Callable[[Epoch], object] | None = field(default=None, repr=False)

    @property
    def has_target(self) -> bool:
        return (self.mean_error, self.max_error, self.recognised) != (None, None, None)

    @property
    def watches_each_epoch(self) -> bool:
        return bool(self.has_target or self.patience or self.callback)

    def reached(self, figures: Array, n_rows: int) -> bool:
        mean, worst, count, _ = figures.tolist()
        return bool(
            (self.mean_error is not None and mean <= self.mean_error)
            or (self.max_error is not None and worst <= self.max_error)
            or (self.recognised is not None and count / n_rows >= self.recognised)
        )
