"""The network that is saved is as good as the one that was validated, and gives no row away."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from test_rbf_parts import data_of

from pellucid import PerceptronClassifier, PrototypeClassifier, RBFClassifier
from pellucid.learn.data import Job
from pellucid.learn.inputs import plan_inputs
from pellucid.learn.search import sizing
from pellucid.network.coding import Curve
from pellucid.network.graph import Network
from pellucid.network.layers import Dense


def sign_network(gain):
    inputs = (Curve(0, (-4, 4), (-4, 4), 0),)
    return Network(1, inputs, (Dense(np.array([[-gain], [gain]]), np.zeros(2)),))


@pytest.mark.parametrize("gain", [4.0, -4.0])
@pytest.mark.parametrize("n_rows", [10, 500])
def test_a_last_training_that_goes_wrong_is_thrown_away(gain, n_rows):
    x = np.random.default_rng(0).normal(size=(n_rows, 1))
    data = data_of(x, (x[:, 0] > 0).astype(int))

    def family(*_):
        yield sizing.Stage(sign_network(2.0), 1, lambda _: sign_network(gain))

    fit = sizing.choose_size(data, Job(), {"only": family})
    assert fit.refitted == (gain > 0)
    assert_array_equal(fit.network.winners(data.values), data.target)
    if not fit.split:
        assert_array_equal(fit.scores, fit.network.outputs(data.values))


def test_a_network_that_is_worse_than_its_stand_ins_is_scored_itself():
    x = np.random.default_rng(0).normal(size=(200, 1))
    data = data_of(x, (x[:, 0] > 0).astype(int))
    fit = sizing.Fit(sign_network(-1.0), np.arange(200), sign_network(1.0).outputs(x), "folds")
    assert (sizing.checked(fit, data).scores.argmax(1) != data.target).all()


def test_the_last_descent_holds_together_among_many_idle_flags(monkeypatch):
    monkeypatch.setattr(sizing, "_SLACK", np.inf)  # with nothing to fall back on
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(30_000) < 0.7, 0, rng.integers(1, 150, 30_000))
    X = pd.get_dummies(codes).add_prefix("part ")
    y = np.where(codes > 0, codes % 2, rng.integers(0, 2, 30_000))
    assert PrototypeClassifier().fit(X, y).score(X, y) > 0.64


@pytest.mark.parametrize("kind", [RBFClassifier, PerceptronClassifier])
def test_a_truth_table_is_learnt_by_the_saved_model(kind):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert kind().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("n_rows", [5, 20, 6000])
@pytest.mark.parametrize("n_knots", [2, 12])
def test_no_knot_is_one_rows_extreme_value(n_rows, n_knots):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=n_rows), np.arange(n_rows), rng.normal(size=n_rows)])
    x[1:-1:3, 2] = np.nan
    data = data_of(x, np.arange(n_rows) % 2)
    for curve, values in zip(plan_inputs(data, n_knots).coded(), data.values.T, strict=False):
        low, high = np.nanmin(values), np.nanmax(values)
        assert curve.knots[0] < low and high < curve.knots[-1]
        assert not {low, high} & set(curve.knots)
        assert curve.knots[-1] - curve.knots[0] < 1.05 * (high - low)
