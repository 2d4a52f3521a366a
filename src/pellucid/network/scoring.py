"""Measuring a model's answers against the truth."""

from typing import Literal

import numpy as np
from msgspec.structs import replace

from pellucid.network.layers import Array
from pellucid.network.record import Score

Basis = Literal["held-out", "validation", "in-sample"]
_Z = 1.96
_BANDS = 10


def score_classes(
    truth: Array, answers: Array, probabilities: Array, basis: Basis, split: str
) -> Score:
    """`truth` and `answers` are class indices. The interval is Wilson's."""
    n_rows, n_classes = probabilities.shape
    rows, right = np.arange(n_rows), truth == answers
    confusion = np.bincount(truth * n_classes + answers, minlength=n_classes**2)
    confidence = probabilities[rows, answers]
    bands = np.minimum(confidence * _BANDS, _BANDS - 1).astype(np.intp)
    sums = [np.bincount(bands, x, _BANDS).tolist() for x in (None, confidence, right)]
    return Score(
        "accuracy",
        float(right.mean()),
        basis,
        split,
        n_rows,
        interval=wilson(float(right.mean()), n_rows),
        baseline=float(np.bincount(truth).max() / n_rows),
        confusion=tuple(map(tuple, confusion.reshape(n_classes, -1).tolist())),
        log_loss=float(-np.log(probabilities[rows, truth].clip(1e-15)).mean()),
        reliability=tuple(
            (n, sure / n, hits / n) for n, sure, hits in zip(*sums, strict=True) if n
        ),
    )


def wilson(share: float, n_rows: int) -> tuple[float, float]:
    middle = share + _Z**2 / (2 * n_rows)
    half = _Z * (share * (1 - share) / n_rows + _Z**2 / (4 * n_rows**2)) ** 0.5
    scale = 1 + _Z**2 / n_rows
    return max(0.0, (middle - half) / scale), min(1.0, (middle + half) / scale)


def score_quantities(truth: Array, answers: Array, basis: Basis, split: str) -> Score:
    """R², averaged over the targets, with an interval by the delta method."""
    truth, answers = truth.reshape(len(truth), -1), answers.reshape(len(truth), -1)
    unit = np.maximum(np.abs(truth).max(0), np.abs(answers).max(0)).clip(1e-300)
    errors = (truth / unit - answers / unit) ** 2
    spreads = (truth / unit - (truth / unit).mean(0)) ** 2
    varies = truth.max(0) > truth.min(0)
    variance = np.where(varies, spreads.mean(0), np.inf)
    missed = np.where(varies, errors.mean(0) / variance, errors.any(0))
    half = _Z * ((errors - missed * spreads) / variance).mean(1).std() / len(truth) ** 0.5
    value = float(1 - missed.mean())
    interval = (value - float(half), min(1.0, value + float(half)))
    rmse = tuple((np.sqrt(errors.mean(0)) * unit).tolist())
    return Score("r2", value, basis, split, len(truth), interval, baseline=0.0, rmse=rmse)


def with_unknown_classes(score: Score, count: int) -> Score:
    """Count rows of classes that the model lacks as mistakes. The confusion matrix omits them."""
    if not count:
        return score
    rows = score.rows + count
    value, baseline = (share * score.rows / rows for share in (score.value, score.baseline or 0))
    return replace(score, value=value, rows=rows, interval=wilson(value, rows), baseline=baseline)
