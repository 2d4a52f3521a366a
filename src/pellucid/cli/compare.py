"""`pellucid compare`: every method on one table, beside scikit-learn's usual models."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.errors import worded
from pellucid.cli.methods import Budgets
from pellucid.cli.options import Jobs, Json, Reading, Roles, Seed
from pellucid.cli.scoring import DataFiles, Holdout
from pellucid.cli.signals import Sampling
from pellucid.estimators.methods import Method
from pellucid.text import counted

if TYPE_CHECKING:
    from pellucid.evaluate.comparison import Comparison

Methods = Annotated[
    list[Method] | None,
    Parameter("--method", help="Of Pellucid's methods, try only this one. May be repeated."),
]


def compare(
    data: DataFiles,
    /,
    *,
    methods: Methods = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    roles: Roles = Roles(),
    sampling: Sampling = Sampling(),
    holdout: Holdout = Holdout(),
    budgets: Budgets = Budgets(),
    reading: Reading = Reading(),
) -> None:
    """Score every method beside a tree, a linear model and boosted trees, with size and time.

    All are scored on the same held-out rows. Budgets bind each of Pellucid's methods.
    """
    from pellucid.evaluate.comparison import compare_examples, read_test_file
    from pellucid.evaluate.fitting import examples_of
    from pellucid.evaluate.recordings import read_data

    with console.progress("Reading"):
        training = read_data(data, reading, roles, **sampling.arguments())
        test = read_test_file(training, holdout.test, reading) if holdout.test else None
    examples, targets = examples_of(training), training.targets
    if training.large:
        console.notice(f"The table is large, so {len(examples):,} of its rows are compared.")
    arguments = {"random_state": seed, "n_jobs": jobs, **vars(budgets)}
    with console.progress("Comparing") as show:
        comparison = compare_examples(examples, methods, holdout.ordered, test, arguments, show)
    if not as_json:
        _say(comparison, targets, len(training.classes))
        return
    score = comparison.results[0].score
    console.say_json(
        {
            "rows": len(examples),
            "target": targets if targets[1:] else targets[0],
            "task": examples.head.task,
            "metric": score.metric,
            "split": score.split,
            "scored_rows": score.rows,
            "baseline": score.baseline,
            "models": [result.figures() for result in comparison.results],
            "failures": {name: worded(reason) for name, reason in comparison.failures.items()},
            "notes": list(map(worded, comparison.notes)),
        }
    )


def _say(comparison: Comparison, targets: list[str], n_classes: int) -> None:
    from pellucid.cli.summary import line, say_notes
    from pellucid.evaluate.scores import figure
    from pellucid.tables.table import listed

    score = comparison.results[0].score
    guess = "the majority class" if n_classes else "the mean"
    line(
        "Target", f"{listed(targets)}, {counted(n_classes, 'class') if n_classes else 'regression'}"
    )
    line("Scored", f"on {counted(score.rows, 'held-out row')}: {score.split}")
    line("Baseline", f"{figure(score, score.baseline or 0)} for always giving {guess}")
    console.say(f"\n{comparison}")
    for name, reason in comparison.failures.items():
        line("No result", f"{name}: {worded(reason)}")
    say_notes(map(worded, comparison.notes))
    best = comparison.best.name
    console.say(f"\nTo keep the network that scored highest, run `fit` with --method {best}.")
