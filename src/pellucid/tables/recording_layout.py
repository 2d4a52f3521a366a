"""What each column of a log is for. It is guessed once, from the first file's first rows."""

import re
from dataclasses import dataclass

import polars as pl

from pellucid.errors import setting
from pellucid.tables.kinds import guess_input, holds_numbers, is_quantity
from pellucid.tables.numbers import Numbers
from pellucid.tables.options import Roles, Task
from pellucid.tables.table import Table, listed, notice
from pellucid.tables.timestamps import is_moment, names_time

_NUMBERED = r"(?i)(%s)[\W_]*(id|no|nr|number|name)?"
_RECORDING = re.compile(_NUMBERED % "recording|run|session|trial|episode|file|take|segment")
_SUBJECT = re.compile(_NUMBERED % "subject|patient|participant|person|user|machine|speaker")
_LABEL = re.compile(r"(?i)(.*[\W_])?(label|class|target|activity|state|condition|fault)")


@dataclass(frozen=True)
class LogLayout:
    """Columns by role. With a `task` but no `targets`, the files' names give the labels."""

    channels: tuple[str, ...]
    targets: tuple[str, ...] = ()
    task: Task | None = None
    time: str | None = None
    recording: str | None = None
    group: str | None = None
    named: bool = True  # False if the files have no header, so that positions count
    ignored: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        return [
            *self.channels,
            *self.targets,
            *filter(None, (self.time, self.recording, self.group)),
        ]


def recording_column(names: list[str]) -> str | None:
    return next(filter(_RECORDING.fullmatch, names), None)


def time_column(frame: pl.DataFrame, names: list[str], numbers: Numbers) -> str | None:
    """The first that is named as a time and mostly rises, or else that holds dates or times."""
    for name in filter(names_time, names):
        steps = numbers.attempt(frame[name].cast(pl.String).head(1000))[0].diff()
        if (steps > 0).sum() > 10 * (steps < 0).sum():
            return name
    moments = [name for name in names if is_moment(frame[name])]
    return max(moments, key=lambda name: frame[name].n_unique(), default=None)


def guess_layout(
    table: Table,
    frame: pl.DataFrame,
    numbers: Numbers,
    roles: Roles,
    *,
    recording: str | None,
    time: str | None,
    labels: str,
) -> LogLayout:
    """`labels` says where they are if no target is given: "column", "column or name" or "none"."""

    def found(given: list[str] | None, option: str) -> list[str]:
        lists = [[x] if x in table.names else x.split(",") for x in given or ()]
        return [table.find(name, option) for names in lists for name in names]

    targets, ignored = found(roles.target, "`target`"), found(roles.ignore, "`ignore`")
    numeric = found(roles.numeric, "`numeric`")
    recording = recording and table.find(recording, "`recording`")
    time = time and table.find(time, "`time`")
    group = roles.group and table.find(roles.group, "`group`")
    taken = {*targets, *ignored, *numeric, recording, time, group}
    free = [name for name in table.names if name not in taken and frame[name].count()]
    numbers.learn(frame, table.names)
    if not recording and (recording := recording_column(free)):
        notice(f"Took {recording!r} to name each sample's recording; `recording` changes that.")
    if not group and (group := next(filter(_SUBJECT.fullmatch, free), None)):
        notice(f"Took {group!r} to name groups, which are held out whole; `group` changes that.")
    time = time or time_column(frame, free, numbers)
    free = [name for name in free if name not in (recording, time, group)]
    if not targets and labels != "none" and free[1:]:
        targets = _label_column(frame, free, numbers, labels == "column")
    channels = []
    for name in table.names:
        if name in free and name not in targets:
            guess = guess_input(frame[name], numbers, name == table.names[0])
            if guess.kind == "number":
                channels.append(name)
            else:
                notice(f"Left out {name!r}, which is no signal: it holds {guess.reason or 'text'}.")
        elif name in numeric:
            channels.append(name)
    if not channels:
        raise ValueError(f"None of the columns {listed(table.names)} is left to be a channel.")
    task = roles.task if targets or labels != "none" else None
    if not task and (targets or labels != "none"):
        quantity = bool(targets[1:] or (targets and _is_quantity(frame[targets[0]], numbers)))
        task = "regression" if quantity else "classification"
    if targets[1:] and task == "classification":
        raise ValueError(
            f"Classification takes one {setting('target')}; several are for regression."
        )
    others = frozenset(table.names) - {*channels, *targets}
    return LogLayout(
        tuple(channels), tuple(targets), task, time, recording, group, table.named, others
    )


def _label_column(frame: pl.DataFrame, free: list[str], numbers: Numbers, must: bool) -> list[str]:
    named = [name for name in free if _LABEL.fullmatch(name)]
    if named or must or not holds_numbers(frame[free[-1]], numbers):
        return (named or free)[-1:]
    return []


def _is_quantity(cells: pl.Series, numbers: Numbers) -> bool:
    """The first rows of a log may show only one value, so a fraction settles it too."""
    values, stray = numbers.attempt(cells.unique().cast(pl.String))
    return is_quantity(cells, numbers) or (not stray.any() and bool((values % 1 != 0).any()))
