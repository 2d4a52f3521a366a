"""`feature_importances_`, from a model alone, so that an estimator need keep no training row."""

import numpy as np

from pellucid.network.importance import permutation_importance
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import QUANTILES, Column, ColumnSummary

_ROWS = 1000


def feature_importances(model: Model) -> Array:
    """Each column's share of how far the outputs move when it is shuffled among made-up rows."""
    rng = np.random.default_rng(0)
    pairs = zip(model.columns, model.summaries, strict=True)
    values = np.column_stack([_draw(column, summary, rng) for column, summary in pairs])
    usual = model.network.outputs(values)

    def movement(outputs: Array) -> float:
        moved = outputs - usual
        if model.task == "classification":  # only the classes' leads over each other count
            moved -= moved.mean(1, keepdims=True)
        return float(np.abs(moved).mean())

    moves = permutation_importance(model.network, values, movement)
    return np.asarray(moves / (moves.sum() or 1))


def _draw(column: Column, summary: ColumnSummary, rng: np.random.Generator) -> Array:
    """Values that are spread as the column's were in training."""
    ranks = rng.random(_ROWS)
    if summary.quantiles:
        values = (np.interp(ranks, QUANTILES, summary.quantiles) - column.offset) * column.scale
    elif any(summary.shares):
        ends = np.cumsum(summary.shares)
        values = np.searchsorted(ends, ranks * ends[-1]).astype(float)
    else:
        return np.full(_ROWS, np.nan)
    return np.where(rng.random(_ROWS) < summary.gaps, np.nan, values)
