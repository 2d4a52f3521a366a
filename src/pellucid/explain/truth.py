"""A caller's `y`, in the terms of a model."""

from typing import Any

import numpy as np

from pellucid.network.heads import UNKNOWN, UNLABELLED, Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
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
    texts, otherwise = list(map(cells.text_of, found)), UNKNOWN
    healthy = model.record.settings.get("healthy")
    if healthy is not None and (cells.text_of(healthy) in texts or not places.keys() & texts):
        places, otherwise = {cells.text_of(healthy): 0}, 1  # any other label is a fault
    known = [
        UNLABELLED if cells.is_gap(x) else places.get(text, otherwise)
        for x, text in zip(found, texts, strict=True)
    ]
    truth: Array = np.array(known, np.intp)[codes]
    if n_rows and truth.max() == UNKNOWN:
        raise ValueError(f"y holds none of the model's classes, which are {model.head.labels}.")
    return truth


def wanted_labels(model: Model) -> bool | None:
    """A file's labels are read if present (None). A novelty detector has no class for them."""
    return False if isinstance(model.head, Novelty) else None
