"""How closely an integer network follows its float model."""

from typing import NamedTuple

import numpy as np

from pellucid.export.integer import IntegerNetwork
from pellucid.export.probes import typical_rows
from pellucid.network.layers import Array
from pellucid.network.model import Model

_ROWS = 4000
_LEAST_SHARE = 0.95  # of rows with the same class
_MOST_ERROR = 0.05  # root mean square, in standard deviations of the target


class Agreement(NamedTuple):
    figures: dict[str, float]
    words: str
    poor: bool


def agreement(model: Model, integers: IntegerNetwork, values: Array | None = None) -> Agreement:
    """On these rows of `Model.values`, or else on synthetic rows that set no scale."""
    rows = typical_rows(model, _ROWS, seed=2) if values is None else values
    basis = f"{len(rows):,} {'synthetic ' if values is None else ''}rows"
    if model.task == "classification":
        share = float((integers.winners(rows) == model.network.winners(rows)).mean())
        shown = np.floor(share * 1e4) / 1e4  # so that 100% means every row
        words = f"the same class as the float model on {shown:.2%} of {basis}"
        return Agreement({"agreement": share}, words, share < _LEAST_SHARE)
    found = integers.outputs(integers.integers(rows)) * integers.output_step
    error = float(np.sqrt(((found - model.network.outputs(rows)) ** 2).mean(0)).max())
    words = (
        f"an RMS difference from the float model of {error:.3%} of the target's standard "
        f"deviation, on {basis}"
    )
    return Agreement({"rms_difference": error}, words, not error <= _MOST_ERROR)


def accepted(model: Model, integers: IntegerNetwork, X: object = None) -> Agreement:
    """The agreement on the table X, or on synthetic rows. A poor one raises ValueError."""
    found = agreement(model, integers, None if X is None else model.values(X))
    if found.poor:
        remedy = "use --bits 16" if integers.bits == 8 else "export to c, or fit a smaller network"
        other = ". To judge by your own rows, give --data" if X is None else ""
        raise ValueError(
            f"{integers.bits} bits are too few for this model: they give {found.words}; "
            f"{remedy}{other}."
        )
    return found
