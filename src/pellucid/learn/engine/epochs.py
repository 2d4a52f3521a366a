"""The descent engine's epochs: their history, and the rules that stop them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from pellucid.kernels.optimiser import RATE, VALUE
from pellucid.learn.data import Job
from pellucid.learn.engine.checkpoint import Journal
from pellucid.learn.engine.descent import Parameters
from pellucid.network.layers import Array

LIMIT, PLATEAU, TIME = "the epoch limit", "a validation plateau", "the time budget"
TARGET, CALLBACK = "the target", "the callback"

_ROUND_WORK = 2**28  # multiply-adds between looks at the clock
_REPORT_SECONDS = 0.1


class Epoch(NamedTuple):
    """One epoch's figures. A row's error is the sum of its outputs' squared errors."""

    epoch: int  # from 1
    mean_error: float
    max_error: float
    recognised: int
    validation_error: float  # NaN if no rows validate

    def __str__(self) -> str:
        held = "" if math.isnan(x := self.validation_error) else f", validation {x:.4g}"
        return (
            f"mean error {self.mean_error:.4g}, largest {self.max_error:.3g}, "
            f"{self.recognised:,} rows recognised{held}"
        )


def epochs_of(history: Array, before: int = 0) -> list[Epoch]:
    """Name the figures in a history (epochs, 4)."""
    rows = enumerate(history.tolist(), before + 1)
    return [Epoch(i, mean, worst, int(count), held) for i, (mean, worst, count, held) in rows]


@dataclass(frozen=True)
class Stopping:
    """What may end a run before its epoch limit."""

    mean_error: float | None = None
    max_error: float | None = None
    recognised: float | None = None  # a share of the rows
    patience: int | None = None  # epochs without a better validation error
    callback: Callable[[Epoch], object] | None = field(default=None, repr=False)

    @property
    def has_target(self) -> bool:
        return (self.mean_error, self.max_error, self.recognised) != (None, None, None)

    def reached(self, figures: Array, n_rows: int) -> bool:
        mean, worst, count, _ = figures.tolist()
        return bool(
            (self.mean_error is not None and mean <= self.mean_error)
            or (self.max_error is not None and worst <= self.max_error)
            or (self.recognised is not None and count / n_rows >= self.recognised)
        )


class Course(Protocol):
    """A network and its rows, ready to train. Equal `key`s must mean equal courses."""

    parameters: Parameters
    n_rows: int
    before: int  # epochs that the network has already had

    def key(self) -> str: ...

    def advance(self, first: int, count: int) -> Array:
        """Run these epochs, and return their history."""

    def measure(self) -> Array:
        """The figures of the network as it stands."""


def run_epochs(
    course: Course, limit: int, stopping: Stopping, job: Job, journal: Journal
) -> tuple[Array, str]:
    """Train, or go on from where the journal left off. Returns the history and why it ended.

    With a `patience`, the network ends as it was in its best epoch.
    """
    state = course.parameters.state[:RATE]
    history, best, reason = np.empty((0, 4)), state[VALUE].copy(), ""
    key = f"{journal.n_fits} {course.key()}" if journal.path else ""
    if key in journal.runs:
        state[:], best[:], history, reason = journal.runs[key]
    watched = stopping.has_target or stopping.patience or stopping.callback
    span = 1 if watched else max(1, _ROUND_WORK // (state.shape[1] * course.n_rows))
    done, said = len(history), -math.inf
    peak = int(history[:, 3].argmin()) if done and stopping.patience else 0

    while not reason:
        count = min(span, limit - done)
        if done + count > len(history):
            history = np.concatenate([history[:done], np.empty((done + count, 4))])
        history[done : done + count] = course.advance(done, count)
        done += count
        last = history[done - 1]
        if stopping.reached(last, course.n_rows):  # while the weights moved; so look again
            last[:] = course.measure()
            reason = TARGET if stopping.reached(last, course.n_rows) else ""
        if stopping.patience and (reason or done == 1 or last[3] < history[peak, 3]):
            peak, best = done - 1, state[VALUE].copy()
        if not reason and stopping.patience and done - 1 - peak >= stopping.patience:
            reason = PLATEAU
        reason = reason or (LIMIT if done == limit else "")
        if key:
            journal.note(key, (state.copy(), best, history[:done], reason))
        journal.heed_interrupt()

        (epoch,) = epochs_of(last[None], course.before + done - 1)
        if stopping.callback and stopping.callback(epoch) and reason != TARGET:
            reason = CALLBACK
        reason = reason or (TIME if job.out_of_time else "")
        if job.report and (reason or time.monotonic() > said + _REPORT_SECONDS):
            said = time.monotonic()
            job.report(f"epoch {epoch.epoch}/{course.before + limit}: {epoch}")
    if stopping.patience:
        state[VALUE] = best
    return history[:done], reason
