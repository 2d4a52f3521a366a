"""Numbers and conditions in a reader's words."""

from collections.abc import Sequence

import numpy as np

from pellucid.network.record import Condition
from pellucid.network.schema.column import Column, ColumnSummary


def number(x: float, digits: int = 4) -> str:
    """At most `digits` significant digits, but all those of the whole part: 12,345 or 0.1234."""
    if 10 ** (digits - 1) <= abs(x) < 1e15:
        return f"{x:,.0f}"
    return f"{x + 0.0:,.{digits}g}"


def class_text(label: object) -> str:
    """A label, marked as one if it could be taken for a number."""
    return str(label) if any(map(str.isalpha, str(label))) else f"class {label}"


def cell(column: Column, value: float | np.float32) -> str | float | bool | None:
    """One of `Model.values` as the table had it; None for a gap or an unknown category."""
    if value != value:
        return None
    if column.kind == "category":
        return column.categories[int(value)]
    if column.kind == "boolean" and value in (0, 1):
        return bool(value)
    return float(f"{float(str(value)) / column.scale + column.offset:.15g}")


def condition_text(condition: Condition, column: Column, summary: ColumnSummary) -> str:
    if column.kind == "category":
        return f"{column.name} is {_among(condition, column.categories)}"
    if condition.categories is not None:
        return f"{column.name} is missing"
    return f"{column.name} is {_within(condition, column, summary)}{' or missing' * condition.gap}"


def _within(condition: Condition, column: Column, summary: ColumnSummary) -> str:
    low, high = condition.low, condition.high
    if low is None and high is None:
        return "present"
    if column.kind == "boolean":
        return "false" if low is None else "true"
    if summary.binary:
        return "0" if low is None else "1"
    if summary.whole and low is not None and high is not None and low % 1 == high % 1 == 0:
        return " to ".join(number(x, 15) for x in sorted({low + 1, high}))
    limits = (("above", low), ("at most", high))
    return " and ".join(f"{word} {number(x, 15)}" for word, x in limits if x is not None)


def _among(condition: Condition, categories: Sequence[str]) -> str:
    chosen = condition.categories or ()
    allowed = [categories[k] for k in chosen] + ["missing"] * condition.gap
    barred = [name for k, name in enumerate(categories) if k not in chosen]
    barred += ["missing"] * (not condition.gap)
    if len(barred) >= len(allowed) or not barred:
        return _either(allowed)
    return f"not {barred[0]}" if len(barred) == 1 else f"anything but {_either(barred)}"


def _either(names: list[str]) -> str:
    return " or ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
