"""What a column holds, judged from its name and its first rows. Files and frames share this."""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from pellucid.errors import setting
from pellucid.tables.notation import BOOLEANS
from pellucid.tables.numbers import Numbers, split_units
from pellucid.tables.table import notice, short

_FEW = 10  # distinct numbers that may be names, when words stand among them
_FEW_CLASSES = 20
_FEW_CODES = 64
_MANY_ROWS = 200  # whole numbers that all differ and leave few holes are then no measurement
_LONG_CODE = 6  # digits
_ID = re.compile(r"(?i:(^|[\W_])(id|udi|uid|uuid|idx|serial)$)|[a-z]I[dD]$|^#$|^Unnamed")
_NUMBERED = re.compile(r"(?i)(^|[\W_])(index|row|no|nr|number)\.?$")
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
_UNIT = r"""^\p{Sc}\{\}$|^\{\} [\p{L}\p{S}%‰/'"′″]([^\d]{0,24}|[^\d\s]*[23][^\d]*)$"""
_MEASURE = r"^[-(]?([\p{Sc}<>~] ?-?[\d.,]+|[\d.,]+ ?([\p{S}\p{L}%][\p{L}/ ]{0,8}|[-)]))\)?$"


class Guess(NamedTuple):
    kind: Literal["number", "boolean", "category", "unused"]
    reason: str = ""  # why it is unused
    values: pl.Series | None = None  # the cells as numbers, to save parsing them again


def holds_numbers(cells: pl.Series, numbers: Numbers) -> bool:
    """Whether cells are numbers, perhaps with one unit or with a few slips, rather than names."""
    return _are_numbers(cells, *_with_unit(cells, numbers))


def _with_unit(cells: pl.Series, numbers: Numbers) -> tuple[pl.Series, pl.Series]:
    """As `Numbers.attempt`, once `numbers` knows of any unit that the cells share."""
    values, stray = numbers.attempt(cells)
    if stray.any() and (unit := _shared_unit(cells.filter(stray), values.count())):
        numbers.units[cells.name] = unit
        return numbers.attempt(cells)
    return values, stray


def _are_numbers(cells: pl.Series, values: pl.Series, stray: pl.Series) -> bool:
    if stray.any():
        return _are_slips(cells, values, stray)
    return not (_is_padded(cells) and (cells.n_unique() <= _FEW_CODES or _CODE.search(cells.name)))


def _shared_unit(words: pl.Series, bare: int = 0) -> str | None:
    """The unit that most of a column's cells have, when `bare` others are plain numbers."""
    if len(words) < bare or not words.head(_FEW_CODES).str.contains(r"\d").any():
        return None
    if len(found := words.unique()) < 3:
        return None
    units = split_units(found)[1]
    units = units.filter(units.str.contains(_UNIT))
    unit = units.mode().min()
    if unit is None or (units == unit).sum() < 0.9 * len(found):
        return None
    codes = len(found) <= _FEW and found.str.contains(r"^\d+[A-Za-z]$").all()  # 1A, 2A, 3A
    return None if codes else str(unit)


def guess_input(cells: pl.Series, numbers: Numbers, first: bool) -> Guess:
    """The column has at least one filled cell. `first` is whether it opens the table."""
    if cells.dtype.is_temporal():
        return Guess("unused", "timestamps")
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Guess("unused", "not single values")
    if cells.dtype == pl.Boolean:
        return Guess("boolean")
    if cells.dtype in (pl.Categorical, pl.Enum):
        return Guess("category")
    if _is_long_code(cells):
        return Guess("unused", "row ids")
    values, stray = _with_unit(cells, numbers)
    if not _are_numbers(cells, values, stray):
        return _guess_text(cells.filter(stray | values.is_not_null()), stray.any())
    present = values.drop_nulls()
    if _counts_rows(present, first):
        return Guess("unused", "row ids")
    if _is_clock(present):
        return Guess("unused", "timestamps")
    return Guess("number", values=None if stray.any() else values)  # reading names a stray word


