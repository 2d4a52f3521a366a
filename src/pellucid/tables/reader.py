"""`read_table`: the command line's reader, for Python."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pellucid.tables.options import Reading, Roles

if TYPE_CHECKING:
    import polars as pl

File = str | os.PathLike[str]

_REPEATABLE = ("target", "ignore", "numeric", "categorical", "missing")
_TEXT = ("sheet", "group", "drop_rows")


def read_table(
    path: File | Sequence[File], target: Any = None, **options: Any
) -> tuple[pl.DataFrame, Any]:
    """Read a labelled table as `pellucid fit` does, and say on the "pellucid" log what was guessed.

    Parameters
    ----------
    path : str, path or list of them
        A CSV, text, Excel, Parquet, JSON Lines, ARFF or LIBSVM file, or a folder of Parquet parts.
        Several files are one table.
    target : str, int or list of them, optional
        The column to predict, by name or by position from 1. By default, the last.
    **options
        The options of docs/input-files.md: `task`, `ignore`, `numeric`, `categorical`, `group`,
        `match_case`, `sheet`, `encoding`, `separator`, `header`, `drop_rows`, `decimal` and
        `missing`. One that may be repeated takes a value or a list.

    Returns
    -------
    X : polars.DataFrame
        The inputs of every labelled row, as floats, booleans and text. Gaps are null. It also
        has any column that groups the rows, such as a patient's id, which is no input.
    y : polars.Series, or polars.DataFrame for several targets

    Examples
    --------
    >>> X, y = pellucid.read_table("pump.csv", target="state", missing=-999)
    >>> y.name
    'state'
    """
    from pellucid.tables.table import notice
    from pellucid.tables.training import read_training

    given = {
        k: _as_option(k, v) for k, v in (options | {"target": target}).items() if v is not None
    }
    reading = {
        field.name: given.pop(field.name) for field in fields(Reading) if field.name in given
    }
    if unknown := given.keys() - {field.name for field in fields(Roles)}:
        raise TypeError(f"read_table() got an unexpected keyword argument {unknown.pop()!r}")
    paths = [path] if isinstance(path, str | os.PathLike) else path
    training = read_training(list(map(Path, paths)), Reading(**reading), Roles(**given)).whole()
    if not training.group:
        return training.X, training.y
    notice(f"X keeps the group {training.group!r}, for `held_out_score`. Drop it before `fit`.")
    kept = {training.group, *training.schema.features}
    return training.frame[[name for name in training.schema.names if name in kept]], training.y


def _as_option(name: str, value: Any) -> Any:
    """A keyword's value, as the command line would give it."""
    if name not in (*_REPEATABLE, *_TEXT):
        return value
    texts = list(map(str, value if isinstance(value, list | tuple | set | range) else [value]))
    return texts if name in _REPEATABLE else ",".join(texts)
