"""A model reads later tables as it read the first, from any source, and gives no row away."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import run
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_array_equal

import pellucid
from pellucid.network import overlap
from pellucid.network.overlap import sketch, training_overlap
from pellucid.network.schema.batches import read_rows
from pellucid.network.schema.trained import read_test, stamped
from pellucid.tables.options import Reading, Roles
from pellucid.tables.training import read_training

RNG = np.random.default_rng(0)
N = 120
PUMPS = pl.DataFrame(
    {
        "temp": RNG.normal(60, 8, N).round(1),
        "rpm": RNG.integers(900, 3000, N).astype(float),
        "ratio": RNG.uniform(0.5, 3, N).round(3),
        "site": RNG.choice(["Цех", "007", "AA"], N),
    }
).with_columns(
    state=pl.when(pl.col("temp") + pl.col("rpm") / 100 > 80)
    .then(pl.lit("bad"))
    .otherwise(pl.lit("ok")),
    temp=pl.when(pl.int_range(N) % 9 > 0).then("temp"),
    site=pl.when(pl.int_range(N) % 11 > 0).then("site"),
)
X = PUMPS.drop("state")
SWAPPED = str.maketrans(".,", ",.")


def written(table, separator=",", comma=False, grouped=False, gap="", unit=""):
    """The table's text, as some program would save it."""

    def cell(name, value):
        if not isinstance(value, float):
            return value or gap
        text = f"{value:,g}" if grouped else f"{value:g}"
        text = (text.translate(SWAPPED) if comma else text) + (unit if name == "temp" else "")
        return f'"{text}"' if separator in text else text

    rows = ([cell(*pair) for pair in row.items()] for row in table.to_dicts())
    return "".join(separator.join(row) + "\n" for row in [table.columns, *rows])


def fitted(X, y):
    return pellucid.PrototypeClassifier(algorithm="classic", false_alarm_rate=None).fit(X, y)


@pytest.fixture(scope="module")
def plain():
    return fitted(X, PUMPS["state"]).model_


DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t"),
        "comma": st.booleans(),
        "grouped": st.booleans(),
        "gap": st.sampled_from(["", "NA", "-999", "void"]),
        "unit": st.sampled_from(["", " °C"]),
    }
)


@settings(max_examples=16, derandomize=True, deadline=None, database=None)
@given(
    dialect=DIALECTS,
    encoding=st.sampled_from(["utf-8", "cp1251", "utf-16"]),
    rows=st.lists(st.integers(0, N - 1), min_size=1, max_size=4),
)
def test_a_row_is_read_alike_alone_among_others_and_from_any_source(
    plain, tmp_path_factory, dialect, encoding, rows
):
    path, gap = tmp_path_factory.getbasetemp() / "rows.txt", dialect["gap"]

    def values(text, encoding=encoding):
        path.write_text(text, encoding)
        return model.values(read_rows(model, path, Reading()).X)

    path.write_text(written(PUMPS, **dialect), encoding)
    reading = Reading(encoding=encoding, missing=[gap] if gap in ("-999", "void") else None)
    training = read_training(path, reading, Roles())
    assert training.X.equals(X)
    assert read_test(training, path, Reading()).X.equals(X)
    model, expected = stamped(plain, training), plain.values(X)
    assert_array_equal(values(written(PUMPS, **dialect)), expected)
    assert_array_equal(values(X.write_csv(), "utf-8"), expected)
    assert_array_equal(values(text := written(X[rows], **dialect)), expected[rows])
    texts = pl.read_csv(text.encode(), separator=dialect["separator"], infer_schema=False)
    if not (dialect["comma"] or dialect["grouped"]):
        frame = pd.read_csv(io.StringIO(text), sep=dialect["separator"])
        assert_array_equal(model.values(frame), expected[rows])
    for frame in (texts, texts.to_pandas(), texts.to_arrow(), X[rows].to_arrow()):
        assert_array_equal(model.values(frame), expected[rows])


@pytest.mark.parametrize("separator", ";\t")
def test_a_row_from_another_program_is_read_alike_alone_and_among_others(
    plain, tmp_path, separator
):
    for text in ("61|2.800|1|AA", "61|2.800|1,250|AA\n61,5|950|1|AA", "61|2,800|1.250|AA"):
        (tmp_path / "rows").write_text(f"temp|rpm|ratio|site\n{text}\n".replace("|", separator))
        row = read_rows(plain, tmp_path / "rows", Reading()).X.row(0)
        assert row[1:3] == (2800, 1.25 if "250" in text else 1)
    assert read_rows(plain, tmp_path / "rows", Reading(decimal=",")).X.row(0)[1:3] == (2.8, 1250)


def test_predict_on_the_training_file_gives_the_estimators_answers(tmp_path):
    data, saved = tmp_path / "log.txt", tmp_path / "log.json"
    data.write_text(written(PUMPS, ";", comma=True, grouped=True, gap="-999"), "cp1251")
    options = ("--missing=-999", "--encoding", "cp1251", "--algorithm", "classic")
    assert run("fit", data, "-o", saved, *options).code == 0
    expected = fitted(*pellucid.read_table(data, missing=-999, encoding="cp1251")).predict(X)
    answers = pl.read_csv(run("predict", saved, data).out.encode())["prediction"]
    assert answers.to_list() == expected.tolist()
    marked = X.with_columns(pl.col("temp").fill_null(-999).cast(pl.Float32))
    assert_array_equal(pellucid.load(saved).predict(marked), expected)


