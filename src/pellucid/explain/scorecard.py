"""A scorecard as it is printed, with each card's rows. Nothing here is an approximation."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pellucid.explain.card_wording import (
    ReadableLine,
    as_rule,
    best_range,
    exact_number,
    readable_line,
)
from pellucid.explain.chances import Chances, chance_rows, lead_chances
from pellucid.explain.wording import (
    class_text,
    either,
    number,
    rows_text,
    tally_text,
)
from pellucid.network.cards import (
    Scorecards,
    Slope,
    added_points,
    read_cards,
)
from pellucid.network.clusters import winning_cards
from pellucid.network.heads import UNLABELLED, Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.text import aligned, escape_markdown, percent, plain


@dataclass(frozen=True)
class ReadableCard:
    """One card in words.

    Attributes
    ----------
    answer
        A class's label, or a target's name.
    title, start : str
        The answer, and the points that the card starts at.
    lines : tuple of (text, points)
    rule : str
        The IF-THEN rule that the card amounts to; empty if there is none.
    covered, right : int or None
        The rows that it wins, and how many of them it answers rightly, where that is known.
    error : float or None
        For a quantity, its mean absolute error on those rows.

    Examples
    --------
    >>> from pellucid import ScorecardClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = ScorecardClassifier().fit(X, y)
    >>> explain.rules(model).cards[0].title
    'hot'
    """

    answer: Any
    title: str
    start: str
    lines: tuple[ReadableLine, ...]
    rule: str
    covered: int | None
    right: int | None
    error: float | None

    @property
    def tally(self) -> str:
        """Its rows and how it fared on them; empty if none were counted."""
        if self.covered is None:
            return ""
        tally = tally_text(self.covered, self.right)
        return (
            tally if self.error is None else f"{tally}, off by {number(self.error, 3)} on average"
        )


@dataclass(frozen=True)
class CardList:
    """A scorecard as it is printed. The cards are the model itself.

    Attributes
    ----------
    cards : tuple of ReadableCard
    rows : int
        On which they were counted; 0 if on none.
    accuracy : float or None
    in_sample : bool
        Whether those are the training rows.

    Examples
    --------
    >>> from pellucid import ScorecardClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = ScorecardClassifier().fit(X, y)
    >>> list(explain.rules(model).to_dict()["fills"])
    ['x0']
    """

    cards: tuple[ReadableCard, ...]
    rows: int
    accuracy: float | None
    in_sample: bool
    model: Model = field(repr=False)
    sheet: Scorecards = field(repr=False)

    def __str__(self) -> str:
        return self.to_text()

    def predict(self, X: Any) -> Array:
        """Each row's answer by the cards, which is the model's."""
        return np.asarray(self.model.predict(X))

    @property
    def instructions(self) -> str:
        """How the cards give the answer."""
        if isinstance(self.model.head, Classes):
            return "Add up each card. The highest total gives the answer, and the first wins a tie."
        if len(self.cards) > self.model.head.width:
            return "Add up each card. A target's highest total is its answer, in its own units."
        return "Add up the card. Its total is the answer, in the target's own units."

    @property
    def notes(self) -> list[str]:
        """How to read slopes and gaps, and the directions that the cards keep to."""
        notes, fills = [], self.sheet.fills
        if any(isinstance(line, Slope) for card in self.sheet.cards for line in card.lines):
            notes.append(
                '"For each" counts from the first limit up to the value, fractions too, and stops '
                "at the second limit."
            )
        used = [column for column in self.model.columns if column.name in fills]
        filled = [
            f"{x.name} = {str(fill > 0).lower() if x.kind == 'boolean' else exact_number(fill)}"
            for x in used
            if (fill := fills[x.name]) is not None
        ]
        if filled:
            notes.append(f"A missing value counts as: {'; '.join(filled)}.")
        marked = [
            f"{either([*map(exact_number, x.markers)])} in {x.name}" for x in used if x.markers
        ]
        if marked:
            notes.append(f"These stand for a missing value: {'; '.join(marked)}.")
        if None in fills.values():
            notes.append("A missing or new category meets no line.")
        head = self.model.head
        subject = (
            f"The probability of {class_text(head.labels[1])}"
            if isinstance(head, Classes)
            else "The answer"
        )
        for name, sign in (self.model.record.settings.get("monotonic_cst") or {}).items():
            if sign:
                notes.append(f"{subject} never {'falls' if sign > 0 else 'rises'} as {name} rises.")
        return notes

    @property
    def chances(self) -> Chances | None:
        """None for a quantity, and where no one table serves every pair of classes."""
        head = self.model.head
        if not isinstance(head, Classes) or (head.width > 2 and head.correction):
            return None
        if head.width > 2:
            caption = "The answer's lead over the next class, and its probability at most"
            return lead_chances(head, 0, caption, 0, math.inf)
        ranges = [best_range(self.sheet.cards, label) for label in head.labels]
        rarer = int(np.argmin(self.model.record.class_rows or (1, 0)))
        k = 1 - rarer if ranges[rarer] == (0, 0) else rarer  # a blank card needs no adding up
        own, other = ranges[k], ranges[1 - k]
        name, rival = class_text(head.labels[k]), class_text(head.labels[1 - k])
        lead = f"The total for {name}" if other == (0, 0) else f"The lead of {name} over {rival}"
        caption = f"{lead}, and the probability of {name}"
        return lead_chances(head, k, caption, own[0] - other[1], own[1] - other[0])

    @property
    def verdict(self) -> str:
        """What the cards are, and how they fared."""
        exact = f"These cards are model {self.model.hash} itself, not a summary."
        if self.accuracy is None:
            return exact
        rows = rows_text(self.rows, self.in_sample, self.model.record.rows)
        return f"{exact} On {rows} they are right on {percent(self.accuracy)}."

    def to_text(self) -> str:
        """For a terminal."""
        parts = [self.instructions]
        for position, card in enumerate(self.cards, 1):
            lines = [plain(card.rule)] if card.rule else []
            lines += _points_table([("start at", card.start), *card.lines])
            if card.tally:
                lines.append(f"wins {card.tally}")
            parts.append("\n  ".join([f"Card {position}: {plain(card.title)}", *lines]))
        if chances := self.chances:
            parts.append(
                "\n  ".join([f"{plain(chances.caption)}:", *aligned(chance_rows(chances))])
            )
        parts.append("\n".join(map(plain, [*self.notes, self.verdict])))
        return "\n\n".join(parts)

    def to_markdown(self) -> str:
        """A table for each card."""
        parts = [self.instructions]
        for position, card in enumerate(self.cards, 1):
            parts.append(f"### Card {position}: {escape_markdown(card.title)}")
            if card.rule:
                parts.append(escape_markdown(card.rule))
            rows = [(escape_markdown(text), points) for text, points in card.lines]
            parts.append(_markdown_table([("Line", "Points"), ("*start at*", card.start), *rows]))
            if card.tally:
                parts.append(f"Wins {card.tally}.")
        if chances := self.chances:
            parts += [f"{escape_markdown(chances.caption)}:", _markdown_table(chance_rows(chances))]
        return "\n\n".join([*parts, *map(escape_markdown, [*self.notes, self.verdict])])

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON. `cards`, `fills` and `markers` are all that an answer takes."""
        data, chances = self.sheet.plain(), self.chances
        for stored, card in zip(data["cards"], self.cards, strict=True):
            stored |= {"rule": card.rule or None, "rows": card.covered, "right": card.right}
            stored["error"] = card.error
        pairs = zip(chances.leads, chances.probabilities, strict=True) if chances else ()
        return {
            "model": self.model.hash,
            **data,
            "markers": {x.name: x.markers for x in self.model.columns if x.markers},
            "probabilities": [{"lead": lead, "probability": chance} for lead, chance in pairs],
            "rows": self.rows,
            "in_sample": self.in_sample,
            "accuracy": self.accuracy,
        }


