"""What a novelty detector watches, and what its alarms were for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pellucid.explain.outliers import blame_values
from pellucid.explain.wording import healthy_values
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.text import aligned, counted, escape_markdown, percent


class Watched(NamedTuple):
    column: str
    healthy: str  # its usual values in training, in words
    alarms: int  # for which it is most to blame


@dataclass(frozen=True)
class Watchlist:
    """A novelty detector in short. It has no limit for any one column, so it has no rules.

    Attributes
    ----------
    columns : tuple of (column, healthy, alarms)
        Each column's usual values, and the alarms for which it is most to blame, the most first.
    rows, alarms : int
        The rows on which those were counted, if any, and how many raised an alarm.

    Examples
    --------
    >>> from pellucid import NoveltyDetector, explain
    >>> detector = NoveltyDetector().fit([[x % 7, x % 11] for x in range(300)])
    >>> explain.rules(detector, [[3, 50]]).columns[0]
    Watched(column='x1', healthy='0 to 10', alarms=1)
    """

    columns: tuple[Watched, ...]
    rows: int
    alarms: int
    model: Model = field(repr=False)

    def __str__(self) -> str:
        return self.to_text()

    def to_text(self) -> str:
        """For a terminal."""
        return "\n".join([*self._introduction, "", *aligned(self._table, left=2)])

    def to_markdown(self) -> str:
        """As one table."""
        header, *body = (f"| {' | '.join(map(escape_markdown, row))} |" for row in self._table)
        rule = "|---|---|--:|" if self.rows else "|---|---|"
        return "\n".join([*self._introduction, "", header, rule, *body])

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        columns = [watched._asdict() for watched in self.columns]
        figures = {"false_alarm_rate": self.model.watch.false_alarm_rate, "rows": self.rows}
        return {"model": self.model.hash, **figures, "alarms": self.alarms, "columns": columns}

    @property
    def _introduction(self) -> list[str]:
        rate = percent(self.model.watch.false_alarm_rate)
        lines = [
            "A row's novelty is its distance from the nearest kind of healthy row, over these",
            f"columns together. Past 1 is an alarm, as on about {rate} of healthy rows.",
        ]
        if self.rows:
            share = percent(self.alarms / self.rows)
            lines.append(f"Of {counted(self.rows, 'row')}, {self.alarms:,} raise one ({share}).")
        return lines

    @property
    def _table(self) -> list[list[str]]:
        table = [["Column", "Healthy (5th to 95th percentile)", "Alarms for which most to blame"]]
        table += [[x.column, x.healthy, f"{x.alarms:,}"] for x in self.columns]
        return table if self.rows else [row[:2] for row in table]


def count_alarms(model: Model, batches: Iterable[tuple[Array, Array | None]]) -> Watchlist:
    """Count over batches of `Model.values`. Their labels play no part."""
    rows, blamed = 0, np.zeros(len(model.columns), np.int64)
    for values, _ in batches:
        found = blame_values(model, values[model.network.winners(values) > 0])
        blamed += np.bincount(found.cuts.argmax(1), minlength=len(blamed))
        rows += len(values)

    order = sorted(model.network.used_columns, key=lambda j: -blamed[j])
    columns = tuple(
        Watched(model.features[j], healthy_values(model, j), int(blamed[j])) for j in order
    )
    return Watchlist(columns, rows, int(blamed.sum()), model)
