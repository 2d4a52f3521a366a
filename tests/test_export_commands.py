import json
import re
from pathlib import Path

import numpy as np
import pytest
from commands import run
from machines import fitted, readings
from msgspec.structs import replace
from networks import MODELS, line, model_of
from toolchains import need

import pellucid
from pellucid import export
from pellucid.estimators.novelty import NoveltyDetector
from pellucid.export.verify.verdict import verdict
from pellucid.network import file
from pellucid.network.coding import Curve
from pellucid.network.layers import Dense
from pellucid.network.record import Record
from pellucid.network.schema.column import Column

TARGETS = ("c", "c-int", "verilog", "onnx")
LEARNERS = {
    "refined": ("PrototypeClassifier", {}),
    "classic": ("PrototypeClassifier", {"algorithm": "classic"}),
    "expanded": ("PrototypeClassifier", {"max_bytes": 300}),
    "rbf": ("RBFClassifier", {"n_units": 12}),
    "thin plate": ("RBFRegressor", {"n_units": 8, "basis": "thin_plate"}),
    "multiquadric": ("RBFRegressor", {"n_units": 8, "basis": "multiquadric"}),
    "inverse": ("RBFClassifier", {"n_units": 8, "basis": "inverse_multiquadric"}),
    "perceptron": ("PerceptronRegressor", {"hidden_layer_sizes": (6,)}),
    "scorecard": ("ScorecardClassifier", {"max_lines": 8}),
    "hard cores": ("HardCoreClassifier", {"hidden_layer_sizes": (3,)}),
}


@pytest.fixture
def here(tmp_path, monkeypatch):
    need("cc", "iverilog")
    monkeypatch.chdir(tmp_path)
    fitted().save("pump.json")
    readings(40, seed=5)[0].to_csv("new.csv", index=False)
    return tmp_path


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_exports_everywhere(tmp_path, learner):
    need("cc", "iverilog")
    (X, y), (kind, settings) = readings(300), LEARNERS[learner]
    target = X.torque * X.speed if "Regressor" in kind else y
    model = getattr(pellucid, kind)(n_jobs=1, **settings).fit(X, target)
    model, new = model.model_.expand() if learner == "expanded" else model, readings(200, seed=1)[0]
    for make in (export.to_c, export.to_c_int, export.to_verilog, export.to_onnx):
        made = make(model)
        made.write(tmp_path)
        found = verdict(made.check, tmp_path, new[: 8 if made.check.cycles else None])
        assert found.problems == []
        assert found.figures.get("agreement", 1) >= 0.995
        assert found.figures.get("rms_difference", 0) < 0.01


@pytest.mark.parametrize("make", [export.to_c, export.to_c_int])
def test_a_novelty_detector_gives_its_number_and_its_alarm_in_c(tmp_path, make):
    need("cc")
    made = make(NoveltyDetector(n_jobs=1).fit(readings(400)[0]))
    made.write(tmp_path)
    assert export.verify(tmp_path)[0].problems == []
    source = tmp_path / "model.c"
    source.write_text(source.read_text().replace("distance = -out[0]", "distance = -out[1]"))
    assert "novelty numbers differ" in export.verify(tmp_path)[0].problems[0]


@pytest.mark.parametrize("target", TARGETS)
def test_export_then_verify(here, target):
    written = run("export", "pump.json", "--to", target, "--json").json
    assert sorted(written["files"]) == sorted(map(str, Path(f"pump-{target}").iterdir()))
    assert written.keys() & {"flash_bytes", "cycles", "file_bytes"}
    checked = run("verify", f"pump-{target}", "new.csv", "--json").json
    assert checked["passed"]
    assert [(one["rows"], one["model"]) for one in checked["exports"]] == [(40, fitted().hash)]


@pytest.mark.parametrize(
    ("target", "right", "wrong", "problem"),
    [
        ("c", r"(out\[group\] = -least)", r"\1 * 1.001f", "scores differ"),
        ("c", r"scores\[c\] > scores\[best\]", "scores[c] < scores[best]", "classes differ"),
        ("c", r"return MODEL_STATUS_OK", "return 1", "statuses differ"),
        ("c", r"p\[c\] /= total", "p[c] /= total + 0.01f", "probabilities differ"),
        ("c", '"heat"', '"cold"', "names differ"),
        ("c-int", r"(out\[group\] = -least)", r"\1 + 1", "scores differ"),
        ("c-int", r"100 \* own", "99 * own", "confidences differ"),
        ("c-int", r"return MODEL_STATUS_OK", "return 1", "statuses differ"),
        ("c-int", "static void", "static void void", "failed"),
    ],
)
def test_verify_exits_with_1_on_an_edited_export(here, target, right, wrong, problem):
    run("export", "pump.json", "--to", target, "-o", "out")
    source = here / "out" / "model.c"
    source.write_text(re.sub(right, wrong, source.read_text()))
    result = run("verify", "out")
    assert result.code == 1
    assert "DOES NOT AGREE" in result.out
    assert problem in result.out


