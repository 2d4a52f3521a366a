"""Where the table lies among a file's rows: under a title, a header and units."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count, pairwise, takewhile
from typing import NamedTuple

import polars as pl

from pellucid.errors import setting
from pellucid.tables.notation import NUMBER_GAPS
from pellucid.tables.numbers import is_number
from pellucid.tables.source import Source
from pellucid.tables.spelling import bare, tidy
from pellucid.tables.table import ROW, check_width, counted, notice, short

HEAD_ROWS = 200  # the layout is found from these
_MOST_ABOVE = 100
_MOST_UNITS = 2  # rows
_JUDGED_COLUMNS = 200
_BRACKETED = re.compile(r"\[.*\]|\(.*\)")


class Row(NamedTuple):
    number: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def shown(self) -> str:
        return repr(short(", ".join(filter(None, self.cells))))


class Layout(NamedTuple):
    names: list[str]
    named: bool
    start: int  # the number of the first row of data
    width: int  # of most rows; an instrument's header may be wider
    above: list[Row]  # the title, the header and the units

    def body(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without the rows that repeat one from above the table, as an appended log has them."""
        for row in self.above:
            cells = dict(zip(self.names[: self.width], row.cells, strict=False))
            words = [name for name, cell in cells.items() if cell and not is_number(cell)]
            if not words or frame[words[0]].dtype != pl.String:
                continue
            if (frame[words[0]] == cells[words[0]]).any():
                same = [
                    frame[name].cast(pl.String).fill_null("") == cells.get(name, "")
                    for name in self.names[:_JUDGED_COLUMNS]
                ]
                if len(again := frame[ROW].filter(pl.select(pl.all_horizontal(same)).to_series())):
                    notice(f"Passed over row {again[0]}, and any others that repeat {row.shown}.")
                    frame = frame.filter(~pl.col(ROW).is_in(again.implode()))
        return frame


def find_layout(rows: list[Row], source: Source) -> Layout:
    """`rows` are the first that are not blank. A row with the expected names is the header."""
    if not any(row.filled for row in rows):
        raise ValueError("The file is empty.")
    width, wanted = usual_width([row.cells for row in rows]), source.reading.header
    check_width(width)
    judge = _Judge([row.cells for row in rows if row.filled], width, source.expected.categories)
    header = None if wanted is False else _expected_header(rows, source.expected.names)
    first = header or next((row for row in rows[:_MOST_ABOVE] if judge.is_data(row)), None)
    above = rows[: rows.index(first)] if first else rows[:1]
    if header is None and wanted is not False:
        # A row that is wider than the table names it only from just above.
        near = [row for row in above if row.filled <= width or row in above[-2:]] or above
        header = _best_header([row for row in near if judge.is_header(row)])
    if header is None and wanted:
        header = next((row for row in rows if 2 * row.filled > width), rows[0])
    top = rows.index(header or _first_of_headless(above, first or rows[0], judge))
    cells, end = [""] * width, top
    if header:
        cells, end = header.cells, top + 1
        below = rows[end] if rows[end:] and judge.is_units(rows[end]) else None
        if below and _completes(header, below):
            cells, end = _stacked(header, below), end + 1
        elif top and _completes(rows[top - 1], header) and judge.is_header(rows[top - 1]):
            cells, top = _stacked(rows[top - 1], header), top - 1
        for row in takewhile(judge.is_units, rows[end : end + _MOST_UNITS]):
            notice(f"Passed over row {row.number} as a row of units: {row.shown}.")
            end += 1
    if titles := [row for row in rows[:top] if row.filled]:
        notice(f"Passed over {counted(len(titles), 'row')} above the table: {titles[0].shown}.")
    start = rows[end].number if rows[end:] else rows[-1].number + 1 + "".join(cells).count("\n")
    names = names_of(_uncommented(cells))
    return Layout(names, bool(header), start, min(width, len(names)), rows[:end])


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells in a row. Of equals, the lowest in the file."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def names_of(cells: Sequence[str]) -> list[str]:
    """Distinct names: a blank is named after its place, and a repeat is numbered."""
    names = [tidy(x) if x.strip(",; \t") else f"column_{j}" for j, x in enumerate(cells, 1)]
    # Polars takes * and ^…$ for patterns. A space stops that, and names match despite padding.
    names = [name + " " * bool(re.fullmatch(r"\*|\^.*\$", name)) for name in names]
    taken, times, renamed = set(names), Counter[str](), []
    for j, name in enumerate(names):
        times[name] += 1
        if times[name] > 1:
            names[j] = next(x for k in count(times[name]) if (x := f"{name}_{k}") not in taken)
            taken.add(names[j])
            renamed.append((name, names[j]))
    if renamed:
        notice(f"Numbered the repeated names: the second {renamed[0][0]!r} is {renamed[0][1]!r}.")
    return names


