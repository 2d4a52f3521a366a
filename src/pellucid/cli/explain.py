"""`pellucid explain`: the reason for each row's answer, or the columns that matter overall."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pellucid.cli import console
from pellucid.cli.options import DataFile, ModelFile, Reading

if TYPE_CHECKING:
    from pellucid.cli.data import Batch
    from pellucid.network.model import Model

Rows = Annotated[
    list[int] | None,
    typer.Option("--row", min=1, help="Only this row, counting from 1. May be repeated."),
]
Top = Annotated[int, typer.Option("--top", min=1, help="Columns to list for a row; JSON has all.")]
Flip = Annotated[
    bool, typer.Option("--flip", help="Also find a small change that gives another answer.")
]
Importance = Annotated[
    bool, typer.Option("--importance", help="Rank the columns over all rows instead.")
]
Target = Annotated[
    str | None, typer.Option("--target", help="Which of several targets to explain.")
]
JsonLines = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]

Entry = dict[str, Any]
_CELLS = 2**16  # explained and printed at a time
_METHODS = {
    "exact": "The parts are exact: they split the margin between the two clusters.",
    "DeepLIFT": "The parts are DeepLIFT's; other methods would split the sum differently.",
}


def explain(
    model_file: ModelFile,
    data: DataFile,
    *,
    rows: Rows = None,
    top: Top = 5,
    flip: Flip = False,
    importance: Importance = False,
    target: Target = None,
    as_json: JsonLines = False,
    reading: Reading,
) -> None:
    """Say why each row gets its answer: how much each column adds to the margin."""
    if importance and (rows or flip or target):
        raise ValueError("--importance covers all rows; leave out --row, --flip and --target.")
    from pellucid.cli.data import batches, read_rows
    from pellucid.network.model import load

    model = load(model_file)
    if importance:
        _say_importance(model, read_rows(model, data, reading, labelled=None), as_json)
        return
    if flip and model.task == "regression":
        raise ValueError("A regression model has no decision to flip; leave out --flip.")
    index, first = _target_index(model, target), True
    for numbers, X in _chosen(batches(model, data, reading), rows, _CELLS // len(model.columns)):
        entries = _entries(model, numbers, X, index, flip)
        if as_json:
            _say_lines(entries)
            continue
        if first:
            console.say(
                f"Each row is compared with a typical one. {_METHODS[entries[0]['method']]}"
            )
            first = False
        for entry, values in zip(entries, X.iter_rows(named=True), strict=True):
            _say_entry(entry, values, top)


def _target_index(model: "Model", target: str | None) -> int:
    from pellucid.network.heads import Classes

    names = (model.head.name,) if isinstance(model.head, Classes) else model.head.names
    if target is None and len(names) == 1:
        return 0
    if target not in names:
        raise ValueError(f"Give --target as one of the model's: {', '.join(map(repr, names))}.")
    return names.index(target)


def _chosen(
    parts: Iterable["Batch"], rows: list[int] | None, step: int
) -> Iterator[tuple[list[int], Any]]:
    """Up to `step` of the wanted rows at a time, with their numbers."""
    wanted, end, step = sorted(set(rows or ())), 0, max(1, step)
    for batch in parts:
        end = batch.start + len(batch.X)
        own = range(batch.start + 1, end + 1)
        numbers = [n for n in wanted if n in own] if wanted else list(own)
        X = batch.X[[n - own.start for n in numbers]] if wanted and numbers else batch.X
        for start in range(0, len(numbers), step):
            yield numbers[start : start + step], X[start : start + step]
        if wanted and end >= wanted[-1]:
            return
    if wanted:
        raise ValueError(f"There is no row {wanted[-1]:,}: the table has {end:,}.")


def _entries(model: "Model", numbers: list[int], X: Any, target: int, flip: bool) -> list[Entry]:
    from pellucid.explain import counterfactuals, reasons

    found, names = reasons(model, X, target), model.features
    arrays = {
        "prediction": found.prediction,
        "probability": found.probability,
        "status": model.status(X) if model.guard else None,
        "cluster": found.cluster,
        "rival": found.rival,
        "rival_cluster": found.rival_cluster,
        "margin": found.margin,
        "baseline": found.baseline,
    }
    fields: dict[str, list[Any]] = {"row": numbers}
    fields |= {name: array.tolist() for name, array in arrays.items() if array is not None}
    parts = (found.contributions + 0.0).tolist()  # adding zero drops the sign of -0.0
    fields["contributions"] = [dict(zip(names, row, strict=True)) for row in parts]
    fields["method"] = [found.method] * len(numbers)
    if flip:
        fields["counterfactual"] = [
            x
            and {
                "prediction": x.prediction,
                "changes": {name: {"from": a, "to": b} for name, (a, b) in x.changes.items()},
            }
            for x in counterfactuals(model, X)
        ]
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _say_lines(entries: list[Any]) -> None:
    import msgspec

    text = msgspec.json.Encoder().encode_lines(entries).decode()
    if not text.isascii():  # so that no terminal acts on it
        text = re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)
    print(text, end="")


def _shown(value: Any) -> str:
    from pellucid.explain.wording import number

    if value is None or value != value:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    return number(value, 7) if isinstance(value, int | float) else console.plain(value)


def _say_entry(entry: Entry, values: dict[str, Any], top: int) -> None:
    from pellucid.explain.flips import MOST_CHANGES
    from pellucid.explain.wording import number

    def named(label: str, cluster: str) -> str:
        return console.plain(entry[label]) + (
            f" (cluster {entry[cluster]})" if cluster in entry else ""
        )

    if classifies := "rival" in entry:
        chance = entry["probability"]
        chance = "over 99.9%" if chance > 0.999 else f"{chance:.1%}"
        answer = f"{named('prediction', 'cluster')}, probability {chance}"
        answer += f", ahead of {named('rival', 'rival_cluster')}"
    else:
        answer = number(entry["prediction"], 6)
    status = entry.get("status", "ok")
    console.say(f"\nRow {entry['row']:,}: {answer}{f' [{status}]' * (status != 'ok')}")

    parts = sorted(entry["contributions"].items(), key=lambda part: -abs(part[1]))
    parts = [part for part in parts if part[1]]
    lines = [("  a typical row", "", entry["baseline"])]
    lines += [(f"  {name}", _shown(values[name]), part) for name, part in parts[:top]]
    if rest := parts[top:]:
        others = f"  {len(rest)} other column{'s' * (len(rest) > 1)}"
        lines.append((others, "", sum(part for _, part in rest)))
    lines.append(("  margin" if classifies else "  prediction", "", entry["margin"]))
    largest = max(abs(part) for _, part in parts) if parts else 1.0
    places = max(0, 3 - int(f"{largest:e}".partition("e")[2]))
    console.say_table(None, [(a, b, f"{c:+,.{places}f}") for a, b, c in lines], left=2)

    if other := entry.get("counterfactual"):
        changes = " and ".join(
            f"{console.plain(name)} were {_shown(change['to'])} (now {_shown(change['from'])})"
            for name, change in other["changes"].items()
        )
        console.say(f"  It would be {console.plain(other['prediction'])} if {changes}.")
    elif "counterfactual" in entry:
        console.say(f"  Found no change of up to {MOST_CHANGES} columns that gives another answer.")


def _say_importance(model: "Model", batch: "Batch", as_json: bool) -> None:
    from pellucid.explain import importance

    ranked = importance(model, batch.X, batch.y)
    if as_json:
        _say_lines(ranked)
        return
    header = ["Column", "Share of effect"]
    if batch.y is not None:
        header.append(f"{'R²' if model.task == 'regression' else 'Accuracy'} lost if shuffled")
    drop = "{:.3f}" if model.task == "regression" else "{:.1%}"
    lines = [(x.column, f"{x.share:.1%}", drop.format(x.score_drop or 0)) for x in ranked if x.used]
    console.say_table(header, [line[: len(header)] for line in lines])
    if model.unused_features:
        console.say(f"\nNot used: {', '.join(map(console.plain, model.unused_features))}")
