"""How good a network's outputs are, on the same scale for every learner."""

import numpy as np

from pellucid.learn.data import Data
from pellucid.network.heads import softmax as softmax
from pellucid.network.layers import Array


def best_sharpness(scores: Array, data: Data) -> float:
    """The factor on the scores that gives the least log loss, by Newton's method on its logarithm.

    A weak prior holds it near 1, since a few rows that are all right would send it to infinity.
    """
    gaps = np.ascontiguousarray((scores - scores.max(1, keepdims=True)).T, np.float32).clip(-1e4)
    own = np.maximum(gaps[data.target, np.arange(len(data))], -30)
    power = 0.0
    for _ in range(12):
        factor = np.float32(np.exp(power))
        shares = np.exp(np.maximum(factor * gaps, -60))
        whole = shares.sum(0)
        mean = (shares * gaps).sum(0) / whole
        variance = (shares * gaps * gaps).sum(0) / whole - mean * mean
        slope = factor * (data.weights * (mean - own)).sum() + 2 * power
        step = float(np.clip(slope / (factor**2 * (data.weights * variance).sum() + 2), -0.7, 0.7))
        power -= step
        if abs(step) < 0.03:
            break
    return float(np.exp(power))


def row_losses(scores: Array, data: Data, sharpness: float = 1.0) -> Array:
    """Each row's weighted loss, as the head defines it."""
    losses = data.head.losses(scores, data.target, sharpness)
    return np.asarray(losses * (data.weights / data.weights.mean()))


def guessing_loss(data: Data) -> float:
    """The mean of `row_losses` for a network that ignores its inputs."""
    return data.head.guessing_loss(data.target, data.weights)


def plain_score(scores: Array, data: Data) -> float:
    """Weighted accuracy, or R²."""
    return data.head.plain_score(scores, data.target, data.weights)
