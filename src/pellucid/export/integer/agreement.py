"""How closely an integer network follows its float model."""

from typing import NamedTuple

import numpy as np

from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.integer.scaling import blurred_columns
from pellucid.export.names import quoted
from pellucid.export.probes import typical_rows
from pellucid.network.heads import Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model

_ROWS = 4000
_LEAST_SHARE = 0.95  # of rows with the same class, not counting one row, which may be chance
_MOST_ERROR = 0.05  # root mean square, in standard deviations of the target


class Agreement(NamedTuple):
    figures: dict[str, float]
    words: str
    poor: bool


def agreement(
    model: Model, integers: IntegerNetwork, values: Array | None = None, inputs: Array | None = None
) -> Agreement:
    """On these rows of `Model.values`, or else on synthetic rows that quantising never saw.

    `inputs` are the rows' integers, if they were not made by rounding the values.
    """
    rows = typical_rows(model, _ROWS, seed=2) if values is None else values
    basis = f"{len(rows):,} {'synthetic ' if values is None else ''}rows"
    x, head = integers.integers(rows) if inputs is None else inputs, model.head
    found, wanted = integers.outputs(x), model.network.outputs(rows)
    if isinstance(head, Quantities):
        errors = head.decode(found * integers.output_step) - head.decode(wanted)
        error = float(np.sqrt(((errors / head.scales) ** 2).mean(0)).max())
        words = (
            f"an RMS difference from the float model of {error:.3%} of the target's standard "
            f"deviation, on {basis}"
        )
        figures, poor = {"rms_difference": error}, not error <= _MOST_ERROR
    else:
        share = float((found.argmax(1) == wanted.argmax(1)).mean())
        words = f"the same class as the float model on {_percent(share)} of {basis}"
        figures, poor = {"agreement": share}, share + 1 / len(rows) < _LEAST_SHARE
    if model.guard and integers.guard:
        same = integers.guard.statuses(x, found) == model.guard.statuses(rows, wanted)
        figures["status_agreement"] = float(same.mean())
        words += f", and the same status on {_percent(same.mean())}"
    return Agreement(figures, words, poor)


def _percent(share: float) -> str:
    """Rounded down, so that 100% means every row."""
    return f"{np.floor(share * 1e4) / 1e4:.2%}"


def accepted(model: Model, integers: IntegerNetwork, X: object = None) -> Agreement:
    """The agreement on the table X, or on synthetic rows. A poor one raises ValueError."""
    values = None if X is None else model.values(X)
    if values is not None and not len(values):
        raise ValueError("The table has no rows to measure the agreement on.")
    found = agreement(model, integers, values)
    other = ". To judge by your own rows, give `data`" if X is None else ""
    if X is None or found.poor:  # synthetic rows can hide what a blurred column costs
        rows = typical_rows(model, _ROWS // 8) if values is None else values
        for name in blurred_columns(model, integers, rows):
            raise ValueError(
                f"The column {quoted(name)} spans too wide a range for integers; fit on its "
                f"logarithm or without its outliers, or export to c{other}."
            )
    if found.poor:
        remedy = "use `bits=16`" if integers.bits == 8 else "export to c, or fit a smaller network"
        raise ValueError(
            f"{integers.bits} bits are too few for this model: they give {found.words}; "
            f"{remedy}{other}."
        )
    return found
