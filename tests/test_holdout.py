"""The reported score comes from rows that training could not have learnt by heart."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import run
from distributed import LocalCluster
from machines import readings
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

from pellucid import PrototypeClassifier, load
from pellucid.evaluate import streamed
from pellucid.evaluate.examples import read_examples
from pellucid.evaluate.held_out import held_out_score
from pellucid.evaluate.plan import plan_holdout
from pellucid.tables import source, spool


def planned(X, y, groups=None, ordered=None):
    task = "regression" if y.dtype.kind == "f" else "classification"
    return plan_holdout(read_examples(X, y, task, groups), ordered, 0)


def by_heart(X, y, groups=None, ordered=None):
    return held_out_score(KNeighborsClassifier(1), X, y, groups, ordered=ordered)


def runs(count, length, noise=0.1):
    """Each run has an offset and a class that have nothing to do with each other."""
    rng, run = np.random.default_rng(0), np.repeat(np.arange(count), length)
    X = rng.normal(size=(count, 6))[run] + rng.normal(0, noise, (len(run), 6))
    return X, rng.integers(2, size=count)[run], run


@pytest.mark.parametrize("options", [[], ["--min-recall", "strain=0.95"]])
def test_python_and_the_command_give_one_score_and_one_model(tmp_path, options):
    X, y = readings(200, noise=5.0)
    X = X.round(2)
    X.assign(state=y).to_csv(tmp_path / "a.csv", index=False)
    figures = run("fit", tmp_path / "a.csv", *options, "-o", tmp_path / "m", "--json").json
    estimator = PrototypeClassifier(min_recall={"strain": 0.95} if options else None)
    result = held_out_score(estimator, X, y, refit=True)
    assert (result.score, list(result.interval)) == (figures["score"], figures["interval"])
    assert (result.details.auc, result.split) == (figures["auc"], figures["split"])
    assert np.array_equal(result.estimator.predict_proba(X), load(tmp_path / "m").predict_proba(X))
    assert result.estimator.model_.record.score == result.details
    assert result.estimator.get_params() == estimator.get_params()
    assert not hasattr(estimator, "model_")


@pytest.mark.parametrize("form", [np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_any_table_gives_the_same_score(form):
    X, y = load_wine(return_X_y=True)
    assert by_heart(form(X), y.tolist()).score == by_heart(X, y).score


def test_a_column_of_a_pyarrow_table_can_be_the_group():
    X, y, run = runs(20, 5)
    table = pa.table({"x": X[:, 0], "rig": run})
    result = held_out_score(PrototypeClassifier(n_jobs=1), table, y, "rig", refit=True)
    assert (result.estimator.model_.features, result.details.units) == (["x"], 20)


@pytest.mark.parametrize(("count", "length"), [(200, 4), (30, 300)])
def test_alike_neighbours_are_held_out_together(count, length):
    X, y, _ = runs(count, length)
    assert by_heart(X, y, ordered=False).score > 0.95
    assert by_heart(X, y).score < 0.7


def test_recordings_laid_class_by_class_are_held_out_whole():
    X, _, run = runs(9, 150, noise=0.3)
    y = run // 3
    for train, held in planned(X, y).splits:
        shared = np.minimum(*(np.bincount(run[rows], minlength=9) for rows in (train, held)))
        assert shared.max() <= 1
    assert by_heart(X, y).interval[0] < 1 / 3
    ((_, held),) = planned(X, y, ordered=True).splits
    assert set(y[held]) == {0, 1, 2} and set(run[held]) == {2, 5, 8}


def test_a_fast_vibration_is_a_series_though_its_neighbours_are_far_apart():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 600)
    phases = 2.1 * np.arange(1200)[:, None] + [0, 1]
    X = (1 + y[:, None]) * np.sin(phases) + rng.normal(size=(1200, 2))
    assert "blocks" in planned(X, y).name
    assert "random" in planned(X[np.lexsort((rng.random(1200), y))], y).name


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_merely_sorted_rows_are_split_at_random(load):
    X, y = load(return_X_y=True)
    for order in (np.argsort(y, kind="stable"), np.lexsort((X[:, 0], y)), np.argsort(X[:, 2])):
        assert "random" in planned(X[order], y[order]).name


def test_a_sort_key_is_told_from_a_clock():
    """Each mix is tested at four ages, so sorting by an ingredient makes neighbours alike."""
    rng = np.random.default_rng(0)
    mixes = np.repeat(rng.random((150, 4)), 4, axis=0)
    X = np.c_[mixes, mixes[:, 0] + rng.normal(0, 0.02, 600), np.tile([3, 7, 28, 90], 150)]
    y = 5 * X[:, 0] + X[:, 1]
    for order in (np.argsort(X[:, 0]), np.argsort(-X[:, 1]), np.lexsort(X.T[::-1]), np.argsort(y)):
        assert "random" in planned(X[order], y[order]).name
    walk = np.c_[np.arange(600) / 10, rng.normal(size=(600, 3)).cumsum(0)]
    assert "blocks" in planned(walk, walk[:, 1] + rng.normal(size=600)).name


def test_duplicates_never_straddle_the_split():
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.arange(900) % 300)
    plan = planned(rng.normal(size=(300, 3))[rows], rng.integers(2, size=300)[rows])
    assert len(plan.splits) == 5
    assert not any(np.isin(rows[held], rows[train]).any() for train, held in plan.splits)


def test_groups_stay_whole_and_widen_the_interval():
    order = np.random.default_rng(0).permutation(800)
    X, y, run = (part[order] for part in runs(20, 40))
    assert not any(np.isin(run[b], run[a]).any() for a, b in planned(X, y, run).splits)
    low, high = by_heart(X, y, run).interval
    assert high - low > 0.3  # 800 separate rows would give 0.1


def test_ordered_rows_are_scored_on_the_last():
    ((train, held),) = planned(*runs(50, 4)[:2], ordered=True).splits
    assert (train.tolist(), held.tolist()) == (list(range(160)), list(range(160, 200)))


def test_a_column_that_names_patients_is_the_group_unless_it_is_kept(tmp_path):
    order = np.random.default_rng(0).permutation(240)
    X, y, patient = (part[order] for part in runs(40, 6))
    table = pd.DataFrame({"patient_id": patient, "a": X[:, 0].round(3), "b": X[:, 1].round(3)})
    assert by_heart(table, y).score < 0.65 and by_heart(table, y, groups=False).score == 1
    table.assign(y=y).to_csv(tmp_path / "a.csv", index=False)
    said = run("fit", tmp_path / "a.csv", "-o", tmp_path / "m").out
    assert "'patient_id', whose values are held out whole" in said
    score = load(tmp_path / "m").record.score
    assert score.value == held_out_score(PrototypeClassifier(), table, y).score


def test_a_score_that_rests_on_a_name_is_also_given_on_unseen_names():
    X, y, run = runs(40, 6, noise=100)
    order = np.random.default_rng(0).permutation(240)
    result = by_heart(pd.DataFrame({"code": run, "x": X[:, 0] / 1e4}).iloc[order], y[order])
    unseen = result.side_scores[-1]
    assert result.score == 1 and (unseen.kind, unseen.columns) == ("unseen", ("code",))
    assert unseen.value < 0.65 and "never saw" in result.notes[-1]


def test_a_column_that_gives_the_score_is_named_once_with_the_score_without_it():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    y = x + noise
    table = pl.DataFrame({"x": x, "copy": 3 - 2 * y})
    result = held_out_score(LinearRegression(), table, y)
    (without,), (note,) = result.side_scores, result.notes
    assert without.columns == ("copy",) and "'copy'" in note
    assert without.value == held_out_score(LinearRegression(), table[["x"]], y).score
    assert not held_out_score(LinearRegression(), np.c_[x, noise], y).notes


def test_a_column_that_gives_the_class_away_is_found():
    x, y, noise = np.random.default_rng(0).normal(size=(3, 500))
    table = pl.DataFrame({"x": x, "near": y + noise / 2, "copy": 3 - 2 * y, "same": 1.0})
    result = held_out_score(PrototypeClassifier(n_jobs=1), table, (y > 0).astype(int))
    assert [side.columns for side in result.side_scores] == [("copy",)]


def test_a_model_that_learnt_nothing_says_so():
    rng = np.random.default_rng(0)
    (note,) = by_heart(rng.normal(size=(300, 3)), rng.random(300) < 0.1).notes
    assert "learnt nothing" in note


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A file that counts as too large to hold, with a class of three rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "BLOCK", 20_000)
    monkeypatch.setattr(spool, "MOST_ROWS", 2000)
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = np.where(X[:, 0] > X[:, 1], "a", "b")
    X[-3:], y[-3:] = X[-3:] + 20, "c"
    table = pl.DataFrame({"unit": np.arange(3000) % 30, "u": X[:, 0], "v": X[:, 1], "y": y})
    table.write_csv("large.csv")
    return table


@pytest.mark.parametrize("option", ["--shuffled", "--ordered", "--group=unit"])
def test_a_large_file_trains_once_without_the_scored_rows(large, option, monkeypatch):
    kept, rows = [], streamed.Piece.rows

    def watched(piece, held):
        kept.append((held, (batch := rows(piece, held))[0]["u"]))
        return batch

    monkeypatch.setattr(streamed.Piece, "rows", watched)
    figures = run("fit", "large.csv", option, "--max-bytes", 200, "--json").json
    trained, scored = ({x for h, u in kept if h == side for x in u} for side in (False, True))
    assert not trained & scored
    assert len(trained) + figures["scored_rows"] == figures["rows"] == 3000
    assert figures["score"] > 0.97
    assert set(large["u"][-3:]) <= trained


def test_a_large_recording_of_a_quantity_is_scored_on_blocks(large):
    drift = large.select(pl.col("u", "v").cum_sum() / 10).with_columns(y=pl.col("u") - pl.col("v"))
    drift.write_csv("drift.csv")
    figures = run("fit", "drift.csv", "--algorithm", "kmeans", "--n-units", 8, "--json").json
    assert (figures["scored_rows"], "blocks" in figures["split"]) == (300, True)
    assert figures["score"] > 0.9


def test_a_cluster_gives_the_local_model(large):
    large[:300].write_csv("small.csv")
    jobs = [("fit", name, "--max-bytes", 200, "--json") for name in ("large.csv", "small.csv")]
    local = [run(*job).json for job in jobs]
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for job, own in zip(jobs, local, strict=True):
            before = cluster.scheduler.n_tasks
            spread = run(*job, "--scheduler", cluster.scheduler_address).json
            assert cluster.scheduler.n_tasks > before
            assert (spread["model"], spread["score"]) == (own["model"], own["score"])
