"""Scorecards as plain data, and the network that is those cards.

A card starts at some points, and each of its lines adds more. The highest total gives the class,
and the first card wins a tie. For a quantity, the highest total is the answer.

The network has an input for each distinct line, a `Dense` unit for each card that holds its points
negated, and a `GroupMinimum`. No other learner makes that shape. The cards are stored nowhere else:
`read_cards` finds the shortest decimals that give the network's own float32 numbers.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
from msgspec import Struct, to_builtins

from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.heads import Classes, Head
from pellucid.network.layers import Array, Dense, GroupMinimum
from pellucid.network.model import Model
from pellucid.network.schema.column import QUANTILES, Column

_DIGITS = range(1, 18)  # that a float64 may need
_ROOM = 64  # points by which a decision may be shifted, with ties still settled


class Line(Struct, frozen=True):
    """Adds `points` if it holds. A gap or an unknown category is `in` no list."""

    column: str
    when: Literal["above", "at_most", "in", "missing"]
    value: float | tuple[str, ...] | None
    points: float


class Slope(Struct, frozen=True, rename={"low": "from", "high": "to"}):
    """Adds per_unit × (the value, kept between `low` and `high`, less `low`)."""

    column: str
    low: float
    high: float
    per_unit: float


type AnyLine = Line | Slope


class Card(Struct, frozen=True):
    answer: Any  # a class's label, or a target's name
    points: float  # at the start
    lines: tuple[AnyLine, ...] = ()


class Scorecards(Struct, frozen=True):
    """Cards in the order of their answers. A gap in a number counts as its entry in `fills`."""

    cards: tuple[Card, ...]
    fills: dict[str, float | None]  # None for a category

    @property
    def n_lines(self) -> int:
        return sum(len(card.lines) for card in self.cards)

    def plain(self) -> dict[str, Any]:
        """As dictionaries and tuples, ready for JSON."""
        return dict(to_builtins(self))


def is_scorecard(network: Network) -> bool:
    return tuple(map(type, network.layers)) == (Dense, GroupMinimum)


def count_lines(network: Network) -> int:
    dense = network.layers[0]
    assert isinstance(dense, Dense)
    return int(np.count_nonzero(dense.weights))


def reach(line: AnyLine) -> float:
    """The points that a line adds at its fullest."""
    return line.points if isinstance(line, Line) else line.per_unit * (line.high - line.low)


def build_network(sheet: Scorecards, columns: Sequence[Column], head: Head) -> Network:
    """The network whose outputs, decoded by `head`, are each answer's highest total."""
    answers, offsets, scales = _outputs(head)
    owners = [answers.index(card.answer) for card in sheet.cards]
    places = {column.name: j for j, column in enumerate(columns)}
    links = [
        (k, _input(line, columns, places[line.column], sheet.fills.get(line.column)), reach(line))
        for k, card in enumerate(sheet.cards)
        for line in card.lines
    ]
    distinct = {repr(coded): coded for _, coded, _ in sorted(links, key=lambda x: x[1].column)}
    order = {key: i for i, key in enumerate(distinct)}
    weights = np.zeros((len(owners), max(1, len(distinct))))
    for k, coded, points in links:
        weights[k, order[repr(coded)]] -= points / scales[owners[k]]
    starts = np.array([card.points for card in sheet.cards], float)
    bias = (np.take(offsets, owners) - starts) / np.take(scales, owners)
    if isinstance(head, Classes):
        bias += _tie_margin(sheet, columns) * np.array(owners)
    layers = Dense(weights, bias), GroupMinimum(tuple(np.bincount(owners)))
    return Network(len(columns), tuple(distinct.values()) or (Flag(0, GAP),), layers)


def shift_cards(network: Network, shifts: Array) -> Network:
    """Add whole points to the start of each class's cards. A blank card is brought back to 0."""
    dense, minimum = network.layers
    assert isinstance(dense, Dense) and isinstance(minimum, GroupMinimum)
    if (shifts != np.rint(shifts)).any():
        raise ValueError("A scorecard's starting points move by whole numbers only.")
    bias = dense.bias - shifts[minimum.groups]
    bias -= np.rint(bias[~dense.weights.any(1)][:1].sum())
    return Network(network.n_columns, network.inputs, (Dense(dense.weights, bias), minimum))


