"""A model of healthy rows alone, made by the status's own learner."""

from dataclasses import replace

import numpy as np
from msgspec import structs
from scipy.linalg import qr

from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.finish.assemble import fingerprint
from pellucid.learn.finish.mixture import mixture_bytes
from pellucid.learn.finish.status import fit_familiarity, limit_of
from pellucid.learn.finish.summaries import summarise
from pellucid.learn.search.series import is_series
from pellucid.learn.search.sizing import OverBudgetError
from pellucid.learn.search.splits import folds_of, stretches
from pellucid.network.graph import Network
from pellucid.network.layers import Distance, GroupMinimum
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
from pellucid.network.overlap import sketch
from pellucid.network.packed import network_bytes
from pellucid.network.record import Record

_MOST_CLUSTERS = 16
_ROWS_A_CLUSTER = 80
_BYTES_A_COLUMN = 8  # for its input
_SHRINK = 0.7  # of the room, each time that the network passes its budget
_SAMPLE = 2000  # rows that choose the columns


def fit_novelty(data: Data, job: Job, record: Record, rate: float) -> Model:
    names = [column.name for column in data.columns]
    if not job.splits and is_series(data.values, data.target, names):
        # Random folds would hold out rows whose neighbours train, and set the limit too low.
        job = replace(job, splits=list(folds_of(stretches(data.target))))
    with one_blas_thread():
        network = _within_budget(data, job, _watched(data, job), rate)
    record = structs.replace(
        record, rows=len(data), fingerprint=fingerprint(data), seen=sketch(data.values)
    )
    return Model(
        data.columns,
        Novelty(false_alarm_rate=rate),
        network,
        summaries=summarise(data),
        dialect=data.dialect,
        signals=data.signals,
        record=record,
    )


def _watched(data: Data, job: Job) -> list[int]:
    """Every column or, under `max_features`, those that best account for the rest."""
    if (job.max_features or len(data.columns)) >= len(data.columns):
        return list(range(len(data.columns)))
    x = data.sample(_SAMPLE, job.rng(Stream.NOVELTY)).values.astype(float)
    x = np.nan_to_num(x - np.nansum(x, 0) / (x == x).sum(0).clip(1))
    x /= np.linalg.norm(x, axis=0).clip(1e-300)
    return sorted(qr(x.T @ x, mode="r", pivoting=True)[1][: job.max_features].tolist())


def _within_budget(data: Data, job: Job, watched: list[int], rate: float) -> Network:
    clusters = min(_MOST_CLUSTERS, 1 + len(data) // _ROWS_A_CLUSTER)
    room = mixture_bytes(len(watched), clusters) + _BYTES_A_COLUMN * len(watched)
    room = min(room, job.max_bytes or room)
    while True:
        familiarity, _, distances = fit_familiarity(data, job, watched, (), room, rate)
        network = _with_alarm(familiarity, limit_of(distances, rate))
        if job.max_bytes is None or network_bytes(network) <= job.max_bytes:
            return network
        if room < mixture_bytes(len(watched), 1):
            raise OverBudgetError(job.max_bytes, network)
        room = int(_SHRINK * room)


def _with_alarm(familiarity: Network, limit: float) -> Network:
    """Distances in units of the limit, and a unit of another class that is always 1 away."""
    *mix, clusters, _ = familiarity.layers
    assert isinstance(clusters, Distance)
    nowhere = np.zeros(clusters.centres.shape[1])
    units = Distance(
        np.vstack([clusters.centres, nowhere]),
        np.vstack([clusters.relevances, nowhere]),
        np.append(clusters.scales, clusters.scales[0]) / limit,
        np.append(clusters.offsets / limit, 1),
    )
    groups = GroupMinimum((len(clusters.scales), 1))
    return structs.replace(familiarity, layers=(*mix, units, groups))
