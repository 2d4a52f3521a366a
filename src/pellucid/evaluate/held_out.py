"""The held-out score of an estimator, and the model that it belongs to."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace
from sklearn.base import clone, is_classifier, is_regressor

from pellucid.estimators.base import Estimator
from pellucid.estimators.targets import read_decision
from pellucid.evaluate.checks import side_scores
from pellucid.evaluate.examples import Examples, read_examples
from pellucid.evaluate.folds import Announce, Outcome, cross_score, fit_on
from pellucid.evaluate.plan import Plan, plan_holdout
from pellucid.evaluate.scores import cautions
from pellucid.learn.data import Data
from pellucid.learn.finish.assemble import with_rules
from pellucid.learn.finish.decision import recall_notes, with_recalls
from pellucid.learn.finish.intervals import fit_intervals
from pellucid.network.heads import Quantities, Task
from pellucid.network.model import Model
from pellucid.network.record import Score, SideScore


@dataclass(frozen=True)
class HeldOutScore:
    """What `held_out_score` found.

    Attributes
    ----------
    score : float
        Accuracy from 0 to 1, or R².
    interval : tuple of float
        Its 95% interval, for the model that is trained on all rows.
    baseline : float
        The score of always giving the commonest class, or the mean.
    split : str
        Which rows were held out, in words.
    notes : tuple of str
        Whatever should be known before the score is trusted.
    side_scores : tuple of SideScore
        The score again, without a column that it rests on, or on unseen values of one.
    details : Score
        Every figure, such as `auc`, `average_precision`, `confusion` and `rmse`.
    estimator : estimator or None
        With `refit` or `min_recall`, the copy that was fitted on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from pellucid import PrototypeClassifier, held_out_score
    >>> held_out_score(PrototypeClassifier(), *load_wine(return_X_y=True)).details.auc > 0.99
    True
    """

    score: float
    interval: tuple[float, float] | None
    baseline: float | None
    split: str
    notes: tuple[str, ...]
    side_scores: tuple[SideScore, ...] = field(repr=False)
    details: Score = field(repr=False)
    estimator: Any = field(repr=False)


def held_out_score(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    ordered: bool | None = None,
    refit: bool = False,
) -> HeldOutScore:
    """Score an estimator on rows that its copies never saw, as `pellucid fit` does.

    Parameters
    ----------
    estimator : estimator
        Pellucid's, or any of scikit-learn's kind; a classifier needs `predict_proba`. It is not
        changed. Its `random_state` also deals the folds.
    X : array, list of rows, data frame or windows
    y : array-like of shape (n_rows,), or (n_rows, n_targets) for quantities
    groups : array-like of shape (n_rows,) or str, optional
        Rows that share a value are held out together. A name is that of a column of `X`, which is
        then no input. By default, a column such as `patient_id` is taken; False takes none.
    ordered : bool, optional
        True scores the last rows, and False random ones. By default, stretches are held out if the
        rows are a series, and otherwise random folds.
    refit : bool
        Also fit a copy on all rows, with this score in its record. Under `min_recall` there is
        always one, since the score is at that very model's cut-off.

    Returns
    -------
    HeldOutScore

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from pellucid import PrototypeClassifier, held_out_score
    >>> result = held_out_score(PrototypeClassifier(), *load_wine(return_X_y=True))
    >>> result.split, result.interval[0] < result.score
    ('5 random folds', True)
    """
    if not (is_classifier(estimator) or is_regressor(estimator)):
        raise TypeError(f"Expected a classifier or a regressor, not {estimator!r}.")
    task: Task = "classification" if is_classifier(estimator) else "regression"
    examples = read_examples(X, y, task, groups)
    plan = plan_for(estimator, examples, ordered)
    if not plan.splits:
        raise ValueError("The table has too few distinct rows to hold any out for a score.")
    assessment = Assessment(estimator, examples, plan)
    outcome, sides, notes = assessment.score(statuses=refit or bool(assessment.wanted))
    fitted = assessment.fit(outcome, sides, notes) if refit or assessment.wanted else None
    score = outcome.score
    if isinstance(fitted, Estimator):
        score, notes = fitted.model_.record.score or score, fitted.model_.record.notes
    moved = any(getattr(estimator, x, None) for x in ("min_recall", "threshold", "class_weight"))
    notes = (*cautions(score, moved), *notes)
    return HeldOutScore(
        score.value, score.interval, score.baseline, score.split, notes, sides, score, fitted
    )


def plan_for(estimator: Any, examples: Examples, ordered: bool | None) -> Plan:
    """A cut-off needs all the rows that can be had of its class."""
    seed = getattr(estimator, "random_state", None)
    every_fold = bool(getattr(estimator, "min_recall", None))
    return plan_holdout(examples, ordered, seed if isinstance(seed, int) else 0, every_fold)


class Assessment:
    """Scoring, and then a fit on all rows. Under a time limit, scoring gets up to half of it."""

    def __init__(
        self, estimator: Any, examples: Examples, plan: Plan, announce: Announce = str
    ) -> None:
        self.estimator, self.examples, self.plan = estimator, examples, plan
        self.announce, self.started = announce, time.monotonic()
        seconds = estimator.max_seconds if isinstance(estimator, Estimator) else None
        self.seconds = seconds if seconds and seconds > 0 else None
        given = estimator.get_params() if isinstance(estimator, Estimator) else {}
        self.wanted = read_decision(given, examples.head).min_recall

    def stand_in(self) -> Any:
        """The estimator, with one fold's share of any time limit."""
        if not self.seconds:
            return self.estimator
        seconds = self.seconds / 2 / len(self.plan.splits)
        return clone(self.estimator).set_params(max_seconds=seconds)

    def score(self, statuses: bool) -> tuple[Outcome, tuple[SideScore, ...], tuple[str, ...]]:
        """The held-out score, with its side scores and notes."""
        examples, plan, estimator = self.examples, self.plan, self.stand_in()
        outcome = cross_score(estimator, examples, plan, self.announce, statuses)
        took = self._spent()

        def rescore(other: Examples) -> Score | None:
            if self.seconds and self._spent() + took > self.seconds / 2:
                return None
            own = plan if other.groups is examples.groups else plan_for(estimator, other, None)
            try:
                return cross_score(estimator, other, own, self.announce).score
            except ValueError:  # the estimator needs that column, as for a direction that it has
                return None

        sides, notes = side_scores(examples, outcome.score, rescore, plan.random)
        return outcome, tuple(sides), (*plan.notes, *notes)

    def fit(
        self,
        outcome: Outcome | None = None,
        sides: tuple[SideScore, ...] = (),
        notes: tuple[str, ...] = (),
        on_dask: bool = False,
    ) -> Any:
        """A copy that is fitted on all rows, with what scoring found in its model."""
        self.announce("all rows")
        estimator = clone(self.estimator)
        if self.seconds:
            estimator.set_params(max_seconds=max(self.seconds / 2, self.seconds - self._spent()))
        if outcome and self.wanted:
            estimator.set_params(min_recall=None)
        fitted = fit_on(estimator, self.examples, self.plan, on_dask=on_dask)
        if not isinstance(fitted, Estimator):
            return fitted
        fitted.set_params(**self.estimator.get_params())
        model = fitted.model_ if outcome is None else self._informed(fitted.model_, outcome)
        notes += model.record.notes
        record = replace(model.record, side_scores=sides, notes=notes, group=self.examples.group)
        fitted.model_ = replace(model, record=record)
        return fitted

    def _informed(self, model: Model, outcome: Outcome) -> Model:
        """The model with the held-out score, its cut-off, and intervals if it had none."""
        head, said, score = model.head, outcome.predictions, outcome.score
        if self.wanted and said.probabilities is not None:
            values, truth = model.values(self.examples.X), self.examples.truth
            usable = tuple(range(len(model.columns)))
            data = Data(model.columns, values, truth, np.ones(len(truth), np.float32), head, usable)
            logits = np.log(said.probabilities.clip(1e-30)) + outcome.leans
            max_bytes = self.estimator.max_bytes
            model, said = with_recalls(model, data, said, logits, self.wanted, max_bytes)
            score = head.scorer().add(said).score(score.basis, score.split, score.stand_ins)
            notes = [*model.record.notes]
            notes += recall_notes(model.record.recalls, model.classes.labels, held_out=True)
            model = with_rules(
                replace(model, record=replace(model.record, notes=tuple(notes))), data
            )
        if isinstance(head, Quantities) and head.intervals is None:
            values, truth = model.values(self.examples.X), self.examples.truth
            intervals = fit_intervals(model, values, truth, outcome.rows, said.answers)
            model = replace(model, head=replace(head, intervals=intervals))
        return replace(model, record=replace(model.record, score=score))

    def _spent(self) -> float:
        return time.monotonic() - self.started
