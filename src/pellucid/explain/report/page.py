"""Working out every part of a report, and filling the templates with them."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np

from pellucid.errors import reword
from pellucid.explain.ranking import rank_columns
from pellucid.explain.report import charts, clusters, colours, privacy, verdict, words
from pellucid.explain.report.cautions import cautions
from pellucid.explain.report.diagram import draw_network
from pellucid.explain.report.effects import effect_of
from pellucid.explain.report.evidence import Evidence, Rows
from pellucid.explain.report.example import work_example
from pellucid.explain.rulebook import count_rules, has_rules
from pellucid.explain.scorecard import chance_text, count_cards
from pellucid.explain.wording import number
from pellucid.network.cards import is_scorecard
from pellucid.network.clusters import nearest_clusters
from pellucid.network.guard import STATUSES
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.literal import transparency
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.network.scoring import Predictions
from pellucid.text import counted, percent, plain

_MOST_CELLS = 2_000_000  # in the rows that profile clusters
_MOST_EFFECTS = 12
_BACKGROUND_CELLS, _BACKGROUND_ROWS = 100_000, (50, 400)  # that an effect is averaged over
_MOST_TABULATED = 40  # classes; a larger confusion matrix is a picture
_MOST_TARGETS = 6  # that get plots
_MOST_MISTAKES = 25
_INTERVAL_LEVEL = 0.9  # of the prediction intervals that are checked


def render(
    model: Model, evidence: Evidence, source: str, held_out: tuple[Any, Any] | None, show_rows: bool
) -> tuple[str, str]:
    """The page, and its verdict in one line."""
    rows, score = evidence.rows, evidence.score
    ranked = rank_columns(model, rows.values, rows.truth)
    by_name = {item.column: item.share for item in ranked}
    shares = np.array([by_name[name] for name in model.features])
    sample = rows.sample(max(2000, min(20_000, _MOST_CELLS // len(shares))))
    worded = model if show_rows else privacy.without_rare_names(model)
    fewest = 1 if show_rows else privacy.FEWEST_ROWS
    rules, cards = None, None
    if is_scorecard(model.network):
        cards = count_cards(model, [(rows.values, rows.truth)])
    elif has_rules(model):
        rules = count_rules(worded, [(rows.values, rows.truth)])
    with charts.report_style():
        drawn = {
            "matrix": charts.confusion(score) if len(score.confusion) > _MOST_TABULATED else "",
            "sizes": charts.sizes(model.record.trials, score.metric) if model.record.trials else "",
            **_risks(model, score),
            **_fits(model, evidence, held_out),
            **_effects(worded, sample, shares, fewest),
            **_clusters(worded, sample, shares, fewest),
        }
    template = _templates().get_template("page.html")
    page = template.render(
        drawn,
        model=model,
        record=model.record,
        columns=worded.columns,
        masked=any(
            a.categories != b.categories for a, b in zip(model.columns, worded.columns, strict=True)
        ),
        fewest_rows=fewest,
        classifies=isinstance(model.head, Classes),
        palette=colours.palette(model),
        source=source,
        evidence=evidence,
        score=score,
        cautions=list(cautions(model, evidence, shares.tolist(), rules)),
        notes=[reword(note, _spelt_out) for note in model.record.notes],
        statuses=_statuses(model, rows),
        ranked=ranked,
        places={name: j for j, name in enumerate(model.features)},
        rules=rules,
        cards=cards,
        example=cards and work_example(cards, rows),
        diagram=None if cards else draw_network(model, shares),
        contents=[],  # each section adds itself
        counts=transparency(model.network),
        worst=_worst(model, rows) if show_rows else None,
    )
    metric = "accuracy" if score.metric == "accuracy" else "R²"
    basis: str = "training" if score.basis == "in-sample" else score.basis
    if evidence.standing in ("unchecked", "unknown") and not evidence.from_fit:
        basis = "unchecked"
    return page.lstrip(), (
        f"Model {model.hash}: {basis} {metric} {words.figure(score.value, score)} "
        f"on {counted(score.rows, 'row')}, in {model.size_bytes:,} bytes."
    )


def _spelt_out(name: str, value: str | None) -> str:
    """A setting that a note names."""
    return f"the setting {name}" if value is None else f"the setting {name}={value}"


def _statuses(model: Model, rows: Rows) -> dict[str, verdict.Rate]:
    """For each status, its rows and how many of them were answered rightly."""
    if model.guard is None:
        return {}
    right = (rows.truth == rows.answers).reshape(len(rows), -1).all(1)
    marks = {name: rows.statuses == k for k, name in enumerate(STATUSES)}
    return {name: verdict.Rate(int(right[x].sum()), int(x.sum())) for name, x in marks.items()}


def _shades(model: Model, outputs: list[int]) -> dict[int, str]:
    """Colours that tell a few classes apart. Among many classes, their own are too alike."""
    palette = colours.palette(model)
    if len(palette) > len(colours.DISTINCT):
        return dict(zip(outputs, colours.DISTINCT, strict=False))
    return {k: palette[k] for k in outputs}


def _risks(model: Model, score: Score) -> dict[str, Any]:
    risks = verdict.shown_risks(score)
    if not risks:  # quantities, or a score from before risks were kept
        bands = score.reliability
        return {"risks": (), "calibration": bands and charts.calibration({colours.ACCENT: bands})}
    shades, in_force = _shades(model, [x.answer for x in risks]), dict(model.record.cutoffs)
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


def _fits(model: Model, evidence: Evidence, held_out: tuple[Any, Any] | None) -> dict[str, Any]:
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
    coverage = []
    if head.intervals and head.intervals.levels[0] <= _INTERVAL_LEVEL <= head.intervals.levels[-1]:
        ends = head.interval(rows.values, model.network.outputs(rows.values), _INTERVAL_LEVEL)
        low, high = np.moveaxis(ends.reshape(len(rows), head.width, 2), 2, 0)
        held = ((low <= rows.truth) & (rows.truth <= high)).mean(0)
        coverage = list(zip(held.tolist(), np.median(high - low, 0).tolist(), strict=True))
    return {
        "fits": fits,
        "fits_from_fit": truth is not rows.truth,
        "coverage": coverage,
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
        shades = _shades(model, effect.outputs)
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


def _worst(model: Model, rows: Rows) -> Rows:
    """The surest wrong answers, or the largest errors."""
    if isinstance(model.head, Classes):
        sure = model.head.probabilities(model.network.outputs(rows.values)).max(1)
        badness = sure * (rows.truth != rows.answers)
    else:
        badness = abs(rows.truth - rows.answers)[:, 0]
    order = np.argsort(-badness, kind="stable")[:_MOST_MISTAKES]
    return rows.take(order[badness[order] > 0])


def _visible(value: Any) -> Any:
    """Control characters, and those that reorder text, would hide or disguise a name."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return plain(re.sub("[\t\n]", " ", value))
    return value


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=percent,
        figure=words.figure,
        decimal=words.decimal,
        chance=chance_text,
        counted=counted,
        number=number,
        short_labels=words.short_labels,
    )
    templates.filters["whole"] = "{:,}".format
    templates.globals.update(
        is_code=words.is_code,
        cell=words.cell,
        class_rates=verdict.class_rates,
        commonest_mistakes=verdict.commonest_mistakes,
        calibration_gap=verdict.calibration_gap,
        mean_risk=verdict.mean_risk,
        ramp=colours.RAMP,
        usual_values=words.usual_values,
        designs=colours.DESIGNS,
        version=version("pellucid"),
    )
    return templates
