"""Recordings as people have them, through the commands and in Python."""

import io
import logging

import numpy as np
import pandas as pd
import polars as pl
import pytest
import soundfile
from commands import run
from recordings import hum
from sklearn.model_selection import cross_val_score

import pellucid
from pellucid.learn.signals.splits import LATER_STRETCH, recording_splits, with_recordings
from pellucid.network.signals.windows import as_windows

CYCLES = {"healthy": 0.05, "worn": 0.15}


def log(state, seed=0, n=640, step=10):
    x, y = hum(np.random.default_rng(seed), n, CYCLES[state])
    return pl.DataFrame({"timestamp": np.arange(n) * step, "x": x, "y": y})


def write(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.write_csv(path)
    return path


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with a sub-folder for each class, its model, and what `fit` printed."""
    home = tmp_path_factory.mktemp("recordings")
    for k, state in enumerate(CYCLES):
        for i in range(3):
            write(log(state, 10 * k + i), home / "fan" / state / f"{i}.csv")
    result = run("fit", home / "fan", "--window", 64, "-o", home / "fan.json", "--jobs", 1)
    assert result.code == 0, result.err
    return home / "fan", home / "fan.json", result


def predicted(model, *data):
    result = run("predict", model, *data)
    assert result.code == 0, result.err
    return pl.read_csv(io.StringIO(result.out)), result.err


def test_fit_holds_out_whole_recordings_and_keeps_only_features_that_are_read(fitted):
    _, path, result = fitted
    model = pellucid.load(path)
    assert "6 recordings of 'x', 'y' at 100 Hz" in result.out
    assert "milliseconds" in result.err
    assert "whole recordings" in model.record.score.split
    assert model.record.score.value > 0.95
    assert model.features == model.signals.names
    assert not model.unused_features


def test_predict_gives_a_line_a_window_and_none_spans_a_break(fitted, tmp_path):
    late = log("worn", 7, 100).with_columns(pl.col("timestamp") + 5000)
    stub = log("worn", 8, 20).with_columns(pl.col("timestamp") + 9000)
    frame = pl.concat([log("healthy", 6, 100), late, stub]).select("y", "timestamp", "x")
    lines, notices = predicted(fitted[1], write(frame, tmp_path / "new.csv"))
    assert lines.select("start", "end", "prediction").rows() == [
        (0, 630, "healthy"),
        (320, 950, "healthy"),
        (5000, 5630, "worn"),
        (5320, 5950, "worn"),
    ]
    assert "2 breaks" in notices
    assert "20 samples in all" in notices


def test_batches_give_the_same_windows_as_the_whole_file(fitted, tmp_path, monkeypatch):
    path = write(log("worn", 5, 3000), tmp_path / "long.csv")
    whole = predicted(fitted[1], path)[0]
    monkeypatch.setattr("pellucid.tables.source.BLOCK", 700)
    monkeypatch.setattr("pellucid.network.signals.batches.BATCH_CELLS", 600)
    assert len(whole) == 92
    assert predicted(fitted[1], path)[0].equals(whole)


def test_other_commands_take_recordings(fitted, tmp_path):
    folder, model, _ = fitted
    one = write(log("worn", 9), tmp_path / "worn_9.csv")
    assert run("evaluate", model, one, "--json").json["score"] == 1
    assert pellucid.load(model).features[0] in run("explain", model, one).out
    for command in (
        ("rules", model),
        ("report", model, folder, "-o", tmp_path / "fan.html"),
        ("export", model, "--to", "c-int", "--data", folder, "-o", tmp_path / "c"),
    ):
        result = run(*command)
        assert result.code == 0, result.err
    assert "From 16-bit counts, it gives the same class" in result.out


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (log("worn", step=5), "come at 200 Hz, but the model was trained at 100 Hz"),
        (log("worn").drop("y"), "no channel 'y'"),
    ],
)
def test_a_file_unlike_training_is_named(fitted, tmp_path, frame, said):
    path = write(frame, tmp_path / "worn_odd.csv")
    for result in (
        run("predict", fitted[1], path),
        run("fit", fitted[0], path, "--window", 64, "-o", tmp_path / "m.json"),
    ):
        assert result.code
        assert "worn_odd.csv" in result.err
    assert said in " ".join(run("predict", fitted[1], path).err.split())


@pytest.mark.parametrize(
    "stamps",
    [
        np.arange(640) / 100,
        np.arange(640) * 10 + np.random.default_rng(0).integers(-3, 4, 640),
        np.arange(640) // 8 * 80,
        (np.datetime64("2026-03-01T23:59:58") + np.arange(640) * np.timedelta64(10, "ms")).astype(
            str
        ),
    ],
    ids=["seconds", "jitter", "bursts", "dates"],
)
def test_timestamps_in_any_form_give_the_same_answers(fitted, tmp_path, stamps):
    clean = predicted(fitted[1], write(log("worn"), tmp_path / "clean.csv"))[0]
    other = write(log("worn").with_columns(timestamp=stamps), tmp_path / "other.csv")
    assert predicted(fitted[1], other)[0]["probability"].equals(clean["probability"])


def test_raw_samples_without_a_window_get_a_pointer(fitted, tmp_path):
    assert "--window" in run("fit", fitted[0], "-o", tmp_path / "m.json").err
    frame = pl.concat([log(state, n=300).with_columns(state=pl.lit(state)) for state in CYCLES])
    path = write(frame, tmp_path / "log.csv")
    assert "--window auto" in run("fit", path, "-o", tmp_path / "m.json", "--max-seconds", 1).err


def test_one_recording_a_class_is_scored_on_a_later_stretch(tmp_path):
    paths = [write(log(state, n=2000), tmp_path / f"{state}.csv") for state in CYCLES]
    said = run("fit", *paths, "--window", "auto", "-o", tmp_path / "m.json", "--json").json
    assert said["split"] == LATER_STRETCH
    assert "only one recording" in " ".join(said["notes"])


def test_sound_files_are_episodes_named_for_their_class(tmp_path):
    for i, state in enumerate([*CYCLES] * 2):
        sound = hum(np.random.default_rng(i), 300 + i, CYCLES[state]).T.astype(np.int16)
        soundfile.write(tmp_path / f"{state}{i}.wav", sound, 8000)
    X, y = pellucid.read_recordings(tmp_path, "whole")
    assert (y.to_list(), X.rate) == (["healthy", "healthy", "worn", "worn"], 8000)
    np.testing.assert_array_equal(X[3], sound.T)
    soundfile.write(tmp_path / "worn9.wav", sound, 16000)
    with pytest.raises(ValueError, match=r"worn9.wav: The samples come at 16000 Hz"):
        pellucid.read_recordings(tmp_path, "whole")


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_cut_windows_keeps_to_recordings_and_takes_the_commonest_label(kind, caplog):
    x = np.arange(40.0) ** 2
    x[3], x[25:31] = np.nan, np.nan
    columns = {
        "x": x,
        "flat": np.ones(40),
        "run": [1] * 14 + [2] * 26,
        "state": ["a"] * 9 + ["b"] * 31,
    }
    with caplog.at_level(logging.WARNING, "pellucid"):
        X, y = pellucid.cut_windows(kind(columns), 8, 3, target="state", recording="run", rate=50)
    assert [int(window[0, 0] ** 0.5) for window in X[[0, 2, 3, 4, 5]]] == [0, 6, 14, 17, 31]
    assert y.to_list() == ["a", "a", "b", "b", "b", "b"]
    assert (X.channels, X.rate, np.asarray(X).shape) == (("x", "flat"), 50, (6, 2, 8))
    for notice in ("Filled gaps in 1 sample", "Left out 6 samples", "'flat' is constant"):
        assert notice in caplog.text


def test_no_training_window_shares_a_sample_with_a_held_one():
    labels = np.repeat([0, 1], 1000)
    X, y = pellucid.cut_windows(np.arange(2000.0), 50, 10, target=labels)
    for windows in (X, with_recordings(as_windows(np.asarray(X)))):
        ((train, held),), _ = recording_splits(windows, y.to_numpy(), np.random.default_rng(0))
        assert not np.isin(np.asarray(X[train]), np.asarray(X[held])).any()
        assert set(y[held]) == {0, 1}


@pytest.fixture(scope="module")
def tones():
    rng = np.random.default_rng(0)
    cycles = rng.uniform(0.05, 0.2, 160)
    return np.array([hum(rng, 64, c) for c in cycles]), cycles


@pytest.mark.parametrize(
    "name", ["RBFClassifier", "PerceptronClassifier", "ScorecardClassifier", "RBFRegressor"]
)
def test_estimators_take_windows_within_their_budgets(name, tones):
    X, y = tones[0], tones[1] if "Regressor" in name else tones[1] > 0.125
    estimator = getattr(pellucid, name)(max_features=3, max_bytes=500, n_jobs=1).fit(
        X[:110], y[:110]
    )
    assert estimator.score(X[110:], y[110:]) > 0.88
    assert len(estimator.model_.signals.features) <= 3
    assert estimator.model_.signals.size_bytes < estimator.model_.size_bytes <= 500


def test_features_chosen_inside_each_fold_find_nothing_in_noise(tones):
    labels = np.random.default_rng(1).permutation(160) % 2
    estimator = pellucid.PrototypeClassifier(false_alarm_rate=None, n_jobs=1)
    assert cross_val_score(estimator, as_windows(tones[0]), labels, cv=2).mean() < 0.62


def test_healthy_windows_alone_reveal_a_new_knock():
    rng = np.random.default_rng(0)
    healthy = np.array([hum(rng, 128) for _ in range(300)])
    knocking = np.array([hum(rng, 128, knocks=500) for _ in range(50)])
    detector = pellucid.NoveltyDetector(n_jobs=1).fit(healthy[:200])
    assert (detector.predict(healthy[200:]) == -1).mean() < 0.06
    assert (detector.predict(knocking) == -1).mean() > 0.9
