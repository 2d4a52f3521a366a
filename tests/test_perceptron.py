"""The perceptrons as users meet them: sizing, history, stopping, contrasting and going on."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning

from pellucid import PerceptronClassifier, PerceptronRegressor
from pellucid.network.layers import Dense

X, y = make_moons(300, noise=0.15, random_state=0)
NEW_X, NEW_Y = make_moons(500, noise=0.15, random_state=1)
FIXED = {"hidden_layer_sizes": (12,), "early_stopping": False, "false_alarm_rate": None}


def links(estimator):
    dense = [layer for layer in estimator.model_.network.layers if isinstance(layer, Dense)]
    return np.concatenate([layer.weights.ravel() for layer in dense])


def test_the_size_follows_the_data():
    rows = np.random.default_rng(0).uniform(0, 4, (4000, 2))
    line, board = rows[:, 0] > rows[:, 1], np.floor(rows).sum(1) % 2
    easy, hard = (PerceptronClassifier().fit(rows[:3000], t[:3000]) for t in (line, board))
    assert easy.score(rows[3000:], line[3000:]) > 0.98
    assert hard.score(rows[3000:], board[3000:]) > 0.9
    assert easy.model_.size_bytes < hard.model_.size_bytes
    assert len(hard.model_.record.trials) > 2


def test_a_regressor_fits_several_targets_in_their_own_units():
    def truth(rows):
        return np.column_stack([1e6 + 50 * np.sin(2 * rows[:, 0]), rows.prod(1) / 1000])

    assert PerceptronRegressor().fit(X, truth(X)).score(NEW_X, truth(NEW_X)) > 0.97


def test_threads_and_a_watching_callback_change_nothing():
    seen = []
    plain = PerceptronClassifier(n_jobs=1).fit(X, y)
    watched = PerceptronClassifier(n_jobs=2, callback=seen.append).fit(X, y)
    assert plain.model_.hash == watched.model_.hash
    assert watched.history_[0] in seen


@pytest.mark.parametrize("hidden", ["auto", (5, 4)])
def test_without_early_stopping_every_epoch_runs(hidden):
    net = PerceptronClassifier(hidden_layer_sizes=hidden, max_iter=130, early_stopping=False)
    assert [e.epoch for e in net.fit(X, y).history_] == list(range(1, 131))
    assert (net.n_iter_, net.stop_reason_) == (130, "the epoch limit")
    assert net.history_[-1].mean_error < net.history_[0].mean_error / 2
    assert net.model_.record.score.basis == "in-sample"


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize(
    ("target", "holds"),
    [
        ({"target_error": 0.02}, lambda errors: errors.mean() <= 0.02),
        ({"target_max_error": 0.3}, lambda errors: errors.max() <= 0.3),
        ({"target_recognised": 0.9}, lambda errors: (errors < 0.05).mean() >= 0.9),
    ],
)
def test_a_target_stops_training_and_holds_for_the_final_network(solver, target, holds):
    rows, labels = make_moons(200, noise=0.05, random_state=0)
    net = PerceptronClassifier(solver=solver, max_iter=2000, **FIXED, **target)
    net.set_params(hidden_layer_sizes=(32,)).fit(rows, labels)
    shares = np.exp(net.model_.scores(rows))
    errors = ((shares / shares.sum(1, keepdims=True) - np.eye(2)[labels]) ** 2).sum(1)
    assert net.stop_reason_ == "the target" and 1 < net.n_iter_ < 2000
    assert holds(errors)


def test_a_missed_target_warns():
    with pytest.warns(ConvergenceWarning, match="before the target"):
        PerceptronClassifier(max_iter=2, target_error=0, **FIXED).fit(X, y)


def test_a_plateau_keeps_the_best_epoch():
    noise = np.random.default_rng(0).normal(size=(300, 11))
    split = [(np.arange(200), np.arange(200, 300))]
    net = PerceptronRegressor(hidden_layer_sizes=(30,), max_iter=500, patience=7, cv=split)
    errors = [e.validation_error for e in net.fit(noise[:, 1:], noise[:, 0]).history_]
    assert net.stop_reason_ == "a validation plateau"
    assert len(errors) == np.argmin(errors) + 8
    gaps = (net.predict(noise[200:, 1:]) - noise[200:, 0]) / noise[:, 0].std()
    assert (gaps**2).mean() == pytest.approx(min(errors), rel=1e-3)


@pytest.mark.parametrize("hidden", ["auto", (6,)])
def test_a_callback_stops_training(hidden):
    net = PerceptronClassifier(hidden_layer_sizes=hidden, callback=lambda e: e.epoch == 4)
    assert (net.fit(X, y).n_iter_, net.stop_reason_) == (4, "the callback")


def test_the_time_budget_stops_training():
    net = PerceptronClassifier(max_iter=10**9, max_seconds=0.05, **FIXED)
    assert net.set_params(callback=lambda _: time.sleep(0.01)).fit(X, y).n_iter_ < 10
    assert net.stop_reason_ == "the time budget"


@pytest.mark.parametrize(("solver", "batch_size"), [("sgd", 1), ("sgd", 300), ("adam", 32)])
def test_divergence_names_the_learning_rate(solver, batch_size):
    net = PerceptronRegressor(solver=solver, batch_size=batch_size, learning_rate=5000, **FIXED)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate=5000"):
        net.set_params(activation="relu").fit(X, X.sum(1))


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_a_classifier_that_is_thrown_out_of_range_has_diverged_too(activation):
    net = PerceptronClassifier(solver="sgd", activation=activation, learning_rate=200, **FIXED)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate=200"):
        net.fit(X, y)


def test_contrasting_zeroes_and_rounds_weights_while_accuracy_holds():
    plain, sharp = (
        PerceptronClassifier(hidden_layer_sizes=(24,), contrast=asked).fit(X, y)
        for asked in (False, True)
    )
    before, after = links(plain), links(sharp)
    assert np.count_nonzero(after) < 0.9 * np.count_nonzero(before)
    assert (after[after != 0] % 1 == 0).any() and not (before % 1 == 0).any()
    assert sharp.score(NEW_X, NEW_Y) > plain.score(NEW_X, NEW_Y) - 0.02


def test_budgets_hold():
    rows, labels = make_blobs(400, 12, centers=4, cluster_std=4, random_state=0)
    net = PerceptronClassifier(max_bytes=250, max_features=6).fit(rows, labels)
    assert net.model_.size_bytes <= 250 and len(net.model_.unused_features) >= 6
    assert net.score(rows, labels) > 0.8


@pytest.mark.parametrize("batch_size", [1, 50])
def test_warm_starts_and_partial_fits_add_up_to_one_classic_run(batch_size):
    settings = FIXED | {"solver": "sgd", "batch_size": batch_size}
    whole = PerceptronClassifier(max_iter=6, **settings).fit(X, y)
    warm = PerceptronClassifier(max_iter=3, warm_start=True, **settings).fit(X, y).fit(X, y)
    parts = PerceptronClassifier(max_iter=2, **settings).fit(X, y)
    for _ in range(4):
        parts.partial_fit(X, y)
    for net in (warm, parts):
        assert_array_equal(links(net), links(whole))
        assert_array_equal(net.history_, whole.history_)


def test_a_warm_start_refuses_another_network_or_class():
    net = PerceptronClassifier(max_iter=2, warm_start=True, **FIXED).fit(X, y)
    with pytest.raises(ValueError, match="has the class 2"):
        net.fit(X, y + 1)
    with pytest.raises(ValueError, match=r"hidden_layer_sizes was \(12,\) and is now \(3,\)"):
        net.set_params(hidden_layer_sizes=(3,)).fit(X, y)


def test_a_stream_may_start_with_one_row_and_bring_new_categories_and_ranges():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"load": rng.uniform(0, 1, 6000), "grade": rng.choice(["L", "M"], 6000)})
    table.loc[2000:, "load"] *= 3
    table.loc[2000::3, "grade"] = "H"
    wear = 100 + 10 * table["load"] + 20 * (table["grade"] == "H")
    state = np.where(wear > 120, "worn", "ok")
    regressor, classifier = PerceptronRegressor(), PerceptronClassifier()
    for rows in np.split(np.arange(5500), [1, 2, *range(50, 5500, 50)]):
        part = table.iloc[rows, :: -1 if rows[0] else 1]
        regressor.partial_fit(part, wear[rows])
        classifier.partial_fit(part, state[rows], classes=["worn", "ok"])
    classifier = pickle.loads(pickle.dumps(classifier))
    assert regressor.model_.record.rows == 5500
    assert regressor.score(table[5500:], wear[5500:]) > 0.95
    assert classifier.score(table[5500:], state[5500:]) > 0.9
    assert (classifier.model_.status(table[5500:]) == "unfamiliar").mean() < 0.1


def test_a_stream_of_single_rows_learns_its_categories_but_not_a_lone_name():
    grades = pd.DataFrame({"grade": np.random.default_rng(0).choice(["L", "M", "H"], 150)})
    grades.loc[70, "grade"] = "Ann"
    stream, worn = PerceptronClassifier(learning_rate=0.03), grades["grade"] == "M"
    for i in range(len(grades)):
        stream.partial_fit(grades[i : i + 1], worn[i : i + 1], classes=[False, True])
    assert sorted(stream.model_.columns[0].categories) == ["H", "L", "M"]
    assert stream.score(grades, worn) > 0.99


def test_learning_a_wider_range_keeps_the_answers_in_the_old_one():
    net = PerceptronClassifier(**FIXED).fit(X, y)
    before = net.model_.scores(X)
    net.set_params(learning_rate=1e-12).partial_fit(1.2 * X, y)
    assert_allclose(net.model_.scores(X), before, atol=1e-3)


@pytest.mark.parametrize(
    "wrong",
    [
        {"hidden_layer_sizes": (4, 0)},
        {"hidden_layer_sizes": "large"},
        {"activation": "step"},
        {"solver": "lbfgs"},
        {"loss": "hinge"},
        {"batch_size": 0},
        {"learning_rate": -1},
        {"momentum": 1},
        {"target_recognised": 90},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        PerceptronClassifier(**wrong).fit(X, y)


def test_a_warm_start_keeps_to_the_budgets_or_says_what_it_needs():
    rows, labels = make_blobs(200, 8, random_state=0)
    net = PerceptronClassifier(max_iter=5, max_features=3, warm_start=True, **FIXED)
    assert len(net.fit(rows, labels).fit(2 * rows, labels).model_.unused_features) == 5
    with pytest.raises(ValueError, match="needs max_bytes"):
        net.set_params(max_bytes=20).fit(rows, labels)
    assert net.n_iter_ == 10


def test_a_truth_table_is_learnt():
    rows, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert PerceptronClassifier().fit(rows, labels).predict(rows).tolist() == labels