def read_cards(model: Model) -> Scorecards:
    """A scorecard's cards, in the user's own names and units.

    Card k is unit k of the network. After them comes a blank card of 0 points for each target that
    the head keeps from falling below zero, if its own cards could. On a card, the lines of one
    column stand together, and the weightiest column comes first.

    Parameters
    ----------
    model : Model
        One whose network `is_scorecard`.

    Examples
    --------
    >>> read_cards(ScorecardClassifier().fit(X, y).model_).plain()  # doctest: +SKIP
    """
    if not is_scorecard(model.network):
        raise ValueError("This model is not a scorecard, so it has no cards.")
    head, inputs, (dense, minimum) = model.head, model.network.inputs, model.network.layers
    assert isinstance(dense, Dense) and isinstance(minimum, GroupMinimum)
    answers, offsets, scales = _outputs(head)
    cards = []
    for weights, bias, k in zip(dense.weights, dense.bias.tolist(), minimum.groups, strict=True):
        lines = [
            _line(inputs[i], model.columns[inputs[i].column], float(weights[i]), scales[k])
            for i in np.flatnonzero(weights)
        ]
        start = round(-bias) if isinstance(head, Classes) else _raw(bias, offsets[k], -scales[k])
        cards.append(Card(answers[k], start, _in_reading_order(lines)))
    for k in () if isinstance(head, Classes) else head.never_negative:
        if all(_least_total(card) < 0 for card in cards if card.answer == answers[k]):
            cards.append(Card(answers[k], 0))
    used = sorted({inputs[i].column for i in np.flatnonzero(dense.weights.any(0))})
    return Scorecards(tuple(cards), {model.columns[j].name: _fill(model, j) for j in used})


def added_points(model: Model, sheet: Scorecards, values: Array) -> list[Array]:
    """For each card, what each of its lines adds to rows of `Model.values`: (rows, lines)."""
    places = {name: j for j, name in enumerate(model.features)}
    lines = [line for card in sheet.cards for line in card.lines]
    inputs = [_input(x, model.columns, places[x.column], sheet.fills[x.column]) for x in lines]
    shares = Network(len(places), (*inputs, Flag(0, GAP)), ()).outputs(values)[:, :-1]
    ends = np.cumsum([len(card.lines) for card in sheet.cards])
    return np.split(shares * [reach(line) for line in lines] + 0.0, ends[:-1], axis=1)


def _outputs(head: Head) -> tuple[list[Any], list[float], list[float]]:
    """Each output's answer, and the offset and scale that turn the output into points."""
    if isinstance(head, Classes):
        return list(head.labels), [0.0] * head.width, [1.0] * head.width
    return list(head.names), list(head.offsets), [scale or 1.0 for scale in head.scales]


def _tie_margin(sheet: Scorecards, columns: Sequence[Column]) -> float:
    """What each class gives up to the one before it, so that a tie on paper is settled as on paper.

    Whole points add up exactly in float32 and need none. With a slope, it is a little more than
    float32's rounding: about a ten-millionth of the numbers that a card adds up.
    """
    if not any(isinstance(line, Slope) for card in sheet.cards for line in card.lines):
        return 0.0
    offsets = {column.name: column.offset for column in columns}

    def size(line: AnyLine) -> float:
        if isinstance(line, Line):
            return abs(line.points)
        farthest = max(abs(limit - offsets[line.column]) for limit in (line.low, line.high))
        return abs(line.per_unit) * farthest + abs(reach(line))

    largest = max(abs(card.points) + sum(map(size, card.lines)) for card in sheet.cards)
    return float(min(2.0 ** (math.ceil(math.log2(largest + _ROOM)) - 23), 0.25 / len(sheet.cards)))


