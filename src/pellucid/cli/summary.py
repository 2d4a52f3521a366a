"""A score and a network in a few lines, or as JSON."""

from typing import Any

from pellucid.cli import console
from pellucid.cli.console import percent
from pellucid.network.heads import Classes
from pellucid.network.layers import Distance
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.tables.table import counted, listed, short

_MOST_CLASSES = 30  # listed; with more, only those with the lowest recall
_BASES = {"held-out": "held-out ", "validation": "validation ", "in-sample": "training "}


def line(heading: str, text: str) -> None:
    console.say(f"{heading:<10}{console.plain(text)}")


def score_figures(model: Model, score: Score) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "metric": score.metric,
        "score": score.value,
        "interval": score.interval,
        "baseline": score.baseline,
        "basis": score.basis,
        "split": score.split,
        "scored_rows": score.rows,
    }
    if not isinstance(model.head, Classes):
        return figures | {"rmse": dict(zip(model.head.names, score.rmse, strict=True))}
    classes = _classes(model, score)
    return figures | {
        "classes": model.head.labels,
        "recall": {str(label): recall for label, _, recall, _ in classes},
        "precision": {str(label): precision for label, _, _, precision in classes},
        "confusion": score.confusion,
        "log_loss": score.log_loss,
    }


def _classes(model: Model, score: Score) -> list[tuple[Any, int, float | None, float | None]]:
    """Each class's label, rows, recall and precision."""
    given = map(sum, zip(*score.confusion, strict=True))
    return [
        (label, sum(row), row[k] / sum(row) if any(row) else None, row[k] / said if said else None)
        for k, (label, row, said) in enumerate(
            zip(model.classes.labels, score.confusion, given, strict=True)
        )
    ]


def say_network(model: Model) -> None:
    layers, widths = model.network.layers, model.network.widths
    units = [widths[k + 1] for k, layer in enumerate(layers) if isinstance(layer, Distance)]
    if units:
        shape = counted(units[0], "cluster" if model.record.method == "prototype" else "unit")
    else:
        sizes = [len(layer.bias) for layer in layers if hasattr(layer, "bias")]
        shape = f"layers of {'-'.join(map(str, [widths[0], *sizes]))}"
    used = len(model.columns) - len(model.unused_features)
    reads = f"{used:,} of {counted(len(model.columns), 'column')}"
    line("Network", f"{model.record.method}, {shape} on {reads}, {model.size_bytes:,} bytes")


def say_score(model: Model, score: Score) -> None:
    shown = percent if score.metric == "accuracy" else "{:.3f}".format
    span = f" (95% interval {' to '.join(map(shown, score.interval))})" if score.interval else ""
    line("Accuracy" if score.metric == "accuracy" else "R²", shown(score.value) + span)
    split = f": {score.split}" * (score.basis != "in-sample" and score.split != "the rows given")
    line("", f"on {counted(score.rows, _BASES[score.basis] + 'row')}{split}")
    if not isinstance(model.head, Classes):
        errors = zip(model.head.names, score.rmse, strict=True)
        line("RMS error", ", ".join(f"{error:,.4g} in {short(name)}" for name, error in errors))
        line("Baseline", "R² is 0 for always giving the mean")
        return
    classes = _classes(model, score)
    commonest = listed([max(classes, key=lambda figures: figures[1])[0]])
    line(
        "Baseline",
        f"{percent(score.baseline or 0)} for always giving the majority class, {commonest}",
    )
    if unknown := score.rows - sum(rows for _, rows, *_ in classes):
        line("Note", f"{counted(unknown, 'row')} of classes that the model lacks counted as wrong")
    if hidden := max(0, len(classes) - _MOST_CLASSES):
        classes = sorted(classes, key=lambda x: 2 if x[2] is None else x[2])[:_MOST_CLASSES]
    console.say()
    console.say_table(
        ["Class", "Rows", "Recall", "Precision"],
        [
            [short(label), f"{rows:,}", *("-" if x is None else percent(x) for x in shares)]
            for label, rows, *shares in classes
        ],
    )
    if hidden:
        console.say(f"and {hidden:,} more with a higher recall; --json lists them all")


def say_recalls(model: Model, accuracy: float) -> None:
    """What --min-recall bought, and what it cost. `accuracy` is on the same rows, after it."""
    record, rows = model.record, []
    for x in record.recalls:
        label = listed([model.classes.labels[x.answer]])
        rows.append(
            (f"recall of {label} (at least {100 * x.wanted:g}%)", x.recall_before, x.recall)
        )
        rows.append((f"precision of {label}", x.precision_before, x.precision))
    if rows and record.accuracy_before is not None:
        rows.append(("accuracy", record.accuracy_before, accuracy))
        console.say()
        console.say_table(
            ["The price of --min-recall, in validation", "Without", "With"],
            [(name, percent(before), percent(after)) for name, before, after in rows],
        )