def recorded_cards(model: Model) -> CardList:
    """With the counts on the training rows, if the fit kept any."""
    stored = model.record.rules
    return _listed(model, [x.covered for x in stored], [x.right for x in stored], True)


def count_cards(model: Model, batches: Iterable[tuple[Array, Array | None]]) -> CardList:
    """Count over batches of `Model.values`, each with its class indices or quantities, if any.

    If some rows have a class, the others are left out.
    """
    if not isinstance(model.head, Classes):
        return _count_quantities(model, batches)
    answers = np.array([model.head.labels.index(card.answer) for card in read_cards(model).cards])
    won, labelled, right = np.zeros((3, len(answers)), np.int64)
    for values, truth in batches:
        cards = winning_cards(model.network, values)
        won += np.bincount(cards, minlength=len(answers))
        if truth is not None:
            labelled += np.bincount(cards[truth != UNLABELLED], minlength=len(answers))
            right += np.bincount(cards[truth == answers[cards]], minlength=len(answers))
    if labelled.any():
        return _listed(model, labelled.tolist(), right.tolist(), False)
    return _listed(model, won.tolist(), [], False)


def best_cards(model: Model, sheet: Scorecards, values: Array) -> tuple[Array, Array]:
    """For rows of `Model.values`, each target's card and its total: both (n, targets)."""
    sums = [points.sum(1) for points in added_points(model, sheet, values)]
    totals = np.column_stack(sums) + [card.points for card in sheet.cards]
    owned = np.array([[card.answer == name for card in sheet.cards] for name in model.head.names])
    best = np.where(owned, totals[:, None], -np.inf).argmax(2)
    return best, np.take_along_axis(totals, best, 1)


