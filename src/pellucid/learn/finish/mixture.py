"""A summary of rows: a mixture of small clusters, each with its own spread along every axis.

Each input is first measured against the few that predict it best, so two sensors that usually agree
and now do not count as far, though each is in range.
"""

import numpy as np

from pellucid.kernels.moments import group_sums
from pellucid.kernels.nearest import nearest_centres
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum, Layer
from pellucid.network.packed import snap

_LEAST_ROWS = 5  # in a cluster, so that none gives a row away
_USUAL_ROWS = 12
_FEWEST, _MOST = 3, 256  # clusters
_PREDICTORS = 2  # of each input, at most
_LEAST_EXPLAINED = 0.05  # the share of an input's variance that a predictor must account for
_MOST_MIXED = 300  # inputs; past this, finding predictors would take too long
_RIDGE = 0.06  # as a share of the mean variance
_PRIOR_ROWS = 3  # with the usual spread, that each cluster is lent
_ROUNDS = 3
_SIZE_PRICE = 0.7  # of a cluster's log variances, added to its distance; a Gaussian's is 1


def fit_mixture(x: Array, classes: Array, room: int, rng: np.random.Generator) -> tuple[Layer, ...]:
    """Layers of about `room` bytes, that give minus the distance to the nearest cluster."""
    width = x.shape[1]
    each = mixture_bytes(width, 1) - mixture_bytes(width, 0)
    count = (room - mixture_bytes(width, 0)) // each
    groups = _kmeans(x, classes, int(np.clip(count, _FEWEST, _MOST)), rng)
    layers: list[Layer] = []
    if width <= _MOST_MIXED and (mix := _decorrelation(x - _means(x, groups)[groups])):
        layers.append(mix)
        x = x @ mix.weights.T
    for _ in range(_ROUNDS):
        groups = _regrouped(x, classes, groups)
    centres, variances = _moments(x, groups)
    scales = 256 / 255 / variances.min(1)
    relevances = np.ceil(256 / (variances * scales[:, None]) - 1e-6) / 256
    offsets = _SIZE_PRICE * np.log(variances).sum(1)
    distance = Distance(centres, relevances, snap(scales, 16), snap(offsets - offsets.min(), 16))
    return (*layers, distance, GroupMinimum((len(centres),)))


def mixture_bytes(width: int, clusters: int) -> int:
    """About what a mixture of this many inputs and clusters takes."""
    mix = (2 * _PREDICTORS + 2) * width if width <= _MOST_MIXED else 0
    return mix + clusters * (2 * width + 4)


def _means(x: Array, groups: Array) -> Array:
    sizes = np.bincount(groups)
    return np.asarray(group_sums(x, groups, len(sizes)) / sizes[:, None], np.float32)


def _moments(x: Array, groups: Array) -> tuple[Array, Array]:
    """Each cluster's centre, as it will be stored, and its variances about that."""
    centres, sizes = snap(_means(x, groups), 8), np.bincount(groups)[:, None]
    squares = group_sums(np.square(x - centres[groups], dtype=np.float32), groups, len(sizes))
    usual = squares.sum(0) / len(x) + 0.02
    return centres, (squares + _PRIOR_ROWS * usual) / (sizes + _PRIOR_ROWS) + 0.01 * usual


def _kmeans(x: Array, classes: Array, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster, by two steps of k-means within each class."""
    sizes = np.bincount(classes)
    shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
    seeds = np.minimum(np.rint(count * shares), sizes // _USUAL_ROWS).clip(1)
    order = np.argsort(classes + rng.random(len(x)))
    ranks = np.arange(len(x)) - (sizes.cumsum() - sizes)[classes[order]]
    apart = np.column_stack([x, (1000 * classes).astype(np.float32)])
    centres = apart[order[ranks < seeds[classes[order]]]]
    for _ in range(2):
        groups = nearest_centres(apart, centres)[0]
        members = np.bincount(groups, minlength=len(centres))
        kept = members >= _LEAST_ROWS
        if not kept.any():
            return np.zeros(len(x), np.intp)
        centres = group_sums(apart, groups, len(centres))[kept] / members[kept, None]
    strays = ~kept[groups]
    groups = (kept.cumsum(dtype=groups.dtype) - 1)[groups]
    if strays.any():
        groups[strays] = nearest_centres(x[strays], centres[:, :-1])[0]
    return np.asarray(groups)


def _regrouped(x: Array, classes: Array, groups: Array) -> Array:
    """Move each row to the likeliest cluster of its class, of those that keep enough rows."""
    centres, variances = (part.astype(np.float32) for part in _moments(x, groups))
    costs = (x * x) @ (1 / variances).T - 2 * x @ (centres / variances).T
    costs += (centres**2 / variances + np.log(variances)).sum(1)
    n_classes = classes.max() + 1
    members = np.bincount(groups * n_classes + classes, minlength=len(centres) * n_classes)
    foreign = members.reshape(-1, n_classes).argmax(1) != np.arange(n_classes)[:, None]
    costs += np.float32(1e5) * (foreign & ~foreign.all(1, keepdims=True))[classes]
    sizes = np.bincount(costs.argmin(1), minlength=len(centres))
    return np.asarray(costs[:, sizes >= min(_LEAST_ROWS, int(sizes.max()))].argmin(1))


def _decorrelation(errors: Array) -> Dense | None:
    """Each input less what a few earlier ones predict of it: a sparse Cholesky factor."""
    n_rows, width = errors.shape
    covariance = (errors.T @ errors / n_rows).astype(float)
    covariance += np.eye(width) * ((_RIDGE + width / n_rows) * covariance.trace() / width + 1e-3)
    weights = np.eye(width)
    for j in range(1, width):
        chosen: list[int] = []
        parts: list[Array] = []  # of the covariance, that each chosen input accounts for
        shared, own = covariance[j, : j + 1].copy(), covariance.diagonal()[: j + 1].copy()
        for _ in range(_PREDICTORS):
            explained = shared[:j] ** 2 / own[:j].clip(1e-9) / own[j]
            if explained[i := int(explained.argmax())] < _LEAST_EXPLAINED:
                break
            part = (covariance[i, : j + 1] - sum(p * p[i] for p in parts)) / own[i] ** 0.5
            shared, own = shared - part * part[j], own - part**2
            chosen.append(i)
            parts.append(part)
        if chosen:
            among = covariance[np.ix_(chosen, chosen)]
            weights[j, chosen] = -np.linalg.solve(among, covariance[chosen, j])
        weights[j] /= own[j] ** 0.5
    return Dense(snap(weights, 8), np.zeros(width)) if np.count_nonzero(weights) > width else None
