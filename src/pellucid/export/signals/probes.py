"""Made-up windows that try an export, and how far rounding may move their features."""

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import MAX_WINDOW, MIN_WINDOW, Windows, as_windows

_WINDOWS = 48
_ROUNDING = 2e-4  # as a share of a feature's natural size, in a window of `_SAMPLES`
_SAMPLES = 1000
_DECIBELS = 0.02


def made_up_windows(signals: Signals, extremes: bool) -> Windows:
    """Tones, knocks and drift in noise, and a level window. `extremes` adds full-scale ones."""
    rng, n_channels = np.random.default_rng(0), len(signals.channels)
    means, deviations, zeros, counts = np.array(
        [[(c.mean, c.deviation, c.zero, c.count)] for c in signals.channels]
    ).transpose(2, 0, 1)
    lengths = np.full(_WINDOWS, signals.window)
    if signals.whole:
        lengths[1:] = (lengths[1:] * rng.uniform(0, 1.5, _WINDOWS - 1)).clip(MIN_WINDOW, MAX_WINDOW)
    windows = [means + np.zeros(signals.window)]
    for n in lengths.tolist():
        cycles = 0.5 * rng.random((n_channels, 1)) ** 2 * np.arange(n) + rng.random()
        noise, knocks = rng.normal(size=(n_channels, n)), 5 * (rng.random((n_channels, n)) < 0.02)
        parts = [np.sin(2 * np.pi * cycles), noise, knocks, noise.cumsum(1) / np.sqrt(n)]
        mixed = np.tensordot(rng.uniform([0, 0.05, 0, 0], 1), parts, 1)
        windows.append(means + deviations * mixed * 2 ** rng.uniform(-3, 1))
    if extremes:
        t = np.arange(signals.window)
        tones = {(k + 0.1) / f.frame for f in signals.features for k in (f.low, f.high) if f.frame}
        highs = [t < 0, t == 0, t == 1, t % 2 == 0, rng.random((n_channels, len(t))) < 0.5]
        highs += [cycles * t % 1 < 0.5 for cycles in sorted(tones)]
        windows += [zeros + counts * np.where(high, 2**15 - 1, -(2**15)) for high in highs]
    return as_windows([window.astype(np.float32) for window in windows])


def without_gaps(windows: Windows) -> Windows:
    """Each gap takes the sample before it, as in Python. Windows with a dead channel go."""
    if not np.isnan(windows.samples).any():
        return windows
    kept = []
    for window in windows:
        if (present := ~np.isnan(window)).any(1).all():
            places = np.where(present, np.arange(window.shape[1]), present.argmax(1)[:, None])
            kept.append(np.take_along_axis(window, np.maximum.accumulate(places, 1), 1))
    return as_windows(kept) if kept else windows[:0]


def self_test_window(signals: Signals) -> tuple[Array, Array, Array]:
    """Each channel's least count and its step, and the counts (channels, samples) that C makes."""
    channels = signals.channels
    steps = np.array([c.deviation / c.count / 64 for c in channels]).clip(1, 64).astype(np.int64)
    middles = np.array([(c.mean - c.zero) / c.count for c in channels])
    starts = np.rint(middles.clip(-(2**14), 2**14)).astype(np.int64) - 128 * steps
    noise, draws = 0, []
    for _ in range(signals.window * len(channels)):
        noise = (noise * 1664525 + 1013904223) % 2**32
        draws.append(noise >> 24)
    return starts, steps, (starts + steps * np.reshape(draws, (-1, len(channels)))).T


def margins(signals: Signals, windows: Windows, values: Array) -> Array:
    """(windows, features): what float32 rounding may do to each, if it flips no comparison."""
    spreads, sizes = np.array([(x.std(1, float), np.abs(x).max(1)) for x in windows]).swapaxes(0, 1)
    share = _ROUNDING * np.sqrt(np.maximum(windows.lengths / _SAMPLES, 1))
    blur = 2.0**-21 * sizes / np.maximum(spreads, 1e-30) * (spreads > 0)  # from a large offset
    found = np.empty(values.shape)
    for j, f in enumerate(signals.features):
        own = share + f.parts * blur[:, list(f.channels)].max(1)
        if f.measure in ("mean", "minimum", "maximum", "deviation"):
            found[:, j] = f.gain * own * spreads[:, f.channel]
        elif f.measure in ("power", "relative_power", "ratio"):
            found[:, j] = _DECIBELS * own / _ROUNDING
        elif f.measure in ("skewness", "kurtosis", "correlation"):
            found[:, j] = 5 * own * (1 + np.abs(values[:, j]))
        elif f.measure == "centroid":
            found[:, j] = 5 * own * values[:, j]
        else:
            found[:, j] = 0
    return np.asarray(found + 2.0**-22 * np.abs(values))
