"""Models to export: seeded random ones of every shape, and awkward ones."""

import numpy as np
from msgspec.structs import replace
from reference import KINDS, random_model

from pellucid.network.coding import GAP, Curve, Flag, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.heads import Classes, Intervals, Quantities
from pellucid.network.layers import Activation, Dense, Distance, GroupMinimum
from pellucid.network.model import Model
from pellucid.network.packed import snap
from pellucid.network.schema.column import Column

TEXTS = (
    "int",
    "a b",
    "a-b",
    "A_B",
    "*/ x /*",
    'say "hi"\\',
    "温度",
    "é",
    "??/",
    "1st\n`x",
    "%s",
    "",
)


def line(column, low=-1.0, high=1.0):
    return Curve(column, (low, high), (-1, 1), 0)


def model_of(columns, inputs, *layers, head=None):
    network = Network(len(columns), tuple(inputs), layers)
    return Model(tuple(columns), head or Classes.of("y", np.arange(network.widths[-1])), network)


def named():
    """Keywords, comment marks, quotes, other scripts, and names that are equal once cleaned up."""
    columns = [*map(Column, TEXTS), Column("label", "category", TEXTS[:-1])]
    inputs = [*map(line, range(len(TEXTS))), Flag(len(TEXTS), 4)]
    layer = Dense(np.eye(len(TEXTS), len(inputs)), np.zeros(len(TEXTS)))
    return model_of(columns, inputs, layer, head=Classes.of("*/", np.array(TEXTS)))


def clock(head=None):
    """A column of 1.7e9 ± 0.01, which float32 cannot resolve."""
    layer = Dense([[1.0]], [0.0]) if head else Dense([[-1.0], [1.0]], [0.0, 0.0])
    return model_of([Column("time", offset=1.7e9)], [line(0, -0.01, 0.01)], layer, head=head)


def ties():
    """Every class has the same centres, so the first class always wins."""
    centres = np.tile([[0.5, 0.5], [-0.5, 0.25]], (3, 1))
    layers = Distance.euclidean(centres), GroupMinimum((2, 2, 2))
    return model_of([Column("a"), Column("b")], [line(0), line(1)], *layers)


def sparse():
    """Few links on a grid, so that they are listed; one unit has none, and columns are unused."""
    rng = np.random.default_rng(0)
    relevances = snap(rng.random((9, 70)), 8) * (rng.random((9, 70)) < 0.04)
    relevances[4] = 0
    centres = snap(rng.uniform(-1, 1, (9, 70)), 8)
    layers = Distance(centres, relevances, np.ones(9), np.arange(9) == 4), GroupMinimum((4, 3, 2))
    columns = [Column(f"x{j}") for j in range(74)]
    return model_of(columns, [line(j, -j, j) for j in range(71, 1, -1)], *layers)


def pruned():
    """Few links, found by masks of more than 64 bits, and the same curve twice."""
    rng = np.random.default_rng(0)

    def layer(n_in, n_out, share):
        weights = rng.normal(size=(n_out, n_in)) * (rng.random((n_out, n_in)) < share)
        return Dense(snap(weights, 8), snap(rng.normal(size=n_out), 8))

    layers = layer(5, 70, 0.6), Activation("tanh"), layer(70, 9, 0.25), Activation("tanh")
    columns = [Column(f"x{j}") for j in range(5)]
    return model_of(columns, map(line, range(5)), *layers, layer(9, 3, 0.5))


def stretched():
    """An outlier leaves the rest of its column a sliver, and the weights are huge."""
    curve = Curve(0, (0.001, 0.5, 1.5, 9000.5), (-1, 0, 0.9, 1), 0)
    layers = (
        Dense([[3e6, 1e6], [-2e6, 5e6]], [1e5, 0]),
        Activation("relu"),
        Dense(np.eye(2), [0, 1e5]),
    )
    return model_of([Column("a"), Column("b")], [curve, line(1, -1e25, 1e25)], *layers)


def flags():
    columns = [Column("on", "boolean"), Column("kind", "category", ("a", "b", "c"))]
    return model_of(columns, [Flag(1, 2), Flag(1, 0), Flag(1, GAP)])


def thresholds():
    """An activation on some units only, and another as the last layer."""
    model = random_model(3, "tanh")
    first, _, second = model.network.layers
    layers = (first, Activation("above_zero", span=(2, 5)), second, Activation("sigmoid", 0.2))
    return replace(model, network=replace(model.network, layers=layers))


def constant():
    head = Quantities(("y",), (5.0,), (2.0,))
    return model_of([Column("a")], [line(0)], Dense([[0.0]], [0.25]), head=head)


def any_shape(seed):
    """Any mix of inputs, widths, sparsity and precision, so that loops take every form."""
    rng = np.random.default_rng(seed)
    n_in, bits = int(rng.choice([1, 2, 3, 5, 8, 9, 13, 17, 33])), int(rng.choice([8, 8, 16, 32]))
    columns = [Column("kind", "category", ("a", "b", "c"))]
    columns += [Column(f"x{j}", markers=(-9.0,) * (seed % 3 == 0)) for j in range(n_in)]

    def numbers(*shape, low=-1.0):
        return snap(rng.uniform(low, 1, shape), bits)

    def coded(j):
        knots = np.unique([-1, 1, *numbers(int(rng.integers(12)))])
        curve = Curve(j, tuple(knots), tuple(np.sort(numbers(len(knots)))), 0)
        others = (
            Flag(0, j % 4 - 1),
            Step(j, 0.25, j % 2 == 0, j % 3 == 0),
            Lookup(0, tuple(numbers(3)), 0),
        )
        return curve if rng.random() < 0.7 else others[rng.integers(3)]

    def linked(matrix):
        return matrix * (rng.random(matrix.shape) < rng.choice([1, 1, 0.6, 0.3, 0.08]))

    inputs, layers, width = [coded(j + 1) for j in range(n_in)], [], n_in
    if rng.random() < 0.5:
        width = int(rng.integers(1, 20))
        layers.append(Dense(linked(numbers(width, n_in)), numbers(width)))
    relevances = linked(numbers(12, width, low=0))[: 1 if rng.random() < 0.2 else 12]
    layers.append(
        Distance(numbers(12, width), relevances, numbers(12, low=0.2), numbers(12, low=0))
    )
    if rng.random() < 0.7:
        return model_of(columns, inputs, *layers, GroupMinimum((5, 1, 6)))
    last = Dense(linked(numbers(3, 12)), np.zeros(3))
    return model_of(columns, inputs, *layers, Activation("gaussian"), last)


def with_intervals(model):
    """Spreads that follow the first column and the first target's own output."""
    n, width = len(model.columns), model.head.width
    layer = Dense(np.linspace(-1, 1, 2 * width).reshape(width, 2), np.ones(width))
    spread = Network(n + width, (line(0), line(n)), (layer,))
    multiples = tuple((0.5 * k, 1.5 * k, 2.0 * k) for k in range(1, width + 1))
    intervals = Intervals(spread, 0.25, (0.5, 0.9, 0.95), multiples)
    return replace(model, head=replace(model.head, intervals=intervals))


MODELS = {
    **{kind: random_model(seed, kind) for seed, kind in enumerate(KINDS)},
    "one_target": random_model(6, "gaussian", 1, regression=True, categories=False),
    "targets": random_model(2, "sigmoid", 3, regression=True),
    "far_target": clock(Quantities(("when",), (1.7e9,), (0.01,))),
    "expanded": random_model(4).expand(),
    **{
        f.__name__: f()
        for f in (named, clock, ties, sparse, pruned, stretched, flags, thresholds, constant)
    },
}
