"""New cards: from a rule for rows whose answer is too low, or by splitting a card in two."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pellucid.kernels.scorecard import STEP
from pellucid.learn.scorecard.draft import Draft
from pellucid.learn.scorecard.grid import Term
from pellucid.learn.scorecard.lines import found_line, search
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.network.layers import Array

_LEAST_CURVATURE = 0.05  # of a row's weight: sure mistakes have next to none of their own
_SETTLING_STEPS = 3  # of Newton's method, before a new card is judged


class _Rule(NamedTuple):
    output: int
    conditions: tuple[tuple[Term, bool], ...]  # lines, and whether each must hold or fail
    inside: Array  # 1 for the rows that meet them all
    merit: float = 0.0


def with_rule_card(draft: Draft) -> Draft:
    """Narrow a rule for each output, a condition at a time, and make a card of the best."""
    gradient, curvature = draft.output_pulls
    curvature = curvature + _LEAST_CURVATURE * draft.problem.weights
    outputs = np.arange(len(gradient))
    rules = [_Rule(c, (), np.ones_like(curvature[0])) for c in outputs.tolist()]
    best = rules[0]
    for _ in range(TUNING.rule_depth):
        inside = np.array([rule.inside for rule in rules])
        found = search(draft, gradient * inside, curvature * inside, outputs)
        for c, f in enumerate(found.gains[:, :, STEP].argmax(0).tolist()):
            if found.gains[f, c, STEP] > 0:
                line = found_line(draft.problem, found, (f, c, STEP), len(draft.owners), f)
                rules[c] = _narrowed(rules[c], line, draft, curvature[c])
        best = max(best, *rules, key=lambda rule: rule.merit)
    return _with_rule(draft, best)


def with_pair_card(draft: Draft) -> Draft:
    """A card for two columns that tell nothing apart and something together, as on a chessboard."""
    gradient, weights = draft.output_pulls[0], draft.problem.weights
    lines, halves = draft.problem.grid.halves
    output = int((gradient**2).sum(1).argmax())
    centred = halves - (halves @ weights / weights.sum())[:, None]
    joint = np.triu(abs((centred * gradient[output]) @ centred.T), 1)
    if not joint.any():
        return draft
    first, second = (lines[i] for i in np.unravel_index(joint.argmax(), joint.shape))
    first, second = (line._replace(card=len(draft.owners)) for line in (first, second))
    holds = draft.problem.grid.share(first)
    sides = _Rule(output, ((first, True),), holds), _Rule(output, ((first, False),), 1 - holds)
    curvature = draft.output_pulls[1][output] + _LEAST_CURVATURE * weights
    rules = (_narrowed(side, second, draft, curvature) for side in sides)
    return _with_rule(draft, max(rules, key=lambda rule: rule.merit))


def with_split_card(draft: Draft, room: int) -> Draft:
    """Copy a card, so that each copy serves one half of a column: where they disagree the most."""
    lines, halves = draft.problem.grid.halves
    (gradient, spread), curvature = draft.pulls, draft.derivatives()[1]
    best = 0.0, 0, 0
    for card in range(len(draft.owners)):
        own = np.flatnonzero(draft.cards == card)
        if 2 < len(own) <= room:
            pulls = (draft.shares[own] * gradient[card]) @ halves.T
            share = halves @ spread[card] / (spread[card].sum() + 1e-9)
            gains = (pulls * np.linalg.solve(curvature[own][:, own], pulls)).sum(0)
            gains /= share * (1 - share) + _LEAST_CURVATURE
            best = max(best, (gains.max() / (len(own) + 1), card, int(gains.argmax())))
    merit, card, gate = best[0], best[1], lines[best[2]]
    if not merit or draft.problem.signs[gate.feature].any():
        return draft
    new, penalty = len(draft.owners), draft.problem.tuning.penalty
    points = dict(zip(draft.terms, draft.points.tolist(), strict=True))
    points |= {term._replace(card=new): x for term, x in points.items() if term.card == card}
    for term, more in ((gate._replace(card=card), -penalty), (gate._replace(card=new), penalty)):
        points[term] = points.get(term, 0.0) + more
    points[Term(new)] -= penalty
    owners = np.append(draft.owners, draft.owners[card])
    split = draft.problem.draft(owners, list(points), np.array(list(points.values())))
    return split.refitted(_SETTLING_STEPS)


def _narrowed(rule: _Rule, line: Term, draft: Draft, curvature: Array) -> _Rule:
    """The rule, kept to the side of `line` whose answers most need to rise."""
    if any(line == other for other, _ in rule.conditions):
        return rule
    holds = draft.problem.grid.share(line) * rule.inside
    sides = np.array([rule.inside - holds, holds])
    need, weight = -sides @ draft.output_pulls[0][rule.output], sides @ curvature + TUNING.damping
    side = int((need / weight).argmax())
    conditions = (*rule.conditions, (line, bool(side)))
    merit = max(need[side], 0) ** 2 / weight[side] / (len(conditions) + 1)
    return _Rule(rule.output, conditions, sides[side], merit)


def _with_rule(draft: Draft, rule: _Rule) -> Draft:
    """Add a card that just competes where its rule holds, and falls far behind elsewhere."""
    problem = draft.problem
    if not rule.merit:
        return draft
    if problem.classifies:
        aim, weights = draft.totals.max(0), np.maximum(-draft.output_pulls[0][rule.output], 0)
    else:
        aim, weights = problem.targets[rule.output], problem.weights
    lines, holds = zip(*rule.conditions, strict=True)
    points = np.where(holds, 1, -1) * draft.problem.tuning.penalty
    start = np.average(aim, weights=weights * rule.inside) - points.clip(0).sum()
    seeded = replace(draft, owners=np.append(draft.owners, rule.output))
    seeded = seeded.plus([Term(len(draft.owners)), *lines], [start, *points])
    return seeded.at(seeded.points).refitted(_SETTLING_STEPS)
