import doctest
from itertools import permutations

import numpy as np
import pytest
import reference
from machines import fitted, readings
from msgspec.structs import replace
from reference import KINDS, random_model, random_rows
from sklearn.base import is_regressor

from pellucid import (
    HardCoreClassifier,
    PerceptronClassifier,
    PerceptronRegressor,
    PrototypeClassifier,
    RBFClassifier,
    RBFRegressor,
    explain,
)
from pellucid.network.coding import Curve, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Activation, Dense
from pellucid.network.model import Model
from pellucid.network.schema.column import Column, ColumnSummary

TYPICAL = [0.3, -4.0, 20.0, 0.0, 2]


def with_typical_row(model):
    numbers = [ColumnSummary(0.0, (x,) * 7) for x in TYPICAL[:4]]
    return replace(model, summaries=(*numbers, ColumnSummary(0.0, shares=(0, 0, 1))))


@pytest.mark.parametrize("kind", KINDS)
def test_the_parts_sum_to_the_margin(kind):
    model = random_model(1, kind)
    rows = random_rows(model, 500)
    found = explain.reasons(model, rows)
    scores = reference.outputs(model.network, model.values(rows))
    margin = np.diff(np.sort(scores))[:, -1]
    np.testing.assert_allclose(found.baseline + found.contributions.sum(1), margin, 1e-4, 1e-3)
    np.testing.assert_allclose(found.margin, margin, 1e-4, 1e-3)
    np.testing.assert_allclose(found.probability, model.predict_proba(rows).max(1), 1e-4)
    assert (found.prediction == model.predict(rows)).all()
    assert (found.rival == model.classes_[scores.argsort(1)[:, -2]]).all()
    assert not found.contributions[:, 3].any()  # the unused column


def test_an_expanded_network_and_an_empty_table_can_be_explained():
    model = random_model(1).expand()
    rows = random_rows(model, 50)
    np.testing.assert_allclose(explain.reasons(model, rows).margin, 1, atol=1e-3)
    assert explain.reasons(random_model(1), rows[:0]).contributions.shape == (0, 5)


@pytest.mark.parametrize("kind", ["prototype", "projected"])
def test_a_prototype_networks_parts_are_shapley_values(kind):
    model = with_typical_row(random_model(2, kind))
    rows = random_rows(model, 12)
    found, values = explain.reasons(model, rows), model.values(rows)
    distances = model.network.upto(-1)
    assert (found.cluster == reference.outputs(distances, values).argmin(1)).all()

    def margin(x):
        own = reference.outputs(distances, x)
        return own[range(12), found.rival_cluster] - own[range(12), found.cluster]

    orders, expected = list(permutations([0, 1, 2, 4])), np.zeros(values.shape)
    for order in orders:
        x = np.tile(TYPICAL, (12, 1))
        for j in order:
            before = margin(x)
            x[:, j] = values[:, j]
            expected[:, j] += (margin(x) - before) / len(orders)
    np.testing.assert_allclose(found.contributions, expected, 1e-4, 1e-3)


def test_one_hidden_layer_gives_integrated_gradients():
    model = with_typical_row(random_model(2, "tanh", regression=True))
    values = model.values(rows := random_rows(model, 20))
    first, activation, last = model.network.layers
    x, start = (reference.outputs(model.network.upto(0), v) for v in (values, np.array([TYPICAL])))
    path = start + (np.arange(500)[:, None, None] + 0.5) / 500 * (x - start)
    bend = activation.slope / np.cosh(activation.slope * (path @ first.weights.T + first.bias)) ** 2
    parts = 7 * (bend.mean(0) * last.weights[1]) @ first.weights * (x - start)
    owners = np.eye(5)[[coded.column for coded in model.network.inputs]]
    found = explain.reasons(model, rows, target=1)
    np.testing.assert_allclose(found.contributions, parts @ owners, 1e-3, 1e-3)
    np.testing.assert_allclose(found.margin, model.predict(rows)[:, 1], 1e-4)


def changed(X, flips):
    X = X.copy()
    for i, flip in zip(X.index, flips, strict=True):
        for name, (now, new) in flip.changes.items():
            assert X.loc[i, name] == pytest.approx(now)
            X.loc[i, name] = new
    return X


def test_counterfactuals_flip_the_answer_by_little():
    model, (X, y) = fitted(), readings(150, seed=2)
    flips = explain.counterfactuals(model, X)
    after = changed(X, flips)
    assert model.predict(after).tolist() == [flip.prediction for flip in flips]
    assert (model.predict(after) != model.predict(X)).all()
    assert np.mean([len(flip.changes) for flip in flips]) < 1.3
    assert (after.speed % 1 == 0).all()
    moved = (y == "strain") & (after.torque != X.torque)
    assert moved.any() and after.torque[moved].median() == pytest.approx(62, abs=3)


@pytest.mark.parametrize("kind", ["projected", "relu", "gaussian"])
def test_counterfactuals_hold_for_any_network_and_with_gaps(kind):
    model = random_model(3, kind)
    rows = random_rows(model, 40)
    flips = explain.counterfactuals(model, rows)
    assert sum(flip is not None for flip in flips) > 30
    for row, answer, flip in zip(rows, model.predict(rows), flips, strict=True):
        if flip:
            for name, (_, new) in flip.changes.items():
                row[model.features.index(name)] = new
            assert model.predict(row[None])[0] == flip.prediction != answer


def on_unit_columns(count, *layers):
    inputs = tuple(Curve(j, (0, 1), (0, 1), 0) for j in range(count))
    columns = tuple(Column(f"x{j}") for j in range(count))
    return Model(columns, Classes.of("y", np.array(["no", "yes"])), Network(count, inputs, layers))


