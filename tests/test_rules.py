import re

import numpy as np
import pandas as pd
import pytest
from machines import fitted, readings
from reference import KINDS, random_model, random_rows

from pellucid import PrototypeClassifier, RBFClassifier, explain, load
from pellucid.explain.wording import condition_text, number
from pellucid.learn.data import Data
from pellucid.learn.finish.rules import learn_rules
from pellucid.network.coding import Curve
from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Distance, GroupMinimum
from pellucid.network.record import Condition
from pellucid.network.schema.column import Column, ColumnSummary


def test_rules_recover_the_process_that_made_the_table():
    model = fitted()
    X, y = readings(4000, seed=1)
    found = explain.rules(model, X, y)
    assert len(found.rules) <= 5 and found.accuracy > 0.985
    heat = next(rule for rule in found.rules if rule.answer == "heat")
    assert "grade is L" in heat.conditions
    limit = next(x for x in heat.conditions if x.startswith("temperature is above "))
    assert float(limit.split()[-1]) == pytest.approx(75, abs=0.7)
    assert "hum" not in str(found) and found.rules[-1].text == "ELSE ok"

    said = found.predict(X)
    assert found.accuracy == (said == y).mean()
    assert found.agreement == (said == model.predict(X)).mean()


def test_the_record_holds_the_counts_on_the_training_rows(tmp_path):
    fitted(3.0).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    stored, counted = explain.rules(model), explain.rules(model, *readings(3000, noise=3.0))
    assert stored.in_sample and not counted.in_sample
    assert (stored.rules, stored.agreement) == (counted.rules, counted.agreement)
    assert stored.recalls == counted.recalls
    assert explain.rules(model, readings(50)[0]).accuracy is None


def test_recalls_and_rows_without_labels():
    X, y = readings(2000, seed=1, noise=3.0)
    found = explain.rules(fitted(), X, [*y[:1500], *[None] * 500])
    said = found.predict(X[:1500])
    assert found.rows == 1500 and found.accuracy == (said == y[:1500]).mean()
    assert found.recalls == {x: (said[y[:1500] == x] == x).mean() for x in set(y)}


def test_limits_are_as_round_as_the_readings_and_flags_read_as_flags():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"air": rng.normal(300, 2, 3000).round(1), "on": rng.integers(0, 2, 3000)})
    model = PrototypeClassifier(n_jobs=1).fit(X, (X.air > 302) & (X.on == 1)).model_
    text = str(explain.rules(model))
    assert re.fullmatch(r"IF air is above 30(1.9|2|2.1) AND on is 1 THEN True\nELSE False", text)


def test_a_rule_names_the_cluster_that_wins_its_rows():
    rng = np.random.default_rng(0)
    blob = rng.integers(0, 4, 1200)
    X = (10.0 * blob + rng.normal(size=1200))[:, None]
    model = PrototypeClassifier(n_jobs=1).fit(X, blob).model_
    for rule in explain.rules(model).rules[:-1]:
        assert np.bincount(explain.clusters(model, X[blob == rule.answer])).argmax() == rule.cluster


def test_gaps_and_large_offsets_make_rules():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"clock": 1.7e9 + rng.uniform(0, 100, 900), "probe": rng.normal(size=900)})
    X.loc[rng.random(900) < 0.2, "probe"] = np.nan
    y = np.select([X.probe.isna(), X.clock > 1.7e9 + 80], ["lost", "late"], "fine")
    found = explain.rules(PrototypeClassifier(n_jobs=1).fit(X, y).model_, X, y)
    assert found.accuracy > 0.98
    assert "probe is missing" in str(found) and "clock is above 1,700,000,0" in str(found)


def test_a_rare_class_gets_a_rule():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    X[:15, 0] += 12
    y = np.arange(len(X)) < 15
    model = PrototypeClassifier(n_jobs=1).fit(X, y).model_
    assert explain.rules(model).predict(X[:15]).all()


def test_a_gap_that_decides_alone_is_not_tied_to_a_range():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"lactate": rng.normal(size=1000), "age": rng.normal(60, 10, 1000).round()})
    X.loc[:160, "lactate"], X.loc[999, ["lactate", "age"]] = np.nan, (5, 90)
    estimator = PrototypeClassifier(n_jobs=1).fit(X, X.lactate.isna() | (X.age > 79))
    assert ("lactate is missing",) in [rule.conditions for rule in explain.rules(estimator).rules]


