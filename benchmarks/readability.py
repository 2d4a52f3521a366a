"""Rules, probabilities, the status and explanations of the default classifier, beside their peers.

    python -m benchmarks.readability --data DIR [--parts rules novelty speed] [--tables NAME ...]

rules    The rule list against a CART tree with one split for each condition (`cart`), and for each
         limit, so that a range counts twice (`cart2`); log loss against LightGBM; the share of
         ordinary held-out rows flagged unfamiliar; and the share of the fit's time that goes on
         the rules.
novelty  AUROC at spotting a class left out of training, on the first fold of tables with four or
         more classes, for up to five classes each.
speed    Explaining 10,000 rows, against LightGBM's `pred_contrib`, on one thread. LightGBM is timed
         on 100 rows and scaled.
"""

import argparse
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.tables import load_tables
from pellucid import PrototypeClassifier, explain
from pellucid.learn.finish import assemble
from pellucid.learn.finish.rules import learn_rules

QUICK_TABLES = ["ai4i", "pima", "segment", "thyroid", "wdbc", "yeast"]


def timed_fit(X, y):
    """The model, and the share of its fit's time that went on the rules."""
    with mock.patch.object(assemble, "learn_rules", wraps=learn_rules) as spy:
        fitting, estimator = seconds(PrototypeClassifier(n_jobs=1).fit, X, y)
    return estimator.model_, seconds(learn_rules, *spy.call_args.args)[0] / fitting


def seconds(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def for_peers(train, test):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    texts = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    picked = make_column_selector(dtype_include="number")
    blanks = dict.fromkeys(train.columns.difference(picked(train)), "(gap)")
    train, test = train.fillna(blanks), test.fillna(blanks)
    coder = make_column_transformer((numbers, picked), remainder=texts).fit(train)
    return coder.transform(train), coder.transform(test)


def lightgbm(X, y):
    return LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1).fit(X, y)


def log_loss(model, X, y):
    own = (model.predict_proba(X) * (model.classes_ == y[:, None])).sum(1)
    return -np.log(own.clip(1e-15)).mean()


def measure_rules(table, folds):
    for train, test in folds:
        X, y, X_new, y_new = (*part(table, train), *part(table, test))
        coded, coded_new = for_peers(X, X_new)
        model, on_rules = timed_fit(X, y)
        found = explain.rules(model, X_new, y_new)
        conditions = [c for rule in model.record.rules for c in rule.conditions]
        ranges = sum(c.low is not None and c.high is not None for c in conditions)
        trees = [
            DecisionTreeClassifier(max_leaf_nodes=max(2, splits + 1), random_state=0).fit(coded, y)
            for splits in (len(conditions), len(conditions) + ranges)
        ]
        yield {
            "rules": len(found.rules) - 1,
            "conditions": len(conditions) / max(1, len(found.rules) - 1),
            "agree%": 100 * found.agreement,
            "list%": 100 * found.accuracy,
            "cart%": 100 * trees[0].score(coded_new, y_new),
            "cart2%": 100 * trees[1].score(coded_new, y_new),
            "log loss": log_loss(model, X_new, y_new),
            "lightgbm": log_loss(lightgbm(coded, y), coded_new, y_new),
            "flagged%": 100 * (model.status(X_new) == "unfamiliar").mean(),
            "status/network": model.status_bytes / model.size_bytes,
            "of fit%": 100 * on_rules,
        }


def measure_novelty(table, folds):
    train, test = folds[0]
    labels, counts = np.unique(table.y, return_counts=True)
    if len(labels) < 4:
        return
    rng = np.random.default_rng(0)
    for label in rng.permutation(labels[counts >= 5])[:5]:
        X, y = part(table, train[table.y[train] != label])
        usual = rng.permutation(test[table.y[test] != label])[:1000]
        novel = rng.permutation(np.flatnonzero(table.y == label))[:300]
        X_new, y_new = part(table, np.append(usual, novel))
        coded, coded_new = for_peers(X, X_new)
        model = PrototypeClassifier().fit(X, y).model_
        scores = {
            "pellucid": model.novelty(X_new),
            "forest": -IsolationForest(random_state=0).fit(coded).score_samples(coded_new),
            "5-nn": NearestNeighbors().fit(coded).kneighbors(coded_new)[0].mean(1),
        }
        yield {name: roc_auc_score(y_new == label, own) for name, own in scores.items()}


def measure_speed(table, folds):
    X, y = part(table, folds[0][0])
    rows = table.X.sample(10_000, replace=True, random_state=0)
    coded, coded_rows = for_peers(X, rows)
    model, peer = PrototypeClassifier().fit(X, y).model_, lightgbm(coded, y)
    if len(rows.select_dtypes("number").columns) == rows.shape[1]:
        rows = rows.to_numpy(float)  # as the peer gets them
    ours = min(seconds(explain.reasons, model, rows)[0] for _ in range(3))
    theirs = 100 * seconds(peer.predict, coded_rows[:100], pred_contrib=True)[0]
    yield {"pellucid ms": 1e3 * ours, "lightgbm ms": 1e3 * theirs, "times": theirs / ours}


def part(table, rows):
    return table.X.iloc[rows], table.y[rows]


PARTS = {"rules": measure_rules, "novelty": measure_novelty, "speed": measure_speed}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--development", action="store_true", help="use the folds meant for tuning")
    parser.add_argument("--quick", action="store_true", help="one fold of six small tables")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class|X does not have valid feature")
    names = options.tables or (QUICK_TABLES if options.quick else None)
    tables = list(load_tables(options.data, "classification", names))
    PrototypeClassifier().fit(tables[0].X[:500], np.arange(len(tables[0].X[:500])) % 2)  # compile
    for name in options.parts:
        results = {}
        for table in tables:
            folds = table.development_folds() if options.development else table.folds()
            folds = folds[:1] if options.quick else folds
            with threadpool_limits(1):
                if measured := list(PARTS[name](table, folds)):
                    results[table.name] = pd.DataFrame(measured).mean()
        frame = pd.DataFrame(results).T
        if name == "speed":
            frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
        else:
            frame.loc["mean"] = frame.mean()
        print(f"\n{name}\n{frame.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
