"""Every estimator and command on tables of awkward shapes, and on ten times their rows."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor

import pellucid
from benchmarks.files import PROGRAM
from pellucid.estimators.methods import METHODS

SHAPES = {  # rows, numbers, categories, classes
    "tiny": (40, 4, 0, 2),
    "tall": (50_000, 8, 0, 3),
    "wide": (300, 2000, 0, 2),
    "classes": (3000, 16, 0, 200),
    "categories": (2000, 2, 30, 3),
}
NEW_ROWS = 2000
COMMANDS = {
    "fit": "fit table.csv -o model.json",
    "predict": "predict model.json table.csv",
    "evaluate": "evaluate model.json table.csv",
    "rules": "rules model.json table.csv",
    "explain": "explain model.json table.csv --json",
    "importance": "explain model.json table.csv --importance",
    "report": "report model.json table.csv -o report.html",
    "export": "export model.json --to c-int -o firmware",
    "verify": "verify firmware table.csv",
    "compare": "compare table.csv",
}


def make_table(shape: str, scale: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """A table with `NEW_ROWS` more, and each task's target. At most twelve columns matter."""
    rows, n_numbers, n_categories, n_classes = SHAPES[shape]
    rng, n = np.random.default_rng(0), rows * scale + NEW_ROWS
    X = pd.DataFrame(rng.normal(size=(n, n_numbers)).round(4)).add_prefix("x")
    effects = [X[name].to_numpy() for name in X.columns[:12]]
    for j in range(n_categories):
        levels = 2 + 2 * j
        codes = (levels * rng.random(n) ** 2).astype(int)
        X[f"c{j}"] = pd.Series(codes).map("level {}".format)
        effects.append(rng.normal(size=levels)[codes])
    x = np.column_stack(effects[:12])
    x = x * 0.9 ** np.arange(x.shape[1])
    centres = x[rng.choice(n, max(n_classes, 6), replace=False)]
    scores = (x + rng.normal(0, 0.1, x.shape)) @ centres.T - (centres**2).sum(1) / 2
    return X, {"classification": scores.argmax(1) % n_classes, "regression": scores.max(1)}


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def estimators(X: pd.DataFrame, targets: dict, options: argparse.Namespace) -> Iterator[dict]:
    """Seconds to fit, and microseconds a row to predict. LightGBM reads categories natively."""
    texts = X.select_dtypes(exclude="number").columns
    forms = {"pandas": X, "polars": pl.from_pandas(X), "numpy": X.to_numpy()}
    for task, peer in (("classification", LGBMClassifier), ("regression", LGBMRegressor)):
        y = targets[task]
        own = [getattr(pellucid, name)() for name in METHODS[task].values()]
        for estimator in (*own, peer(reg_lambda=1, verbose=-1)):
            name, tables = type(estimator).__name__, forms
            if options.methods and name not in options.methods:
                continue
            if estimator not in own:
                tables = {"pandas": X.astype(dict.fromkeys(texts, "category"))}
            row = {"estimator": name}
            for form, table in tables.items():
                if len(row) == 1 or name == "PrototypeClassifier":  # all share the way in
                    fit = partial(estimator.fit, table[:-NEW_ROWS], y[:-NEW_ROWS])
                    row[f"fit {form}"] = seconds(fit)
                    row["score"] = estimator.score(table[-NEW_ROWS:], y[-NEW_ROWS:])
                predict = partial(getattr(estimator, "model_", estimator).predict, table)
                row[f"µs {form}"] = 1e6 * min(seconds(predict) for _ in range(2)) / len(X)
            yield row


def commands(X: pd.DataFrame, targets: dict, options: argparse.Namespace) -> Iterator[dict]:
    """Seconds for whole processes, on a CSV file."""
    labels = pd.Series(targets["classification"]).map("class {}".format)
    with tempfile.TemporaryDirectory() as folder:
        pl.from_pandas(X.assign(label=labels)[:-NEW_ROWS]).write_csv(Path(folder, "table.csv"))
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        yield {
            name: seconds(partial(run, [PROGRAM, *line.split()]))
            for name, line in COMMANDS.items()
            if name not in options.skip
        }


def main() -> None:
    parts = {part.__name__: part for part in (estimators, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--methods", nargs="+", help="estimators, by their class names")
    parser.add_argument("--skip", nargs="+", choices=COMMANDS, default=[])
    options = parser.parse_args()
    list(estimators(*make_table("tiny", 10), options))  # compile the kernels
    for part in options.parts:
        print(part, parts[part].__doc__, sep=": ")
        for shape in options.shapes:
            for scale in options.scales:
                rows = pd.DataFrame(parts[part](*make_table(shape, scale), options))
                title = f"{shape}, {SHAPES[shape][0] * scale:,} rows"
                print(title, rows.round(3).to_string(index=False, na_rep=""), sep="\n", flush=True)


if __name__ == "__main__":
    main()
