"""`fit`, `predict`, `evaluate` and `demo`, as a user runs them."""

import io

import numpy as np
import polars as pl
import pytest
from commands import run
from numpy.testing import assert_allclose
from sklearn.metrics import confusion_matrix, r2_score

import pellucid
from pellucid.evaluate import scores
from pellucid.explain import make_report
from pellucid.network import scoring
from pellucid.tables import source

QUICK = ("--algorithm", "classic")


def pump(n_rows, seed):
    rng = np.random.default_rng(seed)
    torque, speed = rng.normal(40, 10, n_rows).round(2), rng.normal(15, 3, n_rows).round(2)
    grade = rng.choice(["007", "L", "M"], n_rows)
    load = torque + 2 * speed + 8 * (grade == "L") + rng.normal(0, 3, n_rows)
    table = {"torque": torque, "speed": speed, "grade": grade, "wet": rng.random(n_rows) < 0.5}
    return pl.DataFrame(table | {"load": load, "state": np.where(load > 82, "failure", "ok")})


TRAIN, NEW = pump(200, 0).drop("load"), pump(150, 1).drop("load")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pump")
    TRAIN.write_csv(folder / "pump.csv")
    NEW.write_csv(folder / "new.csv")
    return folder, run("fit", folder / "pump.csv", "-o", folder / "pump.json", "--json").json


@pytest.fixture
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in trained[0].iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    return pellucid.load("pump.json")


def predicted(table, *options, model="pump.json"):
    text = table if isinstance(table, str) else table.write_csv()
    result = run("predict", model, "-", *options, stdin=text)
    assert result.code == 0, result.err
    return pl.read_csv(io.StringIO(result.out), infer_schema=False), result.err


def test_fit_saves_the_librarys_model_with_a_held_out_score(trained, model):
    figures, score = trained[1], model.record.score
    own = pellucid.PrototypeClassifier().fit(TRAIN.drop("state"), TRAIN["state"]).model_
    assert model.hash == own.hash
    assert type(own.predict(NEW)[0]) is str
    assert (figures["rows"], figures["target"], figures["task"]) == (200, "state", "classification")
    assert (figures["features"], figures["size_bytes"]) == (TRAIN.columns[:4], model.size_bytes)
    assert (score.basis, score.rows, score.value) == ("held-out", 200, figures["score"])
    assert score.baseline < score.interval[0] < score.value < score.interval[1]


