"""From a network's scores to probabilities that are true risks."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.losses import best_sharpness
from pellucid.learn.search.sizing import Fit
from pellucid.network.heads import Classes, softmax
from pellucid.network.layers import Array

_MOST_ROWS = 20_000
_ROUNDS, _CLOSE = 100, 1e-3


def calibrated(head: Classes, fit: Fit, data: Data, job: Job, factors: Array | None) -> Classes:
    """The head with its sharpness and, if class weights were used, a correction that undoes them.

    `factors` are those class weights. The correction starts from Bayes' rule, and then moves until
    each class's mean probability is its true share, on validation and training rows together.
    """
    sharpness = fit.sharpness * best_sharpness(fit.sharpness * fit.scores, data.take(fit.rows))
    if factors is None:
        return replace(head, sharpness=sharpness)
    weights = data.weights / factors[data.target]
    data = dataclasses.replace(data, weights=weights / weights.mean())
    held, own = data.take(fit.rows), data.sample(_MOST_ROWS, job.rng(Stream.CALIBRATION))
    scores = np.vstack([fit.scores, fit.network.outputs(own.values)])
    target, weights = np.append(held.target, own.target), np.append(held.weights, own.weights)

    correction = _matched(sharpness * scores, -np.log(factors), target, weights)
    factor = best_sharpness(sharpness * fit.scores + correction, held)
    correction = _matched(factor * sharpness * scores, factor * correction, target, weights)
    correction -= correction.max()
    return replace(head, sharpness=factor * sharpness, correction=tuple(correction.tolist()))


def _matched(logits: Array, correction: Array, target: Array, weights: Array) -> Array:
    """Iterative proportional fitting of the classes' intercepts."""
    observed = np.bincount(target, weights, len(correction)) + 1e-9
    for _ in range(_ROUNDS):
        step = np.log(observed / (weights @ softmax(logits + correction) + 1e-9))
        correction = correction + step
        if np.abs(step).max() < _CLOSE:
            break
    return correction
