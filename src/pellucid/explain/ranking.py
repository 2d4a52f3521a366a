"""Which columns matter, by what shuffling each one does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.network.heads import Classes
from pellucid.network.importance import permutation_importance
from pellucid.network.layers import Array
from pellucid.network.model import Model

_MOST_CELLS = 2**19
_ROWS = (1000, 10_000)  # fewer are repeated and more are sampled


@dataclass(frozen=True)
class Importance:
    column: str
    share: float  # of the change in probabilities, or in predictions, that all the shuffles make
    score_drop: float | None  # the accuracy or R² that is lost; None without labels
    used: bool


def importance(model: Model, X: Any, y: Any = None) -> list[Importance]:
    """Every column, the most important first. Columns that repeat each other share the credit."""
    values, head, network = model.values(X), model.head, model.network
    if not len(values):
        raise ValueError("The table has no rows to rank the columns on.")
    truth = None if y is None else read_truth(model, y, len(values))
    most = int(np.clip(_MOST_CELLS // len(model.columns), *_ROWS))
    order = np.random.default_rng(0).permutation(len(values))[:most]
    rows = np.tile(order, -(-_ROWS[0] // len(order)))

    def meaning(scores: Array) -> Array:
        if not isinstance(head, Classes):
            return scores
        logits = np.ascontiguousarray((head.sharpness * scores + (head.correction or 0.0)).T)
        shares = np.exp((logits - logits.max(0)).clip(-60))
        return np.asarray(shares / shares.sum(0))

    def error(scores: Array, truth: Array) -> float:
        if isinstance(head, Classes):
            return float((scores.argmax(1) != truth).mean())
        spread = np.where(truth.std(0) > 0, truth.std(0), np.inf)
        return float((((scores * head.scales + head.offsets - truth) / spread) ** 2).mean())

    values = values[rows]
    usual = meaning(network.outputs(values))
    effects = permutation_importance(network, values, lambda x: abs(meaning(x) - usual).mean())
    shares, drops = (effects / (effects.sum() or 1)).tolist(), [None] * len(effects)
    if truth is not None:
        known = truth[rows]
        drops = permutation_importance(network, values, lambda x: error(x, known)).tolist()
    used = set(network.used_columns)
    ranked = [
        Importance(name, shares[j], drops[j], j in used) for j, name in enumerate(model.features)
    ]
    return sorted(ranked, key=lambda x: (-x.share, not x.used))
