"""A file or a pipe that can be read more than once, as text if need be."""

import gzip
import io
import json
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TextIO

import polars as pl

from pellucid.limits import MAX_LINE_LENGTH
from pellucid.tables.notation import Expected
from pellucid.tables.options import Reading
from pellucid.tables.table import ROW, damaged, stripped

BLOCK = 2**23  # characters


class Source:
    """`expected` is None for a table to train on."""

    def __init__(self, path: Path, reading: Reading, expected: Expected | None) -> None:
        self.path, self.reading, self._dropped = path, reading, reading.dropped
        self.trains, self.expected = expected is None, expected or Expected()
        self.magic = b""
        if path.is_dir():
            return
        if str(path) == "-" or not path.is_file():
            self._folder = tempfile.TemporaryDirectory(prefix="pellucid-")
            self.path = Path(self._folder.name, "input")  # Windows cannot reopen an open file
            with (
                sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe,
                self.path.open("wb") as copy,
            ):
                shutil.copyfileobj(pipe, copy)
        with self.path.open("rb") as stream:
            self.magic = stream.read(8)
        self._open = gzip.open if self.magic.startswith(b"\x1f\x8b") else io.open

    @cached_property
    def encoding(self) -> str:
        """As given; or Unicode; or, for text that is not Unicode, that of the training table."""
        if given := self.reading.encoding:
            try:
                "".encode(given)
            except LookupError:
                raise ValueError(f"`encoding={given!r}` is unknown; {_ENCODINGS}") from None
            return "utf-8-sig" if given.lower() in ("utf-8", "utf8") else given
        with self._open(self.path, "rb") as stream:
            unicode = json.detect_encoding(stream.read(4))
            if unicode == "utf-8" and self.expected.encoding:
                stream.seek(0)
                try:
                    while lines := stream.readlines(BLOCK):
                        b"".join(lines).decode()
                except UnicodeError:
                    return self.expected.encoding
        return unicode

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """The file as text, unzipped, with plain line ends."""
        try:
            with self._open(self.path, "rt", encoding=self.encoding) as stream:
                yield stream
        except UnicodeError:
            raise self.not_text() from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(error) from None

    def not_text(self) -> ValueError:
        return ValueError(
            f"The file is not {self.encoding.removesuffix('-sig').upper()} text, nor Excel or "
            f"Parquet. If it is text, pass `encoding`: {_ENCODINGS}"
        )

    def drops(self, row: int) -> bool:
        return bool(self._dropped) and any(first <= row <= last for first, last in self._dropped)

    def without_dropped(self, frame: pl.DataFrame) -> pl.DataFrame:
        kept = [~pl.col(ROW).is_between(*span) for span in self._dropped]
        return frame.filter(kept) if kept else frame

    def numbered(self, names: list[str], frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Number the rows of a format that has types of its own."""
        start = 1
        for frame in frames:
            frame.columns = names
            frame = frame.with_columns(pl.int_range(start, start + len(frame)).alias(ROW))
            yield self.without_dropped(stripped(frame))
            start += len(frame)


_ENCODINGS = (
    "the usual ones are cp1252 for Western European text, cp1250 for Central European, cp1251 for "
    "Cyrillic, cp1253 for Greek, cp1254 for Turkish, cp1255 for Hebrew, cp1256 for Arabic, gb18030 "
    "or big5 for Chinese, cp932 for Japanese and cp949 for Korean."
)


def next_block(stream: TextIO, size: int | None = None) -> str:
    """Whole lines, about `size` characters of them."""
    block, rest = stream.read(size or BLOCK), stream.readline(MAX_LINE_LENGTH)
    if len(rest) == MAX_LINE_LENGTH:
        raise ValueError(f"A line is past the limit of {MAX_LINE_LENGTH:,} characters.")
    return block + rest
