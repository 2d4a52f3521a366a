"""Describing each channel, and choosing the 16-bit counts that stand for its samples."""

import math

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.signals.stage import Channel
from pellucid.network.signals.windows import Windows

_HEADROOM = 4  # times the training range, for louder faults than training has seen
_SAMPLES = 100_000  # that give the mean and the deviation


def describe_channels(windows: Windows) -> tuple[Channel, ...]:
    names = windows.channels or [f"channel {c}" for c in range(windows.n_channels)]
    picks = np.linspace(0, len(windows) - 1, min(len(windows), _SAMPLES // windows.shape[2] + 64))
    samples = np.concatenate([windows[int(i)] for i in picks], 1, dtype=float)
    return tuple(_channel(name, x[np.isfinite(x)]) for name, x in zip(names, samples, strict=True))


def _channel(name: str, x: Array) -> Channel:
    if not len(x):
        return Channel(name)
    low, high = float(x.min()), float(x.max())
    deviation = float(f"{x.std():.2g}") or 1.0
    mean = round(float(x.mean()), 1 - math.floor(math.log10(deviation)))
    if (x % 1 == 0).all():  # a converter's own counts, signed or not
        for zero in (0, 2**15):
            if low - zero >= -(2**15) and high - zero < 2**15:
                return Channel(name, 1.0, float(zero), mean, deviation)
    half_range = (high - low) / 2 or max(abs(high), 1e-30)
    grain = 2.0 ** math.ceil(math.log2(half_range))
    middle = (low + high) / 2
    centre = round(middle / grain) * grain if abs(middle) > 2 * grain else 0.0
    reach = max(high - centre, centre - low, half_range) + (_HEADROOM - 1) * half_range
    return Channel(name, 2.0 ** math.ceil(math.log2(reach / 2**15)), centre, mean, deviation)
