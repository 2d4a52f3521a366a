"""`pellucid evaluate`: a model's score on a labelled table."""

from pellucid.cli import console
from pellucid.cli.errors import worded
from pellucid.cli.options import DataFile, Jobs, Json, ModelFile, Reading


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    /,
    *,
    as_json: Json = False,
    jobs: Jobs = None,
    reading: Reading = Reading(),
) -> None:
    """Score a model on a labelled table."""
    from pellucid.cli import summary
    from pellucid.evaluate.scores import cautions, score_file
    from pellucid.network.loading import load

    model = load(model_file)
    score = score_file(model, data, reading, jobs)
    notes = list(map(worded, cautions(score, bool(model.record.cutoffs))))
    if as_json:
        figures = {"model": model.hash, "task": model.task, "rows": score.rows}
        console.say_json(figures | summary.score_figures(model, score) | {"notes": notes})
    else:
        summary.say_score(model, score)
        summary.say_notes(notes)
