"""Stopping a fit with Ctrl-C, and going on from its checkpoint."""

import itertools
import signal

import pandas as pd
import pytest
from commands import run
from sklearn.datasets import make_moons

from pellucid import HardCoreClassifier, PerceptronClassifier, PerceptronRegressor, load
from pellucid.learn.engine import descent

X, y = make_moons(200, noise=0.2, random_state=0)
GIVEN = {"hidden_layer_sizes": (6,), "max_iter": 30}


def interrupter(after):
    calls = itertools.count(1)
    return lambda *_: next(calls) == after and signal.raise_signal(signal.SIGINT)


def interrupt(estimator, path, after, resume=False):
    with pytest.raises(KeyboardInterrupt):
        estimator.set_params(callback=interrupter(after)).fit(X, y, checkpoint=path, resume=resume)
    return estimator.set_params(callback=None)


@pytest.mark.parametrize(
    "estimator",
    [
        PerceptronClassifier(**GIVEN, contrast=True),
        PerceptronClassifier(**GIVEN, solver="sgd", batch_size=1),
        PerceptronRegressor(**GIVEN, solver="sgd", batch_size=200, early_stopping=False),
        PerceptronRegressor(n_jobs=2),
        HardCoreClassifier(**GIVEN, n_jobs=1),
    ],
    ids=repr,
)
def test_a_twice_resumed_fit_ends_as_an_unbroken_one(estimator, tmp_path):
    path, whole, rest = tmp_path / "checkpoint", [], []
    expected = estimator.set_params(callback=whole.append).fit(X, y).model_.hash
    history = repr(estimator.history_)
    interrupt(estimator, path, 7)
    interrupt(estimator, path, 5, resume=True)
    estimator.set_params(callback=rest.append).fit(X, y, checkpoint=path, resume=True)
    assert (estimator.model_.hash, repr(estimator.history_)) == (expected, history)
    assert len(rest) <= len(whole) - 12
    assert not path.exists()


def test_a_checkpoint_from_anything_else_is_refused_and_kept(tmp_path):
    net = interrupt(PerceptronClassifier(**GIVEN), path := tmp_path / "checkpoint", 3)
    saved, resumed = path.read_bytes(), {"checkpoint": path, "resume": True}
    for rows, labels, weights in [(X + 1, y, None), (X, 1 - y, None), (X, y, 1 + y)]:
        with pytest.raises(ValueError, match="other data"):
            net.fit(rows, labels, weights, **resumed)
    with pytest.raises(ValueError, match="random_state was 0, and is now 1"):
        PerceptronClassifier(**GIVEN, random_state=1).fit(X, y, **resumed)
    with pytest.raises(ValueError, match="other settings: method"):
        HardCoreClassifier(**GIVEN).fit(X, y, **resumed)
    assert path.read_bytes() == saved

    path.write_bytes(saved[:-1] + b"?")
    with pytest.raises(ValueError, match="damaged"):
        net.fit(X, y, **resumed)
    path.write_text("notes")
    with pytest.raises(ValueError, match="not a checkpoint"):
        net.fit(X, y, checkpoint=path)
    with pytest.raises(ValueError, match="no checkpoint"):
        net.fit(X, y, checkpoint=tmp_path / "absent", resume=True)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "side": y}).to_csv("moons.csv", index=False)
    return ["fit", "moons.csv", "--hidden", "6", "--epochs", 10, "--jobs", 1, "-o", "moons.json"]


@pytest.mark.parametrize("method", ["perceptron", "hard-core"])
def test_the_command_resumes_in_its_first_fit_and_in_its_last(method, command, monkeypatch):
    command, epochs = [*command, "--method", method], []
    monkeypatch.setattr(descent, "raise_if_cancelled", lambda: epochs.append(1))
    expected, count = run(*command, "--json").json, len(epochs)
    unbroken = load("moons.json").hash
    for after in (3, count - 3):
        with monkeypatch.context() as patch:
            patch.setattr(descent, "raise_if_cancelled", interrupter(after))
            stopped = run(*command)
        assert stopped.code == 130 and "--resume" in stopped.err
        assert "--resume" in run(*command).err  # starting afresh would overwrite the checkpoint
        assert "other settings" in run(*command, "--resume", "--slope", 2).err
        epochs.clear()
        assert run(*command, "--resume", "--json").json["score"] == expected["score"]
        assert (load("moons.json").hash, len(epochs)) == (unbroken, count - after)
    assert "no checkpoint" in run(*command, "--resume").err


def test_the_command_shows_and_writes_the_history(command, monkeypatch):
    monkeypatch.setattr("pellucid.cli.console._QUIET_SECONDS", 0)
    result = run(*command, "--method", "perceptron", "--history", "history.csv")
    assert "epoch 10/10: mean error" in result.err and "Stopped by the epoch limit" in result.err
    history = pd.read_csv("history.csv", index_col="epoch")
    assert list(history) == ["mean_error", "max_error", "recognised", "validation_error"]
    assert history.index.tolist() == list(range(1, 11)) and history.notna().all(axis=None)
    assert "--hidden needs --method" in run(*command).err
