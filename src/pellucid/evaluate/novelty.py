"""Fitting and scoring a model of healthy rows. Any other rows only score it."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from pellucid.errors import setting
from pellucid.evaluate.examples import numbered, read_examples, take
from pellucid.evaluate.fitting import TEST_FILE, TOO_FEW, Fitted, blaming, stamp
from pellucid.evaluate.folds import Announce, fit_on
from pellucid.evaluate.held_out import Assessment, plan_for
from pellucid.evaluate.plan import Plan
from pellucid.evaluate.scores import alarms, score_file
from pellucid.learn.signals.splits import WHOLE_RECORDINGS
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.network.scoring import Predictions
from pellucid.network.signals.training import Recordings
from pellucid.network.signals.windows import Windows
from pellucid.tables.options import Reading
from pellucid.tables.spelling import finder
from pellucid.tables.table import hint, notice
from pellucid.tables.training import Training

_MOST_LABELS = 30  # whose alarms are counted apart


def train_novelty(
    estimator: Any,
    training: Training | Recordings,
    reading: Reading,
    healthy: str | None,
    *,
    ordered: bool | None = None,
    test: Path | None = None,
    show: Announce = str,
) -> Fitted:
    """Train on the rows with the `healthy` label or, if there is none, on every row."""
    X, groups = training.X, training.groups
    label = None if healthy is None else _label(training, healthy)
    faulty = np.zeros(len(X), bool) if label is None else (training.y != label).to_numpy()
    if training.large:
        notice(f"The table is large, so {len(X):,} of its rows are used.")
    own = np.flatnonzero(~faulty)
    y = None if label is None else training.y[own]
    examples = read_examples(take(X, own), y, "novelty", False if groups is None else groups[own])
    plan = plan_for(estimator, examples, ordered)
    assessment, score = Assessment(estimator, examples, plan, show), None
    fitted = assessment.fit()
    if plan.splits and not test:
        score = _held_out(assessment, fitted.model_, training, faulty)

    model = stamp(fitted.model_, training)
    settings = model.record.settings
    if label is not None:
        model = replace(model, head=replace(model.head, name=training.targets[0]))
        settings = settings | {"healthy": label}
    model = replace(model, record=replace(model.record, settings=settings))
    notes = plan.notes if score else (TOO_FEW,)
    if test:
        with blaming(test):
            score, notes = replace(score_file(model, test, reading), split=TEST_FILE), ()
    record = replace(model.record, score=score, notes=notes, group=training.group or "")
    return Fitted(replace(model, record=record), fitted, training, None)


def _label(training: Training | Recordings, given: str) -> Any:
    if not training.classes:
        raise ValueError(
            f"{setting('healthy')} names a class, but the target {training.targets[0]!r} is a "
            f"quantity. Pass {setting('target')} or {setting('task', 'classification')}."
        )
    labels = sorted(training.classes)
    if (k := finder(names := list(map(str, labels)))(given)) is None:
        raise ValueError(
            f"{setting('healthy')}: the target has no class {given!r}{hint(given, names)}"
        )
    return labels[k]


def _held_out(
    assessment: Assessment, saved: Model, training: Training | Recordings, faulty: Array
) -> Score:
    """Each stand-in answers its own held-out healthy rows, and ranks some faults among them.

    The alarms on faults are the `saved` model's own, since it never saw them either.
    """
    examples, plan = assessment.examples, assessment.plan
    healthy, faults = np.flatnonzero(~faulty), np.flatnonzero(faulty)
    units = _units(training, plan, faulty)
    fold = (faults if units is None else units[faults]) % len(plan.splits)
    if units is not None:  # a machine's faults go with its healthy rows
        for k, (_, held) in enumerate(plan.splits):
            fold[np.isin(units[faults], units[healthy[held]])] = k
    parts, scored = [], []
    for k, (train, held) in enumerate(plan.splits):
        assessment.announce(f"fold {k + 1} of {len(plan.splits)}")
        model = fit_on(assessment.stand_in(), examples, plan, train).model_
        scored.append(rows := np.append(healthy[held], faults[fold == k]))
        parts.append(alarms(model, take(training.X, rows), faulty[rows].astype(np.intp)))
    rows = np.concatenate(scored)
    said = Predictions.joined(parts)._replace(units=None if units is None else units[rows])
    if len(faults):
        said.answers[faulty[rows]] = saved.novelty(take(training.X, rows[faulty[rows]])) > 1
    score = examples.head.scorer().add(said).score("held-out", plan.name, len(plan.splits))
    if not len(faults):
        return score
    table = pl.DataFrame({"label": training.y[rows].cast(pl.String), "alarm": said.answers})
    counts = table.group_by("label").agg(pl.len(), pl.sum("alarm")).sort("label")
    return replace(score, alarms=tuple(counts.rows()[:_MOST_LABELS]))


def _units(training: Training | Recordings, plan: Plan, faulty: Array) -> Array | None:
    """Those of the plan, with the faults' own: groups, recordings, or runs of one label."""
    if plan.units is None:
        return None
    if training.groups is not None:
        return training.groups
    X = training.X
    units: Array = np.zeros(len(faulty), np.intp)
    if isinstance(X, Windows) and X.recordings is not None:
        units = numbered(X.recordings)
        if plan.name.endswith(WHOLE_RECORDINGS):
            return units
    elif faulty.any():
        units = training.y.rle_id().to_numpy().astype(np.intp)
    units = units + int(plan.units.max()) + 1
    units[~faulty] = plan.units
    return np.asarray(units)
