"""When not to trust an answer."""

import math

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Array, Part, require

STATUSES = ("ok", "unsure", "unfamiliar")


class Guard(Part, frozen=True):
    """Gives each row a status. A row's margin is its highest score's lead over the next.

    Its familiarity is the one output of `familiarity`, a small network of its own over all columns,
    less `margin_price` for each unit by which its margin falls short of `clear_margin`: a new kind
    of row often lies between the classes. It is `unfamiliar` if that is below `least_familiarity`,
    and otherwise `unsure` if its margin is below `least_margin`. A quantity has no margin.
    """

    familiarity: Network
    least_familiarity: float
    least_margin: float
    false_alarm_rate: float
    clear_margin: float = 0.0
    margin_price: float = 0.0

    def __post_init__(self) -> None:
        require(self.familiarity.widths[-1] == 1, "familiarity must be a single output")
        limits = self.least_familiarity, self.least_margin, self.clear_margin, self.margin_price
        require(math.isfinite(sum(limits)), "a limit is not finite")

    def familiarities(self, values: Array, scores: Array) -> Array:
        own = self.familiarity.outputs(values)[:, 0]
        if self.margin_price:
            own -= self.margin_price * (self.clear_margin - margins(scores)).clip(0)
        return own

    def statuses(self, values: Array, scores: Array) -> Array:
        """Each row's index into STATUSES."""
        unfamiliar = self.familiarities(values, scores) < self.least_familiarity
        if self.least_margin <= 0:
            return 2 * unfamiliar
        return np.where(unfamiliar, 2, margins(scores) < self.least_margin)


def margins(scores: Array) -> Array:
    if scores.shape[1] < 2:
        return np.full(len(scores), np.inf)
    top = np.partition(scores, -2, axis=1)
    return np.asarray(top[:, -1] - top[:, -2])
