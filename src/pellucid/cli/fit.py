"""`pellucid fit`: from a labelled table to a model file."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.backpropagation import Backpropagation
from pellucid.cli.methods import Budgets, Cards, Placement
from pellucid.cli.options import Jobs, Json, Reading, Roles, Seed, output_path
from pellucid.cli.scoring import Costs, DataFiles, Holdout
from pellucid.cli.signals import Sampling
from pellucid.estimators.methods import METHODS, Method, make_estimator
from pellucid.files import MODEL, REPORT, check_earlier, check_output

if TYPE_CHECKING:
    from pellucid.evaluate.fitting import Fitted

Output = Annotated[Path | None, output_path("The model file; DATA's name with .json.")]
MethodOption = Annotated[
    Method | None, Parameter(help="By default, prototype for classes and rbf for quantities.")
]
Healthy = Annotated[
    str | None,
    Parameter(metavar="LABEL", help="Learn novelty from this label's rows; the others score it."),
]
ReportFile = Annotated[Path | None, Parameter("--report", help="Also write an HTML report.")]
Scheduler = Annotated[
    str | None, Parameter(metavar="ADDRESS", help="Pass over the rows on this Dask cluster.")
]


def fit(
    data: DataFiles,
    /,
    *,
    output: Output = None,
    method: MethodOption = None,
    healthy: Healthy = None,
    report: ReportFile = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    roles: Roles = Roles(),
    sampling: Sampling = Sampling(),
    holdout: Holdout = Holdout(),
    budgets: Budgets = Budgets(),
    costs: Costs = Costs(),
    cards: Cards = Cards(),
    units: Placement = Placement(),
    backpropagation: Backpropagation = Backpropagation(),
    reading: Reading = Reading(),
) -> None:
    """Train a network on a labelled table, score it on held-out rows, and save it."""
    started = time.monotonic()
    source = ", ".join(path.name for path in data if str(path) != "-")
    stem = "" if str(data[0]) == "-" else data[0].absolute().name.split(".")[0]
    output = output or Path(f"{stem or 'model'}.json")
    check_output(output, *data, holdout.test)
    check_earlier(output, MODEL)
    check_output(report, *data, holdout.test, output)
    check_earlier(report, REPORT)
    check_output(backpropagation.history, *data, holdout.test, report)
    from pellucid.cli import summary
    from pellucid.evaluate.fitting import train
    from pellucid.evaluate.novelty import train_novelty
    from pellucid.evaluate.recordings import read_data

    novelty = method == "novelty" or healthy is not None
    if novelty and (method not in (None, "novelty") or scheduler):
        raise ValueError("--healthy is for --method novelty, which takes no --scheduler.")
    if novelty and roles.target and healthy is None:
        raise ValueError("--method novelty has no target. Add --healthy LABEL, or use --ignore.")
    labelled = not novelty if healthy is None else None
    with console.progress("Reading"):
        training = read_data(data, reading, roles, labelled=labelled, **sampling.arguments())
    task = "novelty" if novelty else str(training.task)
    method = method or next(iter(METHODS[task]))
    arguments = costs.arguments(training.classes) | backpropagation.arguments(method)
    arguments |= vars(budgets) | vars(units) | cards.arguments()
    estimator = make_estimator(method, task, random_state=seed, n_jobs=jobs, **arguments)
    with backpropagation.checkpointed(method, output), console.progress("Training") as show:
        how = {"show": show, **vars(holdout)}
        if novelty:
            fitted = train_novelty(estimator, training, reading, healthy, **how)
        else:
            fitted = train(estimator, training, reading, scheduler=scheduler, **how)
        fitted.model.save(output)
    backpropagation.conclude(fitted.estimator)
    if report:
        fitted.report(source).save(report)
    if as_json:
        console.say_json(_figures(fitted, output, time.monotonic() - started))
    else:
        summary.say_fit(fitted, roles, [output, *filter(None, [report])])


def _figures(fitted: Fitted, output: Path, seconds: float) -> dict[str, Any]:
    from pellucid.cli.summary import notes_of, score_figures

    model, training = fitted.model, fitted.training
    record, targets = model.record, training.targets
    return {
        "rows": training.rows,
        "features": model.features,
        "unused_features": model.unused_features,
        "target": targets if targets[1:] else next(iter(targets), None),
        "task": model.task,
        "method": record.method,
        "size_bytes": model.size_bytes,
        **(score_figures(model, record.score) if record.score else {}),
        "min_recall": {str(model.classes.labels[x.answer]): x for x in record.recalls},
        "threshold": {str(model.classes.labels[k]): cutoff for k, cutoff in record.cutoffs},
        "group": record.group or None,
        "side_scores": record.side_scores,
        "notes": notes_of(record),
        "model": model.hash,
        "output": str(output),
        "seconds": round(seconds, 2),
    }
