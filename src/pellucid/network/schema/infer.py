"""From a user's table and labels to `Data`: each column's kind, the classes and the weights."""

import math
from collections import Counter
from typing import Any

import numpy as np
from msgspec.structs import replace

from pellucid.kernels.threads import in_threads
from pellucid.limits import MAX_CATEGORIES, MAX_CELL_LENGTH, MAX_CLASSES
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.schema import cells
from pellucid.network.schema.column import Column
from pellucid.network.schema.match import read_column, read_rows, refuse_infinities, row_blocks
from pellucid.tables.notation import FEW_TEXTS, FEWEST_NAMED, Notation

_MOST_CATEGORIES = 50_000  # rarer ones are treated as gaps
_SAMPLE = 256  # rows that show a column's spread


def read_columns(table: cells.Cells, n_jobs: int | None) -> tuple[tuple[Column, ...], Array]:
    """Describe each column, and return the table's float32 values."""
    names = table.names or [f"x{j}" for j in range(table.width)]
    if len(set(names)) < len(names):
        raise ValueError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}.")
    columns = [
        Column(name) if table.plain[j] else _describe(name, table.column(j), table.names is None)
        for j, name in enumerate(names)
    ]
    values = np.empty((table.n_rows, table.width), np.float32)
    stride = max(1, table.n_rows // _SAMPLE)

    def convert(rows: slice) -> tuple[Array, Array, Array]:
        raw = read_rows(columns, table, list(range(table.width)), rows, warn=False)
        refuse_infinities(columns, raw, rows.start)
        with np.errstate(over="ignore"):
            values[rows] = raw
        return np.fmin.reduce(raw), np.fmax.reduce(raw), raw[-rows.start % stride :: stride].copy()

    blocks = in_threads(convert, row_blocks(*values.shape), n_jobs)
    lows, highs, sample = map(np.vstack, zip(*blocks, strict=True))
    unresolved = _unresolved(np.fmin.reduce(lows), np.fmax.reduce(highs), sample)
    for j in np.flatnonzero(unresolved).tolist():
        raw = read_column(columns[j], table.column(j)).astype(np.float64)
        column = columns[j] = _with_shift(columns[j], raw)
        values[:, j] = (raw - column.offset) * column.scale
    return tuple(columns), values


def _describe(name: str, source: Any, unnamed: bool) -> Column:
    stored = cells.storage(source)
    if stored in ("number", "boolean", "time"):
        return Column(name, "boolean" if stored == "boolean" else "number")
    found, codes = cells.distinct(source)
    if stored == "object" and (present := [cell for cell in found if not cells.is_gap(cell)]):
        if all(isinstance(cell, bool | np.bool_) for cell in present):
            return Column(name, "boolean")
        untyped = unnamed and isinstance(source, np.ndarray) and source.dtype.kind in "US"
        if column := _as_numbers(name, present, untyped):
            return column
    elif stored == "object":
        return Column(name)
    if len(found) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(found):,} distinct values; the limit is {MAX_CATEGORIES:,}. "
            "Drop it if it is an id or free text."
        )
    counts = _counts(found, codes)
    if max(map(len, counts), default=0) > MAX_CELL_LENGTH:
        raise ValueError(
            f"Column {name!r} has a cell past the limit of {MAX_CELL_LENGTH:,} characters."
        )
    return Column(name, "category", named_categories(counts))


def category_counts(source: Any) -> Counter[str]:
    """The rows of each category in one of a table's columns."""
    return _counts(*cells.distinct(source))


def _counts(found: list[Any], codes: Array) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, count in zip(found, np.bincount(codes, minlength=len(found)).tolist(), strict=True):
        if count and not cells.is_gap(cell):
            counts[cells.text_of(cell)] += count
    return counts


def named_categories(counts: Counter[str]) -> tuple[str, ...]:
    """Those that a model may hold, in order."""
    common = sorted(counts, key=lambda text: (-counts[text], text))[:_MOST_CATEGORIES]
    return tuple(sorted(text for text in common if counts[text] >= FEWEST_NAMED))


