"""Checking and reading the arguments that estimators are given."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from narwhals.dependencies import is_polars_series
from sklearn.utils.validation import column_or_1d

from pellucid.network.layers import Array
from pellucid.network.schema import cells


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, whole: bool = False
) -> None:
    """Refuse an argument unless low ≤ value ≤ high."""
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (numeric and low <= value <= high):
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        kind = "whole number" if whole else "number"
        raise ValueError(f"{name} must be a {kind} {span}, not {value!r}.")


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def column_of(given: Any, n_rows: int, name: str) -> Array:
    """One value a row, keeping each value's type."""
    array = np.asarray(given.to_numpy() if is_polars_series(given) else given)
    if (
        isinstance(given, list | tuple)
        and array.dtype.kind == "U"
        and not all(isinstance(x, str) for x in given)
    ):
        array = np.array(given, object)
    if array.ndim != 1 or array.dtype.kind == "c":
        array = column_or_1d(array, warn=True)
    if len(array) != n_rows:
        raise ValueError(f"{name} has {len(array)} values, but the table has {n_rows} rows.")
    return array


def read_weights(given: Any, n_rows: int) -> Array:
    if given is None:
        return np.ones(n_rows)
    weights = np.full(n_rows, given, float) if isinstance(given, Real) else np.asarray(given, float)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but the table has {n_rows} rows."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("Each sample weight must be finite and not negative, and not all zero.")
    return np.asarray(weights / weights.max())


def read_groups(given: Any, weights: Array) -> Array:
    """The group (0, 1, 2, …) of each row that has weight."""
    codes = cells.distinct(column_of(given, len(weights), "groups"))[1]
    return np.asarray(np.unique(codes[weights > 0], return_inverse=True)[1])


def read_seed(given: Any) -> int:
    if given is None or isinstance(given, np.random.RandomState | np.random.Generator):
        return int.from_bytes((given or np.random.default_rng()).bytes(4))
    check_number("random_state", given, 0, whole=True)
    return int(given)


def read_cells(X: Any) -> cells.Cells:
    table = cells.Cells(cells.as_table(X))
    if not table.n_rows or not table.width:
        part = "feature" if table.n_rows else "sample"
        raise ValueError(
            f"The table is empty: 0 {part}(s) (shape={table.n_rows, table.width}) "
            "while a minimum of 1 is required."
        )
    return table
