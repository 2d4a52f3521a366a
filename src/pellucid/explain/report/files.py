"""A report on a labelled file, or on a folder of recordings."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from pellucid.explain.report import Report, make_report
from pellucid.network.heads import UNKNOWN, Classes
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
from pellucid.network.schema.batches import read_rows
from pellucid.network.signals.batches import read_windows
from pellucid.tables.options import Reading


def report_on_file(model: Model, path: Path, reading: Reading, show_rows: bool) -> Report:
    """To a novelty detector, any label but its healthy one is a fault, and none is needed."""
    head, reader, healthy = model.head, model, model.record.settings.get("healthy")
    labelled: bool | None = True
    if isinstance(head, Novelty):
        labelled = False if healthy is None else None
        reader = replace(model, head=replace(head, labels=(str(healthy), f"not {healthy}")))
    if model.signals:
        X, y, truth, places = read_windows(model.signals, reader.head, path, reading, labelled)
        X = dataclasses.replace(X, recordings=places["recording"].rank("dense").to_numpy())
    else:
        rows = read_rows(reader, path, reading, labelled)
        X, y, truth = rows.table, rows.y, rows.truth
    if isinstance(reader.head, Classes) and truth is not None:  # an unknown label is no gap
        y[truth == UNKNOWN] = "not " + max(map(str, reader.head.labels), key=len)
    source = "" if str(path) == "-" else path.name
    return make_report(model, X, y, source=source, show_rows=show_rows)
