"""Slightly changed copies of windows. A feature that only fits by chance fails on them."""

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.signals.windows import Windows, end_to_end

_WARP = 0.035  # of a window's length: how far its start, middle and end move
_GAIN = 0.18  # as a share, for all channels together
_OWN_GAIN = 0.03  # and for each
_OFFSET = 0.1  # as a share of the deviation
_NOISE = 0.6  # at most, as a share of the change from one sample to the next


def changed_copies(windows: Windows, rng: np.random.Generator) -> Windows:
    """Each window as another run might have given it: warped, louder, offset and noisier."""
    places = end_to_end(windows.lengths)
    samples = np.empty((1, windows.n_channels, int(windows.lengths.sum())), np.float32)
    for length in np.unique(windows.lengths).tolist():
        rows = np.flatnonzero(windows.lengths == length)
        changed = _changed(np.asarray(windows[rows], np.float32), rng)
        samples[0][:, places[rows, 1, None] + np.arange(length)] = changed.swapaxes(0, 1)
    return Windows(samples, places)


def _changed(x: Array, rng: np.random.Generator) -> Array:
    n, n_channels, length = x.shape
    along = np.linspace(0, 1, length)
    moves = rng.normal(0, _WARP, (n, 3)) @ [1 - along, np.sin(np.pi * along), along]
    mirrored = 1 - np.abs(1 - np.abs(along + moves))
    warped = _interpolated(x, (mirrored * (length - 1)).astype(np.float32))
    means = warped.mean(2, keepdims=True)
    gains = np.exp(rng.normal(0, _GAIN, (n, 1, 1)) + rng.normal(0, _OWN_GAIN, (n, n_channels, 1)))
    steps = np.diff(x, prepend=x[..., :1])
    levels = rng.uniform(0, _NOISE, (n, 1, 1)) * steps.std(2, keepdims=True)
    noise = levels.astype(np.float32) * rng.standard_normal(x.shape, np.float32)
    offsets = rng.normal(0, _OFFSET, means.shape) * x.std(2, keepdims=True)
    changed = (means + offsets).astype("f") + (warped - means) * gains.astype("f") + noise
    return np.where(np.isnan(changed), x, changed)  # a channel with a gap stays as it is


def _interpolated(x: Array, times: Array) -> Array:
    """Catmull and Rom's cubic, which dulls high frequencies less than a straight line does."""
    n, n_channels, length = x.shape
    padded = np.pad(x, ((0, 0), (0, 0), (1, 2)), "edge").ravel()
    whole = np.floor(times)
    rows = (length + 3) * np.arange(n * n_channels).reshape(n, n_channels, 1)
    first, t = rows + whole.astype(np.intp)[:, None], (times - whole)[:, None]
    a, b, c, d = (padded[shift:].take(first) for shift in range(4))
    a, c, d = a - b, c - b, d - b  # so that a level channel stays exactly level
    return np.asarray(b + t / 2 * (c - a + t * (2 * a + 4 * c - d + t * (d - a - 3 * c))))
