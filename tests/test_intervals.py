"""Prediction intervals, and the floor at zero."""

import numpy as np
import pytest
from msgspec.structs import replace

from pellucid import RBFRegressor, load
from pellucid.evaluate.held_out import held_out_score
from pellucid.learn.finish.intervals import fit_intervals


def wear(n_rows, seed=0):
    """The first target's noise grows with the second column. The other target can be negative."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 2))
    noise = rng.normal(size=(2, n_rows))
    return X, np.c_[(8 * X[:, 0] - 2 + 2 * X[:, 1] ** 2 * noise[0]).clip(0), X[:, 0] + noise[1]]


X, Y = wear(20_000, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("intervals") / "model.json"
    RBFRegressor(n_jobs=1).fit(*wear(1900)).model_.save(path)
    return load(path)


@pytest.mark.parametrize("level", [0.75, 0.9])
def test_intervals_hold_their_share_of_new_rows(model, level):
    low, high = np.moveaxis(model.predict_interval(X, level), -1, 0)
    assert np.mean((low <= Y) & (high >= Y), 0) == pytest.approx([level, level], abs=0.04)


def test_intervals_are_wider_where_errors_are_larger(model):
    widths = np.diff(model.predict_interval(X, 0.9))[:, 0, 0]
    quiet, noisy = (widths[(X[:, 0] > 0.6) & side] for side in (X[:, 1] < 0.3, X[:, 1] > 0.8))
    assert noisy.mean() > 2.5 * quiet.mean()
    assert widths.mean() < 2 * np.quantile(np.abs(model.predict(X) - Y)[:, 0], 0.9)


def test_only_a_target_that_was_never_negative_stops_at_zero(model):
    assert model.predict(X)[:, 0].min() == model.predict_interval(X, 0.9)[:, 0].min() == 0
    assert model.predict_interval(X, 0.9)[:, 1].min() < 0


def test_intervals_are_no_narrower_than_the_saved_models_own_errors(model):
    rows, y = wear(500)
    flawless = fit_intervals(model, model.values(rows), y, np.arange(200), said=y[:200])
    low, high = (
        replace(model, head=replace(model.head, intervals=flawless)).predict_interval(rows).T
    )
    assert np.mean((low <= y.T) & (high >= y.T), 1).min() >= 0.89


def test_a_level_that_the_rows_cannot_support_is_refused(model):
    with pytest.raises(ValueError, match=r"from 0\.1 to 0\.99"):
        model.predict_interval(X, 90)


def test_a_network_of_a_given_size_gets_intervals_from_its_held_out_rows():
    estimator, (rows, y) = RBFRegressor(n_units=4, algorithm="kmeans", n_jobs=1), wear(300)
    with pytest.raises(ValueError, match="no prediction intervals"):
        estimator.fit(rows, y[:, 1]).predict_interval(X)
    low, high = held_out_score(estimator, rows, y[:, 1], refit=True).estimator.predict_interval(X).T
    assert np.mean((low <= Y[:, 1]) & (Y[:, 1] <= high)) == pytest.approx(0.9, abs=0.05)