def _input(line: AnyLine, columns: Sequence[Column], j: int, fill: float | None) -> Input:
    """The input that goes from 0 to 1 as the line goes from nothing to its `reach`."""
    column = columns[j]
    if isinstance(line, Slope):
        share = ((fill or 0) - line.low) / (line.high - line.low)
        knots = _value(line.low, column), _value(line.high, column)
        return Curve(j, knots, (0, 1), min(max(share, 0), 1))
    if line.value is None:
        return Flag(j, GAP)
    if not isinstance(line.value, tuple):
        above = line.when == "above"
        return Step(j, _value(line.value, column), above, ((fill or 0) > line.value) == above)
    if len(line.value) == 1:
        return Flag(j, column.categories.index(line.value[0]))
    named = set(line.value)
    return Lookup(j, tuple(float(name in named) for name in column.categories), 0)


def _line(coded: Input, column: Column, weight: float, scale: float) -> AnyLine:
    name, points = column.name, _raw(weight, 0, -scale)
    match coded:
        case Curve(_, (first, last)):
            low, high = _limit(first, column), _limit(last, column)
            return Slope(name, low, high, _raw(weight, 0, -scale / (high - low)))
        case Step(_, limit, above):
            return Line(name, "above" if above else "at_most", _limit(limit, column), points)
        case Flag(_, code) if code == GAP:
            return Line(name, "missing", None, points)
        case Flag(_, code):
            return Line(name, "in", (column.categories[code],), points)
        case Lookup(_, values):
            named = (x for x, value in zip(column.categories, values, strict=True) if value)
            return Line(name, "in", tuple(named), points)
    raise ValueError("A scorecard's slope has two knots.")


def _in_reading_order(lines: list[AnyLine]) -> tuple[AnyLine, ...]:
    weights = dict.fromkeys((line.column for line in lines), 0.0)
    for line in lines:
        weights[line.column] += abs(reach(line))

    def place(line: AnyLine) -> tuple[float, str, float]:
        if isinstance(line, Slope):
            along = line.low
        elif isinstance(line.value, tuple):
            along = -line.points
        else:
            along = math.inf if line.value is None else line.value
        return -weights[line.column], line.column, along

    return tuple(sorted(lines, key=place))


def _least_total(card: Card) -> float:
    return card.points + sum(min(0, reach(line)) for line in card.lines)


def _fill(model: Model, j: int) -> float | None:
    """A short number, near the median if it can be, that every input treats as it does a gap."""
    column = model.columns[j]
    if column.kind == "category":
        return None
    inputs = [x for x in model.network.inputs if x.column == j and isinstance(x, Curve | Step)]
    lines = [_line(coded, column, 1.0, 1.0) for coded in inputs]
    guesses: list[float] = []
    if model.summaries and model.summaries[j].quantiles:
        guesses.append(model.summaries[j].quantiles[QUANTILES.index(0.5)])
    for coded, line in zip(inputs, lines, strict=True):
        if isinstance(line, Slope):
            guesses.append(line.low + coded.fill * (line.high - line.low))
        elif isinstance(line.value, int | float):
            guesses += [line.value, line.value + (abs(line.value) or 1)]

    def fits(fill: float) -> bool:
        rebuilt = (_input(line, model.columns, j, fill) for line in lines)
        return [repr(x) for x in rebuilt] == [repr(x) for x in inputs]

    return _first(chain.from_iterable(_roundings(x, 2) for x in guesses), fits, 0)


def _value(raw: float, column: Column) -> float:
    return (raw - column.offset) * column.scale


def _limit(value: float, column: Column) -> float:
    return _raw(value, column.offset, 1 / column.scale)


def _raw(stored: float, offset: float, scale: float) -> float:
    """The shortest decimal x for which (x − offset) / scale is `stored`, as float32."""
    near = offset + stored * scale

    def fits(x: float) -> bool:
        with np.errstate(over="ignore"):
            return bool(np.float32((x - offset) / scale) == np.float32(stored))

    return _first(chain([0], _roundings(near)), fits, near)


def _roundings(x: float, fewest: int = 1) -> Iterator[float]:
    """`x` to more and more digits. Whole numbers come as `int`, so that they print as such."""
    for digits in _DIGITS[fewest - 1 :]:
        short = float(f"{x:.{digits}g}")
        yield int(short) if short.is_integer() and abs(short) < 2**53 else short


def _first(numbers: Iterator[float], fits: Callable[[float], bool], otherwise: float) -> float:
    return next(filter(fits, numbers), otherwise)
