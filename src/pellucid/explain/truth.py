"""A caller's `y`, in the terms of a model."""

from typing import Any

import numpy as np

from pellucid.network.heads import UNKNOWN, UNLABELLED, Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema import cells


def read_truth(model: Model, y: Any, n_rows: int) -> Array:
    """Class indices (n,), each perhaps UNKNOWN or UNLABELLED; or quantities (n, targets)."""
    given = np.asarray(y, object if isinstance(y, list | tuple) else None)
    width = len(model.head.names)
    if given.shape[:1] != (n_rows,) or given.size != n_rows * width:
        raise ValueError(f"y has shape {given.shape}, but the table has {n_rows} rows.")
    if isinstance(model.head, Quantities):
        return given.astype(float).reshape(n_rows, width)
    found, codes = cells.distinct(given.ravel())
    places = {cells.text_of(label): k for k, label in enumerate(model.head.array)}
    known = [
        UNLABELLED if cells.is_gap(x) else places.get(cells.text_of(x), UNKNOWN) for x in found
    ]
    truth: Array = np.array(known, np.intp)[codes]
    if n_rows and truth.max() == UNKNOWN:
        raise ValueError(f"y holds none of the model's classes, which are {model.head.labels}.")
    return truth
