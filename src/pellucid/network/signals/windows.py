"""Windows of samples, as estimators and models take them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pellucid.network.layers import Array

MAX_CHANNELS = 64
MIN_WINDOW = 4  # samples
MAX_WINDOW = 65_536  # the integer bounds rest on this


@dataclass(frozen=True, eq=False, repr=False)
class Windows:
    """A sequence of (channels, samples) arrays that knows its channels, rate and recordings.

    Windows that overlap share their samples. Index it like an array; `numpy.asarray` gives
    (windows, channels, samples). `pellucid.cut_windows` makes one from a log.

    Attributes
    ----------
    channels : tuple of str, or None
    rate : float or None
        Samples a second.
    hop : int or None
        The samples from one window's start to the next.
    whole : bool
        Whether each window is a whole episode, of any length.
    recordings : array (windows,) or None
        Each window's recording. Validation keeps a recording whole.
    """

    samples: Array  # float32 or float64 (blocks, channels, time), C-ordered
    places: Array  # int64 (windows, 3): each window's block, start and length
    channels: tuple[str, ...] | None = None
    rate: float | None = None
    hop: int | None = None
    whole: bool = False
    recordings: Array | None = None

    def __len__(self) -> int:
        return len(self.places)

    def __repr__(self) -> str:
        rate = f" at {self.rate:g} Hz" if self.rate else ""
        return f"<{len(self):,} windows of {self.n_channels} channel(s){rate}>"

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and key[1:] == (...,):  # as scikit-learn's splitters ask
            key = key[0]
        if isinstance(key, int | np.integer):
            block, start, length = self.places[key]
            return self.samples[block, :, start : start + length]
        recordings = None if self.recordings is None else self.recordings[key]
        return replace(self, places=np.ascontiguousarray(self.places[key]), recordings=recordings)

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(list(self), dtype).reshape(self.shape)

    @property
    def n_channels(self) -> int:
        return int(self.samples.shape[1])

    @property
    def lengths(self) -> Array:
        return self.places[:, 2]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Windows, channels, and the samples in the longest window."""
        return len(self), self.n_channels, int(self.lengths.max(initial=0))


def is_windows(X: Any) -> bool:
    """Whether `X` is `Windows`, an array of three axes, or a list of arrays of two."""
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1):
        return len(X) > 0 and _axes(X[0]) == 2
    return isinstance(X, Windows) or getattr(X, "ndim", 0) == 3


def _axes(item: Any) -> int:
    if isinstance(item, list | tuple):
        return 1 + _axes(item[0]) if item else 1
    return int(getattr(item, "ndim", 0))


def as_windows(X: Any) -> Windows:
    """`Windows`, from an array (windows, channels, samples) or a list of (channels, samples)."""
    if isinstance(X, Windows):
        return X
    if getattr(X, "ndim", 0) == 3:
        samples = _floats(X)
        places = np.zeros((len(samples), 3), np.int64)
        places[:, 0], places[:, 2] = np.arange(len(samples)), samples.shape[2]
        return Windows(samples, places)
    episodes = [_floats(episode) for episode in X]
    for i, episode in enumerate(episodes):
        if episode.ndim != 2 or len(episode) != len(episodes[0]):
            raise ValueError(
                f"Window {i} has the shape {episode.shape}, but the first has "
                f"{len(episodes[0])} channel(s). Give each as (channels, samples)."
            )
    lengths = [episode.shape[1] for episode in episodes]
    return Windows(
        np.concatenate(episodes, 1)[None], end_to_end(lengths), whole=len({*lengths}) > 1
    )


def end_to_end(lengths: Sequence[int] | Array) -> Array:
    """The places of episodes that follow one another in one block."""
    places = np.zeros((len(lengths), 3), np.int64)
    places[:, 1], places[:, 2] = np.cumsum(lengths) - lengths, lengths
    return places


def _floats(samples: Any) -> Array:
    samples = np.asarray(samples)
    if samples.dtype.kind not in "biufO":
        raise ValueError(f"Windows must hold real numbers, not {samples.dtype}.")
    return np.require(
        samples, np.float64 if samples.dtype == np.float64 else np.float32, ["C", "W"]
    )


def check_limits(n_channels: int, shortest: int, longest: int) -> None:
    if not 1 <= n_channels <= MAX_CHANNELS:
        raise ValueError(
            f"There are {n_channels:,} channels, and the limit is 1 to {MAX_CHANNELS}. "
            "An array of windows is (windows, channels, samples)."
        )
    if shortest < MIN_WINDOW or longest > MAX_WINDOW:
        raise ValueError(
            f"A window has {longest if longest > MAX_WINDOW else shortest:,} sample(s), "
            f"and the limit is {MIN_WINDOW} to {MAX_WINDOW:,}."
        )
