"""`fit` and `evaluate` for a model of healthy rows."""

import numpy as np
import polars as pl
import pytest
from commands import run
from sklearn.metrics import roc_auc_score

from pellucid import load


def pumps(seed, times=1):
    """A leak is far from the healthy rows, and wear is not."""
    rng = np.random.default_rng(seed)
    state = np.repeat(["ok", "leak", "wear"], times * np.array([600, 50, 50]))
    X = rng.normal(size=(len(state), 3)) + np.outer(
        9.0 * (state == "leak") + (state == "wear"), [1, 0, 0]
    )
    table = pl.DataFrame(X.round(3), ["a", "b", "c"], orient="row").with_columns(state=state)
    return table.sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pumps(0).write_csv("old.csv")
    pumps(1, times=20).write_csv("new.csv")


def test_only_healthy_rows_train_and_the_others_score():
    figures = run("fit", "old.csv", "--method", "novelty", "--healthy", "OK", "--json").json
    model, new = load("old.json"), pumps(1, times=20)
    assert (model.record.rows, figures["scored_rows"], figures["baseline"]) == (600, 700, None)
    assert figures["alarms"]["leak"] == 1 and figures["alarms"]["wear"] < 0.3
    assert figures["false_alarm_rate"] == figures["alarms"]["ok"] < 0.03
    worn = pumps(0).filter(state="wear")
    assert figures["alarms"]["wear"] == np.mean(model.predict(worn) == "alarm")
    later, faulty = run("evaluate", "old.json", "new.csv", "--json").json, new["state"] != "ok"
    assert later["auc"] == pytest.approx(roc_auc_score(faulty, model.novelty(new)))
    assert later["detection_rate"] == np.mean(model.predict(new.filter(faulty)) == "alarm")
    assert figures["auc_interval"][0] < later["auc"] < figures["auc_interval"][1]
    assert "majority" not in run("evaluate", "old.json", "new.csv").out


def test_with_no_label_every_column_is_an_input():
    pumps(0).filter(state="ok").drop("state").write_csv("healthy.csv")
    said = run("fit", "healthy.csv", "--method", "novelty", "--false-alarm-rate", 0.1).out
    model = load("healthy.json")
    assert model.features == ["a", "b", "c"] and "of 600 healthy rows" in said
    assert model.record.score.value == pytest.approx(0.9, abs=0.04)


def test_a_label_that_is_not_there_is_refused():
    result = run("fit", "old.csv", "--healthy", "fine")
    assert result.code == 2 and "--healthy" in result.err and "'ok'" in result.err
