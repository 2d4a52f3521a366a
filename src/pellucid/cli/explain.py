"""`pellucid explain`: the reason for each row's answer, or the columns that matter overall."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.options import (
    POSITIVE,
    DataFile,
    ModelFile,
    Reading,
    switch,
)

if TYPE_CHECKING:
    from pellucid.explain.attribution import Explainer
    from pellucid.explain.flips import Search
    from pellucid.network.model import Model
    from pellucid.network.schema.batches import Batch

Rows = Annotated[
    list[int] | None,
    POSITIVE,
    Parameter("--row", help="Only this row, counting from 1. May be repeated."),
]
Top = Annotated[int, POSITIVE, Parameter("--top", help="Columns to list for a row; JSON has all.")]
Flip = Annotated[bool, switch("--flip", "Also find a small change that gives another answer.")]
Importance = Annotated[bool, switch("--importance", "Rank the columns over all rows instead.")]
Target = Annotated[str | None, Parameter("--target", help="Which of several targets to explain.")]
JsonLines = Annotated[bool, switch("--json", "Print one JSON object a line.")]

Entry = dict[str, Any]
_CELLS = 2**16  # explained and printed at a time
_FIELDS = ("prediction", "probability", "cluster", "rival", "rival_cluster", "margin", "baseline")
_METHODS = {
    "exact": "The parts are exact: they split the margin between the two clusters.",
    "DeepLIFT": "The parts are DeepLIFT's; other methods would split the sum differently.",
}


def explain(
    model_file: ModelFile,
    data: DataFile,
    /,
    *,
    rows: Rows = None,
    top: Top = 5,
    flip: Flip = False,
    importance: Importance = False,
    target: Target = None,
    as_json: JsonLines = False,
    reading: Reading = Reading(),
) -> None:
    """Say why each row gets its answer: how much each column adds to the margin."""
    if importance and (rows or flip or target):
        raise ValueError("--importance covers all rows; leave out --row, --flip and --target.")
    import polars as pl

    from pellucid.explain.attribution import Explainer
    from pellucid.explain.flips import Search
    from pellucid.network.loading import load
    from pellucid.network.schema.batches import batches, read_rows

    model = load(model_file)
    if importance:
        _say_importance(model, read_rows(model, data, reading, labelled=None), as_json)
        return
    if flip and model.task == "regression":
        raise ValueError("A regression model has no decision to flip; leave out --flip.")
    explainer = Explainer(model, _target_index(model, target))
    search = Search(model) if flip else None
    parts = _chosen(batches(model, data, reading), rows, _CELLS // len(model.columns))
    for i, (numbers, X) in enumerate(parts):
        entries = _entries(explainer, search, numbers, X)
        if as_json:
            _say_lines(entries)
            continue
        if not i:
            console.say(_legend(model, explainer.method))
        shown = X.with_columns(pl.col(pl.String).fill_null("missing or new"))
        for entry, values in zip(entries, shown.iter_rows(named=True), strict=True):
            _say_entry(entry, values, top)


def _legend(model: "Model", method: str) -> str:
    if model.task == "regression":
        return (
            f"Each column's part is added to the prediction for a typical row.\n{_METHODS[method]}"
        )
    lines = [
        "The margin is the answer's lead over its rival. It starts from that of a typical row, and",
        "each column's part speaks for the answer (+) or against it (-).",
        _METHODS[method],
    ]
    if model.classes.correction:
        lines.append("The decision was shifted to meet a recall, so an unlikely class may win.")
    return "\n".join(lines)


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


def _entries(
    explainer: "Explainer", search: "Search | None", numbers: list[int], X: Any
) -> list[Entry]:
    model = explainer.model
    values, names = model.values(X), model.features
    found = explainer.reasons(values)
    fields: dict[str, list[Any]] = {"row": numbers}
    for name in _FIELDS:
        if (array := getattr(found, name)) is not None:
            fields[name] = array.tolist()
    parts = (found.contributions + 0.0).tolist()  # adding zero drops the sign of -0.0
    fields["contributions"] = [dict(zip(names, row, strict=True)) for row in parts]
    fields["method"] = [found.method] * len(numbers)
    fields |= _statuses(model, values)
    if search:
        fields["counterfactual"] = [
            x
            and {
                "prediction": x.prediction,
                "changes": {name: {"from": a, "to": b} for name, (a, b) in x.changes.items()},
            }
            for x in map(search.flip, values)
        ]
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _statuses(model: "Model", values: Any) -> dict[str, list[Any]]:
    import numpy as np

    from pellucid.explain.outliers import oddest_columns
    from pellucid.network.guard import STATUSES

    if model.guard is None:
        return {}
    status = np.array(STATUSES)[model.guard.statuses(values, model.network.outputs(values))]
    oddest = np.full(len(values), None)
    if (odd := status == "unfamiliar").any():
        columns = oddest_columns(model.guard.familiarity, values[odd])
        oddest[odd] = np.array(model.features, object)[columns]
    return {"status": status.tolist(), "most_unusual": oddest.tolist()}


def _say_lines(entries: list[Any]) -> None:
    import msgspec

    text = msgspec.json.Encoder().encode_lines(entries).decode()
    if not text.isascii():  # so that no terminal acts on it
        text = re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)
    print(text, end="")


def _shown(value: Any, digits: int = 7) -> str:
    from pellucid.explain.wording import number

    if value is None or value != value:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    return number(value, digits) if isinstance(value, int | float) else console.plain(value)


def _class(label: Any, cluster: int | None = None) -> str:
    from pellucid.explain.wording import class_text

    return console.plain(class_text(label)) + ("" if cluster is None else f" (cluster {cluster})")


def _say_entry(entry: Entry, values: dict[str, Any], top: int) -> None:
    from pellucid.explain.flips import MOST_CHANGES

    console.say(f"\nRow {entry['row']:,}: {_answer(entry)}")
    if entry.get("status") == "unsure":
        console.say("  Unsure: the margin is narrow.")
    elif (odd := entry.get("most_unusual")) is not None:
        where = f"{console.plain(odd)} ({_shown(values[odd])})"
        console.say(f"  Unfamiliar: unlike the training rows, most of all in {where}.")
    _say_parts(entry, values, top)
    if other := entry.get("counterfactual"):
        changes = " and ".join(
            f"{console.plain(name)} were {_shown(change['to'], 15)} (now {_shown(values[name])})"
            for name, change in other["changes"].items()
        )
        console.say(f"  It would be {_class(other['prediction'])} if {changes}.")
    elif "counterfactual" in entry:
        console.say(f"  Found no change of up to {MOST_CHANGES} columns that gives another answer.")


def _answer(entry: Entry) -> str:
    if "rival" not in entry:
        return _shown(entry["prediction"], 6)
    chance = entry["probability"]
    chance = "over 99.9%" if chance > 0.999 else f"{chance:.1%}"
    own = entry["cluster"] if "rival_cluster" in entry else None  # an RBF unit has no one class
    rival = _class(entry["rival"], entry.get("rival_cluster"))
    return f"{_class(entry['prediction'], own)}, probability {chance}, ahead of {rival}"


def _say_parts(entry: Entry, values: dict[str, Any], top: int) -> None:
    parts = sorted(entry["contributions"].items(), key=lambda part: -abs(part[1]))
    places = max(0, 3 - int(f"{parts[0][1]:e}".partition("e")[2]))  # four digits of the largest
    parts = [part for part in parts if round(part[1], places)]
    lines = [("  a typical row", "", entry["baseline"])]
    lines += [(f"  {name}", _shown(values[name]), part) for name, part in parts[:top]]
    if rest := parts[top:]:
        others = f"  {len(rest)} other column{'s' * (len(rest) > 1)}"
        lines.append((others, "", sum(part for _, part in rest)))
    lines.append(("  margin" if "rival" in entry else "  prediction", "", entry["margin"]))
    console.say_table(None, [(a, b, f"{c:+z,.{places}f}") for a, b, c in lines], left=2)


def _say_importance(model: "Model", batch: "Batch", as_json: bool) -> None:
    from pellucid.explain import importance

    ranked = importance(model, batch.table, batch.y)
    if as_json:
        _say_lines(ranked)
        return
    header = ["Column", "Share of effect"]
    if ranked[0].score_drop is not None:
        header.append(f"{'R²' if model.task == 'regression' else 'Accuracy'} lost if shuffled")
    drop = "{:z.3f}" if model.task == "regression" else "{:z.1%}"
    lines = [(x.column, f"{x.share:.1%}", drop.format(x.score_drop or 0)) for x in ranked if x.used]
    console.say_table(header, [line[: len(header)] for line in lines])
    if model.unused_features:
        console.say(f"\nNot used: {', '.join(map(console.plain, model.unused_features))}")
