"""What a user can say about a file. Each field is an option of the command line, with its help."""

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
    skip_rows: Annotated[int | None, "How many lines stand above the table."] = None
    decimal: Annotated[Literal[".", ","] | None, "The decimal mark."] = None
    missing: Annotated[list[str] | None, "Another text that marks a gap. Repeat for more."] = None


@dataclass(frozen=True)
class Roles:
    """Columns, by name or by position from 1"""

    target: Annotated[
        list[str] | None, "What to predict; the last column by default. Repeat for more quantities."
    ] = None
    task: Annotated[Task | None, "Whether the target holds classes or a quantity."] = None
    ignore: Annotated[list[str] | None, "Leave this column out."] = None
    use: Annotated[list[str] | None, "Keep this column, though it looks like an id."] = None
    categorical: Annotated[list[str] | None, "Read this column as categories."] = None
    group: Annotated[
        str | None, "Rows that share this column (a patient, a run) are held out together."
    ] = None
