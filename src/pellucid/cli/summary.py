"""A score and a network in a few lines, or as JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pellucid.cli import console
from pellucid.cli.errors import worded
from pellucid.cli.signals import summary_lines
from pellucid.evaluate.scores import cautions, shown
from pellucid.network.cards import is_scorecard, read_cards
from pellucid.network.heads import Quantities
from pellucid.network.layers import Dense, Distance
from pellucid.network.model import Model
from pellucid.network.record import Record, Score
from pellucid.tables.options import Roles
from pellucid.tables.table import listed, short
from pellucid.tables.training import Training
from pellucid.text import counted, percent, plain

if TYPE_CHECKING:
    from pellucid.evaluate.fitting import Fitted

_MOST_CLASSES = 30  # listed; with more, only those with the lowest recall
_span = "{:.3f} (95% interval {:.3f} to {:.3f})".format
_BASES = {"held-out": "held-out", "validation": "validation", "in-sample": "training"}


def line(heading: str, text: str) -> None:
    console.say(f"{heading:<10}{plain(text)}")


def _noun(model: Model) -> str:
    return "window" if model.signals else "row"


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
    if isinstance(model.head, Quantities):
        each = {"rmse": score.rmse, "median_error": score.median_error, "r2": score.target_r2}
        names = model.head.names
        return figures | {key: dict(zip(names, x, strict=True)) for key, x in each.items()}
    if model.task == "novelty":
        (quiet, false), (missed, found) = score.confusion
        return figures | {
            "false_alarm_rate": false / (quiet + false) if quiet + false else None,
            "detection_rate": found / (missed + found) if missed + found else None,
            "alarms": {label: alarms / rows for label, rows, alarms in score.alarms},
            "auc": score.auc,
            "auc_interval": score.auc_interval,
        }
    classes = _classes(model, score)
    ranks = ("auc", "auc_interval", "average_precision", "average_precision_interval")
    return figures | {
        "classes": model.head.labels,
        "recall": {str(label): recall for label, _, recall, _ in classes},
        "precision": {str(label): precision for label, _, _, precision in classes},
        "confusion": score.confusion,
        "log_loss": score.log_loss,
        **{name: getattr(score, name) for name in ranks},
    }


def notes_of(record: Record) -> list[str]:
    own = cautions(record.score, bool(record.cutoffs)) if record.score else []
    return list(map(worded, [*own, *record.notes]))


def _classes(model: Model, score: Score) -> list[tuple[Any, int, float | None, float | None]]:
    """Each class's label, rows, recall and precision."""
    given = map(sum, zip(*score.confusion, strict=True))
    return [
        (label, sum(row), row[k] / sum(row) if any(row) else None, row[k] / said if said else None)
        for k, (label, row, said) in enumerate(
            zip(model.classes.labels, score.confusion, given, strict=True)
        )
    ]


def say_fit(fitted: Fitted, roles: Roles, saved: list[Path]) -> None:
    model, training, record = fitted.model, fitted.training, fitted.model.record
    if isinstance(training, Training):
        _say_table(model, training, roles)
    elif model.signals:
        for heading, text in summary_lines(training, model.signals):
            line(heading, text)
    if model.task == "novelty":
        label = record.settings.get("healthy")
        which = "all" if label is None else f"those where {listed(training.targets)} is {label!r}"
        line("Healthy", f"{counted(record.rows, _noun(model))} train: {which}")
    if record.group:
        keep = "" if roles.group else " (--categorical makes it an input)"
        line("Groups", f"{listed([record.group])}, whose values are held out whole{keep}")
    _say_network(model)
    if record.score:
        say_score(model, record.score)
        _say_decision(model, record.score)
    say_notes(notes_of(record))
    console.say()
    line("Saved", " and ".join(map(str, saved)))


def _say_table(model: Model, training: Training, roles: Roles) -> None:
    categories = sum(column.kind != "number" for column in model.columns)
    kinds = f", {categories:,} of them categorical" if categories else ""
    inputs = counted(len(model.columns), "input column")
    line("Read", f"{counted(training.rows, 'row')} and {inputs}{kinds}")
    if model.task == "novelty":
        return
    holds = "quantities" if training.targets[1:] else "a quantity"
    holds = counted(len(training.classes), "class") if training.classes else holds
    guessed = [
        flag for flag, given in (("--target", roles.target), ("--task", roles.task)) if not given
    ]
    where = "" if roles.target else ", the last column"
    change = f" ({' or '.join(guessed)} changes that)" if guessed else ""
    line("Target", f"{listed(training.targets)}{where}, as {holds}{change}")


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        console.say()
        line("Note", note)


def _say_network(model: Model) -> None:
    layers, widths = model.network.layers, model.network.widths
    units = [widths[k + 1] for k, layer in enumerate(layers) if isinstance(layer, Distance)]
    if is_scorecard(model.network):
        shape = counted(read_cards(model).n_lines, "line")
    elif model.task == "novelty":
        shape = counted(units[0] - 1, "cluster")
    elif units:
        shape = counted(units[0], "cluster" if model.record.method == "prototype" else "unit")
    else:
        sizes = [len(layer.bias) for layer in layers if isinstance(layer, Dense)]
        shape = f"layers of {'-'.join(map(str, [widths[0], *sizes]))}"
    used = len(model.columns) - len(model.unused_features)
    reads = f"{used:,} of {counted(len(model.columns), 'feature' if model.signals else 'column')}"
    line("Network", f"{model.record.method}, {shape} on {reads}, {model.size_bytes:,} bytes")
    if model.guard:
        line("Status", f"{model.status_bytes:,} bytes more, if it is exported")


