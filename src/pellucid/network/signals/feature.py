"""One feature: a measure of a stretch of a filtered channel. docs/signals.md defines each."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

from pellucid.network.layers import Part, require

type Measure = Literal[
    "mean",
    "minimum",
    "maximum",
    "fraction_above",
    "deviation",
    "skewness",
    "kurtosis",
    "crossings",
    "correlation",
    "ratio",
    "power",
    "relative_power",
    "peak_frequency",
    "centroid",
    "length",
]
MEASURES: tuple[Measure, ...] = get_args(Measure.__value__)
OF_PAIRS = ("correlation", "ratio")
OF_BANDS = ("power", "relative_power", "peak_frequency", "centroid")

RAW, CHANGE, CURVATURE = (1,), (-1, 1), (1, -2, 1)
FRAMES = tuple(2**power for power in range(3, 13))
LOWEST_BIN = 2  # a Hann taper leaks a constant into bins 0 and 1, and no further
MAX_GAIN = 16  # the sum of the taps' magnitudes, on which the integer bounds rest

_TITLES = {
    "deviation": "standard deviation",
    "crossings": "crossing rate",
    "relative_power": "relative power",
    "peak_frequency": "peak frequency",
    "centroid": "spectral centroid",
}


class Feature(Part, frozen=True):
    """A measure of one of `parts` equal stretches of the series Σⱼ taps[j] · x[t + j · spacing]."""

    measure: Measure
    channel: int = 0
    taps: tuple[int, ...] = RAW
    spacing: int = 1
    rectified: bool = False  # whether the series is the magnitude of that sum
    part: int = 0
    parts: int = 1
    limit: float = 0.0  # of fraction_above
    other: int = 0  # the second channel of a correlation or a ratio
    frame: int = 0  # the samples in each of a spectrum's frames
    low: int = 0  # the first bin of the band
    high: int = 0  # and its last

    def __post_init__(self) -> None:
        require(min(self.channel, self.other) >= 0 and self.spacing > 0, "a feature is malformed")
        require(0 <= self.part < self.parts, "a feature's part must be one of its parts")
        require(math.isfinite(self.limit), "a feature's limit must be finite")
        if self.taps != RAW or self.rectified:
            fair = len(self.taps) > 1 and 0 < self.gain <= MAX_GAIN and sum(self.taps) == 0
            require(fair and self.measure not in OF_PAIRS, "a feature's taps are not allowed")
        if self.measure in OF_BANDS:
            inside = LOWEST_BIN <= self.low <= self.high < self.frame // 2
            require(self.frame in FRAMES and inside, "a band must lie inside its spectrum")
        else:
            require(self.frame == self.low == self.high == 0, "only a band has a frame and bins")

    @property
    def gain(self) -> int:
        return sum(map(abs, self.taps))

    @property
    def span(self) -> int:
        """How many samples shorter the series is than the window."""
        return (len(self.taps) - 1) * self.spacing

    @property
    def shortest(self) -> int:
        """The fewest samples that give this feature. In a shorter episode it is a gap."""
        return self.span + self.parts * max(self.frame, 1)

    @property
    def channels(self) -> tuple[int, ...]:
        return (self.channel, self.other) if self.measure in OF_PAIRS else (self.channel,)

    @property
    def bins(self) -> range:
        return range(self.low, self.high + 1) if self.frame else range(0)

    def stretch(self, length: int) -> slice:
        """The samples of the series that are measured, in a window of this length."""
        left = length - self.span
        return slice(self.part * left // self.parts, (self.part + 1) * left // self.parts)

    def band(self, rate: float | None) -> tuple[float, float]:
        """The band's edges, in hertz or, with no rate, in cycles a sample."""
        width = (rate or 1) / self.frame
        return (self.low - 0.5) * width, (self.high + 0.5) * width

    def name(self, channels: Sequence[str], rate: float | None) -> str:
        series, title = (
            self._series(channels[self.channel]),
            _TITLES.get(self.measure, self.measure),
        )
        if self.measure == "length":
            return "length in samples"
        if self.measure == "fraction_above":
            name = f"fraction of time with {series} > {self.limit:.7g}"
        elif self.measure == "correlation":
            name = f"correlation of {series} with {channels[self.other]}"
        elif self.measure == "ratio":
            name = f"power of {series} relative to {channels[self.other]}"
        elif self.frame:
            digits = 1 + len(str(self.high))  # enough to tell neighbouring bins apart
            low, high = (f"{float(f'{edge:.{digits}g}'):g}" for edge in self.band(rate))
            name = f"{title} of {series} at {low} to {high} {'Hz' if rate else 'cycles a sample'}"
        else:
            name = f"{title} of {series}"
        return f"{name} in part {self.part + 1} of {self.parts}" if self.parts > 1 else name

    def _series(self, channel: str) -> str:
        if self.taps == RAW:
            return channel
        if self.taps == CHANGE:
            shape = "change"
        elif self.taps == CURVATURE:
            shape = "curvature"
        else:
            shape = "pattern " + "".join("+" if tap > 0 else "-" for tap in self.taps)
        size = "absolute " if self.rectified else ""
        over = f" over {self.span} samples" if self.spacing > 1 else ""
        return f"{size}{shape} in {channel}{over}"
