"""Dubrovin and Subbotin's synthesis: grow clusters until the error is within ε, then merge them.

Where the published step (a cluster at the mean of each class's errors) makes no progress, the
errors are split by the wrong cluster that took them, and in the end a single row gets a cluster.
"""

import warnings

import numpy as np
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning

from pellucid.kernels.nearest import nearest_centres
from pellucid.learn.data import Data, Job
from pellucid.learn.inputs import plan_inputs
from pellucid.learn.search.sizing import Fit, in_sample
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Distance, GroupMinimum

_NEGLIGIBLE = 1e-6  # a row this much lighter than the heaviest is never an error


class _Clusters:
    """Centres in class order, with each row's nearest. The lowest index wins a tie."""

    def __init__(self, rows: _DistinctRows, centres: Array, classes: Array) -> None:
        order = np.argsort(classes, kind="stable")
        self.rows, self.classes = rows, classes[order]
        self.centres = centres[order].astype(np.float32)
        self.nearest = nearest_centres(rows.x, self.centres, rows.n_jobs)[0]
        self.wrong = (self.classes[self.nearest] != rows.labels) & rows.counts
        self.error = rows.weights[self.wrong].sum()

    def plus_means(self, members: Array, keys: Array) -> _Clusters:
        """Add a cluster for each distinct key, at the mean of the members that have it."""
        centres, classes = self.rows.means(members, keys)
        return _Clusters(
            self.rows, np.vstack([self.centres, centres]), np.append(self.classes, classes)
        )

    def only(self, kept: Array) -> _Clusters:
        return _Clusters(self.rows, self.centres[kept], self.classes[kept])


class _DistinctRows:
    """The distinct coded rows, each with its heaviest label, since no network can do better."""

    def __init__(self, x: Array, data: Data, n_jobs: int | None) -> None:
        self.x, place = np.unique(x, axis=0, return_inverse=True)
        votes = np.zeros((len(self.x), data.head.width))
        np.add.at(votes, (place.ravel(), data.target), data.weights / data.weights.sum(dtype=float))
        self.labels, self.weights, self.n_jobs = votes.argmax(1), votes.max(1), n_jobs
        self.counts = self.weights > _NEGLIGIBLE * data.weights.max() / data.weights.sum()
        self.unavoidable = float((votes.sum(1) - self.weights).sum())

    def means(self, members: Array, keys: Array) -> tuple[Array, Array]:
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.zeros((len(first), self.x.shape[1]))
        np.add.at(sums, group, self.x[members] * self.weights[members, None])
        masses = np.bincount(group, self.weights[members])
        return sums / masses[:, None], self.labels[members[first]]


def fit_classic(max_error: float, data: Data, job: Job) -> Fit:
    inputs = plan_inputs(data)
    x = inputs.apply(data.values)
    # Each number is measured against its spread within a class.
    spreads = np.sqrt((x - _class_means(x, data)[data.target]).var(0) + 0.01)
    inputs = inputs.bent(inputs.rises / spreads[inputs.owners])
    x = inputs.apply(data.values)
    rows = _DistinctRows(x, data, job.n_jobs)
    clusters = _Clusters(rows, _class_means(x, data), np.arange(data.head.width))
    clusters = _merge(_grow(clusters, max_error - rows.unavoidable, job), job)
    layers = (
        Distance.euclidean(clusters.centres),
        GroupMinimum(tuple(np.bincount(clusters.classes))),
    )
    return in_sample(Network(len(data.columns), inputs.coded(), layers), data, job)


def _class_means(x: Array, data: Data) -> Array:
    members = (data.target == c for c in range(data.head.width))
    return np.array([np.average(x[own], 0, data.weights[own]) for own in members])


def _grow(clusters: _Clusters, allowed: float, job: Job) -> _Clusters:
    rows = clusters.rows
    pinned = np.zeros(len(rows.x), bool)  # rows that have had a cluster of their own
    while clusters.error > max(allowed, 0) + 1e-15:
        wrong = np.flatnonzero(clusters.wrong & ~pinned)
        if job.out_of_time or not len(wrong):
            cause = "max_seconds ran out" if len(wrong) else "some rows are too alike for float32"
            warnings.warn(
                f"Growth stopped above max_error: {cause}.", ConvergenceWarning, stacklevel=2
            )
            break
        by_class = rows.labels[wrong]
        by_taker = by_class * len(clusters.classes) + clusters.nearest[wrong]
        for keys in (by_class, by_taker):
            grown = clusters.plus_means(wrong, keys)
            if grown.error < 0.95 * clusters.error:
                break
        else:
            single = wrong[np.unique(by_taker, return_index=True)[1]]
            pinned[single] = True
            grown = _stepped_aside(clusters, single).plus_means(single, single)
        clusters = _without_idle(grown)
        if job.report:
            job.report(f"{len(clusters.classes)} clusters: training error {clusters.error:.4f}")
    return clusters


def _stepped_aside(clusters: _Clusters, members: Array) -> _Clusters:
    """Move any wrong centre that lies exactly on one of these rows, where it might win the tie."""
    takers = clusters.nearest[members]
    centres = clusters.centres.copy()
    centres[takers[(centres[takers] == clusters.rows.x[members]).all(1)]] += 1e-3
    return _Clusters(clusters.rows, centres, clusters.classes)


def _without_idle(clusters: _Clusters) -> _Clusters:
    """Drop the clusters that are right about no row, but never a class's last."""
    kept = np.bincount(clusters.nearest[~clusters.wrong], minlength=len(clusters.classes)) > 0
    emptied = np.setdiff1d(clusters.classes, clusters.classes[kept])
    kept[np.searchsorted(clusters.classes, emptied)] = True
    return clusters if kept.all() else clusters.only(kept)


def _merge(clusters: _Clusters, job: Job) -> _Clusters:
    """Replace each class's two closest centres by their midpoint, until that adds an error."""
    limit = clusters.error + 1e-15
    for c in np.unique(clusters.classes):
        while len(own := np.flatnonzero(clusters.classes == c)) > 1 and not job.out_of_time:
            pairs = KDTree(clusters.centres[own]).query(clusters.centres[own], 2)
            closest = pairs[0][:, 1].argmin()
            a, b = np.sort(own[pairs[1][closest]])
            centres = clusters.centres.copy()
            centres[a] = (centres[a] + centres[b]) / 2
            merged = _Clusters(
                clusters.rows, np.delete(centres, b, 0), np.delete(clusters.classes, b)
            )
            if merged.error > limit:
                break
            clusters = merged
    return clusters
