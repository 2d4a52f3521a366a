"""A scorecard's lines in words, and the rule that a card amounts to."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from pellucid.explain.wording import (
    class_text,
    either,
    none_of,
    with_unit,
)
from pellucid.network.cards import (
    AnyLine,
    Card,
    Line,
    reach,
)
from pellucid.network.model import Model

_MOST_CONDITIONS = 5  # in a card that is worded as a rule
_LEAST_PER_UNIT = 0.01  # a gentler slope is given for a larger unit


class ReadableLine(NamedTuple):
    text: str
    points: str


def exact_number(x: float | Decimal, sign: str = "") -> str:
    """Every digit, and no exponent."""
    return format(Decimal(str(x)).normalize(), f"{sign}z,f")


def readable_line(model: Model, line: AnyLine) -> ReadableLine:
    if isinstance(line, Line):
        return ReadableLine(_condition(model, line), exact_number(line.points, "+"))
    span, unit = line.high - line.low, Decimal(1)
    if span < 1 or abs(line.per_unit) < _LEAST_PER_UNIT:
        unit = unit.scaleb(math.floor(math.log10(span)))
    points = exact_number(Decimal(str(line.per_unit)) * unit, "+")
    high = with_unit(model, model.features.index(line.column), exact_number(line.high))
    name = f"{line.column}," if " " in line.column else line.column  # it may end in a range too
    text = f"{name} from {exact_number(line.low)} to {high}"
    return ReadableLine(text, f"{points} for each {exact_number(unit)}")


def _condition(model: Model, line: Line, holds: bool = True) -> str:
    """That the line holds, or that it does not."""
    if line.value is None:
        return f"{line.column} is {'missing' if holds else 'present'}"
    if isinstance(line.value, tuple):
        return f"{line.column} is {either(line.value) if holds else none_of(line.value)}"
    j, above = model.features.index(line.column), (line.when == "above") == holds
    if 0 <= line.value < 1:
        if model.columns[j].kind == "boolean":
            return f"{line.column} is {str(above).lower()}"
        if model.summaries and model.summaries[j].binary:
            return f"{line.column} is {int(above)}"
    limit = with_unit(model, j, exact_number(line.value))
    return f"{line.column} is {'above' if above else 'at most'} {limit}"


def _total_range(card: Card) -> tuple[float, float]:
    """Bounds on a card's total."""
    reaches = np.array([reach(line) for line in card.lines])
    return card.points + reaches[reaches < 0].sum(), card.points + reaches[reaches > 0].sum()


def best_range(cards: Sequence[Card], answer: Any) -> tuple[float, float]:
    """Bounds on the highest total among one answer's cards."""
    lows, highs = zip(*(_total_range(x) for x in cards if x.answer == answer), strict=True)
    return max(lows), max(highs)


def as_rule(model: Model, cards: Sequence[Card], k: int) -> str:
    """The rule that card k is, if it takes all of its conditions to win, or any one of them."""
    card = cards[k]
    steps = [line for line in card.lines if isinstance(line, Line)]
    if len(steps) < len(card.lines) or not 0 < len(steps) <= _MOST_CONDITIONS:
        return ""
    # Half a point stands for the tie, which goes to the earlier card.
    rivals = [
        np.add(_total_range(x), 0.5 if i < k else -0.5)
        for i, x in enumerate(cards)
        if x.answer != card.answer
    ]
    must_beat, sure_past = np.max(rivals, axis=0)
    least, most = _total_range(card)
    smallest = min(abs(line.points) for line in steps)
    if most - smallest < must_beat < most:
        joint, weakest_win = " AND ", most
    elif least < must_beat < least + smallest:
        joint, weakest_win = " OR ", least + smallest
    else:
        return ""
    conditions = joint.join(_condition(model, line, line.points > 0) for line in steps)
    unless = "" if weakest_win > sure_past else ", unless another class scores higher"
    return f"IF {conditions} THEN {class_text(card.answer)}{unless}"
