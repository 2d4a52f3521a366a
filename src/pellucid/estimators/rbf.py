"""Radial basis networks that place their own units."""

from dataclasses import dataclass
from typing import ClassVar, get_args

from pellucid.estimators.arguments import check_choice, check_number
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.learn.data import Data, Job
from pellucid.learn.rbf.evolution import evolve
from pellucid.learn.rbf.genetic import breed
from pellucid.learn.rbf.growth import RadialLearner
from pellucid.learn.rbf.interpolation import interpolate
from pellucid.learn.rbf.kmeans import quantise
from pellucid.learn.rbf.units import LOCAL_BASES, Basis, Placer
from pellucid.learn.search.sizing import Fit, in_sample

_PLACERS: dict[str, Placer] = {"evolution": evolve, "genetic": breed, "kmeans": quantise}
_MOST_UNITS = 2000


@dataclass(kw_only=True, repr=False, eq=False)
class _RBF(Estimator):
    method = "rbf"
    _algorithms: ClassVar[tuple[str, ...]]

    algorithm: str
    n_units: int | str = "auto"
    basis: Basis = "gaussian"
    refine: bool = True

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("algorithm", self.algorithm, self._algorithms)
        check_choice("basis", self.basis, get_args(Basis.__value__))
        if self.refine not in (True, False):
            raise ValueError(f"refine must be True or False, not {self.refine!r}.")
        if self.n_units != "auto":
            check_number("n_units, unless it is 'auto',", self.n_units, 1, _MOST_UNITS, whole=True)
            if self.algorithm == "interpolation":
                raise ValueError(
                    "Interpolation puts a unit on every distinct row, so n_units cannot be set. "
                    "Leave it at 'auto', or use another algorithm."
                )
        if self.algorithm == "evolution" and self.basis not in LOCAL_BASES:
            raise ValueError(
                f"Evolution judges a unit by the rows near it, but the {self.basis!r} basis grows "
                "with distance. Use 'gaussian' or 'inverse_multiquadric', or algorithm='kmeans'."
            )

    def _learn(self, data: Data, job: Job) -> Fit:
        if self.algorithm == "interpolation":
            return in_sample(interpolate(data, self.basis), data, job)
        learner = RadialLearner(_PLACERS[self.algorithm], self.basis, self.refine)
        return learner.fit(data, job, None if self.n_units == "auto" else int(self.n_units))


@dataclass(kw_only=True, repr=False, eq=False)
class RBFClassifier(_RBF, Classifier):
    """A radial basis network for classes, which places its units and chooses how many.

    Parameters
    ----------
    algorithm : "evolution", "kmeans" or "interpolation"
        How the units are placed. "interpolation" puts one on every distinct training row, which
        the model file then holds; it is exact, and so is never refined.
    n_units : "auto" or int
        "auto" picks the size by validation, within the budgets.
    basis : "gaussian", "thin_plate", "multiquadric" or "inverse_multiquadric"
        Evolution needs one that fades with distance: the first or the last.
    refine : bool
        Whether gradient descent then tunes centres, widths, relevances and input curves.

    Notes
    -----
    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import RBFClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> bool(RBFClassifier().fit(X, y).score(X, y) > 0.9)
    True
    """

    _algorithms = ("evolution", "kmeans", "interpolation")

    algorithm: str = "evolution"


@dataclass(kw_only=True, repr=False, eq=False)
class RBFRegressor(_RBF, Regressor):
    """A radial basis network for quantities, which places its units and chooses how many.

    Parameters
    ----------
    algorithm : "genetic", "kmeans" or "interpolation"
        How the units are placed.
    n_units, basis, refine
        As in `RBFClassifier`. Every basis suits every algorithm here.

    Notes
    -----
    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from pellucid import RBFRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> bool(RBFRegressor().fit(X, y).score(X, y) > 0.4)
    True
    """

    _algorithms = ("genetic", "kmeans", "interpolation")

    algorithm: str = "genetic"
