"""Multilayer perceptrons that choose their own size."""

from dataclasses import dataclass

from pellucid.estimators.backpropagation import Backpropagation
from pellucid.estimators.base import Classifier, Regressor
from pellucid.learn.data import Data, Job
from pellucid.learn.epochs import epochs_of
from pellucid.learn.perceptron.fit import fit_perceptron
from pellucid.learn.sizing import Fit


@dataclass(kw_only=True, repr=False, eq=False)
class _Perceptron(Backpropagation):
    method = "perceptron"

    def _learn(self, data: Data, job: Job) -> Fit:
        fit, net = fit_perceptron(data, job, self._settings(), self._identified(data, job))
        self.history_, self.hidden_layer_sizes_ = epochs_of(net.history), net.hidden
        self.n_iter_, self.stop_reason_ = len(net.history), net.reason
        return fit


@dataclass(kw_only=True, repr=False, eq=False)
class PerceptronClassifier(_Perceptron, Classifier):
    """A multilayer perceptron for classes."""


@dataclass(kw_only=True, repr=False, eq=False)
class PerceptronRegressor(_Perceptron, Regressor):
    """A multilayer perceptron for quantities."""
