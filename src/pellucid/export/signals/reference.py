"""The integer reference of the features. Integer C matches it bit for bit.

Samples are 16-bit counts, a window has at most 2¹⁶ of them, and the magnitudes of a filter's taps
add up to at most 2⁴. So a series stays within ±2¹⁹, and the comments give each sum's worst case
from that. Every `>>` rounds down, and every division rounds toward zero.
"""

import math
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork, top
from pellucid.network.layers import Array
from pellucid.network.signals.feature import RAW, Feature
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import Windows

GAP = -(2**31)
COEFFICIENT_BITS = 29
_DECIBELS = 10 * math.log10(2) / 2**12  # in one unit of `_log2`
_BLOCK_SAMPLES = 2**20


def counts_of(signals: Signals, samples: Array) -> Array:
    """(..., channels, samples) as 16-bit counts: rounded, and kept within their range."""
    zeros, counts = np.array([[(c.zero, c.count)] for c in signals.channels]).transpose(2, 0, 1)
    return np.asarray(np.rint((samples - zeros) / counts).clip(-(2**15), 2**15 - 1), np.int16)


def whole_limit(signals: Signals, f: Feature) -> int:
    """A series of counts is above this where the float series is above the feature's limit."""
    channel = signals.channels[f.channel]
    zero = channel.zero if f.taps == RAW else 0
    return int(np.clip(math.floor((f.limit - zero) / channel.count), -(2**20), 2**20))


def coefficients(f: Feature) -> Array:
    """4 sin²(ω/2), for the taper and then each bin: what Goertzel's recurrence multiplies by."""
    return np.asarray(4 * np.sin(np.pi * np.array([1, *f.bins]) / f.frame) ** 2)


def whole_coefficients(f: Feature) -> Array:
    return np.asarray(np.rint(coefficients(f) * 2**COEFFICIENT_BITS), np.int64)


def headroom(f: Feature) -> int:
    """The bits to drop from tapered samples of 2²⁷, so that the recurrence stays within 2²⁸."""
    gain = f.frame / 2 / min(math.sin(2 * math.pi * k / f.frame) for k in f.bins)
    return math.ceil(math.log2(gain)) - 1


def meaning(signals: Signals, f: Feature) -> tuple[float, float]:
    """A feature is about the first number plus the second times its measurement."""
    channel, hertz = signals.channels[f.channel], (signals.rate or 1) / max(f.frame, 1)
    match f.measure:
        case "mean" | "minimum" | "maximum":
            return channel.zero if f.taps == RAW else 0, channel.count / 2**8
        case "deviation":
            return 0, channel.count / 2**8
        case "fraction_above" | "crossings" | "correlation":
            return 0, 2**-15
        case "skewness" | "kurtosis":
            return 0, 2**-12
        case "ratio":
            return 20 * math.log10(channel.count / signals.channels[f.other].count), _DECIBELS
        case "power":
            return 20 * math.log10(channel.count), _DECIBELS
        case "relative_power":
            return 0, _DECIBELS
        case "peak_frequency" | "centroid":
            return 0, hertz / 2**12
        case "length":
            return 0, 2**-8


class Scaling(NamedTuple):
    """A network's input is (measurement − origin) · gain / 2^shift, rounded and kept in range."""

    origins: Array
    gains: Array
    shifts: Array
    bits: int

    @classmethod
    def of(cls, signals: Signals, integers: IntegerNetwork) -> Scaling:
        starts, steps = np.array([meaning(signals, f) for f in signals.features]).T
        origins = np.rint((integers.offsets - starts) / steps).clip(-(2**31) + 1, 2**31 - 1)
        factors, width = steps * integers.scales, integers.input_bits
        shifts = (width - np.frexp(factors)[1]).clip(1, 62)
        gains = np.rint(np.ldexp(factors, shifts)).clip(max=2**30)
        return cls(origins.astype(np.int64), gains.astype(np.int64), shifts.astype(np.int64), width)

    def __call__(self, measurements: Array) -> Array:
        scaled = (measurements - self.origins) * self.gains  # 2⁶²
        rounded = ((scaled >> (self.shifts - 1)) + 1) >> 1
        most = top(self.bits)
        return np.where(measurements == GAP, -most - 1, rounded.clip(-most, most))


