"""The reported score comes from rows that training could not have learnt by heart."""

import numpy as np
import polars as pl
import pytest
from commands import run
from distributed import LocalCluster
from sklearn.datasets import load_iris, load_wine
from sklearn.neighbors import KNeighborsClassifier

from pellucid.cli.options import Holdout, Reading, Roles
from pellucid.evaluate import streamed
from pellucid.evaluate.holdout import held_out_score, plan_holdout
from pellucid.tables import source, spool
from pellucid.tables.patterns import leaks
from pellucid.tables.training import read_training


@pytest.fixture
def planned(tmp_path):
    def planned(X, y, holdout=None, **roles):
        pl.DataFrame(X).with_columns(y=pl.Series(y)).write_csv(tmp_path / "table.csv")
        training = read_training(tmp_path / "table.csv", Reading(), Roles(**roles))
        return training, plan_holdout(training, holdout or Holdout(), 0)

    return planned


def by_heart(training, plan):
    return held_out_score(KNeighborsClassifier(1), training, plan).score


def runs(count, length):
    """Each run has an offset and a class that have nothing to do with each other."""
    rng, run = np.random.default_rng(0), np.repeat(np.arange(count), length)
    X = rng.normal(size=(count, 6))[run] + rng.normal(0, 0.1, (len(run), 6))
    return X, rng.integers(2, size=count)[run], run


@pytest.mark.parametrize(("count", "length"), [(200, 4), (30, 300)])
def test_alike_neighbours_are_held_out_together(planned, count, length):
    X, y, _ = runs(count, length)
    assert by_heart(*planned(X, y, Holdout(ordered=False))).value > 0.95
    assert by_heart(*planned(X, y)).value < 0.7


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_merely_sorted_rows_are_split_at_random(planned, load):
    X, y = load(return_X_y=True)
    for order in (np.argsort(y, kind="stable"), np.lexsort((X[:, 0], y)), np.argsort(X[:, 2])):
        assert "random" in planned(X[order], y[order])[1].name


def test_duplicates_never_straddle_the_split(planned):
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.arange(900) % 300)
    X, y = rng.normal(size=(300, 3))[rows], rng.integers(2, size=300)[rows]
    _, plan = planned(X, y)
    assert len(plan.splits) == 5
    assert not any(np.isin(rows[held], rows[train]).any() for train, held in plan.splits)


def test_groups_stay_whole_and_widen_the_interval(planned):
    X, y, run = runs(20, 40)
    order = np.random.default_rng(0).permutation(len(y))
    training, plan = planned(np.c_[run, X][order], y[order], group="1")
    assert training.X.width == 6
    assert not any(np.isin(run[order][b], run[order][a]).any() for a, b in plan.splits)
    low, high = by_heart(training, plan).interval
    assert high - low > 0.3  # 800 separate rows would give 0.07


def test_ordered_rows_are_scored_and_sized_on_the_last(planned, tmp_path):
    ((train, held),) = planned(*runs(50, 4)[:2], Holdout(ordered=True))[1].splits
    assert (train.tolist(), held.tolist()) == (list(range(160)), list(range(160, 200)))
    figures = run("fit", tmp_path / "table.csv", "--ordered", "-o", tmp_path / "m", "--json").json
    assert figures["scored_rows"] == 40


def test_a_column_that_gives_the_target_away_is_found():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 500))
    table = pl.DataFrame({"x": x, "near": y + x / 2, "copy": 3 - 2 * y, "same": 1.0})
    assert leaks(table, pl.Series(y), classifies=False) == ["copy"]
    assert leaks(table, pl.Series(y > 0).cast(int), classifies=True) == ["copy"]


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
