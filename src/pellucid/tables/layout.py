"""Where the table lies among a file's rows: under a title, a header and units, and above totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pellucid.tables.numbers import NUMBER_GAPS, is_number
from pellucid.tables.options import Reading
from pellucid.tables.spelling import folded, tidy
from pellucid.tables.table import ROW, check_width, counted, notice, short

HEAD_ROWS = 200  # the layout is found from these
_MOST_ABOVE = 100
_JUDGED_COLUMNS = 200
_BRACKETED = re.compile(r"\[.*\]|\(.*\)")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|σ):?")
_MEAN = re.compile(r"(mean|average|avg):?")


class Row(NamedTuple):
    number: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Layout(NamedTuple):
    names: list[str]
    named: bool
    start: int  # the number of the first row of data


def find_layout(rows: list[Row], reading: Reading, expected: Collection[str]) -> Layout:
    """`rows` are the first that are not blank. A row with `expected` names is the header."""
    if not any(row.filled for row in rows):
        raise ValueError("The file is empty.")
    width = usual_width([row.cells for row in rows])
    check_width(width)
    judge = _Judge([row.cells for row in rows if row.filled], width)
    header = None if reading.header is False else _expected_header(rows, expected)
    if header is None:
        first = next((row for row in rows[:_MOST_ABOVE] if judge.is_data(row)), None)
        above = rows[: rows.index(first)] if first else rows[:1]
        if reading.header is not False:
            header = _best_header([row for row in above if judge.is_header(row)])
        if header is None and reading.header:
            header = next((row for row in rows if 2 * row.filled > width), rows[0])
        if header is None:
            first = _first_of_headless(above, first or rows[0], judge)
    top = header or first or rows[0]
    if titles := [row for row in rows[: rows.index(top)] if row.filled]:
        shown = short(" ".join(filter(None, titles[0].cells)))
        notice(f"Passed over {counted(len(titles), 'row')} above the table: {shown!r}.")
    if header is None:
        return Layout(names_of([""] * width), False, top.number)
    start = header.number + 1
    below = rows[rows.index(header) + 1 :][:1]
    if below and judge.is_units(below[0]):
        shown = short(", ".join(filter(None, below[0].cells)))
        notice(f"Passed over row {below[0].number} as a row of units: {shown!r}.")
        start = below[0].number + 1
    return Layout(names_of(header.cells), True, start)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells in a row. Of equals, the lowest in the file."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def names_of(cells: Sequence[str]) -> list[str]:
    names = [tidy(cell) or f"column_{j}" for j, cell in enumerate(cells, 1)]
    # Polars takes * and ^…$ for patterns. A space stops that, and names match despite padding.
    names = [name + " " * bool(re.fullmatch(r"\*|\^.*\$", name)) for name in names]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(
            f"Two columns are named {short(repeated[0])!r}; rename one, or pass --no-header if "
            "that row is data."
        )
    return names


def _expected_header(rows: list[Row], expected: Collection[str]) -> Row | None:
    wanted = set(map(folded, expected))
    words = {name for name in wanted if not is_number(name)}
    for row in rows[:_MOST_ABOVE] if wanted else ():
        found = wanted.intersection(map(folded, row.cells))
        if 2 * len(found) > len(wanted) and (found & words or len(found) == len(wanted) > 2):
            return row
    return None


def _best_header(rows: list[Row]) -> Row | None:
    """Group names leave blanks or repeat, and so do units. The header has the most names."""
    counts = [len({c for c in row.cells if c and not _BRACKETED.fullmatch(c)}) for row in rows]
    best = [row for row, count in zip(rows, counts, strict=True) if count == max(counts)]
    if len(best) > 1 and best[-2].number + 1 == best[-1].number:
        upper, lower = best[-2].number, best[-1].number
        raise ValueError(
            f"Rows {upper} and {lower} both look like the header. Pass --drop-rows {lower} if "
            f"that is a row of units, or --drop-rows 1-{upper} if the table starts at row {lower}."
        )
    return best[-1] if best else None


def _first_of_headless(above: list[Row], first: Row, judge: "_Judge") -> Row:
    """Rows that are mostly gaps are data too, if they lead straight into the rest."""
    for row in reversed(above):
        if len(row.cells) != judge.width or judge.votes(row)[0]:
            break
        first = row
    return first


class _Judge:
    """Compares a row with the columns further down, which hold numbers, categories or neither."""

    def __init__(self, rows: list[list[str]], width: int) -> None:
        self.width = width
        self.rows = [row for row in rows if len(row) == width]
        half = _JUDGED_COLUMNS // 2
        self.numeric: set[int] = set()
        self.counts: dict[int, Counter[str]] = {}
        self.used = sum(any(row[j] for row in self.rows) for j in range(width))
        for j in {*range(width)[:half], *range(width)[-half:]}:
            cells = [row[j] for row in self.rows if not _is_gap(row[j])]
            lower = cells[len(cells) // 2 :]
            if 2 * sum(map(is_number, lower)) > len(lower):
                self.numeric.add(j)
            elif 2 * len(set(lower)) <= len(lower):
                self.counts[j] = Counter(cells)

    def votes(self, row: Row) -> tuple[int, int, list[str]]:
        """Words that are foreign to their column, words at home in it, and the numbers."""
        foreign, at_home, numbers = 0, 0, []
        for j, cell in enumerate(row.cells):
            if _is_gap(cell) or (j not in self.numeric and j not in self.counts):
                continue
            if j in self.numeric and is_number(cell):
                numbers.append(cell)
            elif j in self.counts and self.counts[j][cell] > 1:
                at_home += 1
            else:
                foreign += 1
        return foreign, at_home, numbers

    def is_header(self, row: Row) -> bool:
        if 2 * row.filled <= self.used and len(self.rows) > 1:
            return False
        foreign, at_home, numbers = self.votes(row)
        if len(row.cells) > 2 and row.cells == [str(j) for j in range(self.width)]:
            return True
        if not foreign and not at_home and not numbers:  # no column gives a clue
            return not any(map(is_number, row.cells)) and not all(map(_is_gap, row.cells))
        if foreign > at_home and _rising(numbers):  # wavelengths, years
            lower = self.rows[len(self.rows) // 2 :][:20]
            if 2 * sum(_rising(self.votes(Row(0, cells))[2]) for cells in lower) < len(lower):
                return True
        return foreign > at_home + len(numbers)

    def is_data(self, row: Row) -> bool:
        fits = abs(len(row.cells) - self.width) <= 1 and 2 * row.filled > self.used
        return fits and not self.is_header(row) and any(self.votes(row)[1:])

    def is_units(self, row: Row) -> bool:
        cells = [cell for j, cell in enumerate(row.cells) if j in self.numeric and cell]
        words = [cell for cell in cells if cell == "-" or not _is_gap(cell)]
        _, at_home, numbers = self.votes(row)
        others = row.filled > len(cells)
        return (
            len(words) > others
            and not at_home
            and not any(x != "1" for x in numbers)
            and (len(words) > 2 * len(numbers))
        )


def _is_gap(cell: str) -> bool:
    return not cell or cell.lower() in NUMBER_GAPS


def _rising(numbers: list[str]) -> bool:
    values = pl.Series(numbers, dtype=pl.String).str.replace(",", ".").cast(float, strict=False)
    steps = [b - a for a, b in pairwise(values.drop_nulls())]
    return len(steps) > 1 and (min(steps) > 0 or max(steps) < 0)


def without_footer(frames: Iterator[pl.DataFrame], tell: bool) -> Iterator[pl.DataFrame]:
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
        if body is not None and all(_sums_up(last[k : k + 1], body, whole) for k in feet):
            for k in feet if tell else ():
                notice(f"Passed over row {last[ROW][k]} as a row of totals.")
            end -= size
            break
    yield last[: filled[end - 1] + 1 if end else 0]


def _sums_up(row: pl.DataFrame, body: pl.DataFrame, whole: bool) -> bool:
    """Whether a row says that it is a total, or holds the sums or means of the rows above."""
    cells = {k: str(v) for k, v in row.drop(ROW).row(0, named=True).items() if v is not None}
    words = [(k, v) for k, v in cells.items() if not is_number(v) and not _is_gap(v)]
    if any(v in body[k].cast(pl.String) for k, v in words[:3]):
        return False
    if words and _TOTAL.fullmatch(words[0][1].casefold()) and len(words) < len(cells):
        return True
    is_mean = bool(words and _MEAN.fullmatch(words[0][1].casefold()))
    numbers = [name for name, cell in cells.items() if is_number(cell)][:20]
    if not whole or len(body) < 5 or len(numbers) < 2 - is_mean:
        return False
    for name in numbers:
        column = pl.concat([body[name], row[name]]).cast(pl.String).str.replace(",", ".")
        values = column.cast(pl.Float64, strict=False).fill_null(0)
        figure, total = values[-1], float(values[:-1].sum()) / (len(body) if is_mean else 1)
        if not abs(figure - total) <= (0.02 if is_mean else 1e-4) * abs(total):
            return False
    return any(body[name].n_unique() > 3 for name in numbers)