def test_a_risk_that_never_wins_still_gets_rules_and_noise_gets_none():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 90, 3000).round(), "hum": rng.normal(size=3000)})
    y = np.where(rng.random(3000) < np.where(X.age > 70, 0.2, 0.015), "stroke", "well")
    found = explain.rules(PrototypeClassifier(n_jobs=1).fit(X, y))
    first, last = found.rules[0], found.rules[-1]
    assert re.fullmatch(r"IF age is above [678]\d THEN well, with a raised risk of .*", first.text)
    assert first.right / first.covered < 0.87 and last.right / last.covered > 0.95
    assert found.agreement == 1
    noise = PrototypeClassifier(n_jobs=1).fit(X, rng.permutation(y))
    assert str(explain.rules(noise)) == "ELSE well"


def test_a_rule_that_is_never_right_is_dropped():
    X = np.random.default_rng(0).normal(size=(400, 1)).astype(np.float32)
    layers = Distance.euclidean(np.array([[0.0], [3], [-3]])), GroupMinimum((1, 2))
    network = Network(1, (Curve(0, (-9, 9), (-9, 9), 0),), layers)
    truth, head = (X[:, 0] > 1.5).astype(np.intp), Classes.of("y", np.arange(2))
    assert network.winners(X)[X[:, 0] < -1.5].all()  # where it is always wrong
    learnt, _ = learn_rules(network, Data((Column("x"),), X, truth, np.ones(400), head, (0,)))
    assert [(rule.answer, rule.right > 0) for rule in learnt] == [(1, True), (0, True)]


def test_rules_follow_a_lookup_of_more_categories_than_their_sample_holds():
    rng = np.random.default_rng(0)
    codes = rng.integers(1500, size=12_000)
    X = pd.DataFrame({"part": [f"p{code}" for code in codes]})
    found = explain.rules(PrototypeClassifier(n_jobs=1).fit(X, codes % 3 == 0))
    assert found.agreement > 0.93
    assert re.search(r"or one of \d+ others", str(found)) and len(str(found)) < 500


def test_rbf_classifiers_have_rules_and_other_networks_say_what_to_use():
    X, y = readings(800)
    model = RBFClassifier(n_units=12, n_jobs=1).fit(X, y).model_
    assert explain.rules(model, X).agreement > 0.93
    with pytest.raises(ValueError, match=r"no rules.*pellucid explain"):
        explain.rules(random_model(0, "relu"))


GRADE = Column("x", "category", ("A", "B", "C", "D", "E"))


@pytest.mark.parametrize(
    ("condition", "column", "whole", "text"),
    [
        (Condition(0, 1179, 1390), Column("x"), True, "1,180 to 1,390"),
        (Condition(0, 2, 3), Column("x"), True, "3"),
        (Condition(0, 2, 3), Column("x"), False, "above 2 and at most 3"),
        (Condition(0, high=1234.56, gap=True), Column("x"), False, "at most 1,234.56 or missing"),
        (Condition(0), Column("x"), False, "present"),
        (Condition(0, low=0), Column("x", "boolean"), True, "true"),
        (Condition(0, categories=(0, 2)), GRADE, False, "A or C"),
        (Condition(0, categories=(0, 1, 2, 3), gap=True), GRADE, False, "not E"),
        (Condition(0, categories=(0, 1, 2, 3)), GRADE, False, "anything but E or missing"),
    ],
)
def test_wording(condition, column, whole, text):
    assert condition_text(condition, column, ColumnSummary(0.0, whole=whole)) == f"x is {text}"


def test_numbers_keep_their_whole_part():
    assert list(map(number, [12345.6, 0.123456, -0.0, 2e-9])) == ["12,346", "0.1235", "0", "2e-09"]


def run_exact(model, rows):
    space = {}
    exec(explain.exact_program(model), space)
    return [space["decide"](dict(zip(model.features, row, strict=True))) for row in rows]


@pytest.mark.parametrize("kind", KINDS)
def test_the_exact_program_gives_the_networks_answers(kind):
    model = random_model(3, kind)
    rows = random_rows(model, 300)
    assert run_exact(model, rows) == model.predict(rows).tolist()
    if kind == "prototype":
        assert run_exact(model.expand(), rows[:40]) == model.predict(rows[:40]).tolist()
    else:
        model = random_model(3, kind, regression=True)
        np.testing.assert_allclose(run_exact(model, rows), model.predict(rows), 1e-4, 1e-3)
