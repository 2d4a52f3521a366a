"""Cutting runs of samples into windows, in flat memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from pellucid.network.layers import Array
from pellucid.network.signals.windows import MAX_WINDOW, MIN_WINDOW, Windows
from pellucid.tables.recordings import LONGEST_GAP, NO_LABEL, SampleRun
from pellucid.tables.table import counted, notice

type Window = int | Literal["whole"]


class Cut(NamedTuple):
    """The windows of one run."""

    run: SampleRun
    starts: Array
    length: int

    def targets(self) -> Array:
        """(windows, targets): each window's commonest label, or the quantities at its centre."""
        targets = self.run.targets
        chosen = np.array(targets[:, self.starts + self.length // 2].T)
        if targets.dtype.kind == "i":
            changes = np.flatnonzero(np.diff(targets[0])) + 1
            before, after = (changes.searchsorted(self.starts + x) for x in (1, self.length))
            for i in np.flatnonzero(after > before):
                labels = targets[0, self.starts[i] :][: self.length]
                chosen[i] = np.bincount(labels - NO_LABEL).argmax() + NO_LABEL
        return chosen


@dataclass
class Cutter:
    """A window never spans two runs, unless one continues the other."""

    window: Window
    hop: int | None = None
    counts: Counter[str] = field(default_factory=Counter)
    longest: int = 0  # of the stretches that were too short

    def __post_init__(self) -> None:
        if self.window == "whole":
            if self.hop is not None:
                raise ValueError("`hop` has no meaning with `window='whole'`.")
            return
        if not isinstance(self.window, Integral) or not MIN_WINDOW <= self.window <= MAX_WINDOW:
            raise ValueError(
                f"`window` takes {MIN_WINDOW} to {MAX_WINDOW:,} samples, or 'whole', "
                f"not {self.window!r}."
            )
        self.hop = self.window // 2 if self.hop is None else self.hop
        if not isinstance(self.hop, Integral) or not 1 <= self.hop <= self.window:
            raise ValueError(f"`hop` takes 1 to {self.window:,} samples, not {self.hop!r}.")
        self.window, self.hop = int(self.window), int(self.hop)

    def cuts(self, runs: Iterable[SampleRun]) -> Iterator[Cut]:
        rest, used = None, False  # what may yet start a window; whether the stretch has given one
        for run in runs:
            if rest is not None and run.continues:
                run = _joined(rest, run)
            else:
                yield from self._ended(rest, used)
                used = False
            rest = run
            if self.window == "whole":
                if len(run) > MAX_WINDOW:
                    raise ValueError(
                        f"The recording {run.recording} is past the limit of {MAX_WINDOW:,} "
                        "samples for an episode. Give `window` a number, or name `recording`."
                    )
            elif len(starts := np.arange(0, len(run) - self.window + 1, self.hop)):
                yield Cut(run, starts, self.window)
                rest, used = _after(run, int(starts[-1]) + (self.hop or 0)), True
                self.counts["windows"] += len(starts)
        yield from self._ended(rest, used)

    def _ended(self, rest: SampleRun | None, used: bool) -> Iterator[Cut]:
        if rest is None or used:
            return
        if self.window == "whole" and len(rest) >= MIN_WINDOW:
            self.counts["windows"] += 1
            yield Cut(rest, np.zeros(1, np.int64), len(rest))
        else:
            self.counts.update(short=1, samples=len(rest))
            self.longest = max(self.longest, len(rest))

    def tell(self) -> None:
        """Say what was left out, and refuse if that was everything."""
        least = MIN_WINDOW if self.window == "whole" else self.window
        if not self.counts["windows"]:
            raise ValueError(
                f"No window of {least:,} samples fits: the longest stretch has {self.longest:,}. "
                "A stretch ends at a new recording, at a break in the timestamps, and where a "
                f"channel lacks more than {LONGEST_GAP} samples in a row."
            )
        if short := self.counts["short"]:
            notice(
                f"Left out {counted(short, 'recording or stretch', 'recordings or stretches')} "
                f"shorter than {least:,} samples: {self.counts['samples']:,} samples in all."
            )


def _joined(first: SampleRun, second: SampleRun) -> SampleRun:
    stamps = None
    if first.stamps is not None and second.stamps is not None:
        stamps = pl.concat([first.stamps, second.stamps], how="vertical")
    samples, targets = np.hstack([first.samples, second.samples]), second.targets
    if targets.strides[1]:
        targets = np.hstack([first.targets, targets])
    else:  # one label for the whole file
        targets = np.broadcast_to(targets[:, :1], (len(targets), samples.shape[1]))
    return replace(first, samples=samples, targets=targets, stamps=stamps)


def _after(run: SampleRun, start: int) -> SampleRun:
    return replace(
        run,
        first=run.first + start,
        samples=run.samples[:, start:],
        targets=run.targets[:, start:],
        stamps=None if run.stamps is None else run.stamps[start:],
    )


def gathered(cuts: Sequence[Cut]) -> Windows:
    """The cuts' windows, over one block of samples."""
    offsets = np.cumsum([0] + [len(cut.run) for cut in cuts])
    sizes = [len(cut.starts) for cut in cuts]
    places = np.zeros((sum(sizes), 3), np.int64)
    places[:, 1] = np.concatenate([cut.starts for cut in cuts]) + offsets[:-1].repeat(sizes)
    places[:, 2] = np.repeat([cut.length for cut in cuts], sizes)
    samples = np.ascontiguousarray(np.hstack([cut.run.samples for cut in cuts])[None])
    recordings = np.array([cut.run.recording for cut in cuts], object).repeat(sizes)
    return Windows(samples, places, recordings=recordings)
