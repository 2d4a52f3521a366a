import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_digits, make_circles, make_classification
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pellucid import PrototypeClassifier
from pellucid.network.coding import input_range


def xor(n_rows, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2))
    return X, X[:, 0] * X[:, 1] > 0


def circles(n_rows, seed=0):
    return make_circles(n_rows, noise=0.05, factor=0.5, random_state=seed)


def spirals(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    turn, arm = rng.uniform(1, 4 * np.pi, n_rows), rng.integers(0, 2, n_rows)
    angle = turn + np.pi * arm
    return turn[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), arm


@pytest.mark.parametrize("algorithm", ["classic", "refined"])
@pytest.mark.parametrize("shape", [xor, circles, spirals])
def test_solves_the_textbook_shapes(algorithm, shape):
    X, y = shape(600)
    fitted = PrototypeClassifier(algorithm=algorithm).fit(X, y)
    assert fitted.score(X, y) >= (1 if algorithm == "classic" else 0.98)
    assert fitted.score(*shape(1000, seed=1)) > 0.95


def test_classic_gives_three_clusters_on_the_papers_points():
    table = pd.read_csv(Path(__file__).parents[1] / "examples" / "three_classes.csv")
    y = table.pop("class")
    fitted = PrototypeClassifier(algorithm="classic").fit(table, y)
    assert fitted.model_.network.widths == (2, 3, 3)
    assert fitted.score(table, y) == 1
    assert fitted.model_.record.score.basis == "in-sample"


@pytest.mark.parametrize("seed", range(8))
def test_classic_errs_only_on_identical_rows_with_different_labels(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 5, (300, 1 + seed % 3)), rng.integers(0, 2 + seed, 300)
    votes = pd.crosstab([*X.T], y)
    fitted = PrototypeClassifier(algorithm="classic").fit(X, y)
    assert (fitted.predict(X) == y).sum() == votes.max(axis=1).sum()


def test_max_error_stops_growth_early():
    X, y = make_classification(500, 5, flip_y=0.2, random_state=0)
    exact, loose = (
        PrototypeClassifier(algorithm="classic", max_error=e).fit(X, y) for e in (0, 0.2)
    )
    assert exact.score(X, y) == 1
    assert 0.8 <= loose.score(X, y) < 1
    assert loose.model_.size_bytes < exact.model_.size_bytes


@pytest.fixture(scope="module")
def digits():
    return train_test_split(*load_digits(return_X_y=True), random_state=0)


def test_digits_are_read_by_a_small_network(digits):
    X, test_X, y, test_y = digits
    fitted = PrototypeClassifier().fit(X, y)
    assert fitted.score(test_X, test_y) > 0.965
    assert fitted.model_.size_bytes < 10_000
    assert sum(trial.chosen for trial in fitted.model_.record.trials) == 1


@pytest.mark.parametrize("max_bytes", [300, 1500])
def test_max_bytes_holds(digits, max_bytes):
    X, test_X, y, test_y = digits
    fitted = PrototypeClassifier(max_bytes=max_bytes).fit(X, y)
    assert fitted.model_.size_bytes <= max_bytes
    assert fitted.score(test_X, test_y) > (0.75 if max_bytes == 300 else 0.93)


def test_a_tight_budget_still_holds_a_projection():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 30
    X = (rng.normal(size=(30, 5))[y] + rng.normal(0, 0.2, (3000, 5))) @ rng.normal(size=(5, 5))
    fitted = PrototypeClassifier(max_bytes=380).fit(X[:2000], y[:2000])
    assert fitted.model_.unused_features == []
    assert fitted.score(X[2000:], y[2000:]) > 0.95


def test_a_hopeless_budget_names_one_that_works():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.raises(ValueError, match=r"the least that would do is \d+ bytes") as error:
        PrototypeClassifier(max_bytes=3).fit(X, y)
    least = int(str(error.value).split()[-2])
    assert PrototypeClassifier(max_bytes=least).fit(X, y).model_.size_bytes <= least


def test_max_features_finds_the_columns_that_matter():
    X, y = xor(1500)
    X = np.insert(np.random.default_rng(1).normal(size=(1500, 4)), [1, 3], X, axis=1)
    assert PrototypeClassifier(max_features=2).fit(X, y).model_.network.used_columns == [1, 4]


def test_max_seconds_gives_the_best_model_so_far(digits, monkeypatch):
    X, test_X, y, test_y = digits
    lines = []
    monkeypatch.setattr(time, "monotonic", lambda: 1000.0 * len(lines))  # each report takes ages
    hurried = PrototypeClassifier(max_seconds=5, verbose=lines.append).fit(X, y)
    assert {trial.units for trial in hurried.model_.record.trials} == {10}
    assert hurried.score(test_X, test_y) > 0.9


def test_only_the_seed_changes_the_model():
    X, y = make_classification(3000, 8, n_informative=5, random_state=0)
    one, two, other = (
        PrototypeClassifier(n_jobs=n, random_state=seed).fit(X, y).model_.hash
        for n, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert one == two != other


def test_centres_stay_inside_the_training_range_and_off_the_rows():
    X, y = load_breast_cancer(return_X_y=True)
    for columns in (slice(0, 2), slice(20, 30)):
        model = PrototypeClassifier(max_features=2).fit(X[:, columns], y).model_
        *before, distance, _ = model.network.layers
        places = model.network.upto(len(before)).outputs(model.values(X[:, columns]))
        low, high = places.min(0), places.max(0)
        if not before:
            ends = np.transpose([*map(input_range, model.network.inputs)])
            assert_allclose([low, high], ends, atol=0.05 * (high - low).max())  # ends are rounded
            low, high = ends
        slack = 0.02 * (high - low)
        inside = (distance.centres >= low - slack) & (distance.centres <= high + slack)
        assert (inside | (distance.strengths == 0)).all()


def test_weights_move_the_decision():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.1).astype(int)
    X = rng.normal(size=(2000, 2)) + y[:, None]
    plain = PrototypeClassifier().fit(X, y).predict(X)
    balanced = PrototypeClassifier(class_weight="balanced").fit(X, y).predict(X)
    weighted = PrototypeClassifier().fit(X, y, sample_weight=1 + 8 * y).predict(X)
    assert plain[y == 1].mean() < 0.4 and balanced[y == 1].mean() > 0.65
    assert (balanced == weighted).mean() > 0.93


def test_rows_of_no_weight_play_no_part():
    X, y = xor(300)
    spoilt = np.vstack([X, X[:50] * 3]), np.append(y, ~y[:50])
    ignored = PrototypeClassifier().fit(*spoilt, sample_weight=np.arange(350) < 300)
    assert ignored.model_.hash == PrototypeClassifier().fit(X, y).model_.hash


def test_groups_validate_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 10)
    X = rng.normal(size=(60, 4))[groups] + 0.01 * rng.normal(size=(600, 4))
    y = rng.integers(0, 2, 60)[groups]
    scores = [
        PrototypeClassifier(cv=cv).fit(X, y, groups=by).model_.record.score.value
        for cv, by in ((None, None), (None, groups), (KFold(3), None))
    ]
    assert scores[0] > 0.95 and max(scores[1:]) < 0.75


