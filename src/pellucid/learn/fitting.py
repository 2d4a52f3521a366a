"""From a learner and a table to a `Model`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.finish.assemble import assemble
from pellucid.learn.search.sizing import Fit, within_budgets
from pellucid.network.model import Model
from pellucid.network.record import Record


@dataclass(frozen=True)
class Learner:
    """A way to train a network, and what to ask of the model that is made of it."""

    learn: Callable[[Data, Job], Fit]
    record: Record  # with the method and its settings
    false_alarm_rate: float | None = None
    min_recall: Mapping[int, float] = field(default_factory=dict)  # by class index


class Trained(NamedTuple):
    model: Model
    data: Data
    state: Any  # the learner's own, as in `Fit`


def fit_model(learner: Learner, data: Data, job: Job) -> Trained:
    """Train within the job's budgets, and finish the model."""
    with one_blas_thread():
        return finish_model(learner, within_budgets(learner.learn, data, job), data, job)


def finish_model(learner: Learner, fit: Fit, data: Data, job: Job) -> Trained:
    """Give a trained network its probabilities, status, rules and record."""
    with one_blas_thread():
        model = assemble(
            data, fit, job, learner.record, learner.false_alarm_rate, learner.min_recall
        )
    return Trained(replace(model, dialect=data.dialect), data, fit.state)
