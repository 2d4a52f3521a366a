"""Made-up recordings, and the features' definitions in plain NumPy and SciPy."""

import numpy as np
from scipy import signal, stats

from pellucid.network.signals.feature import CHANGE, CURVATURE, Feature

EVERY_MEASURE = (
    Feature("mean", 1),
    Feature("mean", 0, CHANGE, 3, rectified=True, part=1, parts=3),
    Feature("minimum", 1, part=2, parts=3),
    Feature("maximum", 0, CURVATURE, 2),
    Feature("fraction_above", 0, (-1, 2, -1, -1, 2, -1, -1, -1, 2), 4, limit=20.5),
    Feature("fraction_above", 1, limit=310.5),
    Feature("deviation", 1),
    Feature("deviation", 0, CHANGE, part=0, parts=2),
    Feature("skewness", 0),
    Feature("kurtosis", 1, CHANGE),
    Feature("crossings", 1),
    Feature("correlation", 0, other=1),
    Feature("ratio", 1, other=0, part=1, parts=2),
    Feature("power", 0, frame=8, low=3, high=3),
    Feature("power", 1, frame=64, low=2, high=4),
    Feature("power", 0, CHANGE, rectified=True, frame=32, low=5, high=5),
    Feature("relative_power", 1, frame=16, low=2, high=2, part=1, parts=2),
    Feature("peak_frequency", 0, frame=64, low=2, high=12),
    Feature("centroid", 0, frame=64, low=3, high=31),
    Feature("length"),
)


def defined(feature, window, counts, rate):
    """A feature of one (channels, samples) window, as docs/signals.md words it."""
    f, window = feature, np.asarray(window, float)
    n = window.shape[1] - (len(f.taps) - 1) * f.spacing
    if n < f.parts * max(f.frame, 1):
        return np.nan
    x = sum(tap * window[f.channel, j * f.spacing :][:n] for j, tap in enumerate(f.taps))
    stretch = slice(f.part * n // f.parts, (f.part + 1) * n // f.parts)
    x, y = (np.abs(x) if f.rectified else x)[stretch], window[f.other, stretch]
    level = x.var() + counts[f.channel] ** 2 / 16
    if f.frame:
        hertz, power = signal.welch(x, rate, "hann", f.frame, detrend=False, scaling="spectrum")
        band = slice(f.low, f.high + 1)
        hertz, power = hertz[band], power[band] + counts[f.channel] ** 2 / f.frame
    return {
        "mean": x.mean,
        "minimum": x.min,
        "maximum": x.max,
        "fraction_above": lambda: np.mean(x > f.limit),
        "deviation": x.std,
        "skewness": lambda: stats.skew(x) if x.std() else 0,
        "kurtosis": lambda: stats.kurtosis(x, fisher=False) if x.std() else 0,
        "crossings": lambda: (
            np.count_nonzero(np.diff(x > x.mean() + counts[f.channel] / 4)) / len(x)
        ),
        "correlation": lambda: np.corrcoef(x, y)[0, 1] if x.std() and y.std() else 0,
        "ratio": lambda: 10 * np.log10(level / (y.var() + counts[f.other] ** 2 / 16)),
        "power": lambda: 10 * np.log10(power.sum()),
        "relative_power": lambda: 10 * np.log10(power.sum() / level),
        "peak_frequency": lambda: hertz[power.argmax()],
        "centroid": lambda: hertz @ power / power.sum(),
        "length": lambda: window.shape[1],
    }[f.measure]()


def hum(rng, length, cycles=0.1, knocks=0.0):
    """Two channels of counts: a tone in noise with rare knocks, and a noisy copy with an offset."""
    tone = 200 * np.sin(2 * np.pi * (cycles * np.arange(length) + rng.random()))
    first = tone + rng.normal(0, 40, length) + knocks * (rng.random(length) < 0.04)
    return np.rint([first, 300 + 0.3 * first + rng.normal(0, 30, length)])
