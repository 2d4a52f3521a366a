"""Filling the templates of a report."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np

from pellucid.errors import reword
from pellucid.explain.chances import chance_text
from pellucid.explain.ranking import rank_columns
from pellucid.explain.report import charts, colours, privacy, sections, verdict, words
from pellucid.explain.report.evidence import Evidence
from pellucid.explain.wording import number, usual_values
from pellucid.network.heads import Classes
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
from pellucid.text import counted, percent, plain


def render(
    model: Model, evidence: Evidence, source: str, held_out: tuple[Any, Any] | None, show_rows: bool
) -> tuple[str, str]:
    """The page, and its verdict in one line."""
    rows = evidence.rows
    ranked = rank_columns(model, rows.values, rows.truth)
    by_name = {item.column: item.share for item in ranked}
    shares = np.array([by_name[name] for name in model.features])
    worded = model if show_rows else privacy.without_rare_names(model)
    fewest = 1 if show_rows else privacy.FEWEST_ROWS
    with charts.report_style():
        if isinstance(model.head, Novelty):
            parts = sections.novelty_parts(model, worded, evidence, shares)
        else:
            parts = sections.answer_parts(model, worded, evidence, shares, fewest)
            parts |= sections.fit_parts(model, evidence, held_out)
            parts["cautions"] += parts.pop("more_cautions", [])
    page = (
        _templates()
        .get_template("page.html")
        .render(
            parts,
            model=model,
            record=model.record,
            columns=worded.columns,
            masked=any(
                a.categories != b.categories
                for a, b in zip(model.columns, worded.columns, strict=True)
            ),
            fewest_rows=fewest,
            classifies=isinstance(model.head, Classes),
            palette=colours.palette(model),
            source=source,
            evidence=evidence,
            notes=[reword(note, _spelt_out) for note in model.record.notes],
            ranked=ranked,
            places={name: j for j, name in enumerate(model.features)},
            contents=[],  # each section adds itself
            worst=sections.worst_rows(model, rows) if show_rows and evidence.labelled else None,
        )
    )
    return page.lstrip(), f"Model {model.hash}: {parts['summary']}, in {model.size_bytes:,} bytes."


def _spelt_out(name: str, value: str | None) -> str:
    """A setting that a note names."""
    return f"the setting {name}" if value is None else f"the setting {name}={value}"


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
        usual_values=usual_values,
        designs=colours.DESIGNS,
        version=version("pellucid"),
    )
    return templates
