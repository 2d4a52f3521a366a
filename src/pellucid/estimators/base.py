"""What every estimator shares: its common arguments, reading the table, and the fitted `Model`."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from pellucid.estimators.arguments import (
    check_number,
    column_of,
    read_min_recall,
    read_weights,
    target_names,
)
from pellucid.learn.data import Data, Job, Split
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.finish.assemble import assemble
from pellucid.learn.search.sizing import Fit, within_budgets
from pellucid.learn.search.splits import group_splits
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.partitions import as_batches, is_partitioned
from pellucid.network.record import Record
from pellucid.network.schema import cells
from pellucid.network.schema.column import Dialect
from pellucid.network.schema.infer import read_classes, read_columns, read_quantities
from pellucid.network.schema.match import check_width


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

    def _learn(self, data: Data, job: Job) -> Fit:
        raise NotImplementedError

    def _read_target(
        self, y: Any, weights: Array, kept: Array
    ) -> tuple[Classes | Quantities, Array, Array]:
        """The head, with the targets and weights of the `kept` rows."""
        raise NotImplementedError

    def _check_arguments(self) -> None:
        for name in ("max_bytes", "max_features", "max_seconds"):
            if (value := getattr(self, name)) is not None:
                whole = name != "max_seconds"
                check_number(name, value, int(whole), whole=whole)
        if self.false_alarm_rate is not None:
            check_number("false_alarm_rate", self.false_alarm_rate, 0, 0.5)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on a table of raw values. Rows that share a value of `groups` validate together."""
        if is_partitioned(X):
            if sample_weight is not None:
                raise ValueError("A Dask DataFrame takes no sample_weight; use class_weight.")
            return self.fit_batches(as_batches(X, y, groups))
        data, job, names = self._prepare(X, y, sample_weight, groups)
        with one_blas_thread():
            self._keep(data, within_budgets(self._learn, data, job), names, job)
        return self

    def fit_batches(self, batches: Iterable[Any]) -> Self:
        """Train on a table too large to hold: a re-iterable of (X, y) or (X, y, groups)."""
        from pellucid.estimators.large import fit_batches

        fit_batches(self, batches)
        return self

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Data, Job, list[str] | None]:
        started = time.monotonic()
        self._check_arguments()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = cells.Cells(whole := cells.as_table(X))
        if not table.n_rows or not table.width:
            part = "feature" if table.n_rows else "sample"
            raise ValueError(
                f"The table is empty: 0 {part}(s) (shape={whole.shape}) "
                "while a minimum of 1 is required."
            )
        weights = read_weights(sample_weight, table.n_rows)
        head, target, weights = self._read_target(y, weights, kept := np.flatnonzero(weights))
        columns, values = read_columns(table, self.n_jobs)
        if len(kept) < table.n_rows:
            values = values[kept]
        weights = (weights / weights.mean()).clip(1e-20).astype(np.float32)
        data = Data(columns, values, target, weights, head, tuple(range(len(columns))))
        seed = self._seed()
        splits, split_name = self._splits(data, groups, kept, table.n_rows, seed)
        deadline = started + (np.inf if self.max_seconds is None else self.max_seconds)
        report = self.verbose if callable(self.verbose) else _print if self.verbose else None
        job = Job(
            seed,
            self.max_bytes,
            self.max_features,
            deadline,
            self.n_jobs,
            splits,
            split_name,
            report,
        )
        return data, job, table.names

    def _seed(self) -> int:
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState | np.random.Generator):
            return int.from_bytes((seed or np.random.default_rng()).bytes(4))
        check_number("random_state", seed, 0, whole=True)
        return int(seed)

    def _splits(
        self, data: Data, groups: Any, kept: Array, n_rows: int, seed: int
    ) -> tuple[list[Split], str]:
        """The user's splits, as positions among the rows that have weight."""
        if groups is not None:
            groups = cells.distinct(column_of(groups, n_rows, "groups"))[1]
        if self.cv is None:
            if groups is None:
                return [], ""
            whole = np.unique(groups[kept], return_inverse=True)[1]
            return group_splits(whole, np.random.default_rng(seed)), "folds of whole groups"
        place = np.full(n_rows, -1)
        place[kept] = np.arange(len(kept))
        target = np.zeros(n_rows, np.intp)
        target[kept] = data.target if data.classifies else 0
        folds = check_cv(self.cv, target, classifier=data.classifies).split(place, target, groups)
        splits = [(place[a][place[a] >= 0], place[b][place[b] >= 0]) for a, b in folds]
        return splits, f"{len(splits)} given split{'s' * (len(splits) > 1)}"

    def _keep(self, data: Data, fit: Fit, names: list[str] | None, job: Job) -> None:
        """Set the fitted attributes."""
        arguments = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.name not in ("n_jobs", "verbose")
        }
        settings = {k: v for k, v in arguments.items() if isinstance(v, str | int | float)}
        record = Record(self.method, settings)
        wanted = read_min_recall(arguments.get("min_recall"), data.head)
        model = assemble(data, fit, job, record, self.false_alarm_rate, wanted)
        self.model_ = replace(model, dialect=Dialect(named_columns=names is not None))
        self.n_features_in_ = len(data.columns)
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(names, object)

    def _table(self, X: Any) -> Any:
        """Check that `X` can be predicted, in scikit-learn's words where it has any."""
        if "model_" not in vars(self):
            check_is_fitted(self, "model_")
        if hasattr(X, "columns") and (hasattr(self, "feature_names_in_") or is_partitioned(X)):
            return X
        table = cells.as_table(X)
        check_width(table.shape[1], self.n_features_in_, type(self).__name__)
        return table

    def predict(self, X: Any) -> Array:
        table = self._table(X)
        return self.model_.predict(table, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):
    class_weight: dict[Any, float] | str | None = None
    min_recall: dict[Any, float] | None = None

    @property
    def classes_(self) -> Array:
        return self.model_.classes_

    def _read_target(self, y: Any, weights: Array, kept: Array) -> tuple[Classes, Array, Array]:
        labels = column_of(y, len(weights), "y")
        if labels.dtype.kind == "f" and np.isinf(labels).any():
            raise ValueError("Input y contains infinity, which cannot be a class.")
        if (
            labels.dtype.kind == "f"
            and (labels % 1 > 0).any()
            and len(np.unique(labels)) > max(2, len(labels) // 4)
        ):
            raise ValueError("Unknown label type: continuous. Use a regressor for a quantity.")
        head, target = read_classes(target_names(y, 1)[0], labels[kept])
        read_min_recall(self.min_recall, head)  # so that a mistake shows before training
        return (
            head,
            target,
            weights[kept] * self._class_weights(head, target, weights[kept])[target],
        )

    def _class_weights(self, head: Classes, target: Array, weights: Array) -> Array:
        if self.class_weight == "balanced":
            return 1 / np.bincount(target, weights)
        given = self.class_weight or {}
        if not isinstance(given, dict):
            raise ValueError(f"class_weight must be 'balanced' or a dict, not {given!r}.")
        for label, weight in given.items():
            check_number(f"class_weight[{label!r}]", weight, 0, 1e30)
        unknown = [label for label in given if label not in head.labels]
        if unknown and not all(label in given for label in head.labels):
            raise ValueError(
                f"class_weight names {unknown[0]!r}, but the classes are {head.labels}."
            )
        return np.array([given.get(label, 1.0) for label in head.labels]).clip(1e-30)

    def predict_proba(self, X: Any) -> Array:
        table = self._table(X)
        return self.model_.predict_proba(table, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """Scores (n, classes); with two classes, the second's lead (n,)."""
        table = self._table(X)
        scores = self.model_.scores(table, self.n_jobs)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, Estimator):
    def _read_target(self, y: Any, weights: Array, kept: Array) -> tuple[Quantities, Array, Array]:
        values = np.asarray(y)
        if values.ndim not in (1, 2) or len(values) != len(weights) or not values.size:
            raise ValueError(f"y has shape {values.shape}, but the table has {len(weights)} rows.")
        return *read_quantities(target_names(y, values[0:1].size), values[kept]), weights[kept]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _print(line: str) -> None:
    print(line, file=sys.stderr)
