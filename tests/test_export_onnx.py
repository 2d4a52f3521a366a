from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from integer_models import EDGES
from msgspec.structs import replace
from networks import MODELS
from numpy.testing import assert_allclose, assert_array_equal
from reference import random_model, random_rows

from pellucid.export import to_onnx
from pellucid.export.onnx.verify import check_onnx
from pellucid.export.verify.compare import Verdict
from pellucid.network.heads import Classes


def session(model):
    return onnxruntime.InferenceSession(to_onnx(model).files["model.onnx"])


@pytest.mark.parametrize("name", MODELS | EDGES)
def test_is_standard_and_runs_like_python(tmp_path, name):
    model = (MODELS | EDGES)[name]
    made = to_onnx(model, status=model.guard is not None)
    made.write(tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    found = Verdict("model.onnx", len(made.check.vectors), [], [], {})
    check_onnx(found, made.check, tmp_path, made.check.vectors)
    assert found.problems == []


def test_a_marker_is_a_gap():
    rows = {"a": [[-200], [0], [np.nan]], "b": [[9999], [np.nan], [9999]]}
    feed = {name: np.array(cells, np.float32) for name, cells in rows.items()}
    _, shares = session(EDGES["coded"]).run(None, feed | {"kind": np.array([["q"]] * 3, object)})
    assert_allclose(shares, EDGES["coded"].predict_proba([[None, None, "q"]] * 3), atol=1e-6)


def test_the_status_comes_on_request():
    model = EDGES["far_guard"]
    rows = np.array([[0.5, 0, 0], [0.2, 0.2, 0], [3, 0, 0], [0.5, 0, np.nan]], np.float32)
    made = to_onnx(SimpleNamespace(model_=model), status=True)
    (status,) = onnxruntime.InferenceSession(made.files["model.onnx"]).run(["status"], {"X": rows})
    assert list(status) == list(model.status(rows)) == ["ok", "unsure", "unfamiliar", "unfamiliar"]
    assert len(session(model).get_outputs()) == 2


@pytest.mark.parametrize("labels", [["é", "b"], [7, -3], [0.5, 2.0], [False, True]])
def test_numbers_go_in_as_x_and_the_original_labels_come_out(labels):
    model = random_model(0, n_out=2, categories=False)
    model = replace(model, head=Classes.of("y", np.array(labels)))
    rows = random_rows(model, 300)
    label, shares = session(model).run(["label", "probabilities"], {"X": rows.astype(np.float32)})
    assert label.tolist() == model.predict(rows).tolist()
    assert_allclose(shares, model.predict_proba(rows), atol=1e-5)


def test_mixed_columns_go_in_by_name_and_an_unseen_category_is_a_gap():
    model = MODELS["targets"]
    rows = random_rows(model, 100)
    rows[:, 4] = [colour or "mauve" for colour in rows[:, 4]]
    feed = {f"x{j}": rows[:, [j]].astype(np.float32) for j in range(4)} | {"colour": rows[:, [4]]}
    assert_allclose(session(model).run(None, feed)[0], model.predict(rows), rtol=1e-4, atol=1e-3)


def test_a_column_that_floats_cannot_resolve_takes_doubles():
    assert "'time'" in to_onnx(MODELS["clock"]).notices[0]
    rows = 1.7e9 + np.array([[-0.004], [0.004]])
    assert_array_equal(session(MODELS["clock"]).run(["label"], {"X": rows})[0], [0, 1])
