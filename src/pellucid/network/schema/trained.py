"""From a table that was read for training to what a model remembers of it."""

from dataclasses import replace as changed
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
from msgspec.structs import replace

from pellucid.network.heads import Classes, Quantities
from pellucid.network.model import Model
from pellucid.network.schema.batches import Batch, read_rows
from pellucid.network.schema.column import Column, Dialect
from pellucid.tables.options import Reading
from pellucid.tables.training import Training


def stamped(model: Model, training: Training) -> Model:
    """A model that was fitted on this table, and now remembers how it was read."""
    return replace(model, dialect=Dialect(file_columns=tuple(training.schema.names)))


def read_test(training: Training, path: Path, reading: Reading) -> Batch:
    """A labelled file, read as the training table was. `truth` counts the sorted classes."""
    columns = [
        Column(x.name, "category", tuple(x.drop_nulls().unique().sort()))
        if x.dtype == pl.String
        else Column(x.name, "boolean" if x.dtype == pl.Boolean else "number")
        for x in training.X
    ]
    names, count = tuple(training.targets), len(training.targets)
    head = Quantities(names, (0.0,) * count, (1.0,) * count, count == 1)
    if training.classes:
        head = Classes.of(names[0], np.array(sorted(training.classes), object))
    dialect = Dialect(file_columns=tuple(training.schema.names))
    features = training.schema.features
    expected = SimpleNamespace(columns=columns, head=head, dialect=dialect, features=features)
    return read_rows(expected, path, changed(reading, drop_rows=None), labelled=True)
