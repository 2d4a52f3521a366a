import copy
import hashlib
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from machines import fitted
from msgspec.structs import asdict, replace
from numpy.testing import assert_allclose, assert_array_equal
from reference import KINDS, random_model, random_rows

from pellucid import load
from pellucid.export import to_c_int
from pellucid.network.heads import Classes
from pellucid.network.record import Record
from pellucid.network.schema.column import Dialect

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


@pytest.mark.parametrize("name", ["prototype", "rbf", "perceptron", "pickled"])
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


@pytest.mark.parametrize("name", ["prototype", "scorecard", "quantity", "novelty", "signals"])
def test_version_2_files_open_whole(name, tmp_path):
    path = STORED / f"v2-{name}.json"
    expected = json.loads((STORED / "v2-answers.json").read_text())[name]
    rows = np.array(expected["rows"]) if name == "signals" else expected["rows"]
    model = load(path)
    assert model.hash == expected["hash"]
    assert_allclose(model.scores(rows), expected["scores"], rtol=1e-4, atol=1e-4)
    assert model.status(rows).tolist() == expected["status"]
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(path.read_text())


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


def test_the_hash_is_that_of_the_files_own_text(tmp_path):
    model = fitted()
    model.save(tmp_path / "model.json")
    stored = json.loads((tmp_path / "model.json").read_text())
    del stored["model"]["record"]
    text = json.dumps(stored["model"], sort_keys=True, separators=(",", ":"))
    assert model.hash == stored["hash"] == hashlib.sha256(text.encode()).hexdigest()[:12]


@pytest.mark.parametrize("source", ["fitted", "v1-perceptron.json"])
def test_copies_keep_the_hash(source, tmp_path):
    model = fitted() if source == "fitted" else load(STORED / source)
    for copied in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        copied.save(tmp_path / "copy.json")
        assert copied.hash == load(tmp_path / "copy.json").hash == model.hash


@pytest.mark.parametrize("source", ["fitted", "v1-prototype.json"])
def test_any_edited_number_outside_the_record_is_refused(source, tmp_path):
    path = tmp_path / "model.json"
    (fitted() if source == "fitted" else load(STORED / source)).save(path)
    content = json.loads(path.read_text())
    behaviour = {name: part for name, part in content["model"].items() if name != "record"}
    numbers = [(node, key) for node, key in places(behaviour) if isinstance(node[key], float)]
    assert len(numbers) > 100
    for node, key in numbers[:: len(numbers) // 60]:
        was, node[key] = node[key], 1.001 * node[key] + 1e-6
        path.write_text(json.dumps(content))
        with pytest.raises(ValueError, match="damaged"):
            load(path)
        node[key] = was
    path.write_text(json.dumps(content, indent=4, sort_keys=True))
    assert load(path).hash == content["hash"]


def test_the_hash_covers_behaviour_and_not_the_record():
    model = load(STORED / "v1-prototype.json")
    changes = [
        {"dialect": Dialect(named_columns=False)},
        {"summaries": ()},
        {"guard": None},
        {"columns": (replace(model.columns[0], markers=(-999.0,)), *model.columns[1:])},
    ]
    assert len({model.hash, *(replace(model, **change).hash for change in changes)}) == 5
    assert replace(model, record=Record()).hash == model.hash


def test_a_new_field_changes_no_hash():
    class Later(Classes, frozen=True, tag="classes"):
        added: tuple[float, ...] = ()

    model = fitted()
    assert replace(model, head=Later(**asdict(model.head))).hash == model.hash
    assert replace(model, head=Later(**asdict(model.head), added=(1.0,))).hash != model.hash


def test_a_version_1_filter_is_never_written_again(tmp_path):
    path = STORED / "v1-prototype.json"
    seen = json.loads(path.read_text())["model"]["record"]["seen"]
    load(path).save(tmp_path / "again.json")
    assert len(seen) > 100 and seen[:40] not in (tmp_path / "again.json").read_text()


def test_an_expanded_version_1_model_still_goes_to_integers():
    model = load(STORED / "v1-expanded.json")
    values = model.values(json.loads((STORED / "v1-answers.json").read_text())["rows"])
    assert_array_equal(model.unexpanded.winners(values), model.network.winners(values))
    assert to_c_int(model).files
