"""Fitting a table too large to hold, with the ordinary learner.

A first model, trained on a small sample, tells which rows are hard. The final one trains on that
sample and on hard rows from the whole table, each weighted to undo its better chance of being kept.
"""

import dataclasses
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from sklearn.base import clone, is_classifier

from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.search.sizing import within_budgets
from pellucid.learn.search.subsample import Sample, Sampler, count_rows, doubts
from pellucid.network.model import Model

if TYPE_CHECKING:
    from pellucid.estimators.base import Estimator

_SCOUT_ROWS = 20_000
_EVEN_ROWS = 150_000
_HARD_ROWS = 350_000
_MOST_CELLS = 25_000_000  # in the final sample; wider tables keep fewer rows


def fit_batches(estimator: "Estimator", batches: Iterable[Any]) -> None:
    started = time.monotonic()
    counts = count_rows(batches, is_classifier(estimator))
    seed = estimator._seed()
    first = Sampler(counts, _SCOUT_ROWS, seed).draw(batches)
    room = min(1.0, _MOST_CELLS / (first.X.shape[1] * (_EVEN_ROWS + _HARD_ROWS)))
    even, hard = int(room * _EVEN_ROWS), int(room * _HARD_ROWS)
    if counts.total() <= even + hard:
        whole = Sampler(counts, counts.total(), seed).draw(batches)
        estimator.fit(whole.X, whole.y, groups=whole.groups)
        return

    scout = _scout(estimator, first)
    doubt = np.average(doubts(scout, first.X, first.y), weights=1 / first.chances)
    sampler = Sampler(counts, even, seed, scout, hard / (counts.total() * max(doubt, 1e-4)))
    sample = sampler.draw(batches)
    data, job, names = estimator._prepare(sample.X, sample.y, 1 / sample.chances, sample.groups)
    data = dataclasses.replace(data, stands_for=counts.total() / len(data))
    job = dataclasses.replace(job, deadline=started + (estimator.max_seconds or np.inf))
    with one_blas_thread():
        fit = within_budgets(estimator._learn, data, job)
        # Scores, calibration and the status thresholds come from the rows that doubt did not pick.
        plain = np.flatnonzero(sample.draws < sample.base_chances)
        weights = (data.weights * sample.chances / sample.base_chances)[plain]
        weights = (weights / weights.mean()).astype(np.float32)
        data = dataclasses.replace(data.take(plain), weights=weights)
        held = sample.draws[fit.rows] < sampler.even_chance
        fit = fit._replace(rows=np.searchsorted(plain, fit.rows[held]), scores=fit.scores[held])
        estimator._keep(data, fit, names, job)

    model = estimator.model_
    labels = model.classes_.tolist() if model.task == "classification" else []
    class_rows = tuple(counts[label] for label in labels)
    record = replace(model.record, rows=counts.total(), class_rows=class_rows, seen=b"")
    estimator.model_ = replace(model, record=record)


def _scout(estimator: "Estimator", sample: Sample) -> Model:
    seconds = estimator.max_seconds and estimator.max_seconds / 4
    scout = clone(estimator).set_params(max_seconds=seconds, false_alarm_rate=None, verbose=False)
    model: Model = scout.fit(sample.X, sample.y, 1 / sample.chances, sample.groups).model_
    return model
