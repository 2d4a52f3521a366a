from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from integer_models import EDGES
from msgspec.structs import replace
from networks import MODELS
from numpy.testing import assert_allclose, assert_array_equal

from pellucid.export import IntegerNetwork, quantise
from pellucid.export.probes import typical_rows
from pellucid.network import file

GRID = np.array(
    list(
        product(
            [*range(15, 85), np.nan],
            [*np.arange(0, 101, 2) / 100, np.nan],
            [0, 1, 2, np.nan],
            [0, 1],
        )
    ),
    np.float32,
)


def test_a_scorecard_gives_pythons_class_on_its_limits_and_in_ties():
    model = EDGES["scorecard"]
    scores = np.sort(model.network.outputs(GRID))
    assert (scores[:, -1] - scores[:, -2] < 1e-3).sum() > 100
    for bits in (8, 16):
        assert_array_equal(quantise(model, bits).winners(GRID), model.network.winners(GRID))


def test_a_scorecard_gives_pythons_quantity():
    model = EDGES["scorecard_quantity"]
    integers = quantise(model)
    found = model.head.offsets + model.head.scales * (
        integers.outputs(integers.integers(GRID)) * integers.output_step
    )
    assert found.min() >= 0
    assert_allclose(found[:, 0], model.head.decode(model.network.outputs(GRID)), atol=1e-5)


def test_steps_and_lookups_follow_the_float_network():
    model = EDGES["coded"]
    sides = [-0.7, 0.24, 0.25, 0.26, 0.5, 0.51, np.nan]
    rows = np.array(list(product(sides, sides, [0, 1, 2, np.nan])), np.float32)
    integers = quantise(model)
    found = integers.outputs(integers.integers(rows)) * integers.output_step
    assert_allclose(found, model.network.outputs(rows), atol=0.005)


def test_a_marker_scaled_like_any_number_is_a_gap_and_its_neighbour_is_not():
    integers = quantise(EDGES["coded"])
    marked = np.rint(
        (np.array([[-200, 9999, 0], [0, 9999, 0]]) - integers.offsets) * integers.scales
    )
    gaps = integers.integers(np.array([[np.nan, np.nan, 0]] * 2))
    assert_array_equal(integers.outputs(marked), integers.outputs(gaps))
    close = integers.integers(np.array([[1e-9, np.nan, 0]]))
    assert (integers.outputs(close) != integers.outputs(gaps[:1])).all()


@pytest.mark.parametrize("bits", [8, 16])
def test_a_target_that_was_never_negative_stops_at_zero(bits):
    model = EDGES["never_negative"]
    rows, integers = typical_rows(model, 500), quantise(model, bits)
    found = 7 * integers.outputs(integers.integers(rows)) * integers.output_step
    assert (model.network.outputs(rows)[:, [0, 2]] < 0).any()
    assert found[:, [0, 2]].min() >= 0
    assert_allclose(found, model.head.decode(model.network.outputs(rows)), atol=8 / 2 ** (bits / 2))


@pytest.mark.parametrize("model", [EDGES["far_guard"], EDGES["priced"], MODELS["relu"]])
def test_the_status_and_the_confidence_follow_pythons(model):
    rng = np.random.default_rng(0)
    rows = typical_rows(model, 2000)
    rows[::4, :2] *= rng.uniform(0, 8, (500, 2))
    integers, scores = quantise(model), model.network.outputs(rows)
    x, wanted = integers.integers(rows), model.guard.statuses(rows, scores)
    assert len(set(wanted)) == 3
    assert (integers.statuses(x) == wanted).mean() > 0.99
    agreed = np.flatnonzero(integers.winners(rows) == scores.argmax(1))
    shares = model.head.probabilities(scores)[agreed, scores.argmax(1)[agreed]]
    assert_allclose(integers.confidences(x)[agreed], 100 * shares, atol=2)


def test_each_width_has_its_own_id_which_a_check_file_keeps():
    model = MODELS["prototype"]
    wide, narrow = quantise(SimpleNamespace(model_=model)), quantise(model, 8)
    stricter = replace(model, guard=replace(model.guard, least_margin=0.4))
    assert len({wide.id, narrow.id, quantise(stricter).id, model.hash}) == 4
    assert file.decode(file.encode(wide), IntegerNetwork).id == quantise(model).id == wide.id
