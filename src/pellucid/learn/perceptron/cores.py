"""Hard-core networks: a small frozen network for each class, under one layer that joins them.

A core is a `Network` with one output: the log odds of its class against the rest.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from msgspec.structs import astuple
from scipy.linalg import block_diag

from pellucid.kernels.threads import in_threads, thread_count
from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.checkpoint import Checkpoint
from pellucid.learn.finish.compact import compact
from pellucid.learn.inputs import Inputs
from pellucid.learn.lookups import plan_lookups, with_lookups, with_new_categories
from pellucid.learn.perceptron.fit import fit_perceptron
from pellucid.learn.perceptron.growth import Shape
from pellucid.learn.perceptron.state import Perceptron, Settings, new_perceptron, planned_inputs
from pellucid.learn.perceptron.trainer import PerceptronTrainer
from pellucid.learn.perceptron.tuning import TUNING
from pellucid.learn.search.sizing import Fit, checked, in_sample
from pellucid.learn.search.splits import validation_splits
from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Activation, Dense, Layer
from pellucid.network.packed import snap

# The joining layer reads tanh(log odds / _REACH). A core may be wildly sure of rows unlike any that
# it was trained on, and a bounded vote lets a later core outvote it.
_REACH = 8.0
_SHAPE = Shape(depth=1, width=8, alpha_scale=2.0)
_FEW_CLASSES = 30  # among more, each core has a small job and trains for fewer epochs
_ROWS = 50_000  # that shape the shared curves, and that train the joining layer
_TWO_CLASSES = Classes("core", (False, True), "bool")


def fit_cores(data: Data, job: Job, settings: Settings, checkpoint: Checkpoint) -> Fit:
    """The fit's `state` is each class's core, and each core as it was trained."""
    lookups, rows = plan_lookups(data, job)
    fit = lookups.fit(partial(_fit_cores, settings, checkpoint), rows, data, job)
    return fit._replace(state=(_parted(fit.network, fit.state), fit.state))


def _fit_cores(settings: Settings, checkpoint: Checkpoint, data: Data, job: Job) -> Fit:
    splits, name = validation_splits(data, job)
    job = replace(job, splits=splits, split_name=name)
    inputs, count = _shared_inputs(data, job, settings, checkpoint), data.head.width
    effort = min(1.0, (_FEW_CLASSES / count) ** 0.7)
    settings = replace(settings, bends=False, widest=_affordable(inputs, count, job), effort=effort)

    def train(k: int) -> Fit:
        now, share = time.monotonic(), min(1, thread_count(job.n_jobs) / (count - k))
        own = replace(job, n_jobs=1, deadline=now + 0.9 * share * (job.deadline - now))
        return _fit_core(data, k, own, settings, checkpoint, inputs)

    fits = in_threads(train, range(count), job.n_jobs)
    nets = [fit.state for fit in fits]
    cores = [_as_core(net.network(settings)) for net in nets]
    join = _joining_layer(cores, range(count), data, job, checkpoint)
    network = compact(_joined(cores, join), data, job.max_bytes)
    fit = in_sample(network, data, job)
    if fits[0].split:
        votes = np.tanh(np.column_stack([np.diff(own.scores) for own in fits]) / _REACH)
        scores = votes @ join.weights.T + join.bias
        fit = checked(Fit(network, fits[0].rows, scores, fits[0].split), data)
    return fit._replace(state=nets)


def add_cores(
    cores: Sequence[Network], answers: Sequence[int], data: Data, job: Job, settings: Settings
) -> tuple[Fit, list[Network], list[Perceptron]]:
    """Train a core, with input curves of its own, for each of the `answers` that has none."""
    new = [_fit_core(data, k, job, settings, Checkpoint()) for k in answers[len(cores) :]]
    cores = [
        *(with_new_categories(core, data) for core in cores),
        *(_as_core(fit.network) for fit in new),
    ]
    join = _joining_layer(cores, answers, data, job, Checkpoint())
    join = Dense(snap(join.weights, 16), snap(join.bias, 16))
    return in_sample(_joined(cores, join), data, job), cores, [fit.state for fit in new]


def _fit_core(
    data: Data,
    k: int,
    job: Job,
    settings: Settings,
    checkpoint: Checkpoint,
    inputs: Inputs | None = None,
) -> Fit:
    title, report = f"core {k + 1} of {data.head.width}", job.report
    job = replace(
        job,
        seed=int(job.rng(Stream.CORES, k).integers(2**31)),
        max_bytes=None,
        report=report and (lambda line: report(f"{title}, {line}")),
    )
    data = replace(data, target=(data.target == k).astype(np.intp), head=_TWO_CLASSES)
    learn = partial(
        fit_perceptron, settings=settings, checkpoint=checkpoint, inputs=inputs, shapes=[_SHAPE]
    )
    return with_lookups(learn, data, job)


def _shared_inputs(data: Data, job: Job, settings: Settings, checkpoint: Checkpoint) -> Inputs:
    """Curves that a short run on all classes has shaped, so that they are stored only once."""
    if settings.classic or settings.hidden is not None:
        return planned_inputs(data, settings)
    plain, rng = Settings(alpha=settings.alpha), job.rng(Stream.SHARED_CURVES)
    scout = new_perceptron(data, (32,), plain, rng)
    now = time.monotonic()
    job = replace(job, deadline=now + (job.deadline - now) / 4, report=None)
    trainer = PerceptronTrainer(data.sample(_ROWS, rng), None, plain, job, checkpoint, 0)
    return trainer.train(scout, trainer.epochs).inputs


def _affordable(inputs: Inputs, count: int, job: Job) -> int:
    """The units that a core may have, at a byte a weight."""
    if job.max_bytes is None:
        return Settings.widest
    room = job.max_bytes - 2 * len(inputs.knots) - count * (count + 4)
    return int(np.clip(room // (count * (len(inputs) + 5)), 1, Settings.widest))


def _as_core(network: Network) -> Network:
    *layers, last = network.layers
    assert isinstance(last, Dense)
    odds = Dense(np.diff(last.weights, axis=0), np.diff(last.bias))
    return Network(network.n_columns, network.inputs, (*layers, odds))


def _joining_layer(
    cores: Sequence[Network], answers: Sequence[int], data: Data, job: Job, checkpoint: Checkpoint
) -> Dense:
    """Train a softmax layer on the cores' votes, starting from each class reading its own core."""
    count, data = len(cores), data.sample(_ROWS, job.rng(Stream.JOINING))
    votes = np.tanh(np.hstack([core.outputs(data.values) for core in cores]) / _REACH)
    gain, means = _REACH / 2, votes.mean(0)
    inputs = Inputs(  # gain · (vote − mean)
        count,
        source=np.arange(count, dtype=np.int32),
        codes=np.full(count, np.nan, np.float32),
        starts=np.arange(count + 1, dtype=np.uint32),
        knots=np.tile(np.array([-1, 1], np.float32), count),
        fills=np.zeros(count, np.float32),
        means=np.asarray((means + 1) / 2, np.float32),
        rises=np.full(count, 2 * gain, np.float32),
    )
    own = _REACH * np.eye(count)[list(answers)]
    start = np.vstack([own / gain, means @ own]).astype(np.float32)
    net = Perceptron(inputs, inputs.rises, (start,), np.repeat([[0.0], [1.0]], count, axis=1))
    rows = replace(data, values=votes.astype(np.float32))
    trainer = PerceptronTrainer(rows, None, Settings(), replace(job, report=None), checkpoint, 0)
    (weights,) = trainer.train(net, trainer.epochs // 2, TUNING.joining_rate).weights
    links = gain * weights[:-1] * (abs(weights[:-1]) > 0.02)
    return Dense(links.T, weights[-1] - means @ links)


def _joined(cores: Sequence[Network], join: Dense) -> Network:
    """The cores side by side. An input that several of them have is stored once."""
    inputs = {astuple(coded): coded for core in cores for coded in core.inputs}
    places = {key: j for j, key in enumerate(inputs)}
    layers: list[Layer] = []
    for same in zip(*(core.layers for core in cores), strict=True):
        dense = [layer for layer in same if isinstance(layer, Dense)]
        if not dense:
            layers.append(same[0])
            continue
        blocks = [layer.weights for layer in dense]
        if layers:
            weights = block_diag(*blocks)
        else:
            weights = np.zeros((sum(map(len, blocks)), len(inputs)), np.float32)
            for core, block, rows in zip(cores, blocks, _spans(map(len, blocks)), strict=True):
                weights[rows, [places[astuple(coded)] for coded in core.inputs]] = block
        layers.append(Dense(weights, np.concatenate([layer.bias for layer in dense])))
    layers += [Activation("tanh", 1 / _REACH), join]
    return Network(cores[0].n_columns, tuple(inputs.values()), tuple(layers))


def _parted(network: Network, nets: Sequence[Perceptron]) -> list[Network]:
    """Undo `_joined`, for cores that share their inputs."""
    depths = zip(*((*net.hidden, 1) for net in nets), strict=True)
    cores = []
    for spans in zip(*map(_spans, depths), strict=True):
        layers, below = list(network.layers[:-2]), slice(None)
        for i, rows in enumerate(spans):
            whole = layers[2 * i]
            assert isinstance(whole, Dense)
            layers[2 * i], below = Dense(whole.weights[rows, below], whole.bias[rows]), rows
        cores.append(Network(network.n_columns, network.inputs, tuple(layers)))
    return cores


def _spans(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
