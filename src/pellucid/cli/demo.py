"""`pellucid demo`: the whole job, on a table that comes with scikit-learn."""

import shlex
from pathlib import Path
from typing import Annotated

from pellucid.cli import console
from pellucid.cli.options import Reading, Roles, output_path
from pellucid.estimators.methods import make_estimator
from pellucid.files import MODEL, REPORT, check_earlier, table_form

Folder = Annotated[Path, output_path("The folder to write to.")]


def demo(*, folder: Folder = Path("pellucid-demo")) -> None:
    """Train on the Wisconsin breast-cancer table, and write the table, a model and a report."""
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    from pellucid.cli.summary import say_fit
    from pellucid.evaluate.fitting import train
    from pellucid.tables.training import read_training
    from pellucid.tables.write import csv_writer

    data, output, report = (folder / f"breast_cancer.{end}" for end in ("csv", "json", "html"))
    check_earlier(data, table_form("the demo's table", "mean radius,.*,diagnosis"))
    check_earlier(output, MODEL)
    check_earlier(report, REPORT)
    folder.mkdir(exist_ok=True)
    bunch = load_breast_cancer()
    table = pl.DataFrame(bunch.data, bunch.feature_names.tolist(), orient="row")
    with csv_writer(data) as write:
        write(table.with_columns(diagnosis=pl.Series(bunch.target_names[bunch.target])))
    console.say(
        "Breast-cancer diagnosis from images of cell nuclei (Wolberg, Street, Mangasarian)\n"
    )
    roles = Roles(target=["diagnosis"], task="classification")
    training = read_training(data, Reading(), roles)
    with console.progress("Training") as show:
        fitted = train(make_estimator("prototype", training.task), training, Reading(), show=show)
    fitted.model.save(output)
    fitted.report(data.name).save(report)
    say_fit(fitted, roles, [output, report])
    model, rows = shlex.quote(str(output)), shlex.quote(str(data))
    console.say(
        "\nOpen the report in a browser, or try:\n"
        f"  pellucid rules {model}\n"
        f"  pellucid explain {model} {rows} --row 1\n"
        f"  pellucid export {model} --to c -o firmware\n"
        "  pellucid fit YOUR_TABLE.csv"
    )
