import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from commands import run
from machines import fitted, readings
from markdown_it import MarkdownIt
from reference import random_model, random_rows

from pellucid import PrototypeClassifier, explain, load


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pump")
    X, y = readings(300, seed=1)
    X.loc[6, "hum"] = 40.0
    X.assign(target=y).to_csv(folder / "rows.csv", index=False)
    fitted().save(folder / "model.json")
    return folder / "model.json", folder / "rows.csv"


def lines(*arguments):
    result = run(*arguments, "--json")
    assert result.code == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def meets(condition, value):
    if condition["one_of"] is not None:
        return value in condition["one_of"]
    low, high = condition["above"], condition["at_most"]
    return (low is None or value > low) and (high is None or value <= high)


def test_the_json_rules_can_be_run_and_give_the_printed_counts(files):
    found, table = run("rules", *files, "--json").json, pd.read_csv(files[1])
    first = [
        next(x for x in found["rules"] if all(meets(c, row[c["column"]]) for c in x["conditions"]))
        for row in table.to_dict("records")
    ]
    said = np.array([rule["answer"] for rule in first])
    assert [x["covered"] for x in found["rules"]] == [first.count(x) for x in found["rules"]]
    assert found["accuracy"] == (said == table.target).mean()
    assert found["agreement"] == (said == fitted().predict(table)).mean()


def test_rules_say_which_rows_they_were_counted_on(files):
    assert "On 3,000 training rows they agree" in run("rules", files[0]).out
    assert "On 300 rows they agree" in run("rules", *files).out


def test_explain_gives_a_line_a_row_whose_parts_sum_to_the_margin(files):
    entries, table = lines("explain", *files), pd.read_csv(files[1])
    assert [x["row"] for x in entries] == list(range(1, 301))
    assert [x["prediction"] for x in entries] == fitted().predict(table).tolist()
    assert [x["status"] for x in entries] == fitted().status(table).tolist()
    sums = [x["baseline"] + sum(x["contributions"].values()) for x in entries]
    np.testing.assert_allclose(sums, [x["margin"] for x in entries], 1e-9, 1e-9)
    np.testing.assert_allclose(sums, np.diff(np.sort(fitted().scores(table)))[:, -1], 1e-4, 1e-3)
    assert entries[6]["most_unusual"] == "hum"
    assert lines("explain", *files, "--row", 250, "--row", 7) == [entries[6], entries[249]]


def test_explain_in_words(files):
    text = run("explain", *files, "--row", 7, "--flip").out
    assert "Row 7: " in text and "most of all in hum (40)" in text and "It would be " in text
    assert lines("explain", *files, "--importance")[0]["column"] in ("torque", "speed", "grade")


def test_explain_takes_one_of_several_targets(tmp_path):
    model = random_model(0, "tanh", regression=True)
    model.save(tmp_path / "m.json")
    table = pd.DataFrame(random_rows(model, 20), columns=model.features)
    table.to_csv(tmp_path / "t.csv", index=False)
    command = "explain", tmp_path / "m.json", tmp_path / "t.csv"
    entries = lines(*command, "--target", "y2")
    np.testing.assert_allclose([x["margin"] for x in entries], model.predict(table)[:, 2], 1e-4)
    assert "DeepLIFT" in run(*command, "--target", "y2").out
    assert "'y0', 'y1', 'y2'" in run(*command).err
    assert "no decision to flip" in run(*command, "--flip").err
    assert "pellucid explain" in run("rules", tmp_path / "m.json").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "--row", 301], "no row 301"),
        (["explain", "--importance", "--flip"], "covers all rows"),
        (["rules", "--exact"], "leave DATA out"),
        (["rules", "--json", "--markdown"], "Choose one"),
    ],
)
def test_mistakes_are_named(files, arguments, message):
    result = run(*arguments, *files)
    assert result.code == 2 and message in result.err and not result.out


NUMBER, CATEGORY = "<b>a|b</b> [red]*x*\x1b[31m\n# ```'\"\\", "温度 [t](u) &amp; \u202e$x$"
LEVELS, LABELS = ["<i>|_a_", "b'\"\n`c`"], ["![x](y)\x07", "<script>|\nδ"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    X = pd.DataFrame({NUMBER: rng.normal(size=400), CATEGORY: rng.choice(LEVELS, 400)})
    y = np.where((X[NUMBER] > 0) & (X[CATEGORY] == LEVELS[0]), *LABELS)
    PrototypeClassifier(n_jobs=1).fit(X, y).model_.save(folder / "model.json")
    X.to_parquet(folder / "rows.parquet")
    return folder / "model.json", folder / "rows.parquet"


@pytest.mark.parametrize(
    "command",
    ["rules", "rules --markdown", "rules --json", "explain --flip --row 1", "explain --importance"],
)
def test_names_cannot_act_on_a_terminal(awkward, command):
    result = run(*command.split(), *awkward)
    assert result.code == 0, result.err
    assert "b</b" in result.out.replace("\\", "")
    assert result.out.replace("\n", "").isprintable() and "\n# " not in result.out


def test_names_stay_text_in_markdown(awkward):
    tokens = MarkdownIt().enable("table").parse(run("rules", awkward[0], "--markdown").out)
    cells = [b.children for a, b in pairwise(tokens) if a.type == "td_open"]
    assert len(cells) == 6 * len(explain.rules(load(awkward[0])).rules)
    assert {x.markup for cell in cells for x in cell if x.type != "text"} == {"*", "**"}
    shown = "".join(x.content for cell in cells for x in cell)
    assert "<b>a|b</b> [red]*x*\\x1b[31m\\n# ```'\"\\ is" in shown and "[t](u) &amp;" in shown


def test_names_survive_json_and_the_exact_procedure(awkward):
    model, table = load(awkward[0]), pd.read_parquet(awkward[1])
    entries = lines("explain", *awkward)
    assert list(entries[0]["contributions"]) == [NUMBER, CATEGORY]
    assert [x["prediction"] for x in entries] == model.predict(table).tolist()

    program, space = run("rules", awkward[0], "--exact").out, {}
    exec(program, space)
    assert list(map(space["decide"], table.to_dict("records"))) == model.predict(table).tolist()
    assert program.replace("\n", "").isprintable()
    (fenced,) = MarkdownIt().parse(run("rules", awkward[0], "--exact", "--markdown").out)
    assert fenced.content == program
    outputs = run("rules", awkward[0], "--exact", "--json").json["outputs"]
    assert [x["class"] for x in outputs] == LABELS
