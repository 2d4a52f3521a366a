"""Comparing what an export says with what Python says."""

import os
from pathlib import Path

import numpy as np

from pellucid.export.bundle import Check, read_checks
from pellucid.export.c.floating import target_shifts
from pellucid.export.integer.agreement import agreement
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.names import label_bytes
from pellucid.export.verify import runners
from pellucid.export.verify.compare import EXACT, ROUNDED, Expected, Verdict, near, same
from pellucid.export.verify.tools import Broken
from pellucid.export.verilog import design
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.schema import match

_MOST_CYCLES = 200_000_000  # about a minute of simulation


def verify(
    folder: str | os.PathLike[str], X: object = None, cortex_m: bool = False
) -> list[Verdict]:
    """Build and run each export in the folder, on the table X or else on its own test vectors.

    With `cortex_m`, C runs on an emulated Cortex-M4F. A missing tool raises FileNotFoundError.
    """
    return [verdict(check, folder, X, cortex_m) for check in read_checks(folder)]


def verdict(
    check: Check, folder: str | os.PathLike[str], X: object = None, cortex_m: bool = False
) -> Verdict:
    """On a table's rows, integers must also stay close to the float model."""
    values = check.vectors.astype(np.float32) if X is None else check.model.values(X)
    if not len(values):
        raise ValueError("The table has no rows to verify with.")
    folder, stride = Path(folder).resolve(), 1 + len(values) * check.cycles // _MOST_CYCLES
    values = values[::stride]
    found, integers = Verdict(check.main_file, len(values), [], [], {}), check.integers
    if stride > 1:
        found.notes.append(f"One row in {stride} was used, since all would take too long.")
    try:
        if check.target == "onnx":
            _onnx(found, check, folder, values)
        elif integers is None:
            _float_c(found, check, folder, values, cortex_m)
        elif check.target == "c-int":
            _integer_c(found, check, integers, folder, values, cortex_m)
        else:
            _verilog(found, check, integers, folder, values)
    except Broken as error:
        found.problems.append(str(error))
    if integers and X is not None:
        close = agreement(check.model, integers, values)
        found.figures.update(close.figures)
        (found.problems if close.poor else found.notes).append(
            f"{integers.bits} bits give {close.words}{', which is too poor' * close.poor}."
        )
    return found


def _check_labels(found: Verdict, head: Classes, text: str) -> None:
    if text != "".join(f"{label_bytes(label).hex()}," for label in head.labels):
        found.problems.append("The labels' names differ from Python's.")


def _float_c(found: Verdict, check: Check, folder: Path, values: Array, emulated: bool) -> None:
    model, head = check.model, check.model.head
    ran, expected = runners.run_c(check, folder, values, emulated), Expected.of(model, values)
    found.notes.extend([ran.how, ROUNDED])
    found.figures.update(ran.figures)
    scores, rest = np.split(ran.answers, [head.width], 1)
    near(found, "scores", scores, *expected)
    if isinstance(head, Classes):
        same(found, "classes and the highest scores", rest[:, 0], scores.argmax(1))
        expected.check_classes(found, head, rest[:, 0], rest[:, 1 : 1 + head.width])
        _check_labels(found, head, ran.text)
    else:
        offsets, scales = np.array(target_shifts(head)).T
        own = (head.offsets - offsets) / scales, head.scales / scales
        expected.check_targets(found, rest[:, : head.width], *own)
    if model.guard:
        expected.check_statuses(found, model.guard, values, rest[:, -1])


def _onnx(found: Verdict, check: Check, folder: Path, values: Array) -> None:
    from pellucid.export.onnx.graph import label_array, onnx_feed

    model, head = check.model, check.model.head
    raw = values / [c.scale for c in model.columns] + [c.offset for c in model.columns]
    outputs = runners.run_onnx(check, folder, onnx_feed(model, raw))
    found.notes.extend(["Ran in ONNX Runtime.", ROUNDED])
    expected = Expected.of(model, match.shift(model.columns, raw))
    if isinstance(head, Quantities):
        given = outputs[0].reshape(len(values), -1)
        expected.check_targets(found, given, np.array(head.offsets), np.array(head.scales))
    else:
        indices = {label: c for c, label in enumerate(label_array(head).tolist())}
        given = np.array([indices.get(label, -1) for label in outputs[0].tolist()])
        expected.check_classes(found, head, given, outputs[1])


def _integer_c(
    found: Verdict,
    check: Check,
    integers: IntegerNetwork,
    folder: Path,
    values: Array,
    emulated: bool,
) -> None:
    head, inputs = check.model.head, integers.integers(values)
    scales = np.where([column.shifted for column in check.model.columns], integers.scales, 1)
    ran = runners.run_c(check, folder, (values * scales).clip(-3e38, 3e38), emulated)
    outputs = integers.outputs(inputs)
    found.notes.extend([ran.how, EXACT])
    found.figures.update(ran.figures)
    encoded, scores, answer = np.split(ran.answers, np.cumsum([inputs.shape[1], head.width]), 1)
    same(found, "encoded inputs", encoded, inputs)
    same(found, "scores", scores, outputs)
    if isinstance(head, Classes):
        same(found, "classes", answer[:, 0], outputs.argmax(1))
        _check_labels(found, head, ran.text)
    elif head.width == 1:
        same(found, "answers", answer, outputs)


def _verilog(
    found: Verdict, check: Check, integers: IntegerNetwork, folder: Path, values: Array
) -> None:
    ran = runners.run_verilog(check, integers, folder, values)
    found.notes.extend([ran.how, EXACT])
    same(found, "answers", ran.answers, design.answers(check.model, integers, values))
    (found.notes if ran.text.startswith("PASS") else found.problems).append(
        f"The bench says {ran.text}"
    )
