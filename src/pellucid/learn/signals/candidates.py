"""The features on offer, and what each costs a chip."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from pellucid.network.layers import Array
from pellucid.network.signals.feature import (
    CHANGE,
    CURVATURE,
    FRAMES,
    LOWEST_BIN,
    RAW,
    Feature,
    Measure,
)
from pellucid.network.signals.windows import Windows

_MOST_PARTS = 32
_MOST_BAND_PARTS = 8
_MOST_BINS = 64  # a band any narrower, for its frequency, would lose a tone that drifts
_LEAST_ENVELOPE = 128  # samples in a frame of an envelope spectrum
_PATTERN_TAPS = 9
_PATTERNS = 48  # for each spacing, shared among the channels
_NEIGHBOURS = 8  # the channels after it that a channel is paired with
_LIMIT_SAMPLES = 4096  # that place a limit

# Integer C on a Cortex-M4: each measure's passes over its stretch, and the instructions after them.
_WORK = {
    "mean": (1, 100),
    "deviation": (1, 600),
    "skewness": (3.5, 1000),
    "kurtosis": (3.5, 1000),
    "crossings": (2.3, 150),
    "correlation": (3.5, 1700),
    "ratio": (2, 1100),
    "power": (1.3, 500),
    "relative_power": (2.3, 1000),
    "peak_frequency": (1.3, 300),
    "centroid": (1.3, 500),
    "length": (0, 50),
}
_OTHER_WORK = (1, 70)
_PASS, _TAP, _BIN, _FRAME = 6, 2, 19, 70  # for each sample, tap, sample of a bin, and frame


def instructions(feature: Feature, length: int) -> float:
    """Roughly what a Cortex-M4 spends on a feature, in a window of this length."""
    samples = (length - feature.span) / feature.parts
    passes, finish = _WORK.get(feature.measure, _OTHER_WORK)
    taps = _TAP * (len(feature.taps) - 1 + feature.rectified)
    frames = len(feature.bins) * (2 * samples // feature.frame - 1) if feature.frame else 0
    return (
        finish
        + samples * passes * (_PASS + taps)
        + frames * (_FRAME + feature.frame * (_BIN + taps))
    )


def candidates(
    windows: Windows, length: int, patterns: bool, rng: np.random.Generator
) -> list[Feature]:
    """Features that fit in `length` samples."""
    aligned = windows.whole or windows.hop is None  # else a moment in a window means nothing
    n_channels = windows.n_channels
    offered = [Feature("length")] if windows.whole else []
    for channel in range(n_channels):
        examples = _examples(windows, channel, length, rng)
        offered += _statistics(channel, length, examples, rng)
        if patterns:
            offered += _patterns(channel, length, examples, -(-_PATTERNS // n_channels), rng)
        offered += _over_parts(channel, length) if aligned else [Feature("mean", channel, CHANGE)]
        offered += _bands(channel, length, _MOST_BAND_PARTS if aligned else 1)
    for first, second in combinations(range(n_channels), 2):
        if second - first <= _NEIGHBOURS:
            offered += [Feature("correlation", first, other=second)]
            offered += [Feature("ratio", first, other=second)]
    return [feature for feature in offered if feature.shortest <= length]


def _examples(windows: Windows, channel: int, length: int, rng: np.random.Generator) -> Array:
    """The first `length` samples of some windows: (windows, length)."""
    long = np.flatnonzero(windows.lengths >= length)
    picks = rng.choice(long, max(16, _LIMIT_SAMPLES // length))
    return np.asarray(np.nan_to_num([windows[i][channel, :length] for i in picks]))


def _doublings(first: int, most: float) -> list[int]:
    return [first << power for power in range(int(most // first).bit_length())]


def _fractions(feature: Feature, examples: Array, quantiles: Array) -> Iterator[Feature]:
    """The feature as a fraction of time above each of these quantiles of its series."""
    n = examples.shape[1] - feature.span
    stride = max(1, len(examples) * n // _LIMIT_SAMPLES) | 1
    shifted = (examples[:, j * feature.spacing :][:, :n:stride] for j in range(len(feature.taps)))
    series = np.sort(sum(map(np.multiply, feature.taps, shifted, strict=True)), axis=None)
    spread = float(series[-1 - len(series) // 10] - series[len(series) // 10])
    if spread > 0:
        digits = 1 - int(np.floor(np.log10(spread)))
        for value in series[(quantiles * len(series)).astype(int)].tolist():
            # It ends in 5, so that a sensor's own steps seldom land on it.
            limit = round(round(value, digits) + 0.5 * 10.0**-digits, digits + 1)
            yield replace(feature, measure="fraction_above", limit=limit)


def _statistics(
    channel: int, length: int, examples: Array, rng: np.random.Generator
) -> Iterator[Feature]:
    raw = Feature("mean", channel)
    yield raw
    yield from _fractions(raw, examples, np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95]))
    measures: list[Measure] = ["deviation", "minimum", "maximum", "skewness", "kurtosis"]
    measures += ["crossings"]
    yield from (Feature(measure, channel) for measure in measures)
    for taps in (CHANGE, CURVATURE):
        for spacing in _doublings(1, length / 2 / (len(taps) - 1)):
            yield from (Feature(measure, channel, taps, spacing) for measure in measures)
            yield Feature("mean", channel, taps, spacing, rectified=True)
            series = Feature("mean", channel, taps, spacing)
            yield from _fractions(series, examples, np.array([0.1, 0.3, 0.5, 0.7, 0.9]))


def _patterns(
    channel: int, length: int, examples: Array, count: int, rng: np.random.Generator
) -> Iterator[Feature]:
    """The kernels of MiniRocket (Dempster, Schmidt and Webb, 2021): three taps of 2, six of −1."""
    shapes = list(combinations(range(_PATTERN_TAPS), 3))
    for spacing in _doublings(1, 0.9 * length / (_PATTERN_TAPS - 1)):
        for pick in rng.choice(len(shapes), count, replace=False):
            taps = tuple(2 if j in shapes[pick] else -1 for j in range(_PATTERN_TAPS))
            yield (peak := Feature("maximum", channel, taps, spacing))
            yield from _fractions(peak, examples, rng.uniform([0.05, 0.5], [0.5, 0.95]))


def _over_parts(channel: int, length: int) -> Iterator[Feature]:
    for parts in _doublings(2, min(_MOST_PARTS, length / 2)):
        for part in range(parts):
            for taps in (RAW, CHANGE):
                mean = Feature("mean", channel, taps, part=part, parts=parts)
                yield mean
                if length >= 4 * parts:
                    yield replace(mean, measure="deviation")
                    yield replace(mean, measure="minimum")
                    yield replace(mean, measure="maximum")


def _bands(channel: int, length: int, most_parts: int) -> Iterator[Feature]:
    for frame in (frame for frame in FRAMES if frame <= length):
        bins = range(LOWEST_BIN, min(frame // 2, _MOST_BINS))
        for parts in _doublings(1, max(1, min(most_parts, length / frame / 2))):
            if parts > 1 and frame > 32:
                break
            for part in range(parts):
                for k in bins:
                    power = Feature(
                        "power", channel, RAW, 1, False, part, parts, 0.0, 0, frame, k, k
                    )
                    yield power
                    yield replace(power, measure="relative_power")
        if frame >= _LEAST_ENVELOPE:
            for k in bins:
                yield Feature(
                    "relative_power", channel, CHANGE, 1, True, frame=frame, low=k, high=k
                )
        for low in sorted({*_doublings(2, bins[-1] / 2), *_doublings(3, bins[-1] / 2)}):
            for high in sorted({2 * low, min(3 * low, bins[-1])}):
                yield Feature("peak_frequency", channel, frame=frame, low=low, high=high)
                yield Feature("centroid", channel, frame=frame, low=low, high=high)
