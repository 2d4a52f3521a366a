"""`pellucid fit`: from a labelled table to a model file."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.backpropagation import Backpropagation
from pellucid.cli.methods import Budgets, Costs, Units
from pellucid.cli.options import (
    DataFile,
    Holdout,
    Jobs,
    Json,
    Reading,
    Roles,
    Seed,
    output_path,
)
from pellucid.estimators.methods import METHODS, Method, make_estimator
from pellucid.files import check_output, check_replaceable

if TYPE_CHECKING:
    from pellucid.evaluate.fitting import Fitted

Output = Annotated[Path | None, output_path("The model file; DATA's name with .json.")]
MethodOption = Annotated[
    Method | None, Parameter(help="By default, prototype for classes and rbf for quantities.")
]
ReportFile = Annotated[Path | None, Parameter("--report", help="Also write an HTML report.")]
Scheduler = Annotated[
    str | None, Parameter(metavar="ADDRESS", help="Pass over the rows on this Dask cluster.")
]


def fit(
    data: DataFile,
    /,
    *,
    output: Output = None,
    method: MethodOption = None,
    report: ReportFile = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    roles: Roles = Roles(),
    holdout: Holdout = Holdout(),
    budgets: Budgets = Budgets(),
    costs: Costs = Costs(),
    units: Units = Units(),
    backpropagation: Backpropagation = Backpropagation(),
    reading: Reading = Reading(),
) -> None:
    """Train a network on a labelled table, score it on held-out rows, and save it."""
    started = time.monotonic()
    output = output or Path(
        "model.json" if str(data) == "-" else f"{data.name.split('.')[0] or 'model'}.json"
    )
    check_output(output, data, holdout.test)
    check_replaceable(output, "pellucid-model", "a model file")
    check_output(report, data, holdout.test, output)
    check_replaceable(report, "<html", "a report")
    check_output(backpropagation.history, data, holdout.test, report)
    from pellucid.evaluate.fitting import train
    from pellucid.tables.training import read_training

    with console.progress("Reading"):
        training = read_training(data, reading, roles)
    method = method or next(iter(METHODS[training.task]))
    arguments = costs.arguments(training.classes) | backpropagation.arguments(method)
    arguments |= vars(budgets) | vars(units)
    estimator = make_estimator(method, training.task, random_state=seed, n_jobs=jobs, **arguments)
    with backpropagation.checkpointed(method, output):
        fitted = train(estimator, training, holdout, reading, scheduler)
        fitted.model.save(output)
    backpropagation.conclude(fitted.estimator)
    if report:
        fitted.report("" if str(data) == "-" else data.name).save(report)
    if as_json:
        console.say_json(_figures(fitted, output, time.monotonic() - started))
    else:
        say_summary(fitted, roles, [output, *filter(None, [report])])


def _figures(fitted: "Fitted", output: Path, seconds: float) -> dict[str, Any]:
    from pellucid.cli.summary import score_figures

    model, training = fitted.model, fitted.training
    record, targets = model.record, training.targets
    return {
        "rows": training.rows,
        "features": model.features,
        "unused_features": model.unused_features,
        "target": targets if targets[1:] else targets[0],
        "task": model.task,
        "method": record.method,
        "size_bytes": model.size_bytes,
        **(score_figures(model, record.score) if record.score else {}),
        "min_recall": {str(model.classes.labels[x.answer]): x for x in record.recalls},
        "notes": record.notes,
        "model": model.hash,
        "output": str(output),
        "seconds": round(seconds, 2),
    }


def say_summary(fitted: "Fitted", roles: Roles, saved: list[Path]) -> None:
    from pellucid.cli import summary
    from pellucid.tables.table import counted, listed

    model, training = fitted.model, fitted.training
    categories = sum(column.kind != "number" for column in model.columns)
    kinds = f", {categories:,} of them categorical" * bool(categories)
    inputs = counted(len(model.columns), "input column")
    summary.line("Read", f"{counted(training.rows, 'row')} and {inputs}{kinds}")
    holds = counted(len(training.classes), "class", "classes") if training.classes else "a quantity"
    guessed = ["--target"] * (not roles.target) + ["--task"] * (not roles.task)
    where = ", the last column" * (not roles.target)
    change = f" ({' or '.join(guessed)} changes that)" * bool(guessed)
    holds = "quantities" if training.targets[1:] else holds
    summary.line("Target", f"{listed(training.targets)}{where}, as {holds}{change}")
    summary.say_network(model)
    if model.record.score:
        summary.say_score(model, model.record.score)
    summary.say_recalls(model, fitted.estimator.model_.record.score.value)
    console.say()
    for note in model.record.notes:
        summary.line("Note", note)
    summary.line("Saved", " and ".join(map(str, saved)))
