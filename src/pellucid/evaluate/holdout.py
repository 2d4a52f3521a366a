"""Which rows give the reported score, and that score."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy.special import stdtrit
from sklearn.base import clone

from pellucid.cli.options import Holdout
from pellucid.evaluate.cluster import as_tasks
from pellucid.network.layers import Array
from pellucid.network.record import Score
from pellucid.network.scoring import score_classes, score_quantities
from pellucid.tables.patterns import neighbours_are_alike, row_keys, target_persists
from pellucid.tables.table import notice
from pellucid.tables.training import Training

FOLDS = 5
_FEWEST_ROWS = 10  # distinct ones; a smaller table has none to spare
_ENOUGH_RANDOM = 2000  # held-out rows; folds are scored until they have as many
_ENOUGH_GROUPED = 10_000  # more, since groups and stretches differ more than rows do
_ENOUGH_OF_A_CLASS = 30
_FEW_TURNS = 3  # runs of rows for each class


class Plan(NamedTuple):
    splits: list[tuple[Array, Array]]  # the rows that train and the rows that score; maybe none
    name: str
    groups: Array | None = None  # rows that validate together when the size is chosen
    ordered: bool = False  # the last rows validate


class Outcome(NamedTuple):
    score: Score
    truth: Array  # of the held-out rows: class indices, or quantities (n, targets)
    answers: Array


class LastRows:
    """A scikit-learn splitter whose one split validates on the last fifth of the rows."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> list[tuple[Array, Array]]:
        rows = np.arange(len(X))
        cut = len(rows) - math.ceil(len(rows) / FOLDS)
        return [(rows[:cut], rows[cut:])]

    def get_n_splits(self, *_: Any) -> int:
        return 1


def plan_holdout(training: Training, holdout: Holdout, seed: int) -> Plan:
    """With `holdout.test`, the plan still says how to validate, but has no splits."""
    plan = _plan(training, holdout.ordered, np.random.default_rng(seed))
    return plan._replace(splits=[], name="the test file") if holdout.test else plan


def _plan(training: Training, ordered: bool | None, rng: np.random.Generator) -> Plan:
    groups, truth = training.groups, truth_of(training)
    strata = truth if training.task == "classification" else np.zeros(len(truth), np.intp)
    if groups is not None:
        return _plan_groups(groups, strata, bool(ordered), rng)
    if ordered:
        train, held = LastRows().split(truth)[0]
        if not np.isin(strata[held], strata[train]).all():
            notice("Some classes are only in the last rows. Is the file sorted by class, not time?")
        return Plan([(train, held)][: len(train)], "the last fifth of the file", ordered=True)
    _, first, twin = np.unique(row_keys(training.X), return_index=True, return_inverse=True)
    if len(first) < _FEWEST_ROWS:
        return Plan([], "")
    together = ", duplicates kept together" * (len(first) < len(twin))
    quantities = None if training.classes else training.frame[training.targets]
    suspect = ordered is None and target_persists(truth)
    if suspect and neighbours_are_alike(training.X, strata, quantities):
        notice(
            "Neighbouring rows are so alike that a random split would flatter the score, so whole "
            "stretches are held out. --group, --ordered or --shuffled overrides that."
        )
        fold = _stretches(strata)[first][twin]
        splits = _splits(fold, strata, _ENOUGH_GROUPED)
        return Plan(splits, _of(splits, fold, "blocks of consecutive rows") + together, fold)
    fold = _dealt(twin, strata, rng)
    splits = _splits(fold, strata, _ENOUGH_RANDOM)
    return Plan(splits, _of(splits, fold, "random folds") + together)


def _plan_groups(groups: Array, strata: Array, ordered: bool, rng: np.random.Generator) -> Plan:
    if groups.max() < 1:
        raise ValueError("--group needs at least two groups, but all rows are in the same one.")
    if ordered:
        late = groups >= LastRows().split(range(groups.max() + 1))[0][1][0]
        split = np.flatnonzero(~late), np.flatnonzero(late)
        return Plan([split], "the last fifth of the groups", groups)
    fold = _dealt(groups, strata, rng)
    splits = _splits(fold, strata, _ENOUGH_GROUPED)
    return Plan(splits, _of(splits, fold, "folds of whole groups"), groups)


def _dealt(units: Array, strata: Array, rng: np.random.Generator) -> Array:
    """Each row's fold. Units stay whole, and are dealt class by class, the largest first."""
    sizes, first = np.bincount(units), np.unique(units, return_index=True)[1]
    order = np.lexsort(
        (rng.permutation(len(sizes))[np.argsort(np.argsort(first))], -sizes, strata[first])
    )
    fold = np.empty(len(sizes), np.intp)
    fold[order] = np.arange(len(sizes)) % FOLDS
    return fold[units]


