"""`pellucid explain`: the reason for each row's answer, or the columns that matter overall."""

import json
import re
from typing import Annotated, Any

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.options import POSITIVE, DataFile, ModelFile, Reading, switch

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
    from pellucid.explain import ranking
    from pellucid.explain.rows import RowExplainer
    from pellucid.explain.truth import wanted_labels
    from pellucid.network.loading import load
    from pellucid.network.schema.batches import batches, read_rows

    model = load(model_file)
    if importance:
        batch = read_rows(model, data, reading, wanted_labels(model))
        ranked = ranking.importance(model, batch.table, batch.y)
        if as_json:
            _say_lines(ranked)
        else:
            console.say(ranking.ranking_text(model, ranked))
        return
    explainer = RowExplainer(model, target, flip)
    tables = (batch.X.hstack(batch.kept) for batch in batches(model, data, reading))
    for i, (numbers, X) in enumerate(explainer.chosen(tables, rows or ())):
        if as_json:
            _say_lines(explainer.entries(numbers, X))
            continue
        if not i:
            console.say(explainer.legend)
        for text in explainer.texts(numbers, X, top):
            console.say(f"\n{text}")


def _say_lines(entries: list[Any]) -> None:
    import msgspec

    text = msgspec.json.Encoder().encode_lines(entries).decode()
    if not text.isascii():  # so that no terminal acts on it
        text = re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)
    print(text, end="")
