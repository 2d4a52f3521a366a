"""Estimators that choose the method too."""

from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.methods import METHODS, Method, make_estimator
from pellucid.learn.auto import fit_auto
from pellucid.learn.data import Data, Job
from pellucid.learn.fitting import Trained
from pellucid.learn.search.sizing import Fit

_NETWORKS: tuple[Method, ...] = ("prototype", "rbf", "perceptron")


@dataclass(kw_only=True, repr=False, eq=False)
class _Auto(Estimator):
    method = "auto"

    def _learn(self, data: Data, job: Job) -> Fit:
        task = data.head.task
        names = [name for name in _NETWORKS if name in METHODS[task]]
        return fit_auto({name: make_estimator(name, task)._learn for name in names}, data, job)

    def _keep(self, trained: Trained) -> Self:
        model, (self.method_, note) = trained.model, trained.state
        record = replace(model.record, method=self.method_, notes=(note, *model.record.notes))
        return super()._keep(trained._replace(model=replace(model, record=record)))


@dataclass(kw_only=True, repr=False, eq=False)
class AutoClassifier(_Auto, Classifier):
    """Tries the methods, and keeps the most readable that validation cannot tell from the best.

    From most readable to least they are a scorecard of up to 25 lines, and the prototype, RBF and
    perceptron networks. Together they also teach a larger RBF network, which may be kept instead.
    It takes the arguments that all estimators share, in docs/api.md.

    Attributes
    ----------
    model_ : Model
        An ordinary model. Its `record.notes` say what was chosen, and what that costs.
    method_ : str
        "scorecard", "prototype", "rbf" or "perceptron".

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(0, 100, (400, 3))
    >>> AutoClassifier().fit(X, (X[:, 0] > 50) & (X[:, 1] > 30)).method_
    'scorecard'
    """


@dataclass(kw_only=True, repr=False, eq=False)
class AutoRegressor(_Auto, Regressor):
    """As `AutoClassifier`, for quantities: a scorecard, an RBF network or a perceptron.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(0, 100, (400, 3))
    >>> AutoRegressor().fit(X, 5 * X[:, 0] + 200 * (X[:, 1] > 30)).method_
    'scorecard'
    """
