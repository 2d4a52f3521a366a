"""A scorecard as C that reads like its cards: a statement for each line."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork, top
from pellucid.export.names import Constants, constants, quoted
from pellucid.export.render import c_float
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step
from pellucid.network.heads import Quantities
from pellucid.network.layers import Array, Dense, GroupMinimum
from pellucid.network.model import Model

Markers = Mapping[int, tuple[str, ...]]  # each column's, as literals


class CCard(NamedTuple):
    title: str
    start: str
    lines: list[str]  # a comment, and the statement that adds to `points`, for each
    output: int
    first: bool  # of its output's cards
    total: str  # the output that it offers


class _Writer(NamedTuple):
    """What differs between floats and integers."""

    name: str
    names: Constants
    markers: Markers
    number: Callable[[float], str]
    gap: str  # a format for the test of a value
    whole: bool  # in integers, a gap is the lowest value, so some tests need not ask for it

    def line(self, coded: Input, points: float) -> str:
        x = f"x[{self.name.upper()}_{self.names.columns[coded.column]}]"
        markers = self.markers.get(coded.column, ())
        gap = " || ".join([self.gap.format(x), *(f"{x} == {marker}" for marker in markers)])
        add = f"points {'-' if points < 0 else '+'}="
        match coded:
            case Curve(_, (low, high), (_, rise), fill):
                past = f"{'(int32_t)' if self.whole else ''}{x} {'+' if low < 0 else '-'}"
                per_unit = self.number(abs(points) * rise / (high - low))
                cases = [
                    (f"{x} >= {self.number(high)}", self.number(abs(points) * rise)),
                    (f"{x} > {self.number(low)}", f"{per_unit} * ({past} {self.number(abs(low))})"),
                ]
                if markers or not self.whole:
                    cases.insert(0, (gap, self.number(abs(points) * fill)))
                elif fill:
                    cases.append((gap, self.number(abs(points) * fill)))
                return "\nelse ".join(f"if ({test}) {add} {amount};" for test, amount in cases)
            case Step(_, limit, above, fill):
                test = f"{x} {'>' if above else '<='} {self.number(limit)}"
                if markers or not self.whole or fill == above:
                    test = f"{gap} || {test}" if fill else f"!({gap}) && {test}"
            case Flag(_, code):
                test = gap if code == GAP else self._among(x, gap, coded.column, [code])
            case Lookup(_, values, fill):
                codes = [code for code, value in enumerate(values) if value != fill]
                test = self._among(x, gap, coded.column, codes)
                test = f"!({test})" if fill else test
        return f"if ({test}) {add} {self.number(abs(points))};"

    def _among(self, x: str, gap: str, column: int, codes: list[int]) -> str:
        named = (f"{self.name.upper()}_{self.names.categories[column][code]}" for code in codes)
        test = " || ".join(f"{x} == {category}" for category in named) or "0"
        return test if self.whole else f"!({gap}) && ({test})"


def _layers(model: Model) -> tuple[Dense, Array, Array]:
    """The cards' layer, each card's output, and the points that one of that output is worth."""
    dense, minimum = model.network.layers
    assert isinstance(dense, Dense) and isinstance(minimum, GroupMinimum)
    head = model.head
    worths = np.abs(head.scales) if isinstance(head, Quantities) else np.ones(head.width)
    worths[(worths < 1e-15) | (worths > 1e15)] = 1
    return dense, minimum.groups, worths[minimum.groups]


def _short(number: float) -> str:
    """Six digits where they are within float32's rounding, so that points print as on the card."""
    short = float(f"{number:.6g}")
    return c_float(short if abs(short - number) <= 1.2e-7 * abs(number) else number)


def _worded(model: Model, coded: Input, points: float) -> str:
    """The line in the user's own units, as a comment."""
    column = model.columns[coded.column]
    name = quoted(column.name)

    def raw(value: float) -> str:
        return f"{column.offset + float(str(np.float32(value))) / column.scale:.15g}"

    match coded:
        case Curve(_, (low, high)):
            per_unit = points * column.scale / (high - low)
            return f"/* {name} from {raw(low)} to {raw(high)}: {per_unit:+.5g} for each 1 */"
        case Step(_, limit, above):
            words = f"{'above' if above else 'at most'} {raw(limit)}"
        case Flag(_, code):
            words = "is missing" if code == GAP else f"is {quoted(column.categories[code])}"
        case Lookup(_, values):
            named = [text for text, value in zip(column.categories, values, strict=True) if value]
            words = f"is {' or '.join(map(quoted, named))}"
    return f"/* {name} {words}: {points:+.6g} */"


def _title(model: Model, k: int) -> str:
    dense, outputs, worths = _layers(model)
    head, output, start = model.head, outputs[k], -float(dense.bias[k]) * worths[k]
    if isinstance(head, Quantities):
        start = head.offsets[output] + start
        return f"A card of {quoted(head.names[output])}: start at {start:.6g}, less an offset"
    return f"A card of {quoted(head.labels[output])}: start at {round(start)}"


def _cards(
    model: Model,
    writer: _Writer,
    inputs: tuple[Input, ...],
    points: Array,
    starts: Array,
    totals: list[str],
) -> list[CCard]:
    dense, outputs, worths = _layers(model)
    cards = []
    for k, output in enumerate(outputs.tolist()):
        lines = []
        for i in np.flatnonzero(points[k]):
            lines.append(_worded(model, model.network.inputs[i], -dense.weights[k, i] * worths[k]))
            lines.append(writer.line(inputs[i], float(points[k, i])))
        first = k == 0 or outputs[k - 1] != output
        start = writer.number(starts[k] + 0)
        cards.append(CCard(_title(model, k), start, lines, output, first, totals[k]))
    return cards


def float_cards(model: Model, name: str, markers: Markers) -> list[CCard]:
    dense, _, worths = _layers(model)
    writer = _Writer(name, constants(model), markers, _short, name + "_is_gap({})", False)
    totals = ["points" if worth == 1 else f"points / {c_float(worth)}" for worth in worths]
    points, starts = -dense.weights * worths[:, None], -dense.bias * worths
    return _cards(model, writer, model.network.inputs, points, starts, totals)


def integer_cards(
    model: Model, name: str, markers: Markers, integers: IntegerNetwork
) -> list[CCard]:
    (units,), gap = integers.layers, "{} == " + f"{name.upper()}_INPUT_GAP"
    writer = _Writer(name, constants(model), markers, lambda x: str(round(x)), gap, True)
    totals = []
    for least, most in zip((-units.highs).tolist(), (-units.lows).tolist(), strict=True):
        total = f"points < {least} ? {least} : points" if least > -top(31) else "points"
        totals.append(f"points > {most} ? {most} : {total}" if most < top(31) else total)
    return _cards(model, writer, integers.inputs, -units.weights, -units.biases, totals)
