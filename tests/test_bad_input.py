"""Awkward tables train, and impossible ones get a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pellucid import PrototypeClassifier, load

RNG = np.random.default_rng(0)
Y = np.arange(120) % 2
SIGNAL = Y + 0.1 * RNG.normal(size=120)
NOISE = RNG.normal(size=120)

AWKWARD = {
    "constant column": ({"a": SIGNAL, "b": 1.0}, Y),
    "empty column": ({"a": SIGNAL, "b": np.nan, "c": None}, Y),
    "duplicate rows": ({"a": Y * 1.0, "b": Y * 2.0}, Y),
    "a class of one row": ({"a": SIGNAL}, np.append(Y[:-1], 2)),
    "a class of two rows": ({"a": SIGNAL}, np.append(Y[:-2], [2, 2])),
    "more columns than rows": ({j: SIGNAL + RNG.normal(size=120) for j in range(300)}, Y),
    "huge": ({"a": SIGNAL * 1e30}, Y),
    "beyond float32": ({"a": SIGNAL * 1e300}, Y),
    "tiny": ({"a": SIGNAL * 1e-60}, Y),
    "far from zero": ({"a": 1.7e9 + 0.01 * SIGNAL, "b": NOISE}, Y),
    "only gaps tell": ({"a": np.where(Y, np.nan, NOISE)}, Y),
    "numbers as text": ({"a": SIGNAL.astype(str)}, Y),
    "one wild value": ({"a": np.append(1e30, SIGNAL[1:]), "b": NOISE}, Y),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("algorithm", ["refined", "classic"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_train(case, algorithm, tmp_path):
    X, y = pd.DataFrame(AWKWARD[case][0]), AWKWARD[case][1]
    fitted = PrototypeClassifier(algorithm=algorithm).fit(X, y)
    assert fitted.score(X, y) > 0.95
    fitted.model_.save(tmp_path / "model.json")
    probabilities = load(tmp_path / "model.json").predict_proba(X)
    assert np.isfinite(probabilities).all()
    assert_array_equal(probabilities, fitted.predict_proba(X))


@pytest.mark.parametrize("algorithm", ["refined", "classic"])
def test_with_nothing_to_go_on_the_commonest_class_wins(algorithm):
    fitted = PrototypeClassifier(algorithm=algorithm).fit(np.ones((30, 2)), np.arange(30) > 5)
    assert fitted.predict([[1, 1], [1, 1]]).all()


def test_two_rows_are_enough():
    assert PrototypeClassifier().fit([[0], [1]], ["a", "b"]).predict([[0], [1]]).tolist() == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-1, 1], np.int8),
        np.array([0.5, 2.0]),
        np.array([False, True]),
        np.array(["007", "None"]),
        np.array([1, "one"], object),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array(["2020-01-01", "2021-06-30"], "datetime64[D]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_come_back_as_they_went_in(labels, tmp_path):
    PrototypeClassifier().fit(SIGNAL[:, None], labels[Y]).model_.save(tmp_path / "model.json")
    assert_array_equal(
        load(tmp_path / "model.json").predict(SIGNAL[:, None]), labels[Y], strict=True
    )


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame({"a": []}), [], "table is empty"),
        (pd.DataFrame({"a": SIGNAL}), ["ok"] * 120, "only one class, 'ok'"),
        (pd.DataFrame({"a": np.append(SIGNAL[1:], -np.inf)}), Y, "'a' holds infinity in row 119"),
        (pd.DataFrame({"a": [*SIGNAL[1:].astype(str), "n/k"]}), Y, "'a' .* row 119 .* 'n/k'"),
        (pd.DataFrame({"a": pd.date_range("2020", periods=120)}), Y, "'a' holds times"),
        (pd.DataFrame(np.ones((120, 2)), columns=["a", "a"]), Y, "Two columns are named 'a'"),
        (pd.DataFrame({"a": SIGNAL}), [None, *"ab" * 59, "a"], "row 0 has no label"),
        (pd.DataFrame({"a": SIGNAL}), Y[1:], "y has 119 values, but the table has 120 rows"),
        (np.ones((2, 20_001)), [0, 1], "the limit is 20,000"),
        (np.ones((1001, 1)), np.arange(1001), "the limit is 1,000"),
    ],
)
def test_impossible_tables_are_refused_by_cause(X, y, message):
    with pytest.raises(ValueError, match=message):
        PrototypeClassifier().fit(X, y)
