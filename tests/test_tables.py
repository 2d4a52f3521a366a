"""Files as people save them give the clean table, or an error that names the cause."""

import csv
import gzip
import io
import json
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from pellucid.tables import source, spool
from pellucid.tables.formats import open_table
from pellucid.tables.options import Reading, Roles
from pellucid.tables.training import read_training
from pellucid.tables.write import csv_writer

RNG = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "torque": RNG.normal(40, 10, 40).round(2),
        "speed": RNG.integers(1000, 3000, 40).astype(float),
        "drift": [None if k % 7 == 3 else x for k, x in enumerate(RNG.normal(size=40).round(4))],
        "grade": RNG.choice(["L", "M", "Höhe"], 40),
        "state": RNG.choice(["ok", "failure"], 40),
    }
)
TEXT = CLEAN.write_csv()
HEADER, BODY = TEXT.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, reading=None, **roles):
        path = tmp_path / "table"
        if isinstance(content, pl.DataFrame):
            content = content.write_csv()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training(path, reading or Reading(), Roles(**roles))

    return read


def written(method, **options):
    getattr(CLEAN, method)(stream := io.BytesIO(), **options)
    return stream.getvalue()


def arff():
    names = [f"@attribute {name} numeric" for name in CLEAN.columns[:3]]
    names += ["@attribute grade {L,M,Höhe}", "@attribute state {ok,failure}"]
    rows = CLEAN.write_csv(include_header=False, null_value="?")
    return "\n".join(["% a comment", "@relation pump", *names, "@data", rows])


SAME = {
    "clean": TEXT,
    "byte-order mark": "\ufeff" + TEXT,
    "windows": TEXT.replace("\n", "\r\n"),
    "tabs": CLEAN.write_csv(separator="\t"),
    "decimal commas": CLEAN.write_csv(separator=";", decimal_comma=True),
    "aligned": CLEAN.write_csv(null_value="?").replace(",", "   "),
    "title": "Pump log, March\n\n" + TEXT,
    "empty rows": TEXT.replace("ok\n", "ok\n\n,,,,\n", 3),
    "padded": TEXT.replace(",", " , "),
    "closing separators": TEXT.replace("\n", ",\n"),
    "quoted": CLEAN.write_csv(quote_style="always"),
    "units": f"{HEADER}\nNm,rpm,mm,,\n{BODY}",
    "totals": f"{TEXT}Total,{CLEAN['speed'].sum()},{CLEAN['drift'].sum()},,\n",
    "thousands": CLEAN.with_columns(speed=pl.Series(f"{x:,}" for x in CLEAN["speed"])).write_csv(),
    "case": TEXT.replace(",ok\n", ",OK\n", 2),
    "unicode form": TEXT.replace("Höhe", unicodedata.normalize("NFD", "Höhe"), 2),
    **{gap: CLEAN.write_csv(null_value=gap) for gap in ("?", "NA", "#N/A")},
    "gzip": gzip.compress(TEXT.encode()),
    "parquet": written("write_parquet"),
    "excel": written("write_excel"),
    "json lines": CLEAN.write_ndjson(),
    "json with NaN": CLEAN.write_ndjson().replace("null", "NaN"),
    "arff": arff(),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_table(read, form):
    assert_frame_equal(read(SAME[form]).frame, CLEAN)


def test_a_table_without_a_header_keeps_its_first_row(read):
    assert read(BODY).frame.rows() == CLEAN.rows()


def test_another_encoding_needs_naming(read):
    with pytest.raises(ValueError, match=r"`encoding`.*cp1251 for Cyrillic"):
        read(TEXT.encode("cp1252"))
    assert_frame_equal(read(TEXT.encode("cp1252"), Reading(encoding="cp1252")).frame, CLEAN)


def test_libsvm_fills_absent_features_with_zero(read):
    table = read("+1 1:0.5 3:2\n-1 2:1.5\n+1 1:0.25\n").frame
    assert table.rows() == [(0.5, 0, 2, "+1"), (0, 1.5, 0, "-1"), (0.25, 0, 0, "+1")]


@pytest.mark.parametrize("names", [["None", "Some"], ["NA", "EU"], ["007", "7"], ["-1", "+1"]])
def test_labels_and_categories_stay_what_they_are(read, names):
    table = CLEAN.with_columns(grade=pl.Series(names * 20), state=pl.Series(names * 20))
    found = read(table, categorical=["grade"] if "+1" in names else None)
    assert_frame_equal(found.frame, table)


def test_na_is_a_gap_among_categories_if_it_is_one_among_numbers(read):
    table = CLEAN.with_columns(pl.col("grade").replace("L", None))
    assert_frame_equal(read(table.write_csv(null_value="NA")).frame, table)


def changed(name, row, cell):
    return CLEAN.with_columns(CLEAN[name].cast(pl.String).scatter(row, cell))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed("torque", 5, "broken"), "'torque' holds numbers, but row 7 has 'broken'"),
        (changed("torque", 5, "inf"), "infinity in row 7"),
        (CLEAN.with_columns(pl.format("{} {}", "torque", "grade")), "numbers with a unit"),
        (changed("grade", 5, "x" * 100_001), "limit of 100,000 characters"),
        (TEXT + "1,2\n", "Row 42 has 2 cells"),
        (CLEAN.with_columns(state=pl.lit("ok")), "only one class"),
        ("a;b\n" + "1.234;x\n2.345;y\n" * 5, "`decimal='.'`"),
        (",".join(f"c{j}" for j in range(20_001)), "limit is 20,000"),
        ('{"a": 1}\n{"a": 2,}\n', "Line 2 is not one JSON object"),
        ("@relation r\n@attribute a real [0, 1]\n@inputs a\n@data\n1\n", "KEEL"),
        ("2 2 1\n0 1\n1\n1 1\n0\n", "FANN"),
        (SAME["gzip"][:-20], "damaged or cut short"),
        (SAME["parquet"][:-20], "damaged or cut short"),
        (HEADER, "empty"),
        ("", "empty"),
    ],
    ids=lambda x: x[:24] if isinstance(x, str) else "",
)
def test_a_bad_table_gets_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_ids_times_text_and_unlabelled_rows_are_left_out_with_a_notice(read, caplog):
    extras = {
        "n": range(1, 41),
        "when": [f"2024-03-01 10:{k:02}" for k in range(40)],
        "unix": range(1_700_000_000, 1_700_002_400, 60),
        "remark": [f"seen by the night shift, entry {k}" for k in range(40)],
    }
    found = read(pl.DataFrame(extras).hstack(changed("state", 0, None)))
    assert_frame_equal(found.frame, CLEAN[1:])
    assert all(word in caplog.text for word in [*map(repr, extras), "1 row with no value"])


