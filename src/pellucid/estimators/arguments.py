"""Checking and reading the arguments that estimators are given."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, whole: bool = False
) -> None:
    """Refuse an argument unless low ≤ value ≤ high."""
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (numeric and low <= value <= high):
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}.")


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def column_of(given: Any, n_rows: int, name: str) -> Array:
    """One value a row, keeping each value's type."""
    array = np.asarray(given.to_numpy() if hasattr(given, "null_count") else given)  # Polars text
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


def target_names(y: Any, count: int) -> list[str]:
    given: list[Any] = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(given) == count and all(isinstance(name, str) and name for name in given):
        return given
    return ["target"] if count == 1 else [f"target{k}" for k in range(count)]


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


def read_min_recall(given: Any, head: Classes | Quantities) -> dict[int, float]:
    """The wanted recalls, by class index."""
    if given is None or not isinstance(head, Classes):
        return {}
    if not isinstance(given, dict):
        raise ValueError(f"min_recall must be a dict such as {{'failure': 0.95}}, not {given!r}.")
    for label, share in given.items():
        if label not in head.labels:
            raise ValueError(f"min_recall names {label!r}, but the classes are {head.labels}.")
        check_number(f"min_recall[{label!r}]", share, 0, 1)
    return {head.labels.index(label): float(share) for label, share in given.items()}
