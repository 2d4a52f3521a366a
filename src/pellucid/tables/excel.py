"""Excel workbooks. A sheet's layout is found as a CSV file's is, but its numbers stay numbers."""

import posixpath
import re
import zipfile
from xml.etree import ElementTree

import fastexcel
import polars as pl

from pellucid.errors import setting
from pellucid.tables.layout import HEAD_ROWS, Row, find_layout
from pellucid.tables.source import Source
from pellucid.tables.spelling import bare
from pellucid.tables.table import (
    ROW,
    Table,
    check_width,
    counted,
    hint,
    listed,
    merged_numbers,
    notice,
    stripped,
)
from pellucid.tables.totals import without_totals

_COVER = 0.1  # a sheet with less than this share of the largest one's cells is no table
_DURATION = r"^(1899-12-3|190[04]-)[\d-]+ \d\d:"  # how a time without a date shows
_CELL = rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"'
_UNSAVED = re.compile(
    _CELL + rb'(?![^>]*t="str")[^>]*><(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[\w:]+>)'
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></[\w:]+>)?</(?:\w+:)?c>"
)
_ERROR = re.compile(_CELL + rb'[^>]* t="e"')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')


def open_excel(source: Source) -> Table:
    try:
        return _open(source, fastexcel.read_excel(source.path.read_bytes()))
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"The file is not an Excel workbook that can be read ({str(error).splitlines()[0]}). "
            "If it is an archive, unpack it first."
        ) from None


def _open(source: Source, book: fastexcel.ExcelReader) -> Table:
    name = _sheet(book, source)
    markup = _markup(source, name)
    as_text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    check_width(as_text.width)
    texts = stripped(pl.DataFrame(as_text))
    places = [column.absolute_index for column in as_text.selected_columns]
    rows = pl.DataFrame()
    if texts.width:
        rows = texts.with_columns(pl.int_range(1, pl.len() + 1).alias(ROW))
        rows = source.without_dropped(rows.filter(~pl.all_horizontal(pl.exclude(ROW).is_null())))
    head = [Row(row[-1], [c or "" for c in row[:-1]]) for row in rows.head(HEAD_ROWS).iter_rows()]
    layout = find_layout(head, source)
    rows.columns = [*layout.names, ROW]
    numbers = layout.body(rows.filter(pl.col(ROW) >= layout.start))[ROW]
    _check_cells(markup, layout.start, source)

    typed = _typed(book, name, texts, layout.start)
    held = _merged_rows(markup, places, len(texts), layout.start)
    columns = []
    for j, title in enumerate(layout.names):
        own = held[j].gather(numbers - 1) if j in held else numbers - 1
        columns.append(merged_numbers(texts[:, j].gather(own).alias(title), typed[j].gather(own)))
    body = list(without_totals(iter([pl.DataFrame([*columns, numbers])]), source, tell=True))
    choice = name if book.sheet_names[1:] else ""
    return Table(layout.names, lambda _: iter(body), layout.named, sheet=choice)


