"""A file's table, before any column has a type or a role."""

import difflib
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from pellucid.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from pellucid.tables.spelling import folded

ROW = " row"  # a column of each row's number in the file; no stripped name can clash with it
BATCH_CELLS = 2**21

notice = logging.getLogger("pellucid").warning


@dataclass(frozen=True)
class Table:
    """`read` starts over at each call. It may parse the columns that it is given as numbers."""

    names: list[str]
    read: Callable[[Collection[str]], Iterator[pl.DataFrame]]
    named: bool = True  # False if the file has no header
    separator: str = ""

    def __post_init__(self) -> None:
        check_width(len(self.names))

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Frames of the columns and ROW. Text is stripped, and null where it is blank."""
        try:
            for frame in self.read(numbers):
                if frame.height:
                    yield _checked(frame)
        except pl.exceptions.PolarsError as error:
            raise damaged(error) from None

    def find(self, given: str, option: str) -> str:
        """The column that a user means by a name, or by a position from 1."""
        loose = [name for name in self.names if folded(name) == folded(given)]
        if given in self.names or len(loose) == 1:
            return given if given in self.names else loose[0]
        if given.removeprefix("-").isdecimal():
            if not 0 < abs(place := int(given)) <= len(self.names):
                raise ValueError(
                    f"{option} {given}: columns count from 1, and there are {len(self.names)}."
                )
            return self.names[place - (place > 0)]
        raise ValueError(f"{option}: the table has no column {given!r}{hint(given, self.names)}")


def hint(given: str, names: Sequence[str]) -> str:
    """The end of a message about a name that is not among `names`."""
    by_fold = {folded(name): name for name in names}
    close = difflib.get_close_matches(folded(given), by_fold, n=1)
    close = close or [fold for fold in by_fold if folded(given) in fold]
    return f"; did you mean {by_fold[close[0]]!r}?" if close else f"; it has {listed(names)}."


def listed(names: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(repr(short(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def short(cell: object) -> str:
    return text if len(text := str(cell)) <= 60 else text[:57] + "..."


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def damaged(error: Exception) -> ValueError:
    return ValueError(f"The file is damaged or cut short: {str(error).partition(chr(10))[0]}")


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"The table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def stripped(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars(" \t\r\n\0\u00a0\u202f\u3000\u200b\ufeff")
    return frame.with_columns(pl.when(text != "").then(text))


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
