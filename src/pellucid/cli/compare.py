"""`pellucid compare`: every method on one table, beside scikit-learn's usual models."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.methods import Budgets
from pellucid.cli.options import (
    DataFile,
    Holdout,
    Jobs,
    Json,
    Reading,
    Roles,
    Seed,
)
from pellucid.estimators.methods import Method

if TYPE_CHECKING:
    from pellucid.evaluate.comparison import Result
    from pellucid.network.record import Score

Methods = Annotated[
    list[Method] | None,
    Parameter("--method", help="Of Pellucid's methods, try only this one. May be repeated."),
]


def compare(
    data: DataFile,
    /,
    *,
    methods: Methods = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    roles: Roles = Roles(),
    holdout: Holdout = Holdout(),
    budgets: Budgets = Budgets(),
    reading: Reading = Reading(),
) -> None:
    """Score every method beside a tree, a linear model and boosted trees, with size and time.

    All are scored on the same held-out rows. Budgets bind each of Pellucid's methods.
    """
    from pellucid.evaluate.comparison import Contest
    from pellucid.tables.training import read_training

    with console.progress("Reading"):
        training = read_training(data, reading, roles)
    contest = Contest(training, holdout, reading, seed, jobs)
    with console.progress("Comparing") as show:
        results, failures = contest.run(methods, budgets, show)
    score, targets = results[0].score, training.targets
    if not as_json:
        _say(results, failures, targets, len(training.classes))
        return
    console.say_json(
        {
            "rows": len(training.frame),
            "target": targets if targets[1:] else targets[0],
            "task": training.task,
            "metric": score.metric,
            "split": score.split,
            "scored_rows": score.rows,
            "baseline": score.baseline,
            "models": list(map(_figures, results)),
            "failures": failures,
        }
    )


def _figures(result: "Result") -> dict[str, Any]:
    score = result.score
    figures = {"score": score.value, "interval": score.interval, "mean_recall": _mean_recall(score)}
    return result._asdict() | figures


def _mean_recall(score: "Score") -> float | None:
    recalls = [row[k] / sum(row) for k, row in enumerate(score.confusion) if any(row)]
    return sum(recalls) / len(recalls) if recalls else None


def _say(
    results: list["Result"], failures: dict[str, str], targets: list[str], n_classes: int
) -> None:
    from pellucid.cli.summary import line
    from pellucid.tables.table import counted, listed

    score = results[0].score
    shown = console.percent if n_classes else "{:.3f}".format
    kind = counted(n_classes, "class", "classes") if n_classes else "regression"
    guess = "the majority class" if n_classes else "the mean"
    line("Target", f"{listed(targets)}, {kind}")
    line("Scored", f"on {counted(score.rows, 'held-out row')}: {score.split}")
    line("Baseline", f"{shown(score.baseline or 0)} for always giving {guess}")
    console.say()
    scores = ["Accuracy", "95% interval", "Mean recall"] if n_classes else ["R²", "95% interval"]
    console.say_table(
        ["Model", *scores, "Bytes", "Fit s", "Predict µs/row"],
        [
            [
                x.name + "*" * (x.library != "pellucid"),
                shown(x.score.value),
                " to ".join(map(shown, x.score.interval or ())),
                *[shown(_mean_recall(x.score) or 0)] * bool(n_classes),
                f"{x.size_bytes:,}",
                f"{x.fit_seconds:.2f}",
                f"{x.predict_microseconds:.2f}",
            ]
            for x in results
        ],
    )
    console.say("\n* From scikit-learn, sized at 4 bytes a stored number, with no input coding.")
    for name, reason in failures.items():
        line("No result", f"{name}: {reason}")
    own = (x for x in results if x.library == "pellucid")
    best = max(own, key=lambda x: (x.score.value, -x.size_bytes))
    console.say(f"To keep the network that scored highest, run `fit` with --method {best.name}.")