def is_gap(cell: str) -> bool:
    return not cell or cell.lower() in NUMBER_GAPS


def _uncommented(cells: list[str]) -> list[str]:
    """Without the "# " that NumPy puts before a header. "# of cycles" is a name."""
    first = re.sub(r"^# +(?!of )", "", cells[0])
    return cells if first in cells else [first, *cells[1:]]


def _expected_header(rows: list[Row], expected: Collection[str]) -> Row | None:
    wanted = set(map(bare, expected))
    words = {name for name in wanted if not is_number(name)}
    for row in rows[:_MOST_ABOVE] if wanted else ():
        found = wanted.intersection(map(bare, row.cells))
        if 2 * len(found) > len(wanted) and (found & words or len(found) == len(wanted) > 2):
            return row
    return None


def _best_header(rows: list[Row]) -> Row | None:
    """Group names leave blanks or repeat, and so do units. The header has the most names."""

    def merit(row: Row) -> tuple[int, int]:
        names = {cell for cell in row.cells if cell and not _BRACKETED.fullmatch(cell)}
        return len(names), -sum(map(is_number, names))

    most = max(map(merit, rows), default=None)
    best = [row for row in rows if merit(row) == most]
    if len(best) > 1 and best[-2].number + 1 == best[-1].number:
        upper, lower = best[-2:]
        if upper.cells == lower.cells or _completes(upper, lower):
            return upper
        remedies = [
            f"{setting('drop_rows', lower.number)} if row {lower.number} holds units",
            f"{setting('drop_rows', f'1-{upper.number}')} if row {lower.number} holds the names",
        ]
        if len("".join(lower.cells)) > len("".join(upper.cells)):  # units are short
            remedies.reverse()
        raise ValueError(
            f"Rows {upper.number} and {lower.number} both look like the header. "
            f"Pass {', or '.join(remedies)}."
        )
    return best[-1] if best else None


def _completes(upper: Row, lower: Row) -> bool:
    """Whether the upper row names groups of columns, and the lower one their members."""
    pairs = list(zip(upper.cells, lower.cells, strict=False))
    members = [b for a, b in pairs[1:] if b and not a and not _BRACKETED.fullmatch(b)]
    return bool(members) and lower.number == upper.number + 1 and upper.filled > 1


def _stacked(upper: Row, lower: Row) -> list[str]:
    """The lower names; one that is blank or repeated takes its group's name."""
    times, group, names = Counter(lower.cells), "", []
    for above, below in zip(upper.cells, lower.cells, strict=False):
        group = above or group
        names.append(above if not below else f"{group} {below}" if times[below] > 1 else below)
    return names


def _first_of_headless(above: list[Row], first: Row, judge: _Judge) -> Row:
    """Rows with gaps or slips are data too, if they lead straight into the rest."""
    for row in reversed(above):
        if len(row.cells) != judge.width or (judge.votes(row).foreign and row.filled < 2):
            break
        first = row
    return first


class _Votes(NamedTuple):
    foreign: int  # words that do not belong in their column
    among_numbers: int  # those of them that stand in a column of numbers
    at_home: int
    numbers: list[str]


