"""The training kernels, against backpropagation written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pellucid import PerceptronClassifier, PerceptronRegressor
from pellucid.network.layers import Dense

UNITS = {
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), lambda y: y * (1 - y)),
    "tanh": (np.tanh, lambda y: 1 - y * y),
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
}
PLAIN = {"solver": "sgd", "shuffle": False, "early_stopping": False, "false_alarm_rate": None}


def table(n_rows=75, n_columns=5, n_classes=3):
    rng = np.random.default_rng(1)
    X = rng.normal(3, 2, (n_rows, n_columns))
    return X, (X @ rng.normal(size=(n_columns, n_classes))).argsort(0).argsort(0).argmax(1)


def weights_of(estimator):
    dense = [layer for layer in estimator.model_.network.layers if isinstance(layer, Dense)]
    return [np.vstack([layer.weights.T, layer.bias]).astype(float) for layer in dense]


def first_weights(estimator, X, y):
    """One epoch at a rate too low to move anything."""
    still = estimator.get_params() | {"learning_rate": 1e-12, "max_iter": 1}
    return weights_of(type(estimator)(**still).fit(X, y))


def forward(weights, x, activation, slope, output):
    values = [x]
    for w in weights[:-1]:
        values.append(UNITS[activation][0](slope * (values[-1] @ w[:-1] + w[-1])))
    y = values[-1] @ weights[-1][:-1] + weights[-1][-1]
    if output == "cross_entropy":
        y = np.exp(y) / np.exp(y).sum(1, keepdims=True)
    return values, UNITS["sigmoid"][0](slope * y) if output == "squared_error" else y


def backpropagate(weights, X, wanted, estimator, output):
    """The classic rule. Returns the weights, and each epoch's errors row by row."""
    e, errors = estimator, []
    changes = [np.zeros_like(w) for w in weights]
    for start in list(range(0, len(X), e.batch_size)) * e.max_iter:
        rows = slice(start, start + e.batch_size)
        values, y = forward(weights, X[rows], e.activation, e.slope, output)
        delta = y - wanted[rows]
        errors.extend((delta**2).sum(1))
        if output == "squared_error":
            delta = delta * e.slope * y * (1 - y)
        for i in reversed(range(len(weights))):
            gradient = np.vstack([values[i].T @ delta, delta.sum(0)]) / len(delta)
            delta = delta @ weights[i][:-1].T * e.slope * UNITS[e.activation][1](values[i])
            changes[i] = e.momentum * changes[i] - e.learning_rate * gradient
        weights = [w + change for w, change in zip(weights, changes, strict=True)]
    return weights, np.reshape(errors, (e.max_iter, -1))


def check_against_numpy(estimator, X, y, wanted, output):
    start = first_weights(estimator, X, y)
    coded = estimator.fit(X, y).model_.network.upto(0).outputs(X)
    expected, errors = backpropagate(start, coded, wanted, estimator, output)
    for found, reference, first in zip(weights_of(estimator), expected, start, strict=True):
        assert_allclose(found - first, reference - first, rtol=2e-3, atol=1e-5)
        assert abs(reference - first).max() > 2e-4
    _, mean, largest, recognised, _ = np.transpose(estimator.history_)
    assert_allclose(mean, errors.mean(1), rtol=1e-3)
    assert_allclose(largest, errors.max(1), rtol=1e-3)
    assert recognised.tolist() == (errors < estimator.tolerance).sum(1).tolist()


@pytest.mark.parametrize("batch_size", [1, 7, 70, 75])
@pytest.mark.parametrize(
    ("hidden", "activation", "slope", "loss", "n_classes"),
    [
        ((4,), "sigmoid", 1.7, "squared_error", 3),
        ((70, 9, 17), "tanh", 0.6, "cross_entropy", 18),
        ((16,), "relu", 1.0, "cross_entropy", 2),
        ((), "relu", 1.0, "squared_error", 3),
    ],
)
def test_a_classifier_follows_the_classic_rule(
    batch_size, hidden, activation, slope, loss, n_classes
):
    X, y = table(n_classes=n_classes)
    estimator = PerceptronClassifier(
        hidden_layer_sizes=hidden, activation=activation, slope=slope, loss=loss, **PLAIN
    )
    estimator.set_params(batch_size=batch_size, learning_rate=0.03, momentum=0.6, max_iter=3)
    estimator.set_params(tolerance=0.6)
    check_against_numpy(estimator, X, y, y[:, None] == np.unique(y), loss)


@pytest.mark.parametrize("batch_size", [1, 32, 75])
def test_a_regressor_follows_the_classic_rule(batch_size):
    X, _ = table(n_columns=19)
    y = np.column_stack([np.sin(X[:, 0]), X[:, 1] * X[:, 2]])
    estimator = PerceptronRegressor(hidden_layer_sizes=(6, 5), activation="sigmoid", **PLAIN)
    estimator.set_params(batch_size=batch_size, learning_rate=0.05, momentum=0.5, max_iter=3)
    check_against_numpy(estimator, X, y, (y - y.mean(0)) / y.std(0), "linear")


def test_a_large_offline_epoch_is_one_update_on_any_number_of_threads():
    X, y = table(3001, 100, 5)
    estimator = PerceptronClassifier(hidden_layer_sizes=(64,), activation="tanh", **PLAIN)
    estimator.set_params(batch_size=len(X), learning_rate=0.2, max_iter=3, n_jobs=1)
    check_against_numpy(estimator, X, y, y[:, None] == np.unique(y), "cross_entropy")
    alone = estimator.model_.hash
    assert estimator.set_params(n_jobs=2).fit(X, y).model_.hash == alone


@pytest.mark.parametrize("loss", ["cross_entropy", "squared_error"])
def test_an_offline_step_is_the_gradient_by_finite_differences(loss):
    X, y = table()
    estimator = PerceptronClassifier(hidden_layer_sizes=(4, 3), activation="tanh", **PLAIN)
    estimator.set_params(slope=1.3, loss=loss, batch_size=len(X), learning_rate=1, max_iter=1)
    start, wanted = first_weights(estimator, X, y), np.eye(3)[y]
    coded = estimator.fit(X, y).model_.network.upto(0).outputs(X)

    def objective():
        out = forward(start, coded, "tanh", 1.3, loss)[1]
        terms = -wanted * np.log(out) if loss == "cross_entropy" else (out - wanted) ** 2 / 2
        return terms.sum(1).mean()

    for before, after in zip(start, weights_of(estimator), strict=True):
        for place in np.ndindex(before.shape):
            level = objective()
            before[place] += 1e-6
            slope = (objective() - level) / 1e-6
            before[place] -= 1e-6
            assert before[place] - after[place] == pytest.approx(slope, abs=1e-5)


def test_shuffling_visits_every_row_once():
    X, y = table()
    still = PLAIN | {"hidden_layer_sizes": (4,), "learning_rate": 1e-12, "max_iter": 2}
    for batch_size in (1, 16):
        fits = [
            PerceptronClassifier(**still | {"shuffle": shuffle}, batch_size=batch_size).fit(X, y)
            for shuffle in (False, True)
        ]
        assert_allclose(fits[0].history_, fits[1].history_, rtol=1e-5)
