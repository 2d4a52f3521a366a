"""Reading numbers as people write them, and telling a gap from a stray word."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pellucid.tables.options import Reading
from pellucid.tables.table import ROW, Table, notice, short

GAPS = ("?", "#N/A")  # in any column
NUMBER_GAPS = ("?", "#n/a", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "-", "--", ".", "—")

_GROUPS = r"[1-9]\d{0,2}([%s'’ \u00a0\u202f]\d{3})+"
_FORM = r"^[+\-−]?((\d+|%s)([%s]\d*)?|[%s]\d+)([eE][+-]?\d+)?\s?%%?$"
# A number under each decimal mark, with or without separators between its thousands.
FORMS = {mark: _FORM % (_GROUPS % other, mark, mark) for mark, other in (".,", ",.")}
_EITHER = "|".join(FORMS.values())
_NUMBER = re.compile(_EITHER, re.ASCII)
_EVIDENCE_CELLS = 200_000


def is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell))


@dataclass
class Numbers:
    """Reads the numbers of one file, and remembers each column's decimal mark."""

    table: Table
    reading: Reading
    marks: dict[str, str] = field(default_factory=dict)
    usual: str | None = None  # the mark of columns that do not show their own
    plain: set[str] = field(default_factory=set)  # columns that a quick reader may parse
    gaps: set[str] = field(default_factory=set)  # the words that have stood for a missing number
    assumed: dict[str, str] = field(default_factory=dict)  # a cell that `usual` settled, by column

    def learn(self, frame: pl.DataFrame, names: Iterable[str]) -> None:
        """Find the decimal marks from cells that can be read in only one way."""
        types = frame.schema
        texts = [name for name in names if types[name] == pl.String and name not in self.marks]
        if self.reading.decimal or not texts:
            return
        cells = frame.select(texts).head(max(100, _EVIDENCE_CELLS // len(texts)))
        cells = cells.unpivot(variable_name=ROW, value_name=ROW * 2)
        point, comma = (pl.col(ROW * 2).str.contains(form).sum() for form in FORMS.values())
        leads = cells.group_by(ROW).agg(point.cast(pl.Int64) - comma.cast(pl.Int64))
        self.marks |= {name: "." if lead > 0 else "," for name, lead in leads.iter_rows() if lead}
        if len(found := set(self.marks.values())) == 1:
            self.usual = found.pop()

    def parse_plain(self, frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
        """Parse, all at once, those of the columns that hold only ordinary numbers and blanks."""
        types = frame.schema
        texts = [name for name in names if types[name] == pl.String and not self._doubts(name)]
        if not texts or self.reading.missing:
            return frame
        cells = frame[texts]
        values = cells.cast(pl.Float64, strict=False)
        lost = np.subtract(values.null_count().row(0), cells.null_count().row(0))
        padded = cells.select(pl.all().str.contains(r"^0\d").any()).row(0)
        plain = [x for x, n, pad in zip(values, lost, padded, strict=True) if not n and not pad]
        self.plain.update(x.name for x in plain)
        return frame.with_columns(plain)

    def attempt(self, frame: pl.DataFrame, name: str) -> tuple[pl.Series, pl.Series]:
        """The column as floats, and which rows hold something that is neither number nor gap."""
        cells = frame[name]
        if cells.dtype == pl.Float64 and not self.reading.missing:
            return cells.fill_nan(None), pl.Series(np.zeros(len(cells), bool))
        cells = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
        values = cells.cast(pl.Float64, strict=False)
        stray = values.is_null() & cells.is_not_null()
        if cells.dtype == pl.String and (self._doubts(name) or stray.any()):
            doubtful = cells if self._doubts(name) else cells.filter(stray)
            if doubtful.str.contains(r"\d").any():
                values = _parse(cells, self._mark(name) or self._settle(frame, name))
            gaps = cells.str.to_lowercase().is_in(NUMBER_GAPS)
            stray = values.is_null() & cells.is_not_null() & ~gaps
        if missing := self.reading.missing:
            codes = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
            marked = (cells.cast(pl.String).is_in(missing) | values.is_in(codes)).fill_null(False)
            values, stray = values.set(marked, None), stray & ~marked
        return values.fill_nan(None), stray

    def read(self, frame: pl.DataFrame, name: str, remedy: str = "") -> pl.Series:
        """The column as finite floats, with nulls for gaps."""
        values = frame[name]
        if values.dtype.is_temporal() or values.dtype.is_nested():
            raise ValueError(f"Column {name!r} should hold numbers, but holds {values.dtype}.")
        if values.dtype != pl.Float64 or self.reading.missing:
            values, stray = self.attempt(frame, name)
            if stray.any():
                row, cell = frame.filter(stray).select(ROW, name).row(0)
                raise ValueError(
                    f"Column {name!r} holds numbers, but row {row} has {short(cell)!r}. Correct "
                    f"it, or pass --missing {short(cell)!r} if it marks a gap, or --drop-rows "
                    f"{row} if the row is not data{remedy}."
                )
            if frame[name].dtype == pl.String:
                self._remember(frame[name], values)
        if values.is_finite().all():
            return values
        if len(rows := frame[ROW].filter(values.is_infinite())):
            raise ValueError(
                f"Column {name!r} holds infinity in row {rows[0]}. Correct it, or pass "
                f"--missing={values.filter(values.is_infinite())[0]} to read it as a gap."
            )
        return values.fill_nan(None)

    def _settle(self, frame: pl.DataFrame, name: str) -> str:
        """The mark of a column that has shown none so far; refuse if the choice would matter."""
        cells = frame[name]
        point, comma = (cells.str.contains(form) for form in FORMS.values())
        if lead := int(point.sum()) - int(comma.sum()):
            return self.marks.setdefault(name, "." if lead > 0 else ",")
        marked = cells.str.contains("[.,]" if self.table.separator == ";" else ",")
        if (unclear := point & comma & marked).any():
            row, cell = frame.filter(unclear).select(ROW, name).row(0)
            raise ValueError(
                f"Row {row} of column {name!r} has {cell!r}, which may hold a decimal mark or a "
                "thousands separator. Name the decimal mark: --decimal . or --decimal ,"
            )
        return "."

    def _remember(self, cells: pl.Series, values: pl.Series) -> None:
        name = cells.name
        if values.null_count() > cells.null_count():
            self.gaps.update(cells.filter(values.is_null()).drop_nulls().unique())
        if self.usual and name not in self.marks and name not in self.assumed:
            other = "," if self.usual == "." else "."
            grouped = cells.filter(cells.str.contains(rf"\d[{other}]\d"))
            self.assumed |= {name: grouped[0]} if len(grouped) else {}

    def _mark(self, name: str) -> str | None:
        return self.reading.decimal or self.marks.get(name) or self.usual

    def _doubts(self, name: str) -> bool:
        """Whether a point in this column may be anything but a decimal mark."""
        mark = self._mark(name)
        return mark == "," or (mark is None and self.table.separator == ";")

    def say_assumed(self) -> None:
        """Point out a column such as 1.234 that was read by the other columns' decimal mark."""
        for name, cell in self.assumed.items():
            notice(
                f"Read {cell!r} in {name!r} with a thousands separator; --decimal overrides that."
            )


def _parse(cells: pl.Series, mark: str) -> pl.Series:
    text = pl.first()
    digits = text.str.replace_all(rf"[^0-9eE+\-−{mark}]", "").str.replace_many(
        [",", "−"], [".", "-"]
    )
    digits = pl.when(text.str.ends_with("%")).then(digits + "e-2").otherwise(digits)
    written = pl.when(text.str.contains(FORMS[mark])).then(digits)
    named = written.when(text.str.contains("(?i)^[+-]?inf(inity)?$")).then(text)
    return (
        cells.to_frame().select(named.cast(pl.Float64, strict=False)).to_series().alias(cells.name)
    )
