"""The table that turns a scorecard's points into a probability."""

import math
from typing import NamedTuple

import numpy as np

from pellucid.explain.wording import (
    number,
)
from pellucid.network.heads import Classes
from pellucid.text import percent

_MOST_LEADS = 13  # in the table of probabilities
_LEAST_CHANCE = 0.01  # where that table ends


class Chances(NamedTuple):
    """From a lead in points to a probability."""

    caption: str
    leads: list[int]
    probabilities: list[float]


def lead_chances(head: Classes, k: int, caption: str, least: float, most: float) -> Chances:
    """Class k's probability against one rival, at round leads that the cards can reach."""
    rival, end = int(k == 0), math.log(1 / _LEAST_CHANCE) / head.sharpness
    even = (head.correction[rival] - head.correction[k]) / head.sharpness if head.correction else 0
    low, high = np.clip([even - end, even + end], least, most).tolist()
    steps = (digit * 10**power for power in range(40) for digit in (1, 2, 5))
    step = next(x for x in steps if (high - low) / x < _MOST_LEADS - 2)
    leads = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
    scores = np.full((len(leads), head.width), -np.inf)
    scores[:, k], scores[:, rival] = leads, 0
    return Chances(caption, leads.tolist(), head.probabilities(scores)[:, k].tolist())


def chance_text(probability: float) -> str:
    """Whole percents, with a decimal near the ends."""
    return percent(min(probability, 1 - 1e-9), 0 if 0.095 <= probability < 0.985 else 1)


def chance_rows(chances: Chances) -> list[list[str]]:
    return [
        ["Points", *map(number, chances.leads)],
        ["Probability", *map(chance_text, chances.probabilities)],
    ]
