"""The work of `compare`: scoring, sizing and timing each model on the same rows."""

import dataclasses
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from pellucid.cli.methods import Budgets
from pellucid.cli.options import Holdout, Reading
from pellucid.estimators.methods import METHODS, Method, make_estimator
from pellucid.evaluate.holdout import fit_on, held_out_score, plan_holdout
from pellucid.evaluate.peers import peer_bytes, peers
from pellucid.kernels.threads import thread_count
from pellucid.network.heads import UNLABELLED
from pellucid.network.layers import Array
from pellucid.network.record import Score
from pellucid.network.schema.batches import read_rows
from pellucid.network.scoring import score_classes, score_quantities, with_unknown_classes
from pellucid.tables.patterns import leaks
from pellucid.tables.table import listed, notice
from pellucid.tables.training import Training

_TIMED_ROWS = (500, 10_000)  # the second only if the first was quick
_QUICK_SECONDS = 0.1


class Result(NamedTuple):
    """The size and the times are those of a fit on all rows, its search for a size included."""

    name: str
    library: str
    score: Score
    size_bytes: int
    fit_seconds: float
    predict_microseconds: float  # a row, in a large batch


class Contest:
    def __init__(
        self, training: Training, holdout: Holdout, reading: Reading, seed: int, jobs: int | None
    ) -> None:
        self.training, self.seed, self.jobs = training, seed, jobs
        self.plan = plan_holdout(training, holdout, seed)
        self.test = self._read_test(holdout.test, reading) if holdout.test else None
        if not self.plan.splits and not self.test:
            raise ValueError(
                "The table has too few distinct rows to hold any out. Add rows, or pass --test."
            )
        if training.large:
            notice(f"The table is large, so {len(training.frame):,} of its rows are compared.")
        for target in training.targets:
            if found := leaks(training.X, training.frame[target], bool(training.classes)):
                notice(f"{target!r} follows from {listed(found)}. If that is a leak, use --ignore.")

    def run(
        self, methods: list[Method] | None, budgets: Budgets, show: Callable[[str], None]
    ) -> tuple[list[Result], dict[str, str]]:
        """The results, and why any model has none."""
        training, fits = self.training, 1 + max(len(self.plan.splits), 1)
        if budgets.max_seconds:
            budgets = dataclasses.replace(budgets, max_seconds=budgets.max_seconds / fits)
        own: dict[str, Any] = {
            name: make_estimator(
                name, training.task, random_state=self.seed, n_jobs=self.jobs, **vars(budgets)
            )
            for name in methods or METHODS[training.task]
        }
        others = peers(training.X, training.task, len(training.targets), self.seed)
        results: list[Result] = []
        failures: dict[str, str] = {}
        with threadpool_limits(thread_count(self.jobs)), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for name, estimator in (own | others).items():
                if name in others and not results:  # the peers alone make no comparison
                    raise ValueError(next(iter(failures.values())))
                try:
                    results.append(self._measure(name, estimator, show))
                except ValueError as error:
                    failures[name] = str(error)
        return results, failures

    def _measure(self, name: str, estimator: Any, show: Callable[[str], None]) -> Result:
        """Scoring comes first, so that loading and compiling are over before anything is timed."""
        training, plan = self.training, self.plan
        show(name)
        outcome = held_out_score(estimator, training, plan, lambda fold: show(f"{name}, {fold}"))
        score = outcome.score if outcome else self._tested(fit_on(estimator, training, plan))
        show(f"{name}, all rows")
        started = time.perf_counter()
        fitted = fit_on(estimator, training, plan)
        seconds = time.perf_counter() - started
        for count in _TIMED_ROWS:
            predict = partial(fitted.predict, training.X[np.arange(count) % len(training.frame)])
            each = min(timeit.repeat(predict, number=1, repeat=2)) / count
            if each * count > _QUICK_SECONDS:
                break
        if hasattr(fitted, "model_"):
            return Result(name, "pellucid", score, fitted.model_.size_bytes, seconds, 1e6 * each)
        return Result(name, "scikit-learn", score, peer_bytes(fitted), seconds, 1e6 * each)

    def _read_test(self, path: Path, reading: Reading) -> tuple[pl.DataFrame, Array]:
        """The labelled rows. A hasty model lends the training table's types and spellings."""
        hasty = make_estimator(None, self.training.task, max_seconds=1e-3, n_jobs=self.jobs)
        model = fit_on(hasty, self.training, self.plan).model_
        dialect = replace(model.dialect, file_columns=tuple(self.training.schema.names))
        try:
            own = dataclasses.replace(reading, drop_rows=None)
            rows = read_rows(replace(model, dialect=dialect), path, own, labelled=True)
        except ValueError as error:
            raise ValueError(f"In the test file {path}: {error}") from None
        truth = np.asarray(rows.truth)
        known = truth >= 0 if self.training.classes else np.all(np.isfinite(truth), 1)
        if not known.any():
            raise ValueError(f"No row of the test file {path} has a label that can be scored.")
        kept = np.flatnonzero(truth != UNLABELLED if self.training.classes else known)
        return rows.X[kept], truth[kept]

    def _tested(self, fitted: Any) -> Score:
        assert self.test
        X, truth = self.test
        if not self.training.classes:
            return score_quantities(truth, fitted.predict(X), "held-out", self.plan.name)
        known, index = truth >= 0, {x: k for k, x in enumerate(fitted.classes_.tolist())}
        answers = np.array([index[x] for x in fitted.predict(X).tolist()])
        parts = truth[known], answers[known], fitted.predict_proba(X)[known]
        score = score_classes(*parts, "held-out", self.plan.name)
        return with_unknown_classes(score, int((~known).sum()))
