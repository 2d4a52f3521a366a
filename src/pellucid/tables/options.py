"""What a user can say about a file. Each field is an option of the command line, with its help."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Reading:
    """Reading the file"""

    sheet: Annotated[str | None, "The Excel sheet: its name, or its position from 1."] = None
    encoding: Annotated[str, "The text's encoding, such as cp1252 or utf-16."] = "utf-8"
    separator: Annotated[str | None, "What parts the cells: a character, tab or space."] = None
    header: Annotated[bool | None, "Whether the first row holds the columns' names."] = None
    drop_rows: Annotated[str | None, "Rows to pass over, as numbered in the file: 1-3,602."] = None
    decimal: Annotated[Literal[".", ","] | None, "The decimal mark."] = None
    missing: Annotated[
        list[str] | None, "A value that marks a gap, such as -999. May be repeated."
    ] = None

    @property
    def dropped(self) -> list[tuple[int, int]]:
        """The first and last row of each span in `drop_rows`."""
        parts = self.drop_rows.split(",") if self.drop_rows else []
        spans = [re.fullmatch(r" *(\d{1,18})(?:-(\d{1,18}))? *", part) for part in parts]
        if not all(spans):
            raise ValueError(f"--drop-rows takes numbers such as 1-3,602, not {self.drop_rows!r}.")
        return [(int(span[1]), int(span[2] or span[1])) for span in spans if span]


@dataclass(frozen=True)
class Roles:
    """Columns, by name or by position from 1"""

    target: Annotated[
        list[str] | None, "What to predict; the last column by default. Repeat for more quantities."
    ] = None
    task: Annotated[Task | None, "Whether the target holds classes or a quantity."] = None
    ignore: Annotated[list[str] | None, "Leave this column out."] = None
    numeric: Annotated[list[str] | None, "Read this column as numbers."] = None
    categorical: Annotated[list[str] | None, "Read this column as categories."] = None
    group: Annotated[
        str | None, "Rows that share this column (a patient, a run) are held out together."
    ] = None
    match_case: Annotated[bool, "Keep labels and categories apart that differ in case."] = False
