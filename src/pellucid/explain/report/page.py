"""Working out every part of a report, and filling the templates with them."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np

from pellucid import explain
from pellucid.explain.report import charts, clusters, colours, privacy, verdict, words
from pellucid.explain.report.diagram import draw_network
from pellucid.explain.report.effects import effect_of
from pellucid.explain.report.evidence import Evidence, Rows
from pellucid.explain.rulebook import count_rules
from pellucid.explain.wording import number
from pellucid.network.clusters import nearest_clusters
from pellucid.network.guard import STATUSES
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.literal import transparency
from pellucid.network.model import Model
from pellucid.network.scoring import score_quantities

_MOST_CELLS = 2_000_000  # in the rows that profile clusters
_MOST_EFFECTS = 12
_BACKGROUND_CELLS, _BACKGROUND_ROWS = 100_000, (50, 400)  # that an effect is averaged over
_MOST_TABULATED = 40  # classes; a larger confusion matrix is a picture
_MOST_TARGETS = 6  # that get plots
_MOST_MISTAKES = 25
# Control characters, and those that reorder text, would hide or disguise a name.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def render(
    model: Model, evidence: Evidence, source: str, held_out: tuple[Any, Any] | None, show_rows: bool
) -> tuple[str, str]:
    """The page, and its verdict in one line."""
    rows, score = evidence.rows, evidence.score
    ranked = explain.importance(model, rows.X, rows.y)
    by_name = {item.column: item.share for item in ranked}
    shares = np.array([by_name[name] for name in model.features])
    sample = rows.sample(max(2000, min(20_000, _MOST_CELLS // len(shares))))
    statuses = _statuses(model, rows)
    worded = model if show_rows else privacy.without_rare_names(model)
    fewest = 1 if show_rows else privacy.FEWEST_ROWS
    rules = count_rules(worded, [(rows.values, rows.truth)]) if explain.has_rules(model) else None
    with charts.report_style():
        drawn = {
            "matrix": charts.confusion(score) if len(score.confusion) > _MOST_TABULATED else "",
            "sizes": charts.sizes(model.record.trials, score.metric) if model.record.trials else "",
            "calibration": charts.calibration(score) if score.reliability else "",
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
        cautions=list(verdict.cautions(model, evidence, statuses, shares.tolist(), rules)),
        statuses=statuses,
        ranked=ranked,
        places={name: j for j, name in enumerate(model.features)},
        rules=rules,
        diagram=draw_network(model, shares),
        counts=transparency(model.network),
        worst=_worst(model, rows) if show_rows else None,
    )
    metric = "accuracy" if score.metric == "accuracy" else "R²"
    basis = "training" if score.basis == "in-sample" else score.basis
    return page.lstrip(), (
        f"Model {model.hash}: {basis} {metric} {words.figure(score.value, score)} "
        f"on {words.count(score.rows, 'row')}, in {model.size_bytes:,} bytes."
    )


def _statuses(model: Model, rows: Rows) -> dict[str, verdict.Rate]:
    """For each status, its rows and how many of them were answered rightly."""
    if model.guard is None:
        return {}
    given = model.status(rows.X)
    right = (rows.truth == rows.answers).reshape(len(rows), -1).all(1)
    marks = {name: given == name for name in STATUSES}
    return {name: verdict.Rate(int(right[x].sum()), int(x.sum())) for name, x in marks.items()}


def _fits(model: Model, evidence: Evidence, held_out: tuple[Any, Any] | None) -> dict[str, Any]:
    if isinstance(model.head, Classes):
        return {}
    truth, answers = evidence.rows.truth, evidence.rows.answers
    from_fit = held_out is not None and evidence.standing != "new"
    if held_out is not None and from_fit:
        truth, answers = (np.asarray(x, float).reshape(-1, model.head.width) for x in held_out)
    fits = [
        {
            "target": name,
            "score": score_quantities(t, a, "in-sample", ""),
            "within": np.quantile(abs(a - t), [0.5, 0.9, 0.99]),
            "plots": (charts.fit(t, a), charts.errors(t, a)) if k < _MOST_TARGETS else None,
        }
        for k, (name, t, a) in enumerate(zip(model.head.names, truth.T, answers.T, strict=True))
    ]
    return {"fits": fits, "fits_from_fit": from_fit}


def _effects(model: Model, rows: Rows, shares: Array, fewest: int) -> dict[str, Any]:
    if not privacy.has_distinct(rows.values, fewest):
        return {"effects": []}
    widest = max(len(shares), *model.network.widths)
    background = rows.sample(int(np.clip(_BACKGROUND_CELLS // widest, *_BACKGROUND_ROWS))).values
    palette = colours.palette(model)
    chosen = sorted(model.network.used_columns, key=lambda j: -shares[j])[:_MOST_EFFECTS]
    effects = []
    for effect in filter(None, (effect_of(model, j, rows.values, background) for j in chosen)):
        shades = {k: palette[k] for k in effect.lines}
        if len(palette) > len(colours.DISTINCT):  # the classes' own colours are too alike
            shades = dict(zip(effect.lines, colours.DISTINCT, strict=False))
        image = "" if effect.levels else charts.effect(effect, shades, model.task != "regression")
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
        badness = model.predict_proba(rows.X).max(1) * (rows.truth != rows.answers)
    else:
        badness = abs(rows.truth - rows.answers)[:, 0]
    order = np.argsort(-badness, kind="stable")[:_MOST_MISTAKES]
    return rows.take(order[badness[order] > 0])


def _visible(value: Any) -> Any:
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], value)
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
        percent=words.percent, figure=words.figure, counted=words.count, number=number
    )
    templates.filters["whole"] = "{:,}".format
    templates.globals.update(
        is_code=words.is_code,
        cell=words.cell,
        class_rates=verdict.class_rates,
        commonest_mistakes=verdict.commonest_mistakes,
        calibration_gap=verdict.calibration_gap,
        ramp=colours.RAMP,
        usual_values=words.usual_values,
        designs=colours.DESIGNS,
        version=version("pellucid"),
    )
    return templates
