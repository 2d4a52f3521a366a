import numpy as np
import polars as pl
import pytest
from commands import run
from machines import readings

import pellucid
from pellucid.evaluate.peers import peer_bytes, peers

PEERS = ["tree", "linear", "boosted trees"]
QUICK = ["--method", "prototype", "--jobs", 1]


def write(path, n_rows, seed=0):
    X, y = readings(n_rows, seed, noise=2.0)
    X.loc[::11, "speed"], X["night"] = np.nan, X.hum > 0
    X.assign(state=y).to_csv(path, index=False)
    return path


def test_every_method_is_scored_on_the_same_rows(tmp_path):
    figures = run(
        "compare", write(tmp_path / "a.csv", 200), "--ordered", "--jobs", 1, "--json"
    ).json
    models = {model["name"]: model for model in figures["models"]}
    assert list(models) == ["prototype", "rbf", "perceptron", "hard-core", *PEERS]
    assert figures["scored_rows"] == 40 and not figures["failures"]
    assert min(models[x]["score"] for x in ("prototype", "tree")) > figures["baseline"]
    for model in models.values():
        assert model["interval"][0] < model["score"] <= model["interval"][1]
        assert model["score"] > 0.5
        assert min(model["size_bytes"], model["fit_seconds"], model["predict_microseconds"]) > 0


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
    fitted = {k: v.fit(X, X["x"] > 0) for k, v in peers(X, "classification", 1, 0).items()}
    stump = 4 * (2 + 2)  # one split and two leaves
    sizes = {"tree": stump, "linear": 4 * (2 + 1), "boosted trees": 100 * stump}
    assert {name: peer_bytes(model) for name, model in fitted.items()} == sizes
