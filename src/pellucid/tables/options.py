"""What a user can say about a file. Each field is a keyword of `read_table`, and an option."""

import re
from dataclasses import dataclass
from typing import Literal

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Reading:
    sheet: str | None = None
    """The Excel sheet: its name, or its position from 1."""
    encoding: str | None = None
    """The text's encoding, such as cp1252. UTF-8 and UTF-16 need no naming."""
    separator: str | None = None
    """What parts the cells: a character, tab or space."""
    header: bool | None = None
    """Whether the first row holds the columns' names."""
    drop_rows: str | None = None
    """Rows to pass over, as numbered in the file: 1-3,602."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    missing: list[str] | None = None
    """A value that marks a gap, such as -999. May be repeated."""

    @property
    def dropped(self) -> list[tuple[int, int]]:
        """The first and last row of each span in `drop_rows`."""
        parts = self.drop_rows.split(",") if self.drop_rows else []
        spans = [re.fullmatch(r" *(\d{1,18})(?:-(\d{1,18}))? *", part) for part in parts]
        if not all(spans):
            raise ValueError(f"`drop_rows` takes numbers such as 1-3,602, not {self.drop_rows!r}.")
        return [(int(span[1]), int(span[2] or span[1])) for span in spans if span]


@dataclass(frozen=True)
class Roles:
    target: list[str] | None = None
    """What to predict; the last column by default. Repeat for more quantities."""
    task: Task | None = None
    """Whether the target holds classes or a quantity."""
    ignore: list[str] | None = None
    """Leave this column out."""
    numeric: list[str] | None = None
    """Read this column as numbers."""
    categorical: list[str] | None = None
    """Read this column as categories."""
    group: str | None = None
    """Rows that share this column (a patient, a run) are held out together."""
    match_case: bool | None = None
    """Keep labels and categories apart that differ in case. By default, the rows decide."""
