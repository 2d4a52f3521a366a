"""Contrasting: weights near zero or near another whole number become exactly that."""

from dataclasses import replace

import numpy as np

from pellucid.learn.engine.epochs import TARGET, Stopping
from pellucid.learn.perceptron.state import Perceptron
from pellucid.learn.perceptron.trainer import PerceptronTrainer
from pellucid.learn.perceptron.tuning import TUNING

_REACHES = (0.02, 0.06, 0.12, 0.2, 0.3)  # how far a weight may move, round by round


def contrasted(net: Perceptron, trainer: PerceptronTrainer) -> Perceptron:
    """Settle more weights each round and retrain the rest, for as long as the errors hold."""
    stopping, trainer = trainer.settings.stopping, _retrainer(trainer)
    # A few held rows judge poorly, so they get more slack and the training rows count too.
    slack = np.array([0.1, 0.01 + min(0.25, 15 / len(trainer.held or trainer.data))])
    allowed = trainer.measure(net)[[0, 3]] * (1 + slack) + 1e-4
    for reach in _REACHES:
        if trainer.job.out_of_time:
            break
        trial = trainer.train(
            _settled(net, reach), max(1, trainer.epochs // 4), TUNING.contrast_rate
        )
        figures = trainer.measure(trial)
        lost = net.reason == TARGET and not stopping.reached(figures, len(trainer.data))
        if lost or (figures[[0, 3]] > allowed).any():
            break
        net = replace(trial, history=net.history, reason=net.reason)
    return net


def _retrainer(trainer: PerceptronTrainer) -> PerceptronTrainer:
    """The same rows under Adam, which can leave settled weights alone, and with no early end."""
    settings = replace(trainer.settings, stopping=Stopping())
    if settings.classic:
        settings = replace(settings, classic=False, batch=None, rate=None, alpha=0.0)
    return replace(trainer, settings=settings, job=replace(trainer.job, report=None))


def _settled(net: Perceptron, reach: float) -> Perceptron:
    weights, fixed = [], []
    for w in net.weights:
        near = abs(w - np.rint(w)) < reach
        near[-1] = False  # biases stay free
        weights.append(np.where(near, np.rint(w), w))
        fixed.append(near)
    for i in reversed(range(len(weights) - 1)):  # units that nothing reads go
        used = np.asarray(weights[i + 1][:-1].any(1))
        used[used.argmax()] = True
        for arrays in (weights, fixed):
            arrays[i], arrays[i + 1] = arrays[i][:, used], arrays[i + 1][np.append(used, True)]
    return net.rewired(weights, tuple(fixed))
