"""Which candidates validation cannot tell from the best."""

from collections.abc import Sequence

import numpy as np

from pellucid.learn.data import Data
from pellucid.learn.engine.losses import best_sharpness, row_losses
from pellucid.network.layers import Array


def as_good_as_best(
    scores: Sequence[Array],
    validation: Data,
    standard_errors: float,
    margin: float,
    credits: Sequence[float] = (0.0,),
) -> list[int]:
    """The places of those whose loss is within chance of the least, or a share `margin` of it.

    `scores` are the candidates' outputs on the validation rows. Losses are compared row by row,
    each less its candidate's credit, which is a share of it.
    """
    factors = [best_sharpness(x, validation) if validation.classifies else 1.0 for x in scores]
    losses = np.array([row_losses(x, validation, f) for x, f in zip(scores, factors, strict=True)])
    losses *= 1 - np.array(credits)[:, None]
    best = losses[losses.mean(1).argmin()]
    excess = losses - best
    chance = standard_errors * excess.std(1) / len(best) ** 0.5
    return np.flatnonzero(excess.mean(1) <= np.maximum(chance, margin * best.mean())).tolist()
