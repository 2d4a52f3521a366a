"""Scoring, sizing and timing every method on the same rows, beside scikit-learn's usual models."""

import time
import timeit
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import type_of_target
from threadpoolctl import threadpool_limits

from pellucid.errors import setting
from pellucid.estimators.base import Estimator
from pellucid.estimators.methods import METHODS, Method, make_estimator
from pellucid.evaluate.checks import side_scores
from pellucid.evaluate.examples import Examples, class_indices, read_examples, take
from pellucid.evaluate.fitting import TEST_FILE, blaming
from pellucid.evaluate.folds import Announce, cross_score, fit_on, predictions_of
from pellucid.evaluate.peers import peer_bytes, peers
from pellucid.evaluate.plan import Plan, plan_holdout
from pellucid.evaluate.scores import figure, labelled
from pellucid.kernels.threads import thread_count
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.record import Score
from pellucid.network.schema.trained import read_test
from pellucid.network.signals.training import Recordings
from pellucid.network.signals.windows import as_windows, is_windows
from pellucid.tables.options import Reading, Task
from pellucid.tables.training import Training
from pellucid.text import aligned, percent

_TIMED_ROWS = (500, 10_000)  # the second only if the first was quick
_QUICK_SECONDS = 0.1
_CHOOSERS = ("auto",)  # methods that only pick one of the others
_MOST_WHOLE_CLASSES = 20  # whole numbers with more distinct values are taken for a quantity


class Test(NamedTuple):
    """Rows that give every score, in place of the folds."""

    X: Any
    truth: Array
    name: str


class Result(NamedTuple):
    """The size and the times are those of a fit on all rows, its search for a size included."""

    name: str
    library: str
    score: Score
    size_bytes: int
    fit_seconds: float
    predict_microseconds: float  # a row, in a large batch

    def figures(self) -> dict[str, Any]:
        score = self.score
        ranks = ("auc", "auc_interval", "average_precision", "average_precision_interval")
        own = {"score": score.value, "interval": score.interval, "mean_recall": score.mean_recall}
        return self._asdict() | own | {name: getattr(score, name) for name in ranks}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. It prints as the table of `pellucid compare`.

    Attributes
    ----------
    results : list of Result
        Each model's `name`, `library`, `score`, `size_bytes`, `fit_seconds` and
        `predict_microseconds`.
    failures : dict
        Why any method has no result.
    notes : list of str
        Whatever should be known before the scores are trusted.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from pellucid import compare
    >>> compare(*load_wine(return_X_y=True), methods=["prototype"]).best.name
    'prototype'
    """

    results: list[Result]
    failures: dict[str, str]
    notes: list[str]

    @property
    def best(self) -> Result:
        """Pellucid's highest score; by AUC if no accuracy clearly beats the baseline."""
        own = [x for x in self.results if x.library == "pellucid"]
        telling = any(x.score.beats_baseline for x in own)
        return max(
            own, key=lambda x: (0 if telling else x.score.auc or 0, x.score.value, -x.size_bytes)
        )

    def to_frame(self) -> pl.DataFrame:
        """A Polars frame with a row for each model."""
        return pl.DataFrame([result.figures() for result in self.results])

    def __repr__(self) -> str:
        first = self.results[0].score
        scores, ranks = [], []
        for x in self.results:
            name, score = x.name if x.library == "pellucid" else f"{x.name}*", x.score
            span = " to ".join(figure(score, end) for end in score.interval or ())
            recall = [] if score.mean_recall is None else [percent(score.mean_recall)]
            costs = f"{x.size_bytes:,}", f"{x.fit_seconds:.2f}", f"{x.predict_microseconds:.2f}"
            scores.append([name, figure(score, score.value), span, *recall, *costs])
            auc = _ranked(score.auc, score.auc_interval)
            ranks.append(
                [name, *auc, *_ranked(score.average_precision, score.average_precision_interval)]
            )
        titles = ["Accuracy", _SPAN, "Mean recall"] if first.confusion else ["R²", _SPAN]
        lines = aligned([["Model", *titles, "Bytes", "Fit s", "Predict µs/row"], *scores])
        if first.auc is not None:
            lines += ["", *aligned([["Model", "AUC", _SPAN, "Average precision", _SPAN], *ranks])]
        key = "* From scikit-learn, sized at 4 bytes a stored number, with no input coding."
        return "\n".join([*lines, "", key])


_SPAN = "95% interval"


def _ranked(value: float | None, interval: tuple[float, float] | None) -> list[str]:
    return [f"{value or 0:.3f}", " to ".join(f"{end:.3f}" for end in interval or ())]


