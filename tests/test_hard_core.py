"""Hard-core networks, and teaching them a new class."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from pellucid import HardCoreClassifier, load
from pellucid.network import file

CENTRES = [(0, 0), (6, 0), (0, 6), (14, 0), (3, 3)]  # "a" lies beyond the rest, and "e" among them
_rows, _codes = make_blobs(1000, centers=CENTRES, cluster_std=0.7, random_state=0)
X, y = pd.DataFrame(_rows, columns=["u", "v"]), np.array(list("bcdae"))[_codes]
X["grade"] = np.where(y == "a", "H", np.where(np.arange(1000) % 2, "L", "M"))
TRAIN, OLD = np.arange(1000) < 600, np.isin(y, list("bcd"))


@pytest.fixture(scope="module")
def fitted():
    return HardCoreClassifier(n_jobs=1).fit(X[TRAIN & OLD], y[TRAIN & OLD])


def core_outputs(model):
    return model.network.upto(-2).outputs(model.values(X))


def test_each_core_tells_its_class_from_the_rest(fitted):
    values = fitted.model_.values(X)
    assert list(fitted.cores_) == list("bcd")
    for (label, core), inside in zip(
        fitted.cores_.items(), core_outputs(fitted.model_).T, strict=True
    ):
        odds = core.outputs(values)[:, 0]
        assert_array_equal(odds, inside)
        assert ((odds > 0) == (y == label))[OLD].mean() > 0.99
    assert fitted.model_.record.score.basis == "validation"


def test_threads_change_nothing(fitted):
    again = HardCoreClassifier(n_jobs=2).fit(X[TRAIN & OLD], y[TRAIN & OLD])
    assert again.model_.hash == fitted.model_.hash


@pytest.mark.parametrize("with_old_rows", [True, False])
def test_add_class_leaves_every_core_bit_for_bit(fitted, with_old_rows, tmp_path):
    net, known = copy.deepcopy(fitted), OLD
    for label in "ae":
        cores, before = file.encode(list(net.cores_.values())), core_outputs(net.model_)
        known = known | (y == label)
        if with_old_rows:
            net.add_class(X[TRAIN & known], y[TRAIN & known])
        else:
            net.add_class(X[TRAIN & (y == label)], label)
        assert file.encode(list(net.cores_.values())[:-1]) == cores
        assert_array_equal(core_outputs(net.model_)[:, :-1], before)
        assert net.score(X[~TRAIN & known], y[~TRAIN & known]) > 0.97
    assert net.classes_.tolist() == list("abcde")
    net.model_.save(tmp_path / "model.json")
    assert_array_equal(load(tmp_path / "model.json").predict(X), net.predict(X))
    assert (net.model_.status(X[~TRAIN]) == "unfamiliar").mean() < 0.1


def test_a_refused_class_changes_nothing(fitted):
    net = copy.deepcopy(fitted)
    with pytest.raises(ValueError, match="no new class"):
        net.add_class(X[OLD], y[OLD])
    with pytest.raises(ValueError, match="max_bytes"):
        net.set_params(max_bytes=net.model_.size_bytes).add_class(X, y)
    assert list(net.cores_) == list("bcd") and net.model_.hash == fitted.model_.hash


def test_cores_may_be_deep_and_keep_to_a_budget():
    for arguments in ({"hidden_layer_sizes": (5, 3)}, {"max_bytes": 400}):
        net = HardCoreClassifier(**arguments).fit(X[TRAIN], y[TRAIN])
        assert net.score(X[~TRAIN], y[~TRAIN]) > 0.97
    assert net.model_.size_bytes <= 400


def test_the_papers_experiment_recognises_every_point():
    runs = runpy.run_path(Path(__file__).parents[1] / "examples/hard_cores.py")["runs"]
    assert runs.shape == (10, 6) and (runs[:, [2, 5]] == 25).all()
