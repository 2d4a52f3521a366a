"""What the estimators that backpropagate share: their arguments, and checkpoints."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self, cast

import numpy as np

from pellucid.estimators.base import Estimator, check_choice, check_number
from pellucid.learn.assemble import fingerprint
from pellucid.learn.checkpoint import Journal
from pellucid.learn.data import Data, Job
from pellucid.learn.epochs import Epoch, Stopping
from pellucid.learn.perceptron.state import Settings
from pellucid.network.layers import ActivationKind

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
        """Train on a table of raw values. Rows that share a value of `groups` validate together.

        A `checkpoint` is written on Ctrl-C and once a minute, and deleted when the fit completes.
        With `resume`, the fit goes on from it, and ends as an unbroken one would.
        """
        with self._keeping(Journal(checkpoint, resume)):
            return super().fit(X, y, sample_weight, groups)

    @contextmanager
    def _keeping(self, journal: Journal) -> Iterator[None]:
        self._journal = journal
        try:
            with journal.keeping():
                yield
        finally:
            del self._journal

    def _identified(self, data: Data, job: Job) -> Journal:
        """The fit's journal, once it is known to belong to these rows and arguments."""
        if self._journal.path:
            given = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _FREE}
            given |= {"hidden_layer_sizes": self._hidden() or "auto", "random_state": job.seed}
            given |= {"cv": [hash(tuple(held.tolist())) for _, held in job.splits] or None}
            settings = {"the estimator": type(self).__name__} | {
                k: str(v) for k, v in given.items()
            }
            self._journal.identify(fingerprint(data), settings)
        return self._journal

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

    def _settings(self, squashed: bool = False) -> Settings:
        hidden = self._hidden()
        return Settings(
            hidden=hidden,
            activation=cast(ActivationKind, self.activation),
            slope=float(self.slope),
            squashed=squashed,
            classic=self.solver == "sgd",
            batch=None if _is_auto(self.batch_size) else int(self.batch_size),
            rate=None if _is_auto(self.learning_rate) else float(self.learning_rate),
            momentum=self.momentum,
            alpha=self.alpha,
            shuffle=self.shuffle,
            epochs=None if _is_auto(self.max_iter) else int(self.max_iter),
            tolerance=self.tolerance,
            validates=self.early_stopping,
            contrast=hidden is None if _is_auto(self.contrast) else bool(self.contrast),
            stopping=Stopping(
                self.target_error,
                self.target_max_error,
                self.target_recognised,
                self.patience if self.early_stopping else None,
                self.callback,
            ),
        )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
