import numpy as np
import onnx
import onnxruntime
import pytest
from msgspec.structs import replace
from networks import MODELS
from numpy.testing import assert_allclose, assert_array_equal
from reference import random_model, random_rows

from pellucid.export import to_onnx, verify
from pellucid.network.heads import Classes


def session(model):
    return onnxruntime.InferenceSession(to_onnx(model).files["model.onnx"])


@pytest.mark.parametrize("name", MODELS)
def test_is_standard_and_runs_like_python(tmp_path, name):
    to_onnx(MODELS[name]).write(tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert verify(tmp_path)[0].problems == []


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
