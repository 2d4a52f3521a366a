"""Which columns matter, by what shuffling each one does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.network.heads import UNLABELLED, Classes
from pellucid.network.importance import permutation_importance
from pellucid.network.layers import Array
from pellucid.network.model import Model

_MOST_CELLS = 2**28  # read in all the passes
_ROWS = (100, 10_000)
_ENOUGH = 1000  # a table with fewer rows is repeated, to shuffle it in more ways


@dataclass(frozen=True)
class Importance:
    column: str
    share: float  # of the change in probabilities, or in predictions, that all the shuffles make
    score_drop: float | None  # the accuracy or R² that is lost; None without labels
    used: bool


def importance(model: Model, X: Any, y: Any = None) -> list[Importance]:
    """Every column, the most important first. Columns that repeat each other share the credit.

    If some rows have labels, the others are left out.
    """
    values, head, network = model.values(X), model.head, model.network
    if not len(values):
        raise ValueError("The table has no rows to rank the columns on.")
    truth = None if y is None else read_truth(model, y, len(values))
    if truth is not None:
        known = truth != UNLABELLED if truth.ndim == 1 else ~np.isnan(truth).any(1)
        values, truth = (values[known], truth[known]) if known.any() else (values, None)
    used = set(network.used_columns)
    most = int(np.clip(_MOST_CELLS // (len(used) * sum(network.widths, values.shape[1])), *_ROWS))
    order = np.random.default_rng(0).permutation(len(values))
    rows = np.tile(order, -(-_ENOUGH // len(order)))[:most]

    def meaning(scores: Array) -> Array:
        return head.probabilities(scores) if isinstance(head, Classes) else scores

    def error(scores: Array) -> float:
        if truth is None:
            return 0.0
        if isinstance(head, Classes):
            return float((scores.argmax(1) != truth).mean())
        spread = np.where(truth.std(0) > 0, truth.std(0), np.inf)
        return float((((scores * head.scales + head.offsets - truth) / spread) ** 2).mean())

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