def _count_quantities(model: Model, batches: Iterable[tuple[Array, Array | None]]) -> CardList:
    sheet = read_cards(model)
    won, labelled, missed = np.zeros((3, len(sheet.cards)))
    for values, truth in batches:
        cards, totals = best_cards(model, sheet, values)
        won += np.bincount(cards.ravel(), minlength=len(won))
        if truth is not None:
            known = ~np.isnan(truth)
            labelled += np.bincount(cards[known], minlength=len(won))
            missed += np.bincount(cards[known], abs(totals - truth)[known], len(won))
    errors = [float(total / n) if n else None for total, n in zip(missed, labelled, strict=True)]
    return _listed(model, won.astype(int).tolist(), [], False, errors)


def _listed(
    model: Model,
    covered: list[int],
    right: list[int],
    in_sample: bool,
    errors: Sequence[float | None] = (),
) -> CardList:
    sheet, classifies = read_cards(model), isinstance(model.head, Classes)
    cards = tuple(
        ReadableCard(
            card.answer,
            class_text(card.answer) if classifies else card.answer,
            exact_number(card.points),
            tuple(readable_line(model, line) for line in card.lines),
            as_rule(model, sheet.cards, k) if classifies else "",
            covered[k] if covered else None,
            right[k] if right else None,
            errors[k] if errors else None,
        )
        for k, card in enumerate(sheet.cards)
    )
    accuracy = sum(right) / sum(covered) if right else None
    return CardList(cards, sum(covered) // len(model.head.names), accuracy, in_sample, model, sheet)


def _points_table(rows: Sequence[tuple[str, str]]) -> list[str]:
    """With the points lined up, ahead of any "for each"."""
    parts = [(text, *points.partition(" ")) for text, points in rows]
    lines = aligned(part[:2] for part in parts)
    return [line + "".join(part[2:]) for line, part in zip(lines, parts, strict=True)]


def _markdown_table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---|" + "--:|" * (len(rows[0]) - 1), *body])
