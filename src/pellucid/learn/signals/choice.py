"""Choosing a feature stage from training windows, and cutting it down to what a network reads."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.search.sizing import Fit
from pellucid.learn.signals.candidates import candidates, instructions
from pellucid.learn.signals.channels import describe_channels
from pellucid.learn.signals.copies import changed_copies
from pellucid.learn.signals.greedy import Offer, forward_selection, shares_between, standardised
from pellucid.learn.signals.splits import recording_splits, with_recordings
from pellucid.network.layers import Array
from pellucid.network.schema.column import Column, Dialect
from pellucid.network.signals.feature import Feature
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import MIN_WINDOW, Windows, check_limits


@dataclass(frozen=True)
class Tuning:
    features: int = 60  # that the learner is offered
    ridge: float = 0.2
    recording_ridge: float = 4  # for a quantity: more, on what differs between recordings
    instructions: int = 80_000  # that all the features may take
    short_window: int = 128  # past this, that grows as the 1.5th power, since spectra get finer
    least_gain: float = 0.003  # as a share of one target's variance
    price: float = 0.2  # a feature twice as dear must explain 2 ** price times as much
    watched_features: int = 64  # of a model without labels
    watched_ridge: float = 0.3
    watched_budget: float = 2  # times the instructions above
    blends: int = 96  # random blends of all the candidates, which stand in for labels
    most_candidates: int = 5000
    most_windows: int = 2000  # on which every candidate is tried
    most_copies: int = 2000  # changed ones, besides
    copies_each: int = 40
    most_samples: int = 3_000_000  # in those windows, and again in the copies
    fewest_windows: int = 200
    short_share: float = 0.05  # of episodes, that may be too short for a feature
    byte_share: float = 0.25  # of max_bytes, for the features
    folds: int = 3


TUNING = Tuning()


def with_features(windows: Windows, data: Data, job: Job, patterns: bool) -> tuple[Data, Job]:
    """Give `data`, which has a row for each window, the columns of newly chosen features."""
    windows, rng = with_recordings(windows), job.rng(Stream.SIGNALS)
    if not job.splits:
        splits, name = recording_splits(windows, data.target, rng)
        job = replace(job, splits=splits[: TUNING.folds], split_name=name)
    with one_blas_thread():
        stage = choose_stage(windows, data, job, patterns, rng)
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


def choose_stage(
    windows: Windows, data: Data, job: Job, patterns: bool, rng: np.random.Generator
) -> Signals:
    """Try every candidate on a sample of the windows, and keep the best buys, best first."""
    offered = offered_stage(windows, patterns, rng)
    room = TUNING.most_samples // (offered.window * windows.n_channels)
    numbered = replace(data, values=np.arange(len(data))[:, None])
    sample = numbered.sample(int(np.clip(room, TUNING.fewest_windows, TUNING.most_windows)), rng)
    if job.report:
        job.report(f"trying {len(offered.features):,} features on {len(sample):,} windows")
    tried = windows[sample.values[:, 0]]
    if data.head.task == "novelty":
        chosen = _representative(offered, tried, sample, job, rng)
    else:
        count = max(1, min(room, TUNING.most_copies, TUNING.copies_each * len(sample)))
        chosen = _predictive(
            offered, tried, sample, np.resize(rng.permutation(len(sample)), count), job, rng
        )
    stage = offered.keeping(chosen)
    return stage.keeping(sorted(np.unique(stage.names, return_index=True)[1]))


def offered_stage(windows: Windows, patterns: bool, rng: np.random.Generator) -> Signals:
    """A stage of all the candidates or, if there are too many, a sample that favours the plain."""
    lengths = np.sort(windows.lengths)
    window = int(lengths[len(lengths) // 2])
    check_limits(windows.n_channels, window, int(lengths[-1]))
    length = int(lengths[int(TUNING.short_share * len(lengths))].clip(MIN_WINDOW))
    features = candidates(windows, length, patterns, rng)
    if len(features) > TUNING.most_candidates:
        oddity = [f.parts - 1 + f.span**0.5 + len(f.bins) ** 0.5 for f in features]
        order = np.argsort(oddity * rng.exponential(size=len(features)), kind="stable")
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


def _predictive(
    offered: Signals,
    windows: Windows,
    data: Data,
    parents: Array,
    job: Job,
    rng: np.random.Generator,
) -> list[int]:
    """The features that explain the target, in the windows and in changed copies of `parents`."""
    rows = np.append(np.arange(len(data)), parents)
    both = (windows, changed_copies(windows[parents], rng))
    table, data = np.vstack([offered.table(each, job.n_jobs) for each in both]), data.take(rows)
    offer, targets = _offer(offered, table, data.weights, TUNING.ridge), _centred_targets(data)
    if not data.classifies and windows.recordings is not None and not windows.whole:
        units = np.unique(windows.recordings, return_inverse=True)[1][rows]
        drifts = shares_between(offer.z, targets, units)
        offer = offer._replace(ridges=offer.ridges + TUNING.recording_ridge * drifts)
    least = TUNING.least_gain * (targets**2).sum() / max(len(targets) - data.classifies, 1)
    most = min(job.max_features or TUNING.features, TUNING.features)
    return forward_selection(offer, targets, most, _budget(offered), least)


def _representative(
    offered: Signals, windows: Windows, data: Data, job: Job, rng: np.random.Generator
) -> list[int]:
    """With no labels: the features that best account for all the others."""
    table = offered.table(windows, job.n_jobs)
    offer = _offer(offered, table, data.weights, TUNING.watched_ridge)
    offer = offer._replace(prices=np.ones(len(offer.z)))  # the budget alone limits the cost
    blends = rng.standard_normal((TUNING.blends, len(offer.z)), np.float32) @ offer.z
    most = min(job.max_features or TUNING.watched_features, TUNING.watched_features)
    # Knocks leave no trace in healthy windows, so the features that would show them are kept.
    knocks = [j for j, f in enumerate(offered.features) if _shows_knocks(f) and offer.z[j].any()]
    knocks = sorted(knocks, key=lambda j: -offered.features[j].span)[: most // 4]
    offer.prices[knocks] = np.inf
    budget = TUNING.watched_budget * _budget(offered)
    budget = max(budget - offer.costs[knocks].sum(), budget / 2)
    return forward_selection(offer, blends, most - len(knocks), budget) + knocks


def _shows_knocks(feature: Feature) -> bool:
    return feature.measure == "kurtosis" and feature.spacing == 1


def _budget(offered: Signals) -> float:
    return float(TUNING.instructions * max(1, offered.window / TUNING.short_window) ** 1.5)


def _offer(offered: Signals, table: Array, weights: Array, ridge: float) -> Offer:
    """Sizes count by their logarithm, which a network's input curves can follow too."""
    features = offered.features
    sizes = [j for j, f in enumerate(features) if f.measure in ("deviation", "kurtosis")]
    table[:, sizes] = np.log(table[:, sizes] + 1e-3 * np.fmax.reduce(table[:, sizes]) + 1e-30)
    costs = np.array([instructions(feature, offered.window) for feature in features])
    prices = costs**TUNING.price
    return Offer(standardised(table, weights), np.full(len(costs), ridge), prices, costs)


def _centred_targets(data: Data) -> Array:
    """(targets, rows): a flag for each class, or the quantities, under the rows' weights."""
    flags = np.eye(data.head.width)[data.target] if data.classifies else data.target
    shares = data.weights / data.weights.sum()
    return np.asarray((flags - shares @ flags).T * np.sqrt(shares), np.float32)
