"""`cut_windows` and `read_recordings`: from logs to windows, in Python."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pellucid.network.schema import cells
from pellucid.network.signals.cutting import Cutter, Window
from pellucid.network.signals.training import check_rate, cut_recordings
from pellucid.network.signals.windows import Windows, check_limits
from pellucid.tables.options import Reading, Roles
from pellucid.tables.recording_files import RecordingFile, find_files
from pellucid.tables.recordings import Reader
from pellucid.tables.table import ROW, Table


def cut_windows(
    log: Any,
    window: Window,
    hop: int | None = None,
    *,
    target: Any = None,
    recording: Any = None,
    time: Any = None,
    rate: float | None = None,
    channels: Sequence[str] | None = None,
) -> Any:
    """Cut a log, which has a row for each sample, into windows that every estimator takes.

    Parameters
    ----------
    log : data frame, or array of shape (samples, channels)
    window : int or "whole"
        The samples in a window; or each recording is one episode, of any length.
    hop : int, optional
        The samples from one window's start to the next. By default, half a window.
    target, recording, time : str or array-like of shape (samples,), optional
        Each is a column's name, or its values. No window spans two recordings or a break in time.
        Columns with the usual names for a recording or a time are found without being named.
    rate : float, optional
        Samples a second. By default, the timestamps give it.
    channels : list of str, optional
        The columns of a frame to use, or names for those of an array. By default, all numbers.

    Returns
    -------
    X : Windows
    y : polars.Series, only if there is a `target`
        Each window's commonest label, or the quantity at its centre.

    Examples
    --------
    >>> current = np.sin(np.arange(2000) * np.repeat([0.2, 0.5], 1000))
    >>> X, y = pellucid.cut_windows(current, 100, target=["ok"] * 1000 + ["worn"] * 1000, rate=500)
    >>> X.shape
    (39, 1, 100)
    """
    check_rate(rate)
    columns, named = _columns(log, channels)
    roles: dict[str, str | None] = {}
    n_samples = len(next(iter(columns.values())))
    for role, given in {"target": target, "recording": recording, "time": time}.items():
        roles[role] = given
        if given is not None and not isinstance(given, str):
            if len(given) != n_samples:
                raise ValueError(f"`{role}` has {len(given):,} values for {n_samples:,} samples.")
            name = roles[role] = f"{role}_" if role in columns else role
            columns[name] = _series(name, given)
    frame = pl.DataFrame(columns).with_columns(pl.int_range(1, n_samples + 1).alias(ROW))
    numeric = list(channels or ()) if named else [x for x in columns if x not in roles.values()]
    ignored = [x for x in columns if numeric and x not in (*numeric, *roles.values())]
    reader = Reader(
        roles=Roles([roles["target"]] if roles["target"] else None, None, ignored, numeric),
        recording=roles["recording"],
        time=roles["time"],
        rate=rate,
        labels_in="none",
    )
    runs = reader.table_runs(
        Table(list(columns), lambda _: iter([frame])), RecordingFile(Path(), "log", "")
    )
    cut = cut_recordings(runs, reader, Cutter(window, hop))
    X = cut.X if named or channels else replace(cut.X, channels=None)
    if cut.y is not None and frame.schema.get(cut.targets[0]) == pl.Boolean:
        return X, cut.y == "true"
    return X if target is None else (X, cut.y)


def _columns(log: Any, channels: Sequence[str] | None) -> tuple[dict[str, pl.Series], bool]:
    """The log's columns, and whether it names them itself."""
    if not hasattr(log, "columns"):
        log = np.asarray(log)
        log = log[:, None] if log.ndim == 1 else log
        if log.ndim != 2 or log.shape[1] > len(log):
            raise ValueError(f"A log has the shape (samples, channels), not {log.shape}.")
        check_limits(log.shape[1], 4, 4)
    table = cells.Cells(cells.as_table(log))
    names = table.names or channels or [f"channel {c}" for c in range(table.width)]
    if len(set(names)) != table.width:
        raise ValueError(f"`channels` must give {table.width} names that differ.")
    return {x: _series(x, table.column(j)) for j, x in enumerate(names)}, table.names is not None


def _series(name: str, values: Any) -> pl.Series:
    array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    if array.dtype != object:
        return pl.Series(name, array, nan_to_null=True)
    return pl.Series(name, [None if cells.is_gap(x) else x for x in array], strict=False)


def read_recordings(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    window: Window,
    hop: int | None = None,
    *,
    recording: str | None = None,
    time: str | None = None,
    rate: float | None = None,
    **options: Any,
) -> tuple[Windows, Any]:
    """Read labelled logs or WAV files as `pellucid fit` does, and cut them into windows.

    Parameters
    ----------
    path : str, path or list of them
        Files or folders. A column gives the labels; or else the sub-folders, or the start of each
        file's name.
    window, hop, recording, time, rate
        As in `cut_windows`.
    **options
        Those of `read_table`, such as `target`, `ignore` and `missing`.

    Returns
    -------
    X : Windows
    y : polars.Series, or polars.DataFrame for several targets

    Examples
    --------
    >>> X, y = pellucid.read_recordings("fan/", 256)  # doctest: +SKIP
    """
    check_rate(rate)
    for name in ("target", "ignore", "numeric", "missing"):
        if isinstance(options.get(name), str | int | float):
            options[name] = [str(options[name])]
    reading = Reading(**{f.name: options.pop(f.name) for f in fields(Reading) if f.name in options})
    files = find_files(list(map(Path, [path] if isinstance(path, str | os.PathLike) else path)))
    reader = Reader(reading, Roles(**options), recording, time, rate)
    reader.labels_in = "column or name" if files[1:] else "column"
    cut = cut_recordings(reader.runs(files), reader, Cutter(window, hop))
    return cut.X, cut.y
