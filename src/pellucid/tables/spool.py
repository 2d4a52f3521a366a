"""Typed batches of a table, held in memory while they are few and on disk after that."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

MOST_ROWS = 500_000
MOST_CELLS = 25_000_000

Part = pl.DataFrame | Path


class Spool:
    """Its files last as long as it does."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.sizes: list[int] = []
        self.folder: tempfile.TemporaryDirectory[str] | None = None

    def add(self, frame: pl.DataFrame) -> None:
        self.parts.append(frame)
        self.sizes.append(len(frame))
        if self.folder is None and sum(self.sizes) > rows_that_fit(frame.width):
            self.folder = tempfile.TemporaryDirectory(prefix="pellucid-")
        for k, part in enumerate(self.parts):
            if self.folder and isinstance(part, pl.DataFrame):
                self.parts[k] = path = Path(self.folder.name, f"{k}.arrow")
                part.write_ipc(path)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(read_part, self.parts)


def rows_that_fit(width: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // width)


def read_part(part: Part) -> pl.DataFrame:
    return pl.read_ipc(part.read_bytes()) if isinstance(part, Path) else part
