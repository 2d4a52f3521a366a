"""Radial basis networks: Mackey-Glass, the searches against k-means, and the evorbf package."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score
from threadpoolctl import threadpool_limits

from benchmarks.peers import preparation
from benchmarks.tables import load_tables
from pellucid import RBFClassifier, RBFRegressor

# k-means centres and least squares, with the best of four widths chosen on the test rows
BASELINE = {25: 0.385, 50: 0.229, 100: 0.112}
FEW = {"classification": ["heart", "vehicle", "wdbc"], "regression": ["concrete"]}
TASKS = {"classification": (RBFClassifier, "evolution"), "regression": (RBFRegressor, "genetic")}
METRICS = {"classification": accuracy_score, "regression": r2_score}
OBJECTIVES = {"classification": "AS", "regression": "MSE"}  # evorbf has no default
SEARCH = {"epoch": 50, "pop_size": 30}  # a tenth of its default, which takes minutes here
UNITS = 32


def mackey_glass(options: argparse.Namespace) -> pd.DataFrame:
    """RMS error over the series' standard deviation, and how far that is below the baseline."""
    series = pd.read_csv(options.data / "mackey_glass.csv").iloc[:, -1].to_numpy()
    train, test = (
        (series[times[:, None] - [18, 12, 6, 0]], series[times + 85])
        for times in (np.arange(1000, 1500), np.arange(1500, 2000))
    )
    rows = {}
    for algorithm, refine in (("kmeans", False), ("genetic", False), ("genetic", True)):
        row = rows[algorithm + refine * ", refined"] = {}
        for units, baseline in BASELINE.items():
            network = RBFRegressor(algorithm=algorithm, n_units=units, refine=refine).fit(*train)
            error = np.sqrt(1 - network.score(*test))
            row[f"{units} units", "error"] = error
            row[f"{units} units", "% below"] = round(100 * (1 - error / baseline), 1)
    return pd.DataFrame(rows).T


def searches(options: argparse.Namespace) -> pd.DataFrame:
    """Accuracy or R² in %, with equal units, on every table."""
    kind, search = TASKS[options.task]
    rows = {}
    for table in load_tables(options.data, options.task):
        X, y, row = table.X, table.y, rows.setdefault(table.name, {})
        for refine in (False, True):
            for algorithm in ("kmeans", search):
                network = kind(algorithm=algorithm, n_units=UNITS, refine=refine, n_jobs=1)
                row[algorithm + refine * ", refined"] = 100 * np.mean(
                    [network.fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in table.folds()]
                )
    scores = pd.DataFrame(rows).T
    scores.loc["mean"] = scores.mean()
    return scores.round(2)


def against_evorbf(options: argparse.Namespace) -> pd.DataFrame:
    """On one fold, one thread and standardised columns. evorbf keeps its default 10 units."""
    try:
        from evorbf import NiaRbfClassifier, NiaRbfRegressor
    except ImportError:
        raise SystemExit("This part needs evorbf, which is not a dependency.") from None
    rows = {}
    for task, peer in zip(TASKS, (NiaRbfClassifier, NiaRbfRegressor), strict=True):
        for table in load_tables(options.data, task, FEW[task]):
            train, test = table.folds()[0]
            X = preparation().fit(table.X.iloc[train]).transform(table.X)
            if task == "classification":
                y = np.unique(table.y, return_inverse=True)[1]
            else:
                y = (table.y - table.y[train].mean()) / table.y[train].std()
            ours = TASKS[task][0](n_jobs=1).fit(X[test], y[test])  # to load the kernels
            row = rows[table.name] = {}
            theirs = peer(obj_name=OBJECTIVES[task], optim_params=SEARCH, seed=0, verbose=False)
            for name, network in (("pellucid", ours), ("evorbf", theirs)):
                started = time.process_time()
                network.fit(X[train], y[train])
                row[name, "CPU s"] = time.process_time() - started
                row[name, "score"] = 100 * METRICS[task](y[test], network.predict(X[test]))
    return pd.DataFrame(rows).T


PARTS = {"mackey-glass": mackey_glass, "searches": searches, "evorbf": against_evorbf}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--task", choices=TASKS, default="classification", help="for searches")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        print(PARTS[options.part](options).round(4).to_string())


if __name__ == "__main__":
    main()
