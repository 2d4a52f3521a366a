"""`auto` keeps a scorecard where one will do, and a network where one will not."""

import numpy as np
import pandas as pd
import pytest
from commands import run
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold

from pellucid import AutoClassifier, AutoRegressor, PrototypeClassifier, RBFRegressor, load
from pellucid.learn.data import Data
from pellucid.learn.teaching import _stacked
from pellucid.network.cards import is_scorecard, read_cards
from pellucid.network.heads import Quantities

X = np.random.default_rng(0).integers(-50, 50, (500, 3))
RULE = (X[:, 0] > 10) & (X[:, 1] > -20)
TWO_FOLDS = list(KFold(4).split(X))[:2]


def test_a_rule_gets_a_scorecard_and_the_summary_says_so(tmp_path):
    table = np.c_[X, RULE].astype(int)
    np.savetxt(tmp_path / "rule.csv", table, "%d", ",", header="a,b,c,fault", comments="")
    np.savetxt(
        tmp_path / "test.csv",
        table[:50] + np.array([0, 0, 1, 0]),
        "%d",
        ",",
        header="a,b,c,fault",
        comments="",
    )
    result = run(
        "fit",
        tmp_path / "rule.csv",
        "--method",
        "auto",
        "--test",
        tmp_path / "test.csv",
        "-o",
        tmp_path / "rule.json",
    )
    assert result.code == 0, result.err
    assert "Chose scorecard" in result.out + result.err
    model = load(tmp_path / "rule.json")
    assert read_cards(model).n_lines == 2 and (model.predict(X) == RULE).all()
    assert [x.family for x in model.record.trials] == [
        "scorecard",
        "prototype",
        "rbf",
        "distilled rbf",
        "perceptron",
    ]


def test_a_curved_surface_gets_a_network():
    y = np.sin(X[:, 0] / 15) * np.cos(X[:, 1] / 15)
    model = AutoRegressor(cv=TWO_FOLDS).fit(X[:, :2], y)
    assert model.method_ != "scorecard" and not is_scorecard(model.model_.network)
    assert model.model_.record.method == model.method_
    assert model.score(X[:, :2], y) > 0.98


def test_methods_that_cannot_meet_a_budget_drop_out():
    model = AutoClassifier(max_bytes=30, cv=TWO_FOLDS).fit(X, RULE)
    assert model.model_.size_bytes <= 30 and model.score(X, RULE) == 1
    with pytest.raises(ValueError, match=r"max_bytes=1.? is too small"):
        AutoClassifier(max_bytes=1, cv=TWO_FOLDS).fit(X[:, :1], RULE)


def test_a_drifting_series_gets_the_network_that_allows_for_drift():
    rng = np.random.default_rng(0)
    y = np.arange(1500) // 75 % 2
    wandering = rng.normal(size=(1500, 2)).cumsum(0)
    rows = np.c_[y + rng.normal(0, 0.6, 1500), wandering]
    auto, default = AutoClassifier().fit(rows, y), PrototypeClassifier().fit(rows, y)
    assert "drifts" in auto.model_.record.notes[0]
    assert auto.model_.hash == default.model_.hash


def test_the_distilled_network_is_kept_where_it_does_best():
    X, y = make_friedman1(200, noise=2, random_state=0)
    new, truth = make_friedman1(3000, random_state=1)
    auto = AutoRegressor().fit(X, y)
    assert auto.method_ == "rbf" and "Chose distilled rbf" in auto.model_.record.notes[0]
    assert auto.score(new, truth) > RBFRegressor().fit(X, y).score(new, truth)


def test_a_committee_listens_to_its_better_members():
    """Errors that are independent deserve weights in proportion to one over their variance."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(20_000, 1))
    rows = Data((), truth, truth, np.ones(len(truth)), Quantities(("y",), (0.0,), (1.0,)), ())
    first, second = (truth + rng.normal(0, spread, truth.shape) for spread in (1, 2))
    same_but_worse = 2 * first - truth
    weights = _stacked([first, second, same_but_worse], rows)
    assert weights == pytest.approx([0.8, 0.2, 0], abs=0.02)


def test_a_student_reads_many_categories_through_a_lookup():
    rng = np.random.default_rng(0)
    effects, codes, x = rng.normal(size=80), rng.integers(80, size=1200), rng.normal(size=1200)
    table = pd.DataFrame({"part": [f"part {code}" for code in codes], "x": x})
    y = effects[codes] + np.sin(2 * x) + rng.normal(0, 0.2, 1200)
    trials = AutoRegressor(cv=KFold(2)).fit(table, y).model_.record.trials
    assert {x.family: x.score for x in trials}["distilled rbf"] > 0.85
