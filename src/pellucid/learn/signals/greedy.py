"""Forward selection of columns, by ridge regression with a price on each."""

from typing import NamedTuple

import numpy as np

from pellucid.network.layers import Array

_CLIP = 4.0  # standard deviations
_TWINS, _TWIN_PRICE = 0.98, 100  # a column so correlated with a chosen one costs so much more
_MOST_SPENT = 0.2  # of the budget that is left, on one column


def standardised(table: Array, weights: Array) -> Array:
    """Columns (columns, rows) of mean 0 and length 1 under the weights. A gap is the mean."""
    z, shares = np.array(table.T, np.float32, order="C"), (weights / weights.sum()).astype("f")
    if (gaps := ~np.isfinite(z)).any():
        z[gaps] = 0
        z += gaps * (z.sum(1) / np.maximum((~gaps).sum(1), 1))[:, None].astype("f")
    z -= z[:, :1].copy()  # so that a level column is exactly 0
    z /= np.maximum(np.abs(z).max(1), 1e-30)[:, None]
    for _ in range(2):
        z.clip(-_CLIP, _CLIP, out=z)
        z -= (z @ shares)[:, None]
        z /= np.sqrt(np.maximum((z * z) @ shares, 1e-30))[:, None]
    return np.asarray(z * np.sqrt(shares))


class Offer(NamedTuple):
    """Columns to choose from."""

    z: Array  # (columns, rows), as `standardised` gives them
    ridges: Array
    prices: Array  # each gain is divided by its column's
    costs: Array  # which count against a budget


def forward_selection(
    offer: Offer, targets: Array, most: int, budget: float, least_gain: float = 0
) -> list[int]:
    """The columns that explain `targets` (targets, rows), with the best buy first.

    Once no column explains `least_gain` more, it starts afresh among the others. A second
    explanation is worth more on new recordings than the last crumbs of the first.
    """
    z, ridges, costs = offer.z, offer.ridges.astype(np.float32), offer.costs
    whole, links = np.einsum("ij,ij->i", z, z), z @ targets.T
    prices = np.where(whole > 0, offer.prices, np.inf)
    chosen: list[int] = []
    while len(chosen) < most:
        left, rest = whole + ridges, links.copy()  # of each column, and of its link to each target
        factors = np.zeros((most - len(chosen), len(z)), np.float32)  # a partial Cholesky factor
        for step, factor in enumerate(factors):
            gains = np.einsum("ij,ij->i", rest, rest) / left
            buys = np.where(costs <= _MOST_SPENT * budget, gains / prices, 0)
            if not buys[best := int(buys.argmax())]:
                return chosen or [best]
            if step and gains[best] < least_gain:
                break
            chosen.append(best)
            budget -= costs[best]
            root, alike = np.sqrt(left[best]), z @ z[best]
            prices[np.abs(alike) > _TWINS] *= _TWIN_PRICE
            prices[best] = np.inf
            factor[:] = (alike - factors[:step, best] @ factors[:step]) / root
            rest -= factor[:, None] * (rest[best] / root)
            left = np.maximum(left - factor**2, ridges)
    return chosen


def shares_between(z: Array, targets: Array, units: Array) -> Array:
    """The share of each column's variance that lies between units and is not the targets' doing."""
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    unexplained = z - z @ np.linalg.pinv(targets, 1e-4) @ targets
    return np.asarray((np.add.reduceat(unexplained[:, order], starts, 1) ** 2 / sizes).sum(1))
