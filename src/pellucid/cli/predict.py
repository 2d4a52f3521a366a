"""`pellucid predict`: an answer for every row, as CSV."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.options import Jobs, ModelFile, Reading, argument, output_path, switch
from pellucid.text import counted, plain

DataFiles = Annotated[
    list[Path], argument("DATA", "A table, in one file or several, or - for standard input.")
]
Output = Annotated[Path | None, output_path("The CSV file; standard output by default.")]
Keep = Annotated[
    list[str] | None, Parameter("--keep", help="Copy this column, such as an id, to the output.")
]
Probabilities = Annotated[bool, switch("--probabilities", "Add each class's probability.")]
Interval = Annotated[
    float | None, Parameter(help="Add the range that holds a quantity this often, such as 0.9.")
]
Novelty = Annotated[bool, switch("--novelty", "Add how unusual a row is; past 1 is unfamiliar.")]
Status = Annotated[bool, Parameter(help="Say if a row is ok, unsure or unfamiliar.")]


def predict(
    model_file: ModelFile,
    data: DataFiles,
    /,
    *,
    output: Output = None,
    keep: Keep = None,
    probabilities: Probabilities = False,
    interval: Interval = None,
    novelty: Novelty = False,
    status: Status = True,
    jobs: Jobs = None,
    reading: Reading = Reading(),
) -> None:
    """Predict every row of a table, in order. The answer is in the column `prediction`."""
    from pellucid.files import check_earlier, check_output
    from pellucid.network.loading import load
    from pellucid.network.schema.answers import Answers, answers_form
    from pellucid.network.schema.batches import batches
    from pellucid.tables.write import csv_writer

    output = None if str(output) == "-" else output
    check_output(output, model_file, *data)
    check_earlier(output, answers_form(keep or ()))
    model, rows = load(model_file), 0
    answers = Answers(model, probabilities, interval, novelty, status, jobs)
    with csv_writer(output) as write:
        for batch in batches(model, data, reading, keep=keep or ()):
            write(answers.of(batch))
            rows += len(batch.X)
    if output:
        console.notice(f"Wrote {counted(rows, 'prediction')} to {plain(output)}")
