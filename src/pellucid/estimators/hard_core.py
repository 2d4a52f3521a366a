"""Hard-core networks (Maksimushkin, 2006): a frozen core for each class, and a joining layer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pellucid.estimators.backpropagation import BackpropagationClassifier
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.blas import one_blas_thread
from pellucid.learn.engine.epochs import Epoch, epochs_of
from pellucid.learn.fitting import Trained, finish_model
from pellucid.learn.perceptron.cores import add_cores, fit_cores
from pellucid.learn.perceptron.incremental import ReplayBuffer
from pellucid.learn.perceptron.state import Perceptron
from pellucid.learn.search.sizing import Fit
from pellucid.network.heads import Classes


@dataclass(kw_only=True, repr=False, eq=False)
class HardCoreClassifier(BackpropagationClassifier):
    """One small perceptron a class, each trained alone and then frozen, under a joining layer.

    `add_class` learns a further class and leaves the cores as they are.

    Parameters
    ----------
    hidden_layer_sizes, solver, learning_rate, ...
        Those of `PerceptronClassifier`, but `warm_start`. They apply to each core.

    Attributes
    ----------
    cores_, history_, hidden_layer_sizes_, stop_reason_ : dict
        By class. A core is a network whose one output is its class's log odds.

    Notes
    -----
    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import HardCoreClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> bool(HardCoreClassifier().fit(X, y).score(X, y) > 0.9)
    True
    """

    method = "hard-core"

    def _learn(self, data: Data, job: Job) -> Fit:
        return fit_cores(data, job, self._settings(), self._checkpoint(data, job))

    def _keep(self, trained: Trained) -> Self:
        (cores, nets), labels = trained.state, trained.model.classes.labels
        self._shape, self._rows = self._settings(), ReplayBuffer.of(trained.data, len(trained.data))
        self.cores_ = dict(zip(labels, cores, strict=True))
        self.history_: dict[Any, list[Epoch]] = {}
        self.hidden_layer_sizes_: dict[Any, tuple[int, ...]] = {}
        self.stop_reason_: dict[Any, str] = {}
        self._record(labels, nets)
        return super()._keep(trained)

    def add_class(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes in `y` that are new. Only their cores and the joining layer train.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows of the known classes help, but are not needed, since the estimator remembers a
            sample of those that it has seen.
        y : array-like of shape (n_rows,), or one label for all rows
        sample_weight : array-like of shape (n_rows,), optional
        """
        check_is_fitted(self, "cores_")
        y = np.full(len(X), y) if np.isscalar(y) else y
        learner, data, job = self._prepare_more(self._rows, X, y, sample_weight, None)
        labels = cast(Classes, data.head).labels
        new = [label for label in labels if label not in self.cores_]
        if not new:
            raise ValueError(f"y holds no new class; the network already knows {labels}.")
        data = self._rows.without(data).followed_by(data)
        data = replace(data, weights=data.weights / data.weights.mean())
        if self.max_features:
            data = replace(data, usable=tuple(self.model_.network.used_columns))
        answers, job = [labels.index(x) for x in (*self.cores_, *new)], replace(job, splits=())
        with one_blas_thread():
            fit, cores, nets = add_cores([*self.cores_.values()], answers, data, job, self._shape)
        super()._keep(finish_model(learner, fit, data, job))
        self.cores_ = {labels[k]: core for k, core in zip(answers, cores, strict=True)}
        self._rows = ReplayBuffer.of(data, max(len(data), self._rows.seen))
        self._record(new, nets)
        return self

    def _record(self, labels: Iterable[Any], nets: list[Perceptron]) -> None:
        for label, net in zip(labels, nets, strict=True):
            self.history_[label] = epochs_of(net.history)
            self.hidden_layer_sizes_[label], self.stop_reason_[label] = net.hidden, net.reason
        self.n_iter_ = max(map(len, self.history_.values()))
        self._warn_of_missed_target(nets)
