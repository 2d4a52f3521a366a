"""C that takes samples: the features, put in front of the ordinary export of the network."""

import dataclasses
import re
from typing import NamedTuple

import numpy as np

from pellucid.export.bundle import Export
from pellucid.export.c.arduino import as_library
from pellucid.export.c.tables import CTable
from pellucid.export.integer.agreement import Agreement
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.names import identifier, quoted, unique
from pellucid.export.render import render, render_c
from pellucid.export.signals import probes, reference
from pellucid.export.signals.agreement import counted_agreement
from pellucid.export.signals.calls import Calls
from pellucid.network.layers import Array
from pellucid.network.packed import Table
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import MAX_WINDOW, as_windows, is_windows

_OF_FEATURES = "predict|scores|probabilities|confidence|interval|status|novelty|self_test"


class Function(NamedTuple):
    """One of the network's functions, which takes the features and then `parameters`."""

    result: str
    name: str
    parameters: str  # each after a comma

    @property
    def arguments(self) -> str:
        return "".join(f", {word}" for word in re.findall(r"(\w+)(?=,|$)", self.parameters))

    @property
    def extra(self) -> bool:
        """Whether NAME_ANSWER_ONLY leaves it out."""
        return self.name not in ("predict", "scores")


def on_features(code: str, name: str) -> str:
    """C in which NAME_predict and its like have become NAME_network_predict and so on."""
    return re.sub(rf'("(?:\\.|[^"\\\n])*")|\b{name}_({_OF_FEATURES})\b', _renamed, code)


def _renamed(found: re.Match[str]) -> str:
    return found[1] or f"{found[0].removesuffix(found[2])}network_{found[2]}"


def functions_of(header: str, name: str) -> list[Function]:
    declared = rf"^(\w+) {name}_network_(\w+)\(const \w+ \*x(.*)\);$"
    return [Function(*parts) for parts in re.findall(declared, header, re.MULTILINE)]


def taking_samples(made: Export, signals: Signals, arduino: bool, X: object = None) -> Export:
    """The same export, from samples to the answer. Integers are judged on `X`, if it is windows."""
    model, name, integers = made.check.model, made.check.name, made.check.integers
    if integers and is_windows(X):
        made = _judged(made, counted_agreement(model, signals, integers, as_windows(X)))
    header, source = (on_features(str(made.files[f"{name}.{x}"]), name) for x in "hc")
    calls = Calls(signals, name, whole_numbers=integers is not None)
    scaling = _scaling(name, signals, integers) if integers else {}
    n_features, width = len(signals.features), 2 if integers else 4
    figures = dict(made.figures, window_bytes=width * signals.window * len(signals.channels))
    figures["ram_bytes"] += n_features * (
        4 + (integers.input_bits + 15) // 16 * 2 if integers else 4
    )
    if integers:  # the float export's figure is the model's size, which has the features already
        figures["flash_bytes"] += signals.size_bytes + sum(
            x.table.stored.nbytes for x in scaling.values()
        )
    summary = _summary(signals, name, made, figures)
    context = {
        "signals": signals,
        "integers": integers,
        "hop": signals.hop or signals.window,
        "longest": MAX_WINDOW,
        "score": "int32_t" if integers else "float",
        "feature_type": f"{name}_input_t" if integers else "float",
        "channel_names": unique(f"CHANNEL_{identifier(x).upper()}" for x in signals.channel_names),
        "functions": functions_of(header, name),
        "summary": summary,
    }
    known = _known(name, signals, whole_numbers=integers is not None)
    own = render_c("samples.c", model, name, calls=calls, scaling=scaling, known=known, **context)
    files = {
        f"{name}.h": render(
            "samples.h", model, name, network=header.partition("*/\n")[2], **context
        ),
        f"{name}.c": f"{source}\n{own}",
    }
    notices = [*made.notices, *(_count_notices(signals, name) if integers else ())]
    made = dataclasses.replace(made, files=files, figures=figures, summary=summary, notices=notices)
    if not arduino:
        return made
    made, sketch = as_library(made), render("samples.ino", model, name, **context)
    own_files = {key: sketch if key.endswith(".ino") else x for key, x in made.files.items()}
    return dataclasses.replace(made, files=own_files)


def _judged(made: Export, close: Agreement) -> Export:
    if close.poor:
        raise ValueError(f"From 16-bit counts, integers give {close.words}; export to c.")
    summary = [*made.summary, f"From 16-bit counts, it gives {close.words}."]
    return dataclasses.replace(made, figures={**made.figures, **close.figures}, summary=summary)


def _summary(signals: Signals, name: str, made: Export, figures: dict[str, float]) -> list[str]:
    window = "a whole episode" if signals.whole else f"a window of {signals.window:,}"
    push = "" if signals.whole else f", and {name}_push one at a time"
    beside = f"; no heap and no globals. A window takes {figures['window_bytes']:,} more."
    lines = [f"Samples: {name}_predict takes {window}{push}. See the end of {name}.h."]
    for line in made.summary:
        for key in ("flash_bytes", "ram_bytes"):
            if line.lower().startswith(key.removesuffix("_bytes")):
                line = line.replace(f"{made.figures[key]:,} bytes", f"{figures[key]:,} bytes", 1)
        lines.append(line.replace("; no heap and no globals.", beside))
    return lines


def _count_notices(signals: Signals, name: str) -> list[str]:
    scaled = [c for c in signals.channels if (c.zero, c.count) != (0, 1)]
    if not scaled:
        return []
    first = scaled[0]
    return [
        f"The training samples were not 16-bit counts, so pass round((value - ZERO) / COUNT): for "
        f"{quoted(first.name)}, ZERO is {first.zero:g} and COUNT {first.count:g}. {name}.h has the "
        "constants."
    ]


def _tables(prefix: str, **arrays: Array) -> dict[str, CTable]:
    return {key: CTable(f"{prefix}_{key}", Table(array, 1)) for key, array in arrays.items()}


def _scaling(name: str, signals: Signals, integers: IntegerNetwork) -> dict[str, CTable]:
    origins, gains, shifts, _ = reference.Scaling.of(signals, integers)
    gains = gains.astype(np.uint16 if gains.max() < 2**16 else np.int32)
    arrays = {
        "origins": origins.astype(np.int32),
        "gains": gains,
        "shifts": shifts.astype(np.uint8),
    }
    return _tables(f"{name}_feature", **arrays)


def _known(name: str, signals: Signals, whole_numbers: bool) -> dict[str, CTable]:
    """What makes the self-test's window, and the features that it must give."""
    starts, steps, counts = probes.self_test_window(signals)
    zeros, sizes = np.array([(c.zero, c.count) for c in signals.channels]).T
    windows = as_windows((zeros[:, None] + sizes[:, None] * counts)[None])
    if whole_numbers:
        arrays = {"starts": starts, "steps": steps}
        arrays["measured"] = reference.measurements(signals, windows)[0]
    else:
        values = signals.table(windows)
        slack = probes.margins(signals, windows, values)
        arrays = {"starts": zeros + sizes * starts, "steps": sizes * steps}
        arrays |= {"lows": (values - slack)[0], "highs": (values + slack)[0]}
    kind = np.int32 if whole_numbers else np.float32
    return _tables(f"{name}_window_test", **{key: x.astype(kind) for key, x in arrays.items()})