def test_counterfactuals_cross_a_level_stretch():
    gates = Dense(np.eye(3)[:2], [-0.8, -0.8]), Activation("above_zero")
    both = Dense(np.ones((1, 2)), [-1.5]), Activation("above_zero"), Dense([[0], [1]], [0.5, 0])
    (flip,) = explain.counterfactuals(on_unit_columns(3, *gates, *both), [[0.1, 0.2, 0.3]])
    assert flip.prediction == "yes" and set(flip.changes) == {"x0", "x1"}
    assert all(0.8 <= new < 0.83 for _, new in flip.changes.values())


def test_counterfactuals_find_the_column_that_counts_among_many():
    weights = np.full((2, 300), [[0], [0.001]])
    weights[1, 217] = 1
    model = on_unit_columns(300, Dense(weights, [0.505, 0]))
    assert explain.counterfactuals(model, np.zeros((1, 300)))[0].changes == {"x217": (0, 0.51)}


def with_steps_and_a_lookup(count=3000):
    """Yes if 4·[x > 53.5] + 4·[x ≤ 10] + the part's number > 3. Part 7 alone is enough."""
    numbers = np.random.default_rng(0).uniform(-0.5, 0.5, count)
    numbers[7] = 3.5
    parts = Column("part", "category", tuple(f"p{k}" for k in range(count)))
    inputs = Step(0, 53.5), Step(0, 10, above=False, fill=True), Lookup(1, tuple(numbers), 0.25)
    network = Network(2, inputs, (Dense([[0, 0, 0], [4, 4, 1]], [0, -3]),))
    summaries = (
        ColumnSummary(0.0, (5, 25, 30, 40, 50, 55, 70)),
        ColumnSummary(0.0, shares=(1 / count,) * count),
    )
    columns, head = (Column("x", markers=(-999,)), parts), Classes.of("y", np.array(["no", "yes"]))
    return Model(columns, head, network, summaries=summaries), numbers


def test_steps_and_lookups_are_explained_flipped_and_printed():
    model, numbers = with_steps_and_a_lookup()
    rows = [[53.5, "p1"], [53.6, "p2"], [10, "new"], [None, "p3"], [-999, None], [30, "p7"]]
    why = explain.reasons(model, rows)
    assert why.prediction.tolist() == ["no", *["yes"] * 5]
    assert why.contributions[5] == pytest.approx([0, 3.5 - numbers.mean()], abs=1e-5)
    assert why.contributions[1] == pytest.approx([4, numbers[2] - numbers.mean()], abs=1e-5)
    near, far = explain.counterfactuals(model, [[53, "p1"], [30, "p1"]])
    assert near.changes == {"x": (53, 53.6)} and far.changes == {"part": ("p1", "p7")}
    space = {}
    exec(explain.exact_program(model), space)
    assert [space["decide"]({"x": x, "part": p}) for x, p in rows] == why.prediction.tolist()


def test_a_decision_that_cannot_change_has_no_counterfactual():
    model = random_model(0, "relu")
    layers = (*model.network.layers, Dense(np.zeros((3, 3)), [0, 1, 0]))
    model = replace(model, network=replace(model.network, layers=layers))
    assert explain.counterfactuals(model, random_rows(model, 2)) == [None, None]


def test_a_table_of_constants_can_be_explained():
    X = np.ones((20, 2))
    model = PrototypeClassifier(n_jobs=1).fit(X, [0, 1] * 10).model_
    assert explain.counterfactuals(model, X[:1]) == [None]
    assert not explain.reasons(model, X).contributions.any()


def test_importance_ranks_what_the_labels_depend_on():
    X, y = readings(1500, seed=3)
    ranked = {x.column: x for x in explain.importance(fitted(), X, y)}
    assert set(list(ranked)[:3]) == {"torque", "temperature", "grade"}
    assert ranked["hum"].share < 0.02 < 0.1 < ranked["grade"].share
    assert sum(x.share for x in ranked.values()) == pytest.approx(1)
    shuffled = X.assign(grade=np.random.default_rng(1).permutation(X.grade))
    drop = (fitted().predict(X) == y).mean() - (fitted().predict(shuffled) == y).mean()
    assert ranked["grade"].score_drop == pytest.approx(drop, abs=0.03)
    with pytest.raises(ValueError, match="none of the model's classes"):
        explain.importance(fitted(), X, np.zeros(len(X)))


@pytest.mark.parametrize(
    "estimator",
    [
        PrototypeClassifier(),
        PrototypeClassifier(algorithm="classic", max_error=0.05),
        RBFClassifier(n_units=8),
        RBFRegressor(n_units=8),
        PerceptronClassifier(),
        PerceptronRegressor(hidden_layer_sizes=(6,)),
        HardCoreClassifier(),
    ],
)
def test_max_features_keeps_the_columns_that_matter(estimator):
    X = np.random.default_rng(0).normal(size=(600, 9))
    y = X[:, 2] + X[:, 7]
    y = y if is_regressor(estimator) else y > 0
    model = estimator.set_params(max_features=2, n_jobs=1).fit(X, y).model_
    assert set(model.features) - set(model.unused_features) == {"x2", "x7"}
    ranked = explain.importance(model, X, y)
    assert [x.used for x in ranked] == [True] * 2 + [False] * 7
    assert ranked[1].score_drop > 0.2


@pytest.mark.parametrize("name", explain.__all__)
def test_the_example_in_each_docstring_runs(name):
    example = doctest.DocTestParser().get_doctest(getattr(explain, name).__doc__, {}, name, name, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