def test_verify_notices_another_model_in_onnx(tmp_path):
    model = MODELS["tanh"]
    export.to_onnx(model).write(tmp_path)
    *hidden, last = model.network.layers
    nudged = replace(model.network, layers=(*hidden, Dense(last.weights * 1.01, last.bias)))
    other = export.to_onnx(replace(model, network=nudged))
    (tmp_path / "model.onnx").write_bytes(other.files["model.onnx"])
    assert "probabilities differ" in export.verify(tmp_path)[0].problems[-1]


@pytest.mark.parametrize(
    ("target", "options", "tool"),
    [("c", [], "cc"), ("c", ["--cortex-m"], "qemu-system-arm"), ("verilog", [], "iverilog")],
)
def test_verify_names_a_missing_tool(here, monkeypatch, target, options, tool):
    run("export", "pump.json", "--to", target, "-o", "out")
    monkeypatch.setenv("PATH", str(here))
    monkeypatch.delenv("CC", raising=False)
    result = run("verify", "out", *options)
    assert result.code == 2
    assert f"{tool} was not found" in result.err


def test_vectors_hold_ties_gaps_and_extremes_but_no_training_row(tmp_path):
    model, made = fitted(), export.to_c(fitted())
    vectors = made.check.vectors
    assert not (vectors[:, None] == model.values(readings(3000)[0])).all(2).any()
    assert np.isnan(vectors).any(0).all()
    assert np.nanmax(vectors) > 1e29
    assert np.diff(np.sort(model.network.outputs(vectors)))[:, -1].min() < 1e-4
    record = json.loads(made.write(tmp_path)[-1].read_text())["model"].get("record", {})
    assert record == json.loads(file.encode(Record()))


def test_poor_agreement_is_refused_with_a_remedy(here):
    hidden = Dense([[1, 0], [1, 0.002]], [0, 0])  # the answer hangs on a tiny difference
    layers = hidden, Dense([[1, -1], [-1, 1]], [0, 0])
    model_of([Column("a"), Column("b")], [line(0), line(1)], *layers).save("fine.json")
    result = run("export", "fine.json", "--to", "c-int", "--bits", 8, "-o", "out")
    assert result.code == 2
    assert "use --bits 16" in result.err
    assert not (here / "out").exists()
    assert run("export", "fine.json", "--to", "c-int", "--json").json["agreement"] > 0.98


def test_a_column_too_wide_for_integers_is_refused_by_name():
    curve = Curve(0, (1e-6, 1e-3, 1, 1e9), (-1, 0, 0.5, 1), 0)
    model = model_of([Column("dose")], [curve], Dense([[1], [-1]], [0, 0]))
    with pytest.raises(ValueError, match=r"'dose' spans too wide a range.*logarithm"):
        export.to_verilog(model)


def test_agreement_is_measured_on_data_if_given(here):
    result = run("export", "pump.json", "--to", "c-int", "--bits", 8, "--data", "new.csv")
    assert "of 40 rows" in result.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export pump.json --to c --bits 8", "--bits goes with --to c-int or verilog"),
        ("export pump.json --to c-int --bits 12", "16 or 8"),
        ("export pump.json --to c -o new.csv", "is a file"),
        ("export new.csv --to c", "not a Pellucid model"),
        ("verify .", "holds no export"),
    ],
)
def test_bad_input_gets_one_message(here, arguments, message):
    result = run(*arguments.split())
    assert result.code == 2
    assert message in result.err
    assert sorted(path.name for path in here.iterdir()) == ["new.csv", "pump.json"]


def test_a_folder_from_the_first_release_says_to_export_again(here):
    run("export", "pump.json", "--to", "c", "-o", "out")
    check = here / "out" / "model.c.check.json"
    plain = json.loads(check.read_text())
    del plain["version"]
    check.write_text(json.dumps(plain))
    result = run("verify", "out")
    assert result.code == 2
    assert "an earlier Pellucid" in result.err and "export the model again" in result.err


@pytest.mark.parametrize("form", ["{}", "{} -DUNUSED", '"{}" -DUNUSED'])
def test_the_compiler_may_have_spaces_in_its_path(tmp_path, monkeypatch, form):
    need("cc")
    compiler = tmp_path / "Program Files" / "my cc"
    compiler.parent.mkdir()
    compiler.write_text('#!/bin/sh\nexec cc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", form.format(compiler))
    export.to_c(MODELS["clock"]).write(tmp_path)
    (found,) = export.verify(tmp_path)
    assert found.passed and found.notes[0] == "Built with my cc."


def test_only_an_earlier_export_is_replaced(here):
    (here / "main.c").write_text("mine")
    for target in ("c", "c", "c-int", "onnx", "onnx", "verilog", "verilog"):
        assert run("export", "pump.json", "--to", target, "-o", ".").code == 0
    assert "model_input_t" in (here / "model.h").read_text()
    result = run("export", "pump.json", "--to", "c", "-o", ".", "--name", "main")
    assert result.code == 2
    assert (here / "main.c").read_text() == "mine"
    assert not (here / "main.h").exists()


def test_a_failed_write_leaves_nothing_and_keeps_an_earlier_export(tmp_path, monkeypatch):
    before = {path: path.read_bytes() for path in export.to_c(MODELS["ties"]).write(tmp_path)}
    made, write = export.to_c(MODELS["clock"]), Path.write_bytes

    def full(path, data):
        if path.suffix == ".json":
            raise OSError("No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", full)
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises(OSError, match="No space"):
            made.write(folder)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
