"""Plain NumPy twins of the kernels, and seeded random models to compare them on."""

import numpy as np

from pellucid.network.coding import GAP, Curve, Flag, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.guard import Guard
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Activation, Dense, Distance, GroupMinimum, Product
from pellucid.network.model import Model
from pellucid.network.schema.column import Column

FUNCTIONS = {
    "linear": lambda x: x,
    "above_zero": lambda x: x > 0,
    "at_least_zero": lambda x: x >= 0,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "gaussian": lambda s: np.exp(-s / 2),
    "thin_plate": lambda s: s * np.log(np.sqrt(np.maximum(s, 1e-300))),
    "multiquadric": lambda s: np.sqrt(s + 1),
    "inverse_multiquadric": lambda s: 1 / np.sqrt(s + 1),
}
BASES = ("gaussian", "thin_plate", "multiquadric", "inverse_multiquadric")
KINDS = ("prototype", "projected", "sigmoid", "tanh", "relu", *BASES)


def code(coded, values):
    x = values[:, coded.column].astype(float)
    if isinstance(coded, Flag):
        return np.isnan(x) if coded.code == GAP else x == coded.code
    if isinstance(coded, Step):
        return np.where(np.isnan(x), coded.fill, (x > coded.limit) == coded.above)
    if isinstance(coded, Lookup):
        return np.array([*coded.values, coded.fill])[np.nan_to_num(x, nan=-1).astype(int)]
    return np.where(np.isnan(x), coded.fill, np.interp(x, coded.knots, coded.values))


def outputs(network, values):
    x = np.column_stack([code(coded, values) for coded in network.inputs]).astype(float)
    for layer in network.layers:
        match layer:
            case Dense(weights, bias):
                x = x @ weights.T + bias
            case Distance(centres, relevances, scales, offsets):
                x = scales * (relevances * (x[:, None] - centres) ** 2).sum(2) + offsets
            case Activation(kind, slope, span):
                chosen = slice(*span or (None,))
                x[:, chosen] = FUNCTIONS[kind](slope * x[:, chosen])
            case GroupMinimum(sizes):
                x = -np.minimum.reduceat(x, np.cumsum([0, *sizes[:-1]]), axis=1)
            case Product(factors):
                x = np.column_stack([x[:, list(f)].prod(1) for f in factors])
    return x


def random_model(seed, kind="prototype", n_out=3, regression=False, categories=True):
    """A model on four numbers (one unused) and, by default, a category."""
    rng = np.random.default_rng(seed)
    columns = [Column(f"x{j}") for j in range(4)]
    inputs = [Flag(1, GAP)]
    for j in range(3):
        count = rng.integers(2, 6)
        knots = np.linspace(-2, 2, count) + rng.uniform(-0.2, 0.2, count)
        inputs.append(Curve(j, knots * 10**j, np.sort(rng.uniform(-2, 2, count)), 0.0))
    if categories:
        columns.append(Column("colour", "category", ("blue", "green", "red")))
        inputs += [Flag(4, 0), Flag(4, 2)]

    def dense(n_out, n_in):
        weights = rng.normal(size=(n_out, n_in)) * (rng.random((n_out, n_in)) < 0.8)
        return Dense(weights, rng.normal(size=n_out))

    def distance(units, n_in, shared, offsets=0.0):
        shape = (1 if shared else units, n_in)
        relevances = rng.uniform(0.1, 1, shape) * (shared or rng.random(shape) < 0.6)
        centres = rng.uniform(-1.5, 1.5, (units, n_in))
        return Distance(
            centres, relevances, rng.uniform(0.5, 2, units), offsets * rng.random(units)
        )

    n_in, sizes = len(inputs), rng.integers(1, 6, n_out)
    if kind == "prototype":
        layers = (distance(sizes.sum(), n_in, False, 1.0), GroupMinimum(sizes))
    elif kind == "projected":
        layers = (dense(3, n_in), distance(sizes.sum(), 3, True, 1.0), GroupMinimum(sizes))
    elif kind in BASES:
        layers = (distance(7, n_in, seed % 2 == 0), Activation(kind), dense(n_out, 7))
    else:
        layers = (dense(7, n_in), Activation(kind, 1.5), dense(n_out, 7))
    if regression:
        names = tuple(f"y{k}" for k in range(n_out))
        head = Quantities(names, (100.0,) * n_out, (7.0,) * n_out, flat=n_out == 1)
    else:
        head = Classes.of("y", np.array([f"class {k}" for k in range(n_out)]))
    watch = Network(len(columns), tuple(inputs), (distance(2, n_in, True), GroupMinimum((2,))))
    guard = Guard(watch, -4.0, 0.0 if regression else 0.3, 0.01)
    return Model(tuple(columns), head, Network(len(columns), tuple(inputs), layers), guard)


def random_rows(model, n_rows, seed=0):
    """Raw rows for `random_model`, with gaps: floats, or objects if there is a category."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, 4)) * [1.3, 13, 130, 1]
    rows[rng.random(rows.shape) < 0.05] = np.nan
    if len(model.columns) == 4:
        return rows
    colours = rng.choice(np.array(["blue", "green", "red", None], object), n_rows)
    return np.column_stack([rows.astype(object), colours])
