"""Reading logs and sound files as runs of samples, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pellucid.limits import MAX_CLASSES
from pellucid.tables.numbers import Numbers
from pellucid.tables.options import Reading, Roles
from pellucid.tables.recording_files import RecordingFile, open_recording
from pellucid.tables.recording_layout import LogLayout, guess_layout, recording_column, time_column
from pellucid.tables.spelling import folded, name_finder, standard
from pellucid.tables.table import Table, counted, listed, notice
from pellucid.tables.timestamps import Clock, clock_of, read_times, round_rate, seconds_in

Array = NDArray[Any]

NO_LABEL = -1
LONGEST_GAP = 4  # samples that may be filled in; a longer gap is a break
_NO_LABELS = ("?", "#n/a", "nan")


@dataclass(frozen=True, eq=False)
class SampleRun:
    """Consecutive samples of one recording, with no break among them."""

    recording: str
    group: str | None
    first: int  # how many samples of the recording came before
    samples: Array  # float32 (channels, n)
    targets: Array  # (targets, n): indices into `Reader.labels`, or quantities
    stamps: pl.Series | None  # the file's own timestamps
    continues: bool  # whether it follows the run before without a break

    def __len__(self) -> int:
        return int(self.samples.shape[1])


@dataclass
class Reader:
    """Reads files of one layout and one rate. What it is not told, it takes from the first."""

    reading: Reading = field(default_factory=Reading)
    roles: Roles = field(default_factory=Roles)
    recording: str | None = None
    time: str | None = None
    rate: float | None = None
    step: float | None = None  # of the timestamps, in their own unit
    layout: LogLayout | None = None
    labels_in: str = "column or name"  # see `guess_layout`
    trained: bool = False  # whether the layout and the rate are a model's
    reads_labels: bool = True
    labels: dict[str, tuple[int, str]] = field(default_factory=dict)  # folded: index and spelling
    counts: Counter[str] = field(default_factory=Counter)
    pace_from: str = ""  # the recording that set the step

    def runs(self, files: Sequence[RecordingFile]) -> Iterator[SampleRun]:
        for file in files:
            try:
                expected = self.layout.names if self.layout and self.layout.named else ()
                table, rate = open_recording(file.path, self.reading, expected)
                yield from self.table_runs(table, file, rate, alone=len(files) == 1)
            except ValueError as error:
                raise ValueError(f"In {file.name}: {error}") from None

    def table_runs(
        self, table: Table, file: RecordingFile, rate: float | None = None, alone: bool = True
    ) -> Iterator[SampleRun]:
        numbers = Numbers(table.separator, self.reading.decimal, self.reading.missing or ())
        frames = table.batches(numbers.plain)
        if (first := next(frames, None)) is None:
            self.counts["empty"] += 1
            return
        if self.layout is None:
            given = {"recording": self.recording, "time": self.time}
            self.layout = guess_layout(
                table, first, numbers, self.roles, labels=self.labels_in, **given
            )
        layout = self._located(self.layout, table, first, numbers)
        numbers.learn(first, [*layout.channels, *layout.targets])
        if rate:
            self.rate = self.rate or rate
            self._check_pace(Clock(1 / rate, 0, 0), file.name, "")
        splitter = _Splitter(self, layout, numbers, file, alone)
        for frame in chain([numbers.parse_plain(first, layout.channels)], frames):
            yield from splitter.runs(frame)

    def _located(
        self, layout: LogLayout, table: Table, first: pl.DataFrame, numbers: Numbers
    ) -> LogLayout:
        """The layout, under this file's own spellings."""
        find = name_finder(table.names)

        def own(name: str | None) -> str | None:
            return None if name is None or (j := find(name)) is None else table.names[j]

        targets = tuple(filter(None, map(own, layout.targets)))
        spare = [name for name in table.names if name not in map(own, layout.names)]
        time = own(layout.time) or (time_column(first, spare, numbers) if self.trained else None)
        recording = own(layout.recording) or (recording_column(spare) if self.trained else None)
        rest = [name for name in table.names if name not in (*targets, time, recording)]
        channels = tuple(filter(None, map(own, layout.channels)))
        if absent := [name for name in layout.channels if not own(name)]:
            if (table.named and layout.named) or len(rest) != len(layout.channels):
                raise ValueError(
                    f"There is no channel {listed(absent)}. The file has {listed(rest)}, but "
                    f"{self._first} has {listed(layout.channels)}."
                )
            channels = tuple(rest)
        used = (*channels, own(layout.group), *map(own, layout.ignored))
        extra = [name for name in rest if name not in used and first[name].count()]
        if extra and (not self.trained or not table.named):
            raise ValueError(f"The file has {listed(extra)}, which {self._first} does not have.")
        if len(targets) < len(layout.targets) and not self.trained:
            raise ValueError(f"There is no column {listed(layout.targets)} to give the labels.")
        found = {"time": time, "recording": recording, "group": own(layout.group)}
        return replace(layout, channels=channels, targets=targets, **found)  # type: ignore[arg-type]

    @property
    def _first(self) -> str:
        return "the model" if self.trained else "the first file"

    def set_pace(self, clock: Clock, stamps: pl.Series, first: float, recording: str) -> None:
        if self.step is None and not self.trained:
            unit, sure = seconds_in(stamps, first, clock.step)
            if unit and not self.rate:
                self.rate = round_rate(1 / (unit * clock.step))
                if not sure:
                    notice(
                        f"Took {stamps.name!r} to be in {'milli' if unit < 1 else ''}seconds, "
                        f"which gives {self.rate:g} Hz; `rate` changes that."
                    )
        self._check_pace(clock, recording, f" in {recording!r}")

    def _check_pace(self, clock: Clock, recording: str, where: str) -> None:
        if self.step is None:
            self.step = 1 / self.rate if self.trained and self.rate else clock.step
            self.pace_from = recording
        if not clock.agrees(self.step):
            ratio = self.step / clock.step
            ratio /= 1000 ** round(np.log(ratio) / np.log(1000))
            other = "the model was trained" if self.trained else f"{self.pace_from} is"
            found, wanted = (f"at {round_rate(x * (self.rate or 1)):g} Hz" for x in (ratio, 1))
            if not self.rate:
                found, wanted = f"every {clock.step:.4g}", f"on samples every {self.step:.4g}"
            place = where if self.layout and self.layout.recording else ""
            raise ValueError(
                f"The samples{place} come {found}, but {other} {wanted}. Resample to one rate."
            )

    def label_codes(self, cells: pl.Series) -> Array:
        """Each cell's index in `labels`, which grows as new ones appear."""
        texts = cells.cast(pl.String).fill_null("")
        codes = {}
        for text in texts.unique(maintain_order=True):
            key = folded(text, match_case=bool(self.roles.match_case))
            if not text or text.lower() in _NO_LABELS or text in (self.reading.missing or ()):
                codes[text] = NO_LABEL
                continue
            codes[text] = self.labels.setdefault(key, (len(self.labels), standard(text)))[0]
            if len(self.labels) > MAX_CLASSES:
                raise ValueError(
                    f"{cells.name!r} has more than {MAX_CLASSES:,} classes, which is the limit. "
                    "If it is a quantity, pass `task='regression'`."
                )
        return texts.replace_strict(codes, return_dtype=pl.Int16).to_numpy()

    def tell(self) -> None:
        """Say what was mended or left out."""
        counts = self.counts
        if counts["empty"]:
            notice(f"Left out {counted(counts['empty'], 'file')} with no samples.")
        if counts["breaks"]:
            notice(
                f"The timestamps have {counted(counts['breaks'], 'break')}; no window spans one."
            )
        if counts["filled"]:
            notice(f"Filled gaps in {counted(counts['filled'], 'sample')} with the value before.")
        if counts["lost"]:
            notice(
                f"Left out {counted(counts['lost'], 'sample')} where a channel has a gap of more "
                f"than {LONGEST_GAP}."
            )


