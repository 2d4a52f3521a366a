"""`auto` keeps a scorecard where one will do, and a network where one will not."""

import numpy as np
import pytest
from commands import run
from sklearn.model_selection import KFold

from pellucid import AutoClassifier, AutoRegressor, load
from pellucid.network.cards import is_scorecard, read_cards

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
