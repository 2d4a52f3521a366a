"""The sizing routine: grow, validate, and keep the smallest that is as good, within the budgets."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pellucid.kernels.threads import in_threads
from pellucid.learn.data import Data, Job, Split, Stream
from pellucid.learn.engine.losses import best_sharpness, guessing_loss, plain_score, row_losses
from pellucid.learn.finish.compact import coarsened, compact
from pellucid.learn.search.splits import validation_splits
from pellucid.network.graph import Network
from pellucid.network.importance import permutation_importance
from pellucid.network.layers import Array
from pellucid.network.packed import network_bytes
from pellucid.network.record import Trial

_PATIENCE = 2  # sizes in which a family must gain
_LEAST_GAIN = 0.015  # as a share of the loss,
_SLOW_UNITS = 200  # and as much again for each so many units, since they are slow to train
_SETBACK = 0.02  # a stage that is this share worse than its family's best ends the family
_OUTRUN = 0.03  # and so does being this far behind the lead, even after one more such stage,
_PREFERRED_STAGES = 2  # or this many for a family that has no handicap
_LOOKAHEAD, _HANDICAPPED_LOOKAHEAD = 4.0, 1.5
_BLIND = 0.9  # of a guess's loss
_BLIND_STAGES = 5
_MOST_STAGES = 16
_SEARCH_ROWS = 100_000
_LUCK = 0.22  # twice the units must buy this many standard errors off the loss
_PRICE = 0.015  # twice the bytes must buy this share off the loss
_CLASS_PRICE = 0.005  # the same for classes, which pay for luck too
_SLACK = 0.03  # the share by which a finished network may have more loss than was validated


class Stage(NamedTuple):
    """A network of one size, trained on one split."""

    network: Network
    units: int
    finish: Callable[[Data], Network]  # trains this size on all rows
    on_validated: Callable[[Trial], None] | None = None  # called before the next stage grows


# Yields ever larger stages, trained on the rows that it is given.
Family = Callable[[Data, Job, np.random.Generator], Iterator[Stage]]


class Fit(NamedTuple):
    """A learner's result: the network, and outputs on rows fit to calibrate it."""

    network: Network
    rows: Array  # of the data
    scores: Array  # the outputs on `rows`, from networks that did not train on them if `split`
    split: str = ""  # in words; empty if nothing was held out
    trials: tuple[Trial, ...] = ()
    state: Any = None  # the learner's own, for training on later
    refitted: bool = True  # or else the network is the chosen stage's, from the first split
    fold_networks: tuple[Network, ...] = ()  # the chosen stage's, from each split
    sharpness: float = 1.0  # the logits in a unit of score, as trained; calibration starts from it


