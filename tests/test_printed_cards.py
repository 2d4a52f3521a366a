"""The printed cards are the model: `by_hand` works them through with no product code."""

import json
import re
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from commands import run
from machines import readings
from markdown_it import MarkdownIt
from pages import Page

from pellucid import explain
from pellucid.estimators.scorecard import ScorecardClassifier, ScorecardRegressor
from pellucid.network.cards import Card, Line, Scorecards, Slope, build_network
from pellucid.network.heads import Classes, Quantities
from pellucid.network.model import Model
from pellucid.network.schema.column import Column

COLUMNS = (
    Column("torque", markers=(-999,)),
    Column("grade", "category", ("H", "L", "M")),
    Column("speed"),
    Column("wear"),
)
FILLS = {"torque": 40, "grade": None, "speed": 1450, "wear": 100}
SUM = (
    Line("torque", "above", 53.5, 9),
    Line("torque", "at_most", 14.1, 12),
    Line("grade", "in", ("L", "M"), 4),
    Slope("speed", 1200, 1500, -0.02),
    Line("wear", "missing", None, 2),
)
RULE = (Line("wear", "at_most", 200, -20), Line("grade", "in", ("H",), -20))
STATE = Classes("state", ("failure", "ok"), "object", 0.4)


def built(head, *cards):
    return Model(COLUMNS, head, build_network(Scorecards(cards, FILLS), COLUMNS, head))


def classifier():
    return built(STATE, Card("failure", -8, SUM), Card("failure", 5, RULE), Card("ok", 0))


def regressor():
    head = Quantities(("life",), (31.234,), (7.77,), never_negative=(0,))
    return built(head, Card("life", 2.5, SUM), Card("life", 4, RULE))


def printed(model, folder):
    model.save(folder / "cards.json")
    result = run("rules", folder / "cards.json", "--json")
    assert result.code == 0, result.err
    return json.loads(result.out, parse_float=Fraction)


def by_hand(page, row):
    """The winning card and its total, in exact fractions."""

    def points(line):
        x = row[line["column"]]
        gap = x is None or x != x or x in page["markers"].get(line["column"], ())
        if line.get("when") == "missing":
            return line["points"] * gap
        x = page["fills"][line["column"]] if gap else x
        if line.get("when") == "in":
            return line["points"] * (x in line["value"])
        x = Fraction(str(x))
        if "per_unit" in line:
            return line["per_unit"] * (min(max(x, line["from"]), line["to"]) - line["from"])
        return line["points"] * ((x > line["value"]) == (line["when"] == "above"))

    totals = [card["points"] + sum(map(points, card["lines"])) for card in page["cards"]]
    return page["cards"][totals.index(max(totals))], max(totals)


def on_the_limits():
    """Every limit, values beside it, gaps, a marker, a new category, and ties."""
    torques = [14.1, 14.2, 53.5, 53.6, -999, np.nan]
    speeds = [900, 1200, 1250, 1400, 1450, 1500, 1700, np.nan]
    rows = product(torques, ["H", "L", "M", "Z", None], speeds, [200, 201, np.nan])
    return pd.DataFrame(rows, columns=list(FILLS))


def test_the_printed_json_gives_the_models_answers_on_every_limit(tmp_path):
    X = on_the_limits()
    rows = X.to_dict("records")
    page = printed(classifier(), tmp_path)
    worked = [by_hand(page, row) for row in rows]
    assert [card["answer"] for card, _ in worked] == classifier().predict(X).tolist()
    assert any(card["answer"] == "failure" and total == 0 for card, total in worked)  # a tie
    page = printed(regressor(), tmp_path)
    totals = [float(by_hand(page, row)[1]) for row in rows]
    np.testing.assert_allclose(totals, regressor().predict(X), atol=1e-4)


def test_cards_are_counted_and_the_table_gives_the_models_probabilities(tmp_path):
    X, model = on_the_limits(), classifier()
    y = np.where(X.torque > 53.5, "failure", "ok")
    page, found = printed(model, tmp_path), explain.rules(model, X, y)
    won = np.array([page["cards"].index(by_hand(page, x)[0]) for x in X.to_dict("records")])
    right = model.predict(X) == y
    assert [(x.covered, x.right) for x in found.cards] == [
        ((won == k).sum(), right[won == k].sum()) for k in range(3)
    ]
    assert found.accuracy == right.mean()
    leads, chances = -np.diff(model.scores(X))[:, 0], model.predict_proba(X)[:, 0]
    met = [(x, abs(leads - x["lead"]) < 1e-3) for x in page["probabilities"]]
    assert sum(rows.any() for _, rows in met) >= 3
    for entry, rows in met:
        np.testing.assert_allclose(chances[rows], float(entry["probability"]), 1e-3)