def is_quantity(cells: pl.Series, numbers: Numbers) -> bool:
    """Whether a target holds a quantity: numbers, other than a few distinct whole ones."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    values, stray = _with_unit(cells, numbers)
    if _is_padded(cells) or not _are_numbers(cells, values, stray):
        return False
    found = values.drop_nulls().unique()
    few = len(found) <= _FEW_CLASSES and (len(found) <= _FEW or 2 * len(found) <= len(cells))
    if len(found) <= 2 or (few and cells.name in numbers.units):
        return False
    return not (_are_whole(found) and (few or _CLASS.search(cells.name)))


def _are_slips(cells: pl.Series, values: pl.Series, stray: pl.Series) -> bool:
    """Whether the words in a column are faults among numbers, rather than categories or codes."""
    found, words = values.drop_nulls().unique(), cells.filter(stray).unique()
    if len(found) > _FEW:
        most = max(_FEW, len(found) // 10) if _are_whole(found) else len(found)
        return len(words) <= min(most, len(found) // 4) or words.str.contains(_MEASURE).all()
    return stray.sum() <= max(1, values.count() // 100) < values.count() // 4


def _guess_text(cells: pl.Series, has_words: bool) -> Guess:
    name, found = cells.name, cells.unique().sort()
    if len(found) <= 6 and found.str.to_lowercase().is_in(list(BOOLEANS)).all():
        return Guess("boolean")
    if len(found) > 2 and found.str.contains(_MOMENT).sum() > 0.8 * len(found):
        return Guess("unused", "timestamps")
    measures = found.filter(found.str.contains(_MEASURE))
    if len(measures) > 0.9 * len(found) and len(found) > 2 * _FEW and not _ID.search(name):
        examples = measures.filter(split_units(measures)[1].is_first_distinct())[:2]
        raise ValueError(
            f"Column {name!r} holds numbers with a unit or a sign that varies, as in "
            f"{' and '.join(repr(short(x)) for x in examples)}. Save plain numbers, or pass "
            f"{setting('ignore', name)} or {setting('categorical', name)}."
        )
    spaces = found.str.count_matches(" ", literal=True).sum() / len(found)
    own = len(found) > (0.5 if len(cells) > 100 else 0.9) * len(cells) > _FEW
    if own or (spaces >= 5 and len(found) > _FEW_CODES):
        return Guess("unused", "free text" if spaces >= 2 else "row ids")
    words = found.filter(found.cast(pl.Float64, strict=False).is_null())
    if has_words and len(words) < len(found) / 2:
        notice(f"Read {name!r} as categories, since {short(words[0])!r} stands among its numbers.")
    return Guess("category")


def _are_whole(values: pl.Series) -> bool:
    array = values.to_numpy()
    return not any(np.modf(part)[0].any() for part in (array[:_FEW_CODES], array))


def _is_padded(cells: pl.Series) -> bool:
    """Whether all cells are digits, and some start with a zero, as in 007."""
    if cells.dtype != pl.String or not cells.str.contains(r"^0\d+$").any():
        return False
    return not cells.str.contains(r"\d\D|\D\d").any()


def _is_long_code(cells: pl.Series) -> bool:
    """Padded numbers of many digits, each on its own row."""
    if cells.dtype != pl.String or not (cells.str.len_bytes() >= _LONG_CODE).all():
        return False
    return _is_padded(cells) and cells.n_unique() >= max(2 * _FEW, 0.98 * cells.count())


def _counts_rows(values: pl.Series, first: bool) -> bool:
    """A name such as "No" is not enough, since NO is a gas too: the numbers must count."""
    if len(values) < 3 or not _are_whole(values):
        return False
    distinct, array = values.n_unique(), values.to_numpy()
    if _ID.search(values.name):
        return distinct > 0.8 * len(values)
    if distinct < len(values):
        return False
    dense = array.max() - array.min() < 1.25 * distinct
    if _NUMBERED.search(values.name):
        return bool(dense or values.is_sorted() or array.min() >= 10 ** (_LONG_CODE - 1))
    counts = (
        array.min() in (0, 1)
        or distinct >= _MANY_ROWS
        or (values.is_sorted() and (first or array.min() > distinct))
    )
    return bool(dense and counts and distinct >= 2 * _FEW)


def _is_clock(values: pl.Series) -> bool:
    """Numbers that rise down the file, or count from 1970, under a name such as "time"."""
    if len(values) < 2 * _FEW:
        return False
    array = values.to_numpy()
    low, high = array.min(), array.max()
    since_1970 = any(6e8 * x < low < high - x < 2.5e9 * x for x in (1, 1e3, 1e6, 1e9))
    clues = [bool(_TIME.search(values.name)), since_1970]
    rises = any(clues) and (values.is_sorted() or values.is_sorted(descending=True))
    return sum(clues) + rises >= 2 and values.n_unique() > 2 * _FEW