class _Judge:
    """Compares a row with the columns further down, which hold numbers, categories or neither."""

    def __init__(self, rows: list[list[str]], width: int, known: Collection[str]) -> None:
        self.width, self.known = width, known
        self.rows = [row for row in rows if len(row) == width]
        half = _JUDGED_COLUMNS // 2
        self.numeric: set[int] = set()
        self.counts: dict[int, Counter[str]] = {}
        self.used = sum(any(row[j] for row in self.rows) for j in range(width))
        for j in {*range(width)[:half], *range(width)[-half:]}:
            cells = [row[j] for row in self.rows if not is_gap(row[j])]
            lower = cells[len(cells) // 2 :]
            if 2 * sum(map(is_number, lower)) > len(lower):
                self.numeric.add(j)
            elif 2 * len(set(lower)) <= len(lower):
                # An appended log repeats its header, which must not seem at home for that.
                self.counts[j] = Counter(
                    x[j] for x in self.rows if x != self.rows[0] or x is rows[0]
                )

    def votes(self, row: Row) -> _Votes:
        foreign, among_numbers, at_home, numbers = 0, 0, 0, []
        for j, cell in enumerate(row.cells[: self.width]):
            if is_gap(cell):
                continue
            if j in self.numeric and is_number(cell):
                numbers.append(cell)
            elif j in self.numeric:
                foreign, among_numbers = foreign + 1, among_numbers + 1
            elif cell in self.known or (j in self.counts and self.counts[j][cell] > 1):
                at_home += 1
            elif j in self.counts:
                foreign += 1
        return _Votes(foreign, among_numbers, at_home, numbers)

    def is_header(self, row: Row) -> bool:
        if 2 * row.filled <= self.used and len(self.rows) > 1:
            return False
        foreign, among_numbers, at_home, numbers = self.votes(row)
        if len(row.cells) > 2 and row.cells == [str(j) for j in range(self.width)]:
            return True
        if not foreign and not at_home and not numbers:  # no column gives a clue
            return not any(map(is_number, row.cells)) and not all(map(is_gap, row.cells))
        if foreign > at_home and (trend := _trend(numbers)) and (among_numbers or not self.known):
            lower = self.rows[len(self.rows) // 2 :][:20]  # wavelengths, years
            if 2 * sum(_trend(self.votes(Row(0, x)).numbers) == trend for x in lower) < len(lower):
                return True
        return among_numbers > len(numbers) or foreign > at_home + len(numbers)

    def is_data(self, row: Row) -> bool:
        fits = abs(len(row.cells) - self.width) <= 1 and 2 * row.filled > self.used
        _, among_numbers, at_home, numbers = self.votes(row)
        return fits and not among_numbers and bool(at_home or numbers) and not self.is_header(row)

    def is_units(self, row: Row) -> bool:
        """Words, in the place of nearly all numbers. A unit may be "-" or "1"."""
        _, among_numbers, at_home, numbers = self.votes(row)
        cells = [cell for j, cell in enumerate(row.cells) if j in self.numeric and cell]
        words = among_numbers + cells.count("-")
        others = sum(map(bool, row.cells[: self.width])) > len(cells)
        if not among_numbers:  # dashes alone are gaps if other rows have them too
            only = set(row.cells) <= {"-", ""} and words > 0 and len(self.rows) > 2
            return only and sum("-" in cells for cells in self.rows) == 1
        return words > max(others, 2 * len(numbers)) and set(numbers) <= {"1"} and not at_home


def _trend(numbers: list[str]) -> int:
    """1 if they rise all the way, −1 if they fall, and otherwise 0."""
    values = pl.Series(numbers, dtype=pl.String).str.replace(",", ".").cast(float, strict=False)
    steps = [b - a for a, b in pairwise(values.drop_nulls())]
    return int(min(steps) > 0) - int(max(steps) < 0) if len(steps) > 1 else 0