def test_no_row_that_could_be_data_is_dropped(plain, tmp_path):
    body = "".join(f"{10 + k},{1000 + k},{k + 1},AA\n" for k in range(5))
    header = "temp,rpm,ratio,site\n"
    for text, count in (
        (f"{header}{body}60,5010,15,Yard\n", 6),
        (f"{header}{body}60,5010,15,\n", 6),
        (f"{header}{body}61,2000,2,Total\n", 6),
        (f"{header}-,-,-,AA\n{body}", 6),
        (f"5,6,7,new\n{body}", 6),
        (f"{header}{body}Total,5010,15,\n", 5),
    ):
        (tmp_path / "rows").write_text(text)
        assert len(read_rows(plain, tmp_path / "rows", Reading()).X) == count, text


def test_integer_names_are_names():
    frame, y = pd.DataFrame(RNG.normal(size=(60, 3)), columns=[410, 520, 630]), np.arange(60) % 2
    model = fitted(frame, y).model_
    assert_array_equal(model.values(frame[[630, 410, 520]]), frame.to_numpy(np.float32))
    with pytest.raises(ValueError, match="no column '410'"):
        model.predict(pd.DataFrame(frame.to_numpy()))
    numbered = frame.set_axis(range(3), axis=1)
    with pytest.raises(ValueError, match="Column 2 stands in place 0"):
        fitted(numbered, y).predict(numbered[[2, 0, 1]])


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["007", "012"], [7, 12]),
        (pd.Categorical([0.1, 0.7]), np.float32([0.1, 0.7])),
        (pd.Categorical(np.float32([0.1, 0.7])), [0.1, 0.7]),
        (pd.Categorical([1, 2]), ["1.0", "2"]),
        (["Ok", "Worn"], [" ok.", "WORN"]),
    ],
)
def test_a_category_is_matched_in_any_type(trained, later):
    model = fitted(pd.concat([pd.DataFrame({"code": trained})] * 5), [0, 1] * 5).model_
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        assert model.values(frame({"code": later})).tolist() == [[0], [1]]
    with pytest.warns(UserWarning, match="none of the values in column 'code'"):
        model.predict(pd.DataFrame({"code": [33, 44]}))


def test_a_pyarrow_table_gives_the_same_model(plain):
    assert (
        fitted(X.to_arrow(), PUMPS["state"].to_arrow()).model_.values(X).tobytes()
        == plain.values(X).tobytes()
    )


def test_codes_stay_categories_from_the_file_to_the_model(tmp_path):
    pl.DataFrame({"zip": np.arange(200) % 40 + 1000, "y": np.arange(200) % 2}).write_csv(
        tmp_path / "t"
    )
    column = fitted(*pellucid.read_table(tmp_path / "t", categorical="zip")).model_.columns[0]
    assert len(column.categories) == 40


@pytest.mark.parametrize("method", ["prototype", "rbf", "perceptron"])
def test_a_model_file_names_no_rare_category_and_no_extreme(tmp_path, method):
    pay = RNG.integers(20_000, 90_000, N).astype(float)
    pay[:2] = 1_234_567, 1_111
    ward = np.array(["Ann Example", "Bo Example", "Bo Example", *RNG.choice(["A", "B"], N - 3)])
    table = pl.DataFrame({"pay": pay, "ward": ward, "ill": (pay > 50_000) ^ (ward == "A")})
    table.write_csv(tmp_path / "people.csv")
    saved = tmp_path / "people.json"
    assert run("fit", tmp_path / "people.csv", "-o", saved, "--method", method).code == 0
    text = saved.read_text()
    numbers = set(map(float, re.findall(r"-?\d+\.?\d*(?:e-?\d+)?(?=[,\]\s])", text)))
    assert "Example" not in text
    assert not numbers & {*np.sort(pay)[[0, 1, -2, -1]]}


def test_the_sketch_tells_of_tables_and_not_of_a_row(plain):
    values = RNG.normal(size=(4000, 4)).astype(np.float32)
    seen = sketch(values[:2000])
    model = replace(plain, record=replace(plain.record, seen=seen))
    shares = [
        training_overlap(model, x).share
        for x in (values[1999::-1], values[:800], values, values[2000:])
    ]
    assert shares == [1, pytest.approx(1, abs=0.35), pytest.approx(0.5, abs=0.2), 0]
    assert training_overlap(model, values[:1].repeat(5000, 0)) == (0, 1)
    # The best test of one row reads its counter, and barely beats a coin.
    places, signs = overlap._places(overlap._keys(values[:2000]), len(seen) - 8)
    assert np.mean(signs * np.frombuffer(seen[8:], np.int8)[places] > 0.5) < 0.58


def test_a_model_with_no_sketch_knows_its_whole_table(plain):
    model, truth = replace(plain, record=replace(plain.record, seen=b"")), PUMPS["state"] == "ok"
    values, truth = model.values(X), truth.to_numpy().astype(np.intp)
    assert training_overlap(model, values, truth).share == 1
    assert training_overlap(model, values + 1, truth) == (0, 1)


@pytest.mark.parametrize(
    "text",
    [
        "My prediction for the pump\n",
        "prediction\nIt fails in May, I think.\n",
        "id,truth,prediction\n1,ok,ok\n",
        '{"note": "pellucid-model prediction"}',
        "<html><title>prediction</title></html>",
    ],
)
def test_only_an_earlier_output_is_replaced(plain, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    plain.save("model.json")
    PUMPS.write_csv("rows.csv")
    Path("notes").write_text(text)
    for command in (
        "predict model.json rows.csv -o",
        "fit rows.csv -o",
        "report model.json rows.csv -o",
    ):
        assert "exists and is not" in run(*command.split(), "notes").err
    assert Path("notes").read_text() == text
    for options in ("--keep SITE --probabilities", "", "--keep rpm"):
        assert run("predict", "model.json", "rows.csv", "-o", "out", *options.split()).code == 0
