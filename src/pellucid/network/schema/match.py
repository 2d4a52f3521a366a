"""Finding a model's columns in a table, and reading their cells as numbers."""

import difflib
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.schema import cells
from pellucid.network.schema.column import Column

_BLOCK_CELLS, _BLOCK_ROWS = 2**21, 2**15
_BOOLEANS = {"true": 1.0, "false": 0.0}


def _finder(texts: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
    """Each text's index by its exact spelling, and by its folded one where that is unambiguous."""
    folds = [cells.folded(text) for text in texts]
    times = Counter(folds)
    loose = {fold: i for i, fold in enumerate(folds) if times[fold] == 1}
    return {text: i for i, text in enumerate(texts)}, loose


def locate(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position of each wanted name, despite a change of case or padding."""
    if wanted == names:
        return list(range(len(names)))
    exact, loose = _finder(names)
    taken = {exact[name] for name in wanted if name in exact}
    places = []
    for name in wanted:
        place = exact.get(name, loose.get(cells.folded(name)))
        if place is None or (name not in exact and place in taken):
            spare = [other for i, other in enumerate(names) if i not in taken]
            close = difflib.get_close_matches(name, spare, n=1)
            hint = f"; is it {close[0]!r}?" if close else ", which the model was trained on."
            raise ValueError(f"The table has no column {name!r}{hint}")
        taken.add(place)
        places.append(place)
    return places


def check_width(found: int, expected: int, owner: str = "the model") -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} features as input."
        )


def matched(table: cells.Cells, columns: Sequence[Column], by_name: bool) -> list[int]:
    """Where the table has each of the model's columns."""
    if table.names is None or not by_name:
        check_width(table.width, len(columns))
        return list(range(table.width))
    return locate([column.name for column in columns], table.names)


def read_column(column: Column, source: Any, first_row: int = 0) -> Array:
    """Raw numbers, or each category's index; NaN for a gap or a category not seen in training."""
    stored = cells.storage(source)
    if stored == "time":
        raise ValueError(f"Column {column.name!r} holds times; turn it into numbers or drop it.")
    if column.kind != "category" and stored in ("number", "boolean"):
        return cells.numbers(source)
    found, codes = cells.distinct(source)
    if column.kind == "category":
        return _category_indices(column, found)[codes]
    values = np.full(len(found), np.nan)
    for i, cell in enumerate(found):
        if not cells.is_gap(cell):
            try:
                values[i] = _BOOLEANS.get(str(cell).strip().lower(), cell)
            except (TypeError, ValueError):
                row = first_row + int(np.argmax(codes == i))
                raise ValueError(
                    f"Column {column.name!r} holds numbers, but row {row} (counting from 0) has "
                    f"{cell!r}; correct it, or leave the cell empty for a gap."
                ) from None
    return values[codes]


def _category_indices(column: Column, found: list[Any]) -> Array:
    exact, loose = _finder(column.categories)
    indices = np.full(len(found), np.nan)
    for i, cell in enumerate(found):
        if not cells.is_gap(cell):
            text = cells.text_of(cell)
            indices[i] = exact[text] if text in exact else loose.get(cells.folded(text), np.nan)
    return indices


def read_rows(
    columns: Sequence[Column], table: cells.Cells, places: list[int], rows: slice
) -> Array:
    """These rows as float64 (n, columns), before any shift. `places` are as `matched` gives."""
    plain = [table.plain[j] and x.kind != "category" for x, j in zip(columns, places, strict=True)]
    if all(plain):
        return table.block(places, rows)
    block = np.empty((len(columns), rows.stop - rows.start))
    if any(plain):
        block[plain] = table.block(list(compress(places, plain)), rows).T
    for k, (column, j) in enumerate(zip(columns, places, strict=True)):
        if not plain[k]:
            block[k] = read_column(column, table.column(j, rows), rows.start)
    return block.T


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
    with np.errstate(over="ignore"):
        values = rows.astype(np.float32, order="C")
        for j, column in enumerate(columns):
            if column.shifted:
                values[:, j] = (rows[:, j].astype(np.float64) - column.offset) * column.scale
    return np.clip(values, -3e38, 3e38, out=values)
