"""Columns of many categories."""

import numpy as np
import pandas as pd
import pytest

from pellucid import (
    HardCoreClassifier,
    PerceptronClassifier,
    PrototypeClassifier,
    RBFClassifier,
    RBFRegressor,
)
from pellucid.network.coding import Lookup


def parts(count, n_rows, seed=0):
    """A table, and each row's part's effect."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(count, size=n_rows)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "part": [f"p{code}" for code in codes]})
    return X, np.random.default_rng(count).normal(size=count)[codes]


def lookups(estimator):
    return [x for x in estimator.model_.network.inputs if isinstance(x, Lookup)]


@pytest.mark.parametrize(
    "kind", [PrototypeClassifier, RBFClassifier, PerceptronClassifier, HardCoreClassifier]
)
def test_a_category_that_decides_the_class(kind):
    (X, effect), (new, truth) = parts(200, 3000), parts(200, 1000, 1)
    fitted = kind().fit(X, effect > 0)
    assert fitted.score(new, truth > 0) > 0.99
    assert len(lookups(fitted)) == 1


def test_ten_classes_and_an_effect_that_depends_on_another_column():
    (X, effect), (new, truth) = parts(200, 4000), parts(200, 1000, 1)
    for rule in (lambda _, e: (1000 * e).astype(int) % 10, lambda table, e: table.x * e > 0):
        assert PrototypeClassifier().fit(X, rule(X, effect)).score(new, rule(new, truth)) > 0.97


def test_a_small_effect_beside_a_large_one():
    (X, effect), (new, truth) = parts(200, 2000), parts(200, 1000, 1)
    fitted = RBFRegressor(n_units=8).fit(X, 10 * np.tanh(X.x) + effect)
    assert np.std(fitted.predict(new) - 10 * np.tanh(new.x) - truth) < 0.35


def test_no_row_sees_its_own_target():
    """Four rows a part, a weak effect and much noise: each row's own label would be a giveaway."""
    rng, (new, truth), scores = np.random.default_rng(2), parts(250, 9000, 9), []
    for X, effect in (parts(250, 1000, seed) for seed in range(6)):
        fitted = PrototypeClassifier().fit(X, X.x + 0.8 * effect + rng.normal(size=1000) > 0)
        fresh = fitted.score(new, new.x + 0.8 * truth + rng.normal(size=9000) > 0)
        scores.append((fresh, fitted.model_.record.score.value))
    fresh, validated = np.mean(scores, 0)
    assert fresh > 0.73 and validated < fresh + 0.03  # without the parts, 0.71


def test_a_column_that_says_nothing_costs_nothing():
    X, _ = parts(200, 2000)
    noise = np.random.default_rng(5).random(2000) < 0.5
    assert PrototypeClassifier().fit(X, noise).model_.network.used_columns == [0]
    assert not lookups(PrototypeClassifier().fit(X[["part"]], noise))


def test_a_category_that_never_recurs_across_groups_is_left_out():
    X, effect = parts(200, 2000)
    fitted = PrototypeClassifier().fit(X, X.x + effect > 0, groups=X.part)
    assert fitted.model_.network.used_columns == [0]


@pytest.mark.parametrize("max_bytes", [100, 260])
def test_tables_count_toward_the_budget(max_bytes):
    X, effect = parts(200, 2000)
    fitted = PrototypeClassifier(max_bytes=max_bytes).fit(X, X.x + effect > 0)
    assert fitted.model_.size_bytes <= max_bytes and len(lookups(fitted)) == (max_bytes > 200)


def test_training_goes_on_with_new_categories():
    (X, effect), (more, truth) = parts(200, 2000), parts(200, 1000, 1)
    more.loc[:9, "part"] = "new"
    fitted = PerceptronClassifier(hidden_layer_sizes=(4,), warm_start=True).fit(X, effect > 0)
    assert fitted.partial_fit(more, truth > 0).score(more, truth > 0) > 0.98
    assert fitted.fit(more, truth > 0).score(X, effect > 0) > 0.98
    cores = HardCoreClassifier(hidden_layer_sizes=(4,)).fit(X, (effect > 0).astype(int))
    assert cores.add_class(more.assign(x=9.0), 2).score(X, (effect > 0).astype(int)) > 0.98