def test_names_that_look_like_patterns_are_only_names(read):
    found = read(CLEAN.rename({"torque": "^.*$", "state": "*"}), target=["*"])
    assert found.frame.rows() == CLEAN.rows()


def test_options_override_the_guesses(read):
    found = read(CLEAN, target=["1"], ignore=["DRIFT"], categorical=["speed"])
    assert (found.task, found.targets) == ("regression", ["torque"])
    assert found.X.columns == ["speed", "grade", "state"]
    assert found.X.dtypes == [pl.Enum, pl.String, pl.String]
    with pytest.raises(ValueError, match="did you mean 'state'"):
        read(CLEAN, target=["stat"])


def test_later_batches_can_change_a_guess(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 100)
    late = pl.Series([None] * 150 + ["a", "b"] * 25)
    table = pl.DataFrame({"x": RNG.random(200), "late": late, "y": np.arange(200.0) // 4})
    found = read(table)
    assert found.task == "regression"
    assert_frame_equal(found.frame, table)


def test_a_large_table_is_spooled_whole(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 200)
    monkeypatch.setattr(spool, "MOST_ROWS", 20)
    found = read(SAME["case"])
    assert found.large
    assert found.classes == dict(CLEAN["state"].value_counts().iter_rows())
    assert_frame_equal(pl.concat(map(found.schema.finish, found.spool)), CLEAN)


WORDS = st.text("ab é漢,;\t|\"'\n#", min_size=1, max_size=6).map(lambda text: f"w{text}w")
NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(NUMBERS, WORDS, NUMBERS), min_size=1, max_size=12),
    form=st.sampled_from([",", ";", "\t", "|", "json"]),
    block=st.sampled_from([16, 2**20]),
)
def test_cells_survive_a_round_trip(tmp_path_factory, rows, form, block):
    path, names = tmp_path_factory.getbasetemp() / "round-trip", ["first", "word", "last"]
    with path.open("w", newline="", encoding="utf-8") as stream:
        if form == "json":
            stream.writelines(json.dumps(dict(zip(names, x, strict=True))) + "\n" for x in rows)
        else:
            csv.writer(stream, delimiter=form).writerows([names, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK", block)
        table = pl.concat(open_table(path, Reading(), names).batches())
    assert table[names].cast({"first": float, "last": float}).rows() == rows


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text('=+-@\t 1a,"\n', min_size=1, max_size=5), min_size=1, max_size=6))
def test_written_text_is_kept_but_never_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with csv_writer(path) as write:
        write(pl.DataFrame({"text": texts, "n": 1}))
    with path.open(newline="") as stream:
        cells = [row[0] for row in csv.reader(stream)][1:]
    assert [cell.removeprefix("'") for cell in cells] == texts
    for cell in cells:
        assert cell.lstrip()[:1] not in set("=+-@") or set(cell[1:]) <= set("1,")
