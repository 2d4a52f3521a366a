"""What a model knows of its table: each column, and how the file was laid out."""

import math
from typing import Literal

from pellucid.network.layers import Part, require


class Column(Part, frozen=True):
    """A column as it was in training. Its value is (raw − offset) · scale.

    The shift is the identity unless float32 could not resolve the raw numbers. A number that equals
    one of the `markers`, such as -999, is a gap. The `decimal` and `thousands` marks and the `unit`
    say how numbers are read from text.
    """

    name: str
    kind: Literal["number", "boolean", "category"] = "number"
    categories: tuple[str, ...] = ()
    offset: float = 0.0
    scale: float = 1.0
    markers: tuple[float, ...] = ()  # raw, before the shift
    decimal: Literal["", ".", ","] = ""  # empty if the training table never showed it
    thousands: Literal["", ".", ","] = ""
    unit: str = ""  # with {} for the number, as in "{} kg"

    def __post_init__(self) -> None:
        require(math.isfinite(self.offset) and 0 < self.scale < math.inf, "a shift must be finite")
        require(len(set(self.categories)) == len(self.categories), "categories must differ")
        require(self.kind == "category" or not self.categories, "a number has no categories")
        require(self.kind == "number" or not self.shifted, "only a number has a shift")
        require(all(map(math.isfinite, self.markers)), "markers must be finite")

    @property
    def shifted(self) -> bool:
        return self.offset != 0 or self.scale != 1


class Dialect(Part, frozen=True):
    """How the training table was written, so that later tables are read in the same way."""

    named_columns: bool = True  # False if the table had no names, so that positions count
    file_columns: tuple[str, ...] = ()  # all of the training file's, to read files with no header
    missing: tuple[str, ...] = ()  # the cells that were gaps, as they were written
    separator: str = ","
    encoding: str = ""  # if it was not Unicode
    sheet: str = ""  # if the workbook had several


class ColumnSummary(Part, frozen=True):
    """Training values in the column's own units: quantiles of a number, shares of categories."""

    gaps: float  # share of rows
    quantiles: tuple[float, ...] = ()  # at QUANTILES
    shares: tuple[float, ...] = ()
    whole: bool = False  # every number is a whole one
    binary: bool = False  # every number is 0 or 1


QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
