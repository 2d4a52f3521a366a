"""The work of `fit` and `demo`: score, train on every row, and put the score in the record."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from pellucid.cli import console
from pellucid.cli.options import Holdout, Reading
from pellucid.evaluate.cluster import connected
from pellucid.evaluate.holdout import Outcome, Plan, fit_on, held_out_score, plan_holdout
from pellucid.evaluate.scores import score_file
from pellucid.evaluate.streamed import fit_streamed
from pellucid.network.model import Model
from pellucid.network.schema.column import Dialect
from pellucid.network.schema.match import locate
from pellucid.tables.formats import open_table
from pellucid.tables.patterns import leaks
from pellucid.tables.table import listed, notice
from pellucid.tables.training import Training

if TYPE_CHECKING:
    from pellucid.explain.report import Report


class Fitted(NamedTuple):
    model: Model
    estimator: Any
    training: Training
    outcome: Outcome | None

    def report(self, source: str) -> "Report":
        from pellucid.explain.report import make_report

        held_out = self.outcome and (self.outcome.truth, self.outcome.answers)
        X, y = self.training.X, self.training.y
        return make_report(self.model, X, y, source=source, held_out=held_out)


def train(
    estimator: Any,
    training: Training,
    holdout: Holdout,
    reading: Reading,
    scheduler: str | None = None,
) -> Fitted:
    notes = _leak_notes(training)
    reading = dataclasses.replace(reading, drop_rows=None)  # from here on, of the test file
    if holdout.test:
        with _blaming(holdout.test):
            _check_test_file(training, holdout.test, reading)
    plan = plan_holdout(training, holdout, estimator.random_state)
    outcome = None
    spooled = next((part for part in training.parts if isinstance(part, Path)), None)
    with connected(scheduler, spooled), console.progress("Training") as show:
        if training.large:
            estimator.set_params(verbose=show)
            score = fit_streamed(estimator, training, plan, bool(scheduler))
        else:
            estimator, outcome = _score_and_fit(estimator, training, plan, show, bool(scheduler))
            score = outcome and outcome.score
    model, names = estimator.model_, training.schema.names
    if names != [*model.features, *training.targets]:
        model = replace(model, dialect=Dialect(file_columns=tuple(names)))
    if holdout.test:
        with _blaming(holdout.test):
            score = replace(score_file(model, holdout.test, reading), split=plan.name)
    elif not score:
        notes.append("The table has too few distinct rows to hold any out for a score.")
    record = replace(
        model.record,
        score=score or model.record.score,
        notes=(*notes, *model.record.notes),
    )
    return Fitted(replace(model, record=record), estimator, training, outcome)


def _check_test_file(training: Training, path: Path, reading: Reading) -> None:
    """Let a missing file or column show before training. A pipe can be read only once."""
    if str(path) != "-" and not path.is_fifo() and not path.is_char_device():
        table = open_table(path, reading, training.schema.features)
        if table.named and training.schema.names[0] != "column_1":
            locate([*training.schema.features, *training.targets], table.names)


@contextmanager
def _blaming(test: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the test file {test}: {error}") from None


def _score_and_fit(
    estimator: Any, training: Training, plan: Plan, show: Callable[[str], None], on_dask: bool
) -> tuple[Any, Outcome | None]:
    """Under a time limit, the folds share half of it, and the final fit has what is left."""
    started, seconds, stage = time.monotonic(), estimator.max_seconds, [""]
    estimator.set_params(verbose=lambda line: show(f"{stage[-1]}, {line}"))
    if seconds and seconds > 0 and plan.splits:
        estimator.set_params(max_seconds=seconds / 2 / len(plan.splits))
    outcome = held_out_score(estimator, training, plan, stage.append)
    if seconds and seconds > 0:
        estimator.set_params(max_seconds=max(seconds / 2, seconds + started - time.monotonic()))
    stage.append("all rows")
    return fit_on(estimator, training, plan, on_dask=on_dask), outcome


def _leak_notes(training: Training) -> list[str]:
    notes = []
    for target in training.targets:
        if found := leaks(training.X, training.frame[target], training.task == "classification"):
            each = "gives" if len(found) == 1 else "each give"
            notes.append(
                f"{listed(found)} alone {each} the target {target!r} away. If that is a leak, "
                f"unknown when you predict, pass --ignore {found[0]!r}."
            )
            notice(notes[-1])
    return notes