def compare(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    task: Task | None = None,
    methods: Sequence[Method] | None = None,
    ordered: bool | None = None,
    test: tuple[Any, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    **budgets: float | None,
) -> Comparison:
    """Score every method beside a tree, a linear model and boosted trees, with size and time.

    Parameters
    ----------
    X, y, groups, ordered
        As in `held_out_score`. Every model is scored on the same held-out rows.
    task : "classification" or "regression", optional
        By default, fractions or more than 20 distinct numbers are a quantity.
    methods : list of str, optional
        Of Pellucid's methods, only these.
    test : tuple of X and y, optional
        Score on these rows instead.
    random_state : int
    n_jobs : int, optional
        Threads for every model; all cores by default.
    **budgets
        `max_bytes`, `max_features` and `max_seconds`, which bind each of Pellucid's methods.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from pellucid import compare
    >>> table = compare(*load_wine(return_X_y=True), methods=["prototype"])
    >>> table.to_frame()["name"].to_list()
    ['prototype', 'tree', 'linear', 'boosted trees']
    """
    examples = read_examples(X, y, task or _task_of(y), groups)
    head, rows = examples.head, None
    if test is not None:
        if isinstance(head, Classes):
            truth = class_indices(head, test[1])
        else:
            truth = np.asarray(test[1], float).reshape(-1, head.width)
        X_test = as_windows(test[0]) if is_windows(test[0]) else test[0]
        rows = Test(X_test, truth, "the test rows")
    arguments = {"random_state": random_state, "n_jobs": n_jobs, **budgets}
    return compare_examples(examples, methods, ordered, rows, arguments)


def _task_of(y: Any) -> Task:
    values = np.asarray(y)
    if values.dtype.kind not in "fiu":
        return "classification"
    few = len(np.unique(values)) <= _MOST_WHOLE_CLASSES
    classes = few and type_of_target(values) in ("binary", "multiclass")
    return "classification" if classes else "regression"


def read_test_file(training: Training | Recordings, path: Path, reading: Reading) -> Test:
    if isinstance(training, Recordings):
        raise ValueError(
            f"Recordings are compared on folds of whole recordings; leave {setting('test')} out."
        )
    with blaming(path):
        batch = read_test(training, path, reading)
        truth = np.asarray(batch.truth)
        kept = np.flatnonzero(labelled(truth))
        if not len(kept) or (training.classes and truth.max() < 0):
            raise ValueError("No row has a label that can be scored.")
    return Test(batch.X[kept], truth[kept], TEST_FILE)


def compare_examples(
    examples: Examples,
    methods: Sequence[Method] | None,
    ordered: bool | None,
    test: Test | None,
    arguments: dict[str, Any],
    show: Announce = str,
) -> Comparison:
    """`arguments` go to each of Pellucid's estimators, whose fits share any `max_seconds`."""
    seed, task = arguments["random_state"], examples.head.task
    plan = plan_holdout(examples, ordered, seed)
    if not plan.splits and not test:
        raise ValueError(
            "The table has too few distinct rows to hold any out. Add rows, or pass "
            f"{setting('test')}."
        )
    if seconds := arguments.get("max_seconds"):
        arguments = arguments | {"max_seconds": seconds / (2 if test else 1 + len(plan.splits))}
    methods = methods or [name for name in METHODS[task] if name not in _CHOOSERS]
    own = {name: make_estimator(name, task, **arguments) for name in methods}
    results: list[Result] = []
    failures: dict[str, str] = {}
    with threadpool_limits(thread_count(arguments["n_jobs"])), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for name, estimator in [*own.items(), *peers(examples, seed).items()]:
            if name not in own and not results:  # the peers alone make no comparison
                raise ValueError(next(iter(failures.values())))
            try:
                results.append(_measure(name, estimator, examples, plan, test, show))
            except ValueError as error:
                failures[name] = str(error)
    highest = max((result.score for result in results), key=lambda score: score.value)
    notes = side_scores(examples, highest, lambda _: None, random_folds=False)[1]
    return Comparison(results, failures, notes if test else [*plan.notes, *notes])


def _measure(
    name: str, estimator: Any, examples: Examples, plan: Plan, test: Test | None, show: Announce
) -> Result:
    """Scoring comes first, so that loading and compiling are over before anything is timed."""
    show(name)
    if test:
        said = predictions_of(fit_on(estimator, examples, plan), test.X, test.truth, examples.head)
        score = examples.head.scorer().add(said).score("held-out", test.name)
    else:
        score = cross_score(estimator, examples, plan, lambda fold: show(f"{name}, {fold}")).score
    show(f"{name}, all rows")
    started = time.perf_counter()
    fitted = fit_on(estimator, examples, plan)
    seconds = time.perf_counter() - started
    for count in _TIMED_ROWS:
        predict = partial(fitted.predict, take(examples.X, np.arange(count) % len(examples)))
        each = min(timeit.repeat(predict, number=1, repeat=2)) / count
        if each * count > _QUICK_SECONDS:
            break
    if isinstance(fitted, Estimator):
        return Result(name, "pellucid", score, fitted.model_.size_bytes, seconds, 1e6 * each)
    return Result(name, "scikit-learn", score, peer_bytes(fitted, examples.X), seconds, 1e6 * each)
