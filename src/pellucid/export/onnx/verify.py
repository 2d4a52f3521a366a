"""Running an ONNX export in ONNX Runtime, beside Python."""

from pathlib import Path

import numpy as np

from pellucid.export.bundle import Check
from pellucid.export.verify.compare import ROUNDED, PythonScores, Verdict
from pellucid.export.verify.tools import Broken
from pellucid.network.guard import STATUSES
from pellucid.network.heads import Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema import match


def check_onnx(found: Verdict, check: Check, folder: Path, values: Array) -> None:
    """Add to `found` what the export in this folder makes of these rows of `Model.values`."""
    from pellucid.export.onnx.graph import onnx_feed

    model = check.model
    raw = values / [c.scale for c in model.columns] + [c.offset for c in model.columns]
    (outputs,) = run_onnx(folder / check.main_file, [onnx_feed(model, _with_markers(model, raw))])
    found.notes.extend(["Ran in ONNX Runtime.", ROUNDED])
    compare_outputs(found, model, match.shift(model.columns, raw), outputs)


def compare_outputs(found: Verdict, model: Model, values: Array, outputs: list[Array]) -> None:
    from pellucid.export.onnx.graph import label_array, output_names

    head, expected = model.head, PythonScores.of(model, values)
    if isinstance(head, Quantities):
        given = outputs[0].reshape(len(values), -1)
        least = np.array([0 if k in head.never_negative else -np.inf for k in range(head.width)])
        expected.check_targets(found, given, np.array(head.offsets), np.array(head.scales), least)
    else:
        indices = {label: c for c, label in enumerate(label_array(head).tolist())}
        given = np.array([indices.get(label, -1) for label in outputs[0].tolist()])
        expected.check_classes(found, head, given, outputs[1])
    if model.guard and len(outputs) == len(output_names(model, status=True)):
        statuses = (outputs[-1][:, None] == np.array(STATUSES)).argmax(1)
        expected.check_statuses(found, model.guard, values, statuses)


def _with_markers(model: Model, raw: Array) -> Array:
    """The same raw rows, with gaps written in turn as each of their column's markers and as NaN."""
    marked = raw.copy()
    for j, column in enumerate(model.columns):
        if column.kind != "category":
            gaps = np.isnan(raw[:, j])
            marked[gaps, j] = np.resize([*column.markers, np.nan], gaps.sum())
    return marked


def run_onnx(path: Path, feeds: list[dict[str, Array]]) -> list[list[Array]]:
    import onnxruntime

    content = path.read_bytes()
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        return [list(session.run(None, feed)) for feed in feeds]
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise Broken(f"ONNX Runtime cannot run it: {error}") from None
