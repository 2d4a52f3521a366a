"""The radial kernels and the steps of each search, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import BASES, FUNCTIONS, outputs
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.datasets import make_blobs

from pellucid.kernels.optimiser import VELOCITY
from pellucid.kernels.radial import Layers, RadialRows
from pellucid.kernels.sweep import compete
from pellucid.learn.data import Data, Job
from pellucid.learn.engine.descent import Block, Parameters
from pellucid.learn.rbf import evolution, genetic, kmeans, refine
from pellucid.learn.rbf.start import RadialForm, _principal_axes, empty_state
from pellucid.learn.rbf.units import PlacingRows, Units, solve_output, spacing
from pellucid.network.heads import Classes, Quantities
from pellucid.network.schema.column import Column


def data_of(x, target, weights=None):
    columns = tuple(Column(f"x{j}") for j in range(x.shape[1]))
    if target.ndim == 1:
        head = Classes.of("y", np.unique(target))
    else:
        head, target = Quantities(("a", "b"), (0.0, 0.0), (1.0, 1.0), False), np.float32(target)
    weights = np.ones(len(x)) if weights is None else weights
    return Data(columns, np.float32(x), target, np.float32(weights), head, (*range(x.shape[1]),))


def sample_of(x, targets, basis="gaussian"):
    return PlacingRows(np.float32(x), np.float32(targets), np.ones(len(x)), basis)


def squared_error(answers, targets):
    design = np.column_stack([answers.T, np.ones(len(targets))])
    return ((design @ np.linalg.lstsq(design, targets)[0] - targets) ** 2).sum(1).mean()


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("n_rows", [1, 64, 150])
def test_answers_follow_the_formulas(basis, n_rows):
    rng = np.random.default_rng(0)
    x, widths = rng.normal(size=(n_rows, 3)), rng.uniform(0.5, 2, (5, 3))
    centres = np.vstack([x[0], rng.normal(size=(4, 3))])
    expected = FUNCTIONS[basis]((((x - centres[:, None]) / widths[:, None]) ** 2).sum(2))
    found = sample_of(x, x, basis).answers(Units(centres, widths))
    assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("projected", [False, True])
@pytest.mark.parametrize("classifies", [False, True])
def test_gradients_match_finite_differences(basis, projected, classifies):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 3))
    target = np.arange(50) % 2 if classifies else rng.normal(size=(50, 2))
    data = data_of(x, target, rng.uniform(0.5, 1.5, 50))
    empty = empty_state(data, basis, RadialForm(projected), rng)
    values = {
        "rises": empty.inputs.rises,
        "projection": empty.layers.projection,
        "centres": rng.normal(size=(4, 3)),
        "roots": rng.uniform(0.3, 0.7, (4, 3)),
        "gains": rng.uniform(-0.5, 0.5, 4),
        "weights": rng.uniform(-0.5, 0.5, (2, 4)),
        "bias": rng.normal(size=2),
    }

    def loss(rises, **layers):
        state = refine.RadialState(
            basis, empty.inputs.bent(rises), rises, Layers(**layers), empty.input_noise, 0.0
        )
        scores = outputs(state.network(), data.values)
        if classifies:
            return -data.weights @ log_softmax(scores, 1)[np.arange(50), target] / 64
        return data.weights @ ((scores - target) ** 2).sum(1) / (2 * 0.7 * 64)

    refiner = refine.Refiner(data, empty.inputs, Job(), rng)
    blocks = {name: Block(value) for name, value in values.items()}
    parameters = Parameters(variance=Block(np.array([0.7])), **blocks)
    rows = RadialRows(refiner.positions, refiner.labels, refiner.noise, 0 * empty.input_noise)
    one_still_step = 0, np.zeros(1, np.int32), np.zeros(1, np.float32)
    refine._advance(empty, rows, classifies, parameters, *one_still_step)
    for name, value in values.items():
        gradient = 10 * parameters.view(name, VELOCITY)  # Adam's first velocity is a tenth of it
        for step in 1e-3 * rng.normal(size=(2, *value.shape)):
            up, down = (loss(**values | {name: value + sign * step}) for sign in (1, -1))
            assert (gradient * step).sum() == pytest.approx((up - down) / 2, rel=0.01, abs=3e-7)


def test_noise_spares_classes_that_lie_in_a_faint_direction():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 1)) + 0.03 * rng.normal(size=(300, 8))
    faint, plain = x[:, 0] > x[:, 1], x[:, 0] + rng.normal(size=300) > 0
    noises = [
        empty_state(data_of(x, y.astype(int)), "gaussian", RadialForm(True), rng).input_noise[0]
        for y in (faint, plain)
    ]
    assert noises[0] < noises[1] / 5


@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_principal_axes_rebuild_the_covariance(shape):
    x = np.random.default_rng(0).normal(size=shape)[:, [0, *range(shape[1])]]
    strengths, axes = _principal_axes(x - x.mean(0))
    assert_allclose(axes.T * strengths @ axes, np.cov(x.T, bias=True), atol=1e-9)


def test_spacing_is_the_distance_to_the_nearest_that_are_not_twins():
    centres = 1e4 + np.random.default_rng(0).normal(size=(20, 3))
    gaps = np.sort(cdist(centres, centres))[:, 1:3]
    assert_allclose(spacing(centres, 2, 1.0)[:, 0], np.sqrt((gaps**2).mean(1)))
    assert_allclose(spacing(np.array([[0.0], [0.0], [3.0]]), 1, 9.0), 3)
    assert_allclose(spacing(np.zeros((2, 1)), 1, 9.0), 9)


def test_the_output_layer_is_least_squares_even_when_singular():
    rng = np.random.default_rng(0)
    x, centres, weights = (rng.normal(size=shape) for shape in ((200, 2), (4, 2), (1, 4)))
    targets = np.exp(-cdist(x, centres, "sqeuclidean") / 2) @ weights.T + 3
    twice = Units(np.vstack([centres, centres]), np.ones((8, 1)))
    output, error = solve_output(sample_of(x, targets), twice)
    assert_allclose(output.weights, np.hstack([weights, weights]) / 2, atol=1e-3)
    assert output.bias == pytest.approx(3, abs=1e-3) and error < 1e-8


def test_efficiency_is_own_class_less_all_others():
    rng = np.random.default_rng(0)
    answers, labels, classes = rng.random((4, 30)), np.arange(30) % 3, np.array([2, 0, 0, 1])
    expected = (answers * np.where(labels == classes[:, None], 1, -1)).sum(1)
    assert_allclose(evolution.efficiency(answers @ np.eye(3)[labels], classes), expected)


def test_the_gradient_rule_reaches_least_squares_on_a_small_layer():
    rng = np.random.default_rng(0)
    answers, targets = rng.random((6, 80)), np.float32(rng.normal(size=(80, 2)))
    found = evolution.gradient_rule(sample_of(targets, targets).gram(answers), np.zeros((7, 2)))
    design = np.column_stack([answers.T, np.ones(80)])
    assert_allclose(found, np.linalg.lstsq(design, targets)[0], atol=1e-4)


def test_duplicates_are_the_weaker_lookalikes_of_one_class_worst_first():
    answers = np.array([[1, 0], [2, 0.1], [1, 0.1], [1, 0], [0, 1]])
    merit, classes = np.array([2, 3, 1, 0, 0]), np.array([0, 0, 0, 1, 0])
    assert_array_equal(evolution.duplicates(answers @ answers.T, merit, classes), [2, 0])


@pytest.mark.parametrize("seed", range(3))
def test_evolution_keeps_a_unit_for_each_small_class(seed):
    places = np.array([[0, 0], [6, 0], [0, 6], [-6, 0]])
    x, y = make_blobs([1000, 8, 8, 8], centers=places, random_state=seed)
    units = evolution.evolve(sample_of(x, np.eye(4)[y]), 6, False, Job(), np.random.default_rng(0))
    assert set(cdist(units.centres, places).argmin(1)) == {0, 1, 2, 3}


def test_kmeans_finds_the_means_of_clusters():
    x, y = make_blobs(200, centers=[[0, 0], [20, 0]], random_state=0)
    units = kmeans.quantise(sample_of(x, np.eye(2)[y]), 2, False, Job(), np.random.default_rng(0))
    centres = units.centres[units.centres[:, 0].argsort()]
    assert_allclose(centres, [x[y == 0].mean(0), x[y == 1].mean(0)], atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_survival_matches_refitting_every_swap(seed):
    rng = np.random.default_rng(seed)
    answers, targets = rng.random((12, 40)), np.float32(rng.normal(size=(40, 2)))
    members, credits = np.arange(5), np.empty(5)
    compete(sample_of(targets, targets).gram(answers), members, 12, credits)

    def without_each(units):
        return np.array([squared_error(answers[[*units - {k}]], targets) for k in sorted(units)])

    kept = set(range(5))
    for child in range(5, 12):
        kept |= {child}
        kept -= {sorted(kept)[without_each(kept).argmin()]}
    assert set(members) == kept
    saved = without_each(kept) - squared_error(answers[members], targets)
    assert_allclose(credits[members.argsort()] ** 2, saved, rtol=1e-6)


def test_fitness_is_a_share_of_the_powered_credit():
    assert_allclose(genetic.fitness(np.array([1.0, 4.0, 9.0])), np.array([1, 8, 27]) / 12)


def test_offspring_cross_and_mutate():
    genes = np.array([[[0] * 4, [0] * 4], [[100] * 4, [0] * 4]], float)
    young = genetic._offspring(genes, np.ones(2), 500, np.random.default_rng(0))
    from_second = (young[:, 0] > 50).sum(1)
    assert 0.1 < ((from_second > 0) & (from_second < 4)).mean() < 0.4
    assert (young[:, 0] % 100 != 0).mean() > 0.5 and (young[:, 1] != 0).all()
