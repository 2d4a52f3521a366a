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
    """Train on the Wisconsin breast-cancer table, and write the table, two models and a report."""
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    from pellucid.cli.summary import line, say_fit
    from pellucid.evaluate.fitting import train
    from pellucid.evaluate.scores import shown
    from pellucid.explain import rules
    from pellucid.tables.training import read_training
    from pellucid.tables.write import csv_writer

    data, output, report = (folder / f"breast_cancer.{end}" for end in ("csv", "json", "html"))
    check_earlier(data, table_form("the demo's table", "mean radius,.*,diagnosis"))
    card = folder / "breast_cancer_scorecard.json"
    check_earlier(output, MODEL)
    check_earlier(card, MODEL)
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
        fitted, scorecard = (
            train(make_estimator(method, training.task), training, Reading(), show=show)
            for method in ("prototype", "scorecard")
        )
    scorecard.model.save(card)
    fitted.model.save(output)
    fitted.report(data.name).save(report)
    say_fit(fitted, roles, [output, report])
    console.say("\nThe same table as a scorecard (--method scorecard), to work out by hand:\n")
    console.say(f"{rules(scorecard.model).to_text().rstrip()}\n")
    if score := scorecard.model.record.score:
        line("Accuracy", f"{shown(score)}, on the same held-out rows")
    line("Saved", str(card))
    model, rows = shlex.quote(str(output)), shlex.quote(str(data))
    console.say(
        "\nOpen the report in a browser, or try:\n"
        f"  pellucid rules {model}\n"
        f"  pellucid explain {model} {rows} --row 1\n"
        f"  pellucid export {model} --to c -o firmware\n"
        "  pellucid fit YOUR_TABLE.csv"
    )
