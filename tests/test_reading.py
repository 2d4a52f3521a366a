"""Files from loggers, labs and clinics: nothing is dropped, merged or misread on a guess."""

import io
import json
import re
import zipfile
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from sklearn.datasets import dump_svmlight_file

from pellucid.tables.options import Reading, Roles
from pellucid.tables.reader import read_table
from pellucid.tables.training import read_training

RNG = np.random.default_rng(1)
N = 60
CLEAN = pl.DataFrame(
    {
        "flow": RNG.uniform(1, 9, N).round(3),
        "head": RNG.uniform(10, 90, N).round(1),
        "site": RNG.choice(["Dock", "Yard"], N),
        "state": RNG.choice(["normal", "failure"], N),
    }
)
TEXT = CLEAN.write_csv()
HEADER, BODY = TEXT.split("\n", 1)
FIRST, SECOND = CLEAN[:25].write_csv(), CLEAN[25:].write_csv()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        content = content.write_csv() if isinstance(content, pl.DataFrame) else content
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        X, y = read_table(tmp_path / "table", **options)
        return X.with_columns(y)

    return read


def workbook(fill=None, sheets=None):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for name, rows in (sheets or {"Data": [CLEAN.columns, *CLEAN.rows()]}).items():
            sheet = book.add_worksheet(name)
            for k, row in enumerate(rows):
                sheet.write_row(k, 0, row)
        sheet.activate()
        if fill:
            fill(book, sheet)
    return stream.getvalue()


def german(values):
    return pl.Series([str(x).replace(".", ",") for x in values])


def arff():
    head = "@RELATION\tr\n@attribute\tflow\tINTEGER\n@attribute 'head' real % metres\n"
    head += "@attribute site {Dock, Yard}\n@attribute state {'normal','failure'}\n@DATA\n"
    rows = [f"{a}, {b},'{c}',\t{d}, {{2}} % weighed" for a, b, c, d in CLEAN[:20].rows()]
    rows += [f"{a},{b},{c},{d}," for a, b, c, d in CLEAN[20:40].rows()]
    for a, b, c, d in CLEAN[40:].rows():
        rows.append(f"{{0 {a}, 1 {b}, {'2 Yard, ' if c == 'Yard' else ''}3 {d}}}")
    return head + "\n".join(rows)


MIXED = CLEAN.with_columns(head=german(CLEAN["head"]))
PREAMBLE = "Scope\t2\t\t\nChannels\t2\t2\t\nUnit\tV\tV\t\n***End***\t\t\t\n"
NOTES = [["item", "meaning"], *([k, f"about {k}"] for k in range(30))]
SAME = {
    "header again": FIRST + "\ufeff" + SECOND,
    "comment again": f"# boot 10:00\n{FIRST}# boot 11:30, cold\n{SECOND}",
    "title again": f"Started 10:00\n{FIRST}Started 11:30\n{SECOND}",
    "units again": "".join(x.replace("\n", "\nl/s,m,,\n", 1) for x in (FIRST, SECOND)),
    "dashes for units": f"{HEADER}\n-,-,,\n{BODY}",
    "row numbers from R": HEADER + "".join(f"\n{k},{x}" for k, x in enumerate(BODY.split(), 1)),
    "closing note": TEXT + "End of log\n",
    "wide title": f"TOA5,station,CR1000,7,os,cpu\n{HEADER}\nl/s,m,,\nAvg,Avg,,\n{BODY}",
    "wider header": PREAMBLE + f"{HEADER},Comment\n{BODY}".replace(",", "\t"),
    "oscilloscope": f"{HEADER},Start,Increment\nVolt,Volt,,,-0.006,1e-5\n{BODY}",
    "numpy header": "# " + TEXT,
    "numpy header, aligned": "# " + TEXT.replace(",", " "),
    "label cut short": TEXT + "1.5,20,Dock,fai",
    "row cut short": TEXT + "1.5,2",
    "padding": "".join(
        f"{line};;{',' * (k % 4)}\n" for k, line in enumerate(TEXT.replace(",", ";").split(), 3)
    ),
    "stray column": TEXT.replace("\n", ",\n").replace("failure,\n", "failure,7\n", 2),
    "units in cells": CLEAN.with_columns(pl.format("{}℃", "flow"), pl.format("{}% wet", "head")),
    "money": CLEAN.with_columns(
        pl.format("${}", "flow"), pl.format("{} m3/h", german(CLEAN["head"])).alias("head")
    ),
    "long ids": pl.DataFrame({"PID": [f"0{7919 * k**3 + 10**10}" for k in range(N)]}).hstack(CLEAN),
    "utf-16": TEXT.encode("utf-16"),
    "group names": f"Sensors,,site,state\nflow,head,,\n{BODY}",
    "typed numbers, excel": workbook(sheets={"Data": [CLEAN.columns, *MIXED.rows()]}),
    "typed numbers, json": MIXED.write_ndjson(),
    "typed and text, json": MIXED[:1]
    .cast({"flow": str})
    .with_columns(flow=german([f"{CLEAN[0, 0]}0"]))
    .write_ndjson()
    + MIXED[1:].write_ndjson(),
    "hidden sheet": workbook(
        lambda book, _: book.worksheets()[0].hide(),
        {"Lookup": NOTES * 9, "Data": [CLEAN.columns, *CLEAN.rows()]},
    ),
    "pandas index": CLEAN.to_pandas()
    .set_axis(pd.Index([f"s{k}" for k in range(N)], name="tag"))
    .to_parquet(),
    "arff": arff(),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_table(read, form):
    assert_frame_equal(read(SAME[form]), CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("a,a,a_2,y", ["a", "a_3", "a_2", "y"]),
        ('"Flow\r\n(l/s)",b,c,y', ["Flow (l/s)", "b", "c", "y"]),
        ("# of cycles,b,c,y", ["# of cycles", "b", "c", "y"]),
        ("#1,#2,c,y", ["#1", "#2", "c", "y"]),
        ("Pump,,Place,Label\nflow,head,,", ["flow", "head", "Place", "Label"]),
    ],
)
def test_awkward_names_are_kept(read, header, names):
    table = read(f"{header}\n{BODY}")
    assert (table.columns, table.rows()) == (names, CLEAN.rows())


