"""From a table that was read from files to a scored model: the work of `fit` and `demo`."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from pellucid.evaluate.checks import side_scores
from pellucid.evaluate.cluster import connected
from pellucid.evaluate.examples import Examples, read_examples
from pellucid.evaluate.folds import Announce
from pellucid.evaluate.held_out import Assessment, plan_for
from pellucid.evaluate.scores import score_file
from pellucid.evaluate.streamed import fit_streamed
from pellucid.network.model import Model
from pellucid.network.schema.match import locate
from pellucid.network.schema.trained import stamped
from pellucid.network.scoring import Predictions
from pellucid.network.signals.training import Recordings
from pellucid.tables.formats import open_table
from pellucid.tables.options import Reading, Task
from pellucid.tables.training import Training

if TYPE_CHECKING:
    from pellucid.explain.report import Report

TEST_FILE = "the test file"
TOO_FEW = "The table has too few distinct rows to hold any out for a score."


class Fitted(NamedTuple):
    model: Model
    estimator: Any
    training: Training | Recordings
    held_out: Predictions | None

    def report(self, source: str) -> Report:
        from pellucid.explain.report import make_report

        held_out = self.held_out and (self.held_out.truth, self.held_out.answers)
        X, y = self.training.X, self.training.y
        return make_report(self.model, X, y, source=source, held_out=held_out)


def examples_of(training: Training | Recordings) -> Examples:
    groups = False if training.groups is None else training.groups
    task: Task = "classification" if training.classes else "regression"
    examples = read_examples(training.X, training.y, task, groups)
    return dataclasses.replace(examples, group=training.group or "")


def train(
    estimator: Any,
    training: Training | Recordings,
    reading: Reading,
    *,
    ordered: bool | None = None,
    test: Path | None = None,
    scheduler: str | None = None,
    show: Announce = str,
) -> Fitted:
    """Score the estimator, on the `test` file if there is one, and fit it."""
    reading = dataclasses.replace(reading, drop_rows=None)  # from here on, of the test file
    table = training if isinstance(training, Training) else None
    if test and table:
        with blaming(test):
            _check_test_file(table, test, reading)
    examples = examples_of(training)
    plan = plan_for(estimator, examples, ordered)
    if test:
        plan = plan._replace(splits=[])
    stage, outcome, score = ["all rows"], None, None
    estimator.set_params(verbose=lambda line: show(f"{stage[-1]}, {line}"))
    spooled = next((x for x in (table.parts if table else ()) if isinstance(x, Path)), None)
    with connected(scheduler, spooled):
        assessment = Assessment(estimator, examples, plan, stage.append)
        if table and table.large:
            score = fit_streamed(estimator, table, examples, plan, bool(scheduler))
        elif plan.splits:
            outcome, sides, notes = assessment.score(statuses=True)
            estimator = assessment.fit(outcome, sides, notes, on_dask=bool(scheduler))
        else:
            estimator = assessment.fit(on_dask=bool(scheduler))
    model = stamp(estimator.model_, training)
    if test:
        with blaming(test):
            score = replace(score_file(model, test, reading, statuses=True), split=TEST_FILE)
    record = replace(model.record, group=examples.group)
    if score:
        remarks = side_scores(examples, score, lambda _: None, random_folds=False)[1]
        record = replace(record, score=score, notes=(*remarks, *record.notes))
    elif not outcome:
        record = replace(record, notes=(TOO_FEW, *record.notes))
    held_out = outcome.predictions if outcome else None
    return Fitted(replace(model, record=record), estimator, training, held_out)


def stamp(model: Model, training: Training | Recordings) -> Model:
    return stamped(model, training) if isinstance(training, Training) else training.stamped(model)


def _check_test_file(training: Training, path: Path, reading: Reading) -> None:
    """Let a missing file or column show before training. A pipe can be read only once."""
    if str(path) != "-" and not path.is_fifo() and not path.is_char_device():
        table = open_table(path, reading, training.schema.features)
        if table.named and training.schema.names[0] != "column_1":
            locate([*training.schema.features, *training.targets], table.names)


@contextmanager
def blaming(test: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the test file {test}: {error}") from None
