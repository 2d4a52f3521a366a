"""One view of NumPy arrays, lists and data frames: named columns of cells."""

import unicodedata
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from pellucid.limits import MAX_COLUMNS
from pellucid.network.layers import Array


class Cells:
    """The result of `as_table`, to be read a column at a time or, for plain numbers, in blocks."""

    def __init__(self, table: Any) -> None:
        self.table, (self.n_rows, self.width) = table, table.shape
        if self.width > MAX_COLUMNS:
            raise ValueError(f"The table has {self.width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self._labels = list(getattr(table, "columns", ()))
        named = any(isinstance(label, str) for label in self._labels)
        self.names = list(map(str, self._labels)) if named else None
        self._native: Any = table
        if isinstance(table, np.ndarray):
            self.plain = [table.dtype.kind in "fiu"] * self.width
        elif table.implementation.is_pandas():
            self._native = table.to_native()
            self.plain = [isinstance(x, np.dtype) and x.kind in "fiu" for x in self._native.dtypes]
        elif table.implementation.is_polars():
            self._native = table.to_native()
            self.plain = [x.is_float() or x.is_integer() for x in self._native.dtypes]
        else:
            self.plain = [False] * self.width

    def column(self, j: int, rows: slice | None = None) -> Any:
        """A 1-D array or a Narwhals series."""
        is_array = isinstance(self.table, np.ndarray)
        whole = self.table[:, j] if is_array else self.table.get_column(self._labels[j])
        return whole if rows is None or rows == slice(0, self.n_rows) else whole[rows]

    def block(self, places: list[int], rows: slice) -> Array:
        """Some `plain` columns as float64, with NaN for gaps. It may be a view of the table."""
        native, everything = self._native, places == list(range(self.width))
        if hasattr(native, "iloc"):
            part = native.iloc[rows]
            return np.asarray((part if everything else part.iloc[:, places]).to_numpy(np.float64))
        part = native[rows] if everything else native[rows][:, places]
        return np.asarray(part if isinstance(part, np.ndarray) else part.to_numpy(), np.float64)


def as_table(table: Any) -> Any:
    """Return a 2-D NumPy array or an eager Narwhals frame."""
    if hasattr(table, "toarray"):
        raise TypeError("Sparse matrices are not supported; pass X.toarray().")
    if hasattr(table, "columns"):
        import narwhals

        counts = Counter(list(table.columns)).items()
        if repeated := [name for name, times in counts if times > 1 and isinstance(name, str)]:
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
