"""Choosing the method: the most readable network that validation cannot tell from the best."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.losses import best_sharpness, plain_score, row_losses
from pellucid.learn.prototype.drift import find_drift
from pellucid.learn.rbf.student import fit_student
from pellucid.learn.scorecard.fit import fit_scorecard, wants_teacher
from pellucid.learn.search.parity import as_good_as_best
from pellucid.learn.search.sizing import Fit, OverBudgetError, within_budgets
from pellucid.learn.search.splits import FOLDS, validation_splits
from pellucid.learn.teaching import teachers_of
from pellucid.network.packed import network_bytes
from pellucid.network.record import Trial

_STUDENT = "distilled rbf"
_BY_READABILITY = ("scorecard", "prototype", "rbf", _STUDENT, "perceptron")
_LINES = 25  # a longer scorecard is no easier to read than a small network
_VALIDATION_ROWS = 2000  # methods differ less than sizes do, so it takes more rows to tell them
_STUDENT_ROWS = 50_000  # past these, the labels teach as much as a committee does
_STANDARD_ERRORS = 0.25
_MARGIN = 0.005  # of the loss
_STUDENT_CREDIT = 0.01  # of its loss, since its last teacher is better than those validation saw
_DRIFTING = (
    "Chose prototype: the rows are a series that drifts, and only that method allows for drift. "
    "Random folds would flatter the others; to try them, validate by group or in order."
)

Learn = Callable[[Data, Job], Fit]


class Choice(NamedTuple):
    method: str
    note: str  # what was chosen and what that costs, in words


def fit_auto(networks: Mapping[str, Learn], data: Data, job: Job) -> Fit:
    """Fit the `networks`, a scorecard that they teach, and a network that they all teach.

    All validate on the same splits, and share the time. The fit's `state` is the `Choice`.
    """
    if "prototype" in networks and not job.splits and find_drift(data, job):
        with suppress(OverBudgetError):
            fit = within_budgets(networks["prototype"], data, job)
            return fit._replace(state=Choice("prototype", _DRIFTING))
    splits, name = validation_splits(data, job, min(FOLDS, FOLDS * _VALIDATION_ROWS // len(data)))
    job = replace(job, splits=splits, split_name=name)
    fits: dict[str, Fit] = {}

    def scorecard(rows: Data, job: Job) -> Fit:
        teachers = teachers_of(list(fits.values()), rows) if fits and wants_teacher(rows) else ()
        return fit_scorecard(rows, job, _LINES, {}, teachers, fewest=True)

    def student(rows: Data, job: Job) -> Fit:
        return fit_student(fits["rbf"], teachers_of(list(fits.values()), rows), rows, job)

    learners = dict(networks)
    if data.head.width <= _LINES:
        learners["scorecard"] = scorecard
    if splits and len(data) <= _STUDENT_ROWS:
        learners[_STUDENT] = student
    refusals = []
    for turn, (method, learn) in enumerate(learners.items()):
        if (fits and job.out_of_time) or (method == _STUDENT and "rbf" not in fits):
            break
        share = (job.deadline - monotonic()) / (len(learners) - turn)
        report = job.report and partial(_say, job.report, method)
        try:
            own = replace(job, deadline=monotonic() + share, report=report)
            fits[method] = within_budgets(learn, data, own)
        except OverBudgetError as error:
            refusals.append(error)
    if not fits:
        raise ValueError(*min(refusals, key=lambda error: network_bytes(error.network)).args)
    return _most_readable({name: fits[name] for name in _BY_READABILITY if name in fits}, data)


def _say(report: Callable[[str], None], method: str, line: str) -> None:
    report(f"{method}: {line}")


def _most_readable(fits: dict[str, Fit], data: Data) -> Fit:
    methods, first = list(fits), next(iter(fits.values()))
    validation = data.take(first.rows)
    scores = [fit.sharpness * fit.scores for fit in fits.values()]
    credits = [_STUDENT_CREDIT * (method == _STUDENT) for method in methods]
    chosen = as_good_as_best(scores, validation, _STANDARD_ERRORS, _MARGIN, credits)[0]
    trials = []
    for k, (fit, own) in enumerate(zip(fits.values(), scores, strict=True)):
        sharpness = best_sharpness(own, validation) if data.classifies else 1.0
        loss = float(row_losses(own, validation, sharpness).mean())
        units = sum(trial.units for trial in fit.trials if trial.chosen)
        size, score = network_bytes(fit.network), plain_score(own, validation)
        trials.append(Trial(methods[k], units, size, score, loss, k == chosen))
    method, note = methods[chosen], _note(trials, chosen, data.classifies, bool(first.split))
    choice = Choice("rbf" if method == _STUDENT else method, note)
    return fits[method]._replace(trials=tuple(trials), state=choice)


def _note(trials: list[Trial], chosen: int, classifies: bool, held_out: bool) -> str:
    def worded(trial: Trial) -> str:
        score = f"{100 * trial.score:.1f}%" if classifies else f"R² {trial.score:.3f}"
        return f"{trial.family} {score} in {trial.size_bytes:,} bytes"

    best = min(trials, key=lambda trial: trial.loss)
    reason = "it had the least error"
    if chosen < trials.index(best):
        reason = f"it is easier to read than {best.family}, and its error was about as low"
    elif trials[chosen] is not best:
        reason = f"it learnt from all the others, and its error was about as low as {best.family}'s"
    rows = "validation" if held_out else "the training"
    return (
        f"Chose {trials[chosen].family}: {reason}. "
        f"On {rows} rows: {'; '.join(map(worded, trials))}."
    )
