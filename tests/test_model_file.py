import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import KINDS, random_model, random_rows

from pellucid import load

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("regression", [False, True])
def test_a_loaded_model_is_the_saved_one(kind, regression, tmp_path):
    model = random_model(0, kind, regression=regression)
    model.save(tmp_path / "model.json")
    loaded, rows = load(tmp_path / "model.json"), random_rows(model, 100)
    assert loaded.hash == model.hash
    assert_array_equal(loaded.scores(rows), model.scores(rows))
    assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)


@pytest.mark.parametrize("name", ["prototype", "rbf", "perceptron"])
def test_version_1_files_open_whole(name, tmp_path):
    path = STORED / f"v1-{name}.json"
    expected = json.loads((STORED / "v1-answers.json").read_text())
    model = load(path)
    assert model.hash == expected[name]["hash"]
    assert_allclose(model.scores(expected["rows"]), expected[name]["scores"], rtol=1e-4, atol=1e-4)
    assert model.status(expected["rows"]).tolist() == expected[name]["status"]
    model.save(tmp_path / "again.json")
    again = load(tmp_path / "again.json")
    assert (again.hash, again.record) == (model.hash, model.record)
    assert_array_equal(again.scores(expected["rows"]), model.scores(expected["rows"]))


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    (tmp_path / "new.json").write_text('{"format": "pellucid-model", "version": 99, "other": 1}')
    with pytest.raises(ValueError, match=r"newer Pellucid .* version 99"):
        load(tmp_path / "new.json")


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], list | dict):
            yield from places(node[key])


@pytest.mark.parametrize("kind", ["projected", "prototype", "gaussian"])
def test_a_damaged_file_is_refused_or_still_safe(kind, tmp_path):
    model, path, rng = random_model(0, kind), tmp_path / "model.json", np.random.default_rng(0)
    model.save(path)
    text, rows = path.read_text(), random_rows(model, 5)
    junk = [None, -1, 10**6, 10**30, 1e300, "x", [], [[]], {}, [1, "a"], True]
    refused = 0
    for _ in range(300):
        content = json.loads(text)
        spots = list(places(content))
        node, key = spots[rng.integers(len(spots))]
        if rng.random() < 0.25:
            del node[key]
        else:
            node[key] = junk[rng.integers(len(junk))]
        path.write_text(
            json.dumps(content) if rng.random() < 0.9 else text[: rng.integers(len(text) - 2)]
        )
        try:
            loaded = load(path)
        except ValueError as error:
            assert "model.json" in str(error)
            refused += 1
        else:
            assert np.isfinite(loaded.network.outputs(model.values(rows))).all()
    assert refused > 200


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    random_model(0).save(path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        random_model(1).save(path)
    assert load(path).hash == random_model(0).hash
    assert list(tmp_path.iterdir()) == [path]