def _stretches(strata: Array) -> Array:
    """Which fifth of the file each row is in; of its class, if classes come one after another.

    Classes that take turns must be cut at the same places, or the drift would give them away.
    """
    if np.count_nonzero(np.diff(strata)) >= _FEW_TURNS * (strata.max() + 1):
        return np.arange(len(strata)) * FOLDS // len(strata)
    sizes, order = np.bincount(strata), np.argsort(strata, kind="stable")
    place = np.argsort(order) - (np.cumsum(sizes) - sizes)[strata]
    return np.asarray(place * FOLDS // sizes[strata])


def _splits(fold: Array, strata: Array, enough: int) -> list[tuple[Array, Array]]:
    splits, scored = [], np.zeros(len(fold), bool)
    for k in np.unique(fold)[::-1]:
        held = fold == k
        splits += [(np.flatnonzero(~held), np.flatnonzero(held))] * (not held.all())
        scored |= held
        rarest = np.bincount(strata, scored).min()
        if scored.sum() >= (enough if rarest >= _ENOUGH_OF_A_CLASS else _ENOUGH_GROUPED):
            break
    return splits


def _of(splits: list[Any], fold: Array, what: str) -> str:
    count = len(np.unique(fold))
    return f"{f'{len(splits)} of ' * (len(splits) < count)}{count} {what}"


def truth_of(training: Training) -> Array:
    """Each row's index among the sorted classes, or its quantities (n, targets)."""
    if training.task == "regression":
        return training.frame[training.targets].to_numpy()
    labels = sorted(training.classes)
    return np.asarray(training.y.replace_strict(labels, range(len(labels)), return_dtype=pl.Int64))


def fit_on(
    estimator: Any, training: Training, plan: Plan, rows: Array | None = None, on_dask: bool = False
) -> Any:
    """A fitted copy of any scikit-learn estimator. Pellucid's own validate as the plan says."""
    X, y, groups = training.X, training.y, plan.groups
    if rows is not None:
        X, y, groups = X[rows], y[rows], None if groups is None else groups[rows]
    estimator = clone(estimator)
    if not hasattr(estimator, "fit_batches"):
        return estimator.fit(X, y.to_numpy())
    if plan.ordered:
        estimator.set_params(cv=LastRows())
    for name in ("min_recall", "class_weight"):  # these rows may lack a rare class
        if isinstance(given := getattr(estimator, name, None), dict):
            estimator.set_params(**{name: {k: v for k, v in given.items() if k in y}})
    groups = None if groups is None or not np.ptp(groups) else groups
    if on_dask:
        return estimator.fit_batches(as_tasks([lambda: (X, y, groups)]))
    return estimator.fit(X, y, groups=groups)


def held_out_score(
    estimator: Any, training: Training, plan: Plan, announce: Callable[[str], object] = str
) -> Outcome | None:
    """Fit a copy on each split and score the rows that it left out. None if there are no splits."""
    if not plan.splits:
        return None
    truth, labels, X = truth_of(training), sorted(training.classes), training.X
    if hasattr(estimator, "false_alarm_rate"):  # the score does not need the status
        estimator = clone(estimator).set_params(false_alarm_rate=None)
    answers, chances = [], []
    for k, (rows, held) in enumerate(plan.splits, 1):
        if labels and np.ptp(truth[rows]) == 0:  # one class is all that these rows can teach
            answers.append(np.full(len(held), truth[rows[0]]))
            chances.append(np.eye(len(labels))[answers[-1]])
            continue
        announce(f"fold {k} of {len(plan.splits)}")
        own = fit_on(estimator, training, plan, rows)
        if not labels:
            answers.append(own.predict(X[held]).reshape(len(held), -1))
            continue
        index = {label: j for j, label in enumerate(labels)}
        answers.append(np.array([index[label] for label in own.predict(X[held]).tolist()]))
        chances.append(np.zeros((len(held), len(labels))))
        chances[-1][:, [index[x] for x in own.classes_.tolist()]] = own.predict_proba(X[held])
    held = np.concatenate([held for _, held in plan.splits])
    truth, given = truth[held], np.concatenate(answers)
    if labels:
        score = score_classes(truth, given, np.concatenate(chances), "held-out", plan.name)
    else:
        score = score_quantities(truth, given, "held-out", plan.name)
    if plan.groups is not None or plan.ordered:
        units = (
            np.arange(len(held)) * FOLDS // len(held) if plan.groups is None else plan.groups[held]
        )
        score = widened(score, truth, given, units)
    return Outcome(score, truth, given)


def widened(score: Score, truth: Array, answers: Array, units: Array) -> Score:
    """Rows of one group or stretch err together, so the interval counts those units, not rows."""
    if score.metric == "accuracy":
        parts = (truth == answers) - score.value
    else:
        unit = np.abs(truth).max(0).clip(1e-300)
        errors, spreads = ((truth - answers) / unit) ** 2, ((truth - truth.mean(0)) / unit) ** 2
        variance = np.where(spreads.any(0), spreads.mean(0), np.inf)
        parts = ((errors - errors.mean(0) / variance * spreads) / variance).mean(1)
    sums = np.bincount(np.unique(units, return_inverse=True)[1], parts)
    if len(sums) < 2 or score.interval is None:
        return score
    error = math.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(parts)
    half = float(stdtrit(len(sums) - 1, 0.975)) * error
    floor = 0.0 if score.metric == "accuracy" else -math.inf
    low = max(floor, min(score.interval[0], score.value - half))
    return replace(score, interval=(low, min(1.0, max(score.interval[1], score.value + half))))
