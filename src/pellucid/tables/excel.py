"""Excel workbooks. Cells become text, so that a sheet is read like the CSV saved from it."""

from collections.abc import Collection

import fastexcel
import polars as pl

from pellucid.tables.layout import HEAD_ROWS, Row, find_layout, without_footer
from pellucid.tables.source import Source
from pellucid.tables.table import ROW, Table, check_width, hint, listed, notice, stripped


def open_excel(source: Source, expected: Collection[str]) -> Table:
    try:
        cells = _cells(fastexcel.read_excel(source.path.read_bytes()), source.reading.sheet)
    except fastexcel.FastExcelError as error:
        raise ValueError(
            f"The file is not an Excel workbook that can be read ({str(error).splitlines()[0]}). "
            "If it is an archive, unpack it first."
        ) from None
    if cells.width:
        cells = cells.with_columns(pl.int_range(1, pl.len() + 1).alias(ROW))
        cells = source.without_dropped(cells.filter(~pl.all_horizontal(pl.exclude(ROW).is_null())))
    head = [Row(row[-1], [c or "" for c in row[:-1]]) for row in cells.head(HEAD_ROWS).iter_rows()]
    layout = find_layout(head, source.reading, expected)
    cells.columns = [*layout.names, ROW]
    body = list(without_footer(iter([cells.filter(pl.col(ROW) >= layout.start)]), tell=True))
    return Table(layout.names, lambda _: iter(body), layout.named)


def _cells(book: fastexcel.ExcelReader, wanted: str | None) -> pl.DataFrame:
    names = book.sheet_names
    if wanted is None:
        sizes = {name: _size(book.load_sheet(name, n_rows=0)) for name in names}
        name = next(name for name in names if 10 * sizes[name] >= max(sizes.values()))  # no cover
        if others := [other for other in names if other != name and sizes[other]]:
            notice(f"Read sheet {name!r}; --sheet chooses among the others: {listed(others)}.")
    else:
        choices = {str(k): name for k, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if wanted.casefold() not in choices:
            raise ValueError(f"The workbook has no sheet {wanted!r}{hint(wanted, names)}")
        name = choices[wanted.casefold()]
    as_text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    check_width(as_text.width)
    texts = stripped(pl.DataFrame(as_text))
    numbers = pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float"))
    return pl.DataFrame(list(map(_exact, texts, numbers)))


def _size(sheet: fastexcel.ExcelSheet) -> int:
    return min(sheet.total_height, 100) * sheet.width


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """The reader rounds the numbers that it turns into text; give those their digits back."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts).alias(texts.name)
