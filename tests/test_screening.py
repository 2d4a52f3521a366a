import numpy as np
import pandas as pd
import pytest

from pellucid import PerceptronRegressor, PrototypeClassifier, RBFRegressor


@pytest.mark.parametrize("kind", [RBFRegressor, PerceptronRegressor])
def test_each_quantity_keeps_its_own_columns_among_hundreds(kind):
    X = np.random.default_rng(0).normal(size=(900, 600))
    y = np.column_stack([X[:, 3] + X[:, 500], np.maximum(X[:, 77], 0)])
    assert kind().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.85


def test_a_column_counts_though_each_of_its_categories_shows_little():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 100, (3000, 7))
    X = pd.DataFrame(codes).map("level {}".format).add_prefix("c")
    y = codes[:, 6] % 2
    assert PrototypeClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.95
