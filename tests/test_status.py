import numpy as np
import pytest
from machines import fitted, readings

from pellucid import PrototypeClassifier, RBFRegressor, explain
from pellucid.network.layers import Distance


def flagged(model, X):
    return (model.status(X) == "unfamiliar").mean()


@pytest.mark.parametrize(("rate", "n_rows"), [(0.002, 15_000), (0.01, 4000), (0.1, 1000)])
def test_ordinary_rows_raise_false_alarms_at_the_chosen_rate(rate, n_rows):
    model = PrototypeClassifier(false_alarm_rate=rate, n_jobs=1).fit(*readings(n_rows)).model_
    assert rate / 2 < flagged(model, readings(30_000, seed=1)[0]) < 2 * rate


def test_the_rate_holds_on_small_wide_tables():
    rng, shares = np.random.default_rng(0), []
    for _ in range(8):
        X = rng.normal(size=(2150, 25))
        estimator = PrototypeClassifier(false_alarm_rate=0.05, n_jobs=1)
        shares.append(flagged(estimator.fit(X[:150], X[:150, 0] > 0).model_, X[150:]))
    assert 0.025 < np.mean(shares) < 0.1


def test_the_rate_holds_on_a_tall_table_and_its_rare_class_is_familiar():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    X[:40, 0] += 12
    model = PrototypeClassifier(n_jobs=1).fit(X[:70_000], np.arange(70_000) < 40).model_
    assert 0.005 < flagged(model, X[70_000:]) < 0.02 and flagged(model, X[:40]) < 0.2


def test_the_rate_holds_on_new_groups():
    rng, groups, shares = np.random.default_rng(0), np.repeat(np.arange(300), 10), []
    for _ in range(6):  # so few groups place one limit only roughly
        X = rng.normal(size=(300, 6))[groups] + 0.05 * rng.normal(size=(3000, 6))
        estimator = PrototypeClassifier(false_alarm_rate=0.1, n_jobs=1)
        estimator.fit(X[:600], X[:600, 0] > 0, groups=groups[:600])
        shares.append(flagged(estimator.model_, X[600:]))
    assert 0.06 < np.mean(shares) < 0.14, shares


@pytest.mark.parametrize(
    "fault",
    [
        {"hum": 15.0},  # the answer does not depend on it
        {"hum": np.nan},
        {"temperature": -1e30},
        {"grade": "XL"},
        {"grade": None},
        {"torque": 35.0, "speed": 1200.0},  # each is in range, but never together
    ],
)
def test_broken_sensors_are_unfamiliar(fault):
    assert flagged(fitted(), readings(200, seed=1)[0].assign(**fault)) == 1


@pytest.mark.parametrize(
    "fault", [{"hum": 15.0}, {"speed": np.nan}, {"temperature": 0.0}, {"grade": "XL"}]
)
def test_the_broken_sensor_is_named(fault):
    model = fitted()
    cuts = explain.blame(model, readings(100, seed=1)[0].assign(**fault)).cuts
    assert {model.features[j] for j in cuts.argmax(1)} == {*fault}


@pytest.mark.parametrize("beyond", [-20, 125])
def test_a_value_well_past_the_range_of_a_column_that_matters_is_unfamiliar(beyond):
    X = np.random.default_rng(0).uniform(0, 100, (1500, 3))
    model = RBFRegressor(n_units=6, n_jobs=1).fit(X[:1000], 2 * X[:1000, 0] + X[:1000, 1]).model_
    assert flagged(model, X[1000:]) < 0.03
    X[:, 0] = beyond
    assert flagged(model, X[1000:]) == 1


def test_a_class_between_the_known_ones_is_unfamiliar_and_the_novelty_says_so():
    rng = np.random.default_rng(0)
    centres, y = 3 * np.eye(4, 20), np.arange(4000) % 4
    X = centres[y] + rng.normal(size=(4000, 20)) / 2
    model = PrototypeClassifier(n_jobs=1).fit(X[:1500], y[:1500]).model_
    between = centres.mean(0) + rng.normal(size=(500, 20)) / 2
    assert flagged(model, X[1500:]) < 0.025 and flagged(model, between) > 0.5
    assert ((model.novelty(between) > 1) == (model.status(between) == "unfamiliar")).all()


