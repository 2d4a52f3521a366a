"""A log's timestamps: their step, their unit, and where they break."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pellucid.errors import setting
from pellucid.tables.numbers import Numbers
from pellucid.tables.table import short

RATE_TOLERANCE = 0.02  # as a share; a sensor's own clock is seldom better
_BREAK = 2.5  # times the usual longest step
_NAME = re.compile(
    r"(?i)^(?:(?:elapsed|rel|relative|unix|epoch|device|host|sample|log)[\W_]*)?"
    r"(t|ts|time[\W_]*(?:stamps?)?|date[\W_]*time|date|epoch|unix|utc|elapsed|millis|micros|ms"
    r"|secs?|seconds)(?:[\W_]+(?:s|secs?|seconds|[muµμn]s|[a-z]+seconds|elapsed|utc)\W*)?$"
)
_UNITS = {
    1e-3: r"ms|millis\w*",
    1e-6: r"[uµμ]s|micros\w*",
    1e-9: r"ns|nanos\w*",
    1.0: r"s|secs?|seconds",
}


class Clock(NamedTuple):
    """The pace of some timestamps, in their own unit."""

    step: float  # the mean, from one sample to the next
    longest: float  # a longer step is a break
    doubt: float  # the share by which `step` may be off

    def agrees(self, step: float) -> bool:
        """Whether that is the same step, be it written in seconds or in a thousandth of them."""
        thousands = np.log(self.step / step) / np.log(1000)
        return bool(abs(thousands - round(thousands)) * np.log(1000) <= RATE_TOLERANCE + self.doubt)


def names_time(name: str) -> bool:
    return bool(_NAME.match(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).strip("# ")))


def read_times(frame: pl.DataFrame, name: str, numbers: Numbers) -> NDArray[np.float64]:
    """Numbers as they are, and dates or times of day as seconds. Blanks are interpolated."""
    cells = frame[name]
    if cells.dtype == pl.String and is_moment(cells):
        cells = _moments(cells)
    if cells.dtype == pl.Time:
        times = cells.cast(pl.Int64) / 1e9
    elif cells.dtype == pl.Duration:
        times = cells.dt.total_microseconds() / 1e6
    elif cells.dtype.is_temporal():
        times = cells.dt.epoch("us") / 1e6
    else:
        times = numbers.read(frame, name)
    return times.interpolate().forward_fill().backward_fill().fill_null(0).to_numpy()


def is_moment(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return bool(cells.head(100).str.contains(r"\d:\d\d|\d{4}-\d\d-\d").any())
    return cells.dtype.is_temporal()


def _moments(cells: pl.Series) -> pl.Series:
    cells = cells.str.replace(r"(:\d\d),(\d)", "$1.$2")
    with suppress(pl.exceptions.PolarsError):
        return cells.str.to_datetime(time_zone="UTC")
    with suppress(pl.exceptions.PolarsError):
        return cells.str.to_time()
    raise ValueError(
        f"The timestamps in {cells.name!r}, such as {short(cells.drop_nulls()[0])!r}, cannot all "
        f"be read. Write them as ISO 8601, or pass {setting('ignore', cells.name)} and `rate`."
    )


def clock_of(times: NDArray[Any]) -> Clock | None:
    """It allows for jitter, for bursts, and for stamps too coarse to differ at every sample."""
    steps = np.diff(times)
    if not len(rises := np.sort(steps[steps > 0])):
        return None
    median, usual = rises[(len(rises) - 1) // 2], rises[int(0.95 * (len(rises) - 1))]
    steps = steps[(steps >= -usual) & (steps <= _BREAK * usual)]
    steady = steps[np.abs(steps - median) < 0.1 * median]
    if len(steady) > 0.9 * len(steps) and steps.min() > 0.9 * median and steps.max() > 1.9 * median:
        steps = steady  # the rest are dropped samples
    if (span := float(steps.sum())) <= 0:
        return None
    return Clock(span / len(steps), _BREAK * float(usual), min(2 * np.ptp(steps), usual) / span)


def seconds_in(cells: pl.Series, first: float, step: float) -> tuple[float | None, bool]:
    """The seconds in one unit of these timestamps, if it can be told, and whether that is sure."""
    if is_moment(cells):
        return 1.0, True
    words = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", cells.name)
    for unit, spelling in _UNITS.items():
        if any(re.fullmatch(spelling, word, re.IGNORECASE) for word in words):
            return unit, True
    for unit in _UNITS:
        if 1e9 < first * unit < 2.5e9:  # since 1970
            return unit, True
    if step == 1:  # it may only count the samples
        return None, False
    return (1.0 if step < 1 else 1e-3), False


def round_rate(rate: float) -> float:
    """The roundest figure within a part in 500."""
    rounded = (float(f"{rate:.{digits}g}") for digits in (1, 2, 3, 4))
    return next(near for near in rounded if abs(near - rate) < rate / 500)
