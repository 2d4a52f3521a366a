import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from machines import readings
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pellucid
from pellucid.estimators.methods import make_estimator
from pellucid.evaluate.comparison import compare
from pellucid.evaluate.examples import read_examples
from pellucid.evaluate.peers import peer_bytes, peers
from pellucid.learn.search.splits import LastRows

PEERS = ["tree", "linear", "boosted trees"]
QUICK = ["--method", "prototype", "--jobs", 1]


def write(path, n_rows, seed=0):
    X, y = readings(n_rows, seed, noise=2.0)
    X.loc[::11, "speed"], X["night"] = np.nan, X.hum > 0
    X.assign(state=y).to_csv(path, index=False)
    return path


def test_every_method_is_scored_on_the_same_rows(tmp_path):
    data = write(tmp_path / "a.csv", 200)
    figures = run("compare", data, "--ordered", "--jobs", 1, "--json").json
    models = {model["name"]: model for model in figures["models"]}
    assert list(models)[-3:] == PEERS
    assert {"prototype", "rbf", "perceptron", "hard-core", "scorecard"} < set(models)
    assert figures["scored_rows"] == 40 and not figures["failures"]
    assert min(models[x]["score"] for x in ("prototype", "tree")) > figures["baseline"]
    for model in models.values():
        assert model["interval"][0] < model["score"] <= model["interval"][1]
        assert model["score"] > 0.5
        assert min(model["size_bytes"], model["fit_seconds"], model["predict_microseconds"]) > 0
    X = pd.read_csv(data)
    y = X.pop("state")
    assert figures["baseline"] == y[160:].value_counts().max() / 40
    for name in ("prototype", "rbf"):
        estimator = make_estimator(name, "classification", n_jobs=1, cv=LastRows())
        estimator.fit(X[:160], y[:160])
        assert models[name]["score"] == estimator.score(X[160:], y[160:])
        assert models[name]["size_bytes"] == estimator.fit(X, y).model_.size_bytes


def test_the_figures_are_those_of_scikit_learn_on_the_same_rows():
    X, y = make_classification(600, 5, weights=[0.9], flip_y=0.05, random_state=0)
    test = X[300:], y[300:]
    table = compare(X[:300], y[:300], methods=["prototype"], test=test, n_jobs=1)
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    for row, model in ((0, pellucid.PrototypeClassifier()), (2, linear)):
        figures = table.to_frame().row(row, named=True)
        answers, risks = model.fit(X[:300], y[:300]).predict(test[0]), model.predict_proba(test[0])
        assert figures["score"] == metrics.accuracy_score(test[1], answers)
        assert figures["mean_recall"] == pytest.approx(
            metrics.balanced_accuracy_score(test[1], answers)
        )
        assert figures["auc"] == pytest.approx(metrics.roc_auc_score(test[1], risks[:, 1]))
        assert f"{metrics.average_precision_score(test[1], risks[:, 1]):.3f}" in str(table)


@pytest.mark.parametrize("tested", [False, True])
def test_a_score_and_a_size_are_those_that_fit_gives(tmp_path, tested):
    data, test = write(tmp_path / "a.csv", 150), write(tmp_path / "b.csv", 100, seed=1)
    test.write_text(test.read_text().replace(",ok", ",leak", 5))
    options = [data, *QUICK, "--json", *(["--test", test] if tested else ["--ordered"])]
    own = run("compare", *options).json["models"][0]
    fit = run("fit", *options, "-o", tmp_path / "model.json").json
    assert own["size_bytes"] == fit["size_bytes"]
    assert [own["score"], *own["interval"]] == pytest.approx([fit["score"], *fit["interval"]])


def test_several_quantities_are_compared_in_a_plain_table(tmp_path):
    X, _ = readings(150)
    X.assign(**{"\x1b[2Ja": 2 * X.torque + X.hum, "b": X.temperature - X.hum}).to_csv(
        tmp_path / "a.csv", index=False
    )
    options = "--target", 6, "--target", 7, "--method", "rbf", "--ordered", "--jobs", 1
    result = run("compare", tmp_path / "a.csv", *options)
    scores = {
        line.split()[0]: line.split()[1] for line in result.out.splitlines() if " to " in line
    }
    assert float(scores["linear*"]) > 0.99 and float(scores["rbf"]) > float(scores["tree*"])
    assert "\x1b" not in result.out + result.err


def test_a_method_that_fails_does_not_stop_the_rest(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ValueError("Too large.")

    monkeypatch.setattr(pellucid.RBFClassifier, "fit", refuse)
    data = write(tmp_path / "a.csv", 60)
    result = run("compare", data, *QUICK, "--method", "rbf", "--ordered")
    assert "rbf: Too large." in result.out and "--method prototype" in result.out
    alone = run("compare", data, "--method", "rbf")
    assert alone.code == 2 and "Too large." in alone.err


def test_a_table_with_no_rows_to_spare_is_refused(tmp_path):
    (tmp_path / "xor.csv").write_text("a,b,y\n0,0,no\n0,1,yes\n1,0,yes\n1,1,no\n")
    result = run("compare", tmp_path / "xor.csv")
    assert result.code == 2 and "too few distinct rows" in result.err


def test_a_peer_is_sized_by_the_numbers_that_it_stores():
    X = pl.DataFrame({"x": np.repeat([0.0, 1.0], 50), "constant": ["a"] * 100})
    y, stump = (X["x"] > 0).to_numpy(), 4 * (2 + 2)  # one split and two leaves
    models = peers(read_examples(X, y, "classification"), 0)
    sizes = {"tree": stump, "linear": 4 * (2 + 1), "boosted trees": 100 * stump}
    assert {name: peer_bytes(model.fit(X, y), X) for name, model in models.items()} == sizes


def test_boosted_trees_are_sized_by_their_leaves():
    X, y = make_classification(300, 5, n_informative=3, n_classes=3, random_state=0)
    model = HistGradientBoostingClassifier(max_iter=7, max_leaf_nodes=4, l2_regularization=1)
    assert peer_bytes(model.fit(X, y), X) == 7 * 3 * 4 * (2 * 3 + 4)
