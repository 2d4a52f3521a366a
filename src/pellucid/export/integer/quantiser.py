"""From a model to its integer form: the network, its status and its confidence."""

import math

import numpy as np
from msgspec.structs import replace

from pellucid.export.integer.cards import WholeCards
from pellucid.export.integer.layers import Quantiser
from pellucid.export.integer.reference import IntegerNetwork, top
from pellucid.export.integer.scaling import ColumnScaling, choose_scaling
from pellucid.export.integer.status import Familiarity, confidence
from pellucid.export.probes import typical_rows
from pellucid.network.heads import Quantities
from pellucid.network.model import Model, as_model
from pellucid.network.novelty import Novelty

_ROWS = 2000
_CLOSE_ENOUGH = 0.002  # an error at which smaller tables matter more than a lower one


def quantise(model: object, bits: int = 16) -> IntegerNetwork:
    """The model in whole numbers: the reference that integer C and Verilog match bit for bit.

    Parameters
    ----------
    model : Model or fitted estimator
        The result depends on nothing else.
    bits : {16, 8}
        The width of weights and signals. A status or a novelty always has 16, and a scorecard
        is exact.

    Returns
    -------
    IntegerNetwork

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import PrototypeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PrototypeClassifier().fit(X, y).model_
    >>> quantise(model, bits=16).winners(model.values(X[:2])).tolist()
    [0, 0]
    """
    if bits not in (16, 8):
        raise ValueError(f"bits must be 16 or 8, not {bits!r}.")
    model = as_model(model)
    familiarity = Familiarity.of(model.guard) if model.guard else None
    watched = familiarity.network.inputs if familiarity else ()
    cards = WholeCards(model) if WholeCards.suits(model) else None
    scaling = choose_scaling(model, model.network.inputs + watched, cards.scales if cards else None)
    integers = cards.network(scaling) if cards else _network(model, scaling, bits)
    if isinstance(model.head, Quantities):
        integers = _never_negative(integers, model.head)
    else:
        integers = replace(integers, confidence=confidence(model.head, integers.output_step))
    if familiarity:
        integers = replace(integers, guard=familiarity.guard(scaling, integers))
    return integers


def _network(model: Model, scaling: ColumnScaling, bits: int) -> IntegerNetwork:
    """On shared or on fitted grids, whichever follows the model better on synthetic rows."""
    network, rows = model.unexpanded or model.network, typical_rows(model, _ROWS)
    wanted, classifies = network.outputs(rows), not isinstance(model.head, Quantities)
    novelty = isinstance(model.head, Novelty)  # its rows may be anywhere, so nothing may saturate
    lead = np.diff(np.sort(wanted)[:, -2:]).mean() if classifies else 1

    def error(candidate: IntegerNetwork) -> float:
        errors = candidate.outputs(candidate.integers(rows)) * candidate.output_step - wanted
        if classifies:  # only the lead of the best class over the next matters
            errors = np.diff(np.take_along_axis(errors, wanted.argsort(1)[:, -2:], 1))
        return float(np.abs(errors).mean() / (lead or 1))

    def on_grids(fitted: bool) -> IntegerNetwork:
        quantiser = Quantiser(16 if novelty else bits, fitted)
        spans = [] if novelty else quantiser.spans(network, rows)
        return quantiser.network(network, scaling, spans)

    shared = on_grids(fitted=False)
    if error(shared) <= _CLOSE_ENOUGH:
        return shared
    return min(shared, on_grids(fitted=True), key=error)


def _never_negative(integers: IntegerNetwork, head: Quantities) -> IntegerNetwork:
    """Make the last layer saturate where such a target would fall below zero."""
    if not head.never_negative:
        return integers
    *layers, last = integers.ending_in_sums().layers
    lows, highs = last.lows.copy(), last.highs.copy()
    owners = np.arange(head.width).repeat(integers.groups or 1)
    for k in head.never_negative:
        # The target is offset + slope · a unit's value.
        slope = head.scales[k] * integers.output_step * (-1 if integers.groups else 1)
        zero = min(max(-head.offsets[k] / slope, -top(31)), top(31))
        low, high = (math.ceil(zero), top(31)) if slope > 0 else (-top(31), math.floor(zero))
        own = owners == k
        lows[own], highs[own] = lows[own].clip(low, high), highs[own].clip(low, high)
    return replace(integers, layers=(*layers, replace(last, lows=lows, highs=highs)))
