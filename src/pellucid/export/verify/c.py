"""What float C and integer C are asked, and what they must say."""

from pathlib import Path

import numpy as np

from pellucid.export import probes
from pellucid.export.bundle import Check
from pellucid.export.c.fixed import encoder_scales, table_bytes
from pellucid.export.c.floating import target_units
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.names import label_bytes
from pellucid.export.verify.chips import Chip
from pellucid.export.verify.compare import EXACT, ROUNDED, PythonScores, Verdict, near, same
from pellucid.export.verify.programs import Harness, Question, run
from pellucid.export.verify.rounding import ROUNDING, margins
from pellucid.network.heads import Classes, Intervals, Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty

Said = dict[str, Array]


def check_c(found: Verdict, check: Check, folder: Path, values: Array, chip: Chip | None) -> None:
    """Add to `found` what the export in this folder makes of these rows of `Model.values`."""
    model, integers = check.model, check.integers
    rows = probes.with_markers(model, values)
    if integers:
        rows = (rows * encoder_scales(model, integers)).clip(-3e38, 3e38)
    ran = run(check, program(check), folder, rows, chip)
    found.notes.extend([*ran.notes, EXACT if integers else ROUNDED])
    found.figures.update(ran.figures)
    compare(found, check, values, ran.said)


def program(check: Check) -> Harness:
    """Every function of the export, on a row of floats."""
    model, name, integers = check.model, check.name, check.integers
    head, width, n_columns = model.head, model.head.width, len(model.columns)
    number = "int32_t" if integers else "float"

    def call(function: str, kind: str = "int32_t", extra: bool = True) -> Question:
        return Question(function, kind, 1, f"out[0] = {name}_{function}(x);", extra)

    def fill(function: str, extra: bool = False) -> Question:
        return Question(function, number, width, f"{name}_{function}(x, out);", extra)

    fields, declarations = [fill("scores")], "static const float *const x = row;"
    if integers:
        declarations = f"static {name}_input_t x[{n_columns}];"
        encode = f"{name}_encode(row, x); for (int j = 0; j < {n_columns}; j++) out[j] = x[j];"
        fields.insert(0, Question("encode", "int32_t", n_columns, encode))
    if isinstance(head, Classes):
        fields.append(call("predict", extra=False))
        fields.append(call("confidence") if integers else fill("probabilities", extra=True))
        entry, measured = f"{name}_predict", f"{name}_predict(x);"
    else:
        if width == 1 or not integers:
            fields.append(call("predict", number, extra=False) if width == 1 else fill("predict"))
        if head.intervals and not integers:
            ends = f"{name}_interval(x, {_level(head.intervals)!r}f, out, out + {width});"
            fields.append(Question("interval", "float", 2 * width, ends, extra=True))
        entry, measured = (
            f"{name}_scores",
            f"{{ static {number} y[{width}]; {name}_scores(x, y); }}",
        )
    watches = model.guard or isinstance(head, Novelty)
    if watches:
        fields += [call("status"), call("novelty", number)]
    tables = table_bytes(integers) if integers else model.size_bytes
    status = f"{name}_status" if watches else ""
    once = _facts(check)
    return Harness("float", n_columns, declarations, once, fields, measured, entry, tables, status)


def _level(intervals: Intervals) -> float:
    """One that lies between two of the stored levels."""
    return 0.75 * intervals.levels[-1] + 0.25 * intervals.levels[-2:][0]


def _label_text(head: Classes) -> bytes:
    return b"".join(label_bytes(label) + b"\0" for label in head.labels)


def _facts(check: Check) -> list[Question]:
    """What the export says of itself."""
    name, head = check.name, check.model.head
    ids = f"{name.upper()}_MODEL_HASH {name.upper()}_EXPORT_ID"
    facts = [
        Question(
            "ids", "uint8_t", 24, f"for (int i = 0; i < 24; i++) out[i] = (uint8_t)({ids})[i];"
        ),
        Question("self_test", "int32_t", 1, f"out[0] = {name}_self_test();", extra=True),
    ]
    if isinstance(head, Classes):
        size = len(_label_text(head))
        code = (
            f"const char *at = {name}_label(0); for (int i = 0, c = 0; i < {size}; i++) "
            f"{{ out[i] = (uint8_t)*at; at = *at ? at + 1 : {name}_label(++c); }}"
        )
        facts.append(Question("labels", "uint8_t", size, code, extra=True))
    return facts


