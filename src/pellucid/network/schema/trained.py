"""From a table that was read for training to what a model remembers of it."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from pellucid.network.heads import Classes, Head, Quantities
from pellucid.network.model import Model
from pellucid.network.schema.batches import Batch, Description, read_rows
from pellucid.network.schema.column import Column, Dialect
from pellucid.network.schema.infer import with_notation
from pellucid.tables.options import Reading
from pellucid.tables.schema import Schema
from pellucid.tables.training import Training


def stamped(model: Model, training: Training) -> Model:
    """A model that was fitted on this table, and now remembers how it was read."""
    schema = training.schema
    return replace(model, columns=_as_written(model.columns, schema), dialect=_dialect(schema))


def read_test(training: Training, path: Path, reading: Reading) -> Batch:
    """A labelled file, read as the training table was. `truth` counts the sorted classes."""
    schema, count = training.schema, len(training.targets)
    head: Head = Quantities(tuple(schema.targets), (0.0,) * count, (1.0,) * count, count == 1)
    if training.classes:
        head = Classes.of(schema.targets[0], np.array(sorted(training.classes), object))
    columns = _as_written((_column(name, schema) for name in schema.features), schema)
    reading = dataclasses.replace(reading, drop_rows=None)
    return read_rows(Description(columns, head, _dialect(schema)), path, reading, labelled=True)


def _column(name: str, schema: Schema) -> Column:
    if schema.dtypes[name] in (pl.Float64, pl.Boolean):
        return Column(name, "number" if schema.dtypes[name] == pl.Float64 else "boolean")
    return Column(name, "category", tuple(sorted(set(schema.meanings[name].values()) - {None})))


def _as_written(columns: Iterable[Column], schema: Schema) -> tuple[Column, ...]:
    markers = tuple(filter(math.isfinite, schema.markers))
    return tuple(
        replace(with_notation(column, schema.notations[column.name]), markers=markers)
        if column.name in schema.notations
        else column
        for column in columns
    )


def _dialect(schema: Schema) -> Dialect:
    """A plain CSV file leaves every default, and so gives the model that Python would."""
    usual = schema.names == [*schema.features, *schema.targets]
    return Dialect(
        file_columns=() if usual else tuple(schema.names),
        missing=schema.missing,
        separator=schema.separator,
        encoding=schema.encoding,
        sheet=schema.sheet,
    )
