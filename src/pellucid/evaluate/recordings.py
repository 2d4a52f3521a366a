"""What `fit` and `compare` add for recordings: reading them, choosing the window, and peers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from pellucid.estimators.methods import METHODS, make_estimator
from pellucid.learn.signals.channels import describe_channels
from pellucid.learn.signals.splits import recording_splits
from pellucid.network.layers import Array
from pellucid.network.signals.cutting import Cutter, Window
from pellucid.network.signals.feature import CHANGE, FRAMES, LOWEST_BIN, RAW, Feature, Measure
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.training import Recordings, check_rate, cut_recordings, kept_runs
from pellucid.network.signals.windows import MAX_CHANNELS, Windows
from pellucid.tables.options import Reading, Roles
from pellucid.tables.recording_files import find_files, holds_recordings
from pellucid.tables.recordings import Reader, SampleRun
from pellucid.tables.table import notice
from pellucid.tables.training import Training, read_training

_WINDOWS = (16, 32, 64, 128, 256, 512, 1024, 2048)
_TRIED_WINDOWS = 5  # the longest that the recordings allow
_FEWEST_WINDOWS = 100
_TRIAL_WINDOWS = 1000  # that train, and as many that validate
_ENOUGH_GAIN = 0.005  # in accuracy or R², for each doubling of the window
_UNLABELLED_WINDOW = 256
_PEER_FRAME = 64
_SMOOTH = 0.3  # the correlation of neighbouring rows, in a log of raw samples
_SAMPLES_A_LABEL = 100


def read_data(
    paths: Sequence[Path],
    reading: Reading,
    roles: Roles,
    *,
    window: Window | str | None = None,
    hop: int | None = None,
    rate: float | None = None,
    recording: str | None = None,
    time: str | None = None,
    labelled: bool | None = True,
) -> Training | Recordings:
    """Recordings if there is a `window`, and otherwise a table."""
    if window is None:
        if any(x is not None for x in (hop, rate, recording, time)) or holds_recordings(paths):
            raise ValueError(
                "Recordings need `window`: a number of samples, auto, or whole if each recording "
                "is one episode."
            )
        training = read_training(paths, reading, roles, labelled)
        if looks_like_samples(training):
            notice(
                "These rows look like raw samples, and one sample says little. `window='auto'` "
                "learns from stretches of them."
            )
        return training
    check_rate(rate)
    files = find_files(paths)
    reader = Reader(reading, roles, recording, time, rate)
    reader.labels_in = "column or name" if files[1:] else "column"
    if labelled is False:
        reader.labels_in = "none"
    if window == "auto":
        runs = kept_runs(reader.runs(files))
        found = cut_recordings(runs, reader, Cutter(_best_window(runs, reader, hop), hop))
    else:
        found = cut_recordings(reader.runs(files), reader, Cutter(window, hop))  # type: ignore[arg-type]
    if labelled and len(found.classes) == 1:
        raise ValueError(
            f"Every window has the label {found.y[0]!r}; at least two are needed. Give a column "
            "as `target`, a sub-folder for each class, or names that start with the class, as in "
            "worn_3.csv. To learn from healthy recordings alone, pass `method='novelty'`."
        )
    return found


def looks_like_samples(training: Training) -> bool:
    """Whether a few columns of numbers flow from row to row, under labels that seldom change."""
    X = training.X
    if training.task != "classification" or X.width > MAX_CHANNELS // 4:
        return False
    labels, numbers = training.y, X.select(pl.col(pl.Float64))
    if numbers.width < X.width or labels.rle_id()[-1] * _SAMPLES_A_LABEL > len(labels):
        return False
    centred = numbers.select(pl.all() - pl.all().mean().over(labels.rle_id())).fill_null(0)
    x = centred.head(100_000).to_numpy()
    links = [np.abs((x[lag:] * x[:-lag]).sum(0)) for lag in (1, 2)]
    return bool((np.maximum(*links) > _SMOOTH * (x * x).sum(0)).mean() >= 0.5)


def _best_window(runs: Sequence[SampleRun], reader: Reader, hop: int | None) -> int:
    """The shortest window that validates about as well as any."""
    stretches = np.cumsum([not run.continues for run in runs])
    lengths = np.bincount(stretches, [len(run) for run in runs])[1:]
    typical = np.median(lengths) if len(lengths) else 0
    fitting = [x for x in _WINDOWS if x <= typical and 2 * lengths.sum() >= x * _FEWEST_WINDOWS]
    options = [x for x in fitting if x >= (hop or 0)][-_TRIED_WINDOWS:] or [hop or _WINDOWS[0]]
    if not reader.layout or not reader.layout.task:
        return min(options, key=lambda x: abs(x - _UNLABELLED_WINDOW))
    scores = [_validated(cut_recordings(runs, reader, Cutter(x), quietly=True)) for x in options]
    return options[int(np.argmax(np.array(scores) - _ENOUGH_GAIN * np.log2(options)))]


def _validated(found: Recordings) -> float:
    rng, y, task = np.random.default_rng(0), found.y.to_numpy(), found.task or "regression"
    target = np.unique(y, return_inverse=True)[1] if found.classes else y.reshape(len(y), -1)
    splits = recording_splits(found.X, target, rng)[0]
    rows = np.arange(len(y))
    train, held = (
        x[:: -(-len(x) // _TRIAL_WINDOWS)] for x in (splits or [(rows[::2], rows[1::2])])[0]
    )
    if len(np.unique(y[train])) < 2:
        return 0.0
    estimator = make_estimator(next(iter(METHODS[task])), task, false_alarm_rate=None)
    return float(estimator.fit(found.X[train], y[train]).score(found.X[held], y[held]))


class UsualFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """For peers: each channel's statistics and spectrum, as an engineer would write them."""

    def fit(self, X: Windows, y: Any = None) -> Self:
        shortest = int(X.lengths.min())
        frame = max((x for x in FRAMES if x <= min(shortest, _PEER_FRAME)), default=0)
        measures: list[Measure] = [
            "mean",
            "deviation",
            "minimum",
            "maximum",
            "skewness",
            "kurtosis",
        ]
        features = []
        for c in range(X.n_channels):
            features += [
                Feature(measure, c, taps) for measure in measures for taps in (RAW, CHANGE)
            ]
            bins = range(LOWEST_BIN, frame // 2)
            features += [Feature("power", c, frame=frame, low=k, high=k) for k in bins]
        self.stage_ = Signals(describe_channels(X), tuple(features), shortest, whole=True)
        return self

    def transform(self, X: Windows) -> Array:
        return np.nan_to_num(self.stage_.table(X))
