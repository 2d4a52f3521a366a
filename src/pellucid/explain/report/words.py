"""Figures and cells as the report spells them."""

import math

import numpy as np

from pellucid.explain import wording
from pellucid.network.record import Score
from pellucid.network.schema.column import QUANTILES, Column, ColumnSummary


def percent(share: float, places: int = 1) -> str:
    """Only all is 100%, and only none is 0%."""
    if share in (0, 1):
        return f"{share:.0%}"
    step = 10.0 ** -(places + 2)
    if share > 1 - step / 2:
        return f">{1 - step:.{places}%}"
    return f"<{step:.{places}%}" if share < step / 2 else f"{share:.{places}%}"


def figure(value: float, score: Score) -> str:
    """A value on the scale of this score's metric."""
    if score.metric == "accuracy":
        return percent(value)
    return ">0.999" if 0.9995 <= value < 1 else f"{value:.3f}".replace("-", "−")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 'es' if noun.endswith('s') else 's'}"


def is_code(label: object) -> bool:
    """Whether a class's label would be mistaken for a count."""
    return wording.class_text(label) != str(label)


def cell(column: Column, value: float, spread: float = 0.0) -> str:
    """One of `Model.values` in its column's terms, rounded if a `spread` is to be resolved."""
    raw = wording.cell(column, np.float32(value))
    if isinstance(raw, float):
        return rounded(raw, spread / column.scale)
    return raw if isinstance(raw, str) else "missing" if raw is None else str(raw).lower()


def rounded(x: float, spread: float) -> str:
    """Three digits, or more where they would hide differences the size of `spread`."""
    extra = math.log10(abs(x) / spread) if x and spread else 4
    return wording.number(x, 3 + int(min(12, max(0, extra))))


def usual_values(column: Column, summary: ColumnSummary) -> tuple[str, str]:
    """The training rows' usual values, and their median."""
    if summary.shares:
        ranked = sorted(zip(summary.shares, column.categories, strict=True), reverse=True)
        listed = ", ".join(f"{name} ({percent(share, 0)})" for share, name in ranked[:4])
        return listed + f" and {len(ranked) - 4} more" * (len(ranked) > 4), ""
    if not summary.quantiles:
        return "", ""
    low, middle, high = (summary.quantiles[QUANTILES.index(q)] for q in (0.05, 0.5, 0.95))
    if column.kind == "boolean":
        return " or ".join(dict.fromkeys(cell(column, x) for x in (low, high))), ""
    ends = dict.fromkeys(rounded(x, high - low) for x in (low, high))
    joint = " or " if summary.binary else " to "
    return joint.join(ends), rounded(middle, high - low)
