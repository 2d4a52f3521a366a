"""`pellucid predict`: an answer for every row, as CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.options import (
    DataFile,
    Jobs,
    ModelFile,
    Reading,
    output_path,
    switch,
)

if TYPE_CHECKING:
    import polars as pl

    from pellucid.network.layers import Array
    from pellucid.network.model import Model
    from pellucid.network.schema.batches import Batch

Output = Annotated[Path | None, output_path("The CSV file; standard output by default.")]
Keep = Annotated[
    list[str] | None, Parameter("--keep", help="Copy this column, such as an id, to the output.")
]
Probabilities = Annotated[bool, switch("--probabilities", "Add each class's probability.")]
Status = Annotated[bool, Parameter(help="Say if a row is ok, unsure or unfamiliar.")]


def predict(
    model_file: ModelFile,
    data: DataFile,
    /,
    *,
    output: Output = None,
    keep: Keep = None,
    probabilities: Probabilities = False,
    status: Status = True,
    jobs: Jobs = None,
    reading: Reading = Reading(),
) -> None:
    """Predict every row of a table, in order. The answer is in the column `prediction`."""
    from pellucid.files import check_output, check_replaceable
    from pellucid.network.loading import load
    from pellucid.network.schema.batches import batches
    from pellucid.tables.write import csv_writer

    output = None if str(output) == "-" else output
    check_output(output, model_file, data)
    check_replaceable(output, "prediction", "a table of predictions")
    model, rows = load(model_file), 0
    if probabilities and model.task == "regression":
        raise ValueError("A regression model has no probabilities; leave out --probabilities.")
    with csv_writer(output) as write:
        for batch in batches(model, data, reading, keep=keep or ()):
            write(_answers(model, batch, probabilities, status, jobs))
            rows += len(batch.X)
    if output:
        console.notice(f"Wrote {rows:,} prediction{'s' * (rows != 1)} to {console.plain(output)}")


def _answers(
    model: "Model", batch: "Batch", probabilities: bool, status: bool, jobs: int | None
) -> "pl.DataFrame":
    import numpy as np
    import polars as pl

    from pellucid.network.heads import Classes
    from pellucid.network.schema.batches import classify

    X, head = batch.table, model.head
    if isinstance(head, Classes):
        codes, chances = classify(model, X, jobs)
        columns = {
            "prediction": pl.Series(head.labels, strict=False).gather(codes),
            "probability": _rounded(np.take_along_axis(chances, codes[:, None], 1)[:, 0]),
        }
        for label, chance in zip(head.labels, chances.T, strict=True) if probabilities else ():
            columns[f"probability_{label}"] = _rounded(chance)
    else:
        names = [f"prediction_{name}" for name in head.names] if head.width > 1 else ["prediction"]
        columns = dict(
            zip(names, map(pl.Series, model.predict(X, jobs).reshape(len(X), -1).T), strict=True)
        )
    if status and model.guard:
        columns["status"] = pl.Series(model.status(X, jobs).tolist(), dtype=pl.String)
    kept = {f"{x.name}_input" if x.name in columns else x.name: x for x in batch.kept}
    return pl.DataFrame(kept | columns)


def _rounded(chances: "Array") -> "pl.Series":
    import polars as pl

    return pl.Series(chances).round(6)
