"""The status's learner: a summary of the training rows, and how far from it a row is unfamiliar."""

import math
from collections.abc import Collection

import numpy as np

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.finish.mixture import fit_mixture
from pellucid.learn.finish.status_inputs import USUAL, status_inputs
from pellucid.learn.search.splits import folds_of
from pellucid.network.graph import Network
from pellucid.network.guard import Guard, margins
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.packed import network_bytes
from pellucid.network.scoring import Predictions

# The status's bytes over the network's, by the number of classes, since each needs its clusters.
_CLASSES, _SHARES = (2, 6), (0.5, 2.0)
_ROOMY = 3500  # bytes; beside a larger network the status takes only the least share
_CLEAR_LEAD = 15.0  # in log odds; a wider margin makes a row no more familiar
_ROWS = 2500  # that a summary is made from
_RANGE_ROWS = 20_000  # that show each column's range
_FOLDS = 3
_PLENTY = 2000  # rows, from which the last fold's summary is as good as one of them all
_ALARMS = 15  # false alarms to see among held-out rows, if there are enough, to place the limit


def fit_guard(
    data: Data, job: Job, model: Model, said: Predictions, rate: float, least_margin: float
) -> Guard:
    """Watch every column or, under `max_features`, those that are kept: the rest may be removed.

    `said` is what was answered on the validation rows.
    """
    used, size = model.network.used_columns, network_bytes(model.network)
    watched = used if job.max_features else list(range(len(data.columns)))
    n_classes = data.head.width if data.classifies else 0
    room = min(np.interp(n_classes, _CLASSES, _SHARES) * size, max(_ROOMY, _SHARES[0] * size))
    familiarity, rows, distances = fit_familiarity(data, job, watched, set(used), int(room), rate)
    clear = price = 0.0
    if n_classes > 2:
        leads = _held_out_margins(model, data.values[rows], said)
        (near, far), (narrow, wide) = np.quantile([distances, leads], (0.1, 0.9), 1).T.tolist()
        clear = min(wide, _CLEAR_LEAD / model.classes.sharpness)
        price = (far - near) / max(wide - narrow, clear / 2, 1e-6)
        clear, price = np.array([clear, price], np.float32).tolist()
        distances = distances + price * (clear - leads).clip(0)
    return Guard(familiarity, -limit_of(distances, rate), least_margin, rate, clear, price)


def _held_out_margins(model: Model, values: Array, said: Predictions) -> Array:
    """Margins are wider on training rows, so each gets that of its rank among validation rows."""
    assert said.probabilities is not None
    head = model.classes
    held = margins(np.log(said.probabilities.clip(1e-30)) + head.lean) / head.sharpness
    ranks = np.argsort(np.argsort(margins(model.network.outputs(values))))
    return np.asarray(np.sort(held)[((ranks + 0.5) * len(held) / len(ranks)).astype(np.intp)])


def fit_familiarity(
    data: Data, job: Job, watched: list[int], fenced: Collection[int], room: int, rate: float
) -> tuple[Network, Array, Array]:
    """A network of about `room` bytes that gives minus a row's distance from the training rows.

    With it come some rows, and their distances when they were held out.
    """
    rng = job.rng(Stream.STATUS)
    pool = data if job.splits else data.sample(_RANGE_ROWS, rng)
    inputs = status_inputs(data, pool, job.splits, watched, fenced, rate)
    coding = Network(len(data.columns), inputs, ())
    room -= network_bytes(coding)

    def summary(rows: Array | None) -> Network:
        part = pool.sample(_ROWS, rng, rows)
        x = coding.outputs(part.values).astype(np.float32).clip(-USUAL, USUAL)
        classes = part.target if part.classifies else np.zeros(len(part), np.intp)
        return Network(coding.n_columns, inputs, fit_mixture(x, classes, room, rng))

    wanted = int(np.clip(_ALARMS / max(rate, 1e-9), 1500, 50_000))
    if len(pool) < len(data):  # the summary sees so few of the rows that any will do as held-out
        splits = [(np.arange(len(pool)), rng.integers(len(data), size=4 * wanted))]
    else:
        splits = list(job.splits or folds_of(rng.permutation(len(data)) % _FOLDS))
    rows, distances = np.zeros(0, np.intp), np.zeros(0)
    for train, held in splits:
        if len(train) and len(held) and len(rows) < wanted:
            network, held = summary(train), rng.permutation(held)[: 4 * wanted]
            rows = np.append(rows, held)
            distances = np.append(distances, -network.outputs(data.values[held]))
    if job.splits or len(data) < _PLENTY:
        network = summary(None)
    if not len(rows):
        rows, distances = np.arange(len(data)), -network.outputs(data.values)[:, 0]
    return network, rows, distances


def limit_of(distances: Array, rate: float) -> float:
    """The distance that a share `rate` pass. Beyond the sample, the tail decays exponentially."""
    top = np.sort(distances)[::-1]
    rank = max(rate, 1e-9) * (len(top) + 1)
    limit = np.interp(rank, np.arange(1, len(top) + 1), top)
    if rank < 1:
        limit -= (top[:10].mean() - top[:10][-1]) * math.log(rank)
    return float(np.float32(1.001 * limit + 0.01))  # clear of rounding, where many rows are equal
