"""Laying rows out on a plane so that neighbours stay neighbours: t-SNE.

After van der Maaten and Hinton (2008). The layout cannot be turned back into the rows' values.
"""

import numpy as np

from pellucid.network.layers import Array

_PERPLEXITY = 30
_STEPS = 160
_EAGER_STEPS = 40  # with exaggerated attraction, while groups form


def lay_out(points: Array) -> Array:
    """(n, any) to (n, 2) in the unit square, widest along the first axis. Time grows as n²."""
    n_rows, rng = len(points), np.random.default_rng(0)
    if n_rows < 3:
        return rng.random((n_rows, 2))
    points = points - points.mean(0)
    wanted = _affinities(points)
    start = _principal_plane(points)
    places = start / (start.std() + 1e-30) + rng.normal(0, 0.1, start.shape)
    places = (0.01 * places).astype(np.float32)
    speed, ones = np.zeros_like(places), np.ones((n_rows, 1), np.float32)
    for step in range(_STEPS):
        eagerness = 6 if step < _EAGER_STEPS else 1
        squares = (places**2).sum(1, keepdims=True)
        near = np.hstack([places, squares + 1, ones]) @ np.hstack([-2 * places, ones, squares]).T
        np.reciprocal(near, out=near)
        pull = near * (-1 / (eagerness * max(near.sum() - n_rows, 1e-6)))
        pull += wanted
        pull *= near
        sums = pull @ np.hstack([places, ones])
        speed = 0.85 * speed + 0.8 * n_rows * (sums[:, :2] - sums[:, 2:] * places)
        places += speed
    plane = _principal_plane(places - places.mean(0))
    return np.asarray((plane - plane.min(0)) / np.ptp(plane, axis=0).clip(1e-9))


def _principal_plane(centred: Array) -> Array:
    left, lengths, _ = np.linalg.svd(np.pad(centred, [(0, 0), (0, 1)]), full_matrices=False)
    return np.asarray(left[:, :2] * lengths[:2])


def _affinities(points: Array) -> Array:
    """Symmetric neighbour probabilities, with each row's width found by bisection."""
    n_rows, squares = len(points), (points**2).sum(1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    count = min(3 * _PERPLEXITY, n_rows - 1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    close = np.take_along_axis(distances, nearest, 1)
    close -= close.min(1, keepdims=True)
    close /= close.mean(1, keepdims=True) + 1e-30
    power = np.zeros((n_rows, 1))
    for step in 8 / 2 ** np.arange(10):
        weights = np.exp(-np.minimum(close * 2**power, 30))
        weights /= weights.sum(1, keepdims=True)
        entropy = -(weights * np.log(weights)).sum(1, keepdims=True)
        power += np.where(entropy > np.log(count / 3), step, -step)
    joint = np.zeros((n_rows, n_rows), np.float32)
    np.put_along_axis(joint, nearest, weights, 1)
    return (joint + joint.T) / (2 * n_rows)