def test_a_measurement_is_not_taken_for_an_id(read):
    gas, sweep = RNG.permutation(9000)[:N], np.arange(N) * 25 + 1000
    table = pl.DataFrame({"speed": sweep, "NO": gas, "No": np.arange(N) + 1}).hstack(CLEAN)
    assert read(table).columns == ["speed", "NO", *CLEAN.columns]


def test_spellings_stay_apart_only_if_they_behave_differently(read):
    gene = RNG.choice(["AA", "Aa", "aa"], N)
    table = CLEAN.with_columns(site=gene, state=np.where(gene == "aa", "ill", "well"))
    assert read(table)["site"].to_list() == gene.tolist()
    assert read(table.with_columns(CLEAN["state"]))["site"].n_unique() == 1
    assert read(table, match_case=False)["site"].n_unique() == 1


def test_none_beside_numbers_is_a_label(read):
    labels = ["None", "1", "2"] * (N // 3)
    assert read(CLEAN.with_columns(state=pl.Series(labels)))["state"].to_list() == labels


def test_na_among_labels_is_kept_unless_the_numbers_use_it(read):
    labels = ["None", "NA", "Mild"] * (N // 3)
    assert read(CLEAN.with_columns(state=pl.Series(labels)))["state"].to_list() == labels


def test_aligned_names_may_hold_spaces(read):
    table = read("Flow (l/s)  Head m  site  state\n" + BODY.replace(",", "   "))
    assert (table.columns[:2], table.rows()) == (["Flow (l/s)", "Head m"], CLEAN.rows())


def test_a_subject_is_a_group_and_a_category_is_not(tmp_path):
    extras = {
        "PatientID": [f"P{k // 4}" for k in range(N)],
        "supplier_id": np.arange(N) % 12,
        "device": ["phone", "tablet", "desk", "watch", "car"] * (N // 5),
    }
    pl.DataFrame(extras).hstack(CLEAN).write_csv(tmp_path / "visits.csv")
    found = read_training(tmp_path / "visits.csv", Reading(), Roles())
    assert (found.group, found.X.columns[:2]) == ("PatientID", ["supplier_id", "device"])
    assert found.groups.tolist() == (np.arange(N) // 4).tolist()
    kept = read_training(tmp_path / "visits.csv", Reading(), Roles(categorical=["PatientID"]))
    assert (kept.group, kept.X.columns[0]) == (None, "PatientID")


def changed(name, rows, cells):
    return CLEAN.with_columns(CLEAN[name].cast(pl.String).scatter(rows, cells))


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (changed("head", [4, 9, 30], "-200").select("flow", "head"), "missing=-200"),
        (CLEAN.with_columns(state=pl.Series([0, 1, 2, -999] * (N // 4))), "missing=-999"),
        (changed("head", [4, 9], ["ERR", "ovl"]), "missing=['ERR', 'ovl']"),
        (FIRST + "restart,by,the,watchdog\n" + SECOND.split("\n", 1)[1], "drop_rows='27'"),
        (FIRST + "1,2\n3\n" + SECOND.split("\n", 1)[1], "drop_rows='27,28'"),
        (changed("flow", [4, 9], ["2,5", "1,250"]), "decimal=','"),
        ("1 1:2\n0 2:1\n" * 30 + "1 2:x\n", "drop_rows=61"),
        (arff().replace("@DATA\n", "@DATA\n1,2\n"), "drop_rows=7"),
        (workbook(sheets={"Notes": NOTES, "Data": [CLEAN.columns, *CLEAN.rows()]}), "sheet='Data'"),
        (CLEAN.with_columns(state=np.where(CLEAN["flow"] > 5, "AA", "aa")), "match_case=True"),
    ],
    ids=lambda x: x if isinstance(x, str) and len(x) < 30 else "",
)
def test_the_first_remedy_works(read, content, remedy):
    with pytest.raises(ValueError, match="`") as refusal:
        read(content)
    assert re.search(r"`(.*?)`", str(refusal.value))[1] == remedy
    assert len(read(content, **eval(f"dict({remedy})"))) >= 45


def test_an_empty_target_is_named(read):
    with pytest.raises(ValueError, match="No row has a value for the target 'state'"):
        read(CLEAN.with_columns(state=None), target="state")


def test_a_real_zero_or_a_declared_extreme_is_no_marker(read):
    costs = pl.DataFrame({"x": CLEAN["flow"], "cost": (CLEAN["head"] + 900) * (CLEAN["flow"] > 3)})
    assert len(read(costs)) == N
    assert len(read(costs.with_columns(pl.col("cost").replace(0, -200)), numeric="cost")) == N


def test_a_workbook_loses_no_cell_in_silence(read, caplog):
    def fill(book, sheet):
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
        sheet.merge_range("C5:C7", "Pier")
        hours = book.add_format({"num_format": "[h]:mm:ss"})
        for k in range(N):
            sheet.write_datetime(k + 1, 0, timedelta(minutes=47 * k), hours)

    table = read(workbook(fill))
    assert table["flow"].to_list() == [47 * 60 * k for k in range(N)]
    assert table["site"][3:6].to_list() == ["Pier"] * 3
    assert table["head"][1] is None
    assert "1 error cell as gaps, first B3" in caplog.text


def test_a_formula_that_was_never_worked_out_is_refused(read):
    content = workbook(lambda _, sheet: sheet.write_formula("B3", "=A3*10", None, ""))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert b"<f>A3*10</f><v></v>" in archive.read("xl/worksheets/sheet1.xml")
    with pytest.raises(ValueError, match="no saved value, first in cell B3"):
        read(content)


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_based": False, "comment": "a\nb"}, {"query_id": np.arange(N) // 9}],
    ids=["plain", "comment", "queries"],
)
def test_whatever_scikit_learn_dumps_is_read(read, options):
    X, y = RNG.integers(0, 3, (N, 3)) * 1e-7, RNG.normal(size=N)
    X[0] = 0
    dump_svmlight_file(X, y, stream := io.BytesIO(), **options)
    np.testing.assert_allclose(read(stream.getvalue()).to_numpy(), np.column_stack([X, y]))


def test_sets_of_labels_are_classes(read):
    sets = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]] * 5)
    dump_svmlight_file(RNG.random((15, 2)), sets, stream := io.BytesIO(), multilabel=True)
    assert read(stream.getvalue())["label"].to_list() == ["0+2", "no label", "1"] * 5


def test_several_files_and_folders_are_one_table(tmp_path):
    for k, part in enumerate(CLEAN.iter_slices(5)):
        (tmp_path / "parts").mkdir(exist_ok=True)
        part.write_parquet(tmp_path / "parts" / f"part.{k}.parquet")
    CLEAN.write_parquet(tmp_path / "sites", partition_by="site")
    paths = [tmp_path / name for name in ("a.csv", "b.json", "c.csv")]
    CLEAN[:20].write_csv(paths[0])
    paths[1].write_text("\n".join(map(json.dumps, CLEAN[20:40, ::-1].to_dicts())))
    CLEAN[40:].write_csv(paths[2], separator=";", decimal_comma=True)
    for source in (tmp_path / "parts", tmp_path / "sites", paths):
        X, y = read_table(source)
        assert_frame_equal(X.with_columns(y), CLEAN, check_row_order=source != tmp_path / "sites")
    paths[2].write_text(changed("head", [1], "ERR")[:9].write_csv())
    with pytest.raises(ValueError, match=r"In .*c\.csv: Column 'head' .* row 3"):
        read_table(paths)
    paths[2].write_text(TEXT.replace("head", "lift"))
    with pytest.raises(ValueError, match="'head', 'lift'"):
        read_table(paths)
