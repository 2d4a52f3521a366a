"""Comparing the numbers that an export gives with Python's."""

from typing import NamedTuple

import numpy as np

from pellucid.export.integer.agreement import Agreement
from pellucid.export.verify.rounding import ROUNDING, margins
from pellucid.network.guard import Guard
from pellucid.network.guard import margins as leads
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model

ROUNDED = "Numbers may differ from Python's by float32 rounding only."
EXACT = "Every bit must match Python's integer reference."


class Verdict(NamedTuple):
    """One export's result, from `verify`.

    Attributes
    ----------
    file : str
        The export's main file.
    rows : int
        How many were tried.
    problems, notes : list of str
        Sentences. It has `passed` if there is no problem.
    figures : dict of str to float
        What was measured: the agreement on a table, and the time, flash and stack on a chip.

    Examples
    --------
    >>> paths = pellucid.export.to_c(pellucid.load("pump.json"), "pump").write("firmware")
    >>> [(verdict.file, verdict.passed) for verdict in pellucid.export.verify("firmware")]
    [('pump.c', True)]
    """

    file: str
    rows: int
    problems: list[str]
    notes: list[str]
    figures: dict[str, float]

    @property
    def passed(self) -> bool:
        return not self.problems


def _compare(found: Verdict, what: str, given: Array, wanted: Array, fine: Array) -> None:
    """Note a problem unless `fine` holds throughout."""
    wrong = np.flatnonzero(~fine.reshape(found.rows, -1).all(1))
    if len(wrong):
        got, want = (np.array2string(np.squeeze(x[wrong[0]]), threshold=8) for x in (given, wanted))
        found.problems.append(
            f"The {what} differ on {len(wrong):,} of {found.rows:,} rows. Row {wrong[0] + 1} gives "
            f"{got}, and Python {want}."
        )


def same(found: Verdict, what: str, given: Array, wanted: Array) -> None:
    _compare(found, what, given, wanted, given == wanted)


def near(found: Verdict, what: str, given: Array, wanted: Array, margin: Array) -> None:
    _compare(found, what, given, wanted, np.abs(given - wanted) <= margin)


def add_agreement(found: Verdict, export: str, close: Agreement) -> None:
    """Note how close an integer export is to the float model: a problem, if that is poor."""
    found.figures.update(close.figures)
    said = f"{export} gives {close.words}"
    if close.poor:
        found.problems.append(f"{said}, which is too poor.")
    else:
        found.notes.append(f"{said}.")


class PythonScores(NamedTuple):
    """Python's scores, and how far rounding may move each."""

    scores: Array
    margins: Array

    @classmethod
    def of(cls, model: Model, values: Array) -> PythonScores:
        return cls(model.network.outputs(values), margins(model.network, values))

    def check_classes(
        self, found: Verdict, head: Classes, given: Array, shares: Array | None
    ) -> None:
        wanted = self.scores.argmax(1)
        possible = self.scores + self.margins >= (self.scores - self.margins).max(1)[:, None]
        chosen = given[:, None] == np.arange(head.width)
        _compare(found, "classes", given, wanted, (possible & chosen).any(1))
        if (ties := int((given != wanted).sum())) and found.passed:
            found.notes.append(f"Rounding settles a tie the other way on {ties:,} of the rows.")
        found.figures["other_classes"] = ties
        if shares is None:
            return
        logits = head.sharpness * self.scores + (head.correction or 0)
        weights = np.exp(logits - logits.max(1, keepdims=True))
        slack = head.sharpness * self.margins + ROUNDING * (10 + np.abs(logits))
        expected = weights / weights.sum(1, keepdims=True)
        near(found, "probabilities", shares, expected, slack.max(1, keepdims=True))

    def check_targets(
        self,
        found: Verdict,
        given: Array,
        offsets: Array,
        scales: Array,
        least: Array | float = -np.inf,
    ) -> None:
        wanted = np.maximum(offsets + scales * self.scores, least)
        slack = np.abs(scales) * (self.margins + ROUNDING * np.abs(self.scores))
        near(found, "predictions", given, wanted, slack + ROUNDING / 4 * np.abs(offsets))

    def familiarities(self, guard: Guard, values: Array) -> tuple[Array, Array]:
        """Python's, and how far rounding may move each."""
        wanted = guard.familiarities(values, self.scores)
        slack = margins(guard.familiarity, values)[:, 0] + ROUNDING * np.abs(wanted)
        lead_slack = 2 * self.margins.max(1) + ROUNDING * abs(guard.clear_margin)
        return wanted, slack + abs(guard.margin_price) * lead_slack

    def check_statuses(self, found: Verdict, guard: Guard, values: Array, given: Array) -> None:
        familiarities, slack = self.familiarities(guard, values)
        close = np.abs(familiarities - guard.least_familiarity) <= slack
        close |= np.abs(leads(self.scores) - guard.least_margin) <= 2 * self.margins.max(1)
        wanted = guard.statuses(values, self.scores)
        _compare(found, "statuses", given, wanted, close | (given == wanted))
