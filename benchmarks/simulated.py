"""Made-up populations, from which any number of fresh rows can be drawn."""

from collections.abc import Callable

import numpy as np

Draw = Callable[[int], tuple[np.ndarray, np.ndarray]]  # so many rows, as X and y


def _surface(rng: np.random.Generator, width: int) -> Callable[[np.ndarray], np.ndarray]:
    """A random function of a few columns, with slopes, a bend and an interaction."""
    slopes = rng.normal(size=width) * (rng.random(width) < 0.6)
    a, b, c = rng.choice(width, 3, replace=False)
    bend, twist = rng.uniform(0, 1.5, 2)

    def raw(X):
        return X @ slopes + bend * np.sin(2 * X[:, a]) + twist * X[:, b] * X[:, c]

    spread = raw(rng.normal(size=(2000, width))).std()
    return lambda X: raw(X) / spread


def classes(rng: np.random.Generator) -> Draw:
    width, strength = rng.integers(4, 11), rng.uniform(1.5, 6)
    surfaces = [_surface(rng, width) for _ in range(rng.choice([2, 2, 3, 4]))]

    def draw(n_rows):
        X = rng.normal(size=(n_rows, width))
        logits = strength * np.column_stack([surface(X) for surface in surfaces])
        return X, (logits + rng.gumbel(size=logits.shape)).argmax(1)

    return draw


def quantities(rng: np.random.Generator) -> Draw:
    width, noise = rng.integers(4, 11), np.exp(rng.uniform(np.log(0.1), 0))
    surface = _surface(rng, width)

    def draw(n_rows):
        X = rng.normal(size=(n_rows, width))
        return X, surface(X) + noise * rng.normal(size=n_rows)

    return draw


def skewed(rng: np.random.Generator) -> Draw:
    """Log-normal quantities, as costs and lengths of stay are."""
    plain, skew = quantities(rng), rng.uniform(0.4, 0.8)

    def draw(n_rows):
        X, y = plain(n_rows)
        return X, np.exp(skew * y.clip(max=5))

    return draw


def rare(rng: np.random.Generator) -> Draw:
    """Class 1 has 4 to 15% of the rows."""
    width, noise = rng.integers(4, 11), rng.uniform(0.15, 0.6)
    surface = _surface(rng, width)

    def hazards(n_rows):
        X = rng.normal(size=(n_rows, width))
        return X, surface(X) + noise * rng.logistic(size=n_rows)

    limit = np.quantile(hazards(5000)[1], 1 - rng.uniform(0.04, 0.15))

    def draw(n_rows):
        X, hazard = hazards(n_rows)
        return X, (hazard > limit).astype(int)

    return draw


def _gaps(X, rng):
    return np.where(rng.random(X.shape) < 0.25, np.nan, X)


def _outliers(X, rng):
    return np.where(rng.random(X.shape) < 0.01, 1e4 * X, X)


def _categories(X, rng):
    """The first column as one of about 100 codes, whose names have no order."""
    table = X.astype(object)
    table[:, 0] = [f"c{int(20 * x) * 37 % 101}" for x in X[:, 0].clip(-2.5, 2.5)]
    return table


_SPOILERS = {
    "gaps": _gaps,
    "outliers": _outliers,
    "many categories": _categories,
    "wide": lambda X, rng: np.c_[X, rng.normal(size=(len(X), 60))],
    "far from zero": lambda X, rng: 1e9 + X * 10.0 ** np.linspace(-2, 6, X.shape[1]),
    "heavy tails": lambda X, rng: np.exp(3 * X),
    "coarse": lambda X, rng: np.sign(X),
    "collinear": lambda X, rng: np.c_[X, X + 1e-3 * rng.normal(size=X.shape), np.ones(len(X))],
    "mostly zero": lambda X, rng: (X - 1).clip(0),
}


def awkward(seed: int) -> tuple[str, Draw, int]:
    """A population whose inputs are spoilt in one way: its name, its rows, and how many train."""
    rng = np.random.default_rng([seed, 99])
    name = list(_SPOILERS)[seed % len(_SPOILERS)]
    kind = (classes, rare, quantities, classes)[seed % 4]
    plain = kind(rng)

    def draw(n_rows):
        X, y = plain(n_rows)
        return _SPOILERS[name](X, rng), y

    return f"{kind.__name__}, {name}", draw, (100, 250, 600, 1500, 400)[seed % 5]
