"""`pellucid rules`: a model as IF-THEN rules, or as its precise arithmetic."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from pellucid.cli import console
from pellucid.cli.console import percent
from pellucid.cli.options import (
    Json,
    ModelFile,
    OptionalDataFile,
    Reading,
    switch,
)

if TYPE_CHECKING:
    from pellucid.explain import RuleList
    from pellucid.network.model import Model

Exact = Annotated[
    bool, switch("--exact", "Print the network's precise decision procedure instead.")
]
Markdown = Annotated[bool, switch("--markdown", "Print Markdown.")]


def rules(
    model_file: ModelFile,
    data: OptionalDataFile = None,
    /,
    *,
    exact: Exact = False,
    markdown: Markdown = False,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Print a classifier as IF-THEN rules, counted on DATA or else on its training rows."""
    if markdown and as_json:
        raise ValueError("Choose one of --markdown and --json.")
    if exact and data is not None:
        raise ValueError("--exact prints the procedure and counts no rows; leave DATA out.")
    from pellucid.explain import rulebook
    from pellucid.network.loading import load

    model = load(model_file)
    if exact:
        _say_exact(model, markdown, as_json)
        return
    if data is None:
        found = rulebook.rules(model)
    else:
        from pellucid.network.schema.batches import batches

        parts = batches(model, data, reading, labelled=None)
        found = rulebook.count_rules(model, ((model.values(x.table), x.truth) for x in parts))
    if as_json:
        console.say_json(_as_data(found))
    elif markdown:
        _say_markdown(found)
    else:
        _say_text(found)


def _say_exact(model: "Model", markdown: bool, as_json: bool) -> None:
    from pellucid.explain import exact_procedure, exact_program

    if as_json:
        console.say_json(exact_procedure(model))
        return
    program = exact_program(model).rstrip()
    fence = "`" * (1 + max(map(len, re.findall("`+", program + " ``"))))
    console.say(f"{fence}python\n{program}\n{fence}" if markdown else program)


def _say_text(found: "RuleList") -> None:
    from pellucid.explain.wording import class_text

    console.say("The first rule that a row meets gives its answer.\n")
    for position, rule in enumerate(found.rules, 1):
        words = ["IF", *["AND"] * len(rule.conditions)]
        lines = [*zip(words, rule.conditions, strict=False)]
        lines.append(("THEN" if rule.conditions else "ELSE", class_text(rule.answer)))
        for i, (word, text) in enumerate(lines):
            console.say(f"{'' if i else f'{position}.':>4} {word:<4} {console.plain(text)}")
        counts = [f"covers {rule.covered:,} row{'s' * (rule.covered != 1)}"]
        if rule.right is not None and rule.covered:
            counts.append(f"{rule.right:,} right ({percent(rule.right / rule.covered)})")
        cluster = "" if rule.cluster is None else f"; {_source(found)} {rule.cluster}"
        console.say(f"{'':10}{', '.join(counts)}{cluster}\n")
    console.say(_verdict(found, console.plain))


def _say_markdown(found: "RuleList") -> None:
    console.say("The first rule that a row meets gives its answer.\n")
    console.say(f"| Rule | If | Then | Rows | Right | {_source(found).title()} |")
    console.say("|--:|---|---|--:|--:|--:|")
    for position, rule in enumerate(found.rules, 1):
        cells = [
            str(position),
            " **and** ".join(map(_escaped, rule.conditions)) or "*otherwise*",
            _escaped(rule.answer),
            f"{rule.covered:,}",
            "" if rule.right is None else f"{rule.right:,}",
            "" if rule.cluster is None else str(rule.cluster),
        ]
        console.say(f"| {' | '.join(cells)} |")
    console.say("\n" + _verdict(found, _escaped))


def _source(found: "RuleList") -> str:
    return "unit" if found.model.record.method == "rbf" else "cluster"


def _escaped(text: object) -> str:
    """Text that Markdown shows as it is: no emphasis, markup, link, formula or end of cell."""
    return re.sub(r"[\\`*_{}\[\]<>|&~$#!:@]|(?<=www)\.", r"\\\g<0>", console.plain(text))


def _verdict(found: "RuleList", shown: Callable[[object], str]) -> str:
    from pellucid.explain.wording import class_text

    rows = f"{found.rows:,} row{'s' * (found.rows != 1)}"
    if found.in_sample:
        sampled = found.rows < found.model.record.rows
        rows = f"{'a sample of ' * sampled}{found.rows:,} training rows"
    right = "" if found.accuracy is None else f", and are right on {percent(found.accuracy)}"
    lines = [
        f"These rules approximate the network. On {rows} they agree with it on "
        f"{percent(found.agreement)}{right}."
    ]
    given = {rule.answer for rule in found.rules}
    if absent := [shown(class_text(x)) for x in found.model.classes.labels if x not in given]:
        lines.append(f"No rule gives {', '.join(absent)}.")
    elif found.recalls and (least := min(found.recalls.items(), key=lambda x: x[1]))[1] < 1:
        name, share = shown(class_text(least[0])), percent(least[1])
        lines.append(f"They do worst on {name}, and find {share} of its rows.")
    return "\n".join([*lines, "`pellucid rules --exact` prints the network's own procedure."])


def _as_data(found: "RuleList") -> dict[str, Any]:
    model = found.model
    listed = []
    for rule, stored in zip(found.rules, model.record.rules, strict=True):
        conditions = []
        for text, condition in zip(rule.conditions, stored.conditions, strict=True):
            column, codes = model.columns[condition.column], condition.categories
            conditions.append(
                {
                    "text": text,
                    "column": column.name,
                    "above": condition.low,
                    "at_most": condition.high,
                    "one_of": None if codes is None else [column.categories[k] for k in codes],
                    "or_missing": condition.gap,
                }
            )
        listed.append(vars(rule) | {"conditions": conditions})
    figures = {x: getattr(found, x) for x in ("rows", "in_sample", "agreement", "accuracy")}
    recalls = [{"class": label, "recall": share} for label, share in found.recalls.items()]
    return {"model": model.hash, **figures, "recalls": recalls, "rules": listed}