def measurements(signals: Signals, windows: Windows) -> Array:
    """int64 (windows, features), from windows of samples with no gaps. See `meaning`."""
    out = np.full((len(windows), len(signals.features)), GAP)
    for length in np.unique(windows.lengths).tolist():
        rows = np.flatnonzero(windows.lengths == length)
        for block in np.array_split(rows, -(-len(rows) * length // _BLOCK_SAMPLES)):
            counts = counts_of(signals, np.asarray(windows[block])).astype(np.int64)
            for j, f in enumerate(signals.features):
                if length >= f.shortest:
                    out[block, j] = _measure(signals, f, counts)
    return out


def _measure(signals: Signals, f: Feature, counts: Array) -> Array:
    length = counts.shape[2]
    shifted = (
        counts[:, f.channel, j * f.spacing :][:, : length - f.span] for j in range(len(f.taps))
    )
    y = np.asarray(sum(map(np.multiply, f.taps, shifted, strict=True)))[:, f.stretch(length)]
    y, other = np.abs(y) if f.rectified else y, counts[:, f.other, f.stretch(length)]
    n = y.shape[1]
    match f.measure:
        case "mean":
            found = _mean(y)
        case "minimum" | "maximum":
            found = 256 * (y.min(1) if f.measure == "minimum" else y.max(1))
        case "fraction_above":
            found = ((y > whole_limit(signals, f)).sum(1) << 15) // n
        case "crossings":
            above = y > (_mean(y)[:, None] + 64) >> 8
            found = (np.diff(above).sum(1) << 15) // n
        case "deviation":
            found = _root(_scatter(y, y) // n << 8)
        case "skewness" | "kurtosis":
            found = _shape(y, f.measure == "kurtosis")
        case "correlation":
            both = _root(_scatter(y, y) // n << 8) * _root(_scatter(other, other) // n << 8)
            found = _divided(_divided(_scatter(y, other), n) << 23, both)  # 2⁶¹
        case "ratio":
            found = _level(y) - _level(other)
        case "length":
            found = np.full(len(y), 256 * length)
        case _:
            found = _band(f, y) - (_level(y) if f.measure == "relative_power" else 0)
    return np.asarray(found)


def _divided(a: Array, b: Array | int) -> Array:
    """Toward zero, for b ≥ 0. Dividing by 0 gives 0."""
    return np.asarray(np.sign(a) * (np.abs(a) // np.maximum(b, 1)) * (np.asarray(b) > 0))


def _bits(x: Array) -> Array:
    """The length of each number in binary."""
    return np.asarray(np.searchsorted(1 << np.arange(63), x, "right"))


def _root(x: Array) -> Array:
    """The square root, to 16 bits."""
    dropped = np.maximum(_bits(x) - 31, 0) // 2
    return np.asarray(np.sqrt(x >> 2 * dropped).astype(np.int64) << dropped)


def _log2(x: Array) -> Array:
    """With 12 bits of fraction, for x ≥ 1. Each squaring of the leading 16 bits gives one."""
    found = _bits(x) - 1
    leading = (x >> np.maximum(found - 15, 0)) << np.maximum(15 - found, 0)
    for _ in range(12):
        leading = leading * leading >> 15
        carry = leading >> 16
        found, leading = 2 * found + carry, leading >> carry
    return np.asarray(found)


def _mean(y: Array) -> Array:
    """With 8 bits of fraction."""
    return _divided(256 * y.sum(1), y.shape[1])


def _scatter(y: Array, z: Array) -> Array:
    """256 Σ (y − its mean)(z − its mean): at most 2⁶², and so is each step."""
    n, sum_y, sum_z = y.shape[1], y.sum(1), z.sum(1)
    whole_y, whole_z = _divided(sum_y, n), _divided(sum_z, n)
    rest_y, rest_z = sum_y - n * whole_y, sum_z - n * whole_z
    centred = (y * z).sum(1) - whole_y * sum_z - rest_y * whole_z
    return np.asarray(256 * centred - _divided(256 * rest_y * rest_z, n))


def _level(y: Array) -> Array:
    """The logarithm of the variance, with its floor."""
    return _log2(_scatter(y, y) // y.shape[1] + 16) - (8 << 12)


def _shape(y: Array, fourth: bool) -> Array:
    """Skewness or kurtosis, from samples scaled so that their squares add up to under 2²⁹."""
    n, scatter = y.shape[1], (_scatter(y, y) // y.shape[1] + 1) * y.shape[1]
    dropped = np.maximum(_bits(scatter) - 19, 0)[:, None] // 2
    d = (256 * y - _mean(y)[:, None] + (1 << dropped >> 1)) >> dropped
    squares = (d * d).sum(1)
    if fourth:
        return _divided(_divided((d**4).sum(1), squares) * n << 12, squares)  # 2⁵⁸
    return _divided(_divided((d**3).sum(1) << 12, squares) << 8, _root((squares << 16) // n))


def _band(f: Feature, y: Array) -> Array:
    """Goertzel's recurrence in Reinsch's form. The same recurrence makes the Hann taper."""
    bits, drop = _bits(np.abs(y - y[:, :1]).max(1)) + 1, headroom(f)
    frames = np.lib.stride_tricks.sliding_window_view(y, f.frame, 1)[:, :: f.frame // 2]
    frames = (frames - frames[:, :, :1]) << (30 - bits)[:, None, None]  # 2³⁰
    curve, *each = whole_coefficients(f).tolist()
    taper, slope = 0, -(curve >> 2)
    state = change = fine = np.zeros((*frames.shape[:2], len(each)), np.int64)
    for t in range(f.frame):
        fine = fine + (frames[:, :, t, None] >> drop + 3) * taper - state * each  # 2⁵⁹
        change = fine >> COEFFICIENT_BITS
        state = state + change
        slope += curve * (2**28 - taper) >> COEFFICIENT_BITS
        taper += slope
    squares = change * change + (state * each >> COEFFICIENT_BITS) * (state - change)  # 2⁵⁹
    doublings = f.frame.bit_length() - 1
    coarse = max(2 * (doublings - drop) + 6, 0)  # leaves each frame's power within 2⁴⁶
    powers = (np.maximum(squares, 0) >> coarse).sum(1) // frames.shape[1]
    # One unit of these powers is 2^−scale squared counts.
    scale = 2 * (27 - bits - drop + doublings) - 3 - coarse
    powers += 1 << np.maximum(scale - doublings, 0)[:, None]
    if f.measure == "peak_frequency":
        return np.asarray((f.low + powers.argmax(1)) << 12)
    total, moment = powers.sum(1), powers @ np.array(f.bins)
    if f.measure == "centroid":
        return np.asarray((moment // total << 12) + (moment % total << 12) // total)
    return np.asarray(_log2(total) - (scale << 12))
