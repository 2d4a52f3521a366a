"""Choosing the method: the most readable network that validation cannot tell from the best."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

from pellucid.kernels.threads import in_threads, thread_count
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

_DISTILLED = "distilled rbf"
_BY_READABILITY = ("scorecard", "prototype", "rbf", _DISTILLED, "perceptron")
_LINES = 25  # a longer scorecard is no easier to read than a small network
_VALIDATION_ROWS = 2000  # methods differ less than sizes do, so it takes more rows to tell them
_DISTILLED_ROWS = 50_000  # at most, since a lesson holds every class's probability for every row
_STANDARD_ERRORS = 0.25
_MARGIN = 0.005  # of the loss
_DISTILLED_CREDIT = 0.01  # of a classifier's loss: its last teacher beats those of validation
_DRIFTING = (
    "Chose prototype: the rows are a series that drifts, and only that method allows for drift. "
    "Random folds would flatter the others; to try them, validate by group or in order."
)

Learn = Callable[[Data, Job], Fit]


class Choice(NamedTuple):
    method: str
    note: str  # what was chosen and what that costs, in words


def fit_auto(networks: Mapping[str, Learn], data: Data, job: Job) -> Fit:
    """Fit the `networks`, and then a scorecard and a larger network that they teach together.

    All validate on the same splits, and share the time. The fit's `state` is the `Choice`.
    """
    if "prototype" in networks and not job.splits and find_drift(data, job):
        with suppress(OverBudgetError):
            fit = within_budgets(networks["prototype"], data, job)
            return fit._replace(state=Choice("prototype", _DRIFTING))
    splits, name = validation_splits(data, job, min(FOLDS, FOLDS * _VALIDATION_ROWS // len(data)))
    job = replace(job, splits=splits, split_name=name)
    fits: dict[str, Fit] = {}
    refusals: list[OverBudgetError] = []

    def attempt(method: str, learn: Learn, turns: int, n_jobs: int | None) -> None:
        """Take one of the `turns` into which the remaining time is cut."""
        if fits and job.out_of_time:
            return
        deadline = monotonic() + (job.deadline - monotonic()) / turns
        report = job.report and partial(_say, job.report, method)
        try:
            own = replace(job, deadline=deadline, report=report, n_jobs=n_jobs)
            fits[method] = within_budgets(learn, data, own)
        except OverBudgetError as error:
            refusals.append(error)

    for turn, (method, learn) in enumerate(networks.items()):
        attempt(method, learn, len(networks) + 1 - turn, job.n_jobs)
    # Side by side, since a scorecard's search holds the GIL and a network's training does not.
    students, threads = list(_students(fits, data, job).items()), thread_count(job.n_jobs)

    def teach(turn: int) -> None:
        turns = len(students) - turn if threads == 1 else 1
        attempt(*students[turn], turns, max(1, threads // len(students)))

    in_threads(teach, range(len(students)), threads)
    if not fits:
        raise ValueError(*min(refusals, key=lambda error: network_bytes(error.network)).args)
    return _most_readable({name: fits[name] for name in _BY_READABILITY if name in fits}, data)


def _students(fits: Mapping[str, Fit], data: Data, job: Job) -> dict[str, Learn]:
    """Those that suit the table, of the learners that the `fits` may teach."""
    students: dict[str, Learn] = {}
    distils = "rbf" in fits and job.splits and len(data) <= _DISTILLED_ROWS
    taught = fits and (distils or wants_teacher(data))
    teachers = teachers_of(list(fits.values()), data, bagged=True) if taught else []
    if data.head.width <= _LINES:
        own = teachers if wants_teacher(data) else []
        students["scorecard"] = partial(
            fit_scorecard, max_lines=_LINES, directions={}, teachers=own, fewest=True
        )
    if distils:
        students[_DISTILLED] = partial(fit_student, fits["rbf"], teachers)
    return students


def _say(report: Callable[[str], None], method: str, line: str) -> None:
    report(f"{method}: {line}")


def _most_readable(fits: dict[str, Fit], data: Data) -> Fit:
    methods, first = list(fits), next(iter(fits.values()))
    validation = data.take(first.rows)
    scores = [fit.sharpness * fit.scores for fit in fits.values()]
    credits = [_DISTILLED_CREDIT * (data.classifies and method == _DISTILLED) for method in methods]
    chosen = as_good_as_best(scores, validation, _STANDARD_ERRORS, _MARGIN, credits)[0]
    trials = []
    for k, (fit, own) in enumerate(zip(fits.values(), scores, strict=True)):
        sharpness = best_sharpness(own, validation) if data.classifies else 1.0
        loss = float(row_losses(own, validation, sharpness).mean())
        units = sum(trial.units for trial in fit.trials if trial.chosen)
        size, score = network_bytes(fit.network), plain_score(own, validation)
        trials.append(Trial(methods[k], units, size, score, loss, k == chosen))
    method, note = methods[chosen], _note(trials, chosen, data.classifies, bool(first.split))
    choice = Choice("rbf" if method == _DISTILLED else method, note)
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
        reason = (
            f"it learnt from the other networks, and its error was about as low as {best.family}'s"
        )
    rows = "validation" if held_out else "the training"
    return (
        f"Chose {trials[chosen].family}: {reason}. "
        f"On {rows} rows: {'; '.join(map(worded, trials))}."
    )
