"""One view of NumPy arrays, lists and data frames: named columns of cells."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pellucid.limits import MAX_COLUMNS
from pellucid.network.layers import Array


class Cells(NamedTuple):
    """A table's columns, each a 1-D array or a Narwhals series."""

    names: list[str] | None
    columns: Sequence[Any]
    n_rows: int


def is_numeric_array(table: Any) -> bool:
    return type(table) is np.ndarray and table.ndim == 2 and table.dtype.kind in "fiub"


def as_table(table: Any) -> Any:
    """Return a 2-D NumPy array or an eager Narwhals frame."""
    if hasattr(table, "toarray"):
        raise TypeError("Sparse matrices are not supported; pass X.toarray().")
    if hasattr(table, "columns"):
        import narwhals

        names = [name for name in table.columns if isinstance(name, str)]
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise ValueError(f"Two columns are named {repeated[0]!r}; rename one.")
        return narwhals.from_native(table, eager_only=True)
    if np.ma.isMaskedArray(table):
        table = np.where(np.ma.getmaskarray(table), np.nan, table.data.astype(object))
    array = np.asarray(table)
    if array.dtype.kind in "US" and not isinstance(table, np.ndarray):
        array = np.array(table, object)  # keep the numbers of a mixed list as numbers
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D table of rows and columns, got shape {array.shape}. Reshape your data: "
            "X.reshape(1, -1) for one row, X.reshape(-1, 1) for one column."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported; give real and imaginary parts as columns.")
    return array


def cells_of(table: Any) -> Cells:
    """Split the result of `as_table` into columns, without copying."""
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(f"The table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
    if isinstance(table, np.ndarray):
        return Cells(None, list(table.T), len(table))
    named = any(isinstance(name, str) for name in table.columns)
    names = [str(name) for name in table.columns] if named else None
    return Cells(names, list(table.iter_columns()), len(table))


def storage(column: Any) -> str:
    """How a column is stored: as "number", "boolean", "category", "time" or "object"."""
    dtype = column.dtype
    if isinstance(column, np.ndarray):
        kinds = {"b": "boolean", "M": "time", "m": "time"} | dict.fromkeys("fiu", "number")
        return kinds.get(dtype.kind, "object")
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "time"
    kinds = {"Boolean": "boolean", "Categorical": "category", "Enum": "category"}
    return kinds.get(type(dtype).__name__, "object")


def numbers(column: Any) -> Array:
    """The numbers of a column stored as "number" or "boolean", with NaN for gaps."""
    if isinstance(column, np.ndarray):
        return column
    native = column.to_native()
    if hasattr(native, "factorize"):  # pandas, whose nullable types need telling what a gap is
        plain = isinstance(native.dtype, np.dtype)
        return np.asarray(native.to_numpy() if plain else native.to_numpy(float, na_value=np.nan))
    return np.asarray(column.to_numpy(), np.float64)


def distinct(column: Any) -> tuple[list[Any], Array]:
    """A column's distinct cells, and each row's index among them."""
    if not isinstance(column, np.ndarray):
        native = column.to_native()
        if hasattr(native, "factorize"):
            codes, found = native.factorize()
            return [*found.tolist(), None], np.where(codes < 0, len(found), codes)
        if column.implementation.is_polars() and storage(column) in ("object", "category"):
            import polars as pl

            native = native.cast(pl.String)
            texts = native.unique().drop_nulls().sort()
            codes = native.cast(pl.Enum(texts)).to_physical().cast(pl.Int64).fill_null(len(texts))
            return [*texts.to_list(), None], codes.to_numpy()
        column = np.array(column.to_list(), object)
    if column.dtype.kind in "fiub":
        found, codes = np.unique(column, return_inverse=True)
        return found.tolist(), codes
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, column.tolist()), np.intp, len(column))
    except TypeError as error:
        raise TypeError(f"Each cell argument must be a string or a number ({error}).") from None
    return list(index), codes


def is_gap(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal | np.bool_)


def text_of(cell: Any) -> str:
    """A category's name. 2 and 2.0 agree, since a gap turns a column of integers into floats."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def folded(text: str) -> str:
    """Text without the differences of case, spacing and Unicode form that people do not see."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
