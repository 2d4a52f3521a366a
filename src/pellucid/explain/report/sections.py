"""Working out what each section of a report shows."""

import math
from typing import Any

import numpy as np

from pellucid.explain.outliers import blame_values
from pellucid.explain.report import charts, clusters, colours, privacy, verdict, words
from pellucid.explain.report.cautions import cautions, interval_cautions, novelty_cautions
from pellucid.explain.report.diagram import draw_network
from pellucid.explain.report.effects import effect_of
from pellucid.explain.report.evidence import Evidence, Rows
from pellucid.explain.report.example import work_example
from pellucid.explain.report.signals import SignalsView, view_recordings
from pellucid.explain.rulebook import count_rules, has_rules
from pellucid.explain.scorecard import count_cards
from pellucid.explain.watchlist import count_alarms
from pellucid.network.cards import is_scorecard
from pellucid.network.clusters import nearest_clusters
from pellucid.network.guard import STATUSES
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.literal import transparency
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.network.scoring import Predictions
from pellucid.text import counted

_MOST_CELLS = 2_000_000  # in the rows that profile clusters
_PROFILED_ROWS = 2000, 20_000
_MOST_DOTS = 1500  # in the trend of novelty
_MOST_EFFECTS = 12
_BACKGROUND_CELLS, _BACKGROUND_ROWS = 100_000, (50, 400)  # that an effect is averaged over
_MOST_TABULATED = 40  # classes; a larger confusion matrix is a picture
_MOST_TARGETS = 6  # that get plots
_MOST_MISTAKES = 25
_INTERVAL_LEVEL = 0.9  # of the prediction intervals that are checked


