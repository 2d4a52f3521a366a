"""The scorecard learner: what it finds, what it promises, and what it refuses."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from test_printed_cards import by_hand

from pellucid import ScorecardClassifier, ScorecardRegressor, load
from pellucid.estimators.methods import make_estimator
from pellucid.kernels.scorecard import roundest
from pellucid.learn.data import Data
from pellucid.learn.scorecard.draft import Problem
from pellucid.learn.scorecard.grid import Term, plan_features
from pellucid.learn.scorecard.lines import search
from pellucid.learn.scorecard.tidying import tidied
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.learn.teaching import Lesson
from pellucid.network.cards import Line, Slope, read_cards
from pellucid.network.heads import Classes
from pellucid.network.schema.column import Column


def clinic(n, seed=0):
    """A table with gaps, categories and a column too far from zero for float32, and its risk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 90, n).astype(float),
            "dose": rng.uniform(0, 3, n).round(1),
            "ward": rng.choice(list("ABCDE"), n).astype(object),
            "stamp": 1.7e9 + rng.integers(0, 1000, n),
            "noise": rng.normal(size=n),
        }
    )
    X.loc[rng.random(n) < 0.05, "ward"] = None
    risk = 0.08 * (X.age - 55) - 1.5 * (X.dose - 1.5) + 2 * X.ward.isin(["B", "D"])
    risk += 3 * (X.stamp > 1.7e9 + 700) - 2
    X.loc[gaps := rng.random(n) < 0.1, "dose"] = np.nan
    return X, (risk + 2 * gaps + rng.logistic(scale=0.6, size=n)).to_numpy()


@pytest.fixture(scope="module")
def fitted():
    X, risk = clinic(1500)
    return {
        "two": ScorecardClassifier(max_lines=12).fit(X, np.where(risk > 0, "sick", "well")),
        "three": ScorecardClassifier(max_lines=14).fit(X, np.digitize(risk, [-1.5, 1.5])),
        "quantity": ScorecardRegressor().fit(X, 1000 + 40 * risk),
    }


def exact(plain):
    if isinstance(plain, dict):
        return {key: exact(x) for key, x in plain.items()}
    if isinstance(plain, tuple):
        return [exact(x) for x in plain]
    return Fraction(repr(plain)) if isinstance(plain, float) else plain


def lines_of(estimator):
    return [line for card in read_cards(estimator.model_).cards for line in card.lines]


@pytest.mark.parametrize("name", ["two", "three", "quantity"])
def test_the_cards_worked_by_hand_give_the_answers_on_limits_too(fitted, name, tmp_path):
    fitted[name].model_.save(tmp_path / "cards.json")
    model, (X, _), rng = load(tmp_path / "cards.json"), clinic(800, 1), np.random.default_rng(0)
    X["noise"] = X.noise.round(1)
    X.loc[::9, "ward"], X.loc[::11, "age"] = "new", np.nan
    for line in lines_of(fitted[name]):
        limits = [line.low, line.high] if isinstance(line, Slope) else [line.value]
        for limit in limits if isinstance(limits[0], int | float) else []:
            X.loc[rng.random(len(X)) < 0.1, line.column] = limit
    page = exact(read_cards(model).plain()) | {"markers": {}}
    worked = [by_hand(page, row) for row in X.to_dict("records")]
    if name == "quantity":
        np.testing.assert_allclose([float(x) for _, x in worked], model.predict(X), rtol=1e-6)
    else:
        assert [card["answer"] for card, _ in worked] == model.predict(X).tolist()


def test_numbers_are_short_and_the_cap_holds(fitted):
    for name, cap in (("two", 12), ("three", 14)):
        lines = lines_of(fitted[name])
        assert 4 <= len(lines) <= cap
        assert all(type(card.points) is int for card in read_cards(fitted[name].model_).cards)
        for line in lines:
            if isinstance(line, Line):
                assert type(line.points) is int and 0 < abs(line.points) < 50
            else:
                assert line.per_unit == float(f"{line.per_unit:.3g}")


def test_the_true_effects_are_found_in_the_targets_units_and_no_others(fitted):
    X, risk = clinic(2000, 2)
    assert fitted["two"].score(X, np.where(risk > 0, "sick", "well")) > 0.87
    lines = {(x.column, getattr(x, "when", "slope")): x for x in lines_of(fitted["quantity"])}
    assert {column for column, _ in lines} == {"age", "dose", "ward", "stamp"}
    assert lines["age", "slope"].per_unit == pytest.approx(3.2, rel=0.15)
    assert lines["stamp", "above"].value == 1_700_000_700
    assert lines["ward", "in"].value == ("B", "D")
    assert lines["dose", "missing"].points == pytest.approx(80, rel=0.2)


