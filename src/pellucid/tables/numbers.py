"""Reading numbers as people write them, and telling a gap from a stray word.

A cell that is a number under only one decimal mark is read so. One such as 2.800 is read as the
options say; or as its column was in training; or as the column, or else the file, shows elsewhere.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pellucid.errors import setting
from pellucid.tables.notation import NUMBER_GAPS, Notation
from pellucid.tables.table import ROW, notice, short

_GROUPS = r"[1-9]\d{0,2}([%s'’ \u00a0\u202f]\d{3})+"
_FORM = r"^[+\-−]?((\d+|%s)([%s]\d*)?|[%s]\d+)([eE][+-]?\d+)?\s?%%?$"
_OTHER = {".": ",", ",": "."}
# A number under each decimal mark, with or without separators between its thousands.
_FORMS = {mark: _FORM % (_GROUPS % other, mark, mark) for mark, other in _OTHER.items()}
_NUMBER = re.compile("|".join(_FORMS.values()), re.ASCII)
_TWO_WAYS = r"^[+\-−]?[1-9]\d{0,2}[.,]\d{3}\s?%?$"
_WITH_UNIT = r"^([+\-−]?)(\p{Sc}?)\s*([+\-−]?[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][+-]?\d+)?)\s*(.*)$"
_EVIDENCE_CELLS = 200_000
_GLANCE = 1000  # cells that usually settle a question
_LEEWAY = 3  # a number this many times beyond its column's usual sizes is still plausible
_MOST_MARKERS = 3  # that a message offers


def is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell))


def split_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number and its unit, such as "{} kg" or "${}". Both are null without a number."""
    sign, money, number, unit = cells.str.extract_groups(_WITH_UNIT).struct.unnest()
    return (sign + number).alias(cells.name), (money + "{} " + unit).str.strip_chars()


def marker_values(missing: Sequence[str], decimal: str | None = None) -> list[float]:
    """The gap markers that are numbers."""
    texts = pl.Series(missing, dtype=pl.String)
    if texts.is_empty():
        return []
    values = texts.cast(pl.Float64, strict=False).fill_null(_parse(texts, decimal or ","))
    return values.fill_nan(None).drop_nulls().to_list()


