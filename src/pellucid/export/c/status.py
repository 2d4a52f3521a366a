"""The numbers by which either kind of C gives a status and a novelty, as literals."""

from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.render import c_float
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty


class StatusRule(NamedTuple):
    """A row's distance is minus the sum of `plan`'s first outputs, plus a penalty for its margin.

    A literal is empty if the model does not use it.
    """

    plan: object
    width: int
    summed: int
    limit: str  # a distance above this is unfamiliar
    least_margin: str = ""
    clear_margin: str = ""
    penalty: str = ""  # an expression of `margin`, which is below `clear_margin`


def float_rule(model: Model, network: object, familiarity: object) -> StatusRule | None:
    """From the plans of the model's network and of its guard's."""
    if isinstance(model.head, Novelty):
        return StatusRule(network, model.head.width, 1, c_float(1))
    if not (guard := model.guard):
        return None
    rule = StatusRule(familiarity, 1, 1, c_float(-guard.least_familiarity))
    if model.head.width > 1 and guard.least_margin > 0:
        rule = rule._replace(least_margin=c_float(guard.least_margin))
    if model.head.width > 1 and guard.margin_price:
        clear, price = c_float(guard.clear_margin), c_float(guard.margin_price)
        rule = rule._replace(clear_margin=clear, penalty=f"{price} * ({clear} - margin)")
    return rule


def integer_rule(
    model: Model, integers: IntegerNetwork, network: object, familiarity: object
) -> StatusRule | None:
    anywhere = np.zeros((1, len(model.columns)), np.int64)
    if isinstance(model.head, Novelty):  # the alarm's output is the same for every row
        return StatusRule(network, model.head.width, 1, str(-integers.outputs(anywhere)[0, 1]))
    if not (guard := integers.guard):
        return None
    width = guard.familiarity.outputs(anywhere).shape[1]
    rule = StatusRule(familiarity, width, width, str(-guard.least_familiarity))
    if model.head.width > 1 and guard.least_margin > 0:
        rule = rule._replace(least_margin=str(guard.least_margin))
    if model.head.width > 1 and guard.margin_price:
        short = f"(({guard.clear_margin} - margin) >> {guard.margin_drop})"
        penalty = f"{short} * {guard.margin_price}"
        rule = rule._replace(clear_margin=str(guard.clear_margin), penalty=penalty)
    return rule
