"""Reading recordings for a trained model, a batch of windows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pellucid.network.heads import UNKNOWN, UNLABELLED, Classes, Head
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.signals.cutting import Cut, Cutter, gathered
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import Windows, as_windows
from pellucid.tables.options import Reading
from pellucid.tables.recording_files import find_files
from pellucid.tables.recording_layout import LogLayout
from pellucid.tables.recordings import Reader
from pellucid.tables.spelling import finder
from pellucid.tables.table import BATCH_CELLS, listed, notice

_BATCH_CUTS = 4096
_MOST_HELD = 2**25  # samples


class WindowBatch(NamedTuple):
    """`y` and `truth` are as in `network.schema.batches.Batch`."""

    windows: Windows
    y: Any
    truth: Array | None
    places: pl.DataFrame  # each window's recording, start and end


def window_batches(
    signals: Signals,
    head: Head,
    path: Path | Sequence[Path],
    reading: Reading,
    labelled: bool | None = False,
) -> Iterator[WindowBatch]:
    """Every window, in order. Labels are needed if `labelled`, and read if present if None."""
    known = list(map(str, head.labels)) if isinstance(head, Classes) else []
    files = find_files([path] if isinstance(path, Path) else path, known)
    layout = LogLayout(
        channels=tuple(signals.channel_names),
        targets=tuple(head.names),
        task="classification" if isinstance(head, Classes) else "regression",
        time=signals.time_column,
        recording=signals.recording_column,
        named=signals.named_channels,
    )
    reader = Reader(reading, rate=signals.rate, step=signals.time_step, layout=layout, trained=True)
    reader.reads_labels = labelled is not False
    cutter = Cutter("whole") if signals.whole else Cutter(signals.window, signals.hop or None)
    any_known = head.task == "novelty"  # to which any other label is a fault
    for cuts in _batched(cutter.cuts(reader.runs(files))):
        y, truth = (None, None) if labelled is False else _truth(cuts, head, reader)
        if truth is not None:
            any_known |= bool((truth >= 0 if known else truth == truth).any())
        if not any_known and labelled is None:
            y = truth = None
        yield WindowBatch(gathered(cuts), y, truth, _places(cuts, signals.rate))
    reader.tell()
    cutter.tell()
    strange = [text for _, text in reader.labels.values() if finder(known)(text) is None]
    if labelled and not any_known:
        raise ValueError(
            f"No window has a label that the model knows. Give a column {head.names[0]!r}, or "
            "name each file or its folder for its class."
        )
    if strange and any_known and head.task != "novelty":
        notice(f"The model has no class for some labels, such as {listed(strange, 3)}.")


def _batched(cuts: Iterator[Cut]) -> Iterator[list[Cut]]:
    batch, cells = [], 0
    for cut in cuts:
        batch.append(cut)
        cells += cut.run.samples.size
        if cells > BATCH_CELLS // 2 or len(batch) == _BATCH_CUTS:
            yield batch
            batch, cells = [], 0
    if batch:
        yield batch


def _truth(cuts: Sequence[Cut], head: Head, reader: Reader) -> tuple[Any, Array]:
    values = np.concatenate([cut.targets() for cut in cuts])
    if not isinstance(head, Classes):
        return values[:, 0] if head.flat else values, values
    found = map(finder(list(map(str, head.labels))), (text for _, text in reader.labels.values()))
    truth = np.array([*(UNKNOWN if k is None else k for k in found), UNLABELLED])[values[:, 0]]
    return np.array([*head.labels, None, None], object)[truth], truth


def _places(cuts: Sequence[Cut], rate: float | None) -> pl.DataFrame:
    """A window's first and last sample: by the file's timestamps, in seconds, or by number."""
    columns: dict[str, list[str]] = {"recording": [], "start": [], "end": []}
    for run, starts, length in cuts:
        columns["recording"] += [run.recording] * len(starts)
        for name, at in (("start", starts), ("end", starts + length - 1)):
            if run.stamps is not None:
                columns[name] += run.stamps.gather(at).cast(pl.String).to_list()
            else:
                numbers = at + run.first
                columns[name] += map(
                    str, (np.round(numbers / rate, 6) if rate else numbers).tolist()
                )
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def read_windows(
    signals: Signals,
    head: Head,
    path: Path | Sequence[Path],
    reading: Reading,
    labelled: bool | None = False,
) -> WindowBatch:
    """All of the windows as one batch or, if that is too large, windows evenly spaced."""
    episodes: list[Array] = []
    parts: list[WindowBatch] = []
    rows, step, seen = np.zeros(0, np.intp), 1, 0
    for batch in window_batches(signals, head, path, reading, labelled):
        own = np.arange(-seen % step, len(batch.windows), step)
        episodes += [batch.windows[i].copy() for i in own]
        rows, seen = np.append(rows, own + seen), seen + len(batch.windows)
        parts.append(batch._replace(windows=as_windows(episodes[:1])))
        while len(rows) > 1 and sum(episode.size for episode in episodes) > _MOST_HELD:
            episodes, rows, step = episodes[::2], rows[::2], 2 * step
    if step > 1:
        notice(f"The recordings are long, so one window in {step} was used.")
    windows = replace(as_windows(episodes), channels=tuple(signals.channel_names))
    places = pl.concat(part.places for part in parts)[rows]
    if any(part.truth is None for part in parts):
        return WindowBatch(windows, None, None, places)
    y, truth = (np.concatenate([part[i] for part in parts])[rows] for i in (1, 2))
    return WindowBatch(windows, y, truth, places)


def read_inputs(model: Model, path: Path, reading: Reading) -> Any:
    """A file as the model takes it: windows if it is a model of signals, and otherwise rows."""
    from pellucid.network.schema.batches import read_rows  # which imports this module

    if model.signals:
        return read_windows(model.signals, model.head, path, reading).windows
    return read_rows(model, path, reading).table
