"""Fitting a table too large to hold, with the ordinary learner.

A first model, trained on a small sample, tells which rows are hard. The final one trains on that
sample and on hard rows from the whole table, each weighted to undo its better chance of being kept.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.fitting import Learner, Trained, finish_model, fit_model
from pellucid.learn.search.sizing import within_budgets
from pellucid.learn.search.subsample import Sample, Sampler, count_rows, doubts
from pellucid.network.model import Model

_SCOUT_ROWS = 20_000
_SCOUT_TIME = 0.25  # as a share of the time budget
_EVEN_ROWS = 150_000
_HARD_ROWS = 350_000
_MOST_CELLS = 25_000_000  # in the final sample; wider tables keep fewer rows

# Takes X, y, weights and groups, and gives the arguments of `fit_model`.
Prepare = Callable[[Any, Any, Any, Any], tuple[Learner, Data, Job]]


def fit_large(prepare: Prepare, batches: Iterable[Any], classifies: bool, seed: int) -> Trained:
    started = time.monotonic()
    counts = count_rows(batches, classifies)
    first = Sampler(counts, _SCOUT_ROWS, seed).draw(batches)
    room = min(1.0, _MOST_CELLS / (first.X.shape[1] * (_EVEN_ROWS + _HARD_ROWS)))
    even, hard = int(room * _EVEN_ROWS), int(room * _HARD_ROWS)
    if counts.total() <= even + hard:
        whole = Sampler(counts, counts.total(), seed).draw(batches)
        return fit_model(*prepare(whole.X, whole.y, None, whole.groups))

    scout = _scout(prepare, first)
    doubt = np.average(doubts(scout, first.X, first.y), weights=1 / first.chances)
    sampler = Sampler(counts, even, seed, scout, hard / (counts.total() * max(doubt, 1e-4)))
    sample = sampler.draw(batches)
    spent = time.monotonic() - started
    learner, data, job = prepare(sample.X, sample.y, 1 / sample.chances, sample.groups)
    data = replace(data, stands_for=counts.total() / len(data))
    job = replace(job, deadline=job.deadline - spent)
    with one_blas_thread():
        fit = within_budgets(learner.learn, data, job)

    # Scores, calibration and the status thresholds come from the rows that doubt did not pick.
    plain = np.flatnonzero(sample.draws < sample.base_chances)
    weights = (data.weights * sample.chances / sample.base_chances)[plain]
    data = replace(data.take(plain), weights=(weights / weights.mean()).astype(np.float32))
    held = sample.draws[fit.rows] < sampler.even_chance
    fit = fit._replace(rows=np.searchsorted(plain, fit.rows[held]), scores=fit.scores[held])
    trained = finish_model(learner, fit, data, job)

    model = trained.model
    class_rows = tuple(counts[label] for label in model.classes_.tolist()) if classifies else ()
    record = structs.replace(model.record, rows=counts.total(), class_rows=class_rows, seen=b"")
    return trained._replace(model=structs.replace(model, record=record))


def _scout(prepare: Prepare, sample: Sample) -> Model:
    learner, data, job = prepare(sample.X, sample.y, 1 / sample.chances, sample.groups)
    now = time.monotonic()
    job = replace(job, deadline=now + _SCOUT_TIME * (job.deadline - now), report=None)
    return fit_model(replace(learner, false_alarm_rate=None), data, job).model
