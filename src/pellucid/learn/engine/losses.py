"""How good a network's outputs are, on the same scale for every learner."""

import numpy as np

from pellucid.learn.data import Data
from pellucid.network.layers import Array


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(shares / shares.sum(1, keepdims=True))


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
    """Each row's weighted squared error: of its probabilities (Brier's score) or targets."""
    if data.classifies:
        errors = softmax(sharpness * scores)
        errors[np.arange(len(data)), data.target] -= 1
    else:
        errors = (scores - data.target) / np.sqrt(scores.shape[1])
    return np.asarray(np.einsum("nk,nk->n", errors, errors) * (data.weights / data.weights.mean()))


def guessing_loss(data: Data) -> float:
    """The mean of `row_losses` for a network that ignores its inputs."""
    if data.classifies:
        return float(1 - ((np.bincount(data.target, data.weights) / data.weights.sum()) ** 2).sum())
    return float(data.target.var(0).mean())


def plain_score(scores: Array, data: Data) -> float:
    """Weighted accuracy, or R²."""
    if data.classifies:
        return float(np.average(scores.argmax(1) == data.target, weights=data.weights))
    return float(1 - row_losses(scores, data).mean() / (data.target.var(0).mean() or 1))