def answer_parts(
    model: Model, worded: Model, evidence: Evidence, shares: Array, fewest: int
) -> dict[str, Any]:
    """For classes and quantities. `worded` is the model to take names from."""
    rows, score = evidence.rows, evidence.score
    sample = rows.sample(int(np.clip(_MOST_CELLS // len(shares), *_PROFILED_ROWS)))
    rules, cards = None, None
    if is_scorecard(model.network):
        cards = count_cards(model, [(rows.values, rows.truth)])
    elif has_rules(model):
        rules = count_rules(worded, [(rows.values, rows.truth)])
    metric = "accuracy" if score.metric == "accuracy" else "R²"
    return {
        "summary": _summary(evidence, metric, words.figure(score.value, score)),
        "score": score,
        "cautions": list(cautions(model, evidence, shares.tolist(), rules)),
        "rules": rules,
        "cards": cards,
        "example": cards and work_example(cards, rows),
        "watchlist": None,
        "statuses": _statuses(model, rows),
        "diagram": None if cards else draw_network(model, shares),
        "counts": transparency(model.network),
        "matrix": charts.confusion(score) if len(score.confusion) > _MOST_TABULATED else "",
        "sizes": charts.sizes(model.record.trials, score.metric) if model.record.trials else "",
        "recordings": _recordings(model, evidence, rows.truth, shares),
        **_risks(model, score),
        **_effects(worded, sample, shares, fewest),
        **_clusters(worded, sample, shares, fewest),
    }


def novelty_parts(model: Model, worded: Model, evidence: Evidence, shares: Array) -> dict[str, Any]:
    rows = evidence.rows
    tested = evidence.score if evidence.labelled or evidence.from_fit else None
    watchlist = count_alarms(worded, [(rows.values, None)])
    groups = rows.truth if evidence.labelled else rows.answers
    drawn = np.arange(0, len(rows), math.ceil(len(rows) / _MOST_DOTS))
    novelty = blame_values(model, rows.values[drawn]).novelty
    summary = f"{counted(watchlist.alarms, 'alarm')} on {counted(len(rows), 'row')}"
    if tested and tested.auc is not None:
        summary = _summary(evidence, "AUC", words.decimal(tested.auc))
    return {
        "summary": summary,
        "score": evidence.score,
        "tested": tested,
        "cautions": list(novelty_cautions(model, evidence, tested)),
        "cards": None,
        "watchlist": watchlist,
        "trend": charts.trend(drawn, novelty, np.array(colours.palette(model))[groups[drawn]]),
        "dots": len(drawn),
        "recordings": _recordings(model, evidence, groups, shares),
    }


def _summary(evidence: Evidence, metric: str, figure: str) -> str:
    score = evidence.score
    basis: str = "training" if score.basis == "in-sample" else score.basis
    if evidence.standing in ("unchecked", "unknown") and not evidence.from_fit:
        basis = "unchecked"
    return f"{basis} {metric} {figure} on {counted(score.rows, 'row')}"


def _statuses(model: Model, rows: Rows) -> dict[str, verdict.Rate]:
    """For each status, its rows and how many of them were answered rightly."""
    if model.guard is None:
        return {}
    right = (rows.truth == rows.answers).reshape(len(rows), -1).all(1)
    marks = {name: rows.statuses == k for k, name in enumerate(STATUSES)}
    return {name: verdict.Rate(int(right[x].sum()), int(x.sum())) for name, x in marks.items()}


def _recordings(
    model: Model, evidence: Evidence, truth: Array, shares: Array
) -> SignalsView | None:
    if model.signals is None or evidence.windows is None:
        return None
    return view_recordings(model, model.signals, evidence.windows, truth, shares)


def _risks(model: Model, score: Score) -> dict[str, Any]:
    risks = verdict.shown_risks(score)
    if not risks:  # quantities, or a score from before risks were kept
        bands = score.reliability
        return {"risks": (), "calibration": bands and charts.calibration({colours.ACCENT: bands})}
    shades, in_force = colours.shades(model, [x.answer for x in risks]), dict(model.record.cutoffs)
    if model.head.width == 2:  # the probabilities at which the scores are level
        in_force = dict(enumerate(model.classes.probabilities(np.zeros((1, 2)))[0].tolist()))
    rates, curves = verdict.class_rates(score), {shades[x.answer]: x for x in risks}
    decisions = {
        shade: (1 - rates[k].specificity.share, rates[k].recall.share)
        for k, shade in shades.items()
    }
    return {
        "risks": risks,
        "risk_shades": shades,
        "cutoffs": [verdict.cutoff_table(score, x, in_force.get(x.answer)) for x in risks],
        "roc": charts.roc(curves, decisions),
        "precision_recall": charts.precision_recall(curves),
        "calibration": charts.calibration({shade: x.calibration for shade, x in curves.items()}),
    }


def fit_parts(model: Model, evidence: Evidence, held_out: tuple[Any, Any] | None) -> dict[str, Any]:
    head, rows = model.head, evidence.rows
    if not isinstance(head, Quantities):
        return {}
    truth, answers = rows.truth, rows.answers
    if held_out is not None and evidence.from_fit:
        truth, answers = (np.asarray(x, float).reshape(-1, head.width) for x in held_out)
    score = head.scorer().add(Predictions(truth, answers)).score("in-sample", "")
    fits = [
        {
            "target": head.names[k],
            "r2": score.target_r2[k],
            "rmse": score.rmse[k],
            "within": np.quantile(abs(a - t), [0.5, 0.9, 0.99]),
            "plots": (charts.fit(t, a), charts.errors(t, a)) if k < _MOST_TARGETS else None,
        }
        for k, (t, a) in enumerate(zip(truth.T, answers.T, strict=True))
    ]
    held: list[verdict.Rate] = []
    widths = []
    if head.intervals and head.intervals.levels[0] <= _INTERVAL_LEVEL <= head.intervals.levels[-1]:
        ends = head.interval(rows.values, model.network.outputs(rows.values), _INTERVAL_LEVEL)
        low, high = np.moveaxis(ends.reshape(len(rows), head.width, 2), 2, 0)
        inside = (low <= rows.truth) & (rows.truth <= high)
        held = [verdict.Rate(hits, len(rows)) for hits in inside.sum(0).tolist()]
        widths = np.median(high - low, 0).tolist()
    return {
        "fits": fits,
        "fits_from_fit": truth is not rows.truth,
        "coverage": list(zip(held, widths, strict=True)),
        "more_cautions": list(interval_cautions(head.names, held, _INTERVAL_LEVEL)),
        "level": _INTERVAL_LEVEL,
    }


def _effects(model: Model, rows: Rows, shares: Array, fewest: int) -> dict[str, Any]:
    if not privacy.has_distinct(rows.values, fewest):
        return {"effects": []}
    widest = max(len(shares), *model.network.widths)
    background = rows.sample(int(np.clip(_BACKGROUND_CELLS // widest, *_BACKGROUND_ROWS))).values
    effects = []
    for j in sorted(model.network.used_columns, key=lambda j: -shares[j])[:_MOST_EFFECTS]:
        effect = effect_of(model, j, rows.values, background)
        shades = colours.shades(model, effect.outputs)
        image = effect.lines and charts.effect(effect, shades, isinstance(model.head, Classes))
        effects.append((effect, shades, image))
    return {"effects": effects}


def _clusters(model: Model, rows: Rows, shares: Array, fewest: int) -> dict[str, Any]:
    count = clusters.cluster_count(model)
    won = nearest_clusters(model.network, rows.values) if count else None
    laid = clusters.draw_map(model, rows, won, shares)
    truth = laid.rows.truth
    if isinstance(model.head, Classes):
        shades = np.array(colours.palette(model))[truth]
        image = charts.class_map(laid.places, shades, truth != laid.rows.answers)
    else:
        image = charts.quantity_map(laid.places, truth[:, 0])
    return {
        "n_clusters": count,
        "profiles": [] if won is None else clusters.profiles(model, rows, won, shares, fewest),
        "profiled_rows": len(rows),
        "map": laid,
        "map_image": image,
    }


def worst_rows(model: Model, rows: Rows) -> Rows:
    """The surest wrong answers, or the largest errors."""
    if isinstance(model.head, Classes):
        sure = model.head.probabilities(model.network.outputs(rows.values)).max(1)
        badness = sure * (rows.truth != rows.answers)
    else:
        badness = abs(rows.truth - rows.answers)[:, 0]
    order = np.argsort(-badness, kind="stable")[:_MOST_MISTAKES]
    return rows.take(order[badness[order] > 0])