@pytest.mark.parametrize(
    ("start", "points", "rule"),
    [
        (-3, (2, 2), "IF wear is above 200 AND grade is H THEN failure"),
        (0, (-1, -1), "IF wear is at most 200 AND grade is not H THEN failure"),  # by the tie
        (-2, (2, 5), "IF wear is above 200 OR grade is H THEN failure"),
        (-3, (2, 5), ""),
        (1, (2, 5), ""),
    ],
)
def test_a_card_is_worded_as_a_rule_only_if_it_is_one(start, points, rule):
    lines = Line("wear", "above", 200, points[0]), Line("grade", "in", ("H",), points[1])
    found = explain.rules(built(STATE, Card("failure", start, lines), Card("ok", 0)))
    assert sorted(found.cards[0].rule.split()) == sorted(rule.split())


def test_a_gentle_slope_is_given_for_a_larger_unit():
    model = built(STATE, Card("failure", -3, (Slope("speed", 0, 25e4, 4.12e-5),)), Card("ok", 0))
    assert explain.rules(model).cards[0].lines == (
        ("speed from 0 to 250,000", "+4.12 for each 100,000"),
    )


def test_the_commands_print_the_cards_and_the_lines_that_applied(tmp_path):
    X, files = on_the_limits(), (tmp_path / "cards.json", tmp_path / "rows.parquet")
    X.to_parquet(files[1])
    for model in (regressor(), classifier()):
        page = printed(model, tmp_path)
        entries = map(json.loads, run("explain", *files, "--json").out.splitlines())
        for entry, row in zip(entries, X.to_dict("records"), strict=True):
            card, total = entry["cards"][0], float(by_hand(page, row)[1])
            added = card["start"] + sum(line["points"] for line in card["lines"])
            assert added == pytest.approx(card["total"], abs=1e-4) == pytest.approx(total, abs=1e-4)
    text = run("rules", files[0]).out
    assert re.search(r"speed from 1,200 to 1,500 +-0.02 for each 1\n", text)
    assert "-999 in torque" in text and "approximate" not in text
    tokens = MarkdownIt().enable("table").parse(run("rules", files[0], "--markdown").out)
    assert [x.type for x in tokens].count("table_open") == 4
    text = run("explain", *files, "--row", 1).out
    assert re.search(r"torque is at most 14.1 +14.1 +\+12", text) and "above 53.5" not in text


def test_the_report_opens_with_the_cards_and_its_example_adds_up(tmp_path):
    X, model = on_the_limits(), classifier()
    page = Page(explain.make_report(model, X, model.predict(X)))
    assert page.ids.index("cards") < page.ids.index("verdict") and "network" not in page.ids
    lines = [row for row in page.rows("cards") if row[0].split()[0] in FILLS]
    cells = {row[0].split()[0]: row[2].split()[0].replace(",", "") for row in lines}
    case = {name: x if name == "grade" else float(x) for name, x in cells.items()}
    card, total = by_hand(printed(model, tmp_path), case)
    assert f"totals {float(total):g}," in page["example"]
    assert f"the answer is {card['answer']}," in page["example"]
    assert len(lines) == len(SUM) + len(RULE)


def with_limits(X, page):
    """The rows, and then copies of some with each limit of each line put in."""
    limits = [
        (line["column"], float(line[key]))
        for card in page["cards"]
        for line in card["lines"]
        for key in ("value", "from", "to")
        if isinstance(line.get(key), int | Fraction)
    ]
    assert limits
    return pd.concat([X, *(X[:25].assign(**{name: x}) for name, x in limits)])


@pytest.mark.parametrize("task", ["classes", "quantity"])
def test_a_fitted_scorecard_is_exactly_its_printed_json(task, tmp_path):
    X, y = readings(700, noise=3.0)
    wear = 0.3 * X.torque + 4 * (X.grade == "L") + 0.1 * X.temperature
    X.loc[::9, "torque"], X.loc[::11, "grade"] = np.nan, None
    kind, y = (ScorecardClassifier, y) if task == "classes" else (ScorecardRegressor, wear)
    estimator = kind(max_lines=12, n_jobs=1).fit(X, y)
    page = printed(estimator.model_, tmp_path)
    rows = with_limits(X, page)
    worked = [by_hand(page, row) for row in rows.to_dict("records")]
    if task == "quantity":
        totals = [float(total) for _, total in worked]
        np.testing.assert_allclose(totals, estimator.predict(rows), 1e-5)
        counted = explain.rules(estimator, X, y).cards
        total = sum(card.covered * card.error for card in counted if card.covered)
        assert total == pytest.approx(abs(estimator.predict(X) - y).sum(), 1e-3)
        return
    assert [card["answer"] for card, _ in worked] == estimator.predict(rows).tolist()
    for card in page["cards"]:
        own = [label for (won, _), label in zip(worked, y, strict=False) if won is card]
        assert (card["rows"], card["right"]) == (len(own), own.count(card["answer"]))