def _as_numbers(name: str, present: list[Any], untyped: bool) -> Column | None:
    """The column, if its distinct cells are numbers, or are text that a file's guess takes so."""
    if all(map(cells.is_number, present)):
        return Column(name)
    if len(present) <= FEW_TEXTS and not untyped:
        return None
    import polars as pl

    from pellucid.tables.kinds import holds_numbers
    from pellucid.tables.numbers import Numbers

    texts, numbers = pl.Series(name, [str(cell).strip() for cell in present]), Numbers()
    numbers.learn(texts.to_frame(), [name])
    if not holds_numbers(texts, numbers) or not numbers.attempt(texts)[0].count():
        return None
    return with_notation(Column(name), numbers.notation(name))  # reading it names any stray word


def with_notation(column: Column, notation: Notation) -> Column:
    return replace(
        column, decimal=notation.decimal, thousands=notation.thousands, unit=notation.unit
    )


def _unresolved(low: Array, high: Array, rows: Array) -> Array:
    """Which columns float32 might blur, overflow or flush to zero, by their ends and some rows."""
    top = np.maximum(-low, high)
    sample = np.sort(rows.T, axis=1)
    count = np.maximum((sample == sample).sum(1) - 1, 0)
    first, third = (sample[np.arange(len(sample)), count * q // 4] for q in (1, 3))
    spread = np.where(third > first, third / 2 - first / 2, high / 2 - low / 2)
    return np.asarray((high > low) & ((spread < abs(first) / 4096) | (top > 1e36) | (top < 1e-20)))


def _with_shift(column: Column, raw: Array) -> Column:
    if column.kind != "number":
        return column
    present = raw[raw == raw]
    first, middle, third = np.quantile(present, [0.25, 0.5, 0.75], method="lower").tolist()
    spread = (third / 2 - first / 2) or float(present.max() / 2 - present.min() / 2)
    offset = round(middle, -math.floor(math.log10(spread))) if spread < abs(middle) / 2048 else 0.0
    top = float(np.abs(present - offset).max())
    power = 30 if top > 1e36 else 0
    scale = 1.0 if 1e-20 <= top <= 1e36 else 10.0 ** min(300, power - math.ceil(math.log10(top)))
    return replace(column, offset=offset, scale=scale)


def read_classes(name: str, y: Array) -> tuple[Classes, Array]:
    """The classes, in sorted order, and each row's index among them."""
    found, codes = cells.distinct(y) if y.dtype == object else np.unique(y, return_inverse=True)
    if len(found) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(found):,} classes; the limit is {MAX_CLASSES:,}. "
            "If it is a quantity, use regression."
        )
    for i, label in enumerate(found):
        if cells.is_gap(label) and not isinstance(label, str):
            row = np.argmax(codes == i)
            raise ValueError(f"Input y contains NaN: row {row} has no label. Leave such rows out.")
    if len(found) < 2:
        raise ValueError(
            f"The target has only one class, {str(found[0])!r}; at least two are needed."
        )
    mixed = len({isinstance(label, str) for label in found}) > 1
    order = sorted(range(len(found)), key=lambda i: str(found[i]) if mixed else found[i])
    labels = np.array([found[i] for i in order], y.dtype)
    return Classes.of(name, labels), np.argsort(order)[codes]


def read_quantities(names: list[str], y: Array) -> tuple[Quantities, Array]:
    """Each target's offset and scale, and the standardised targets (n, targets)."""
    try:
        table = y.astype(np.float64).reshape(len(y), -1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regression target must hold numbers ({error}).") from None
    if not np.isfinite(table).all():
        row = np.argwhere(~np.isfinite(table))[0, 0]
        raise ValueError(f"Input y contains NaN or infinity in row {row}. Leave such rows out.")
    unit = 2.0 ** np.frexp(np.abs(table).max(0))[1].clip(-1000, 1000)  # so that squares are finite
    constant = table.max(0) == table.min(0)
    offsets = np.where(constant, table[0], (table / unit).mean(0) * unit)
    scales = np.where(constant, 0.0, (table / unit).std(0) * unit)
    head = Quantities(tuple(names), tuple(offsets.tolist()), tuple(scales.tolist()), y.ndim == 1)
    return head, ((table - offsets) / np.where(constant, 1, scales)).astype(np.float32)
