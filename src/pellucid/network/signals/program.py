"""Flattening features into the program that `kernels.signals` runs."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pellucid.kernels.signals import LANES, STEP, FeatureProgram
from pellucid.kernels.vector import aligned
from pellucid.network.layers import Array
from pellucid.network.signals.feature import MEASURES, Feature


def compile_features(
    features: Sequence[Feature], counts: Sequence[float], rate: float | None
) -> FeatureProgram:
    keys = [_sharing(feature) for feature in features]
    taps = list(dict.fromkeys(feature.taps for feature in features))
    first_tap = dict(zip(taps, np.cumsum([0, *map(len, taps)]).tolist(), strict=False))
    waves, first_wave = _waves(features)
    steps = []
    before: tuple[object, ...] = ()
    for j in sorted(range(len(features)), key=keys.__getitem__):
        f, key = features[j], keys[j]
        steps.append(
            (
                *(j, MEASURES.index(f.measure), f.channel, f.channels[-1], f.shortest),
                *(first_tap[f.taps], len(f.taps), f.spacing, f.rectified),
                *(f.part, f.parts, f.frame, f.low, f.high, first_wave.get((f.frame, f.low), 0)),
                *(key[:4] != before[:4], key[:6] != before[:6], key != before),
                f.limit,
            )
        )
        before = key
    flat_taps = np.array([tap for each in taps for tap in each], np.float32)
    sizes = np.array(counts, np.float32)
    return FeatureProgram(np.array(steps, STEP), flat_taps, waves, sizes, float(rate or 1))


def _sharing(f: Feature) -> tuple[int, tuple[int, ...], int, bool, int, int, int]:
    """Four fields fix the series, two more the stretch, and the last the spectrum."""
    return f.channel, f.taps, f.spacing, f.rectified, f.parts, f.part, f.frame


def _waves(features: Sequence[Feature]) -> tuple[Array, dict[tuple[int, int], int]]:
    """The waves of every bin, end to end, and where each (frame, bin) starts."""
    bands = {(f.frame, f.bins) for f in features}
    bins = sorted({(frame, k) for frame, band in bands for k in band})
    starts = np.cumsum([0] + [2 * max(frame, LANES) for frame, _ in bins]).tolist()
    flat = aligned(starts[-1])
    for (frame, k), start, stop in zip(bins, starts, starts[1:], strict=False):
        flat[start:stop].reshape(2, -1)[:, :frame] = bin_waves(frame, k)
    return flat, dict(zip(bins, starts, strict=False))


@lru_cache(maxsize=1024)
def bin_waves(frame: int, k: int) -> Array:
    """A cosine and a sine (2, frame) under a Hann taper, scaled to give a tone's mean square."""
    angles = 2 * np.pi * np.arange(frame) / frame
    taper = (1 - np.cos(angles)) * np.sqrt(2) / frame
    return np.array([taper * np.cos(k * angles), taper * np.sin(k * angles)], np.float32)
