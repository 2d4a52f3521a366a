"""From a draft to the cards that are printed: whole points, and slopes of two or three digits."""

from collections.abc import Iterator

import numpy as np

from pellucid.learn.data import Data
from pellucid.learn.scorecard.draft import Draft
from pellucid.learn.scorecard.grid import Axis, Term
from pellucid.learn.scorecard.growth import pruned
from pellucid.learn.scorecard.lines import reshaped
from pellucid.learn.scorecard.tidying import tidied
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.network.cards import AnyLine, Card, Line, Scorecards, Slope
from pellucid.network.heads import Classes
from pellucid.network.layers import Array

_DECADES = 5  # of ever finer points that are tried for a quantity


def rounded_cards(draft: Draft, data: Data) -> tuple[Scorecards, float]:
    """The cards, on the first scale of points that loses next to nothing.

    With them come the logits that a point stands for, or 1 for a quantity.
    """
    draft = reshaped(draft.softened(TUNING.firm).refitted(2))
    draft = pruned(draft.softened(TUNING.hard).refitted(3), draft.n_lines)
    draft = tidied(pruned(tidied(draft), draft.n_lines))
    curvature = draft.derivatives()[1]
    allowed = draft.loss * (1 + TUNING.rounding_loss) + draft.price
    tried = []
    for worth, grain, zero in _scales(draft, data):
        counts = _rounded(draft, curvature, worth, zero)
        outputs = draft.owners[draft.cards]
        moved = draft.at(counts * worth[outputs] + zero[outputs] * ~draft.is_line)
        tried.append((moved.loss, moved, counts, grain, worth))
        if moved.loss <= allowed:
            break
    _, draft, counts, grain, worth = min(tried, key=lambda x: x[0])
    sheet = _written(draft, counts * grain[draft.owners[draft.cards]], data)
    return sheet, float(worth[0]) if data.classifies else 1.0


def _scales(draft: Draft, data: Data) -> Iterator[tuple[Array, Array, Array]]:
    """For each output: what one count adds to it, the points in a count, and it at no points.

    Classes start at a scale fine enough to place a cut-off, unless their points would grow long.
    """
    head = data.head
    if isinstance(head, Classes):
        leeway = [1 if term.low == term.high else TUNING.slope_leeway for term in draft.terms]
        largest = abs(draft.points / leeway)[draft.is_line].max(initial=0)
        short = [x for x in TUNING.points_per_logit[:-1] if x * largest <= TUNING.most_points]
        for points in TUNING.points_per_logit[max(len(short) - 1, 0) :]:
            yield np.full(head.width, 1 / points), np.ones(head.width), np.zeros(head.width)
        return
    scales = np.array([scale or 1.0 for scale in head.scales])
    for decade in range(1, _DECADES + 1):
        grain = 10.0 ** (np.floor(np.log10(scales)) - decade)
        yield grain / scales, grain, -np.array(head.offsets) / scales


def _rounded(draft: Draft, curvature: Array, worth: Array, zero: Array) -> Array:
    """Each term's points in counts. As each is rounded, those still free make up for it."""
    outputs, features = draft.owners[draft.cards], draft.problem.grid.features
    worth = worth[outputs]
    counts = (draft.points - zero[outputs] * ~draft.is_line) / worth
    if draft.problem.classifies:  # only leads matter, so the emptiest card may as well start at 0
        emptiest = draft.terms.index(Term(int(np.bincount(draft.cards).argmin())))
        counts -= counts[emptiest] * ~draft.is_line
    curvature = curvature * np.outer(worth, worth)
    inverse = np.linalg.inv(curvature)
    runs = np.array([_run(term, features) for term in draft.terms])
    order = np.lexsort((-curvature.diagonal(), draft.is_line * (runs > 0), counts != 0))
    for t in order:
        count = counts[t] if counts[t] * draft.signs[t] >= 0 else 0.0
        if runs[t]:
            short, long = (_digits(count / runs[t], digits) * runs[t] for digits in (2, 3))
            harm = 0.5 * (short - count) ** 2 / inverse[t, t]
            count = short if harm < draft.price / 4 else long
        else:
            count = round(count)
        along = inverse[t] / inverse[t, t]
        counts += along * (count - counts[t])
        counts[t] = count
        inverse -= np.outer(along, inverse[t])
        inverse[t] = inverse[:, t] = 0
    return np.asarray(counts)


def _run(term: Term, features: list[Axis]) -> float:
    """How far a slope runs, in the user's units; 0 for any other term."""
    if term.low == term.high:
        return 0.0
    return float(features[term.feature].raw[term.high] - features[term.feature].raw[term.low])


def _digits(x: float, count: int = 14) -> float:
    return float(f"{x:.{count}g}")


def _written(draft: Draft, points: Array, data: Data) -> Scorecards:
    """A step is turned to name its rarer side. A card that never leads its answer is left out."""
    features, head = draft.problem.grid.features, data.head
    answers = head.labels if isinstance(head, Classes) else head.names
    cards, fills = [], {}
    for output, answer in enumerate(answers):
        own = np.flatnonzero(draft.owners == output)
        wins = np.bincount(draft.totals[own].argmax(0), draft.problem.weights, len(own))
        for card in own[np.argsort(-wins, kind="stable")[: np.count_nonzero(wins)]]:
            start, lines = points[draft.terms.index(Term(card))], []
            for t in np.flatnonzero((draft.cards == card) & draft.is_line & (points != 0)):
                term, feature = draft.terms[t], features[draft.terms[t].feature]
                line = _line(term, feature, points[t], data)
                if isinstance(line, Line) and line.when == "above" and term.low < feature.usual:
                    line = Line(line.column, "at_most", line.value, -line.points)
                    start += points[t]
                if feature.kind == "number":
                    fills[line.column] = _digits(feature.raw[feature.usual])
                lines.append(line)
            cards.append(Card(answer, _digits(start), tuple(lines)))
    return Scorecards(tuple(cards), dict(fills))


def _line(term: Term, feature: Axis, points: float, data: Data) -> AnyLine:
    column = data.columns[feature.column]
    if feature.kind == "gap":
        return Line(column.name, "missing", None, _digits(points))
    if term.named:
        named = tuple(column.categories[b - 1] for b in term.named)
        return Line(column.name, "in", named, _digits(points))
    low, high = _digits(feature.raw[term.low]), _digits(feature.raw[term.high])
    if low == high:
        return Line(column.name, "above", low, _digits(points))
    return Slope(column.name, low, high, _digits(points / (high - low), 3))
