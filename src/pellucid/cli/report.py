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

    DATA is a labelled table, or recordings. Training rows never count as held-out.
    """
    from pellucid.explain.report.files import report_on_file
    from pellucid.files import REPORT, check_earlier, check_output
    from pellucid.network.loading import load

    output = output or model_file.with_suffix(".html")
    check_output(output, model_file, data)
    check_earlier(output, REPORT)
    model = load(model_file)
    page = report_on_file(model, data, reading, show_rows)
    page.save(output)
    console.notice(f"{page.summary}\nWrote {console.plain(output)}")