def test_probabilities_are_calibrated_whatever_scale_each_split_counted_on():
    for seed in range(3):
        (X, risk), (new, truth) = clinic(500, seed), clinic(4000, 9)
        model = ScorecardClassifier(max_lines=8).fit(X, risk > 0)
        sureness = model.predict_proba(new).max(1).mean()
        assert sureness == pytest.approx(model.score(new, truth > 0), abs=0.04)


def test_whole_points_give_whole_answers():
    X = np.random.default_rng(0).integers(0, 100, (400, 3))
    y = 7 + 300 * (X[:, 0] > 50) - 20 * (X[:, 1] > 80)
    model = ScorecardRegressor().fit(X, y)
    assert (model.predict(X) == y).all() and len(lines_of(model)) == 2


def test_a_sharp_rule_comes_back_as_that_rule_and_not_as_the_teachers_blur():
    X = np.random.default_rng(0).integers(0, 100, (600, 4))
    model = ScorecardClassifier().fit(X, (X[:, 0] > 60) & (X[:, 2] <= 35))
    assert sorted((x.column, x.value) for x in lines_of(model)) == [("x0", 60), ("x2", 35)]


def test_noise_gets_no_lines():
    rng = np.random.default_rng(1)
    X = rng.uniform(0, 100, (1000, 6))
    assert not lines_of(ScorecardClassifier().fit(X, rng.random(1000) < 0.3))
    assert not lines_of(ScorecardRegressor().fit(X, rng.normal(size=1000)))


def test_a_chessboard_needs_several_cards_and_gets_them():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 6))
    y = (X[:, 1] > 0) ^ (X[:, 4] > 0)
    assert ScorecardClassifier(max_lines=6).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.96


@pytest.mark.parametrize("kind", [ScorecardClassifier, ScorecardRegressor])
def test_directions_hold_for_any_row_even_against_the_data(kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (800, 3))
    y = np.sin(3 * X[:, 0]) + X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * X[:, 1]
    classifies = kind is ScorecardClassifier
    model = kind(max_lines=15, monotonic_cst=[1, -1, 0]).fit(X, y > 0 if classifies else y)
    answer = model.decision_function if classifies else model.predict
    assert model.model_.record.settings["monotonic_cst"] == {"x0": 1, "x1": -1}
    rows = rng.uniform(-3, 3, (5000, 3))
    for j, sign in ((0, 1), (1, -1)):
        higher = rows + np.eye(3)[j] * rng.exponential(0.5, (5000, 1))
        assert (sign * (answer(higher) - answer(rows)) >= 0).all()
    assert (answer(rows + np.eye(3)[0]) > answer(rows)).any()


