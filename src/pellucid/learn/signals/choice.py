"""Choosing a feature stage from training windows, and cutting it down to what a network reads."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.search.sizing import Fit
from pellucid.learn.signals.candidates import candidates, instructions
from pellucid.learn.signals.channels import describe_channels
from pellucid.learn.signals.greedy import forward_selection, standardised
from pellucid.learn.signals.splits import recording_splits, with_recordings
from pellucid.network.layers import Array
from pellucid.network.schema.column import Column, Dialect
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import Windows, check_limits


@dataclass(frozen=True)
class Tuning:
    features: int = 40  # that the learner is offered
    ridge: float = 0.1
    price: float = 0.1  # a feature twice as dear must explain 2 ** price times as much
    most_candidates: int = 4000
    most_windows: int = 3000
    most_samples: int = 4_000_000  # in the windows on which every candidate is tried
    short_share: float = 0.05  # of episodes, that may be too short for a feature
    byte_share: float = 0.25  # of max_bytes, for the features
    folds: int = 3


TUNING = Tuning()


def with_features(windows: Windows, data: Data, job: Job) -> tuple[Data, Job]:
    """Give `data`, which has a row for each window, the columns of newly chosen features."""
    windows, rng = with_recordings(windows), job.rng(Stream.SIGNALS)
    if not job.splits:
        splits, name = recording_splits(windows, data.target, rng)
        job = replace(job, splits=splits[: TUNING.folds], split_name=name)
    with one_blas_thread():
        stage = choose_stage(windows, data, job, rng)
    if job.max_bytes is not None:
        while len(stage.features) > 1 and stage.size_bytes > TUNING.byte_share * job.max_bytes:
            stage = stage.keeping(range(len(stage.features) - 1))
        job = replace(job, max_bytes=max(1, job.max_bytes - stage.size_bytes))
    return _on_stage(data, stage, stage.table(windows, job.n_jobs)), job


def used_features(data: Data, fit: Fit) -> tuple[Data, Fit]:
    """Drop the features that the network does not read, so that nothing computes them."""
    if data.signals is None:
        return data, fit
    used = fit.network.used_columns
    inputs = tuple(structs.replace(x, column=used.index(x.column)) for x in fit.network.inputs)
    network = structs.replace(fit.network, n_columns=len(used), inputs=inputs)
    data = _on_stage(data, data.signals.keeping(used), data.values.take(used, 1))
    return data, fit._replace(network=network, fold_networks=())


def _on_stage(data: Data, stage: Signals, values: Array) -> Data:
    columns = tuple(map(Column, stage.names))
    usable = tuple(range(len(columns)))
    return replace(
        data, signals=stage, columns=columns, values=values, usable=usable, dialect=Dialect()
    )


def choose_stage(windows: Windows, data: Data, job: Job, rng: np.random.Generator) -> Signals:
    """Try every candidate on a sample of the windows, and keep the best buys, best first."""
    offered = offered_stage(windows, rng)
    most = TUNING.most_samples // (offered.window * windows.n_channels)
    numbered = replace(data, values=np.arange(len(data))[:, None])
    sample = numbered.sample(int(np.clip(most, 300, TUNING.most_windows)), rng)
    if job.report:
        job.report(f"Trying {len(offered.features):,} features on {len(sample):,} windows")
    table = offered.table(windows[sample.values[:, 0]], job.n_jobs)
    chosen = _best_columns(offered, table, sample, min(job.max_features or 99, TUNING.features))
    stage = offered.keeping(chosen)
    return stage.keeping(sorted(np.unique(stage.names, return_index=True)[1]))


def offered_stage(windows: Windows, rng: np.random.Generator) -> Signals:
    """A stage of all the candidates."""
    lengths = np.sort(windows.lengths)
    window = int(lengths[len(lengths) // 2])
    check_limits(windows.n_channels, window, int(lengths[-1]))
    length = int(lengths[int(TUNING.short_share * len(lengths))].clip(4))
    features = candidates(windows, length, windows.whole or windows.hop is None, rng)
    if len(features) > TUNING.most_candidates:
        costs = np.array([instructions(f, window) * f.parts for f in features])
        order = np.argsort(costs * rng.exponential(size=len(costs)))
        features = [features[j] for j in np.sort(order[: TUNING.most_candidates])]
    return Signals(
        describe_channels(windows),
        tuple(features),
        window,
        whole=windows.whole,
        hop=0 if windows.whole else windows.hop or window,
        rate=windows.rate,
        named_channels=windows.channels is not None,
    )


def _best_columns(offered: Signals, table: Array, data: Data, most: int) -> list[int]:
    for j, feature in enumerate(offered.features):
        if feature.measure in ("deviation", "kurtosis"):
            table[:, j] = np.log(table[:, j] + 1e-3 * np.fmax.reduce(table[:, j]) + 1e-30)
    costs = np.array([instructions(feature, offered.window) for feature in offered.features])
    flags = np.eye(data.head.width)[data.target] if data.target.ndim == 1 else data.target
    shares = data.weights / data.weights.sum()
    targets = ((flags - shares @ flags).T * np.sqrt(shares)).astype(np.float32)
    z = standardised(table, data.weights)
    return forward_selection(z, targets, costs**TUNING.price, TUNING.ridge, most)