def test_works_in_a_pipeline_and_a_search():
    X, y = circles(200)
    pipeline = make_pipeline(StandardScaler(), PrototypeClassifier())
    grid = {"prototypeclassifier__max_features": [1, 2]}
    assert [*GridSearchCV(pipeline, grid, cv=2).fit(X, y).best_params_.values()] == [2]


def test_pandas_polars_and_lists_give_one_model():
    rng = np.random.default_rng(0)
    columns = {
        "size": [None if i % 9 == 0 else float(x) for i, x in enumerate(rng.normal(size=300))],
        "colour": rng.choice(np.array(["red", "007", None], object), 300).tolist(),
        "worn": (rng.random(300) < 0.5).tolist(),
    }
    y = [(c == "007") != w for c, w in zip(columns["colour"], columns["worn"], strict=True)]
    nullable = pd.DataFrame(columns).convert_dtypes().astype({"colour": "category"})
    rows = list(zip(*columns.values(), strict=True))
    tables = pd.DataFrame(columns), nullable, pl.DataFrame(columns), rows
    models = [PrototypeClassifier().fit(table, y).model_ for table in tables]
    for model, table in zip(models, tables, strict=True):
        assert [column.kind for column in model.columns] == ["number", "category", "boolean"]
        assert_array_equal(model.predict(table), y)
        assert_array_equal(model.scores(table), models[0].scores(tables[0]))