def test_the_status_holds_no_extreme_value():
    X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    inputs = PrototypeClassifier(n_jobs=1).fit(X, X[:, 0] > 0).model_.guard.familiarity.inputs
    assert not np.isin([knot for curve in inputs for knot in curve.knots], X).any()


def test_new_categories_are_ordinary_where_they_keep_coming():
    X, y = readings(4000)
    X["supplier"] = np.random.default_rng(0).zipf(1.6, 4000).astype(str)
    model = PrototypeClassifier(n_jobs=1).fit(X[:1000], y[:1000]).model_
    assert (~X.supplier[1000:].isin(X.supplier[:1000])).mean() > 0.03
    assert flagged(model, X[1000:]) < 0.02


def test_sensors_that_max_features_drops_may_be_removed():
    model = PrototypeClassifier(max_features=3, n_jobs=1).fit(*readings(1000)).model_
    X = readings(1000, seed=1)[0].assign(**dict.fromkeys(model.unused_features, np.nan))
    assert flagged(model, X) < 0.04 and flagged(model, X.assign(temperature=200.0)) == 1


def test_gaps_constants_and_stray_values_in_training():
    X, y = readings(2000)
    X = X.assign(mode=1.0, spare=np.nan)
    X.loc[::5, "hum"], X.loc[3, "temperature"] = np.nan, 99_999.0
    model = PrototypeClassifier(n_jobs=1).fit(X, y).model_
    new = readings(500, seed=1)[0].assign(mode=1.0, spare=np.nan)
    assert flagged(model, new) < 0.04 and flagged(model, new.assign(hum=np.nan)) < 0.06
    for fault in ({"mode": 2.0}, {"spare": 0.0}, {"temperature": 200.0}):
        assert flagged(model, new.assign(**fault)) == 1


def test_a_wide_table_notices_one_broken_column():
    X = np.random.default_rng(0).normal(size=(700, 150))
    model = RBFRegressor(n_units=3, n_jobs=1).fit(X[:500], X[:500, 0]).model_
    assert flagged(model, X[500:]) < 0.05
    X[:, 140] = 15
    assert flagged(model, X[500:]) == 1


def test_no_cluster_of_the_guard_is_a_single_row():
    X = np.random.default_rng(0).normal(size=(300, 4))
    X[0], y = 6, np.where(np.arange(300) == 0, 2, X[:, 0] > 0)
    guard = PrototypeClassifier(n_jobs=1).fit(X, y).model_.guard.familiarity
    depth = next(i for i, layer in enumerate(guard.layers) if isinstance(layer, Distance))
    places = guard.upto(depth).outputs(X)
    gaps = np.linalg.norm(places[:, None] - guard.layers[depth].centres, axis=2)
    assert gaps[0].min() > 3 and np.bincount(gaps.argmin(1)).min() >= 3


def test_the_record_does_not_quote_a_row_that_stands_out():
    X = np.random.default_rng(0).normal(size=(30, 4))
    X[0] = 25
    model = PrototypeClassifier(n_jobs=1).fit(X, X[:, 1] > 0).model_
    assert max(max(summary.quantiles) for summary in model.summaries) < 3


def test_unsure_means_less_than_twice_as_likely_as_the_runner_up():
    model, (X, y) = fitted(3.0), readings(5000, seed=1, noise=3.0)
    status, top = model.status(X), np.sort(model.predict_proba(X))
    known = status != "unfamiliar"
    assert ((status == "unsure") == (top[:, -1] < 2 * top[:, -2]))[known].all()
    right = model.predict(X) == y
    assert right[status == "unsure"].mean() < 0.7 < 0.9 < right[status == "ok"].mean()


def test_probabilities_match_how_often_the_answer_is_right():
    model, (X, y) = fitted(3.0), readings(30_000, seed=1, noise=3.0)
    sure, right = model.predict_proba(X).max(1), model.predict(X) == y
    for low, high in [(0.5, 0.7), (0.7, 0.9), (0.9, 1.0)]:
        band = (low < sure) & (sure <= high)
        assert right[band].mean() == pytest.approx(sure[band].mean(), abs=0.07)


def test_the_guard_can_be_left_out():
    assert PrototypeClassifier(false_alarm_rate=None).fit(*readings(100)).model_.guard is None
