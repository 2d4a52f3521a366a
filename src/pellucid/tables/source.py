"""A file or a pipe that can be read more than once, as text if need be."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import polars as pl

from pellucid.limits import MAX_LINE_LENGTH
from pellucid.tables.options import Reading
from pellucid.tables.table import ROW, damaged

BLOCK = 2**23  # characters


class Source:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading, self._dropped = path, reading, reading.dropped
        if path.is_dir():
            raise ValueError(f"{path} is a folder; give the table's file.")
        if str(path) == "-" or not path.is_file():
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe:
                self._copy = tempfile.NamedTemporaryFile(prefix="pellucid-")  # noqa: SIM115
                shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()
            self.path = Path(self._copy.name)
        with self.path.open("rb") as stream:
            self.magic = stream.read(8)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """The file as text, unzipped, with plain line ends."""
        encoding = self.reading.encoding or "utf-8"
        if encoding.lower() in ("utf-8", "utf8"):
            encoding = "utf-8-sig"
        opener = gzip.open if self.magic.startswith(b"\x1f\x8b") else io.open
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"--encoding {encoding} is unknown; try cp1252 or utf-16.") from None
        try:
            with opener(self.path, "rt", encoding=encoding) as stream:
                yield stream
        except UnicodeError:
            raise not_text(self.reading) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(error) from None

    def drops(self, row: int) -> bool:
        return bool(self._dropped) and any(first <= row <= last for first, last in self._dropped)

    def without_dropped(self, frame: pl.DataFrame) -> pl.DataFrame:
        kept = [~pl.col(ROW).is_between(*span) for span in self._dropped]
        return frame.filter(kept) if kept else frame


def not_text(reading: Reading) -> ValueError:
    return ValueError(
        f"The file is not {reading.encoding or 'UTF-8'} text, nor Excel or Parquet. If it is text, "
        "name its encoding, as in --encoding cp1252 or --encoding utf-16."
    )


def next_block(stream: TextIO, size: int | None = None) -> str:
    """Whole lines, about `size` characters of them."""
    block, rest = stream.read(size or BLOCK), stream.readline(MAX_LINE_LENGTH)
    if len(rest) == MAX_LINE_LENGTH:
        raise ValueError(f"A line is past the limit of {MAX_LINE_LENGTH:,} characters.")
    return block + rest
