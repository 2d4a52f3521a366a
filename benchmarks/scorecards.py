"""Scorecards beside other short models with as many conditions, under the suite's protocol."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from benchmarks.peers import make_raw_peer, preparation, raw_columns
from benchmarks.tables import Table, load_tables
from pellucid.estimators.methods import make_estimator
from pellucid.network.cards import count_lines

METHODS = ("scorecard", "default", "cart", "figs", "rulefit", "ebm")
QUICK = ["heart", "wdbc", "ai4i", "thyroid", "concrete", "titanic", "hpc_jobs", "insurance"]
_RULEFIT_TRIES = (1, 0.7, 0.5, 0.35, 0.25, 0.15)  # rules allowed, as a share of the conditions


def short_peer(name: str, classifies: bool, most: int):
    if name == "cart":
        kind = DecisionTreeClassifier if classifies else DecisionTreeRegressor
        return kind(max_leaf_nodes=most + 1, random_state=0)
    import imodels

    if name == "figs":
        return (imodels.FIGSClassifier if classifies else imodels.FIGSRegressor)(max_rules=most)
    kind = imodels.RuleFitClassifier if classifies else imodels.RuleFitRegressor
    return kind(max_rules=most, random_state=0)


def rulefit(X: np.ndarray, y: np.ndarray, classifies: bool, most: int):
    """RuleFit caps rules, so allow ever fewer until its conditions and linear terms fit."""
    for share in _RULEFIT_TRIES:
        peer = short_peer("rulefit", classifies, max(1, round(share * most))).fit(X, y)
        linear = np.count_nonzero(peer.coef[: X.shape[1]])
        if linear + sum(len(rule.terms) for rule in peer.rules_) <= most:
            break
    return peer


def measure(name: str, table: Table, split: tuple, options: argparse.Namespace) -> dict:
    (train, test), classifies = split, table.task == "classification"
    y = np.unique(table.y, return_inverse=True)[1] if classifies else table.y
    known, unknown, most = table.X.iloc[train], table.X.iloc[test], options.lines or 25
    if name == "scorecard":
        model = make_estimator(name, table.task, max_lines=options.lines, n_jobs=1)
    elif name == "default":
        model = make_estimator(None, table.task, n_jobs=1)
    elif name == "ebm":
        known, unknown = raw_columns(known), raw_columns(unknown)
        model = make_raw_peer(name, table.task, 1, 0, known)
    else:
        coding = preparation().fit(known)
        known, unknown = coding.transform(known), coding.transform(unknown)
        model = short_peer(name, classifies, most)
    started = time.process_time()
    if name == "rulefit":
        model = rulefit(known, y[train], classifies, most)
    else:
        model.fit(known, y[train])
    result = {"table": table.name, "method": name, "seconds": time.process_time() - started}
    if name == "scorecard":
        result["lines"] = count_lines(model.model_.network)
    if not classifies:
        return result | {"score": r2_score(y[test], model.predict(unknown))}
    if options.records:
        flags = y[test, None] == np.unique(y[train])
        return result | {"score": roc_auc_score(flags, model.predict_proba(unknown))}
    return result | {"score": 100 * accuracy_score(y[test], model.predict(unknown))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--task", choices=["classification", "regression"], default="classification"
    )
    parser.add_argument("--records", action="store_true", help="the records; classes by ROC AUC")
    parser.add_argument("--lines", type=int, help="max_lines; by default, auto (25 for peers)")
    parser.add_argument("--most-classes", type=int, default=1000, help="RuleFit takes only 2")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["scorecard", "cart"])
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--quick", action="store_true", help="a few tables")
    parser.add_argument("--split", choices=["folds", "development_folds"], default="folds")
    parser.add_argument("--most-folds", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    folder = options.data / "records" if options.records else options.data
    tables = [
        table
        for table in load_tables(folder, options.task, QUICK if options.quick else options.tables)
        if options.task == "regression" or len(set(table.y)) <= options.most_classes
    ]
    with threadpool_limits(1):
        rng = np.random.default_rng(0)
        warm_up = tuple(rng.permutation(rows)[:300] for rows in tables[0].folds()[0])
        for name in {"scorecard", "default"}.intersection(options.methods):  # compile the kernels
            measure(name, tables[0], warm_up, options)
        results = pd.DataFrame(
            measure(name, table, split, options)
            for table in tables
            for name in options.methods
            for split in getattr(table, options.split)()[: options.most_folds]
        )
    each = results.groupby(["table", "method"], sort=False).mean()
    whole = each.groupby("method", sort=False).mean()
    whole["seconds"] = np.exp(np.log(each.seconds).groupby("method").mean())
    print(each.unstack(sort=False).dropna(axis=1, how="all").round(3).to_string())
    print(f"\n{whole.round(4).to_string()}")


if __name__ == "__main__":
    main()
