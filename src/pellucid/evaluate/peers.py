"""The scikit-learn models that `pellucid compare` sets beside Pellucid's, and their sizes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pellucid.evaluate.examples import Examples
from pellucid.evaluate.recordings import UsualFeatures
from pellucid.network.layers import Array
from pellucid.network.schema import cells, match
from pellucid.network.schema.column import Column
from pellucid.network.signals.windows import Windows

_LEAVES = [4, 16, 64, 256, 1024]
_MOST_CATEGORIES = 64
_SPARSE = 0.1  # one-hot inputs with a smaller share of ones are quicker as a sparse matrix
_BYTES = 4  # for each stored number


def peers(examples: Examples, seed: int) -> dict[str, Pipeline]:
    """Unfitted pipelines that take the raw table. The tree chooses its size by validation."""
    classifies, n_rows = examples.head.task == "classification", len(examples)
    tree = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(random_state=seed)
    bins = int(np.clip(n_rows // 5, 32, 255))  # quicker on short, wide tables
    n_texts = sum(column.kind == "category" for column in examples.columns)
    boosted = (HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor)(
        l2_regularization=1,
        max_bins=bins,
        categorical_features=list(range(n_texts)) or None,
        early_stopping=False,
        random_state=seed,
    )
    if not classifies and examples.head.width > 1:
        boosted = MultiOutputRegressor(boosted)
    leaves = [count for count in _LEAVES if count <= max(4, n_rows // 2)]
    search = GridSearchCV(
        tree, {"max_leaf_nodes": leaves}, cv=KFold(3, shuffle=True, random_state=seed)
    )
    linear = LogisticRegression(max_iter=300) if classifies else Ridge()
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=_MOST_CATEGORIES)
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=bins
    )
    return {
        "tree": make_pipeline(*_coding(examples, one_hot), search),
        "linear": make_pipeline(*_coding(examples, one_hot), linear),
        "boosted trees": make_pipeline(*_coding(examples, codes), boosted),
    }


def _coding(examples: Examples, encoder: Any) -> list[Any]:
    """Categories come first. Numbers are standardised, with their gaps filled and flagged."""
    if isinstance(examples.X, Windows):
        return [UsualFeatures(), StandardScaler()]
    texts = np.array([column.kind == "category" for column in examples.columns])
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    parts = (encoder, np.flatnonzero(texts).tolist()), (numbers, np.flatnonzero(~texts).tolist())
    return [
        FunctionTransformer(_numbers, kw_args={"columns": examples.columns}),
        make_column_transformer(*parts, sparse_threshold=_SPARSE),
    ]


def _numbers(X: Any, columns: tuple[Column, ...]) -> Array:
    """Any table as floats, with each category's index."""
    table = cells.Cells(cells.as_table(X))
    places = match.matched(table, columns, by_name=True)
    return match.read_rows(columns, table, places, slice(0, table.n_rows))


def peer_bytes(model: Any, X: Any) -> int:
    """The constants of a peer that was fitted on `X`. Coding is free."""
    match model:
        case Pipeline():
            return peer_bytes(model[-1], model[:-1].transform(X))
        case MultiOutputRegressor():
            return sum(peer_bytes(each, X) for each in model.estimators_)
        case GridSearchCV(best_estimator_=tree):
            return _tree_bytes(tree.get_n_leaves(), tree.n_outputs_)
        case LogisticRegression() | Ridge():
            return _BYTES * int(np.size(model.coef_) + np.size(model.intercept_))
    return sum(_tree_bytes(leaves, 1) for leaves in _boosted_leaves(model, X))


def _boosted_leaves(model: Any, X: Array) -> Iterator[int]:
    """Each tree's leaves, as the distinct amounts that it adds to its training rows' scores."""
    stages = model.staged_decision_function if is_classifier(model) else model.staged_predict
    before = 0.0
    for scores in stages(X):
        added = np.sort(scores.reshape(len(X), -1) - before, axis=0)
        before = scores.reshape(len(X), -1).copy()
        yield from 1 + (np.diff(added, axis=0) > 1e-12 * np.abs(before).max()).sum(0)


def _tree_bytes(leaves: int, outputs: int) -> int:
    """A tree stores two numbers a split, and one a leaf for each output."""
    return _BYTES * int(2 * (leaves - 1) + leaves * outputs)
