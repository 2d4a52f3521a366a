"""From a learner and a table to a `Model`."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.finish.assemble import assemble
from pellucid.learn.finish.decision import Decision
from pellucid.learn.search.sizing import Fit, within_budgets
from pellucid.learn.search.splits import FOLDS, validation_splits
from pellucid.learn.signals.choice import used_features
from pellucid.network.model import Model
from pellucid.network.record import Record

_ENOUGH_FOR_A_RECALL = 300  # validation rows of its class


@dataclass(frozen=True)
class Learner:
    """A way to train a network, and what to ask of the model that is made of it."""

    learn: Callable[[Data, Job], Fit]
    record: Record  # with the method and its settings
    false_alarm_rate: float | None = None
    decision: Decision = field(default_factory=Decision)


class Trained(NamedTuple):
    model: Model
    data: Data
    state: Any  # the learner's own, as in `Fit`


def fit_model(learner: Learner, data: Data, job: Job) -> Trained:
    """Train within the job's budgets, and finish the model."""
    with one_blas_thread():
        fit = within_budgets(learner.learn, data, _pooling(learner.decision, data, job))
    return finish_model(learner, fit, data, job)


def _pooling(decision: Decision, data: Data, job: Job) -> Job:
    """Validate on more folds, if a cut-off is to rest on the rows of a rare class."""
    if not decision.min_recall or job.splits:
        return job
    fewest = np.bincount(data.target, minlength=data.head.width)[list(decision.min_recall)].min()
    folds = math.ceil(FOLDS * _ENOUGH_FOR_A_RECALL / max(1, int(fewest)))
    splits, name = validation_splits(data, job, least_folds=folds)
    return dataclasses.replace(job, splits=splits, split_name=name)


def finish_model(learner: Learner, fit: Fit, data: Data, job: Job) -> Trained:
    """Give a trained network its probabilities, status, rules and record."""
    data, fit = used_features(data, fit)
    with one_blas_thread():
        model = assemble(data, fit, job, learner.record, learner.false_alarm_rate, learner.decision)
    return Trained(replace(model, dialect=data.dialect, signals=data.signals), data, fit.state)
