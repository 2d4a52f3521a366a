"""Which columns matter, by what shuffling each one does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.network.heads import UNLABELLED, Classes
from pellucid.network.importance import permutation_importance
from pellucid.network.layers import Array
from pellucid.network.model import Model, as_model
from pellucid.network.novelty import Novelty
from pellucid.text import aligned, plain

_MOST_CELLS = 2**28  # read in all the passes
_ROWS = (100, 10_000)
_ENOUGH = 1000  # a table with fewer rows is repeated, to shuffle it in more ways


@dataclass(frozen=True)
class Importance:
    """How much one column matters.

    Attributes
    ----------
    column : str
    share : float
        Of the change in probabilities, or in predictions, that all the shuffles make.
    score_drop : float or None
        The accuracy or R² that is lost when the column is shuffled; None without labels.
    used : bool
        Whether the network reads the column at all.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.importance(model, X, y)[0].score_drop > 0.2
    True
    """

    column: str
    share: float
    score_drop: float | None
    used: bool


def importance(model: Any, X: Any, y: Any = None) -> list[Importance]:
    """Rank the columns by what shuffling each does. Those that repeat each other share the credit.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array, list of rows or data frame
    y : array, optional
        Labels, for the score that is lost. If only some rows have one, the others are left out.

    Returns
    -------
    list of Importance
        Every column, the most important first.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> [x.column for x in explain.importance(model, X)]
    ['x0', 'x1']
    """
    model = as_model(model)
    values = model.values(X)
    return rank_columns(model, values, None if y is None else read_truth(model, y, len(values)))


def rank_columns(model: Model, values: Array, truth: Array | None) -> list[Importance]:
    """`importance`, for rows of `Model.values` with their class indices or quantities."""
    head, network = model.head, model.network
    if not len(values):
        raise ValueError("The table has no rows to rank the columns on.")
    if truth is not None:
        known = truth != UNLABELLED if truth.ndim == 1 else ~np.isnan(truth).any(1)
        values, truth = (values[known], truth[known]) if known.any() else (values, None)
    used = set(network.used_columns)
    most = int(np.clip(_MOST_CELLS // (len(used) * sum(network.widths, values.shape[1])), *_ROWS))
    order = np.random.default_rng(0).permutation(len(values))
    rows = np.tile(order, math.ceil(_ENOUGH / len(order)))[:most]

    def meaning(scores: Array) -> Array:
        if isinstance(head, Novelty):  # by ratio, or one wild row would settle the ranking
            return np.asarray(np.log1p(-scores[:, :1].clip(max=0)))
        return head.probabilities(scores) if isinstance(head, Classes) else scores

    def error(scores: Array) -> float:
        if truth is None:
            return 0.0
        if isinstance(head, Classes):
            return float((scores.argmax(1) != truth).mean())
        spread = np.where(truth.std(0) > 0, truth.std(0), np.inf)
        return float((((head.decode(scores).reshape(truth.shape) - truth) / spread) ** 2).mean())

    values, truth = values[rows], None if truth is None else truth[rows]
    usual = meaning(network.outputs(values))
    effects, losses = permutation_importance(
        network, values, lambda x: np.array([abs(meaning(x) - usual).mean(), error(x)])
    ).T
    shares = (effects / (effects.sum() or 1)).tolist()
    drops = [None] * len(losses) if truth is None else losses.tolist()
    ranked = [
        Importance(name, shares[j], drops[j], j in used) for j, name in enumerate(model.features)
    ]
    return sorted(ranked, key=lambda x: (-x.share, not x.used))


def ranking_text(model: Model, ranked: list[Importance]) -> str:
    """The ranking as a table, for a terminal."""
    metric, form = ("Accuracy", "z.1%") if isinstance(model.head, Classes) else ("R²", "z.3f")
    table = [["Column", "Share of effect", f"{metric} lost if shuffled"]]
    table += [
        [x.column, f"{x.share:.1%}", format(x.score_drop or 0, form)] for x in ranked if x.used
    ]
    lines = aligned(row[:2] if ranked[0].score_drop is None else row for row in table)
    if model.unused_features:
        lines += ["", f"Not used: {plain(', '.join(model.unused_features))}"]
    return "\n".join(lines)
