"""Labelled recordings, cut into windows and ready to train on."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.signals.cutting import Cut, Cutter, gathered
from pellucid.network.signals.windows import Windows, check_limits
from pellucid.tables.options import Task
from pellucid.tables.recording_layout import LogLayout
from pellucid.tables.recordings import NO_LABEL, Reader, SampleRun
from pellucid.tables.table import counted, listed, notice

NAMED_TARGET = "label"  # the target's name, when the files' names give it
_CLIPPED_SHARE = 0.01  # of a channel's samples, at its least or its greatest value
_SURVEYED = 200_000  # samples of each channel


@dataclass(frozen=True, eq=False)
class Recordings:
    """It has what `tables.training.Training` has, but each row of `X` is a window."""

    X: Windows
    y: Any  # a series, a frame of several quantities, or None
    groups: Array | None
    layout: LogLayout
    time_step: float | None
    large = False

    @property
    def rows(self) -> int:
        return len(self.X)

    @property
    def task(self) -> Task | None:
        return self.layout.task

    @property
    def targets(self) -> list[str]:
        return list(self.layout.targets) or ([NAMED_TARGET] if self.task else [])

    @property
    def group(self) -> str | None:
        return None if self.groups is None else self.layout.group

    @property
    def classes(self) -> Counter[Any]:
        return Counter(self.y.to_list() if self.task == "classification" else ())

    def stamped(self, model: Model) -> Model:
        """A model that was fitted on these windows, and now remembers how their files were read."""
        if model.signals is None:
            return model
        signals = structs.replace(
            model.signals,
            recording_column=self.layout.recording,
            time_column=self.layout.time,
            time_step=self.time_step,
            named_channels=self.layout.named,
        )
        return structs.replace(model, signals=signals)


def check_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate < math.inf:
        raise ValueError(f"`rate` must be a positive number of samples a second, not {rate!r}.")


def kept_runs(runs: Iterable[SampleRun]) -> list[SampleRun]:
    """All of the runs, less the timestamps, which training does not need."""
    return [replace(run, stamps=None) for run in runs]


def cut_recordings(
    runs: Iterable[SampleRun], reader: Reader, cutter: Cutter, quietly: bool = False
) -> Recordings:
    """Windows with no label are left out."""
    cuts = list(cutter.cuts(replace(run, stamps=None) for run in runs))
    if not quietly:
        reader.tell()
    if not quietly or not cuts:
        cutter.tell()
    layout = reader.layout or LogLayout(())
    windows = replace(
        gathered(cuts),
        channels=layout.channels,
        rate=reader.rate,
        hop=cutter.hop,
        whole=cutter.window == "whole",
    )
    check_limits(windows.n_channels, windows.shape[2], windows.shape[2])
    y, labelled = _targets(cuts, reader, layout)
    if not labelled.any():
        raise ValueError(f"No window has a value for {listed(layout.targets)}; pass `target`.")
    if not quietly:
        if not labelled.all():
            notice(f"Left out {counted(int((~labelled).sum()), 'window')} with no label.")
        _tell_of_channels(windows)
    groups = np.repeat([cut.run.group or "" for cut in cuts], [len(cut.starts) for cut in cuts])
    groups = np.unique(groups[labelled], return_inverse=True)[1]
    step = reader.step if layout.time else None
    return Recordings(windows[labelled], y, groups if groups.any() else None, layout, step)


def _targets(cuts: Sequence[Cut], reader: Reader, layout: LogLayout) -> tuple[Any, Array]:
    """The targets of the windows that have them, and which windows those are."""
    values = np.concatenate([cut.targets() for cut in cuts])
    names = list(layout.targets) or [NAMED_TARGET]
    if layout.task is None:
        return None, np.ones(len(values), bool)
    if layout.task == "regression":
        labelled = ~np.isnan(values).any(1)
        frame = pl.from_numpy(values[labelled], names, orient="row")
        return frame if names[1:] else frame.to_series(), labelled
    labels = pl.Series(names[0], [text for _, text in reader.labels.values()], pl.String)
    if (whole := labels.cast(pl.Int64, strict=False)).cast(pl.String).equals(labels):
        labels = whole
    labelled = values[:, 0] != NO_LABEL
    return labels.gather(values[labelled, 0]), labelled


def _tell_of_channels(windows: Windows) -> None:
    stride = max(1, windows.samples.shape[2] // _SURVEYED) | 1
    for name, x in zip(windows.channels or (), windows.samples[0, :, ::stride], strict=True):
        counts = np.unique(x[~np.isnan(x)], return_counts=True)[1]
        if len(counts) == 1:
            notice(f"The channel {name!r} is constant, so no feature reads it.")
        elif len(counts) > 32:
            piled = [n for n, near in (counts[:2], counts[:-3:-1]) if n > 10 * near]
            if (share := sum(piled) / len(x)) > _CLIPPED_SHARE:
                notice(f"The channel {name!r} is saturated in {share:.0%} of its samples.")
