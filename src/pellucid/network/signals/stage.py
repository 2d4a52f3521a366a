"""The feature stage, which comes first in a `Model` of signals."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from pellucid.kernels import signals as kernels
from pellucid.kernels.threads import in_threads
from pellucid.network.layers import Array, Part, require
from pellucid.network.signals.feature import RAW, Feature
from pellucid.network.signals.program import compile_features
from pellucid.network.signals.windows import MAX_WINDOW, Windows, as_windows, check_limits

_RATE_TOLERANCE = 0.02  # as a share; a sensor's own clock is seldom better
_BLOCK_WORK = 2**24  # samples times features that a thread takes at a time
_FEATURE_BYTES = 6  # its measure, channel, spacing and stretch


class Channel(Part, frozen=True):
    """A channel as it was in training. A sample is `zero` + `count` · a 16-bit whole number."""

    name: str
    count: float = 1.0  # a power of two
    zero: float = 0.0
    mean: float = 0.0  # these two shape the made-up windows that check an export
    deviation: float = 1.0

    def __post_init__(self) -> None:
        finite = math.isfinite(self.zero + self.mean + self.deviation)
        require(finite and math.frexp(self.count)[0] == 0.5, "a channel's scale is malformed")


class Signals(Part, frozen=True, dict=True):
    """Turns windows into a table, with a column for each of `features`."""

    channels: tuple[Channel, ...]
    features: tuple[Feature, ...]
    window: int  # samples; for whole episodes, a typical length
    whole: bool = False  # whether a window is a whole episode, of any length
    hop: int = 0  # the samples from one window's start to the next
    rate: float | None = None  # samples a second
    named_channels: bool = True  # False if training had no names, so that positions count
    recording_column: str | None = None  # in the training files
    time_column: str | None = None
    time_step: float | None = None  # in that column's unit

    def __post_init__(self) -> None:
        check_limits(len(self.channels), self.window, self.window)
        require(self.features and self.hop >= 0, "a feature stage needs features")
        require(self.rate is None or 0 < self.rate < math.inf, "a rate must be positive")
        last = max(max(f.channel, f.other) for f in self.features)
        require(last < len(self.channels), "a feature must read one of the channels")
        require(max(f.shortest for f in self.features) <= self.window, "a feature is too long")

    @property
    def channel_names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @cached_property
    def names(self) -> list[str]:
        """Each feature's name, which is its column's."""
        channels = self.channel_names
        return [feature.name(channels, self.rate) for feature in self.features]

    @property
    def units(self) -> list[str]:
        """Each feature's unit, or "" if it has none or the channel's own."""
        hertz = "Hz" if self.rate else "cycles a sample"
        known = {"power": "dB", "relative_power": "dB", "ratio": "dB"}
        known |= {"peak_frequency": hertz, "centroid": hertz}
        return [known.get(feature.measure, "") for feature in self.features]

    @property
    def size_bytes(self) -> int:
        """The constants of the features: their arguments, limits, taps and band coefficients."""
        features = self.features
        taps = sum(map(len, {f.taps for f in features} - {RAW}))
        coefficients = sum(len(f.bins) + 1 for f in features if f.frame)
        limits = sum(f.measure == "fraction_above" for f in features)
        return _FEATURE_BYTES * len(features) + taps + 4 * (coefficients + limits)

    def keeping(self, columns: Sequence[int] | Array) -> Signals:
        """The stage with these features alone."""
        return replace(self, features=tuple(self.features[j] for j in columns))

    def table(self, X: Any, n_jobs: int | None = None) -> Array:
        """Each window's features: float32 (windows, features), with NaN for a gap."""
        windows = self.matched(as_windows(X))
        out = np.empty((len(windows), len(self.features)), np.float32)
        program, size = self._program, max(1, _BLOCK_WORK // (self.window * len(self.features)))

        def block(first: int) -> None:
            rows = slice(first, first + size)
            infinite = kernels.run(program, windows.samples, windows.places[rows], out[rows])
            if infinite is not None:
                raise ValueError(f"Window {first + infinite} holds infinity; give a gap as NaN.")

        in_threads(block, range(0, len(windows), size), n_jobs)
        return out

    def matched(self, windows: Windows) -> Windows:
        """The windows with their channels in training order, if they suit this stage."""
        wanted = self.channel_names
        if self.named_channels and windows.channels and list(windows.channels) != wanted:
            if absent := [name for name in wanted if name not in windows.channels]:
                raise ValueError(f"The windows lack the channel {absent[0]!r}.")
            order = [windows.channels.index(name) for name in wanted]
            windows = Windows(windows.samples.take(order, 1), windows.places, rate=windows.rate)
        if windows.n_channels != len(wanted):
            raise ValueError(
                f"The windows have {windows.n_channels} channel(s), but the model takes "
                f"{len(wanted)}. An array of windows is (windows, channels, samples)."
            )
        if not same_rate(windows.rate, self.rate):
            raise ValueError(
                f"The windows are sampled at {windows.rate:g} Hz, "
                f"but the model was trained at {self.rate:g} Hz."
            )
        lengths = windows.lengths
        wrong = lengths > MAX_WINDOW if self.whole else lengths != self.window
        if wrong.any():
            takes = f"at most {MAX_WINDOW:,}" if self.whole else f"{self.window:,}"
            raise ValueError(
                f"Window {wrong.argmax()} has {lengths[wrong.argmax()]:,} samples, "
                f"but the model takes {takes}."
            )
        return windows

    @cached_property
    def _program(self) -> kernels.FeatureProgram:
        return compile_features(self.features, [c.count for c in self.channels], self.rate)


def same_rate(first: float | None, second: float | None) -> bool:
    """Whether two rates agree. An unknown rate agrees with any."""
    return not first or not second or math.isclose(first, second, rel_tol=_RATE_TOLERANCE)
