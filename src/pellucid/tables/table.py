"""A file's table, before any column has a type or a role."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from pellucid.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from pellucid.tables.spelling import closest, folded, name_finder
from pellucid.text import counted as counted

ROW = " row"  # a column of each row's number in the file; no stripped name can clash with it
BATCH_CELLS = 2**21
PADDING = " \t\r\n\0\u00a0\u202f\u3000\u200b\ufeff"

notice = logging.getLogger("pellucid").warning


@dataclass(frozen=True)
class Table:
    """`read` starts over at each call. It may parse the columns that it is given as numbers."""

    names: list[str]
    read: Callable[[Collection[str]], Iterator[pl.DataFrame]]
    named: bool = True  # False if the file has no header
    separator: str = ","  # also stands for a format that needs none
    encoding: str = ""  # if it had to be named
    sheet: str = ""  # if there was a choice
    index: Collection[str] = ()  # the columns that the file itself says are labels of rows
    parts: Sequence[Table] = ()  # if there are several files, each of them under these names
    path: str = ""  # of such a part

    def __post_init__(self) -> None:
        check_width(len(self.names))

    @property
    def files(self) -> Sequence[Table]:
        """Each may write its numbers in its own way."""
        return self.parts or [self]

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Frames of the columns and ROW. Text is stripped, and null where it is blank."""
        try:
            for frame in self.read(numbers):
                if frame.height:
                    yield _checked(frame)
        except pl.exceptions.PolarsError as error:
            raise damaged(error) from None

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        """Say which of several files an error is about."""
        try:
            yield
        except ValueError as error:
            if not self.path:
                raise
            raise ValueError(f"In {self.path}: {error}") from None

    def find(self, given: str, option: str) -> str:
        """The column that a user means by a name, or by a position from 1."""
        if (place := name_finder(self.names)(given)) is not None:
            return self.names[place]
        if given.removeprefix("-").isdecimal():
            if not 0 < abs(place := int(given)) <= len(self.names):
                raise ValueError(
                    f"{option} {given}: columns count from 1, and there are {len(self.names)}."
                )
            return self.names[place - (place > 0)]
        raise ValueError(f"{option}: the table has no column {given!r}{hint(given, self.names)}")


def hint(given: str, names: Sequence[str]) -> str:
    """The end of a message about a name that is not among `names`."""
    close = closest(given, names) or next((x for x in names if folded(given) in folded(x)), None)
    return f"; did you mean {close!r}?" if close else f"; it has {listed(names)}."


def listed(names: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(repr(short(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def short(cell: object) -> str:
    return text if len(text := str(cell)) <= 60 else text[:57] + "..."


def damaged(error: Exception) -> ValueError:
    return ValueError(f"The file is damaged or cut short: {str(error).partition(chr(10))[0]}")


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"The table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def stripped(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars(PADDING)
    return frame.with_columns(pl.when(text != "").then(text))


def merged_numbers(texts: pl.Series, typed: pl.Series) -> pl.Series:
    """One column from cells of text and from cells that the file stores as numbers.

    Among text, a typed 4.605 becomes 4.6050, which cannot be taken for thousands.
    """
    if typed.count() == texts.count():
        whole = typed.cast(pl.Int64, strict=False)
        return (whole if (whole.eq_missing(typed)).all() else typed).alias(texts.name)
    spelt = typed.cast(pl.String).str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    return spelt.str.strip_suffix(".0").fill_null(texts).alias(texts.name)


def _checked(frame: pl.DataFrame) -> pl.DataFrame:
    lengths = frame.select(pl.col(pl.String).str.len_bytes().max())
    for name, length in zip(lengths.columns, lengths.row(0) if lengths.width else (), strict=True):
        if (length or 0) > MAX_CELL_LENGTH:
            rows = frame[ROW].filter(frame[name].str.len_chars() > MAX_CELL_LENGTH)
            if len(rows):
                raise ValueError(
                    f"Row {rows[0]} of column {name!r} is past the limit of "
                    f"{MAX_CELL_LENGTH:,} characters for a cell."
                )
    return frame
