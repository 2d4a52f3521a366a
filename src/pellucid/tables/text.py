"""Delimited and space-aligned text, read a block at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

import polars as pl

from pellucid.errors import setting
from pellucid.limits import MAX_CELL_LENGTH
from pellucid.tables.layout import HEAD_ROWS, Layout, Row, find_layout, usual_width
from pellucid.tables.notation import Expected
from pellucid.tables.numbers import is_number
from pellucid.tables.source import Source, next_block
from pellucid.tables.table import PADDING, ROW, Table, counted, notice, stripped
from pellucid.tables.totals import is_note, without_totals

_WIDE = "  "  # two or more spaces, as between aligned columns whose cells hold single ones
_SEPARATORS = ("\t", ";", "|", ",", " ", _WIDE)
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FEW_ROWS = 20
_MOST_NAMED = 20  # rows in one message
_MISCUT = re.compile(r"[\t;|,]|^\d+ +-?\d+$")  # what a wrong separator leaves inside cells


def open_text(source: Source, head: list[str]) -> Table:
    """`head` is the file's first lines."""
    given = source.reading.separator
    head = ["\n" if source.drops(number) else line for number, line in enumerate(head, 1)]
    separator = _NAMED.get(given or "", given) or _separator(head, source.expected)
    if separator != _WIDE and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ValueError(f"`separator` takes one plain character, tab or space, not {separator!r}.")
    layout = find_layout(_head_rows(head, separator), source)
    if separator in (" ", _WIDE):  # a wider header then has spaces in its names
        layout = layout._replace(width=len(layout.names))
    passes = 0

    def read(numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        nonlocal passes
        passes += 1
        return without_totals(_frames(source, separator, layout, numbers), source, passes == 1)

    return Table(layout.names, read, layout.named, separator)


def _separator(head: list[str], expected: Expected) -> str:
    """The one that fits best. Of equals, that of the training table."""
    text = "".join(head[len(head) // 2 :] if len(head) > _FEW_ROWS else head)
    choices = dict.fromkeys(filter(None, [expected.separator, *_SEPARATORS]))
    present = [x for x in choices if x[0] in text]
    present += [x for x in choices if x not in present][:1]  # stands for a table of one column
    return max(present, key=lambda separator: _fitness(head, separator, expected.names))


def _head_rows(lines: list[str], separator: str) -> list[Row]:
    reader = _reader(io.StringIO(_squeezed("".join(lines), separator)), separator)
    rows, number = [], 1
    try:
        for cells in islice(reader, HEAD_ROWS):
            if len(cells) > 1 or "".join(cells).strip():
                rows.append(Row(number, [cell.strip() for cell in cells]))
            number = reader.line_num + 1
    except csv.Error:  # reading the rows reports it
        pass
    width = usual_width([row.cells for row in rows]) if rows else 0
    for row in rows:  # NumPy's "# a b" has a cell too many
        if len(row.cells) == width + 1 and row.cells[0] == "#":
            del row.cells[0]
    if _lacks_first_name(rows, width):
        rows[0].cells.insert(0, "")
    return rows


def _lacks_first_name(rows: list[Row], width: int) -> bool:
    """R writes no name for its column of row numbers."""
    numbers = [row.cells[0] for row in rows[1:]]
    counts = len(numbers) > 2 and numbers == [str(k + 1) for k in range(len(numbers))]
    return counts and len(rows[0].cells) == width - 1 and any(row.cells[-1] for row in rows[1:])


def _fitness(lines: list[str], separator: str, expected: Collection[str]) -> float:
    """How well a separator cuts the lines into rows of one width, with clean cells."""
    rows = [row.cells for row in _head_rows(lines, separator)]
    if not rows:
        return 0.0
    width = usual_width(rows)
    lower = rows[len(rows) // 2 :] if len(rows) > _FEW_ROWS else rows  # below any preamble
    lower = [row for row in lower if len(row) == width or not row[0].startswith("#")]
    even = [row for row in lower if len(row) == width]
    if not even:
        return 0.0
    cells = [cell for row in even[-20:] for cell in row[:100]]
    clean = sum(is_number(cell) or not _MISCUT.search(cell) for cell in cells) / len(cells)
    names = {name.casefold() for name in expected}
    named = len(names) > 1 and any(len(names & set(map(str.casefold, r))) > 1 for r in rows[:30])
    evenness = len(even) / len(lower) + sum(len(row) == width for row in rows) / len(rows) / 100
    return named + (evenness * (0.25 + 0.75 * clean) if width > 1 else 0.2)


def _squeezed(text: str, separator: str) -> str:
    """Aligned text with one character between cells."""
    if separator not in (" ", _WIDE):
        return text
    lines = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
    run = r"[ \t]{2,}|\t"
    return str(lines.str.replace_all(run, _character(separator))[0])


def _character(separator: str) -> str:
    return "\t" if separator == _WIDE else separator


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=_character(separator), skipinitialspace=True, strict=strict)


def _frames(
    source: Source, separator: str, layout: Layout, numbers: Collection[str]
) -> Iterator[pl.DataFrame]:
    names = layout.names[: layout.width]
    lacking = [pl.lit(None, pl.String).alias(name) for name in layout.names[layout.width :]]
    with source.text() as stream:
        for _ in range(layout.start - 1):
            stream.readline()
        line = layout.start
        while block := next_block(stream):
            block = _squeezed(block, separator)
            count = block.count("\n") + (not block.endswith("\n"))
            frame = _read_regular(block, _character(separator), names, numbers)
            if frame is None:
                frame, count = _read_irregular(block, stream, line, separator, layout, source)
            else:
                rows = pl.int_range(line, line + len(frame)).alias(ROW)
                frame = frame.with_columns(*lacking, rows)
            yield layout.body(source.without_dropped(stripped(frame)))
            line += count


def _read_regular(
    block: str, separator: str, names: list[str], numbers: Collection[str]
) -> pl.DataFrame | None:
    """Polars is quick, but pads short rows and keeps blank ones, so its work is checked."""
    content = block.rstrip("\n").encode()
    schema = {name: pl.Float64 if name in numbers else pl.String for name in names}
    try:
        frame = pl.read_csv(content, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return _read_regular(block, separator, names, ()) if numbers else None
    cuts = content.count(separator.encode())
    if b'"' in content:
        for cells in frame.select(pl.col(pl.String)):
            cuts -= int(cells.str.count_matches(separator, literal=True).sum())
            if cells.str.contains('"', literal=True).any():
                return None
    rows = content.count(b"\n") + 1
    return frame if len(frame) == rows and cuts == rows * (len(names) - 1) > 0 else None


def _read_irregular(
    block: str, rest: TextIO, line: int, separator: str, layout: Layout, source: Source
) -> tuple[pl.DataFrame, int]:
    """Read row by row, going past the block's end to finish a quoted cell. Count the lines too."""
    lines = io.StringIO(block).readlines()
    lines = ["\n" if source.drops(n) else text for n, text in enumerate(lines, line)]
    count, width = len(lines), len(layout.names)
    closed = layout.named and layout.names[-1] == f"column_{width}"  # a separator ends the header
    least = min(layout.width, width - closed)

    def further() -> Iterator[str]:
        for text in iter(lambda: rest.readline(MAX_CELL_LENGTH), ""):
            lines.append(text)
            yield text

    reader = _reader(chain(lines[:], further()), separator)
    rows, numbers, remarks, misfits = [], [], [], {}
    while (done := reader.line_num) < count:
        try:
            cells = next(reader)
            if reader.line_num > done + 1:  # rule out a stray quote that swallows other rows
                list(_reader(lines[done : reader.line_num], separator, strict=True))
        except csv.Error:
            raise ValueError(
                f"Row {line + done} has a quotation mark that is never closed, or a cell past the "
                f"limit of {MAX_CELL_LENGTH:,} characters."
            ) from None
        if len(cells) < 2 and not "".join(cells).strip() and '"' not in lines[done]:
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip() or (len(cells) < least and any(cells)):
                if _is_remark(cells, layout):
                    remarks.append(line + done)
                elif source.trains and len(cells) < least and not lines[done].endswith("\n"):
                    notice(f"Left out row {line + done}, the last, which is cut short.")
                else:
                    misfits[line + done] = len(cells)
                continue
            cells = (cells + [""] * width)[:width]
        rows.append(cells)
        numbers.append(line + done)
    for number in [n for n in misfits if numbers and n > numbers[-1]]:
        if misfits[number] == 1 and is_note(lines[number - line].strip()):
            remarks.append(number)
            del misfits[number]
    if misfits:
        raise _misfit(misfits, len(rows), width)
    if remarks:
        notice(f"Passed over {counted(len(remarks), 'comment')}, first in row {remarks[0]}.")
    columns = zip(*rows, strict=True) if rows else [()] * width
    frame = pl.DataFrame(
        [pl.Series(*c, pl.String) for c in zip(layout.names, columns, strict=True)]
    )
    return frame.with_columns(pl.Series(ROW, numbers, pl.Int64)), reader.line_num


def _is_remark(cells: list[str], layout: Layout) -> bool:
    """Whether a row of the wrong width is a comment, or starts as a line above the table does."""

    def opening(cells: list[str]) -> list[str]:
        return re.findall(r"^\W*[^\W\d]+", cells[0].strip(PADDING))

    comment = cells[0].startswith(("# ", "//")) or (cells[0].startswith("#") and not cells[1:])
    titles = (opening(row.cells) for row in layout.above if len(row.cells) == len(cells))
    return comment or opening(cells) in filter(None, titles)


def _misfit(cells: dict[int, int], n_rows: int, width: int) -> ValueError:
    """`cells` counts the cells of each row that does not fit."""
    row, rows = next(iter(cells)), ",".join(map(str, islice(cells, _MOST_NAMED)))
    remedies = [
        f"{setting('drop_rows', rows)} if that is not data",
        "`separator` if the cells were cut wrongly",
    ]
    if len(cells) > max(n_rows, _MOST_NAMED):
        remedies.reverse()
    return ValueError(
        f"Row {row} has {counted(cells[row], 'cell')}, but the table has "
        f"{counted(width, 'column')}. Pass {', or '.join(remedies)}; or correct the file."
    )
