"""What every estimator shares: its common arguments, reading the table, and the fitted `Model`."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from pellucid.estimators.arguments import (
    check_number,
    read_cells,
    read_groups,
    read_seed,
    read_weights,
)
from pellucid.estimators.importances import feature_importances
from pellucid.estimators.splits import given_splits
from pellucid.estimators.targets import Target, class_target, quantity_target, read_decision
from pellucid.learn.data import Data, Job
from pellucid.learn.fitting import Learner, Trained, fit_model
from pellucid.learn.large import fit_large
from pellucid.learn.search.sizing import Fit
from pellucid.learn.signals.choice import with_features
from pellucid.network.heads import Classes, Head
from pellucid.network.layers import Array
from pellucid.network.partitions import as_batches, is_partitioned
from pellucid.network.record import Record
from pellucid.network.schema import cells
from pellucid.network.schema.column import Dialect
from pellucid.network.schema.infer import read_columns
from pellucid.network.schema.match import check_width
from pellucid.network.signals.windows import as_windows, is_windows


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):
    """Subclasses are dataclasses too, and supply `method` and `_learn`."""

    method: ClassVar[str]

    max_bytes: int | None = None
    max_features: int | None = None
    max_seconds: float | None = None
    cv: Any = None
    false_alarm_rate: float | None = 0.01
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: bool | Callable[[str], None] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on a table of raw values, and set `model_`.

        Parameters
        ----------
        X : array, list of rows, or a pandas, Polars, pyarrow or Dask frame
            Numbers in any units, text, booleans and gaps. Or windows of samples: an array
            (n_windows, n_channels, n_samples), a list of (n_channels, n_samples), or `Windows`.
        y : array-like of shape (n_rows,), or (n_rows, n_targets) for quantities
        sample_weight : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            Rows that share a value, such as a patient or a run, validate together.
        """
        if is_partitioned(X):
            if sample_weight is not None:
                raise ValueError("A Dask DataFrame takes no sample_weight; use class_weight.")
            return self.fit_batches(as_batches(X, y, groups))
        return self._keep(fit_model(*self._prepare(X, y, sample_weight, groups)))

    def fit_batches(self, batches: Iterable[Any]) -> Self:
        """Train on a table too large to hold.

        Parameters
        ----------
        batches : iterable of (X, y) or (X, y, groups)
            It is read three times, so it cannot be a generator.
        """
        seed = read_seed(self.random_state)
        return self._keep(fit_large(self._prepare, batches, is_classifier(self), seed))

    def predict(self, X: Any) -> Array:
        """Each row's label, or its target values. `X` is as in `fit`."""
        table = self._table(X)
        return self.model_.predict(table, self.n_jobs)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the effect on the outputs: 0 if the network does not read it."""
        check_is_fitted(self, "model_")
        return feature_importances(self.model_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn(self, data: Data, job: Job) -> Fit:
        """Train a network. It sets no attribute: whatever `_keep` needs goes in `Fit.state`."""
        raise NotImplementedError

    def _target(self, y: Any, weights: Array, known: Head | None) -> Target:
        raise NotImplementedError

    def _check_arguments(self) -> None:
        for name in ("max_bytes", "max_features", "max_seconds"):
            if (value := getattr(self, name)) is not None:
                whole = name != "max_seconds"
                check_number(name, value, int(whole), whole=whole)
        if self.false_alarm_rate is not None:
            check_number("false_alarm_rate", self.false_alarm_rate, 0, 0.5)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, known: Head | None = None
    ) -> tuple[Learner, Data, Job]:
        """The arguments of `fit_model`. `known` is the head of any earlier training."""
        started = time.monotonic()
        self._check_arguments()
        windows = as_windows(X) if is_windows(X) else None
        if windows is not None and known:
            raise ValueError("Training goes on only from a table; fit windows afresh.")
        table = read_cells(X if windows is None else np.zeros((len(windows), 1)))  # features follow
        weights = read_weights(sample_weight, table.n_rows)
        target = self._target(y, weights, known)
        columns, values = read_columns(table, self.n_jobs)
        data = Data(
            columns,
            values if weights.all() else values[weights > 0],
            target.values,
            (target.weights / target.weights.mean()).clip(1e-20).astype(np.float32),
            target.head,
            usable=tuple(range(len(columns))),
            dialect=Dialect(named_columns=table.names is not None),
        )
        seed = read_seed(self.random_state)
        splits, split_name = given_splits(data, self.cv, groups, weights, seed)
        job = Job(
            seed=seed,
            max_bytes=self.max_bytes,
            max_features=self.max_features,
            deadline=started + (np.inf if self.max_seconds is None else self.max_seconds),
            n_jobs=self.n_jobs,
            splits=splits,
            split_name=split_name,
            report=self.verbose if callable(self.verbose) else _print if self.verbose else None,
            groups=None if groups is None else read_groups(groups, weights),
        )
        if windows is not None:
            patterns = self.method != "scorecard"  # its lines must make sense to an engineer
            data, job = with_features(windows[weights > 0], data, job, patterns)
        return self._learner(data.head, target.totals), data, job

    def _learner(self, head: Head, totals: Array | None = None) -> Learner:
        given = {f.name: getattr(self, f.name) for f in fields(self)}
        del given["n_jobs"], given["verbose"]
        settings: dict[str, Any] = {
            k: v for k, v in given.items() if isinstance(v, str | int | float)
        }
        if isinstance(directions := given.get("monotonic_cst"), dict):
            settings["monotonic_cst"] = {str(k): int(v) for k, v in directions.items()}
        decision = read_decision(given, head, totals)
        return Learner(self._learn, Record(self.method, settings), self.false_alarm_rate, decision)

    def _keep(self, trained: Trained) -> Self:
        """Set the fitted attributes."""
        self.model_ = trained.model
        self._keep_columns(trained.data)
        return self

    def _keep_columns(self, data: Data) -> None:
        self.n_features_in_ = len(data.columns)
        if data.dialect.named_columns:
            self.feature_names_in_ = np.array([column.name for column in data.columns], object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _table(self, X: Any) -> Any:
        """Check that `X` can be predicted, in scikit-learn's words where it has any."""
        if "model_" not in vars(self):
            check_is_fitted(self, "model_")
        if is_windows(X) and self.model_.signals:
            return X
        if hasattr(X, "columns") and (hasattr(self, "feature_names_in_") or is_partitioned(X)):
            return X
        table = cells.as_table(X)
        check_width(table.shape[1], self.n_features_in_, type(self).__name__)
        return table

    def _require(self, y: Any) -> Any:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        return y


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):
    class_weight: dict[Any, float] | str | None = None
    min_recall: dict[Any, float] | None = None
    threshold: dict[Any, float] | None = None

    @property
    def classes_(self) -> Array:
        return self.model_.classes_

    def predict_proba(self, X: Any) -> Array:
        """Calibrated probabilities (n_rows, n_classes), in the order of `classes_`."""
        table = self._table(X)
        return self.model_.predict_proba(table, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """Scores (n_rows, n_classes); with two classes, the second's lead (n_rows,)."""
        table = self._table(X)
        return self.model_.decision_function(table, self.n_jobs)

    def _target(self, y: Any, weights: Array, known: Head | None) -> Target:
        classes = known if isinstance(known, Classes) else None
        return class_target(self._require(y), weights, self.class_weight, classes)


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, Estimator):
    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Each row's range (n_rows, 2), which holds the true quantity with chance `level`."""
        table = self._table(X)
        return self.model_.predict_interval(table, level, self.n_jobs)

    def _target(self, y: Any, weights: Array, known: Head | None) -> Target:
        return quantity_target(self._require(y), weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _print(line: str) -> None:
    print(line, file=sys.stderr)
