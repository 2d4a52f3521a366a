"""Models with what the integer reference, Verilog and ONNX must get right at their edges."""

import numpy as np
from msgspec.structs import replace
from networks import line, model_of
from reference import random_model

from pellucid.network.cards import Card, Line, Scorecards, Slope, build_network
from pellucid.network.coding import GAP, Curve, Flag, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.guard import Guard
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Dense, Distance, GroupMinimum
from pellucid.network.model import Model
from pellucid.network.schema.column import Column

CARD_COLUMNS = (
    Column("age"),
    Column("dose"),
    Column("ward", "category", ("a", "b", "c")),
    Column("smokes", "boolean"),
)
LINES = (
    Slope("age", 40, 80, 0.25),
    Slope("dose", 0.1, 0.9, -12.5),
    Line("dose", "above", 0.3, 3),
    Line("age", "at_most", 18, 7),
    Line("age", "missing", None, -1),
    Line("ward", "in", ("a", "c"), 2),
    Line("smokes", "above", 0, 4),
)
FILLS = {"age": 52, "dose": 0.5, "ward": None, "smokes": 0}


def scorecard():
    other = (Slope("age", 20, 60, -0.125), Line("ward", "in", ("b",), 5))
    cards = (Card("low", 0), Card("middle", -3, LINES), Card("middle", -6, LINES[:1]))
    sheet = Scorecards((*cards, Card("high", -1, other)), FILLS)
    head = Classes("risk", ("low", "middle", "high"), "object", 0.4)
    return Model(CARD_COLUMNS, head, build_network(sheet, CARD_COLUMNS, head))


def scorecard_quantity():
    sheet = Scorecards((Card("days", -2.5, LINES), Card("days", -4, LINES[:1])), FILLS)
    head = Quantities(("days",), (3.21,), (7.77,), never_negative=(0,))
    return Model(CARD_COLUMNS, head, build_network(sheet, CARD_COLUMNS, head))


def coded():
    """Steps and lookups among curves, and markers inside and far outside their columns' ranges."""
    columns = [
        Column("a", markers=(-200.0, 0.0)),
        Column("b", markers=(9999.0,)),
        Column("kind", "category", ("p", "q", "r")),
    ]
    inputs = [
        Lookup(2, (0.5, -1, 0.25), 0.125),
        Step(1, 0.5),
        Curve(0, (-1, 1), (-1, 1), 0.75),
        Step(0, 0.25, above=False, fill=True),
        Flag(1, GAP),
        Lookup(2, (1, 0, 1), 0),
    ]
    rng = np.random.default_rng(0)
    layers = Distance.euclidean(rng.uniform(-1, 1, (6, 6))), GroupMinimum((2, 3, 1))
    return model_of(columns, inputs, *layers)


def never_negative():
    model = random_model(2, "sigmoid", 3, regression=True)
    return replace(model, head=replace(model.head, offsets=(0.0,) * 3, never_negative=(0, 2)))


def far_guard():
    """A status as version 1 stores it: far curves, a mixing layer, and an alarm for a gap."""
    inputs = (
        *(Curve(j, (-4, -2, 2, 4), (-128, -4, 4, 128), 512) for j in range(2)),
        Flag(2, GAP),
    )
    clusters = Distance(
        [[1, 0, 0], [-1, 0.5, 0], [0, 0, 0]],
        [[1, 0.5, 1], [0.25, 1, 1], [0, 0, 0.5]],
        [1, 2, 50],
        [0, 1, 0],
    )
    mix = Dense([[1, -0.5, 0], [-0.5, 1, 0], [0, 0, 1]], [0, 0, 0])
    watch = Network(3, inputs, (mix, clusters, GroupMinimum((2, 1)), Dense([[1, 2]], [0.5])))
    columns = [Column("a"), Column("b"), Column("unused")]
    model = model_of(columns, [line(0), line(1)], Dense([[1, 0], [0, 1], [-1, -1]], [0, 0, 0]))
    head = replace(model.head, sharpness=3.0, correction=(0.0, -2.0, 0.5))
    return replace(model, head=head, guard=Guard(watch, -12.0, 0.2, 0.01))


def priced():
    """A narrow margin counts against the familiarity."""
    model = random_model(0)
    return replace(model, guard=replace(model.guard, clear_margin=1.5, margin_price=0.75))


EDGES = {
    f.__name__: f()
    for f in (scorecard, scorecard_quantity, coded, never_negative, far_guard, priced)
}
