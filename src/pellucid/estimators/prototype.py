"""The self-synthesising prototype network."""

from dataclasses import dataclass

from pellucid.estimators.arguments import check_choice, check_number
from pellucid.estimators.base import Classifier
from pellucid.learn.data import Data, Job
from pellucid.learn.prototype.classic import fit_classic
from pellucid.learn.prototype.growth import fit_refined
from pellucid.learn.search.sizing import Fit


@dataclass(kw_only=True, repr=False, eq=False)
class PrototypeClassifier(Classifier):
    """A network of clusters that chooses its own size. The nearest cluster gives the class.

    Parameters
    ----------
    algorithm : "refined" or "classic"
        "refined" tunes centres, relevances and input curves by gradient, and picks the size by
        validation. "classic" is the published growth and merging; it may put a cluster on a single
        training row, which the model file then holds.
    max_error : float
        The training error rate at which classic growth stops.

    Notes
    -----
    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import PrototypeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> bool(PrototypeClassifier().fit(X, y).score(X, y) > 0.9)
    True
    """

    method = "prototype"

    algorithm: str = "refined"
    max_error: float = 0.0

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("algorithm", self.algorithm, ("refined", "classic"))
        check_number("max_error", self.max_error, 0, 1)

    def _learn(self, data: Data, job: Job) -> Fit:
        if self.algorithm == "classic":
            return fit_classic(self.max_error, data, job)
        return fit_refined(data, job)