def test_budgets_and_a_recall_keep_it_a_scorecard():
    X, risk = clinic(600)
    model = ScorecardClassifier(max_bytes=70, max_features=2, min_recall={True: 0.95})
    model.fit(X, risk > 1)
    assert model.model_.size_bytes <= 70 and len({x.column for x in lines_of(model)}) <= 2
    assert model.predict(X)[risk > 1].mean() >= 0.95
    page = exact(read_cards(model.model_).plain()) | {"markers": {}}
    worked = [by_hand(page, row)[0]["answer"] for row in X.to_dict("records")]
    assert worked == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("arguments", "n_classes", "message"),
    [
        ({"max_lines": 2}, 4, "too few for 4 classes; allow at least 3"),
        ({}, 51, "51 classes are too many for a scorecard"),
        ({"max_lines": "few"}, 2, "unless it is 'auto'"),
        ({"monotonic_cst": {"ward": 1}}, 2, "'ward' is a category"),
        ({"monotonic_cst": {"Age": 1}}, 2, "'Age', but the columns are 'age'"),
        ({"monotonic_cst": {"age": "up"}}, 2, r"1 \(rising\)"),
        ({"monotonic_cst": [1, 0]}, 2, "each of the 5 columns"),
        ({"monotonic_cst": {"age": 1}}, 3, "two classes or a quantity"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, n_classes, message):
    with pytest.raises(ValueError, match=message):
        ScorecardClassifier(**arguments).fit(clinic(160)[0], np.arange(160) % n_classes)


def test_other_methods_refuse_a_direction_by_name():
    with pytest.raises(ValueError, match=r"`monotonic_cst` does not apply.*'scorecard'"):
        make_estimator("rbf", "regression", monotonic_cst={"age": 1})


def small_draft(n_outputs, classifies):
    """Random targets, and two cards for the first output."""
    rng = np.random.default_rng(0)
    values = np.c_[rng.integers(0, 10, 150), rng.integers(0, 4, 150)].astype(np.float32)
    columns = Column("x"), Column("c", "category", tuple("abcd"))
    weights = rng.uniform(0.5, 1.5, 150).astype(np.float32)
    data = Data(columns, values, np.zeros(150), weights, Classes("y", (0, 1), "int64"), (0, 1))
    lesson = Lesson(values, rng.dirichlet([1] * n_outputs, 150), weights, classifies, False)
    problem = Problem.of(lesson, plan_features(data), {})
    line, last = problem.grid.line, n_outputs
    terms = [*map(Term, range(last + 1)), line(0, 0, 1, 8, ()), line(0, 0, 1, 4, ())]
    terms += [line(1, 0, 5, 5, ()), line(last, 1, 0, 0, (1, 3)), line(last, 1, 0, 0, (3,))]
    return problem.draft(np.arange(last + 1) % last, terms, rng.normal(size=len(terms)) / 3)


@pytest.mark.parametrize(("n_outputs", "classifies"), [(2, True), (3, True), (2, False)])
def test_the_loss_and_its_gradient_match_plain_arithmetic(n_outputs, classifies):
    draft = small_draft(n_outputs, classifies)
    problem, large = draft.problem, draft.problem.tuning.large

    def loss(points):
        totals = (np.arange(len(draft.owners))[:, None] == draft.cards) * points @ draft.shares
        each = [totals[draft.owners == c] / problem.softness for c in range(n_outputs)]
        outputs = problem.softness * np.array([logsumexp(x, 0) for x in each])
        if classifies:
            rows = logsumexp(outputs, 0) - (problem.targets * outputs).sum(0)
        else:
            rows = ((outputs - problem.targets) ** 2).sum(0) / 2
        return (
            rows @ problem.weights + draft.ridges @ np.log1p((points / large) ** 2) * large**2 / 2
        )

    steps = 1e-6 * np.eye(len(draft.terms))
    slopes = [(loss(draft.points + x) - loss(draft.points - x)) / 2e-6 for x in steps]
    assert draft.loss == pytest.approx(loss(draft.points), rel=1e-5)
    np.testing.assert_allclose(draft.derivatives()[0], slopes, atol=2e-3)


def test_the_search_finds_the_step_and_slope_that_trying_them_all_does():
    draft = small_draft(2, True)
    grid, x = draft.problem.grid, draft.problem.grid.numbers[0]
    h = draft.problem.weights
    g = (h * (x.clip(2, 6) + np.random.default_rng(1).normal(size=len(x)))).astype(np.float32)

    def gain(low, high):
        line = grid.line(0, 0, low, high, ())
        centred = grid.share(line) - np.average(grid.share(line), weights=h)
        price = draft.price * (line.cost - TUNING.line_cost)
        return (g @ centred) ** 2 / (h @ centred**2 + TUNING.damping) / 2 - price

    found = search(draft, g[None], h[None], np.array([0]), 0)
    step = max(gain(a, a) for a in range(10))
    slope = max(gain(a, b) for b in range(10) for a in range(b))
    np.testing.assert_allclose(found.gains[0, 0, :2], [step, slope], rtol=1e-4)


def test_lines_inside_others_are_untangled_with_no_total_changed():
    draft = small_draft(3, True)
    tidy = tidied(draft)
    assert {(x.low, x.high) for x in tidy.terms if x.high > x.low} == {(1, 4), (4, 8)}
    assert {x.named for x in tidy.terms if x.named} == {(1,), (3,)}
    np.testing.assert_allclose(tidy.totals, draft.totals, atol=1e-6)


def test_limits_are_the_roundest_between_two_values():
    lows, highs = np.array([[-3, 2], [53.2, 53.9], [99.9, 100.1], [1, 2], [-0.027, -0.018]]).T
    assert roundest(lows.copy(), highs.copy())[0] == pytest.approx([0, 53.5, 100, 1, -0.02])
