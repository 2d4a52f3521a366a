"""From a learner's fit to a `Model`: calibration and the fit record."""

import hashlib
from typing import Any

import numpy as np
from msgspec.structs import replace

from pellucid.learn.data import Data
from pellucid.learn.losses import best_sharpness, softmax
from pellucid.learn.sizing import Fit
from pellucid.network.heads import Classes
from pellucid.network.model import Model
from pellucid.network.record import QUANTILES, ColumnSummary, Record
from pellucid.network.scoring import Basis, score_classes, score_quantities

_SUMMARY_ROWS = 5000


def assemble(data: Data, fit: Fit, method: str, settings: dict[str, Any], named: bool) -> Model:
    held, head = data.take(fit.rows), data.head
    basis: Basis = "validation" if fit.split else "in-sample"
    split = fit.split or "the training rows"
    class_rows: tuple[int, ...] = ()
    if isinstance(head, Classes):
        head = replace(head, sharpness=best_sharpness(fit.scores, held))
        probabilities = softmax(head.sharpness * fit.scores)
        score = score_classes(held.target, fit.scores.argmax(1), probabilities, basis, split)
        class_rows = tuple(np.bincount(data.target).tolist())
    else:
        score = score_quantities(held.target * head.scales, fit.scores * head.scales, basis, split)
    record = Record(
        method=method,
        settings=settings,
        rows=len(data),
        fingerprint=fingerprint(data),
        named_columns=named,
        class_rows=class_rows,
        score=score,
        trials=fit.trials,
        columns=_summaries(data),
    )
    return Model(data.columns, head, fit.network, None, record)


def fingerprint(data: Data) -> str:
    digest = hashlib.sha256()
    for array in (data.values, data.target, data.weights):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _summaries(data: Data) -> tuple[ColumnSummary, ...]:
    rows = np.random.default_rng(0).choice(len(data), min(len(data), _SUMMARY_ROWS), replace=False)
    ordered = np.sort(data.values[rows].T, axis=1)
    counts = (ordered == ordered).sum(1)
    places = np.rint(np.maximum(counts[:, None] - 1, 0) * QUANTILES).astype(np.intp)
    quantiles = np.take_along_axis(ordered, places, 1).tolist()
    summaries = []
    for column, values, count, own in zip(
        data.columns, ordered, counts.tolist(), quantiles, strict=True
    ):
        gaps = 1 - count / len(rows)
        if column.kind == "category":
            times = np.bincount(values[:count].astype(np.intp), minlength=len(column.categories))
            summaries.append(ColumnSummary(gaps, shares=tuple((times / len(rows)).tolist())))
        else:
            raw = tuple(x / column.scale + column.offset for x in own) if count else ()
            summaries.append(ColumnSummary(gaps, raw))
    return tuple(summaries)
