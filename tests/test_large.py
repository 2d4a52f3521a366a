import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from pellucid import PrototypeClassifier, RBFRegressor
from pellucid.learn import large
from pellucid.learn.search.subsample import Sampler, count_rows


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for name, rows in (("_SCOUT_ROWS", 1000), ("_EVEN_ROWS", 3000), ("_HARD_ROWS", 3000)):
        monkeypatch.setattr(large, name, rows)


def rings(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["site"] = rng.choice(["north", "south"], n_rows)
    y = np.where((np.hypot(X.a, X.b) < 1.2) == (X.site == "north"), "in", "out").astype(object)
    y[:: n_rows // 10], X.iloc[:: n_rows // 10, 2] = "rare", 9.0
    return X, pd.Series(y, name="zone", dtype="str")


def cut(X, y, size=5000):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(X), size)]


def test_a_streamed_fit_keeps_rare_classes_and_counts_all_rows():
    X, y = rings(60_000, 0)
    streamed = PrototypeClassifier().fit_batches(cut(pl.from_pandas(X), pl.from_pandas(y)))
    test_X, test_y = rings(10_000, 1)
    assert streamed.score(test_X, test_y) > 0.985
    new_rare = test_X[:500].assign(c=9.0)  # of a class with ten rows in 60,000
    assert np.mean(streamed.predict(new_rare) == "rare") >= 0.9
    record = streamed.model_.record
    assert (record.rows, record.class_rows) == (60_000, tuple(y.value_counts().sort_index()))
    assert abs(record.score.value - streamed.score(test_X, test_y)) < 0.02


def test_the_weighted_hard_sample_stands_for_the_whole_table():
    X, y = rings(60_000, 0)
    scout = PrototypeClassifier().fit(X[:300], y[:300]).model_
    sample = Sampler(count_rows(cut(X, y), True), 6000, 0, scout, lift=2.0).draw(cut(X, y))
    wrong = scout.predict(sample.X) != sample.y.to_numpy()
    truth = np.mean(scout.predict(X) != y.to_numpy())
    assert wrong.mean() > 2 * truth
    assert_allclose(np.average(wrong, weights=1 / sample.chances), truth, rtol=0.1)


def test_regression_streams_too():
    X = np.random.default_rng(0).uniform(-2, 2, (20_000, 2))
    y = np.sin(X[:, 0]) * X[:, 1]
    assert RBFRegressor(n_units=16).fit_batches(cut(X, y)).score(X, y) > 0.98


def test_a_small_source_gives_the_ordinary_model():
    X, y = rings(900, 0)
    whole, batched = (
        PrototypeClassifier().fit(X, y),
        PrototypeClassifier().fit_batches(cut(X, y, 200)),
    )
    assert batched.model_.hash == whole.model_.hash
    arrow = [(pa.table(a), pa.chunked_array([b.tolist()])) for a, b in cut(X, y, 200)]
    assert_array_equal(PrototypeClassifier().fit_batches(arrow).predict(X), whole.predict(X))
    with pytest.raises(TypeError, match="re-iterable"):
        whole.fit_batches(iter(cut(X, y)))


def test_dask_gives_the_local_model_despite_a_lost_worker(tmp_path):
    X, y = rings(30_000, 0)
    local = PrototypeClassifier().fit_batches(cut(X, y))
    marker = tmp_path / "lost"

    def read(start):
        if start == 10_000 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return X.assign(zone=y)[start : start + 5000]

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        parts = [dask.delayed(read)(start) for start in range(0, len(X), 5000)]
        frame = dd.from_delayed(parts, meta=X.assign(zone=y)[:0])
        spread = PrototypeClassifier().fit(frame.drop(columns="zone"), frame["zone"])
        assert marker.exists()
        assert_array_equal(spread.predict(frame).compute(), local.predict(X))
        assert_allclose(spread.predict_proba(frame).compute(), local.predict_proba(X))


@pytest.mark.parametrize("upstream", ["shuffle", "merge"])
def test_dask_keeps_rows_with_their_labels_and_answers_lazily(upstream):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=2000), "key": rng.integers(0, 500, 2000)})
    table["y"] = table.a > 0
    frame = dd.from_pandas(table, npartitions=8)
    if upstream == "shuffle":
        frame = frame.shuffle("key")
    else:
        keys = dd.from_pandas(pd.DataFrame({"key": range(500), "b": 1.0}), npartitions=4)
        frame = frame.merge(keys, on="key")
    runs = []
    frame = frame.map_partitions(
        lambda part: runs.append(1) or part.sample(frac=1, random_state=len(runs)), meta=frame
    )
    fitted = PrototypeClassifier().fit(frame[["a"]], frame["y"], groups=frame["key"])
    assert fitted.score(table[["a"]], table.y) > 0.98
    runs.clear()
    leads = fitted.decision_function(frame[["a"]])
    assert not runs
    assert_allclose(np.sort(leads.compute()), np.sort(fitted.decision_function(table[["a"]])))