class _Splitter:
    """Parts one file's batches at each new recording, break in time and long gap."""

    def __init__(
        self, reader: Reader, layout: LogLayout, numbers: Numbers, file: RecordingFile, alone: bool
    ) -> None:
        self.reader, self.layout, self.numbers, self.file = reader, layout, numbers, file
        self.alone, self.keys = alone, [x for x in (layout.recording, layout.group) if x]
        self.key: tuple[Any, ...] | None = None
        self.clock: Clock | None = None
        self.last_time: float | None = None
        self.seen, self.open = 0, False  # the recording's samples so far; whether a run may go on

    def runs(self, frame: pl.DataFrame) -> Iterator[SampleRun]:
        layout = self.layout
        samples = np.empty((len(layout.channels), len(frame)), np.float32)
        for row, name in zip(samples, layout.channels, strict=True):
            row[:] = self.numbers.read(frame, name).to_numpy()
        targets = self._targets(frame)
        times = read_times(frame, layout.time, self.numbers) if layout.time else None
        starts, keys = [0], [()]
        if self.keys:
            cells = frame.select(pl.col(self.keys).cast(pl.String).fill_null(""))
            changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
            starts = cells.select(changes).to_series().arg_true().to_list()
            keys = cells[starts].rows()
        for key, (start, stop) in zip(keys, pairwise([*starts, len(frame)]), strict=True):
            if key != self.key:
                self.key, self.clock, self.last_time, self.seen, self.open = (
                    key,
                    None,
                    None,
                    0,
                    False,
                )
            stamps = frame[layout.time][start:stop] if layout.time else None
            breaks = np.zeros(stop - start, bool)
            if times is not None and stamps is not None:
                breaks = self._breaks(times[start:stop], stamps)
            yield from self._parted(samples[:, start:stop], targets[:, start:stop], stamps, breaks)

    @property
    def _name(self) -> str:
        own = "/".join(reversed(self.key or ())) if self.layout.recording else ""
        if self.layout.group and not own:
            own = (self.key or ("",))[0]
        return own if own and self.alone else ": ".join(filter(None, (self.file.name, own)))

    def _targets(self, frame: pl.DataFrame) -> Array:
        layout = self.layout
        if layout.task is None or not self.reader.reads_labels:
            return np.empty((0, len(frame)))
        if not layout.targets:
            return np.broadcast_to(self._named_target(), (1, len(frame)))
        if layout.task == "regression":
            return np.array([self.numbers.read(frame, name).to_numpy() for name in layout.targets])
        return self.reader.label_codes(frame[layout.targets[0]])[None]

    def _named_target(self) -> Array:
        label = pl.Series("label", [self.file.label])
        if self.layout.task == "classification":
            return self.reader.label_codes(label)
        value, stray = self.numbers.attempt(label)
        if stray.any() and not self.reader.trained:
            raise ValueError(f"Its label, {self.file.label!r}, is no number; pass `target`.")
        return value.to_numpy()

    def _breaks(self, times: Array, stamps: pl.Series) -> Array:
        """Marks each sample that comes after a break."""
        if self.clock is None and (clock := clock_of(times)):
            self.clock = clock
            self.reader.set_pace(clock, stamps, float(times[0]), self._name)
        steps = np.diff(times, prepend=times[0] if self.last_time is None else self.last_time)
        self.last_time = float(times[-1])
        longest = self.clock.longest if self.clock else np.inf
        breaks = (steps > longest) | (steps < -longest / 2)
        self.reader.counts["breaks"] += int(breaks.sum())
        return np.asarray(breaks)

    def _parted(
        self, samples: Array, targets: Array, stamps: pl.Series | None, breaks: Array
    ) -> Iterator[SampleRun]:
        gaps = np.isnan(samples)
        lost = _in_long_gaps(gaps) if gaps.any() else np.zeros(len(breaks), bool)
        self.reader.counts.update(lost=int(lost.sum()), filled=int((gaps.any(0) & ~lost).sum()))
        edges = np.flatnonzero(breaks[1:] | (lost[1:] != lost[:-1])) + 1
        group = self.key[-1] if self.key and self.layout.group else None
        for start, stop in pairwise([0, *edges.tolist(), len(lost)]):
            if not lost[start]:
                own = slice(start, stop)
                continues = self.open and not start and not breaks[0]
                times = None if stamps is None else stamps[own]
                place = (self._name, group, self.seen + start)
                yield SampleRun(*place, samples[:, own], targets[:, own], times, continues)
        self.seen, self.open = self.seen + len(lost), not lost[-1]


def _in_long_gaps(gaps: Array) -> Array:
    """Marks the samples at which some channel is in a gap too long to fill."""
    lost = np.zeros(gaps.shape[1], bool)
    for channel in gaps:
        edges = np.flatnonzero(np.diff(channel, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges[np.diff(edges)[:, 0] > LONGEST_GAP]:
            lost[start:stop] = True
    return lost