def _sheet(book: fastexcel.ExcelReader, source: Source) -> str:
    """The sheet that was asked for, or that has a model's columns, or the first table in sight."""
    names, expected = book.sheet_names, source.expected
    if wanted := source.reading.sheet:
        choices = {str(k): name for k, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if wanted.casefold() not in choices:
            raise ValueError(f"The workbook has no sheet {wanted!r}{hint(wanted, names)}")
        return choices[wanted.casefold()]
    if len(names) == 1:
        return names[0]
    sheets = [book.load_sheet(x, header_row=None, n_rows=30, dtypes="string") for x in names]
    sheets = [x for x in sheets if x.width and (x.visible == "visible" or x.name == expected.sheet)]
    if not sheets:
        raise ValueError(f"No sheet in sight has any cells; `sheet` chooses among {listed(names)}.")
    inputs = set(map(bare, expected.names))
    fitting = [
        sheet
        for sheet in sorted(sheets, key=lambda sheet: sheet.name != expected.sheet)
        if sheet.name == expected.sheet or 2 * len(inputs & _words(sheet)) > len(inputs)
    ]
    sizes = [min(sheet.total_height, 100) * sheet.width for sheet in sheets]
    tables = fitting or [x for x, n in zip(sheets, sizes, strict=True) if n >= _COVER * max(sizes)]
    first, longest = tables[0], max(tables, key=lambda sheet: sheet.total_height)
    if not fitting and first.width != longest.width:
        raise ValueError(
            f"The workbook has more than one table. Pass {setting('sheet', longest.name)} for the "
            f"longest, or {setting('sheet', first.name)} for the first."
        )
    if others := [sheet.name for sheet in sheets if sheet is not first]:
        notice(f"Read sheet {first.name!r}; `sheet` chooses among the others: {listed(others)}.")
    return first.name


def _words(sheet: fastexcel.ExcelSheet) -> set[str]:
    return {bare(cell) for column in pl.DataFrame(sheet) for cell in column.drop_nulls()}


def _typed(
    book: fastexcel.ExcelReader, name: str, texts: pl.DataFrame, start: int
) -> list[pl.Series]:
    """Each column's number cells, with durations in seconds. All other cells are null."""

    def load(kind: fastexcel.DType) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))

    # Text is parsed as a float too, but never as a boolean.
    columns = [
        number.set(flag.is_null() | text.is_in(["true", "false"]).fill_null(True), None)
        for number, flag, text in zip(load("float"), load("boolean"), texts, strict=True)
    ]
    timed = [j for j, text in enumerate(texts) if text.str.contains(_DURATION).any()]
    if timed:
        found = book.load_sheet(name, header_row=None, skip_rows=start - 1).selected_columns
        spans = load("duration")
        for j in (j for j in timed if found[j].dtype == "duration"):
            columns[j] = spans[:, j].dt.total_milliseconds() / 1000
            notice(f"Read the durations in column {j + 1} as seconds.")
    return columns


def _markup(source: Source, name: str) -> bytes:
    """A sheet's XML, for what the reader does not pass on. Other kinds of workbook have none."""
    if not source.magic.startswith(b"PK"):
        return b""
    with zipfile.ZipFile(source.path) as archive:
        try:
            sheets, links = (
                ElementTree.fromstring(archive.read(f"xl/{part}"))
                for part in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            (sheet,) = (x for x in sheets.iterfind("{*}sheets/*") if x.get("name") == name)
            (link,) = (value for key, value in sheet.items() if key.endswith("}id"))
            (target,) = (x.attrib["Target"] for x in links if x.get("Id") == link)
            return archive.read(posixpath.join("/xl", target)[1:])
        except KeyError, ValueError, ElementTree.ParseError:
            return b""


def _place(letters: bytes) -> int:
    """0 for column A."""
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _check_cells(markup: bytes, start: int, source: Source) -> None:
    """The reader gives a blank for an error, and for a formula whose value was never saved."""

    def found(pattern: re.Pattern[bytes], clue: bytes) -> list[str]:
        cells = pattern.findall(markup) if clue in markup else []
        rows = [(x, int(n)) for x, n in cells if int(n) >= start and not source.drops(int(n))]
        return [f"{letters.decode()}{row}" for letters, row in rows]

    if unsaved := found(_UNSAVED, b"f>"):
        raise ValueError(
            f"The workbook has {counted(len(unsaved), 'formula')} with no saved value, first in "
            f"cell {unsaved[0]}. Open it in a spreadsheet program and save it, to work them out."
        )
    if errors := found(_ERROR, b't="e"'):
        notice(f"Read {counted(len(errors), 'error cell')} as gaps, first {errors[0]}.")


def _merged_rows(markup: bytes, places: list[int], height: int, start: int) -> dict[int, pl.Series]:
    """For each column with cells merged downwards, the row that holds each row's value."""
    held: dict[int, list[int]] = {}
    for left, top, right, bottom in _MERGED.findall(markup) if b"mergeCell" in markup else ():
        first, last = int(top), min(int(bottom), height)
        if first >= start and _place(left) in places:
            rows = held.setdefault(places.index(_place(left)), list(range(height)))
            rows[first:last] = [first - 1] * (last - first)
            if left != right:
                notice(
                    f"Cells merged across columns {left.decode()} to {right.decode()} count once."
                )
    return {j: pl.Series(rows) for j, rows in held.items()}
