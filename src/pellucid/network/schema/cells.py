"""One view of NumPy arrays, lists and data frames: named columns of cells."""

import sys
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from pellucid.limits import MAX_COLUMNS
from pellucid.network.layers import Array


class Cells:
    """The result of `as_table`, to be read a column at a time or, for plain numbers, in blocks.

    `names` is None for an array, and for a frame whose columns are just numbered 0, 1, 2 and so on.
    """

    def __init__(self, table: Any) -> None:
        self.table, (self.n_rows, self.width) = table, table.shape
        if self.width > MAX_COLUMNS:
            raise ValueError(f"The table has {self.width:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.labels: list[Any] = []
        if isinstance(table, np.ndarray):
            self.plain = [table.dtype.kind in "fiu"] * self.width
        else:
            self.labels = list(table.columns)
            self.plain = _plain_columns(table)
        numbered = not self.labels or self.labels == list(range(self.width))
        self.names = None if numbered else list(map(str, self.labels))

    def column(self, j: int, rows: slice | None = None) -> Any:
        """A 1-D array or a Narwhals series."""
        whole = self.table.get_column(self.labels[j]) if self.labels else self.table[:, j]
        return whole if rows is None or rows == slice(0, self.n_rows) else whole[rows]

    def block(self, places: list[int], rows: slice) -> Array:
        """Some `plain` columns as float64, with NaN for gaps. It may be a view of the table."""
        part = self.table if rows == slice(0, self.n_rows) else self.table[rows]
        part = part if places == list(range(self.width)) else part[:, places]
        if not self.labels:
            return np.asarray(part, np.float64)
        if part.implementation.is_pandas():  # Narwhals would copy it, and look at every column
            return np.asarray(part.to_native().to_numpy(np.float64))
        return np.asarray(part.to_numpy(), np.float64)


def _plain_columns(frame: Any) -> list[bool]:
    if frame.implementation.is_pandas():  # whose nullable types are not plain
        return [isinstance(x, np.dtype) and x.kind in "fiu" for x in frame.to_native().dtypes]
    # Translating a wide Polars frame's types would take longer than answering a row.
    dtypes = frame.to_native().dtypes if frame.implementation.is_polars() else frame.schema.dtypes()
    return [x.is_float() or x.is_integer() for x in dtypes]


def as_table(table: Any) -> Any:
    """Return a 2-D NumPy array or an eager Narwhals frame."""
    if not isinstance(table, np.ndarray | list | tuple):
        import narwhals

        sparse = sys.modules.get("scipy.sparse")
        if sparse and sparse.issparse(table):
            raise TypeError("Sparse matrices are not supported; pass X.toarray().")
        try:
            table = narwhals.from_native(table, pass_through=True)
        except narwhals.exceptions.DuplicateError:
            names = (
                table.column_names
                if narwhals.dependencies.is_pyarrow_table(table)
                else table.columns
            )
            raise ValueError(
                f"Two columns are named {Counter(names).most_common()[0][0]!r}; rename one."
            ) from None
        if isinstance(table, narwhals.LazyFrame):
            raise TypeError("The frame is lazy; collect it first.")
        if isinstance(table, narwhals.DataFrame):
            return table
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
    import narwhals

    return np.asarray(column.cast(narwhals.Float64).to_numpy(), np.float64)


def distinct(column: Any) -> tuple[list[Any], Array]:
    """A column's distinct cells, and each row's index among them."""
    if not isinstance(column, np.ndarray):
        if column.implementation.is_pandas():  # Narwhals has no way to factorise
            codes, found = column.to_native().factorize()
            return [*found.tolist(), None], np.where(codes < 0, len(found), codes)
        if storage(column) in ("object", "category"):
            import polars as pl

            arrow = not column.implementation.is_polars()
            texts = (pl.Series(column.to_arrow()) if arrow else column.to_native()).cast(pl.String)
            found = texts.unique().drop_nulls().sort()
            codes = texts.cast(pl.Enum(found)).to_physical().cast(pl.Int64).fill_null(len(found))
            return [*found.to_list(), None], codes.to_numpy()
        column = np.array(column.to_list(), object) if column.null_count() else column.to_numpy()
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
