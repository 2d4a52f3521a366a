"""Plainer ways to write the same cards. No training row's answer changes, and no line is added."""

from itertools import permutations

import numpy as np

from pellucid.learn.scorecard.draft import Draft
from pellucid.learn.scorecard.grid import START, Grid, Term

_ALIKE = 0.25  # points that differ by less than this share


def tidied(draft: Draft) -> Draft:
    points = dict(zip(draft.terms, draft.points.tolist(), strict=True))
    if (card := draft.sole_card) is not None:
        points = _on_one_card(points, card)
    elif draft.problem.classifies:
        points = _without_shared_lines(points, draft)
    while _untangle_a_pair(points, draft.problem.grid):
        pass
    points = _without_full_sets(points, draft)
    if tuple(points) == draft.terms:
        return draft
    return draft.problem.draft(draft.owners, list(points), np.array(list(points.values())))


def _on_one_card(points: dict[Term, float], card: int) -> dict[Term, float]:
    """Of two cards, points for one are points against the other."""
    gathered = {Term(0): 0.0, Term(1): 0.0}
    for term, own in points.items():
        moved = term._replace(card=card)
        gathered[moved] = gathered.get(moved, 0.0) + (own if term.card == card else -own)
    return gathered


def _without_shared_lines(points: dict[Term, float], draft: Draft) -> dict[Term, float]:
    """A line with like points on all cards but one is, but for a little, a line on that one."""
    for line in dict.fromkeys(term._replace(card=0) for term in points if term.feature != START):
        copies = [line._replace(card=card) for card in range(len(draft.owners))]
        own = np.array([points[copy] for copy in copies if copy in points])
        alike = len(own) >= len(copies) - 1 and np.ptp(own) < _ALIKE * abs(own[0])
        if alike and not draft.problem.signs[line.feature].any():
            points |= {copy: points.get(copy, 0.0) - own[0] for copy in copies}
    return {term: x for term, x in points.items() if x or term.feature == START}


def _without_full_sets(points: dict[Term, float], draft: Draft) -> dict[Term, float]:
    """If every row meets one of a card's lines on a category, the commonest joins its start."""
    for card, feature in dict.fromkeys(term[:2] for term in points if term.named):
        lines = [term for term in points if term[:2] == (card, feature)]
        shares = np.array([draft.problem.grid.share(line) for line in lines])
        if (shares.sum(0) == 1).all():
            common = points.pop(lines.pop(shares.sum(1).argmax()))
            points[Term(card)] += common
            points |= {line: points[line] - common for line in lines}
    return points


def _untangle_a_pair(points: dict[Term, float], grid: Grid) -> bool:
    """Find a line inside another, and leave the outer one only what the inner does not cover."""
    for inner, outer in permutations(points, 2):
        if inner[:2] == outer[:2] and (found := _remainder(inner, outer, grid)):
            rest, inner_share, rest_share = found
            whole = points.pop(outer)
            points[inner] += inner_share * whole
            points[rest] = points.get(rest, 0.0) + rest_share * whole
            return True
    return False


def _remainder(inner: Term, outer: Term, grid: Grid) -> tuple[Term, float, float] | None:
    """The line that with `inner` makes up `outer`, and the share of its points that each takes."""
    if set(inner.named) < set(outer.named):
        named = tuple(b for b in outer.named if b not in inner.named)
        return grid.line(outer.card, outer.feature, 0, 0, named), 1.0, 1.0
    if not outer.low <= inner.low < inner.high <= outer.high:
        return None
    if inner.low == outer.low:
        low, high = inner.high, outer.high
    elif inner.high == outer.high:
        low, high = outer.low, inner.low
    else:
        return None
    limits = grid.features[outer.feature].limits.astype(float)
    share = (limits[high] - limits[low]) / (limits[outer.high] - limits[outer.low])
    return grid.line(outer.card, outer.feature, low, high, ()), 1 - share, share
