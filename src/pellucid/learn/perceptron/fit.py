"""Fitting a perceptron: of its own size, of a given size, or further from an earlier fit."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.checkpoint import Checkpoint
from pellucid.learn.engine.epochs import CALLBACK
from pellucid.learn.finish.compact import compact
from pellucid.learn.inputs import Inputs
from pellucid.learn.perceptron.contrast import contrasted
from pellucid.learn.perceptron.growth import SHAPES, Shape, grow
from pellucid.learn.perceptron.state import Perceptron, Settings, new_perceptron
from pellucid.learn.perceptron.trainer import PerceptronTrainer
from pellucid.learn.perceptron.tuning import TUNING
from pellucid.learn.search.sizing import Fit, in_sample
from pellucid.learn.search.splits import validation_splits
from pellucid.network.packed import network_bytes

_STAGES = 3  # a network of a given size trains for as long as this many stages of growth
_CLASSIC_EPOCHS = 200


def fit_perceptron(
    data: Data,
    job: Job,
    settings: Settings,
    checkpoint: Checkpoint,
    inputs: Inputs | None = None,
    shapes: Sequence[Shape] = SHAPES,
) -> Fit:
    """The fit's `state` is the `Perceptron`."""
    if settings.hidden is None and not settings.steered:
        return grow(data, job, settings, checkpoint, inputs, shapes)
    hidden, trials = settings.hidden, None
    if hidden is None:
        now = time.monotonic()
        search = replace(job, deadline=now + (job.deadline - now) / 2)
        plain = Settings(None, settings.activation, settings.slope, alpha=settings.alpha)
        plain = replace(plain, contrast=False, widest=settings.widest, bends=settings.bends)
        sized = grow(data, search, plain, checkpoint, inputs, shapes)
        hidden, trials = sized.state.hidden, sized.trials
    net = new_perceptron(data, hidden, settings, job.rng(Stream.FIRST_WEIGHTS), inputs)
    fit = fit_further(net, data, job, settings, checkpoint)
    return fit._replace(trials=trials or ())


def fit_further(
    net: Perceptron, data: Data, job: Job, settings: Settings, checkpoint: Checkpoint
) -> Fit:
    """Train a network as it is shaped, on one split if the settings validate."""
    splits, name = validation_splits(data, job) if settings.validates else ([], "")
    part, held = (data.take(rows) for rows in splits[0]) if splits else (data, None)
    trainer = PerceptronTrainer(part, held, settings, job, checkpoint, _seed(job))
    epochs = settings.epochs or max(_STAGES * trainer.epochs, _CLASSIC_EPOCHS * settings.classic)
    stopping = settings.stopping
    if not stopping.patience:  # Adam gains most near the end, as its rate falls
        patience = max(20, epochs // (10 if settings.classic else 2))
        trainer.settings = replace(settings, stopping=replace(stopping, patience=patience))
    net = trainer.train(net, epochs)
    if settings.contrast and net.reason != CALLBACK:
        net = contrasted(net, trainer)
    fit = finished(net, data, job, settings)._replace(state=net)
    if not splits:
        return fit
    rows = splits[0][1]
    name = name if len(splits) == 1 else f"the first of {name}"
    return Fit(fit.network, rows, fit.scores[rows], name, state=net)


def one_epoch(net: Perceptron, data: Data, job: Job, settings: Settings, seen: int) -> Perceptron:
    """Learn from each row once, at a steady rate."""
    settings = replace(settings, batch=settings.batch or TUNING.plain_batch)
    trainer = PerceptronTrainer(data, None, settings, job, Checkpoint(), _seed(job), seen)
    rate_scale = 1.0 if settings.classic or settings.rate else TUNING.stream_rate
    return trainer.train(net, 1, rate_scale, steady=True)


def finished(net: Perceptron, data: Data, job: Job, settings: Settings) -> Fit:
    """The network with its weights exact, unless it is to be contrasted or must meet a budget."""
    network = net.network(settings)
    rounds = settings.contrast and not settings.stopping.has_target
    if rounds or network_bytes(network) > (job.max_bytes or np.inf):
        network = compact(network, data, job.max_bytes)
    return in_sample(network, data, job)


def within_limits(fit: Fit, data: Data, job: Job) -> Fit:
    """A network that has been trained further cannot be resized, so it fits or is refused."""
    network = fit.network
    if network_bytes(network) > (job.max_bytes or np.inf):
        network = compact(network, data, job.max_bytes)
    size, columns = network_bytes(network), len(network.used_columns)
    if size > (job.max_bytes or size) or columns > (job.max_features or columns):
        raise ValueError(
            f"The network now needs max_bytes={size} and max_features={columns}. "
            "Allow those, or fit afresh without warm_start."
        )
    return fit._replace(network=network)


def _seed(job: Job) -> int:
    return int(job.rng(Stream.EPOCHS).integers(2**22))
