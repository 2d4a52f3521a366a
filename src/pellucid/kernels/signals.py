"""Features of windows. docs/signals.md defines them. Vector lanes run along time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.vector import (
    Floats,
    Vector,
    aligned,
    fma,
    load_at,
    maximum,
    splat,
    store_at,
    total,
    where,
)

LANES = 16
VARIANCE_FLOOR = 1 / 16  # in squared counts; it keeps the decibels of a level stretch finite
CROSSING_LEVEL = 1 / 4  # counts above the mean, where a sensor's own steps seldom land

# The measures, in the order of `network.signals.feature.Measure`.
MEAN, MINIMUM, MAXIMUM, FRACTION_ABOVE, DEVIATION, SKEWNESS, KURTOSIS, CROSSINGS = range(8)
CORRELATION, RATIO, POWER, RELATIVE_POWER, PEAK_FREQUENCY, CENTROID, LENGTH = range(8, 15)

# A step of a program is one feature. Equal neighbours share their series, stretch and spectrum.
STEP = np.dtype(
    [
        *((name, np.int32) for name in ("column", "measure", "channel", "other", "shortest")),
        *((name, np.int32) for name in ("first_tap", "n_taps", "spacing", "rectified")),
        *((name, np.int32) for name in ("part", "parts", "frame", "low", "high", "waves")),
        *((name, np.bool_) for name in ("new_series", "new_stretch", "new_spectrum")),
        ("limit", np.float32),
    ],
    align=True,
)


class FeatureProgram(NamedTuple):
    steps: NDArray[np.void]
    taps: Floats
    waves: Floats  # for each bin, a tapered cosine and then a sine, each at least LANES long
    counts: Floats  # the size of one count, for each channel
    rate: float


def run(
    program: FeatureProgram, samples: NDArray[Any], places: NDArray[np.int64], out: Floats
) -> int | None:
    """Fill `out` (windows, features). Gives the first window that holds an infinity, if any does.

    `samples` is (blocks, channels, time), and a row of `places` is a block, a start and a length.
    """
    n_channels = samples.shape[1]
    room = (int(places[:, 2].max(initial=0)) // LANES + 3) * LANES
    scratch = aligned(n_channels + 3, room)
    spectrum = np.empty(int(program.steps["high"].max(initial=0)) + 1, np.float32)
    dead, lanes = np.empty(n_channels, np.bool_), np.arange(2 * LANES, dtype=np.float32)
    infinite = _run(*program, samples, places, scratch, spectrum, dead, lanes, out)
    return None if infinite < 0 else infinite


@inline
def _at(x: Floats, offset: int) -> Vector:
    return load_at(x, offset, LANES)


@inline
def _finite(x: Floats, start: int, n: int, lane: Vector) -> bool:
    zeros = splat(0.0, LANES)
    for t in range(0, n, LANES):
        zeros = zeros + where(lane < n - t, _at(x, start + t) * 0.0, 0.0)
    return bool(total(zeros) == 0)


@inline
def _hold(x: Floats, channel: int, n: int) -> float:
    """Put the sample before in each gap. Gives NaN if all are gaps, or any infinity it finds."""
    last = np.float32(np.nan)
    for t in range(n - 1, -1, -1):
        if math.isinf(x[channel, t]):
            return math.inf
        if not math.isnan(x[channel, t]):
            last = x[channel, t]
    for t in range(n):
        if not math.isnan(x[channel, t]):
            last = x[channel, t]
        x[channel, t] = last
    return float(last)


@inline
def _filter(x: Floats, source: int, into: int, n: int, step: Any, taps: Floats) -> None:
    for t in range(0, n, LANES):
        value = splat(0.0, LANES)
        for j in range(step.n_taps):
            value = fma(_at(x, source + t + j * step.spacing), taps[step.first_tap + j], value)
        store_at(x, into + t, abs(value) if step.rectified else value)


@inline
def _centre(x: Floats, source: int, into: int, n: int, lane: Vector) -> tuple[Any, Any]:
    """Copy a stretch less its mean, with zeros after it. Gives the mean and the variance."""
    first = total(where(lane < 1, _at(x, source), 0.0))  # so that a level stretch gives exact zeros
    sums = splat(0.0, LANES)
    for t in range(0, n, LANES):
        sums = sums + where(lane < n - t, _at(x, source + t) - first, 0.0)
    rest = total(sums) / np.float32(n)
    squares = splat(0.0, LANES)
    for t in range(0, n, LANES):
        centred = where(lane < n - t, _at(x, source + t) - first - rest, 0.0)
        store_at(x, into + t, centred)
        squares = fma(centred, centred, squares)
    return first + rest, total(squares) / np.float32(n)


@inline
def _highest(x: Floats, start: int, n: int, sign: float, lane: Vector, spare: Floats) -> Any:
    best = splat(-math.inf, LANES)
    for t in range(0, n, LANES):
        best = maximum(best, where(lane < n - t, _at(x, start + t) * sign, -math.inf))
    store_at(spare, LANES, best)
    highest = spare[LANES]
    for i in range(LANES + 1, 2 * LANES):
        highest = max(highest, spare[i])
    return highest * np.float32(sign)


@inline
def _fraction_above(x: Floats, start: int, n: int, limit: float, lane: Vector) -> Any:
    above = splat(0.0, LANES)
    for t in range(0, n, LANES):
        value = where(lane < n - t, _at(x, start + t), limit)
        above = where(value > limit, above + 1.0, above)
    return total(above) / np.float32(n)


@inline
def _shape(x: Floats, centred: int, n: int, variance: float, fourth: bool) -> Any:
    """Skewness, or kurtosis."""
    scale = 1 / math.sqrt(variance) if variance > 0 else 0.0
    sums = splat(0.0, LANES)
    for t in range(0, n, LANES):
        z = _at(x, centred + t) * scale
        sums = fma(z * z, z * z if fourth else z, sums)
    return total(sums) / np.float32(n)


@inline
def _crossings(x: Floats, centred: int, n: int, level: float, lane: Vector) -> Any:
    ones, changes = splat(1.0, LANES), splat(0.0, LANES)
    for t in range(0, n - 1, LANES):
        now = where(_at(x, centred + t) > level, ones, 0.0)
        after = where(_at(x, centred + t + 1) > level, ones, 0.0)
        changes = changes + where(lane < n - 1 - t, abs(after - now), 0.0)
    return total(changes) / np.float32(n)


@inline
def _covariance(x: Floats, first: int, second: int, n: int) -> Any:
    sums = splat(0.0, LANES)
    for t in range(0, n, LANES):
        sums = fma(_at(x, first + t), _at(x, second + t), sums)
    return total(sums) / np.float32(n)


@inline
def _power(x: Floats, centred: int, n: int, frame: int, waves: Floats, cosine: int) -> Any:
    """One bin's mean power, over frames that overlap by half."""
    sine, power, n_frames = cosine + max(frame, LANES), np.float32(0), 2 * n // frame - 1
    for i in range(n_frames):
        start = centred + i * (frame // 2)
        real, imaginary = splat(0.0, LANES), splat(0.0, LANES)
        for t in range(0, frame, LANES):
            value = _at(x, start + t)
            real = fma(value, _at(waves, cosine + t), real)
            imaginary = fma(value, _at(waves, sine + t), imaginary)
        a, b = total(real), total(imaginary)
        power += a * a + b * b
    return power / np.float32(n_frames)


@inline
def _of_band(step: Any, spectrum: Floats, count: float, variance: float, rate: float) -> float:
    floor = np.float64(count) ** 2 / step.frame
    power, moment, peak = 0.0, 0.0, step.low
    for k in range(step.low, step.high + 1):
        power += spectrum[k] + floor
        moment += k * (spectrum[k] + floor)
        if spectrum[k] > spectrum[peak]:
            peak = k
    if step.measure == POWER:
        return _decibels(power)
    if step.measure == RELATIVE_POWER:
        return _decibels(power / _floored(variance, count))
    return float((peak if step.measure == PEAK_FREQUENCY else moment / power) * rate / step.frame)


@inline
def _floored(variance: float, count: float) -> float:
    return float(variance + VARIANCE_FLOOR * np.float64(count) ** 2)


@inline
def _decibels(power: float) -> float:
    return 10 / math.log(10) * math.log(power)


@kernel
def _run(
    steps: Any,
    taps: Floats,
    waves: Floats,
    counts: Floats,
    rate: float,
    samples: Any,
    places: Any,
    x: Floats,
    spectrum: Floats,
    dead: Any,
    lanes: Floats,
    out: Floats,
) -> int:
    """The rows of `x` hold each channel, a filtered series, and two centred stretches."""
    n_channels, room = len(counts), x.shape[1]
    filtered, centred, partner = n_channels * room, (n_channels + 1) * room, (n_channels + 2) * room
    lane = _at(lanes, 0)
    series, start, n, is_centred = 0, 0, 0, False
    mean: Any = np.float32(0)
    variance: Any = np.float32(0)
    for w in range(len(places)):
        length = places[w, 2]
        for c in range(n_channels):
            source, copy = samples[places[w, 0], c, places[w, 1] :], x[c]
            for t in range(length):
                copy[t] = source[t]
            dead[c] = False
            if not _finite(x, c * room, length, lane):
                held = _hold(x, c, length)
                if math.isinf(held):
                    return w
                dead[c] = math.isnan(held)

        for step in steps:
            measure, left = step.measure, length - (step.n_taps - 1) * step.spacing
            if step.new_series:
                series = step.channel * room
                if step.n_taps > 1:
                    _filter(x, series, filtered, left, step, taps)
                    series = filtered
            if step.new_stretch:
                start = step.part * left // step.parts
                n = (step.part + 1) * left // step.parts - start
                is_centred = False
            if step.new_spectrum:
                for k in range(min(step.frame // 2, len(spectrum))):
                    spectrum[k] = -1
            if length < step.shortest or dead[step.channel] or dead[step.other]:
                out[w, step.column] = np.nan
                continue
            if not is_centred and (measure == MEAN or measure >= DEVIATION):
                mean, variance = _centre(x, series + start, centred, n, lane)
                is_centred = True

            count = counts[step.channel]
            if measure == MEAN:
                value = mean
            elif measure in (MINIMUM, MAXIMUM):
                sign = 1.0 if measure == MAXIMUM else -1.0
                value = _highest(x, series + start, n, sign, lane, lanes)
            elif measure == FRACTION_ABOVE:
                value = _fraction_above(x, series + start, n, step.limit, lane)
            elif measure == DEVIATION:
                value = math.sqrt(variance)
            elif measure in (SKEWNESS, KURTOSIS):
                value = _shape(x, centred, n, variance, measure == KURTOSIS)
            elif measure == CROSSINGS:
                value = _crossings(x, centred, n, CROSSING_LEVEL * count, lane)
            elif measure == CORRELATION:
                _, others = _centre(x, step.other * room + start, partner, n, lane)
                both = math.sqrt(np.float64(variance) * others)
                value = _covariance(x, centred, partner, n) / both if both > 0 else 0.0
            elif measure == RATIO:
                _, others = _centre(x, step.other * room + start, partner, n, lane)
                value = _decibels(_floored(variance, count) / _floored(others, counts[step.other]))
            elif measure == LENGTH:
                value = length
            else:
                for k in range(step.low, step.high + 1):
                    if spectrum[k] < 0:
                        cosine = step.waves + 2 * (k - step.low) * max(step.frame, LANES)
                        spectrum[k] = _power(x, centred, n, step.frame, waves, cosine)
                value = _of_band(step, spectrum, count, variance, rate)
            out[w, step.column] = value
    return -1
