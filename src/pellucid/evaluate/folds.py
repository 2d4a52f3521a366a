"""Fitting copies of any scikit-learn estimator on a plan's splits, and pooling what they say."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from pellucid.estimators.base import Estimator
from pellucid.evaluate.cluster import as_tasks
from pellucid.evaluate.examples import Examples, class_indices, take
from pellucid.evaluate.plan import Plan
from pellucid.learn.search.splits import LastRows
from pellucid.network.heads import Classes, Head
from pellucid.network.layers import Array
from pellucid.network.record import Score
from pellucid.network.scoring import Predictions

Announce = Callable[[str], object]  # takes a line of progress


class Outcome(NamedTuple):
    score: Score
    rows: Array  # that were held out
    predictions: Predictions
    leans: Array  # under `min_recall`, that of each row's network (n, classes)


def fit_on(
    estimator: Any, examples: Examples, plan: Plan, rows: Array | None = None, on_dask: bool = False
) -> Any:
    """A fitted copy. Pellucid's own estimators validate as the plan says."""
    X, y, groups, head = examples.X, examples.y, plan.groups, examples.head
    if rows is not None:
        X, y, groups = (None if part is None else take(part, rows) for part in (X, y, groups))
    estimator = clone(estimator)
    if not isinstance(estimator, Estimator):
        return estimator.fit(X, np.asarray(y))
    if plan.ordered:
        estimator.set_params(cv=LastRows())
    if rows is not None and isinstance(head, Classes):
        _forget(estimator, set(np.delete(head.array, examples.truth[rows]).tolist()))
    if groups is not None and not np.ptp(groups):
        groups = None
    if on_dask:
        return estimator.fit_batches(as_tasks([lambda: (X, y, groups)]))
    return estimator.fit(X, y, groups=groups)


def _forget(estimator: Estimator, absent: set[Any]) -> None:
    """Take rare classes, which a fold may lack, out of the arguments that name classes."""
    for name in ("min_recall", "threshold", "class_weight"):
        if isinstance(given := getattr(estimator, name, None), dict):
            estimator.set_params(**{name: {k: v for k, v in given.items() if k not in absent}})


def predictions_of(fitted: Any, X: Any, truth: Array, head: Head) -> Predictions:
    """In terms of this head, whose classes the fitted estimator may not all know."""
    if not isinstance(head, Classes):
        return Predictions(truth, np.reshape(fitted.predict(X), truth.shape))
    probabilities = np.zeros((len(truth), head.width))
    probabilities[:, class_indices(head, fitted.classes_)] = fitted.predict_proba(X)
    return Predictions(truth, class_indices(head, fitted.predict(X)), probabilities)


def cross_score(
    estimator: Any, examples: Examples, plan: Plan, announce: Announce = str, statuses: bool = False
) -> Outcome:
    """Fit a copy on each split, and score the rows that they left out, pooled.

    They leave `min_recall` aside, since its one cut-off is to be chosen on those rows.
    """
    head, truth = examples.head, examples.truth
    wanted = getattr(estimator, "min_recall", None)
    if own := isinstance(estimator, Estimator):
        estimator = clone(estimator)
        if wanted:
            estimator.set_params(min_recall=None)
        if not statuses:
            estimator.set_params(false_alarm_rate=None)
    parts, leans = [], []
    for k, (train, held) in enumerate(plan.splits, 1):
        leans.append(np.zeros((len(held), head.width)))
        if truth.ndim == 1 and not np.ptp(truth[train]):  # one class is all that these rows teach
            answers = np.full(len(held), truth[train[0]])
            parts.append(Predictions(truth[held], answers, np.eye(head.width)[answers]))
            continue
        announce(f"fold {k} of {len(plan.splits)}")
        fitted, X = fit_on(estimator, examples, plan, train), take(examples.X, held)
        with warnings.catch_warnings():  # whole groups bring new categories on purpose
            warnings.filterwarnings("ignore", "The model knows none of the values")
            said = predictions_of(fitted, X, truth[held], head)
            if own and fitted.model_.guard:
                status = fitted.model_.status(X, fitted.n_jobs)
                said = said._replace(flagged=status == "unfamiliar" if wanted else status != "ok")
        if own and wanted:
            leans[-1][:, np.unique(truth[train])] = fitted.model_.classes.lean
        parts.append(said)

    rows = np.concatenate([held for _, held in plan.splits])
    pooled = Predictions.joined(parts)._replace(
        units=None if plan.units is None else plan.units[rows]
    )
    score = head.scorer().add(pooled).score("held-out", plan.name, stand_ins=len(plan.splits))
    return Outcome(score, rows, pooled, np.concatenate(leans))
