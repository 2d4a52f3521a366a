"""Where refinement starts: the input curves, a projection, and how much noise to train with."""

from typing import NamedTuple

import numpy as np

from pellucid.kernels.radial import Layers
from pellucid.learn.data import Data, targets_of
from pellucid.learn.rbf.refine import RadialState
from pellucid.learn.rbf.tuning import tuning_for
from pellucid.learn.rbf.units import Basis, best_ridge
from pellucid.learn.search.screening import WIDE, screened_inputs
from pellucid.network.layers import Array

_DIMENSIONS = 24  # of a projection, at most
_CELLS = 500_000  # in the sample that is studied
_RIDGES = 10.0 ** np.arange(-6, 0.1, 0.25)


class RadialForm(NamedTuple):
    projected: bool  # whether units read mixes of the inputs
    least_variance: float = 1e-6  # as in `RadialState`


def empty_state(
    data: Data, basis: Basis, form: RadialForm, rng: np.random.Generator
) -> RadialState:
    """A network with no units yet."""
    tuning = tuning_for(data)
    n_knots = int(np.clip(0.45 * len(data) ** 0.5, *tuning.knots))
    inputs = screened_inputs(data, n_knots, tuning.evenness, WIDE)
    few = data.sample(int(np.clip(_CELLS // len(inputs), 200, 2000)), rng)
    x, targets = (a - a.mean(0, np.float64) for a in (inputs.apply(few.values), targets_of(few)))
    strengths, axes = _principal_axes(x)
    reach = axes @ (x.T @ targets) / len(x)

    # Input noise acts as a ridge of its variance. If a linear fit does best with little ridge,
    # then faint directions carry the answer, and noise would drown them.
    ridge = best_ridge(_RIDGES, strengths, reach, targets.var(0).sum(), len(x))[0]
    noise = min((ridge * len(x)) ** 0.5, 2.3 * len(inputs) ** 0.4)
    noise /= max(len(data), tuning.least_rows) ** 0.5
    input_noise = (noise * (4 * x.var(0)).clip(max=1)).astype(np.float32)  # rare flags get little
    projection = (
        _telling(strengths, reach / (targets.std(0) + 1e-6)) @ axes if form.projected else x[:0]
    )
    none, n_out = np.empty((0, len(projection) or len(inputs))), data.head.width
    blank: list[Array] = [none, none, np.empty(0), np.empty((n_out, 0)), np.zeros(n_out)]
    layers = Layers(projection, *blank)
    return RadialState(basis, inputs, inputs.rises, layers, input_noise, form.least_variance)


def _principal_axes(x: Array) -> tuple[Array, Array]:
    """The variances along them, and one axis a row. LAPACK's SVD can fail on repeated columns."""
    tall = len(x) >= x.shape[1]
    squares, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    squares = squares.clip(1e-12)
    return squares / len(x), (vectors if tall else x.T @ vectors / np.sqrt(squares)).T


def _telling(strengths: Array, reach: Array) -> Array:
    """Mixes of the principal axes that vary most and say most of the targets, partly whitened."""
    sizes, mixes = np.linalg.eigh(np.diag(strengths) + reach @ reach.T)
    return np.asarray((mixes / (sizes.clip(0) + 0.1) ** 0.25).T[-_DIMENSIONS:])
