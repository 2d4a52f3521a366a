"""What a training table settles about how its cells are written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

GAPS = ("?", "#N/A")  # in any column
NUMBER_GAPS = ("?", "#n/a", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "-", "--", ".", "—")
BOOLEANS = {"true": True, "false": False}
FEWEST_NAMED = 3  # rows; a category of fewer may be a person's name, and is treated as a gap
FEW_TEXTS = 32  # a frame's text with no more distinct cells is a category, whatever they look like


class Notation(NamedTuple):
    """How one column's numbers were written. A mark that the column never showed is empty."""

    decimal: str = ""
    thousands: str = ""
    unit: str = ""  # with {} for the number, as in "{} kg"
    span: tuple[float, float] | None = None  # of the sizes that nearly all of the numbers had


@dataclass(frozen=True)
class Expected:
    """What a model knows of the table that it is about to read."""

    names: tuple[str, ...] = ()  # of its inputs
    notations: Mapping[str, Notation] = field(default_factory=dict)  # of the numbers, by name
    categories: frozenset[str] = frozenset()  # of all columns, and the labels
    encoding: str = ""
    separator: str = ""
    sheet: str = ""
