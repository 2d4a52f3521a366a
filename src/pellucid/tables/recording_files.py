"""The files that hold recordings, the labels in their names, and WAV files as tables."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pellucid.tables.formats import open_table
from pellucid.tables.options import Reading
from pellucid.tables.spelling import finder
from pellucid.tables.table import BATCH_CELLS, ROW, Table, counted, notice

_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".log", ".gz", ".xlsx", ".xls", ".parquet", ".jsonl")
_SOUNDS = (".wav", ".wave", ".flac")
_NO_DATA = re.compile(r"(?i)[.~]|__MACOSX|(readme|licen[cs]e|notes?)(\.|$)")
_FULL_SCALE = 2**15  # so that 16-bit sound keeps its own counts


class RecordingFile(NamedTuple):
    path: Path
    name: str  # as it is shown
    label: str  # its sub-folder, or the start of its name


def find_files(paths: Sequence[Path], known: Sequence[str] = ()) -> list[RecordingFile]:
    """Each file once, in order. A label that is among the `known` comes before any other."""
    found: dict[Path, tuple[Path, str]] = {}
    for given in paths:
        for path in _inside(given) if given.is_dir() else [given]:
            folders = path.relative_to(given).parts[:-1] if given.is_dir() else ()
            found.setdefault(path.resolve(), (path, (*folders, path.resolve().parent.name)[0]))
    by_folder = len({folder for _, folder in found.values()}) > 1
    files, find = [], finder(known)
    for path, folder in found.values():
        start = _start(path.name)
        choices = [folder, start] if by_folder else [start, folder]
        label = next((choice for choice in choices if find(choice) is not None), choices[0])
        files.append(RecordingFile(path, path.as_posix(), label))
    return files


def holds_recordings(paths: Sequence[Path]) -> bool:
    """Whether any path is sound, or a folder of files that are not the parts of a Parquet table."""
    folders = (path for path in paths if path.is_dir() and not any(path.rglob("*.parquet")))
    files = chain(paths, *(folder.rglob("*") for folder in folders))
    return any(x.suffix.lower() in (_SOUNDS if x in paths else (*_SOUNDS, ".csv")) for x in files)


def _inside(folder: Path) -> list[Path]:
    paths = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(map(_NO_DATA.match, path.relative_to(folder).parts))
    ]
    kept = [path for path in paths if path.suffix.lower() in (*_ENDINGS, *_SOUNDS)]
    if not kept:
        raise ValueError(f"The folder {folder} holds no tables or WAV files.")
    if others := sorted(set(paths) - set(kept)):
        notice(f"Passed over {counted(len(others), 'file')} of other kinds, such as {others[0]}.")
    return sorted(kept, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.as_posix()))


def _start(name: str) -> str:
    """worn_3.csv and worn3.csv give worn; worn_belt.3.csv gives worn_belt."""
    stem, *rest = Path(name.removesuffix(".gz")).stem.split(".")
    if rest and not stem[-1:].isdigit():
        return stem
    first, *others = re.split(r"[-_ (]+", stem.strip("-_ "))
    return first if others else first.rstrip("0123456789") or first


def open_recording(
    path: Path, reading: Reading, expected: Collection[str] = ()
) -> tuple[Table, float | None]:
    """A file's table, and its rate if the format holds one."""
    if path.suffix.lower() not in _SOUNDS:
        return open_table(path, reading, expected), None
    import soundfile

    with path.open("rb") as stream:
        try:
            info = soundfile.info(stream)
        except soundfile.LibsndfileError as error:
            raise ValueError(f"It cannot be read as sound: {error.error_string}") from None
    names = [f"audio_{c + 1}" for c in range(info.channels)] if info.channels > 1 else ["audio"]

    def read(_: Collection[str]) -> Iterator[pl.DataFrame]:
        size = min(BATCH_CELLS // len(names), max(info.frames, 1))
        with path.open("rb") as stream:
            for i, block in enumerate(soundfile.blocks(stream, size, always_2d=True)):
                rows = pl.Series(ROW, np.arange(len(block)) + i * size + 1)
                yield pl.from_numpy(block * _FULL_SCALE, names, orient="row").with_columns(rows)

    return Table(names, read, named=False), float(info.samplerate)
