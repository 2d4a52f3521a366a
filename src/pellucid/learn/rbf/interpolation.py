"""Exact interpolation (Powell, 1987): a unit on every distinct row."""

from contextlib import suppress

import numpy as np

from pellucid.learn.data import Data, targets_of
from pellucid.learn.inputs import plan_inputs
from pellucid.learn.rbf.units import (
    LOCAL_BASES,
    Basis,
    PlacingRows,
    Units,
    solve_output,
    spacing,
)
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense

MOST_ROWS = 4000


def interpolate(data: Data, basis: Basis) -> Network:
    """Rows with the same inputs share a unit, which answers with the mean of their targets."""
    inputs = plan_inputs(data)
    _distinct(inputs.apply(data.values[: 2 * MOST_ROWS]))  # most large tables are refused at once
    x, first, twin = _distinct(inputs.apply(data.values))
    sums = np.zeros((len(x), data.head.width))
    np.add.at(sums, twin, targets_of(data) * data.weights[:, None].astype(np.float64))
    sample = PlacingRows(x, sums / np.bincount(twin, data.weights)[:, None], np.ones(len(x)), basis)
    widths = spacing(x, 1, sample.radius)
    if basis not in LOCAL_BASES:  # their theory needs one width for all
        widths[:] = np.median(widths)
    units = Units(x, widths)

    def network(output: Dense) -> Network:
        return Network(inputs.n_columns, inputs.coded(), units.layers(basis, output))

    def error(candidate: Network) -> float:
        misses = candidate.outputs(data.values[first]) - sample.targets
        return float(np.nan_to_num((misses**2).mean(), nan=np.inf))

    candidates = []
    with suppress(ValueError):  # the system is singular, or its weights overflow
        candidates.append(network(_exact(sample.answers(units), sample.targets)))
    if not candidates or error(candidates[0]) > 1e-4:  # too ill-conditioned for float32
        candidates.append(network(solve_output(sample, units)[0]))
    return min(candidates, key=error)


def _distinct(x: Array) -> tuple[Array, Array, Array]:
    """The distinct rows, where each first occurs, and each row's place among them."""
    found = np.unique(x, return_index=True, return_inverse=True, axis=0)
    if len(found[0]) > MOST_ROWS:
        raise ValueError(
            "Interpolation puts a unit on every distinct row, and this table has more than the "
            f"limit of {MOST_ROWS:,}. Use another algorithm, such as 'kmeans'."
        )
    return found


def _exact(answers: Array, targets: Array) -> Dense:
    bias = targets.mean(0)
    return Dense(np.linalg.solve(answers.T.astype(np.float64), targets - bias).T, bias)
