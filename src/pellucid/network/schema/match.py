"""Finding a model's columns in a table, and reading their cells as numbers."""

import warnings
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

import numpy as np

from pellucid.network.heads import UNKNOWN, UNLABELLED
from pellucid.network.layers import Array
from pellucid.network.schema import cells
from pellucid.network.schema.column import Column
from pellucid.tables.notation import BOOLEANS, GAPS, NUMBER_GAPS, Notation
from pellucid.tables.spelling import finder
from pellucid.tables.spelling import locate as locate

_BLOCK_CELLS, _BLOCK_ROWS = 2**21, 2**15


def check_width(found: int, expected: int, owner: str = "the model") -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} features as input."
        )


def matched(table: cells.Cells, columns: Sequence[Column], by_name: bool) -> list[int]:
    """Where the table has each of the model's columns."""
    wanted = [column.name for column in columns]
    if by_name and table.labels and (table.names or all(map(str.isdecimal, wanted))):
        return locate(wanted, list(map(str, table.labels)))
    check_width(table.width, len(columns))
    if table.names and set(table.labels) == set(range(table.width)):
        place = next(j for j, label in enumerate(table.labels) if label != j)
        raise ValueError(
            f"Column {table.labels[place]} stands in place {place}, but the model was trained "
            "without names, and reads by position. Sort the columns, or pass an array."
        )
    return list(range(table.width))


def category_codes(
    known: Sequence[str], texts: Sequence[str], missing: Collection[str] = ()
) -> list[int]:
    """Each text's index in `known`, or UNKNOWN, or UNLABELLED for a gap. `missing` are markers."""
    find = finder(known)

    def code(text: str) -> int:
        index = find(text)
        if index is not None and (known[index] == text or text not in (*GAPS, *missing)):
            return index
        gap = not text or text in missing or (text.lower() in NUMBER_GAPS and text != "None")
        return UNLABELLED if gap else UNKNOWN

    return list(map(code, texts))


def notation_of(column: Column) -> Notation:
    return Notation(column.decimal, column.thousands, column.unit)


def read_column(
    column: Column, source: Any, first_row: int = 0, missing: Sequence[str] = (), warn: bool = True
) -> Array:
    """Raw numbers, or each category's index; NaN for a gap or a category not seen in training."""
    stored = cells.storage(source)
    if stored == "time":
        raise ValueError(f"Column {column.name!r} holds times; turn it into numbers or drop it.")
    if column.kind != "category" and stored in ("number", "boolean"):
        return cells.numbers(source)
    found, codes = cells.distinct(source)
    if column.kind != "category":
        values, stray = _numbers(column, found, missing)
        if stray.any():
            row = int(np.argmax(stray[codes]))
            raise ValueError(
                f"Column {column.name!r} holds numbers, but row {first_row + row} (counting from "
                f"0) has {found[codes[row]]!r}; correct it, or leave the cell empty for a gap."
            )
        return values[codes]
    texts = ["" if cells.is_gap(cell) else cells.text_of(cell) for cell in found]
    indices = np.array(category_codes(column.categories, texts, missing))
    if warn and column.categories and indices.max() == UNKNOWN:
        warnings.warn(
            f"The model knows none of the values in column {column.name!r}, such as "
            f"{found[indices.argmax()]!r}, and reads them as gaps. It was trained on values such "
            f"as {column.categories[0]!r}.",
            stacklevel=2,
        )
    return np.where(indices < 0, np.nan, indices)[codes]


def _numbers(column: Column, found: list[Any], missing: Sequence[str]) -> tuple[Array, Array]:
    """Cells as numbers, with text read as a file's is; and which of them are stray words."""
    values, stray = np.full(len(found), np.nan), np.zeros(len(found), bool)
    texts = {}
    for i, cell in enumerate(found):
        if cells.is_number(cell):
            values[i] = cell
        elif not cells.is_gap(cell):
            text = str(cell).strip()
            texts[i] = str(int(BOOLEANS[text.lower()])) if text.lower() in BOOLEANS else text
    if texts:
        import polars as pl

        from pellucid.tables.numbers import Numbers

        reader = Numbers(missing=missing, trained={column.name: notation_of(column)})
        read, odd = reader.attempt(pl.Series(column.name, list(texts.values())))
        values[list(texts)], stray[list(texts)] = read.to_numpy(), odd.to_numpy()
    return values, stray


def read_rows(
    columns: Sequence[Column],
    table: cells.Cells,
    places: list[int],
    rows: slice,
    missing: Sequence[str] = (),
    warn: bool = True,
) -> Array:
    """These rows as float64 (n, columns), before any shift. `places` are as `matched` gives."""
    plain = [table.plain[j] and x.kind != "category" for x, j in zip(columns, places, strict=True)]
    if all(plain):
        return unmarked(columns, table.block(places, rows))
    block = np.empty((len(columns), rows.stop - rows.start))
    if any(plain):
        block[plain] = table.block(list(compress(places, plain)), rows).T
    for k, (column, j) in enumerate(zip(columns, places, strict=True)):
        if not plain[k]:
            block[k] = read_column(column, table.column(j, rows), rows.start, missing, warn)
    return unmarked(columns, block.T)


def unmarked(columns: Sequence[Column], rows: Array) -> Array:
    """Raw rows with NaN for each gap marker, whether they hold it in 64 bits or in 32."""
    for markers in {column.markers for column in columns} - {()}:
        own = np.array([column.markers == markers for column in columns])
        with np.errstate(over="ignore"):
            values = {*markers, *np.array(markers, np.float32).tolist()}
        for value in values:
            if (marked := (rows == value) & own).any():
                rows = np.where(marked, np.nan, rows)
    return rows


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Parts of a table that are small enough for a thread to convert at a time."""
    step = min(_BLOCK_ROWS, _BLOCK_CELLS // n_columns)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def refuse_infinities(columns: Sequence[Column], rows: Array, first_row: int = 0) -> None:
    infinite = np.isinf(rows)
    if infinite.any():
        row, j = np.argwhere(infinite)[0]
        raise ValueError(
            f"Column {columns[j].name!r} holds infinity in row {first_row + row} (counting from "
            "0); replace it with a number, or with a gap."
        )


def shift(columns: Sequence[Column], rows: Array) -> Array:
    """Raw rows to the float32 values that a network reads."""
    rows = unmarked(columns, rows)
    with np.errstate(over="ignore"):
        values = rows.astype(np.float32, order="C")
        for j, column in enumerate(columns):
            if column.shifted:
                values[:, j] = (rows[:, j].astype(np.float64) - column.offset) * column.scale
    return np.clip(values, -3e38, 3e38, out=values)
