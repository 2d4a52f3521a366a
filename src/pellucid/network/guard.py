"""When not to trust an answer."""

import math

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Array, Part, require

STATUSES = ("ok", "unsure", "unfamiliar")


class Guard(Part, frozen=True):
    """Gives each row a status.

    A row is `unfamiliar` if the one output of `familiarity`, a small network of its own over all
    columns, is below `least_familiarity`. Otherwise it is `unsure` if its highest score leads the
    next by less than `least_margin`, which cannot happen in regression.
    """

    familiarity: Network
    least_familiarity: float
    least_margin: float
    false_alarm_rate: float

    def __post_init__(self) -> None:
        require(self.familiarity.widths[-1] == 1, "familiarity must be a single output")
        require(math.isfinite(self.least_familiarity + self.least_margin), "a limit is not finite")

    def statuses(self, values: Array, scores: Array) -> Array:
        """Each row's index into STATUSES."""
        unfamiliar = self.familiarity.outputs(values)[:, 0] < self.least_familiarity
        if self.least_margin <= 0 or scores.shape[1] < 2:
            return 2 * unfamiliar
        top = np.partition(scores, -2, axis=1)
        return np.where(unfamiliar, 2, top[:, -1] - top[:, -2] < self.least_margin)
