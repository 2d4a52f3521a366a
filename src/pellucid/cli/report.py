"""`pellucid report`: the page that a reader signs."""

from pathlib import Path
from typing import Annotated

from pellucid.cli import console
from pellucid.cli.options import DataFile, ModelFile, Reading, output_path, switch


def report(
    model_file: ModelFile,
    data: DataFile,
    /,
    *,
    output: Annotated[
        Path | None,
        output_path("The HTML file; by default, beside the model."),
    ] = None,
    show_rows: Annotated[
        bool,
        switch("--show-rows", "List the worst mistakes, and profile tiny clusters."),
    ] = False,
    reading: Reading = Reading(),
) -> None:
    """Write a report to read and sign: one HTML file that works offline.

    DATA is a labelled table. Rows that the model was trained on never count as held-out.
    """
    from pellucid.explain.report import make_report
    from pellucid.files import REPORT, check_earlier, check_output
    from pellucid.network.heads import UNKNOWN, Classes
    from pellucid.network.loading import load
    from pellucid.network.schema.batches import read_rows

    output = output or model_file.with_suffix(".html")
    check_output(output, model_file, data)
    check_earlier(output, REPORT)
    model = load(model_file)
    rows = read_rows(model, data, reading, labelled=True)
    if isinstance(model.head, Classes):  # a label that the model lacks is a mistake, not a gap
        rows.y[rows.truth == UNKNOWN] = "not " + max(map(str, model.classes.labels), key=len)
    source = "" if str(data) == "-" else data.name
    page = make_report(model, rows.table, rows.y, source=source, show_rows=show_rows)
    page.save(output)
    console.notice(f"{page.summary}\nWrote {console.plain(output)}")
