"""Forward selection of columns, by ridge regression with a price on each."""

import numpy as np

from pellucid.network.layers import Array

_CLIP = 4.0  # standard deviations
_TWINS, _TWIN_PRICE = 0.98, 100  # a column so correlated with a chosen one costs so much more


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


def forward_selection(
    z: Array, targets: Array, prices: Array, most: int, ridge: float, least_gain: float = 0
) -> list[int]:
    """The rows of `z` that explain `targets` (targets, rows), with the best buy first.

    Once no column explains `least_gain` more, it starts afresh among the others. A second
    explanation is worth more on new recordings than the last crumbs of the first.
    """
    whole, links = (z * z).sum(1), z @ targets.T
    prices, most = np.where(whole > 0, prices, np.inf), min(most, max(1, np.count_nonzero(whole)))
    chosen: list[int] = []
    while len(chosen) < most:
        left, rest = whole + ridge, links.copy()  # of each column, and of its link to each target
        factors = np.zeros((most - len(chosen), len(z)), np.float32)  # a partial Cholesky factor
        for step, factor in enumerate(factors):
            gains = np.einsum("ij,ij->i", rest, rest) / left
            buys = gains / prices
            buys[chosen] = -1
            best = int(buys.argmax())
            if step and gains[best] < least_gain:
                break
            chosen.append(best)
            root, alike = np.sqrt(left[best]), z @ z[best]
            prices[np.abs(alike) > _TWINS] *= _TWIN_PRICE
            factor[:] = (alike - factors[:step, best] @ factors[:step]) / root
            rest -= factor[:, None] * (rest[best] / root)
            left = np.maximum(left - factor**2, ridge)
    return chosen
