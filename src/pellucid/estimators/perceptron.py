"""Multilayer perceptrons that choose their own size."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from msgspec import structs

from pellucid.estimators.arguments import check_choice
from pellucid.estimators.backpropagation import Backpropagation, BackpropagationClassifier
from pellucid.estimators.base import Regressor
from pellucid.learn.data import Data, Job, Stream
from pellucid.learn.engine.epochs import Epoch, epochs_of
from pellucid.learn.fitting import Learner, Trained, finish_model
from pellucid.learn.lookups import Lookups, plan_lookups
from pellucid.learn.perceptron.fit import (
    finished,
    fit_further,
    fit_perceptron,
    one_epoch,
    within_limits,
)
from pellucid.learn.perceptron.incremental import (
    CategoryCounts,
    ReplayBuffer,
    adapted,
    continued,
    with_further_categories,
)
from pellucid.learn.perceptron.state import Perceptron, Settings, new_perceptron
from pellucid.learn.search.sizing import Fit
from pellucid.network.heads import Head
from pellucid.network.model import Model
from pellucid.network.schema.cells import Cells, as_table
from pellucid.network.schema.infer import read_classes

_STREAM_UNITS = (32,)  # a stream has no rows to choose its size by


@dataclass(kw_only=True, repr=False, eq=False)
class _Perceptron(Backpropagation):
    method = "perceptron"

    warm_start: bool = False

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, known: Head | None = None
    ) -> tuple[Learner, Data, Job]:
        if self.warm_start and "_net" in vars(self):
            return self._prepare_further(X, y, sample_weight, groups)
        return super()._prepare(X, y, sample_weight, groups, known)

    def _prepare_further(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, counts: CategoryCounts | None = None
    ) -> tuple[Learner, Data, Job]:
        learner, data, job = self._prepare_more(self._replay, X, y, sample_weight, groups, counts)
        for name, value in self._architecture().items():
            if value != (was := self._built[name]) and value is not None:
                raise ValueError(
                    f"{name} was {was!r} and is now {value!r}, so training cannot go on. "
                    "Restore it, or fit afresh."
                )
        return learner, continued(self._replay, data), job

    def _architecture(self) -> dict[str, Any]:
        """The arguments that give the weights their meaning."""
        names = ("activation", "slope", *(["output"] * hasattr(self, "output")))
        return {"hidden_layer_sizes": self._hidden()} | {k: getattr(self, k) for k in names}

    def _learn(self, data: Data, job: Job) -> Fit:
        settings, checkpoint = self._settings(), self._checkpoint(data, job)
        if not (self.warm_start and "_net" in vars(self)):
            lookups, rows = plan_lookups(data, job)
            learn = partial(fit_perceptron, settings=settings, checkpoint=checkpoint)
            fit = lookups.fit(learn, rows, data, job)
            return fit._replace(state=(fit.state, lookups))
        rows = self._lookups.encoded(data)
        if self.max_bytes or self.max_features:  # the columns are already chosen
            rows = replace(rows, usable=tuple(np.unique(self._net.inputs.source).tolist()))
        net, free = self._adapted(rows, settings), replace(job, max_bytes=None)
        fit = fit_further(net, rows, free, settings, checkpoint)
        fit = fit._replace(network=self._lookups.folded(fit.network, data))
        return within_limits(fit, data, job)._replace(state=(fit.state, self._lookups))

    def _adapted(self, rows: Data, settings: Settings) -> Perceptron:
        replay = self._replay._replace(rows=self._lookups.encoded(self._replay.rows))
        return adapted(self._net, replay, rows, settings)

    def _keep(self, trained: Trained) -> Self:
        net, lookups = trained.state
        self._lookups: Lookups = lookups
        self._counts: CategoryCounts = {}  # of the rows that `partial_fit` has had since
        self._warn_of_missed_target([net])
        self._remember(net, ReplayBuffer.of(trained.data, len(trained.data)))
        return super()._keep(trained)

    def _remember(self, net: Perceptron, replay: ReplayBuffer) -> None:
        self._net: Perceptron = net
        self._replay: ReplayBuffer = replay
        self._built = self._architecture() | {"hidden_layer_sizes": self._hidden() or net.hidden}
        self.hidden_layer_sizes_, self.n_iter_ = net.hidden, len(net.history)
        self.stop_reason_ = net.reason

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, known: Head | None) -> Self:
        if self.max_bytes or self.max_features:
            raise ValueError("partial_fit cannot keep to max_bytes or max_features; use fit.")
        if "_net" in vars(self):
            _, data, job = self._prepare_further(X, y, sample_weight, None, self._counts)
            settings, replay = self._settings(), self._replay.extended(data)
            rows = self._lookups.encoded(data)
            net = self._adapted(rows, settings)
        else:
            _, data, job = self._prepare(X, y, sample_weight, None, known)
            settings, replay = self._settings(), ReplayBuffer.of(data, len(data), unsettled=True)
            self._lookups, self._counts, rows = Lookups(), {}, data
            with_further_categories(data.columns, Cells(as_table(X)), data.usable, self._counts)
            net = new_perceptron(
                data, self._hidden() or _STREAM_UNITS, settings, job.rng(Stream.FIRST_WEIGHTS)
            )
        self._remember(one_epoch(net, rows, job, settings, replay.seen), replay)
        self._unassembled = settings, replace(job, splits=(), report=None)
        self._keep_columns(data)
        self.__dict__.pop("model_", None)
        return self

    @cached_property
    def model_(self) -> Model:  # type: ignore[override]
        """`fit` sets this. After `partial_fit` it is put together only when it is wanted."""
        if "_unassembled" not in vars(self):
            raise AttributeError(f"This {type(self).__name__} has no model_ until it is fitted.")
        (settings, job), rows = self._unassembled, self._replay.rows
        rows = replace(rows, weights=rows.weights / rows.weights.mean())
        fit = finished(self._net, self._lookups.encoded(rows), job, settings)
        fit = fit._replace(network=self._lookups.folded(fit.network, rows))
        totals = np.bincount(rows.target, minlength=rows.head.width) if rows.classifies else None
        model = finish_model(self._learner(rows.head, totals), fit, rows, job).model
        return structs.replace(model, record=structs.replace(model.record, rows=self._replay.seen))

    @property
    def history_(self) -> list[Epoch]:
        """Every epoch that the network has had, at each of its sizes."""
        return epochs_of(self._net.history)


@dataclass(kw_only=True, repr=False, eq=False)
class PerceptronClassifier(_Perceptron, BackpropagationClassifier):
    """A multilayer perceptron for classes, which chooses its own size.

    Parameters
    ----------
    hidden_layer_sizes : "auto" or tuple of int
        Each hidden layer's units. "auto" picks them by validation, within the budgets.
    activation : "relu", "tanh" or "sigmoid"
        That of the hidden units.
    slope : float
        Multiplies each unit's sum.
    loss : "cross_entropy" or "squared_error"
        The first is on softmax outputs, and the second on sigmoid outputs.
    solver : "adam" or "sgd"
        "sgd" is classic backpropagation, with no penalty, noise or schedule.
    batch_size : "auto" or int
        1 is online; the number of rows, or more, is offline.
    learning_rate : "auto" or float
        Constant for "sgd"; for Adam, the peak of a rate that warms up and falls to zero.
    momentum : float
        For "sgd".
    alpha : float
        Scales Adam's weight penalties and input noise; 0 turns them off.
    shuffle : bool
        Whether each epoch draws a new order of rows.
    max_iter : "auto" or int
        The most epochs.
    early_stopping : bool
        Whether to hold rows out, and stop when their error no longer falls.
    patience : int, optional
        The epochs without a better validation error that stop training.
    target_error, target_max_error, target_recognised : float, optional
        Stop at this mean squared error, largest squared error or share of rows recognised.
    tolerance : float
        A row with less squared error is recognised.
    callback : callable, optional
        Is given each epoch's figures. A true result stops training.
    contrast : "auto" or bool
        Whether to round weights to zero and other whole numbers. "auto": if the size is "auto".
    warm_start : bool
        Whether `fit` goes on from the last fit's weights.

    Attributes
    ----------
    history_ : list of Epoch
        Each epoch's figures.
    hidden_layer_sizes_, n_iter_, stop_reason_
        The size that it has, the epochs that it has had, and why they ended.

    Notes
    -----
    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import PerceptronClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> bool(PerceptronClassifier().fit(X, y).score(X, y) > 0.9)
    True
    """

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like, optional
            Every class. The first call needs it if `y` lacks any.
        """
        if classes is None:
            return self._partial_fit(X, y, sample_weight, None)
        name = getattr(y, "name", None)
        head = read_classes(name if isinstance(name, str) else "target", np.asarray(classes))[0]
        return self._partial_fit(X, y, sample_weight, head)


@dataclass(kw_only=True, repr=False, eq=False)
class PerceptronRegressor(_Perceptron, Regressor):
    """A multilayer perceptron for quantities, which chooses its own size.

    Parameters
    ----------
    activation : "tanh", "relu" or "sigmoid"
        That of the hidden units.
    output : "linear" or "sigmoid"
        For "sigmoid", the targets are mapped onto 0.1 to 0.9.
    hidden_layer_sizes, solver, learning_rate, ...
        As in `PerceptronClassifier`, like its other arguments but `loss`, and its attributes.

    Notes
    -----
    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from pellucid import PerceptronRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> bool(PerceptronRegressor().fit(X, y).score(X, y) > 0.4)
    True
    """

    activation: str = "tanh"
    output: str = "linear"

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("output", self.output, ("linear", "sigmoid"))

    def _squashed(self) -> bool:
        return self.output == "sigmoid"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once. `X`, `y` and `sample_weight` are as in `fit`."""
        return self._partial_fit(X, y, sample_weight, None)
