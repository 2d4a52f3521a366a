"""How well probabilities rank rows: ROC AUC, average precision, their curves, and calibration.

The AUC is the mean of DeLong's placements, which also give its interval.
"""

from typing import Any

import numpy as np

from pellucid.network.layers import Array
from pellucid.network.record import ROUND_CUTOFFS, Risk
from pellucid.network.uncertainty import effective_rows, spread_of, student, wilson

_MOST_RISKS = 12  # classes whose curves are kept
_CURVE_POINTS = 25  # among the class's rows, and as many among the others


def ranking_figures(
    truth: Array, probabilities: Array, units: Array | None, inflation: float, pure: bool, step: int
) -> dict[str, Any]:
    """The fields of a `Score` that rest on ranks. Each row stands for `step` rows."""
    counts = np.bincount(truth)
    present = [k for k in np.argsort(counts, kind="stable").tolist() if counts[k]]
    if len(present) < 2:
        return {}
    if len(present) == 2 and counts[present[0]] == counts[present[1]]:
        present.reverse()  # as in scikit-learn, the later label is the positive one
    averaged = present[:1] if probabilities.shape[1] == 2 else present
    aucs, precisions, risks, influence = [], [], [], np.zeros(len(truth))
    for place, k in enumerate(present):
        own, risk = truth == k, np.ascontiguousarray(probabilities[:, k])
        auc, precision, placements = _ranked(own, risk)
        if place < _MOST_RISKS:
            cutoffs, found, false = _curve(own, risk, step)
            bands = calibration(own, risk, ROUND_CUTOFFS, step)
            risks.append(
                Risk(k, found[-1], false[-1], auc, precision, cutoffs, found, false, bands)
            )
        if k in averaged:
            aucs.append(auc)
            precisions.append(precision)
            influence += placements / len(averaged)

    auc, precision = float(np.mean(aucs)), float(np.mean(precisions))
    spread, alone = spread_of(influence, units, inflation, pure), spread_of(influence)
    design_effect = spread.variance / alone.variance if alone.variance > 1e-18 else inflation
    positives = len(averaged) ** 2 / float((1 / counts[averaged]).sum())
    scale, z = (step if units is None else 1), student(spread.freedom)
    rows = effective_rows(auc, spread, min(positives, spread.freedom + 1))
    if pure:  # units that happen to rank alike are still only so many
        rows = min(rows, spread.freedom + 1)
    return {
        "auc": auc,
        "auc_interval": wilson(auc, scale * rows, z),
        "average_precision": precision,
        # A share of the positive rows, as in Boyd, Eng and Page (2013).
        "average_precision_interval": wilson(precision, scale * positives / design_effect, z),
        "risks": tuple(risks),
    }


def _ranked(own: Array, risk: Array) -> tuple[float, float, Array]:
    """The AUC, the average precision, and each row's influence on the AUC. Ties count half."""
    level = np.unique(-risk, return_inverse=True)[1]
    hits, alarms = np.bincount(level, own), np.bincount(level, ~own)
    found, false = hits.cumsum(), alarms.cumsum()
    outranks = 1 - (false - alarms / 2) / false[-1]
    outranked = (found - hits / 2) / found[-1]
    auc = float(hits @ outranks / found[-1])
    precision = float(hits @ (found / (found + false)) / found[-1])
    shares = np.where(
        own, (outranks[level] - auc) / found[-1], (outranked[level] - auc) / false[-1]
    )
    return min(auc, 1.0), min(precision, 1.0), shares * len(own)


def _curve(
    own: Array, risk: Array, step: int
) -> tuple[tuple[float, ...], tuple[int, ...], tuple[int, ...]]:
    """Falling cut-offs with the rows that they flag. They are rounded, so that none is a row's."""
    sides = np.sort(risk[own]), np.sort(risk[~own])
    places = np.arange(_CURVE_POINTS) / _CURVE_POINTS
    points = np.concatenate([side[(places * len(side)).astype(np.intp)] for side in sides])
    rounded = {
        float(f"{x:.2g}") if x < 0.5 else round(1 - float(f"{1 - x:.2g}"), 9)
        for x in points.tolist()
    }
    cutoffs = sorted({0.0, *ROUND_CUTOFFS, *rounded}, reverse=True)
    found, false = (step * (len(side) - side.searchsorted(cutoffs)) for side in sides)
    return tuple(cutoffs), tuple(found.tolist()), tuple(false.tolist())


def calibration(
    happened: Array, probability: Array, edges: tuple[float, ...], step: int
) -> tuple[tuple[int, float, float], ...]:
    """For each band between `edges`: its rows, their mean probability, and the share that held."""
    band = np.searchsorted(edges, probability, "right")
    sums = (np.bincount(band, x).tolist() for x in (None, probability, happened))
    return tuple((step * n, said / n, held / n) for n, said, held in zip(*sums, strict=True) if n)
