"""A report on a labelled file, or on a folder of recordings."""

from dataclasses import replace
from pathlib import Path

from pellucid.explain.report import Report, make_report
from pellucid.network.heads import UNKNOWN, Classes
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
from pellucid.network.schema.batches import read_rows
from pellucid.network.signals.batches import read_windows
from pellucid.tables.options import Reading


def report_on_file(model: Model, path: Path, reading: Reading, show_rows: bool) -> Report:
    labelled = not isinstance(model.head, Novelty)
    if model.signals:
        windows, y, truth, places = read_windows(model.signals, model.head, path, reading, labelled)
        X = replace(windows, recordings=places["recording"].rank("dense").to_numpy())
    else:
        rows = read_rows(model, path, reading, labelled)
        X, y, truth = rows.table, rows.y, rows.truth
    if labelled and isinstance(model.head, Classes):  # an unknown label is a mistake, not a gap
        y[truth == UNKNOWN] = "not " + max(map(str, model.head.labels), key=len)
    source = "" if str(path) == "-" else path.name
    return make_report(model, X, y, source=source, show_rows=show_rows)
