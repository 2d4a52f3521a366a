"""Opening a table. Its content, not its name, tells its format."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from pellucid.tables.layout import HEAD_ROWS
from pellucid.tables.notation import Expected
from pellucid.tables.options import Reading
from pellucid.tables.source import Source, next_block
from pellucid.tables.spelling import name_finder
from pellucid.tables.table import ROW, Table, damaged, listed
from pellucid.tables.text import open_text
from pellucid.tables.typed import open_arff, open_json_lines, open_libsvm, open_parquet

_CLOCK = re.compile(r"(\S+\s+)?\d\d?:\d\d(\s+\d\d:\d\d)*|\d\d?:\d\d[\s,].*")


def open_table(
    path: Path | Sequence[Path], reading: Reading, expected: Expected | Collection[str] = ()
) -> Table:
    """Open a file, or several as one table.

    `expected` is what a model knows of the table, or just the names that the caller will look for.
    """
    known = expected if isinstance(expected, Expected) else None
    known = known or (Expected(tuple(expected)) if expected else None)  # type: ignore[arg-type]
    paths = [path] if isinstance(path, Path) else list(path)
    tables = []
    for one in paths:
        try:
            tables.append(_open(Source(one, reading, known)))
        except (ValueError, pl.exceptions.PolarsError) as error:
            fault = error if isinstance(error, ValueError) else damaged(error)
            raise ValueError(f"In {one}: {fault}") if paths[1:] else fault from None
    return _joined(tables, paths) if paths[1:] else tables[0]


def _open(source: Source) -> Table:
    if source.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from pellucid.tables.excel import open_excel

        return open_excel(source)
    if source.path.is_dir() or source.magic.startswith((b"PAR1\x15", b"PAR1\x19")):
        return open_parquet(source)
    table = _open_text_format(source)
    named = not source.encoding.lower().startswith("utf")
    return replace(table, encoding=source.encoding if named else "")


def _open_text_format(source: Source) -> Table:
    with source.text() as stream:
        head = io.StringIO(next_block(stream, 2**19))
    if head.getvalue().count("\0") > len(head.getvalue()) // 3:
        raise source.not_text()
    lines = head.readlines()
    content = [text for text in map(str.strip, lines) if text and text[0] not in "%#"][:HEAD_ROWS]
    start = "".join(content[:2]).replace(" ", "")
    if start.lower().startswith("@relation"):
        return open_arff(source)
    if start.startswith('{"') or sum(line.startswith('{"') for line in content) > len(content) / 2:
        return open_json_lines(source)
    if start.startswith("[{"):
        raise ValueError("The file is one JSON array; save it as JSON Lines, one object a line.")
    pairs = [line for line in content if ":" in line and not _CLOCK.fullmatch(line)]
    if pairs and all(map(_is_libsvm, content[:5] + pairs[:1])):
        return open_libsvm(source)
    if _is_fann(content):
        raise ValueError("This is a FANN training file, which cannot be read; save it as CSV.")
    return open_text(source, lines[:HEAD_ROWS])


def _is_libsvm(line: str) -> bool:
    """A label, or several or none, and then pairs such as 3:0.5."""
    words = line.partition("#")[0].split()
    pairs = words[1:] if re.fullmatch(r"[-+.,\deE]+", words[0]) else words
    return all(re.fullmatch(r"(qid|\d+):([-+.\deE]+|nan)", pair) for pair in pairs)


def _is_fann(lines: list[str]) -> bool:
    """Three counts, and then inputs and outputs on alternate lines."""
    counts = re.fullmatch(r"\d+\s+(\d+)\s+(\d+)", lines[0]) if len(lines) > 2 else None
    widths = [str(len(line.split())) for line in lines[1:]]
    return bool(
        counts
        and set(widths) != {"3"}
        and all(width == counts[1 + k % 2] for k, width in enumerate(widths))
    )


def _joined(tables: list[Table], paths: list[Path]) -> Table:
    """One after another, under the first's names. Without a header, positions count."""
    names, parts = tables[0].names, []
    for table, path in zip(tables, paths, strict=True):
        places = list(map(name_finder(table.names), names))
        if not (table.named and tables[0].named) and len(table.names) == len(names):
            places = list(range(len(names)))
        odd = [name for name, j in zip(names, places, strict=True) if j is None]
        if odd := odd + [name for j, name in enumerate(table.names) if j not in set(places)]:
            raise ValueError(
                f"Files that are one table need the same columns, but only one of {paths[0]} and "
                f"{path} has {listed(odd)}."
            )
        renamed = {
            table.names[j]: name for j, name in zip(places, names, strict=True) if j is not None
        }
        parts.append(
            replace(table, names=names, read=partial(_renamed, table, renamed), path=str(path))
        )
    return replace(
        tables[0], read=lambda _: (x for part in parts for x in part.read(())), parts=parts
    )


def _renamed(
    table: Table, names: dict[str, str], numbers: Collection[str]
) -> Iterator[pl.DataFrame]:
    for frame in table.read(numbers if list(names) == list(names.values()) else ()):
        yield frame[[*names, ROW]].rename(names)
