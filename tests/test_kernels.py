"""The prototype kernels against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from test_rbf_parts import data_of

from pellucid.kernels import optimiser
from pellucid.kernels.nearest import nearest_centres
from pellucid.kernels.prototype import RobustLoss
from pellucid.learn.data import Job
from pellucid.learn.inputs import plan_inputs
from pellucid.learn.prototype import trainer
from pellucid.learn.prototype.state import PrototypeState


@pytest.mark.parametrize("shape", [(1, 1, 1), (63, 3, 5), (65, 17, 2), (40_000, 8, 33)])
def test_nearest_centres(shape):
    n, width, k = shape
    rng = np.random.default_rng(0)
    X, centres = (rng.integers(-3, 4, (m, width)).astype(np.float32) for m in (n, k))  # with ties
    nearest, distances = nearest_centres(X, centres, 2)
    expected = cdist(X, centres, "sqeuclidean")
    assert_array_equal(nearest, expected.argmin(1))
    assert_allclose(distances, expected.min(1), atol=1e-4)


def plain_distances(p, state, positions):
    """Each row's distance to each cluster, in float64."""
    inputs = state.inputs
    index = np.arange(len(inputs.owners)) - inputs.starts[inputs.owners]
    parts = np.exp(p["logs"]) * ((positions[:, inputs.owners] - index).clip(0, 1) - inputs.means)
    x = parts @ np.eye(len(inputs))[inputs.owners]
    if state.projected:
        x = x @ p["projection"].T
    squares = (p["shared"] * p["roots"] * (x[:, None] - p["centres"])) ** 2
    return np.exp(p["sizes"][:, 0]) * squares.sum(2) + p["sizes"][:, 1]


def plain_loss(p, state, positions, target):
    """Mean cross-entropy over the negated class minima."""
    distances = plain_distances(p, state, positions)
    minima = np.stack([distances[:, state.classes == c].min(1) for c in range(3)], 1)
    return -log_softmax(-minima, 1)[np.arange(len(target)), target].mean()


def one_still_step(dimensions, classes, reach=1):
    """A random network on one tile of rows, after a step with no penalties at a rate of zero."""
    rng, count = np.random.default_rng(0), len(classes)
    data = data_of(rng.normal(size=(64, 8)), np.arange(64) % 3)
    inputs = plan_inputs(data, 4)
    state = PrototypeState(
        inputs,
        inputs.rises,
        projection=rng.normal(0, 0.3, (dimensions, 8)),
        shared=rng.uniform(0.5, 1, 8),
        classes=np.array(classes),
        centres=rng.uniform(-0.5, 0.5, (count, 8)),
        roots=reach * rng.uniform(0.3, 0.8, (count, 8)),
        sizes=rng.normal(0, 0.2, (count, 2)),
        input_noise=0.0,
    )
    fitter = trainer.PrototypeTrainer(data, np.ones(3), inputs, Job(), rng)
    p = fitter._parameters(state)
    p.state[[optimiser.RIDGE, optimiser.LASSO]] = 0
    fitter._run(state, p, 0, np.zeros(1, np.int32), np.zeros(1, np.float32))
    return state, fitter, p


def test_the_shipped_loss_discounts_hopeless_rows_and_skips_faint_gradients():
    state, fitter, p = one_still_step(0, [0, 1, 2], reach=3)
    values = {name: p.view(name) for name in ("logs", "shared", "centres", "roots", "sizes")}
    shares = softmax(-plain_distances(values, state, fitter.positions[0].T), 1)
    own = np.eye(3)[fitter.target]
    right, rivals = (shares * own).sum(1), shares * (1 - own)
    strong = rivals > 0.1 * rivals.max(1, keepdims=True)
    error = right**0.2 * (1 - right)  # the slope of (1 − pᵠ) / q in the own class's score
    assert (error < 0.01).any() and set(strong.sum(1)) == {1, 2}
    rivals = rivals * strong / (rivals * strong).sum(1, keepdims=True)
    expected = (error * (error > 0.01)) @ (own - rivals) / 64
    assert_allclose(10 * p.view("sizes", optimiser.VELOCITY)[:, 1], expected, atol=2e-6)


@pytest.mark.parametrize("dimensions", [0, 8])
def test_the_gradient_matches_finite_differences(dimensions, monkeypatch):
    monkeypatch.setattr(trainer, "LOSS", RobustLoss(0.0, 0.0, 0.0))
    state, fitter, p = one_still_step(dimensions, [0, 0, 1, 2, 2])
    names = ("logs", "projection", "shared", "centres", "roots", "sizes")
    values = {name: p.view(name).astype(float) for name in names}
    for name, value in values.items():
        slopes = np.zeros(value.shape)
        for index in np.ndindex(value.shape):
            for sign in (1, -1):
                moved = value.copy()
                moved[index] += sign * 1e-6
                loss = plain_loss(
                    values | {name: moved}, state, fitter.positions[0].T, fitter.target
                )
                slopes[index] += sign * loss / 2e-6
        # After one step, Adam's velocity is a tenth of the gradient.
        assert_allclose(10 * p.view(name, optimiser.VELOCITY), slopes, atol=2e-5, err_msg=name)


def test_a_processor_without_wide_vectors_fits_and_predicts(tmp_path):
    program = """
import numpy as np, pellucid
X = np.random.default_rng(0).uniform(-1, 1, (800, 2))
y = X[:, 0] * X[:, 1] > 0
print(pellucid.PrototypeClassifier().fit(X[:400], y[:400]).score(X[400:], y[400:]))
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | generic, capture_output=True, text=True
    )
    assert float(done.stdout) > 0.93, done.stderr
    assert done.stderr.count("Compiling") == 1


@pytest.mark.parametrize("offset", [0, 3000])
def test_nearest_centres_far_from_the_origin(offset):
    rng = np.random.default_rng(0)
    X, centres = (rng.normal(offset, 1, (m, 9)).astype(np.float32) for m in (5000, 37))
    nearest, distances = nearest_centres(X, centres)
    expected = cdist(X, centres, "sqeuclidean")
    assert_array_equal(nearest, expected.argmin(1))
    assert_allclose(distances, expected.min(1), atol=1e-4)
