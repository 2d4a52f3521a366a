"""Learning from healthy rows alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from pellucid.estimators.arguments import check_number, read_seed
from pellucid.estimators.base import Estimator
from pellucid.estimators.targets import Target
from pellucid.learn.fitting import Trained
from pellucid.learn.novelty import fit_novelty
from pellucid.learn.search.subsample import Sampler, count_rows
from pellucid.network.heads import Head
from pellucid.network.layers import Array
from pellucid.network.novelty import Novelty
from pellucid.network.partitions import as_batches, is_partitioned

_SAMPLED_ROWS = 200_000  # of a table too large to hold


@dataclass(kw_only=True, repr=False, eq=False)
class NoveltyDetector(OutlierMixin, Estimator):
    """Learns what healthy rows or windows are like, and raises an alarm for others.

    `model_.novelty(X)` is the number to trend: it passes 1 at an alarm. `model_.predict(X)` gives
    "normal" or "alarm", as the exports do, and `predict` gives scikit-learn's 1 or -1.

    Parameters
    ----------
    false_alarm_rate : float
        The share of new healthy rows that raise an alarm.

    The arguments that all estimators share are in docs/api.md.

    Examples
    --------
    >>> healthy = np.random.default_rng(0).normal(size=(500, 3))
    >>> NoveltyDetector().fit(healthy).predict([[0, 0, 0], [0, 9, 0]])
    array([ 1, -1])
    """

    method = "novelty"

    false_alarm_rate: float = 0.01

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on healthy rows. `y` is ignored, and so is a row of zero weight.

        The alarm's limit is set on rows that were held out, and on whole `groups` if any are given.
        """
        if is_partitioned(X):
            return self.fit_batches(as_batches(X, X[X.columns[0]], groups))
        learner, data, job = self._prepare(X, None, sample_weight, groups)
        model = fit_novelty(data, job, learner.record, float(self.false_alarm_rate))
        self.offset_ = -1.0
        return self._keep(Trained(model, data, None))

    def fit_batches(self, batches: Iterable[Any]) -> Self:
        """Train on an even sample of (X, y) or (X, y, groups) batches. `y` only counts the rows."""
        counts = count_rows(batches, classifies=False)
        sample = Sampler(counts, _SAMPLED_ROWS, read_seed(self.random_state)).draw(batches)
        return self.fit(sample.X, groups=sample.groups)

    def score_samples(self, X: Any) -> Array:
        """Minus each row's novelty, so that higher is more usual."""
        table = self._table(X)
        return -self.model_.novelty(table, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """Negative for an alarm."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """1 for a normal row, and -1 for an alarm."""
        signs: Array = 2 * (self.decision_function(X) >= 0).astype(int) - 1
        return signs

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_number("false_alarm_rate", self.false_alarm_rate, 0, 0.5)

    def _target(self, y: Any, weights: Array, known: Head | None) -> Target:
        count = np.count_nonzero(weights)
        return Target(Novelty(), np.zeros(count, np.intp), np.ones(count))
