"""The peers, set up as the protocol says, and the bytes that each one stores."""

from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMModel, LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

PEERS = ("lightgbm", "catboost", "ebm", "svm", "mlp")
RAW_PEERS = ("catboost", "ebm")  # these read categories and gaps for themselves
_MANY_TEXTS = 30  # columns; past this, CatBoost's statistics of categories take very long


class TunedSVM(BaseEstimator):
    """C and gamma by 3-fold validation on a sample, then one fit on all rows."""

    def __init__(self, classifies=True, n_jobs=1):
        self.classifies, self.n_jobs = classifies, n_jobs

    def fit(self, X, y):
        kind, most = (SVC, 3000) if self.classifies else (SVR, 1500)
        rows = np.random.default_rng(0).permutation(len(y))[:most]
        grid = {"C": [1, 10, 100], "gamma": [g / X.shape[1] for g in (0.25, 1, 4)]}
        search = GridSearchCV(kind(), grid, cv=3, refit=False, n_jobs=self.n_jobs)
        self.svm_ = kind(**search.fit(X[rows], y[rows]).best_params_).fit(X, y)
        return self

    def predict(self, X):
        return self.svm_.predict(X)


def preparation() -> ColumnTransformer:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numeric = make_column_selector(dtype_include="number")
    return ColumnTransformer([("numbers", numbers, numeric)], remainder=categories)


def raw_columns(X: pd.DataFrame) -> pd.DataFrame:
    """The table for `RAW_PEERS`: a gap among categories is a category."""
    texts = X.select_dtypes(exclude="number").columns
    return X.assign(**{name: X[name].astype(object).fillna("gap").astype(str) for name in texts})


def make_raw_peer(name: str, task: str, n_jobs: int, seed: int, X: pd.DataFrame) -> Any:
    """A peer that takes the output of `raw_columns`."""
    classifies = task == "classification"
    if name == "ebm":
        from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

        kind = ExplainableBoostingClassifier if classifies else ExplainableBoostingRegressor
        return kind(outer_bags=2, n_jobs=n_jobs, random_state=seed)
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = list(X.select_dtypes(exclude="number").columns)
    return (CatBoostClassifier if classifies else CatBoostRegressor)(
        cat_features=texts,
        one_hot_max_size=32 if len(texts) > _MANY_TEXTS else None,
        thread_count=n_jobs,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )


def make_peer(name: str, task: str, n_jobs: int, seed: int) -> BaseEstimator:
    """A peer that takes the output of `preparation`, which is neither timed nor counted."""
    classifies = task == "classification"
    if name == "lightgbm":
        kind = LGBMClassifier if classifies else LGBMRegressor
        peer = kind(reg_lambda=1, n_jobs=n_jobs, random_state=seed, verbose=-1)
    elif name == "mlp":
        peer = (MLPClassifier if classifies else MLPRegressor)(random_state=seed)
    else:
        peer = TunedSVM(classifies, n_jobs)
    return peer if classifies else TransformedTargetRegressor(peer, transformer=StandardScaler())


def stored_bytes(fitted: BaseEstimator | Pipeline) -> int:
    """Four bytes a stored number; a tree stores two a split and one a leaf."""
    fitted = getattr(fitted, "regressor_", fitted)
    if hasattr(fitted, "model_"):
        return fitted.model_.size_bytes
    if isinstance(fitted, LGBMModel):
        trees = fitted.booster_.dump_model()["tree_info"]
        return 4 * sum(3 * tree["num_leaves"] - 2 for tree in trees)
    if hasattr(fitted, "get_tree_leaf_counts"):  # a CatBoost tree has one split a level
        splits = np.log2(fitted.get_tree_leaf_counts()).sum()
        return 4 * int(2 * splits + fitted.get_leaf_values().size)
    if hasattr(fitted, "term_scores_"):
        cuts = sum(len(level) for levels in fitted.bins_ for level in levels)
        return 4 * (cuts + sum(scores.size for scores in fitted.term_scores_))
    if isinstance(fitted, TunedSVM):
        svm = fitted.svm_
        return 4 * (svm.support_vectors_.size + svm.dual_coef_.size + svm.intercept_.size)
    return 4 * sum(array.size for array in fitted.coefs_ + fitted.intercepts_)
