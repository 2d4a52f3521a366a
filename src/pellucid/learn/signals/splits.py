"""Which windows are held out: whole recordings where there are enough, or else a later stretch."""

from dataclasses import replace

import numpy as np

from pellucid.learn.data import Split
from pellucid.learn.search.splits import deal, folds_of, strata_of
from pellucid.network.layers import Array
from pellucid.network.signals.windows import Windows

WHOLE_RECORDINGS = "folds of whole recordings"
LATER_STRETCH = "a later stretch of the recordings, after a gap"
_LATE_SHARE = 0.25
_LONE_SHARE = 0.9  # of a class's windows; a recording that holds more cannot be held out whole
_TRIED_PAIRS = 8


def recording_splits(
    windows: Windows, target: Array, rng: np.random.Generator
) -> tuple[list[Split], str]:
    """Splits with their name, or none if every window stands alone."""
    if windows.recordings is None:
        return [], ""
    units, strata = np.unique(windows.recordings, return_inverse=True)[1], strata_of(target)
    if units.max() + 1 == len(units):
        return [], ""
    counts = np.zeros((units.max() + 1, strata.max() + 1))
    np.add.at(counts, (units, strata), 1)
    lone = (counts > _LONE_SHARE * counts.sum(0)).any(1)[units]
    fold = deal(strata, rng, units)
    if not lone.any():
        return list(folds_of(fold)), WHOLE_RECORDINGS
    held = np.zeros(len(units), bool)
    for k in np.unique(strata):
        own = strata == k
        if lone[own].any():
            rows = np.flatnonzero(own & lone)
            held[rows[max(1, int(len(rows) * (1 - _LATE_SHARE))) :]] = True
        else:
            held |= ~lone & (fold == fold[own].min()) & own
    train = np.flatnonzero(~_near(held, units, windows))
    if not held.any() or len(np.unique(strata[train])) < len(np.unique(strata)):
        return [], ""
    return [(train, np.flatnonzero(held))], LATER_STRETCH


def _near(held: Array, units: Array, windows: Windows) -> Array:
    """Marks the windows that overlap a held one, or touch it."""
    near = held.copy()
    for shift in range(1, -(-windows.shape[2] // (windows.hop or windows.shape[2])) + 1):
        same = units[shift:] == units[:-shift]
        near[shift:] |= held[:-shift] & same
        near[:-shift] |= held[shift:] & same
    return near


def with_recordings(windows: Windows) -> Windows:
    """Find the hop and the recordings of a plain array, if each window overlaps the one before."""
    n, _, length = windows.shape
    if windows.recordings is not None or windows.samples.shape != windows.shape or n < 2:
        return windows
    x = windows.samples
    for i in np.unique(np.linspace(0, n - 2, _TRIED_PAIRS).astype(int)):
        for hop in np.flatnonzero((x[i, :, 1 : length - 3] == x[i + 1, :, :1]).all(0)) + 1:
            if np.array_equal(x[i, :, hop:], x[i + 1, :, :-hop]) and np.ptp(x[i, :, hop:], 1).any():
                joined = (x[:-1, :, hop:] == x[1:, :, :-hop]).all((1, 2))
                if joined.mean() > 0.5:
                    return replace(windows, hop=int(hop), recordings=np.cumsum([0, *~joined]))
    return windows
