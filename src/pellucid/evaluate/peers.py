"""The scikit-learn models that `pellucid compare` sets beside Pellucid's, and their sizes."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

_LEAVES = [4, 16, 64, 256, 1024]
_MOST_CATEGORIES = 64
_BYTES = 4  # for each stored number


def peers(X: pl.DataFrame, task: str, n_targets: int, seed: int) -> dict[str, Pipeline]:
    """Unfitted pipelines that take raw frames like `X`. The tree chooses its size by validation."""
    classifies = task == "classification"
    tree = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(random_state=seed)
    boosted = (HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor)(
        l2_regularization=1,
        max_bins=int(np.clip(len(X) // 5, 32, 255)),  # quicker on short, wide tables
        early_stopping=False,
        random_state=seed,
    )
    leaves = [count for count in _LEAVES if count <= max(4, len(X) // 2)]
    folds = KFold(3, shuffle=True, random_state=seed)
    models = {
        "tree": GridSearchCV(tree, {"max_leaf_nodes": leaves}, cv=folds),
        "linear": LogisticRegression(max_iter=300) if classifies else Ridge(),
        "boosted trees": MultiOutputRegressor(boosted) if n_targets > 1 else boosted,
    }
    return {name: make_pipeline(*_coding(X), model) for name, model in models.items()}


def _coding(X: pl.DataFrame) -> list[Any]:
    """Numbers are standardised, with gaps filled and flagged; categories are one-hot."""
    texts = np.array([dtype == pl.String for dtype in X.dtypes])
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    categories = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
    )
    parts = (numbers, np.flatnonzero(~texts).tolist()), (categories, np.flatnonzero(texts).tolist())
    return [FunctionTransformer(_plain), make_column_transformer(*parts)]


def _plain(X: pl.DataFrame) -> pl.DataFrame:
    """Only floats and text, under names that no library reads a meaning into."""
    return pl.DataFrame(
        {
            f"x{j}": x.fill_null("") if x.dtype == pl.String else x.cast(pl.Float64)
            for j, x in enumerate(X.iter_columns())
        }
    )


def peer_bytes(model: Any) -> int:
    """A fitted peer's constants. A tree has two numbers a split and one a leaf; coding is free."""
    match model:
        case Pipeline():
            return peer_bytes(model[-1])
        case MultiOutputRegressor():
            return sum(map(peer_bytes, model.estimators_))
        case GridSearchCV(best_estimator_=tree):
            return _tree_bytes(tree.get_n_leaves(), tree.n_outputs_)
        case LogisticRegression() | Ridge():
            return _BYTES * int(np.size(model.coef_) + np.size(model.intercept_))
    stages = model._predictors  # histogram boosting has no public view of its trees
    return sum(_tree_bytes(tree.get_n_leaf_nodes(), 1) for stage in stages for tree in stage)


def _tree_bytes(leaves: int, outputs: int) -> int:
    return _BYTES * int(2 * (leaves - 1) + leaves * outputs)