class OverBudgetError(ValueError):
    def __init__(self, max_bytes: int, network: Network) -> None:
        self.network = network
        super().__init__(
            f"max_bytes={max_bytes} is too small for this model; "
            f"the least that would do is {network_bytes(network)} bytes."
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ValueError, self.args


def in_sample(network: Network, data: Data, job: Job) -> Fit:
    """The fit of a network whose size was given, so that nothing was held out."""
    if job.max_bytes is not None and network_bytes(network) > job.max_bytes:
        raise OverBudgetError(job.max_bytes, network)
    return Fit(network, np.arange(len(data)), network.outputs(data.values))


def within_budgets(learn: Callable[[Data, Job], Fit], data: Data, job: Job) -> Fit:
    """Run a learner, and again on the better half of the columns until every budget is met."""
    most = job.max_features or len(data.usable)
    smallest: OverBudgetError | None = None
    while True:
        try:
            fit = learn(data, job)
            network = fit.network
            if len(network.used_columns) <= most:
                return fit
            keep = max(most, len(network.used_columns) // 2)
        except OverBudgetError as error:
            network = error.network
            if smallest is None or network_bytes(network) < network_bytes(smallest.network):
                smallest = error
            if len(data.usable) == 1:
                raise smallest from None
            keep = max(1, len(network.used_columns) * 2 // 3)
        data = replace(data, usable=_best_columns(network, data, keep))


def _best_columns(network: Network, data: Data, count: int) -> tuple[int, ...]:
    sample = data.sample(
        max(200, min(2000, 200_000 // len(data.columns))), np.random.default_rng(0)
    )
    rises = permutation_importance(network, sample.values, lambda x: row_losses(x, sample).mean())
    return tuple(sorted(sorted(network.used_columns, key=lambda j: -rises[j])[:count]))


class _Candidate(NamedTuple):
    trial: Trial
    cost: float
    stage: Stage  # from the first split
    scores: Array
    fold_networks: tuple[Network, ...]


@dataclass
class _Runner:
    """One family, growing on every split in step."""

    name: str
    growths: list[Iterator[Stage]]
    tried: list[_Candidate] = field(default_factory=list)
    running: bool = True


def choose_size(
    data: Data,
    job: Job,
    families: Mapping[str, Family],
    handicaps: Mapping[str, float] | None = None,
    pick: Callable[[list[Trial], list[Array], Data], int] | None = None,
) -> Fit:
    """Grow each family until validation stops improving, then finish the best stage on all rows.

    A family with a handicap of 0.05 must have 5% less loss than the others to be chosen. `pick`
    may choose instead, given the trials, their outputs on the validation rows, and those rows.
    """
    splits, split_name = validation_splits(data, job)
    if not splits:  # too few rows to hold any out
        splits, split_name = [(np.arange(len(data)),) * 2], ""
    now = time.monotonic()
    search = replace(job, deadline=now + 0.75 * (job.deadline - now))
    tried = _search(data, splits, search, families, handicaps or {})
    rows = np.concatenate([held for _, held in splits])
    validation = data.take(rows)
    if pick:
        best = tried[pick([x.trial for x in tried], [x.scores for x in tried], validation)]
    else:
        best = _choose(tried, data.classifies and job.max_bytes is None)

    network, refitted = _finished(best, data, validation, job)
    trials = tuple(
        Trial(t.family, t.units, network_bytes(network), t.score, t.loss, True)
        if t is best.trial
        else t
        for t in (candidate.trial for candidate in tried)
    )
    fit = Fit(network, rows, best.scores, split_name, trials, refitted=refitted)
    return checked(fit._replace(fold_networks=best.fold_networks), data)


def _finished(best: _Candidate, data: Data, validation: Data, job: Job) -> tuple[Network, bool]:
    """The chosen size, trained on all rows; or the stage itself, if that fails or does worse."""
    stage = partial(compact, best.stage.network, data, job.max_bytes)
    if job.out_of_time:
        return stage(), False
    if job.report:
        job.report(f"Training {best.trial.units} units on all rows")
    network = compact(best.stage.finish(data), data, job.max_bytes)
    if job.out_of_time or network_bytes(network) > (job.max_bytes or math.inf):
        return stage(), False
    loss = _loss(network.outputs(validation.values), validation)
    if _is_worse(loss, best.trial.loss, validation):
        other = stage()
        if not loss <= _loss(other.outputs(validation.values), validation):
            return other, False
    return network, True


def checked(fit: Fit, data: Data) -> Fit:
    """The fit, with its network's own outputs if none were held out, or if they are worse.

    The network has trained on these rows, so it should beat the stand-ins that did not.
    """
    rows = data.take(fit.rows)
    own = fit.network.outputs(rows.values)
    if not fit.split or _is_worse(_loss(own, rows), _loss(fit.scores, rows), rows):
        return fit._replace(scores=own)
    return fit


def _loss(scores: Array, rows: Data) -> float:
    sharpness = best_sharpness(scores, rows) if rows.classifies else 1.0
    return float(row_losses(scores, rows, sharpness).mean())


def _is_worse(loss: float, validated: float, rows: Data) -> bool:
    return not loss <= (1 + _SLACK) * validated + _negligible(rows)


def _negligible(rows: Data) -> float:
    return 1 / len(rows) if rows.classifies else 1e-6


def _search(
    data: Data,
    splits: list[Split],
    job: Job,
    families: Mapping[str, Family],
    handicaps: Mapping[str, float],
) -> list[_Candidate]:
    parts = [data.sample(_SEARCH_ROWS, job.rng(Stream.SEARCH_ROWS), train) for train, _ in splits]
    held = [data.values[rows] for _, rows in splits]
    validation = data.take(np.concatenate([rows for _, rows in splits]))
    runners = [
        _Runner(
            name, [family(part, job, job.rng(Stream.GROWTH, f, s)) for s, part in enumerate(parts)]
        )
        for f, (name, family) in enumerate(families.items())
    ]
    guess = guessing_loss(validation)
    too_large: list[Network] = []

    def advance(task: tuple[_Runner, int]) -> tuple[Stage, Array] | None:
        stage = next(task[0].growths[task[1]], None)
        return stage and (stage, stage.network.outputs(held[task[1]]))

    for _ in range(_MOST_STAGES):
        running = [runner for runner in runners if runner.running]
        tasks = [(runner, s) for runner in running for s in range(len(splits))]
        results = in_threads(advance, tasks, job.n_jobs)
        for r, runner in enumerate(running):
            own = [x for x in results[r * len(splits) : (r + 1) * len(splits)] if x]
            if len(own) < len(splits):
                runner.running = False
                continue
            stage, scores = own[0][0], np.concatenate([outputs for _, outputs in own])
            size = network_bytes(small := coarsened(stage.network))
            if job.max_bytes is not None and size > job.max_bytes:
                too_large.append(small)
                runner.running = False
                continue
            loss = _loss(scores, validation)
            trial = Trial(runner.name, stage.units, size, plain_score(scores, validation), loss)
            for grown, _ in own:
                if grown.on_validated:
                    grown.on_validated(trial)
            cost, networks = _cost(trial, validation, handicaps), tuple(x.network for x, _ in own)
            runner.tried.append(_Candidate(trial, cost, stage, scores, networks))
            if job.report:
                job.report(
                    f"{trial.units} units, {size:,} bytes: validation score {trial.score:.4f}"
                )
        lead = min((candidate.cost for r in runners for candidate in r.tried), default=0.0)
        for runner in runners:
            handicapped = bool(handicaps.get(runner.name))
            runner.running = runner.running and _worth_growing(
                runner.tried, guess, lead, handicapped
            )
        if job.out_of_time or not any(runner.running for runner in runners):
            break
    tried = [candidate for runner in runners for candidate in runner.tried]
    if not tried:
        raise OverBudgetError(job.max_bytes or 0, min(too_large, key=network_bytes))
    return tried


def _choose(tried: list[_Candidate], frugal: bool) -> _Candidate:
    """The cheapest. If `frugal`, more units must also gain more than a few errors could by luck."""
    errors = min(candidate.trial.loss * len(candidate.scores) for candidate in tried)
    price = frugal * _LUCK / math.sqrt(errors + 1)
    return min(tried, key=lambda x: x.cost + price * math.log2(max(x.trial.units, 1)))


def _worth_growing(tried: list[_Candidate], guess: float, lead: float, handicapped: bool) -> bool:
    """Whether the last stages gained enough, and a few more such would take the lead."""
    # Some patterns, such as a chessboard, show a small network nothing that beats a guess.
    blind = all(candidate.trial.loss > _BLIND * guess for candidate in tried)
    if len(tried) < (_BLIND_STAGES if blind else 2):
        return True
    costs = [candidate.cost for candidate in tried]
    last_gain = min(costs[:-1]) - costs[-1]
    stages = 1 if handicapped else _PREFERRED_STAGES
    outrun = min(costs) - stages * max(last_gain, 0) > lead + _OUTRUN
    # A preferred family gets one more stage, since columns that it has revived pay only later.
    if last_gain < -_SETBACK or (outrun and (handicapped or len(tried) > _PATIENCE)):
        return False
    if len(tried) <= _PATIENCE:
        return True
    gain = min(costs[:-_PATIENCE]) - min(costs[-_PATIENCE:])
    enough = _LEAST_GAIN * (1 + tried[-1].trial.units / _SLOW_UNITS)
    lookahead = _HANDICAPPED_LOOKAHEAD if handicapped else _LOOKAHEAD
    return gain > enough and min(costs) - lookahead * gain < lead


def _cost(trial: Trial, validation: Data, handicaps: Mapping[str, float]) -> float:
    price = (_CLASS_PRICE if validation.classifies else _PRICE) * math.log2(trial.size_bytes + 100)
    return math.log(trial.loss + _negligible(validation)) + price + handicaps.get(trial.family, 0.0)
