"""What a column holds, judged from its name and its first rows."""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from pellucid.tables.numbers import Numbers
from pellucid.tables.table import ROW, notice, short

BOOLEANS = {"true": True, "false": False}

_FEW = 10  # distinct numbers that may be names, when words stand among them
_FEW_CLASSES = 20
_FEW_CODES = 64
_ID = re.compile(
    r"(?i:(^|[\W_])(id|udi|uid|idx|index|serial|row|no|nr)\.?$)|[a-z]I[dD]$|^#$|^Unnamed"
)
_TIME = re.compile(
    r"(?i)(^|[\W_])(t|ts|time|timestamp|date|datetime|epoch|unix|utc|millis)($|[\W_])"
)
_CODE = re.compile(r"(?i)(code|zip|postcode)$")
_CLASS = re.compile(r"(?i)(^|[\W_])(class|label|category)$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MOMENT = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d|\d{8}T\d+"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})($|[ T:,])"
)
_MEASURE = r"^[-(]?([\p{Sc}<>~] ?-?[\d.,]+|[\d.,]+ ?([\p{Sc}\p{L}°][\p{L}/]{0,4}|[-)]))\)?$"


class Guess(NamedTuple):
    kind: Literal["number", "boolean", "category", "unused"]
    reason: str = ""  # why it is unused


def guess_input(frame: pl.DataFrame, name: str, numbers: Numbers) -> Guess:
    """The column has at least one filled cell in `frame`."""
    cells = frame[name]
    if cells.dtype.is_temporal():
        return Guess("unused", "timestamps")
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Guess("unused", "not single values")
    if cells.dtype == pl.Boolean:
        return Guess("boolean")
    if cells.dtype in (pl.Categorical, pl.Enum):
        return Guess("category")
    values, stray = numbers.attempt(frame, name)
    if stray.any() and not _are_slips(cells, values, stray):
        return _guess_text(frame.filter(stray | values.is_not_null()), name)
    values = values.drop_nulls()
    if _counts_rows(name, values, first=name == frame.columns[0]):
        return Guess("unused", "row ids")
    if _is_clock(name, values):
        return Guess("unused", "timestamps")
    if _is_padded(cells) and (cells.n_unique() <= _FEW_CODES or _CODE.search(name)):
        return Guess("category")
    return Guess("number")  # reading it names any stray word


def is_quantity(frame: pl.DataFrame, name: str, numbers: Numbers) -> bool:
    """Whether a target holds a quantity: numbers, other than a few distinct whole ones."""
    cells = frame[name]
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    values, stray = numbers.attempt(frame, name)
    found = values.drop_nulls().unique()
    if len(found) <= 2 or _is_padded(cells):
        return False
    if stray.any() and not _are_slips(cells, values, stray):
        return False
    few = len(found) <= _FEW_CLASSES and (len(found) <= _FEW or 2 * len(found) <= len(frame))
    return not (_are_whole(found) and (few or _CLASS.search(name)))


def _are_slips(cells: pl.Series, values: pl.Series, stray: pl.Series) -> bool:
    """Whether the words in a column are faults among numbers, rather than categories or codes."""
    found, words = values.drop_nulls().unique(), cells.filter(stray).unique()
    if len(found) > _FEW:
        few = len(words) <= max(_FEW, len(found) // 10)
        return few or not _are_whole(found) or words.str.contains(_MEASURE).all()
    return stray.sum() <= max(1, values.count() // 100) < values.count() // 4


def _guess_text(frame: pl.DataFrame, name: str) -> Guess:
    cells = frame[name]
    found = cells.unique()
    if len(found) <= 6 and found.str.to_lowercase().is_in(list(BOOLEANS)).all():
        return Guess("boolean")
    if len(found) > 2 and found.str.contains(_MOMENT).sum() > 0.8 * len(found):
        return Guess("unused", "timestamps")
    measures = found.str.contains(_MEASURE).sum() > 0.9 * len(found)
    if measures and len(found) > 2 * _FEW and not _ID.search(name):
        row, cell = frame.filter(cells.str.contains(_MEASURE)).select(ROW, name).row(0)
        raise ValueError(
            f"Column {name!r} holds numbers with a unit: row {row} has {short(cell)!r}. Save "
            f"plain numbers, or pass --categorical {name!r} or --ignore {name!r}."
        )
    spaces = found.str.count_matches(" ", literal=True).sum() / len(found)
    own = len(found) > (0.5 if len(cells) > 100 else 0.9) * len(cells) > _FEW
    if own or (spaces >= 5 and len(found) > _FEW_CODES):
        return Guess("unused", "free text" if spaces >= 2 else "row ids")
    if found.cast(pl.Float64, strict=False).count() > len(found) / 2:
        word = found.filter(found.cast(pl.Float64, strict=False).is_null()).sort()[0]
        notice(f"Read {name!r} as categories, since {short(word)!r} stands among its numbers.")
    return Guess("category")


def _are_whole(values: pl.Series) -> bool:
    return not np.modf(values.to_numpy())[0].any()


def _is_padded(cells: pl.Series) -> bool:
    """Whether all cells are digits, and some start with a zero, as in 007."""
    if cells.dtype != pl.String or not cells.str.contains(r"^0\d+$").any():
        return False
    return not cells.str.contains(r"\d\D|\D\d").any()


def _counts_rows(name: str, values: pl.Series, first: bool) -> bool:
    if len(values) < 3 or not _are_whole(values):
        return False
    distinct = values.n_unique()
    if _ID.search(name):
        return distinct > 0.8 * len(values)
    if distinct < len(values) or distinct < 2 * _FEW:
        return False
    ordered = values.sort()
    return bool(ordered[-1] - ordered[0] + 1 == distinct or (first and values.is_sorted()))


def _is_clock(name: str, values: pl.Series) -> bool:
    """Numbers that rise down the file, or count from 1970, under a name such as "time"."""
    if len(values) < 2 * _FEW:
        return False
    array = values.to_numpy()
    low, high = array.min(), array.max()
    since_1970 = any(6e8 * x < low < high - x < 2.5e9 * x for x in (1, 1e3, 1e6, 1e9))
    clues = [bool(_TIME.search(name)), since_1970]
    rises = any(clues) and (values.is_sorted() or values.is_sorted(descending=True))
    return sum(clues) + rises >= 2 and values.n_unique() > 2 * _FEW