def say_score(model: Model, score: Score) -> None:
    named = score.basis != "in-sample" and score.split != "the rows given"
    rows = counted(score.rows, f"{_BASES[score.basis]} {_noun(model)}")
    where = f"on {rows}: {score.split}" if named else f"on {rows}"
    if model.task == "novelty":
        line("Scored", where)
        _say_alarms(model, score)
        return
    line("Accuracy" if score.metric == "accuracy" else "R²", shown(score))
    line("", where)
    if isinstance(model.head, Quantities):
        _say_errors(model.head, score)
    else:
        _say_classes(model, score)


def _say_alarms(model: Model, score: Score) -> None:
    noun = _noun(model)
    taken = "" if "healthy" in model.record.settings else ", if all are healthy"
    for kind, (quiet, alarms) in zip(("healthy", "other"), score.confusion, strict=True):
        if rows := quiet + alarms:
            line(
                "Alarms", f"on {percent(alarms / rows)} of {counted(rows, f'{kind} {noun}')}{taken}"
            )
    if score.auc_interval:
        line("ROC AUC", f"{_span(score.auc, *score.auc_interval)}, of the novelty")
    if score.alarms:
        console.say()
        table = [
            [short(x), f"{rows:,}", percent(alarms / rows)] for x, rows, alarms in score.alarms
        ]
        console.say_table(["Label", f"{noun.title()}s", "Alarms"], table)


def _say_errors(head: Quantities, score: Score) -> None:
    line("Baseline", "R² is 0 for always giving the mean")
    each = zip(head.names, score.rmse, score.median_error, score.target_r2, strict=True)
    for name, rmse, median, r2 in each:
        own = f"; R² {r2:.3f}" if head.width > 1 else ""
        line("RMS error", f"{rmse:,.4g} in {short(name)}; the median error is {median:,.3g}{own}")


def _say_classes(model: Model, score: Score) -> None:
    classes = _classes(model, score)
    commonest = listed([max(classes, key=lambda figures: figures[1])[0]])
    baseline = percent(score.baseline or 0)
    line("Baseline", f"{baseline} for always giving the majority class, {commonest}")
    if score.auc_interval and score.average_precision_interval:
        rarer = listed([model.classes.labels[score.risks[0].answer]])
        whose = f"for {rarer}" if len(classes) == 2 else "averaged over the classes"
        precision = _span(score.average_precision, *score.average_precision_interval)
        line("ROC AUC", _span(score.auc, *score.auc_interval))
        line("", f"average precision {precision}, {whose}")
    if unknown := score.rows - sum(rows for _, rows, *_ in classes):
        line("Note", f"{counted(unknown, 'row')} of classes that the model lacks counted as wrong")
    if hidden := max(0, len(classes) - _MOST_CLASSES):
        classes = sorted(classes, key=lambda x: 2 if x[2] is None else x[2])[:_MOST_CLASSES]
    console.say()
    console.say_table(
        ["Class", f"{_noun(model).title()}s", "Recall", "Precision"],
        [
            [short(label), f"{rows:,}", *("-" if x is None else percent(x) for x in shares)]
            for label, rows, *shares in classes
        ],
    )
    if hidden:
        console.say(f"and {hidden:,} more with a higher recall; --json lists them all")


def _say_decision(model: Model, score: Score) -> None:
    """The cut-offs, and what --min-recall bought and cost."""
    record, rows = model.record, []
    if record.cutoffs:
        console.say()
    for k, cutoff in record.cutoffs:
        label = listed([model.classes.labels[k]])
        rival = "" if model.head.width == 2 else ", against the likeliest other class"
        line("Cut-off", f"{label} from a probability of {cutoff:.4g}{rival}")
    for x in record.recalls:
        label, wanted = listed([model.classes.labels[x.answer]]), f"{100 * x.wanted:g}%"
        if x.interval and x.confidence is not None:
            span = f"95% interval {percent(x.interval[0])} to {percent(x.interval[1])}"
            sure = f"{percent(x.confidence, 0)} sure to reach {wanted} on new rows"
            line("Recall", f"{percent(x.recall)} of {label} ({span}); {sure}")
        rows.append((f"recall of {label} (at least {wanted})", x.recall_before, x.recall))
        rows.append((f"precision of {label}", x.precision_before, x.precision))
    if rows and record.accuracy_before is not None:
        if score.stand_ins != 0 or score.basis == "in-sample":  # so it is of the same rows
            rows.append(("accuracy", record.accuracy_before, score.value))
        where = "" if score.stand_ins else ", in validation"
        console.say()
        console.say_table(
            [f"The price of --min-recall{where}", "Without", "With"],
            [(name, percent(before), percent(after)) for name, before, after in rows],
        )
