"""Radial units, the rows that they are placed on, and the least-squares output layer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pellucid.kernels.radial import respond
from pellucid.kernels.units import ACTIVATIONS
from pellucid.kernels.vector import TILE, to_tiles
from pellucid.learn.data import Job
from pellucid.network.layers import Activation, Array, Dense, Distance, Layer

type Basis = Literal["gaussian", "thin_plate", "multiquadric", "inverse_multiquadric"]
LOCAL_BASES = ("gaussian", "inverse_multiquadric")  # the others grow with distance

_RIDGES = 10.0 ** np.arange(-11, 0, 0.5)  # as shares of the answers' total variance
_BLOCK = 2**22  # answers held at once


class Units(NamedTuple):
    centres: Array  # (units, inputs)
    widths: Array  # (units, 1), or (units, inputs) for a width along each input

    def layers(self, basis: Basis, output: Dense) -> tuple[Layer, ...]:
        count, n_in = self.centres.shape
        least = self.widths.min(1, keepdims=True)
        shape = (least / self.widths) ** 2 if self.widths.shape[1] > 1 else np.ones((1, n_in))
        distance = Distance(self.centres, shape, least[:, 0] ** -2, np.zeros(count))
        return distance, Activation(basis), output


@dataclass(frozen=True, eq=False)
class PlacingRows:
    """Rows in the space where the units lie."""

    x: Array  # (n, inputs)
    targets: Array  # (n, outputs): quantities, or 1 for the row's class and 0 for the others
    weights: Array  # (n,)
    basis: Basis

    @cached_property
    def shares(self) -> Array:
        """The weights, summing to 1."""
        weights = self.weights.astype(np.float64)
        return np.asarray(weights / weights.sum())

    @cached_property
    def radius(self) -> float:
        """The rows' RMS distance from their mean."""
        return float(np.sqrt(self.x.var(0).sum())) or 1.0

    @cached_property
    def _tiles(self) -> Array:
        return to_tiles(self.x)

    def draw(self, count: int, rng: np.random.Generator, chances: Array | None = None) -> Array:
        """Rows drawn by their weight, or by `chances`, repeating only once all are used."""
        chances = self.shares if chances is None else chances
        return np.resize(np.argsort(rng.exponential(size=len(self.x)) / (chances + 1e-30)), count)

    def answers(self, units: Units, start: int = 0, stop: int | None = None) -> Array:
        """Every unit's answer to the rows from `start` (a multiple of TILE): (units, rows)."""
        rows = len(self.x[start:stop])
        tiles = self._tiles[start // TILE :][: -(-rows // TILE)]
        centres = np.array(units.centres, np.float32, order="C")
        roots = np.divide(1, units.widths, out=np.empty_like(centres))
        out = np.empty((len(centres), len(tiles) * TILE), np.float32)
        respond(tiles, centres, roots, ACTIVATIONS.index(self.basis), out)
        return out[:, :rows]

    def gram(self, answers: Array, start: int = 0) -> Array:
        """The weighted products of these answers, a constant and the targets, in float64."""
        rows = slice(start, start + answers.shape[1])
        table = np.vstack([answers, np.ones(answers.shape[1]), self.targets[rows].T])
        table *= np.sqrt(self.shares[rows])
        return np.asarray(table @ table.T)


# Places so many units. `rough` says that refinement follows, so that a short search will do.
type Placer = Callable[[PlacingRows, int, bool, Job, np.random.Generator], Units]


def spacing(centres: Array, neighbours: int, fallback: float) -> Array:
    """Each centre's RMS distance to its nearest others, (units, 1). Its twins do not count."""
    centres = centres - centres.mean(0, dtype=np.float64)
    squares = np.einsum("kj,kj->k", centres, centres)
    gaps = squares[:, None] - 2 * centres @ centres.T + squares
    gaps[gaps < (1e-5 * fallback) ** 2] = np.inf
    count = min(neighbours, len(centres))
    nearest = np.partition(gaps, count - 1, axis=1)[:, :count]
    return np.asarray(np.sqrt(np.where(nearest < np.inf, nearest, fallback**2).mean(1)))[:, None]


def solve_output(sample: PlacingRows, units: Units) -> tuple[Dense, float]:
    """The least-squares output layer, and an estimate of its squared error on new rows.

    Its ridge is never zero, so a singular system gives small, finite weights.
    """
    count, n = len(units.centres), len(sample.x)
    step = TILE * max(1, _BLOCK // (count * TILE))
    gram = np.sum(
        [sample.gram(sample.answers(units, i, i + step), i) for i in range(0, n, step)], 0
    )
    means = np.delete(gram[count], count)
    moments = np.delete(np.delete(gram, count, 0), count, 1) - np.outer(means, means)
    strengths, axes = np.linalg.eigh(moments[:count, :count])
    strengths, reach = strengths.clip(0), axes.T @ moments[:count, count:]
    ridges = _RIDGES * (strengths.sum() + 1e-3)
    ridge, error = best_ridge(ridges, strengths, reach, moments[count:, count:].trace(), n)
    weights = (axes @ (reach / (strengths + ridge)[:, None])).T
    return Dense(weights, means[count:] - weights @ means[:count]), error


def best_ridge(
    ridges: Array, strengths: Array, reach: Array, variance: float, n_rows: int
) -> tuple[float, float]:
    """The best of `ridges` and its error, by generalised cross-validation (Golub et al., 1979).

    `strengths` are the variances along the regressors' principal axes, `reach` (axes, outputs) is
    their covariance with the targets, and `variance` is the targets' total.
    """
    damped = strengths + ridges[:, None]
    explained = ((2 - strengths / damped) / damped) @ (reach**2).sum(1)
    spare = (1 - 1.2 * (1 + (strengths / damped).sum(1)) / n_rows).clip(1e-3)
    errors = (variance - explained).clip(0) / spare**2
    return float(ridges[errors.argmin()]), float(errors.min())


def best_stretch(sample: PlacingRows, units: Units) -> Units:
    """The units with all widths multiplied by the factor that promises the least error."""
    stretched = [Units(units.centres, units.widths * factor) for factor in (0.5, 1, 2, 4, 8)]
    return min(stretched, key=lambda candidate: solve_output(sample, candidate)[1])
