"""Forward selection of columns, by ridge regression with a price on each."""

import numpy as np

from pellucid.network.layers import Array

_CLIP = 4.0  # standard deviations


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
    z: Array, targets: Array, prices: Array, ridge: float, most: int
) -> list[int]:
    """The rows of `z` that explain `targets` (targets, rows), with the best buy first."""
    left = (z * z).sum(1) + ridge  # each column's part that the chosen do not explain
    links = z @ targets.T  # and its product with what they leave of each target
    factors = np.zeros((most, len(z)), np.float32)  # a partial Cholesky factor
    chosen: list[int] = []
    for step in range(min(most, len(z))):
        gains = (links * links).sum(1) / left / prices
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        root = np.sqrt(left[best])
        factors[step] = (z @ z[best] - factors[:step, best] @ factors[:step]) / root
        links -= factors[step][:, None] * (links[best] / root)
        left = np.maximum(left - factors[step] ** 2, ridge)
    return chosen
