"""Choosing the method: the most readable network that validation cannot tell from the best."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

from pellucid.learn.data import Data, Job
from pellucid.learn.engine.losses import best_sharpness, plain_score, row_losses
from pellucid.learn.scorecard.fit import fit_scorecard, wants_teacher
from pellucid.learn.search.parity import as_good_as_best
from pellucid.learn.search.sizing import Fit, OverBudgetError, within_budgets
from pellucid.learn.search.splits import FOLDS, validation_splits
from pellucid.learn.teaching import committees, teachers_of
from pellucid.network.packed import network_bytes
from pellucid.network.record import Trial

_LINES = 25  # a longer scorecard is no easier to read than a small network
_VALIDATION_ROWS = 2000  # methods differ less than sizes do, so it takes more rows to tell them
_STANDARD_ERRORS = 0.5
_MARGIN = 0.01  # of the loss

Learn = Callable[[Data, Job], Fit]


class Choice(NamedTuple):
    method: str
    note: str  # what was chosen and what that costs, in words


def fit_auto(networks: Mapping[str, Learn], data: Data, job: Job) -> Fit:
    """Fit the `networks`, most readable first, and a scorecard that they teach together.

    All validate on the same splits, and share the time. The fit's `state` is the `Choice`.
    """
    splits, name = validation_splits(data, job, min(FOLDS, FOLDS * _VALIDATION_ROWS // len(data)))
    job = replace(job, splits=splits, split_name=name)
    fits: dict[str, Fit] = {}

    def scorecard(rows: Data, job: Job) -> Fit:
        teachers = [teachers_of(fit, rows) for fit in fits.values() if wants_teacher(rows)]
        return fit_scorecard(rows, job, _LINES, {}, committees(teachers), fewest=True)

    learners = {**networks, "scorecard": scorecard} if data.head.width <= _LINES else networks
    refusals = []
    for turn, (method, learn) in enumerate(learners.items()):
        if fits and job.out_of_time:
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
    return _most_readable(dict(sorted(fits.items(), key=lambda x: x[0] != "scorecard")), data)


def _say(report: Callable[[str], None], method: str, line: str) -> None:
    report(f"{method}: {line}")


def _most_readable(fits: dict[str, Fit], data: Data) -> Fit:
    methods, first = list(fits), next(iter(fits.values()))
    validation = data.take(first.rows)
    scores = [fit.sharpness * fit.scores for fit in fits.values()]
    chosen = as_good_as_best(scores, validation, _STANDARD_ERRORS, _MARGIN)[0]
    trials = []
    for k, (fit, own) in enumerate(zip(fits.values(), scores, strict=True)):
        sharpness = best_sharpness(own, validation) if data.classifies else 1.0
        loss = float(row_losses(own, validation, sharpness).mean())
        units = sum(trial.units for trial in fit.trials if trial.chosen)
        size, score = network_bytes(fit.network), plain_score(own, validation)
        trials.append(Trial(methods[k], units, size, score, loss, k == chosen))
    choice = Choice(methods[chosen], _note(trials, chosen, data.classifies, bool(first.split)))
    return fits[choice.method]._replace(trials=tuple(trials), state=choice)


def _note(trials: list[Trial], chosen: int, classifies: bool, held_out: bool) -> str:
    def worded(trial: Trial) -> str:
        score = f"{100 * trial.score:.1f}%" if classifies else f"R² {trial.score:.3f}"
        return f"{trial.family} {score} in {trial.size_bytes:,} bytes"

    best = min(trials, key=lambda trial: trial.loss)
    reason = "it had the least error"
    if not trials[chosen].loss <= best.loss:
        reason = f"it is easier to read than {best.family}, and its error was about as low"
    rows = "validation" if held_out else "the training"
    return (
        f"Chose {trials[chosen].family}: {reason}. "
        f"On {rows} rows: {'; '.join(map(worded, trials))}."
    )
