"""The rows of totals and notes that may end a table."""

import re
from collections.abc import Iterator

import polars as pl

from pellucid.tables.layout import is_gap
from pellucid.tables.numbers import is_number
from pellucid.tables.source import Source
from pellucid.tables.spelling import bare
from pellucid.tables.table import ROW, notice

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|σ):?")
_MEAN = re.compile(r"(mean|average|avg):?")
_FEWEST_ROWS = 5  # above a row that only its sums show to be a total


def without_totals(
    frames: Iterator[pl.DataFrame], source: Source, tell: bool
) -> Iterator[pl.DataFrame]:
    """Pass batches on, without the empty rows and the totals that end the last."""
    last, whole = next(frames, None), True
    for frame in frames:
        if last is not None:
            yield last
        last, whole = frame, False
    if last is None:
        return
    filled = last.select(pl.any_horizontal(pl.exclude(ROW).is_not_null())).to_series().arg_true()
    end = len(filled)
    for size in (3, 2, 1):  # a total may have a mean under it
        body = last[: filled[end - size - 1] + 1] if end > size + 1 else None
        feet = filled[end - size :]
        if body is not None and all(_is_total(last[k : k + 1], body, whole, source) for k in feet):
            for k in feet if tell else ():
                notice(f"Passed over row {last[ROW][k]} as a total or a note.")
            end -= size
            break
    yield last[: filled[end - 1] + 1 if end else 0]


def is_note(cell: str) -> bool:
    """Whether a cell that stands alone under the table is prose or a rule, such as "End of log"."""
    return bool(re.fullmatch(r"\W*[^\W\d]+\W* .*|[^\w\s]{3,}", cell))


def _is_total(row: pl.DataFrame, body: pl.DataFrame, whole: bool, source: Source) -> bool:
    """To train, a row must say that it is a total, or add up. To be denied an answer, both."""
    cells = {k: str(v) for k, v in row.drop(ROW).row(0, named=True).items() if v is not None}
    words = [(k, v) for k, v in cells.items() if not is_number(v) and not is_gap(v)]
    numbers = [name for name, cell in cells.items() if is_number(cell)][:20]
    known = source.expected.categories
    if len(cells) == len(words) == 1 and bare(words[0][0]) in map(bare, source.expected.notations):
        return is_note(words[0][1])
    if not numbers or any(v in known or v in body[k].cast(pl.String) for k, v in words[:3]):
        return False
    if not words:
        return source.trains and whole and len(numbers) > 1 and _adds_up(row, body, numbers, False)
    name, word = words[0][0], words[0][1].casefold()
    among_numbers = bare(name) in map(bare, source.expected.notations)  # so it cannot be data
    if _TOTAL.fullmatch(word) and (source.trains or among_numbers):
        return True
    mean = bool(_MEAN.fullmatch(word))
    labelled = (
        mean or _TOTAL.fullmatch(word) or (len(numbers) > 1 and (source.trains or among_numbers))
    )
    return bool(labelled and whole and _adds_up(row, body, numbers, mean))


def _adds_up(row: pl.DataFrame, body: pl.DataFrame, names: list[str], mean: bool) -> bool:
    for name in names:
        column = pl.concat([body[name], row[name]]).cast(pl.String).str.replace(",", ".")
        values = column.cast(pl.Float64, strict=False).fill_null(0)
        figure, total = values[-1], float(values[:-1].sum()) / (len(body) if mean else 1)
        if not abs(figure - total) <= (0.02 if mean else 1e-4) * abs(total):
            return False
    return len(body) >= _FEWEST_ROWS and any(body[name].n_unique() > 3 for name in names)
