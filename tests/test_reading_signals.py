"""Rules, explanations and reports for windows of recordings, and for novelty detectors."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from commands import run
from machines import readings
from pages import Page
from recordings import hum

from pellucid import explain
from pellucid.estimators.novelty import NoveltyDetector
from pellucid.estimators.scorecard import ScorecardClassifier


def windows(count, seed):
    """A worn machine hums higher."""
    rng, y = np.random.default_rng(seed), np.array(["good", "worn"] * (count // 2))
    return np.array([hum(rng, 128, 0.1 if label == "good" else 0.13) for label in y]), y


@pytest.fixture(scope="module")
def scorecard():
    return ScorecardClassifier(max_lines=4, n_jobs=1).fit(*windows(160, 0))


@pytest.fixture(scope="module")
def detector():
    return NoveltyDetector(n_jobs=1).fit(readings(1500)[0])


def test_windows_are_read_by_their_named_features(scorecard):
    (X, y), model = windows(60, 1), scorecard.model_
    cards, why = explain.rules(scorecard, X, y), explain.reasons(scorecard, X)
    assert cards.accuracy == scorecard.score(X, y) > 0.9
    assert set(cards.to_dict()["fills"]) <= set(model.signals.names)
    assert (why.prediction == scorecard.predict(X)).all()
    page = Page(explain.make_report(scorecard, X, y))
    assert "a window of 128 samples of 2 channels" in page["window"]
    assert all(model.features[j] in page["signals"] for j in model.network.used_columns)
    images = [text for key, text in page.attributes if key == "alt"]
    assert any(x.startswith("Typical windows") for x in images)
    assert any(x.startswith("Mean spectra") for x in images)


def test_the_commands_read_a_folder_of_recordings(scorecard, tmp_path):
    model, folder = tmp_path / "fan.json", tmp_path / "logs"
    scorecard.model_.save(model)
    for label, cycles in (("good", 0.1), ("worn", 0.13)):
        (folder / label).mkdir(parents=True)
        samples = hum(np.random.default_rng(2), 128 * 10, cycles).T
        table = pd.DataFrame(samples, columns=scorecard.model_.signals.channel_names)
        table.to_csv(folder / label / "a.csv", index=False)
    assert run("rules", model, folder, "--json").json["accuracy"] > 0.9
    assert re.search(r"Window 2 \(.*a.*, \d+ to \d+\): good", run("explain", model, folder).out)
    assert run("report", model, folder).code == 0
    assert "signals" in Page((tmp_path / "fan.html").read_text("utf-8")).ids


def overheated():
    X = readings(400, seed=1)[0]
    X.loc[300:, "temperature"] += 60
    return X, np.where(X.index < 300, "normal", "alarm")


def test_the_column_that_changed_is_most_to_blame(detector, tmp_path):
    (X, _), model = overheated(), detector.model_
    found, alarms = explain.blame(detector, X), model.predict(X) == "alarm"
    np.testing.assert_allclose(found.novelty, model.novelty(X))
    assert {next(iter(found.most_to_blame(i))) for i in range(300, 400)} == {"temperature"}
    assert (found.cuts.max(1) <= found.novelty + 1e-3).all()
    watchlist = explain.rules(detector, X)
    assert watchlist.alarms == alarms.sum() and watchlist.columns[0].column == "temperature"

    files = tmp_path / "watch.json", tmp_path / "rows.csv"
    model.save(files[0])
    X.to_csv(files[1], index=False)
    entry = json.loads(run("explain", *files, "--row", 350, "--json").out)
    assert entry["novelty"] == pytest.approx(found.novelty[349]) and "probability" not in entry
    text = run("explain", *files, "--row", 350).out
    assert re.search(r"alarm, novelty [\d.]+\n  temperature .* healthy: 6\d", text)
    assert f"{alarms.sum()} raise one" in run("rules", *files).out
    assert f"{alarms.sum()} alarms on 400 rows" in run("report", *files).err


def test_a_detectors_report_claims_no_more_than_its_rows_show(detector):
    X, y = overheated()
    bare, labelled = (Page(explain.make_report(detector, X, labels)) for labels in (None, y))
    assert "No fault was scored" in bare["cautions"] and "AUC" not in bare.text
    assert labelled["score"] == "1.000" and "100 of 100" in labelled["verdict"]
    assert labelled.rows("blame")[1][0] == "temperature"
    assert not re.search("[Aa]ccuracy|probabilit", bare.text + labelled.text)


def test_a_detector_fitted_on_one_label_is_reported_against_the_others(tmp_path):
    X, y = overheated()
    data, model, page = (tmp_path / name for name in ("rows.csv", "watch.json", "watch.html"))
    X.assign(state=np.where(y == "normal", "fine", "hot")).to_csv(data, index=False)
    fit = run(
        "fit", data, "--method", "novelty", "--healthy", "fine", "-o", model, "--report", page
    )
    assert fit.code == 0, fit.err
    assert ["hot", "100", "100% 100"] in Page(page.read_text("utf-8")).rows("faults")
    assert run("report", model, data).code == 0  # on its own table, the fit's score stands
    assert "AUC on held-out rows" in Page(page.read_text("utf-8"))["verdict"]
    assert "measured during the fit" in Page(page.read_text("utf-8"))["basis"]
    later = readings(200, seed=5)[0]
    later.loc[150:, "temperature"] += 60
    later.assign(state=["fine"] * 150 + ["burnt"] * 50).to_csv(data, index=False)
    assert run("report", model, data).code == 0
    assert "50 of 50" in Page(page.read_text("utf-8"))["verdict"]
    assert not run("rules", model, data).err