@dataclass
class Numbers:
    """Reads the numbers of one table, and remembers how each column writes them."""

    separator: str = ","
    decimal: str | None = None  # as the user gave it
    missing: Sequence[str] = ()
    trained: dict[str, Notation] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)  # each column's mark, by its clear cells
    settled: dict[str, str] = field(default_factory=dict)  # the mark for its two-way cells
    written: dict[str, str] = field(default_factory=dict)  # the symbol in the first of those
    plain: set[str] = field(default_factory=set)  # columns that a quick reader may parse
    gaps: set[tuple[str, str]] = field(default_factory=set)  # columns, and words for a gap in them
    assumed: dict[str, str] = field(default_factory=dict)  # a cell that other columns settled

    def __post_init__(self) -> None:
        self.units |= {name: own.unit for name, own in self.trained.items() if own.unit}
        self._markers = marker_values(self.missing, self.decimal)
        self._usual: str | None = None  # the mark that all columns agree on

    def notation(self, name: str) -> Notation:
        """What a model should remember. A point between commas goes without saying."""
        mark = self.settled.get(name) or self.shown.get(name) or self.decimal or ""
        thousands = self.written[name] if self.written.get(name, mark) != mark else ""
        decimal = "" if thousands and name not in self.shown else mark
        obvious = decimal == "." and self.separator == ","
        return Notation("" if obvious else decimal, thousands, self.units.get(name, ""))

    def learn(self, frame: pl.DataFrame, names: Iterable[str]) -> None:
        """Find the decimal marks from cells that can be read in only one way."""
        types = frame.schema
        texts = [name for name in names if types[name] == pl.String and name not in self.shown]
        if self.decimal or not texts:
            return
        cells = frame.select(texts).head(max(100, _EVIDENCE_CELLS // len(texts)))
        cells = cells.unpivot(variable_name=ROW, value_name=ROW * 2)
        point, comma = (pl.col(ROW * 2).str.contains(form).sum() for form in _FORMS.values())
        leads = cells.group_by(ROW).agg(point.cast(pl.Int64) - comma.cast(pl.Int64))
        self.shown |= {name: "." if lead > 0 else "," for name, lead in leads.iter_rows() if lead}
        marks = set(self.shown.values())
        self._usual = marks.pop() if len(marks) == 1 else None

    def parse_plain(self, frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
        """Parse, all at once, those of the columns that hold only ordinary numbers and blanks."""
        types = frame.schema
        texts = [name for name in names if types[name] == pl.String and not self._doubts(name)]
        if not texts:
            return frame
        cells = frame[texts]
        values = cells.cast(pl.Float64, strict=False)
        lost = np.subtract(values.null_count().row(0), cells.null_count().row(0))
        padded = cells.select(pl.all().str.contains(r"^0\d").any()).row(0)
        plain = [x for x, n, pad in zip(values, lost, padded, strict=True) if not n and not pad]
        self.plain.update(x.name for x in plain)
        pointed = (
            [x.name for x in plain if x.name not in self.shown] if self.separator != "," else []
        )
        for name in pointed:
            if cells[name].str.contains(".", literal=True).any():
                self.settled[name], self.written[name] = ".", "."
        return frame.with_columns(plain)

    def attempt(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The cells as floats, and which of them hold something that is neither number nor gap."""
        cells = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
        values = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64, strict=False)
        stray = pl.Series(np.zeros(len(cells), bool))
        if cells.dtype == pl.String:
            words = None if self._doubts(cells.name) else _unread(cells, values).unique()
            if words is None or words.str.contains(r"\d").any():
                values = self._parse(cells)
                words = _unread(cells, values).unique()
            gaps = words.str.to_lowercase().is_in(NUMBER_GAPS) | words.is_in(list(self.missing))
            self.gaps.update((cells.name, word) for word in words.filter(gaps))
            if not gaps.all():
                stray = values.is_null() & cells.is_not_null()
                stray &= ~cells.is_in(words.filter(gaps).implode()) if gaps.any() else stray
            if not _are_finite(values):
                self.gaps.update((cells.name, x) for x in cells.filter(values.is_nan()).unique())
        if self._markers:
            narrow = np.array(self._markers, np.float32).tolist()  # as a float32 column holds them
            values = values.set(values.is_in(self._markers + narrow).fill_null(False), None)
        return values if _are_finite(values) else values.fill_nan(None), stray

    def read(self, frame: pl.DataFrame, name: str, other: str = "") -> pl.Series:
        """The column as finite floats, with nulls for gaps. `other` would read it as text."""
        values = frame[name]
        if values.dtype.is_temporal() or values.dtype.is_nested():
            raise ValueError(f"Column {name!r} should hold numbers, but holds {values.dtype}.")
        if values.dtype != pl.Float64 or self._markers:
            values, stray = self.attempt(values)
            if stray.any():
                raise _stray_words(frame.filter(stray), name, other)
        if _are_finite(values):
            return values
        if len(rows := frame[ROW].filter(values.is_infinite())):
            marker = setting("missing", values.filter(values.is_infinite())[0])
            raise ValueError(
                f"Column {name!r} holds infinity in row {rows[0]}. Pass {marker} to read it as a "
                "gap, or correct it."
            )
        return values.fill_nan(None)

    def say_assumed(self, names: Iterable[str]) -> None:
        for name in filter(self.assumed.__contains__, names):
            notice(
                f"Read {self.assumed[name]!r} in {name!r} with a thousands separator; `decimal` "
                "overrides that."
            )

    def _doubts(self, name: str) -> bool:
        """Whether a point in this column may be anything but a decimal mark."""
        if self.decimal:
            return self.decimal == ","
        own = self.trained.get(name, Notation())
        if "." in (own.decimal, own.thousands):
            return own.thousands == "."
        if mark := self.settled.get(name) or self.shown.get(name) or self._usual:
            return mark == ","
        return self.separator == ";" or (self.separator != "," and name in self.trained)

    def _parse(self, cells: pl.Series) -> pl.Series:
        name = cells.name
        if unit := self.units.get(name):
            numbers, units = split_units(cells)
            cells = numbers.zip_with((units == unit).fill_null(False), cells)
        if name not in self.settled and (cell := _first_two_way(cells)):
            self.settled[name] = self.decimal or self._settle(cells, cell)
            self.written[name] = _symbol(cell)
        mark = self.settled.get(name) or self.decimal or self.shown.get(name, ".")
        values = _parse(cells, mark)
        if _unread(cells, values).str.contains(r"\d").any():
            others = _parse(cells, _OTHER[mark])
            mixed = (values.is_null() & others.is_not_null()).any()
            if (
                mixed
                and not self.decimal
                and len(unclear := cells.filter(values.abs() > others.abs()))
            ):
                raise _two_readings(name, unclear[0], _OTHER[mark])
            values = values.fill_null(others)
        return values

    def _settle(self, cells: pl.Series, cell: str) -> str:
        """The decimal mark of a column with a `cell` that can be read in two ways."""
        name, symbol = cells.name, _symbol(cell)
        if not (shown := self.shown.get(name)):
            point, comma = (cells.str.contains(form).sum() for form in _FORMS.values())
            shown = None if point == comma else "." if point > comma else ","
        own = self.trained.get(name, Notation())
        if symbol in (own.decimal, own.thousands):
            mark = symbol if symbol == own.decimal else _OTHER[symbol]
            found = mark if shown in (None, mark) else None
        else:
            found = shown or self._usual or self._likeliest(cell, symbol, own)
            if found == _OTHER[symbol] and not shown:
                self.assumed[name] = cell
        if not found:
            raise _two_readings(name, cell, shown or ("," if self.separator == ";" else "."))
        return found

    def _likeliest(self, cell: str, symbol: str, own: Notation) -> str | None:
        """The mark where no cell of the table shows one, or None if it is in doubt."""
        if symbol == "." and self.separator == ",":
            return "."
        if own.span:
            small = int(re.sub(r"\D", "", cell)) / 1000
            low, high = own.span[0] / _LEEWAY, own.span[1] * _LEEWAY
            if (low <= small <= high) != (low <= 1000 * small <= high):
                return symbol if low <= small <= high else _OTHER[symbol]
        marks = {other.decimal for other in self.trained.values()} - {""}
        if len(marks) == 1:
            return marks.pop()
        return "." if symbol == "." and self.separator != ";" else None


def _unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that gave no number."""
    return cells.filter(values.is_null()).drop_nulls()


def _first_two_way(cells: pl.Series) -> str | None:
    for part in (cells[:_GLANCE], cells[_GLANCE:]):
        if len(found := part.filter(part.str.contains(_TWO_WAYS))):
            return str(found[0])
    return None


def _symbol(cell: str) -> str:
    return "," if "," in cell else "."


def _are_finite(values: pl.Series) -> bool:
    """Nulls aside. On a table of many columns, Polars' own test costs ten times as much."""
    return bool(np.isfinite(values.to_numpy()).sum() == len(values) - values.null_count())


def _parse(cells: pl.Series, mark: str) -> pl.Series:
    text = pl.first()
    digits = text.str.replace_all(rf"[^0-9eE+\-−{mark}]", "").str.replace_many(
        [",", "−"], [".", "-"]
    )
    digits = pl.when(text.str.ends_with("%")).then(digits + "e-2").otherwise(digits)
    written = pl.when(text.str.contains(_FORMS[mark])).then(digits)
    named = written.when(text.str.contains("(?i)^[+-]?(inf|infinity)$")).then(text)
    return (
        cells.to_frame().select(named.cast(pl.Float64, strict=False)).to_series().alias(cells.name)
    )


def _two_readings(name: str, cell: str, likelier: str) -> ValueError:
    return ValueError(
        f"Column {name!r} has {cell!r}, which may hold a decimal mark or a thousands separator. "
        f"Name the decimal mark: `decimal={likelier!r}` or `decimal={_OTHER[likelier]!r}`."
    )


def _stray_words(rows: pl.DataFrame, name: str, other: str) -> ValueError:
    """The remedy that suits these rows, each with a word in this column, comes first."""
    words, row = rows[name].cast(pl.String).unique(maintain_order=True), rows[ROW][0]
    markers = [short(word) for word in words[:_MOST_MARKERS]]
    spans = ",".join(map(str, rows[ROW][: 5 * _MOST_MARKERS]))
    remedies = [
        f"{setting('missing', markers if markers[1:] else markers[0])} for a gap",
        f"{setting('drop_rows', spans)} if that is not data",
    ]
    cells = [cell for cell in rows.drop(ROW).row(0) if cell is not None]
    if not any(not isinstance(cell, str) or is_number(cell) for cell in cells) and len(rows) < 15:
        remedies.reverse()
    if other:
        remedies.insert(0 if len(words) > _MOST_MARKERS else 2, f"{other} to read it as text")
    return ValueError(
        f"Column {name!r} holds numbers, but row {row} has {markers[0]!r}. Pass "
        f"{', or '.join(remedies)}; or correct the file."
    )
