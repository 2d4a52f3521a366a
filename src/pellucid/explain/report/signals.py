"""What the recordings look like: typical windows, mean spectra and the bands that were chosen."""

from typing import NamedTuple

import numpy as np

from pellucid.explain.report import charts, colours
from pellucid.explain.report.privacy import FEWEST_ROWS
from pellucid.explain.wording import class_text, number
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.signals.profiles import class_profiles
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import Windows

_MOST_CHANNELS = 6
_MOST_SAMPLES = 2048  # that are drawn of a window
_RANGES = 3  # into which a quantity is cut


class ChannelView(NamedTuple):
    name: str
    windows: str  # an image
    spectra: str  # an image; empty if the window is too short for a spectrum
    bands: list[str]  # the features that are marked on it, numbered from 1
    others: list[str]  # the channel's other features


class SignalsView(NamedTuple):
    legend: list[tuple[str, str]]  # each group's name and colour
    left_out: int  # groups that are not drawn
    channels: list[ChannelView]
    n_channels: int  # that the network uses


def view_recordings(
    model: Model, signals: Signals, windows: Windows, truth: Array, shares: Array
) -> SignalsView:
    """The channels and the features come in the order of their `shares` of the effect."""
    groups, names = _groups(model, truth)
    sizes = np.bincount(groups, minlength=len(names))
    largest = np.argsort(-sizes, kind="stable")[: len(colours.DISTINCT)]
    drawn = sorted(k for k in largest.tolist() if sizes[k] >= FEWEST_ROWS)
    shades = colours.shades(model, drawn) if isinstance(model.head, Classes) else colours.RAMP[1:]
    profiles = class_profiles(signals, windows, np.where(np.isin(groups, drawn), groups, -1))
    used = sorted(model.network.used_columns, key=lambda j: -shares[j])
    channels = list(dict.fromkeys(c for j in used for c in signals.features[j].channels))

    def view(c: int) -> ChannelView:
        own = [j for j in used if c in signals.features[j].channels]
        banded = [j for j in own if signals.features[j].frame and not signals.features[j].rectified]
        edges = [signals.features[j].band(signals.rate) for j in banded]
        typical = {shades[x.label]: x.typical[c, :_MOST_SAMPLES] for x in profiles}
        spectra = {shades[x.label]: x.spectrum[c] for x in profiles}
        frequencies = profiles[0].frequencies
        return ChannelView(
            signals.channel_names[c],
            charts.windows(typical, signals.rate),
            charts.spectra(frequencies, spectra, edges, signals.rate) if len(frequencies) else "",
            [model.features[j] for j in banded],
            [model.features[j] for j in own if j not in banded],
        )

    views = list(map(view, channels[:_MOST_CHANNELS])) if profiles else []
    legend = [(names[k], shades[k]) for k in drawn]
    return SignalsView(legend, int(np.count_nonzero(sizes)) - len(drawn), views, len(channels))


def _groups(model: Model, truth: Array) -> tuple[Array, list[str]]:
    """Each window's class, or its range of the first target, and their names."""
    if isinstance(model.head, Classes):
        return truth, list(map(class_text, model.head.labels))
    limits = np.quantile(truth[:, 0], np.arange(1, _RANGES) / _RANGES)
    low, high = (number(x, 3) for x in limits)
    ranges = f"up to {low}", f"{low} to {high}", f"above {high}"
    return limits.searchsorted(truth[:, 0]), [f"{model.head.names[0]} {x}" for x in ranges]
