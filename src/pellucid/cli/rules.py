"""`pellucid rules`: a model as IF-THEN rules, or as its precise arithmetic."""

from typing import Annotated

from pellucid.cli import console
from pellucid.cli.options import Json, ModelFile, OptionalDataFile, Reading, switch
from pellucid.text import fenced

Exact = Annotated[
    bool, switch("--exact", "Print the network's precise decision procedure instead.")
]
Markdown = Annotated[bool, switch("--markdown", "Print Markdown.")]

_BEYOND_A_SUMMARY = (
    "`pellucid rules --exact` prints the network's own procedure.\n"
    "`pellucid fit --method scorecard` gives a model that is exactly its short printed page."
)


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
    """Print a scorecard's cards or a network's IF-THEN rules, counted on DATA or else training."""
    if markdown and as_json:
        raise ValueError("Choose one of --markdown and --json.")
    if exact and data is not None:
        raise ValueError("--exact prints the procedure and counts no rows; leave DATA out.")
    from pellucid.explain import exact_procedure, exact_program, rulebook
    from pellucid.network.loading import load

    model = load(model_file)
    if exact and as_json:
        console.say_json(exact_procedure(model))
        return
    if exact:
        program = exact_program(model).rstrip()
        console.say(fenced(program, "python") if markdown else program)
        return
    if data is None:
        found = rulebook.rules(model)
    else:
        from pellucid.explain.truth import wanted_labels
        from pellucid.network.schema.batches import batches

        parts = batches(model, data, reading, wanted_labels(model))
        found = rulebook.count(model, ((model.values(x.table), x.truth) for x in parts))
    if as_json:
        console.say_json(found.to_dict())
        return
    console.say(found.to_markdown() if markdown else found.to_text())
    if isinstance(found, rulebook.RuleList):
        console.say(_BEYOND_A_SUMMARY)
