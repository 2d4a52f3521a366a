"""What the estimators that backpropagate share: arguments, checkpoints, and reading more rows."""

import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pellucid.estimators.arguments import check_choice, check_number
from pellucid.estimators.base import Classifier, Estimator
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.checkpoint import Checkpoint
from pellucid.learn.engine.epochs import LIMIT, Epoch, Stopping
from pellucid.learn.finish.assemble import fingerprint
from pellucid.learn.fitting import Learner
from pellucid.learn.perceptron.incremental import (
    CategoryCounts,
    ReplayBuffer,
    with_further_categories,
)
from pellucid.learn.perceptron.state import Perceptron, Settings
from pellucid.network.layers import ActivationKind
from pellucid.network.schema import cells, match

# Arguments that may differ between a run and its resumption.
_FREE = ("n_jobs", "verbose", "callback", "max_seconds", "cv", "random_state")
_MOST_UNITS = 10_000


@dataclass(kw_only=True, repr=False, eq=False)
class Backpropagation(Estimator):
    hidden_layer_sizes: Any = "auto"
    activation: str = "relu"
    slope: float = 1.0
    solver: str = "adam"
    batch_size: Any = "auto"
    learning_rate: Any = "auto"
    momentum: float = 0.9
    alpha: float = 1.0
    shuffle: bool = True
    max_iter: Any = "auto"
    early_stopping: bool = True
    patience: int | None = None
    target_error: float | None = None
    target_max_error: float | None = None
    target_recognised: float | None = None
    tolerance: float = 0.05
    callback: Callable[[Epoch], object] | None = None
    contrast: Any = "auto"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> Self:
        """Train on a table of raw values.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for every estimator. Rows that share a value of `groups` validate together.
        checkpoint : path, optional
            Written on Ctrl-C and once a minute, and deleted when the fit completes.
        resume : bool
            Whether to go on from the checkpoint. The fit then ends as an unbroken one would.
        """
        with Checkpoint(checkpoint, resume).keeping() if checkpoint or resume else nullcontext():
            return super().fit(X, y, sample_weight, groups)

    def _warn_of_missed_target(self, nets: list[Perceptron]) -> None:
        if self._settings().stopping.has_target and any(net.reason == LIMIT for net in nets):
            advice = "Allow more epochs or more units, or ease the target."
            message = f"The epoch limit came before the target. {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def _checkpoint(self, data: Data, job: Job) -> Checkpoint:
        """The checkpoint being kept, once it is known to belong to these rows and arguments."""
        checkpoint = Checkpoint.current()
        if checkpoint.path:
            given = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _FREE}
            given |= {"hidden_layer_sizes": self._hidden() or "auto", "random_state": job.seed}
            settings = {k: str(v) for k, v in ({"method": type(self).__name__} | given).items()}
            splits = [hash(tuple(held.tolist())) for _, held in job.splits]
            checkpoint.begin(f"{fingerprint(data)} {data.columns} {data.head} {splits}", settings)
        return checkpoint

    def _prepare_more(
        self,
        replay: ReplayBuffer,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        counts: CategoryCounts | None = None,
    ) -> tuple[Learner, Data, Job]:
        """Read further rows as the earlier ones were read. Categories and classes may be new."""
        learner, data, job = super()._prepare(X, y, sample_weight, groups, replay.rows.head)
        known, dialect = replay.rows.columns, replay.rows.dialect
        table = cells.Cells(cells.as_table(X))
        if not (dialect.named_columns and table.names):
            match.check_width(table.width, len(known), type(self).__name__)
        order = match.matched(table, known, dialect.named_columns)
        known = with_further_categories(known, table, order, {} if counts is None else counts)
        whole = slice(0, table.n_rows)
        rows = match.read_rows(known, table, order, whole, dialect.missing, warn=False)
        values = match.shift(known, rows)
        if len(data) < len(values):
            values = values[np.flatnonzero(sample_weight)]
        usable = tuple(range(len(known)))
        return (
            learner,
            replace(data, columns=known, values=values, usable=usable, dialect=dialect),
            job,
        )

    def _hidden(self) -> tuple[int, ...] | None:
        sizes = self.hidden_layer_sizes
        if _is_auto(sizes):
            return None
        sizes = [sizes] if isinstance(sizes, Integral) else sizes
        if not isinstance(sizes, list | tuple | np.ndarray):
            raise ValueError(
                f"hidden_layer_sizes must be 'auto' or sizes such as (16, 8), not {sizes!r}."
            )
        for size in sizes:
            check_number("Each of hidden_layer_sizes", size, 1, _MOST_UNITS, whole=True)
        return tuple(map(int, sizes))

    def _check_arguments(self) -> None:
        super()._check_arguments()
        self._hidden()
        check_choice("activation", self.activation, ("relu", "tanh", "sigmoid"))
        check_choice("solver", self.solver, ("adam", "sgd"))
        check_number("slope", self.slope, 0.001, 1000)
        check_number("momentum", self.momentum, 0, 0.9999)
        check_number("alpha", self.alpha, 0, 1e6)
        check_number("tolerance", self.tolerance, 0)
        for name in ("batch_size", "max_iter"):
            if not _is_auto(getattr(self, name)):
                check_number(name, getattr(self, name), 1, whole=True)
        if not _is_auto(self.learning_rate):
            check_number("learning_rate", self.learning_rate, 1e-12, 1e12)
        if self.patience is not None:
            check_number("patience", self.patience, 1, whole=True)
        for name, most in (("error", np.inf), ("max_error", np.inf), ("recognised", 1)):
            if (value := getattr(self, f"target_{name}")) is not None:
                check_number(f"target_{name}", value, 0, most)
        if not _is_auto(self.contrast) and self.contrast not in (True, False):
            raise ValueError(f"contrast must be 'auto', True or False, not {self.contrast!r}.")
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function of one epoch, not {self.callback!r}.")

    def _squashed(self) -> bool:
        """Whether the outputs are sigmoid units."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        return Settings(
            hidden=self._hidden(),
            activation=cast(ActivationKind, self.activation),
            slope=float(self.slope),
            squashed=self._squashed(),
            classic=self.solver == "sgd",
            batch=None if _is_auto(self.batch_size) else int(self.batch_size),
            rate=None if _is_auto(self.learning_rate) else float(self.learning_rate),
            momentum=self.momentum,
            alpha=self.alpha,
            shuffle=self.shuffle,
            epochs=None if _is_auto(self.max_iter) else int(self.max_iter),
            tolerance=self.tolerance,
            validates=self.early_stopping,
            contrast=None if _is_auto(self.contrast) else bool(self.contrast),
            stopping=Stopping(
                self.target_error,
                self.target_max_error,
                self.target_recognised,
                self.patience if self.early_stopping else None,
                self.callback,
            ),
        )


@dataclass(kw_only=True, repr=False, eq=False)
class BackpropagationClassifier(Backpropagation, Classifier):
    loss: str = "cross_entropy"

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("loss", self.loss, ("cross_entropy", "squared_error"))

    def _squashed(self) -> bool:
        return self.loss == "squared_error"


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
