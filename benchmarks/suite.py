"""Score, size and fit time of Pellucid and its peers, under one protocol and in one run."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.peers import (
    PEERS,
    RAW_PEERS,
    make_peer,
    make_raw_peer,
    preparation,
    raw_columns,
    stored_bytes,
)
from benchmarks.tables import Table, load_tables
from pellucid.estimators.methods import METHODS, make_estimator

QUICK = ["ai4i", "heart", "satimage", "thyroid", "vehicle", "wdbc", "concrete", "power_plant"]
QUICK += ["juice", "hpc_jobs", "insurance", "deliveries"]


def spoil(table: Table, train: np.ndarray, how: str | None) -> tuple[pd.DataFrame, np.ndarray]:
    """The table with a tenth of its training labels wrong, or with as many noise columns again."""
    rng, X, y = np.random.default_rng(0), table.X, table.y.copy()
    if how == "labels":
        classes, codes = np.unique(y, return_inverse=True)
        rows = rng.choice(train, len(train) // 10, replace=False)
        y[rows] = classes[(codes[rows] + rng.integers(1, len(classes), len(rows))) % len(classes)]
    if how == "columns":
        X = X.join(pd.DataFrame(rng.normal(size=X.shape)).add_prefix("noise "))
    return X, y


def measure(name: str, table: Table, split: tuple, seed: int, options: argparse.Namespace) -> dict:
    train, test = split
    X, y = spoil(table, train, options.spoil)
    known, unknown = X.iloc[train], X.iloc[test]
    if name in RAW_PEERS:
        known, unknown = raw_columns(known), raw_columns(unknown)
        estimator = make_raw_peer(name, table.task, options.threads, seed, known)
    elif name in PEERS:
        estimator = make_peer(name, table.task, options.threads, seed)
        coding = preparation().fit(known)
        known, unknown = coding.transform(known), coding.transform(unknown)
    else:
        estimator = make_estimator(
            name, table.task, random_state=seed, n_jobs=options.threads, max_bytes=options.max_bytes
        )
    started = time.perf_counter()
    estimator.fit(known, y[train])
    seconds = time.perf_counter() - started
    truth, answers = y[test], np.ravel(estimator.predict(unknown))
    result = {"table": table.name, "method": name, "seed": seed, "seconds": seconds}
    result["kB"] = stored_bytes(estimator) / 1000
    if table.task == "regression":
        return result | {"score": r2_score(truth, answers)}
    if options.records:
        chances = estimator.predict_proba(unknown)
        return result | {"score": roc_auc_score(truth[:, None] == estimator.classes_, chances)}
    result["balanced"] = 100 * balanced_accuracy_score(truth, answers)
    return result | {"score": 100 * accuracy_score(truth, answers)}


def summary(results: pd.DataFrame) -> str:
    """Each table's means, then the mean score and the geometric means of size and time."""
    each = results.drop(columns="seed").groupby(["table", "method"], sort=False).mean()
    whole = each.groupby("method", sort=False).mean()
    whole[["kB", "seconds"]] = np.exp(np.log(each[["kB", "seconds"]]).groupby("method").mean())
    if "lightgbm" in whole.index:
        whole["× lightgbm's time"] = whole.seconds / whole.seconds["lightgbm"]
    wide = each[["score", "kB", "seconds"]].unstack(sort=False)
    return f"{wide.round(3).to_string()}\n\n{whole.round(4).to_string()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--task", choices=METHODS, default="classification")
    parser.add_argument("--methods", nargs="+", help="by default, all but ebm, which is slow")
    parser.add_argument("--records", action="store_true", help="the records; classes by ROC AUC")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--quick", action="store_true", help="a few tables, and two methods")
    parser.add_argument(
        "--split", choices=["folds", "development_folds", "published"], default="folds"
    )
    parser.add_argument("--spoil", choices=["labels", "columns"])
    parser.add_argument("--max-bytes", type=int)
    parser.add_argument("--seeds", type=int, default=1, help="for Pellucid; peers run once")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--csv", type=Path, help="also write every measurement here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    own = [name for name in METHODS[options.task] if name != "novelty"]
    peers = [name for name in PEERS if name != "ebm"]
    names = options.methods or ([own[0], "lightgbm"] if options.quick else own + peers)
    folder = options.data / "records" if options.records else options.data
    tables = list(load_tables(folder, options.task, QUICK if options.quick else options.tables))
    if options.split == "published":  # adult and shuttle were split at random
        tables = [
            t for t in tables if t.published_train_rows and t.name not in ("adult", "shuttle")
        ]
    with threadpool_limits(options.threads):
        warm_up = tuple(
            np.random.default_rng(0).permutation(rows)[:500] for rows in tables[0].folds()[0]
        )
        for name in names:  # compile kernels and start worker processes
            measure(name, tables[0], warm_up, 0, options)
        results = pd.DataFrame(
            measure(name, table, split, seed, options)
            for table in tables
            for name in names
            for split in getattr(table, options.split)()
            for seed in range(1 if name in PEERS else options.seeds)
        )
    if options.csv:
        results.to_csv(options.csv, index=False)
    print(summary(results))


if __name__ == "__main__":
    main()
