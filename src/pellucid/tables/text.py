"""Delimited and space-aligned text, read a block at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

import polars as pl

from pellucid.limits import MAX_CELL_LENGTH
from pellucid.tables.layout import HEAD_ROWS, Layout, Row, find_layout, usual_width, without_footer
from pellucid.tables.numbers import is_number
from pellucid.tables.source import Source, next_block
from pellucid.tables.table import ROW, Table, counted, stripped

_WIDE = "  "  # two or more spaces, as between aligned columns whose cells hold single ones
_SEPARATORS = ("\t", ";", "|", ",", " ", _WIDE)
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_MISCUT = re.compile(r"[\t;|,]|^\d+ +-?\d+$")  # what a wrong separator leaves inside cells


def open_text(source: Source, head: list[str], expected: Collection[str]) -> Table:
    """`head` is the file's first lines."""
    reading = source.reading
    head = [re.sub(r"^# *(?=[^\W\d])(?!N/A)", "", line) for line in head]  # NumPy's headers
    head = ["\n" if source.drops(number) else line for number, line in enumerate(head, 1)]
    separator = _NAMED.get(reading.separator or "", reading.separator)
    separator = separator or max(_SEPARATORS, key=lambda s: _fitness(head, s, expected))
    if separator != _WIDE and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ValueError(f"--separator takes one plain character, tab or space, not {separator!r}.")
    layout = find_layout(_head_rows(head, separator), reading, expected)
    passes = 0

    def read(numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        nonlocal passes
        passes += 1
        return without_footer(_frames(source, separator, layout, numbers), tell=passes == 1)

    return Table(layout.names, read, layout.named, separator)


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
    return rows


def _fitness(lines: list[str], separator: str, expected: Collection[str]) -> float:
    """How well a separator cuts the lines into rows of one width, with clean cells."""
    rows = [row.cells for row in _head_rows(lines, separator)]
    if not rows:
        return 0.0
    width = usual_width(rows)
    even = [row for row in rows if len(row) == width]
    cells = [cell for row in even[-20:] for cell in row[:100]]
    clean = sum(is_number(cell) or not _MISCUT.search(cell) for cell in cells) / len(cells)
    names = {name.casefold() for name in expected}
    named = len(names) > 1 and any(len(names & set(map(str.casefold, r))) > 1 for r in rows[:30])
    return named + (len(even) / len(rows) * (0.25 + 0.75 * clean) if width > 1 else 0.2)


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
    with source.text() as stream:
        for _ in range(layout.start - 1):
            stream.readline()
        line = layout.start
        while block := next_block(stream):
            block = _squeezed(block, separator)
            count = block.count("\n") + (not block.endswith("\n"))
            frame = _read_regular(block, _character(separator), layout.names, numbers)
            if frame is None:
                frame, count = _read_irregular(block, stream, line, separator, layout, source)
            else:
                frame = frame.with_columns(pl.int_range(line, line + len(frame)).alias(ROW))
            yield source.without_dropped(stripped(frame))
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
    spare = sum(name == f"column_{width}" for name in layout.names[-1:]) if layout.named else 0

    def further() -> Iterator[str]:
        for text in iter(lambda: rest.readline(MAX_CELL_LENGTH), ""):
            lines.append(text)
            yield text

    reader = _reader(chain(lines[:], further()), separator)
    rows, numbers = [], []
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
            if "".join(cells[width:]).strip() or (len(cells) < width - spare and any(cells)):
                raise ValueError(
                    f"Row {line + done} has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(width, 'column')}. Correct it, or pass --drop-rows {line + done} "
                    "if it is not data, or --separator if the cells were cut wrongly."
                )
            cells = (cells + [""] * width)[:width]
        rows.append(cells)
        numbers.append(line + done)
    columns = zip(*rows, strict=True) if rows else [()] * width
    frame = pl.DataFrame(
        [pl.Series(*c, pl.String) for c in zip(layout.names, columns, strict=True)]
    )
    return frame.with_columns(pl.Series(ROW, numbers, pl.Int64)), reader.line_num
