"""From a learner's fit to a `Model`: calibration, the status, the rules and the fit record."""

import numpy as np
from msgspec.structs import replace

from pellucid.learn.data import Data, Job
from pellucid.learn.finish.calibration import calibrated
from pellucid.learn.finish.decision import (
    SURE_LEAD,
    Decision,
    cutoffs,
    recall_notes,
    with_recalls,
    with_thresholds,
)
from pellucid.learn.finish.intervals import fit_intervals
from pellucid.learn.finish.rules import learn_rules
from pellucid.learn.finish.status import fit_guard
from pellucid.learn.finish.summaries import summarise
from pellucid.learn.search.sizing import Fit
from pellucid.network.cards import is_scorecard
from pellucid.network.clusters import distance_depth
from pellucid.network.heads import Classes, Quantities
from pellucid.network.model import Model
from pellucid.network.overlap import fingerprint as hashed
from pellucid.network.overlap import sketch
from pellucid.network.record import Record
from pellucid.network.scoring import Predictions

_ROUNDING = 1e-6  # what standardising a target in float32 may cost it, as a share of its size


def assemble(
    data: Data,
    fit: Fit,
    job: Job,
    record: Record,
    false_alarm_rate: float | None,
    decision: Decision,
) -> Model:
    """The `record` comes with the method and its settings."""
    if not fit.split:  # the score must be that of the very network that is saved
        fit = fit._replace(scores=fit.network.outputs(data.values[fit.rows]))
    record = replace(
        record,
        rows=len(data),
        fingerprint=fingerprint(data),
        seen=sketch(data.values),
        trials=fit.trials,
    )
    model = Model(data.columns, data.head, fit.network, None, summarise(data), record=record)
    if isinstance(data.head, Classes):
        model, said = _classifier(model, data, fit, job, decision)
        least_margin = SURE_LEAD / model.classes.sharpness
    else:
        model, said = _regressor(model, data.head, data, fit)
        least_margin = 0.0
    scorer = model.head.scorer().add(said)
    if fit.split:
        score = scorer.score("validation", fit.split, stand_ins=None)
    else:
        score = scorer.score("in-sample", "the training rows")
    guard = None
    if false_alarm_rate is not None:
        guard = fit_guard(data, job, model, said, float(false_alarm_rate), least_margin)
    return replace(model, guard=guard, record=replace(model.record, score=score))


def _classifier(
    model: Model, data: Data, fit: Fit, job: Job, decision: Decision
) -> tuple[Model, Predictions]:
    """The model with its probabilities, cut-offs and rules, and what is said of the fit's rows."""
    head = calibrated(model.classes, fit, data, job, decision.class_weights)
    favoured = [int(head.lean.argmax())] if head.correction and head.width == 2 else []
    class_rows = tuple(np.bincount(data.target).tolist())
    record = replace(model.record, class_rows=class_rows, cutoffs=cutoffs(head.lean, favoured))
    model = replace(model, head=head, record=record)
    if decision.threshold:
        model = with_thresholds(model, decision.threshold, job.max_bytes)
    logits = head.sharpness * fit.scores + model.classes.lean - head.lean
    said = Predictions(data.target[fit.rows], logits.argmax(1), head.probabilities(fit.scores))
    if decision.min_recall:
        model, said = with_recalls(model, data, said, logits, decision.min_recall, job.max_bytes)
        notes = recall_notes(model.record.recalls, head.labels, bool(fit.split))
        model = replace(model, record=replace(model.record, notes=tuple(notes)))
    if not fit.split and model.network is not fit.network:
        said = said._replace(answers=model.network.winners(data.values[fit.rows]))
    return with_rules(model, data), said


def with_rules(model: Model, data: Data) -> Model:
    """The model with the rules of its present decision, if its kind of network has any."""
    if not (distance_depth(model.network) or is_scorecard(model.network)):
        return model
    rules, agreement = learn_rules(model.network, data)
    return replace(model, record=replace(model.record, rules=rules, rule_agreement=agreement))


def _regressor(model: Model, head: Quantities, data: Data, fit: Fit) -> tuple[Model, Predictions]:
    """The model with its floor at zero and its intervals, and what is said of the fit's rows."""
    offsets, scales = np.array(head.offsets), np.array(head.scales)
    lowest = data.target.min(0) * scales + offsets
    never_negative = np.flatnonzero(lowest >= -_ROUNDING * np.abs(offsets))
    head = replace(head, never_negative=tuple(never_negative.tolist()), intervals=None)
    truth = data.target * scales + offsets
    said = head.predictions(fit.scores, truth[fit.rows])
    if fit.split:
        intervals = fit_intervals(
            replace(model, head=head), data.values, truth, fit.rows, said.answers
        )
        head = replace(head, intervals=intervals)
    return replace(model, head=head), said


def fingerprint(data: Data) -> str:
    return hashed(data.values, data.target, data.weights)
