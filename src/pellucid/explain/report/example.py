"""A made-up case, worked through a scorecard's cards."""

from typing import NamedTuple

import numpy as np

from pellucid.explain.report.evidence import Rows
from pellucid.explain.report.privacy import FEWEST_ROWS
from pellucid.explain.report.words import cell
from pellucid.explain.scorecard import CardList
from pellucid.network.cards import added_points
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import QUANTILES


class Example(NamedTuple):
    cells: dict[str, str]  # by column
    points: list[list[float]]  # by card and line
    totals: list[float]
    best: list[int]  # the answer's card and its rival's, or each target's card
    probability: float | None


def work_example(cards: CardList, rows: Rows) -> Example:
    """Its values are typical of the rows given the rarest answer, so that several lines apply."""
    model, sheet = cards.model, cards.sheet
    head = model.head
    groups = rows.answers if isinstance(head, Classes) else np.zeros(len(rows), np.intp)
    sizes = np.bincount(groups)
    values = rows.values[groups == np.where(sizes >= FEWEST_ROWS, sizes, np.inf).argmin()]
    row = np.full((1, len(model.columns)), np.nan, np.float32)
    for j in model.network.used_columns:
        row[0, j] = _typical(model, j, values[:, j])

    points = [x[0].tolist() for x in added_points(model, sheet, row)]
    totals = [card.points + sum(x) for card, x in zip(sheet.cards, points, strict=True)]
    cells = {x.name: cell(x, value) for x, value in zip(model.columns, row[0], strict=True)}

    def best(answer: object) -> int:
        own = [k for k, card in enumerate(sheet.cards) if card.answer == answer]
        return max(own, key=totals.__getitem__)

    if not isinstance(head, Classes):
        return Example(cells, points, totals, list(map(best, head.names)), None)
    scores = model.network.outputs(row)
    first, second = np.argsort(-scores[0], kind="stable")[:2]
    winners = [best(head.labels[first]), best(head.labels[second])]
    return Example(cells, points, totals, winners, float(head.probabilities(scores)[0, first]))


def _typical(model: Model, j: int, own: Array) -> float:
    """The commonest category, or the median as a round number. A gap if there are too few rows."""
    column, present = model.columns[j], np.sort(own[own == own])
    if len(present) < FEWEST_ROWS:
        return np.nan
    if column.kind != "number":
        found, times = np.unique(present, return_counts=True)
        return float(found[times.argmax()])
    median = float(present[len(present) // 2]) / column.scale + column.offset
    quantiles = model.summaries[j].quantiles if model.summaries else ()
    spread = quantiles[QUANTILES.index(0.95)] - quantiles[QUANTILES.index(0.05)] if quantiles else 0
    places = 1 - int(np.floor(np.log10(spread or abs(median) or 1)))
    return (round(median, places) - column.offset) * column.scale