def test_the_summary_shows_the_baseline_the_recalls_and_their_price(model):
    result = run("fit", "pump.csv", "--min-recall", "FAILURE=0.95", "--report", "r.html", *QUICK)
    for word in ("'state'", "95% interval", "majority class", "Recall", "price of --min-recall"):
        assert word in result.out
    assert pellucid.load("pump.json").record.recalls[0].wanted == 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--n-units 3", "--n-units does not apply to --method prototype"),
        ("--target torque --method prototype", "the target is a quantity"),
        ("--class-weight fail=2", "did you mean 'failure'"),
        ("--min-recall 0.9", "CLASS=NUMBER"),
        ("--max-bytes 3", "--max-bytes"),
        ("--test absent.csv", "absent.csv"),
        ("--group state --target state", "is the target"),
        ("-o pump.csv", "both read and written"),
        ("-o new.csv", "is not a model file"),
        ("-o absent/pump.json", "does not exist"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_lost(model, options, message):
    result = run("fit", "pump.csv", *options.split())
    assert result.code == 2
    assert message in result.err
    assert pellucid.load("pump.json").hash == model.hash
    assert pl.read_csv("new.csv").shape == NEW.shape


def test_predict_gives_the_models_answers_however_the_columns_come(model, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 1000)
    out, _ = predicted(NEW, "--probabilities")
    assert out["prediction"].to_list() == model.predict(NEW).tolist()
    assert out["status"].to_list() == model.status(NEW).tolist()
    assert_allclose(out["probability_ok"].cast(float), model.predict_proba(NEW)[:, 1], atol=1e-6)
    for table in (
        NEW[:, ::-1].rename(lambda name: f" {name.upper()}"),
        NEW.with_columns(pl.col("grade").str.to_lowercase(), pl.col("wet").cast(int)),
        NEW.write_csv(include_header=False),
        NEW.drop("state").write_csv(include_header=False, separator=";", decimal_comma=True),
    ):
        assert predicted(table, "--probabilities")[0].equals(out)


def test_predict_keeps_every_row_and_the_ids_as_written(model):
    rows = "id,torque,speed,grade,wet\n007,40,15,007,true\n=1+1,,,,\n-1,70,20,XL,false\n"
    out, notices = predicted(rows, "--keep", "id", "--keep", "torque")
    assert out["id"].to_list() == ["007", "'=1+1", "-1"]
    assert out["torque"].to_list() == ["40", None, "70"]
    assert out["prediction"].null_count() == 0
    assert "'grade' has 1 value of unseen categories" in notices


def test_predict_names_a_missing_column(model):
    result = run("predict", "pump.json", "-", stdin=NEW.rename({"speed": "sped"}).write_csv())
    assert (result.code, result.out) == (2, "")
    assert "no column 'speed'; is it 'sped'?" in result.err


def test_evaluate_streams_to_the_exact_figures(model, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 1000)
    figures = run("evaluate", "pump.json", "new.csv", "--json").json
    confusion = confusion_matrix(NEW["state"], model.predict(NEW))
    assert figures["confusion"] == confusion.tolist()
    assert (figures["score"], figures["basis"]) == (confusion.trace() / 150, "held-out")
    assert run("evaluate", "pump.json", "pump.csv", "--json").json["basis"] == "in-sample"
    assert run("fit", "pump.csv", "--test", "new.csv", "--json").json["score"] == figures["score"]


def test_rows_of_one_class_are_not_judged_against_a_guess(model):
    rows = NEW.filter(pl.col("state") == "ok")
    (note,) = run("evaluate", "pump.json", "-", "--json", stdin=rows.write_csv()).json["notes"]
    assert "one class" in note
    page = make_report(model, rows.drop("state"), rows["state"]).html
    assert "of one class" in page and "fixed guess" not in page


def test_evaluate_counts_an_unknown_class_as_wrong_and_skips_a_blank(model):
    table = NEW.with_columns(NEW["state"].scatter([0, 1], ["leak", None]))
    figures = run("evaluate", "pump.json", "-", "--json", stdin=table.write_csv()).json
    assert figures["score"] == (model.predict(NEW[2:]) == NEW["state"][2:].to_numpy()).sum() / 149


def test_several_quantities_are_fitted_predicted_and_scored(model, monkeypatch):
    table, targets = pump(120, 2).drop("state"), ["load", "speed"]
    table.write_csv("load.csv")
    options = ("--target", "load,speed", "--algorithm", "kmeans", "--n-units", 4, "--json")
    assert run("fit", "load.csv", *options).json["target"] == targets
    out = predicted(table, model="load.json")[0][["prediction_load", "prediction_speed"]]
    for module in (scores, scoring):
        monkeypatch.setattr(module, "MOST_CELLS", 64)
    score = run("evaluate", "load.json", "load.csv", "--json").json["score"]
    assert score == pytest.approx(r2_score(table[targets], out.cast(pl.Float64)))


def test_predict_adds_an_interval_and_the_novelty_and_replaces_its_own_output(model):
    table = pump(120, 2).drop("state")
    table.write_csv("load.csv")
    assert run("fit", "load.csv", "--algorithm", "kmeans", "--n-units", 4).code == 0
    for _ in range(2):
        options = ("--interval", 0.8, "--novelty", "-o", "out.csv")
        assert run("predict", "load.json", "load.csv", "load.csv", *options).code == 0
    out, loaded = pl.read_csv("out.csv"), pellucid.load("load.json")
    assert out.columns == ["prediction", "lower", "upper", "novelty", "status"]
    assert_allclose(out["lower", "upper"][120:], loaded.predict_interval(table, 0.8))
    assert_allclose(out["novelty"][:120], loaded.novelty(table), atol=1e-6)
    assert "Only a quantity" in run("predict", "pump.json", "new.csv", "--interval", 0.9).err


def test_the_demo_writes_a_model_and_a_report(tmp_path):
    assert run("demo", "-o", tmp_path).code == 0
    assert pellucid.load(tmp_path / "breast_cancer.json").record.score.value > 0.94
    assert "malignant" in (tmp_path / "breast_cancer.html").read_text()
