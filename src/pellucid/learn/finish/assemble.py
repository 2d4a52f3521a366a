"""From a learner's fit to a `Model`: calibration, the status, the rules and the fit record."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.losses import best_sharpness, softmax
from pellucid.learn.finish.recall import recall_notes, recall_shifts, recalls, shifted
from pellucid.learn.finish.rules import learn_rules
from pellucid.learn.finish.status import fit_guard
from pellucid.learn.search.sizing import Fit
from pellucid.network.clusters import distance_depth
from pellucid.network.heads import Classes
from pellucid.network.model import Model
from pellucid.network.overlap import sketch
from pellucid.network.record import Record
from pellucid.network.schema.column import QUANTILES, ColumnSummary
from pellucid.network.scoring import Basis, score_classes, score_quantities

_SUMMARY_ROWS = 3000
_SURE_ODDS = 2.0  # an answer is `unsure` unless it is this many times as likely as the next


def assemble(
    data: Data,
    fit: Fit,
    job: Job,
    record: Record,
    false_alarm_rate: float | None,
    min_recall: Mapping[int, float],
) -> Model:
    """The `record` comes with the method and its settings. `min_recall` is by class index."""
    held, head, network = data.take(fit.rows), data.head, fit.network
    basis: Basis = "validation" if fit.split else "in-sample"
    split = fit.split or "the training rows"
    found: dict[str, Any] = {}
    least_margin = 0.0
    if isinstance(head, Classes):
        head = replace(head, sharpness=best_sharpness(fit.scores, held))
        least_margin = math.log(_SURE_ODDS) / head.sharpness
        answers = fit.scores.argmax(1)
        if min_recall:
            shifts = recall_shifts(data, fit, min_recall)
            if shifts.any():
                network = shifted(network, shifts, job.max_bytes)
                head = replace(head, correction=tuple((-head.sharpness * shifts).tolist()))
            before, answers = answers, (fit.scores + shifts).argmax(1)
            found["recalls"] = recalls(held.target, before, answers, min_recall)
            found["accuracy_before"] = float((before == held.target).mean())
            found["notes"] = recall_notes(found["recalls"], head, bool(fit.split))
        probabilities = softmax(head.sharpness * fit.scores)
        found["score"] = score_classes(held.target, answers, probabilities, basis, split)
        found["class_rows"] = tuple(np.bincount(data.target).tolist())
        if distance_depth(network):
            found["rules"], found["rule_agreement"] = learn_rules(network, data)
    else:
        truth, answers = held.target * head.scales, fit.scores * head.scales
        found["score"] = score_quantities(truth, answers, basis, split)
    guard = None
    if false_alarm_rate is not None:
        guard = fit_guard(data, job, network, float(false_alarm_rate), least_margin)
    record = replace(
        record,
        rows=len(data),
        fingerprint=fingerprint(data),
        seen=sketch(data.values),
        trials=fit.trials,
        **found,
    )
    return Model(data.columns, head, network, guard, _summaries(data), record=record)


def fingerprint(data: Data) -> str:
    digest = hashlib.sha256()
    for array in (data.values, data.target, data.weights):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _summaries(data: Data) -> tuple[ColumnSummary, ...]:
    rows = np.random.default_rng(0).choice(len(data), min(len(data), _SUMMARY_ROWS), replace=False)
    ordered = np.sort(data.values[rows].T, axis=1)
    counts = (ordered == ordered).sum(1)
    last = np.maximum(counts[:, None] - 1, 0)
    inset = np.minimum(2, last // 2)  # the extremes of a small table could spell out one row
    places = np.rint(last * QUANTILES).astype(np.intp).clip(inset, last - inset)
    quantiles = np.take_along_axis(ordered, places, 1).tolist()
    fractions = (ordered > np.floor(ordered)).any(1).tolist()
    summaries = []
    for column, values, count, own, fractional in zip(
        data.columns, ordered, counts.tolist(), quantiles, fractions, strict=True
    ):
        gaps = 1 - count / len(rows)
        if column.kind == "category":
            times = np.bincount(values[:count].astype(np.intp), minlength=len(column.categories))
            summaries.append(ColumnSummary(gaps, shares=tuple((times / len(rows)).tolist())))
        else:
            raw = tuple(x / column.scale + column.offset for x in own) if count else ()
            whole = not fractional and column.scale == 1 and column.offset % 1 == 0
            binary = whole and not column.shifted and values[0] == 0 and values[count - 1] == 1
            summaries.append(ColumnSummary(gaps, raw, whole=whole, binary=bool(binary)))
    return tuple(summaries)