@pytest.mark.parametrize("seed", range(3))
def test_four_rows_of_xor(seed):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert PrototypeClassifier(random_state=seed).fit(X, y).predict(X).tolist() == y


def test_xor_among_idle_columns_on_many_rows():
    X = np.random.default_rng(0).uniform(-1, 1, (12_000, 14))
    y = X[:, 0] * X[:, 1] > 0
    assert PrototypeClassifier().fit(X[:10_000], y[:10_000]).score(X[10_000:], y[10_000:]) > 0.98


def test_a_few_telling_columns_among_a_thousand():
    X = np.random.default_rng(0).normal(size=(1000, 1000))
    y = X[:, 3] + X[:, 500] > X[:, 777]
    fitted = PrototypeClassifier().fit(X[:500], y[:500])
    assert fitted.score(X[500:], y[500:]) > 0.9


def test_two_hundred_classes():
    rng = np.random.default_rng(0)
    y = np.arange(2400) % 200
    X = rng.normal(size=(200, 12))[y] + rng.normal(0, 0.25, (2400, 12))
    assert PrototypeClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95


def test_a_class_of_ten_rows_is_known_by_its_mark_wherever_else_it_lies():
    X, y = spirals(12_000)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=len(X))])
    X[:10, 2], y[:10] = 9, 2
    fitted = PrototypeClassifier().fit(X[:10_000], y[:10_000])
    assert fitted.score(X[10_000:], y[10_000:]) > 0.99
    assert np.mean(fitted.predict(np.column_stack([X[10_000:, :2], np.full(2000, 9)])) == 2) > 0.95


def test_a_threshold_is_placed_between_the_first_knots():
    X = np.random.default_rng(0).lognormal(size=(8000, 4))
    y = (X[:, 0] > 2.2) & (X[:, 1] < 1.3)
    assert PrototypeClassifier().fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.995


def wandering_run(seed):
    """Two classes a little apart in one column, each with slow columns that wander on their own."""
    rng, y = np.random.default_rng(seed), np.repeat([0, 1], 1500)
    slow = lfilter([0.14], [1, -0.99], rng.normal(size=(3000, 6)), axis=0)
    return np.column_stack([rng.normal(size=3000) + 2.5 * y, slow]), y


def test_a_series_in_its_order_carries_over_to_another_run():
    runs, later = [wandering_run(seed) for seed in range(3)], wandering_run(9)
    ordered, shuffled = (
        np.mean([PrototypeClassifier().fit(X[rows], y[rows]).score(*later) for X, y in runs])
        for rows in (slice(None), np.random.default_rng(0).permutation(3000))
    )
    assert ordered > shuffled + 0.05


def machines(seed):
    """Eight machines of one class each, which differ far more in temperature than in vibration."""
    rng = np.random.default_rng(seed)
    machine = rng.permutation(1600) % 8
    X = rng.normal(size=(1600, 3)) * [1, 0.1, 0.1]
    X[:, 0] += 2.5 * (machine % 2)
    X[:, 1:] += rng.normal(size=(8, 2))[machine]
    return X, machine % 2, machine


def test_columns_that_differ_from_group_to_group_are_distrusted():
    X, y, machine = machines(0)
    others = [machines(seed)[:2] for seed in range(1, 6)]
    grouped, plain = (
        np.mean([fitted.score(*rows) for rows in others])
        for fitted in (PrototypeClassifier().fit(X, y, groups=by) for by in (machine, None))
    )
    assert grouped > 0.7 and plain < 0.55


def test_a_curve_that_is_listed_in_order_is_still_followed():
    X, y = spirals(600)
    order = np.argsort((X**2).sum(1))
    assert PrototypeClassifier().fit(X[order], y[order]).score(*spirals(1000, seed=1)) > 0.95
