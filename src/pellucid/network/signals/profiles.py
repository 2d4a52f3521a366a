"""What each class's windows look like, for a report."""

from typing import Any, NamedTuple

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.signals.feature import FRAMES, LOWEST_BIN, Feature
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import as_windows

_MOST_WINDOWS = 200  # of each class
_LEAST_FRAME, _MOST_FRAME = 128, 512  # if the window has room


class Profile(NamedTuple):
    """One class. Both arrays have a row for each of the stage's channels."""

    label: int  # the index of the class
    typical: Array  # (channels, samples): the window whose features are nearest the class's median
    frequencies: Array  # (bins,), in hertz, or in cycles a sample if the rate is not known
    spectrum: Array  # (channels, bins): the mean of each window's power in decibels


def class_profiles(signals: Signals, X: Any, classes: Array) -> list[Profile]:
    """A profile for each class index from 0 up that is among `classes`, which has one a window."""
    windows, n_channels = signals.matched(as_windows(X)), len(signals.channels)
    wanted = np.clip(max(feature.frame for feature in signals.features), _LEAST_FRAME, _MOST_FRAME)
    frame = max((x for x in FRAMES if x <= min(wanted, signals.window)), default=0)
    bins = np.arange(LOWEST_BIN, frame // 2)
    powers = tuple(
        Feature("power", c, frame=frame, low=k, high=k)
        for c in range(n_channels)
        for k in bins.tolist()
    )
    both = Signals(signals.channels, signals.features + powers, signals.window, signals.whole)
    profiles, n_chosen = [], len(signals.features)
    for k in np.unique(classes[classes >= 0]).tolist():
        rows = np.flatnonzero(classes == k)
        own = windows[rows[:: -(-len(rows) // _MOST_WINDOWS)]]
        table = np.ma.masked_invalid(both.table(own))
        ranks = table.data[:, :n_chosen].argsort(0).argsort(0)
        typical = own[int(np.abs(ranks - (len(own) - 1) / 2).sum(1).argmin())]
        spectrum = table[:, n_chosen:].mean(0).filled(np.nan).reshape(n_channels, len(bins))
        profiles.append(Profile(k, typical, bins * (signals.rate or 1) / max(frame, 1), spectrum))
    return profiles
