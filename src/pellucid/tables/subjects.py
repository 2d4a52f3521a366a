"""Columns that say which patient, machine or the like each of several rows is about."""

import re
from collections.abc import Iterable

import polars as pl

_FEWEST_THINGS = 10
_FEWEST_SUBJECTS = 5  # fewer are categories, and too few to hold out
_SUBJECT = re.compile(
    r"(?:(?P<person>patient|participant|person|volunteer|proband)|subject|subj|machine|animal"
    r"|(?P<thing>unit|engine|device|asset|vehicle|turbine|pump|motor|bearing|battery|specimen|user"
    r"|customer|speaker|recording|session|run|trial)|(?=(id|uid|serial)\b))"
    r" ?(?P<id>id|uid|no|nr|nbr|num|number|serial( no| number)?)?"
)


def may_name_subjects(name: str) -> bool:
    """Whether the name allows it, so that the cells are worth a look."""
    return bool(_match(name))


def subject_columns(columns: Iterable[pl.Series]) -> list[str]:
    """The names of those that hold subjects' ids. The first has the fewest, and is the group."""
    found = sorted(filter(_names_subjects, columns), key=pl.Series.n_unique)
    return [cells.name for cells in found]


def _match(name: str) -> re.Match[str] | None:
    return _SUBJECT.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower())


def _names_subjects(cells: pl.Series) -> bool:
    named = _match(cells.name)
    if not named or cells.dtype.is_nested() or cells.dtype.is_temporal():
        return False
    found = cells.drop_nulls().unique().cast(pl.String)
    fractions = found.str.contains(r"^-?\d*[.,]\d*[1-9]").any()
    if fractions or not _FEWEST_SUBJECTS <= len(found) < cells.count():
        return False
    if named["person"] or named["id"]:
        return True
    # A "subject" may be history, an "engine" a V6 and a "pump" a reading.
    if named["thing"]:
        return len(found) >= _FEWEST_THINGS and _are_numbered(found)
    return bool(found.str.contains(r"\d").all())


def _are_numbered(found: pl.Series) -> bool:
    """Whether cells are one prefix and a number, as in E7, or count from 0 or 1."""
    numbers = found.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers.min() in (0, 1) and numbers.to_numpy().max() <= len(found)
    return found.str.replace(r"\d+$", "#").n_unique() == 1
