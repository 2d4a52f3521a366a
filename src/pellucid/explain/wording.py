"""Numbers and conditions in a reader's words."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pellucid.network.model import Model
from pellucid.network.record import Condition
from pellucid.network.schema.column import QUANTILES, Column, ColumnSummary
from pellucid.text import counted, percent, plain

_MOST_NAMES = 12  # of categories, in a rule that only summarises


def number(x: float, digits: int = 4) -> str:
    """At most `digits` significant digits, but all those of the whole part: 12,345 or 0.1234."""
    if 10 ** (digits - 1) <= abs(x) < 1e15:
        return f"{x:,.0f}"
    return f"{x + 0.0:,.{digits}g}"


def class_text(label: object) -> str:
    """A label, marked as one if it could be taken for a number."""
    return str(label) if any(map(str.isalpha, str(label))) else f"class {label}"


def rows_text(rows: int, in_sample: bool, trained_on: int) -> str:
    """The rows on which rules or cards were counted."""
    if not in_sample:
        return counted(rows, "row")
    return ("a sample of " if rows < trained_on else "") + counted(rows, "training row")


def tally_text(covered: int, right: int | None) -> str:
    """Such as "45 rows, 41 right (91.1%)"."""
    if right is None or not covered:
        return counted(covered, "row")
    return f"{counted(covered, 'row')}, {right:,} right ({percent(right / covered)})"


def cell(column: Column, value: float | np.float32) -> str | float | bool | None:
    """One of `Model.values` as the table had it; None for a gap or an unknown category."""
    if value != value:
        return None
    if column.kind == "category":
        return column.categories[int(value)]
    if column.kind == "boolean" and value in (0, 1):
        return bool(value)
    return raw_number(column, value)


def raw_number(column: Column, value: float | np.float32) -> float:
    """The shortest number, in the column's own units, that has this float32 value."""
    return float(f"{float(str(np.float32(value))) / column.scale + column.offset:.15g}")


def shown(value: object, digits: int = 7) -> str:
    """A cell as a reader would write it."""
    if value is None or value != value:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    return number(value, digits) if isinstance(value, int | float) else plain(value)


def with_unit(model: Model, j: int, amount: str) -> str:
    """An amount of column j, with its unit if its cells had one or its feature has one."""
    if model.signals and (unit := model.signals.units[j]):
        return f"{amount} {unit}"
    return (model.columns[j].unit or "{}").replace("{}", amount, 1)


def condition_text(
    condition: Condition,
    column: Column,
    summary: ColumnSummary,
    unit: Callable[[str], str] = str,
) -> str:
    if column.kind == "category":
        return f"{column.name} is {_among(condition, column.categories)}"
    if condition.categories is not None:
        return f"{column.name} is missing"
    text = f"{column.name} is {_within(condition, column, summary, unit)}"
    return f"{text} or missing" if condition.gap else text


def _within(
    condition: Condition, column: Column, summary: ColumnSummary, unit: Callable[[str], str]
) -> str:
    low, high = condition.low, condition.high
    if low is None and high is None:
        return "present"
    if column.kind == "boolean":
        return "false" if low is None else "true"
    if summary.binary:
        return "0" if low is None else "1"
    if summary.whole and low is not None and high is not None and low % 1 == high % 1 == 0:
        return " to ".join(unit(number(x, 15)) for x in sorted({low + 1, high}))
    limits = (("above", low), ("at most", high))
    return " and ".join(f"{word} {unit(number(x, 15))}" for word, x in limits if x is not None)


def _among(condition: Condition, categories: Sequence[str]) -> str:
    chosen = set(condition.categories or ())
    allowed = [name for k, name in enumerate(categories) if k in chosen]
    barred = [name for k, name in enumerate(categories) if k not in chosen]
    negated = 0 < len(barred) + (not condition.gap) < len(allowed) + condition.gap
    names = barred if negated else allowed
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], f"one of {len(names) - _MOST_NAMES:,} others"]
    if condition.gap != negated:
        names.append("missing")
    return none_of(names) if negated else either(names)


def either(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else "".join(names)


def none_of(names: Sequence[str]) -> str:
    return f"not {names[0]}" if len(names) == 1 else f"anything but {either(names)}"


def rounded(x: float, spread: float) -> str:
    """Three digits, or more where they would hide differences the size of `spread`."""
    extra = math.log10(abs(x) / spread) if x and spread else 4
    return number(x, 3 + int(min(12, max(0, extra))))


def usual_values(column: Column, summary: ColumnSummary) -> tuple[str, str]:
    """The training rows' usual values, and their median."""
    if summary.shares:
        ranked = sorted(zip(summary.shares, column.categories, strict=True), reverse=True)
        listed = ", ".join(f"{name} ({percent(share, 0)})" for share, name in ranked[:4])
        return (f"{listed} and {len(ranked) - 4:,} more" if ranked[4:] else listed), ""
    if not summary.quantiles:
        return "", ""
    low, middle, high = (summary.quantiles[QUANTILES.index(q)] for q in (0.05, 0.5, 0.95))
    if column.kind == "boolean":
        return " or ".join(dict.fromkeys(shown(bool(x)) for x in (low, high))), ""
    ends = dict.fromkeys(rounded(x, high - low) for x in (low, high))
    joint = " or " if summary.binary else " to "
    return joint.join(ends), rounded(middle, high - low)


def healthy_values(model: Model, j: int) -> str:
    """The usual values of column j in training, with their unit."""
    usual, median = (
        usual_values(model.columns[j], model.summaries[j]) if model.summaries else ("", "")
    )
    return with_unit(model, j, usual) if median else usual