def compare(found: Verdict, check: Check, values: Array, said: Said) -> None:
    """Whatever of `program(check)` the export said, on these rows of `Model.values`."""
    model = check.model
    if said["ids"].tobytes().decode(errors="replace") != model.hash + check.export_id:
        found.problems.append("The header names another model or export.")
    if check.integers:
        _compare_integers(found, model, check.integers, values, said)
    else:
        _compare_floats(found, model, values, said)
    if "labels" in said and said["labels"].tobytes() != _label_text(model.classes):
        found.problems.append("The labels' names differ from Python's.")
    if "self_test" in said and said["self_test"] != 1:
        found.problems.append("Its self-test fails.")


def _compare_floats(found: Verdict, model: Model, values: Array, said: Said) -> None:
    head, expected = model.head, PythonScores.of(model, values)
    near(found, "scores", said["scores"], *expected)
    if isinstance(head, Classes):
        classes = said["predict"][:, 0]
        same(found, "classes and the highest scores", classes, said["scores"].argmax(1))
        expected.check_classes(found, head, classes, said.get("probabilities"))
    else:
        _, _, starts, slopes, least = np.array(target_units(head)).T
        expected.check_targets(found, said["predict"], starts, slopes, least)
        if head.intervals and "interval" in said:
            _compare_intervals(found, head, head.intervals, values, said)
    if "status" in said:
        guard = model.watch
        wanted, slack = np.divide(expected.familiarities(guard, values), guard.least_familiarity)
        near(found, "novelty numbers", said["novelty"][:, 0], wanted, np.abs(slack))
        expected.check_statuses(found, guard, values, said["status"][:, 0])


def _compare_intervals(
    found: Verdict, head: Quantities, intervals: Intervals, values: Array, said: Said
) -> None:
    """From the export's own scores and answers, which are compared apart."""
    _, scales, _, _, least = np.array(target_units(head)).T
    multiples, answers = intervals.multiples_at(_level(intervals)) / scales, said["predict"]
    half = multiples * intervals.spreads(values, said["scores"])
    slack = multiples * margins(intervals.spread, np.hstack([values, said["scores"]]))
    slack += 10 * ROUNDING * half + ROUNDING * np.abs(answers)
    wanted = np.hstack([np.maximum(answers - half, least), answers + half])
    near(found, "intervals", said["interval"], wanted, np.tile(slack, 2))


def _compare_integers(
    found: Verdict, model: Model, integers: IntegerNetwork, values: Array, said: Said
) -> None:
    inputs = integers.integers(values)
    outputs = integers.outputs(inputs)
    same(found, "encoded inputs", said["encode"], inputs)
    same(found, "scores", said["scores"], outputs)
    if isinstance(model.head, Classes):
        same(found, "classes", said["predict"][:, 0], outputs.argmax(1))
    elif "predict" in said:
        same(found, "answers", said["predict"], outputs)
    if "confidence" in said:
        same(found, "confidences", said["confidence"][:, 0], integers.confidences(inputs))
    if "status" in said:
        novelty, statuses = -outputs[:, 0], 2 * outputs.argmax(1)  # those of a novelty model
        if guard := integers.guard:
            short = (guard.clear_margin - np.ptp(np.sort(outputs)[:, -2:], axis=1)).clip(0)
            penalties = (short >> guard.margin_drop) * guard.margin_price
            novelty = penalties - guard.familiarity.outputs(inputs).sum(1)
            statuses = integers.statuses(inputs)
        same(found, "novelty numbers", said["novelty"][:, 0], novelty)
        same(found, "statuses", said["status"][:, 0], statuses)
