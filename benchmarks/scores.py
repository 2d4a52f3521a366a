"""Whether reported scores belong to the saved models, by simulation against fresh samples.

    python -m benchmarks.scores [--data FOLDER] [--runs 100] [--quick] [PART ...]

`coverage`: how often the 95% interval holds the saved model's score on 20,000 fresh rows, and how
often a `min_recall` is met there. `awkward`: saved models that fall more than 5 points below their
interval, on awkward tables. `suite`: the same on the tables in FOLDER, each scored on a fresh half.
`intervals`: the 90% prediction intervals on FOLDER's regression tables, beside constant ones.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import simulated
from pellucid import PrototypeClassifier, RBFRegressor
from pellucid.evaluate.held_out import held_out_score

FRESH = 20_000
FAR_BELOW = 0.05
MOST_ROWS = 4000  # that train, of a table from the folder


def scored(estimator, train, fresh):
    """The reported result, and the saved model's score on the fresh rows."""
    result = held_out_score(estimator.set_params(n_jobs=1), *train, refit=True)
    return result, result.estimator.score(*fresh)


def default(y):
    return RBFRegressor() if np.asarray(y).dtype.kind == "f" else PrototypeClassifier()


def coverage(runs, _):
    print(f"{'Kind':<12}{'Runs':>6}{'Held':>8}{'Below':>8}{'Above':>8}{'Median width':>14}")
    met = []
    for kind in ("classes", "quantities", "skewed", "rare"):
        outcomes = []
        for seed in range(runs):
            draw = getattr(simulated, kind)(np.random.default_rng([seed, len(kind)]))
            sizes = (500, 1000, 2000) if kind == "rare" else (120, 300, 800)
            train, (X, y) = draw(sizes[seed % 3]), draw(FRESH)
            estimator, wanted = default(y), (0.8, 0.9)[seed % 2]
            if kind == "rare":
                estimator.set_params(min_recall={1: wanted})
            result, truth = scored(estimator, train, (X, y))
            low, high = result.interval
            outcomes.append((truth < low, truth > high, high - low))
            if kind == "rare":
                alone = estimator.fit(*train)
                found = [model.predict(X[y == 1]).mean() for model in (result.estimator, alone)]
                low, high = result.estimator.model_.record.recalls[0].interval
                met.append((found[0] >= wanted, found[1] >= wanted, low <= found[0] <= high))
        below, above, _ = np.mean(outcomes, 0)
        name, width = kind.replace("rare", "min_recall"), np.median(outcomes, 0)[2]
        print(
            f"{name:<12}{runs:>6}{1 - below - above:>8.0%}{below:>8.0%}{above:>8.0%}{width:>14.3f}"
        )
    command, alone, held = np.mean(met, 0)
    print(f"min_recall met on fresh rows: {command:.0%}; by an estimator's own fit, {alone:.0%}")
    print(f"The recall's interval held it in {held:.0%}")


def awkward(runs, _):
    short = 0
    for seed in range(2 * runs):
        name, draw, n_rows = simulated.awkward(seed)
        train = draw(n_rows)
        result, truth = scored(default(train[1]), train, draw(FRESH))
        if truth < result.interval[0] - FAR_BELOW:
            short += 1
            print(
                f"  seed {seed}, {name}: {truth:.3f}, but {np.round(result.interval, 3)} reported"
            )
    print(f"{short} of {2 * runs} awkward tables fell more than 5 points below their interval")


def halves(path, seed=1):
    table = pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=seed)
    if path.parent.name == "regression":
        table = table.with_columns(pl.col("target").cast(pl.Float64))
    cut = min(len(table) // 2, MOST_ROWS)
    return [(part[:, :-1], part["target"].to_numpy()) for part in (table[:cut], table[cut:])]


def suite(runs, folder):
    paths, held, short = sorted(folder.glob("**/*ion/*.parquet"))[:runs], 0, 0
    for path in paths:
        train, fresh = halves(path)
        kind = RBFRegressor if path.parent.name == "regression" else PrototypeClassifier
        result, truth = scored(kind(), train, fresh)
        low, high = result.interval
        held, short = held + (low <= truth <= high), short + (truth < low - FAR_BELOW)
        if not low <= truth <= high:
            print(f"  {path.stem}: {truth:.3f}, but {low:.3f} to {high:.3f} reported")
    print(f"Of {len(paths)} tables, {held} were inside their interval, and {short} far below it")


def intervals(runs, folder):
    print(f"{'Table':<20}{'Covered':>9}{'Width over a constant one':>27}")
    rows = []
    for path in sorted(folder.glob("**/regression/*.parquet"))[:runs]:
        train, (X, y) = halves(path)
        model = RBFRegressor(n_jobs=1).fit(*train)
        low, high = model.predict_interval(X, 0.9).T
        covered, answers = np.mean((low <= y) & (y <= high)), model.predict(X)
        # The constant interval that covers as many of these very rows, stopped at zero alike.
        half = np.quantile(np.abs(y - answers), covered)
        floor = 0 if model.model_.head.never_negative else -np.inf
        constant = answers + half - np.maximum(answers - half, floor)
        rows.append((covered, np.mean(high - low) / constant.mean()))
        print(f"{path.stem:<20}{covered:>9.1%}{rows[-1][1]:>27.2f}")
    covered, ratio = np.mean(rows, 0)
    print(f"{'Mean':<20}{covered:>9.1%}{ratio:>27.2f}")


def main():
    parts = {part.__name__: part for part in (coverage, awkward, suite, intervals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, help="the folder of benchmark tables")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--quick", action="store_true", help="four runs or tables of each")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in given.parts or list(parts)[: 4 if given.data else 2]:
        parts[name](4 if given.quick else given.runs, given.data)


if __name__ == "__main__":
    main()
