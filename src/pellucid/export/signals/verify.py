"""Checking an export from raw samples to the answer.

The features are compared with Python's, and the answer with the network's on those same features.
"""

from pathlib import Path

import numpy as np

from pellucid.export.bundle import Check
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.signals import probes, reference
from pellucid.export.signals.agreement import counted_agreement
from pellucid.export.signals.c import functions_of, on_features
from pellucid.export.verify import c as network_check
from pellucid.export.verify.chips import Chip
from pellucid.export.verify.compare import (
    EXACT,
    ROUNDED,
    PythonScores,
    Verdict,
    add_agreement,
    near,
    same,
)
from pellucid.export.verify.programs import Harness, Question, run
from pellucid.export.verify.tools import Broken
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import Windows, as_windows, is_windows

_MOST_SAMPLES = {"host": 2**24, "cortex": 2**21, "avr": 2**14}  # of all channels, in all windows
_JUMPY = ("crossings", "peak_frequency")  # rounding can flip a comparison in these
_MOST_JUMPS = 0.02  # as a share of the windows
_HALF = 2**15  # a row of int16 gives an episode's length as two digits in this base


def signals_verdict(
    check: Check, signals: Signals, folder: Path, X: object, chip: Chip | None
) -> Verdict:
    """On the user's windows, integers must also stay close to the float model."""
    if X is None:
        windows = probes.made_up_windows(signals, extremes=check.integers is not None)
    elif is_windows(X):
        windows = probes.without_gaps(signals.matched(as_windows(X)))
    else:
        raise ValueError("This export takes samples, so verify it on windows, not on a table.")
    if not len(windows):
        raise ValueError("There are no windows to verify with.")
    place = "host" if not chip or check.target == "onnx" else chip.family
    most = _MOST_SAMPLES.get(place, _MOST_SAMPLES["cortex"])
    stride = -(-int(np.prod(windows.shape)) // most)
    tried = windows[::stride]
    found = Verdict(check.main_file, len(tried), [], [], {})
    if stride > 1:
        found.notes.append(f"One window in {stride} was used, since all would take too long.")
    try:
        if check.target == "onnx":
            _check_onnx(found, check, signals, folder, tried)
        else:
            _check_c(found, check, signals, folder, tried, chip)
            _check_network(found, check, folder, chip)
    except Broken as error:
        found.problems.append(str(error))
    if check.integers and X is not None:
        close = counted_agreement(check.model, signals, check.integers, windows)
        add_agreement(found, f"From 16-bit counts, export {check.export_id}", close)
    return found


def _check_network(found: Verdict, check: Check, folder: Path, chip: Chip | None) -> None:
    """Made-up windows reach few of the network's corners, so its own rows try it apart."""
    values = check.vectors.astype(np.float32)[: 50 if chip else None]
    own = Verdict(found.file, len(values), [], [], {})
    program, name = network_check.program(check), check.name
    once, fields = (
        [field._replace(code=on_features(field.code, name)) for field in each]
        for each in (program.once, program.fields)
    )
    measured, entry = on_features(program.measured, name), on_features(program.entry, name)
    program = program._replace(once=once, fields=fields, measured=measured, entry=entry, status="")
    network_check.compare(own, check, values, run(check, program, folder, values, chip).said)
    found.problems.extend(f"On rows of features: {problem}" for problem in own.problems)


def _check_c(
    found: Verdict,
    check: Check,
    signals: Signals,
    folder: Path,
    windows: Windows,
    chip: Chip | None,
) -> None:
    model, integers = check.model, check.integers
    rows: Array = np.zeros(
        (len(windows), max(windows.shape[2], signals.window), windows.n_channels)
    )
    for row, window in zip(rows, windows, strict=True):
        row[: window.shape[1]] = (reference.counts_of(signals, window) if integers else window).T
    rows = rows.reshape(len(rows), -1)
    if signals.whole:
        rows = np.column_stack([rows, *np.divmod(windows.lengths, _HALF)])
    header = (folder / check.sources / f"{check.name}.h").read_text(encoding="utf-8")
    pushes = not signals.whole and not (chip and chip.family == "avr")
    if not pushes and not signals.whole:
        found.notes.append(f"The chip has no room for a second window, to test {check.name}_push.")
    ran = run(check, _program(check, signals, header, rows.shape[1], pushes), folder, rows, chip)
    found.notes.extend([*ran.notes, EXACT if integers else ROUNDED])
    found.figures.update(ran.figures)
    said = ran.said
    if integers:
        _compare_integers(found, signals, integers, windows, said)
    else:
        _compare_features(found, signals, windows, said["features"])
        near(found, "scores", said["scores"], *PythonScores.of(model, said["features"]))
    for field, what in (
        ("answers", "answers"),
        ("extras", "other results"),
        ("push", "pushed answers"),
    ):
        if field in said:
            same(found, f"{what} and those of the features", said[field], np.ones_like(said[field]))
    if "predict" in said and isinstance(model.head, Classes):
        same(
            found, "classes and the highest scores", said["predict"][:, 0], said["scores"].argmax(1)
        )
    if "self_test" in said and said["self_test"] != 1:
        found.problems.append("Its self-test fails.")


def _compare_integers(
    found: Verdict,
    signals: Signals,
    integers: IntegerNetwork,
    windows: Windows,
    said: dict[str, Array],
) -> None:
    measured = reference.measurements(signals, windows)
    inputs = reference.Scaling.of(signals, integers)(measured)
    same(found, "measurements", said["measure"], measured)
    same(found, "features", said["features"], inputs)
    same(found, "scores", said["scores"], integers.outputs(inputs))


def _compare_features(found: Verdict, signals: Signals, windows: Windows, given: Array) -> None:
    wanted = signals.table(windows)
    fine = np.abs(given - wanted) <= probes.margins(signals, windows, wanted)
    fine |= np.isnan(given) & np.isnan(wanted)
    for j in np.flatnonzero(~fine.all(0)):
        wrong, name = np.flatnonzero(~fine[:, j]), signals.names[j]
        told = (
            f"{name!r} differs on {len(wrong):,} of {len(windows):,} windows. Window "
            f"{wrong[0] + 1} gives {given[wrong[0], j]:.7g}, and Python {wanted[wrong[0], j]:.7g}."
        )
        if signals.features[j].measure in _JUMPY and len(wrong) <= _MOST_JUMPS * len(windows):
            found.notes.append(f"Rounding settles a tie the other way: {told}")
        else:
            found.problems.append(told)


def _program(check: Check, signals: Signals, header: str, row_length: int, pushes: bool) -> Harness:
    """Each row is a window. An episode's length follows it."""
    name, head, n_features = check.name, check.model.head, len(signals.features)
    number = "int32_t" if check.integers else "float"
    length = f"(size_t)((long)row[{row_length - 2}] * {_HALF} + (long)row[{row_length - 1}])"
    window = f"row, {length}" if signals.whole else "row"
    copy = f"for (int j = 0; j < {n_features}; j++) out[j] = x[j];"
    fields = [
        Question("features", number, n_features, f"{name}_features({window}, x); {copy}"),
        Question("scores", number, head.width, f"{name}_scores({window}, out);"),
    ]
    if check.integers:
        fields.append(Question("measure", number, n_features, f"{name}_measure({window}, out);"))
    if isinstance(head, Classes):
        fields.append(Question("predict", "int32_t", 1, f"out[0] = {name}_predict({window});"))
    for label, extra in (("answers", False), ("extras", True)):
        plain = [f for f in functions_of(header, name) if f.extra == extra and f.result != "void"]
        tests = [
            f"{name}_{f.name}({window}) == {name}_network_{f.name}(x)"
            for f in plain
            if not f.parameters
        ]
        fields.append(Question(label, "int32_t", 1, f"out[0] = {' && '.join(tests) or 1};", extra))
    declarations = f"#include <string.h>\nstatic {name}_feature_t x[{n_features}];"
    if pushes:
        declarations += f"\nstatic {name}_state_t state;"
        fields.append(Question("push", "int32_t", 1, _push_test(check, signals)))
    entry = f"{name}_predict" if isinstance(head, Classes) else f"{name}_scores"
    measured = f"{entry}({window});"
    if not isinstance(head, Classes):
        measured = f"{{ static {number} y[{head.width}]; {entry}({window}, y); }}"
    once = [Question("self_test", "int32_t", 1, f"out[0] = {name}_self_test(row);", extra=True)]
    kind, status = (
        "int16_t" if check.integers else "float",
        f"{name}_status" if check.model.guard else "",
    )
    return Harness(kind, row_length, declarations, once, fields, measured, entry, 0, status)


def _push_test(check: Check, signals: Signals) -> str:
    """C that pushes a hop of other samples and then the window, which must give its answer."""
    name, head, n_channels = check.name, check.model.head, len(signals.channels)
    window, hop = signals.window, signals.hop or signals.window
    answer = f"state.answer == {name}_network_predict(x)"
    if head.width > 1 and not isinstance(head, Classes):
        fill = "scores" if check.integers else "predict"
        answer = f"({name}_network_{fill}(x, y), !memcmp(y, state.answer, sizeof y))"
        answer = f"{'int32_t' if check.integers else 'float'} y[{head.width}]; out[0] &= {answer};"
    else:
        answer = f"out[0] &= {answer};"
    return (
        f"out[0] = 1; state.filled = 0; for (long t = -{hop}L; t < {window}L; t++) {{ "
        f"const int ready = {name}_push(&state, row + (t < 0 ? -1 - t : t) * {n_channels}); "
        f"out[0] &= ready == (t == {window - hop - 1}L || t == {window - 1}L); }} "
        f"out[0] &= !memcmp(state.features, x, sizeof x); {answer}"
    )


def _check_onnx(
    found: Verdict, check: Check, signals: Signals, folder: Path, windows: Windows
) -> None:
    from pellucid.export.onnx.graph import output_names
    from pellucid.export.onnx.verify import compare_outputs, run_onnx
    from pellucid.export.signals.onnx import INPUT

    groups = [np.flatnonzero(windows.lengths == n) for n in np.unique(windows.lengths)]
    parts = run_onnx(
        folder / check.main_file, [{INPUT: np.asarray(windows[x], np.float32)} for x in groups]
    )
    order = np.argsort(np.concatenate(groups))
    outputs = [np.concatenate(each)[order] for each in zip(*parts, strict=True)]
    features = outputs[output_names(check.model, status=False).index("features")]
    found.notes.extend(["Ran in ONNX Runtime.", ROUNDED])
    _compare_features(found, signals, windows, features)
    compare_outputs(found, check.model, features, outputs)
