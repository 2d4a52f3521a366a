import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal
from reference import KINDS, random_model, random_rows
from scipy.special import softmax

from pellucid.network.coding import Curve
from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Dense, Distance, GroupMinimum
from pellucid.network.literal import transparency
from pellucid.network.model import Model
from pellucid.network.packed import pack_layer, snap
from pellucid.network.schema.column import Column


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [1, 64, 333])
def test_kernel_matches_numpy(kind, n_rows):
    for seed in range(4):
        model = random_model(seed, kind)
        rows = random_rows(model, n_rows, seed)
        expected = reference.outputs(model.network, model.values(rows))
        assert_allclose(model.scores(rows), expected, rtol=2e-5, atol=2e-4)
        assert_allclose(model.predict_proba(rows), softmax(expected, axis=1), atol=1e-4)
        assert_array_equal(model.predict(rows), model.classes_[model.scores(rows).argmax(1)])


@pytest.mark.parametrize("kind", KINDS)
def test_a_lone_row_is_answered_as_it_is_among_others(kind):
    model = random_model(3, kind, categories=False)
    rows = random_rows(model, 70).astype(float)
    for answer in (model.scores, model.predict_proba, model.predict):
        assert_array_equal(np.concatenate([answer(row[None]) for row in rows]), answer(rows))
        with pytest.raises(ValueError, match="infinit"):
            answer(np.full_like(rows[:1], np.inf))


def test_layout_type_and_threads_change_nothing():
    model = random_model(0, categories=False)
    rows = random_rows(model, 70_000).astype(np.float32)
    expected = model.scores(rows, n_jobs=1)
    frozen = rows.astype(float)
    frozen.flags.writeable = False
    swapped = rows.astype(">f8")
    for same in (rows, frozen, swapped, np.asfortranarray(rows), np.repeat(rows, 2, 1)[:, ::2]):
        assert_array_equal(model.scores(same, n_jobs=2), expected)
    assert model.predict(rows[:0]).shape == (0,)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    model = random_model(1)
    rows = random_rows(model, 100)
    named = {name: rows[:, j].tolist() for j, name in enumerate(model.features)}
    shuffled = {"extra": ["?"] * 100} | {f" {k.upper()}": named[k] for k in reversed(named)}
    assert_array_equal(model.scores(frame(shuffled)), model.scores(rows))
    with pytest.raises(ValueError, match="no column 'colour'; is it 'color'"):
        model.predict(frame({k.replace("colour", "color"): v for k, v in named.items()}))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("n_columns", [3, 5])
def test_every_type_of_number_reads_alike_in_a_long_frame(library, n_columns):
    rows = np.random.default_rng(0).integers(0, 100, (70_000, n_columns)).astype(float)
    rows[::7, 1] = np.nan
    kinds = [np.int8, np.float32, np.uint64, np.float64, np.int64]
    frame = pl.DataFrame({f"x{j}": rows[:, j].astype(kinds[j]) for j in range(n_columns)})
    if n_columns > 3:  # with a type that is read a column at a time, and gaps among integers
        frame = frame.fill_nan(None).cast({"x1": pl.Int16, "x3": pl.Decimal(5, 1)})
    frame = frame[:, ::-1] if library is pl else frame[:, ::-1].to_pandas()
    columns = tuple(Column(f"x{j}") for j in range(n_columns))
    first = Network(n_columns, (Curve(0, (0, 1), (0, 1), 0),), (Dense(np.ones((2, 1)), [0, 1]),))
    model = Model(columns, Classes("y", (0, 1), "int64"), first)
    assert_array_equal(model.values(frame), rows)


def test_an_unseen_category_is_a_gap():
    model = random_model(2)
    unseen, gap, loose, red = model.scores(
        [[0, 1, 2, 3, c] for c in ("mauve", None, " RED", "red")]
    )
    assert_array_equal(unseen, gap)
    assert_array_equal(loose, red)
    assert (red != gap).any()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0, 0, 0, np.inf], "'x3' holds infinity in row 0"),
        ([0, "high", 0, 0], "'x1' holds numbers, but row 0 .* 'high'"),
        ([0, 0, 0], "3 features, but the model is expecting 4"),
    ],
)
def test_bad_rows_are_named(row, message):
    with pytest.raises(ValueError, match=message):
        random_model(0, categories=False).predict([row])


def test_predict_adds_no_memory_for_more_rows():
    model = random_model(0, categories=False)
    extra = []
    for n_rows in (200_000, 1_000_000):
        table = pd.DataFrame(random_rows(model, n_rows), columns=model.features)
        model.predict(table[:1])
        tracemalloc.start()
        output = model.predict(table, n_jobs=1).nbytes
        extra.append(tracemalloc.get_traced_memory()[1] - output)
        tracemalloc.stop()
    assert extra[1] < 1.2 * extra[0]


def test_pickling_keeps_the_answers():
    model = random_model(3)
    rows = random_rows(model, 50)
    expected = model.status(rows)
    assert set(expected) == {"ok", "unsure", "unfamiliar"}
    assert_array_equal(pickle.loads(pickle.dumps(model)).status(rows), expected)


@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_literal_network_agrees_on_ties(n_classes):
    rng = np.random.default_rng(n_classes)
    sizes = rng.integers(1, 7, n_classes)
    layers = (Distance.euclidean(rng.integers(0, 4, (sizes.sum(), 2))), GroupMinimum(sizes))
    inputs = tuple(Curve(j, (0, 4), (0, 4), 0) for j in range(2))
    head = Classes.of("y", np.arange(n_classes))
    model = Model((Column("a"), Column("b")), head, Network(2, inputs, layers))
    grid = np.mgrid[0:4:0.5, 0:4:0.5].reshape(2, -1).T
    scores = reference.outputs(model.network, grid)
    assert ((scores == scores.max(1, keepdims=True)).sum(1) > 1).any()
    literal = model.expand()
    assert_array_equal(model.predict(grid), scores.argmax(1))
    assert_array_equal(literal.scores(grid), np.eye(n_classes)[scores.argmax(1)])
    for layer in literal.network.layers:
        if isinstance(layer, Dense):
            assert set(layer.weights.flat) <= {-1, 0, 1}

    blocks, comparisons = (sizes - 1).sum(), n_classes * (n_classes - 1)
    neurons = sizes.sum() + 5 * blocks + comparisons + n_classes * (n_classes - 2)
    assert transparency(literal.network) == (neurons, 2 * neurons, 2, 1.0)


def test_literal_network_agrees_through_a_projection():
    model = random_model(5, "projected", n_out=5)
    rows = random_rows(model, 2000)
    assert_array_equal(model.expand().predict(rows), model.predict(rows))
    with pytest.raises(ValueError, match="Only a prototype network"):
        random_model(0, "relu").expand()


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_packing_is_lossless_and_narrow(bits):
    weights = snap(np.random.default_rng(bits).normal(size=(5, 4)) + 9, bits)
    layer = Dense(weights, np.zeros(5))
    tables = pack_layer(layer)
    assert tables["weights"].stored.nbytes == 20 * bits // 8
    assert tables["bias"].stored.nbytes == 0
    assert_array_equal(tables["weights"].stored * tables["weights"].step, layer.weights.ravel())


def test_hash_follows_behaviour_only():
    model = random_model(0)
    assert replace(model, record=replace(model.record, rows=9)).hash == model.hash
    assert replace(model, head=replace(model.head, sharpness=2.0)).hash != model.hash
