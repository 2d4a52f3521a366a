"""The moves that improve a draft: add lines, add a card, move each line's limits, and prune."""

import math
from dataclasses import replace

import numpy as np

from pellucid.kernels.scorecard import SLOPE, STEP, WHOLE, Found, find_lines
from pellucid.learn.data import Job
from pellucid.learn.scorecard.draft import Draft, Problem
from pellucid.learn.scorecard.grid import Term
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.network.layers import Array

_LEAST_CURVATURE = 0.05  # of a row's weight, in seeding a card: sure mistakes have next to none


def resized(draft: Draft, n_lines: int, job: Job, cycles: int = 1) -> Draft:
    """The best draft found with at most `n_lines`: grow too far, then drop the weakest."""
    best = None
    for _ in range(cycles):
        draft = grown(draft, math.ceil(n_lines * (1 + TUNING.overgrowth)), job)
        draft = reshaped(draft) if TUNING.early else draft
        draft = pruned(reshaped(pruned(draft, n_lines)), n_lines)
        best = draft if best is None or draft.gain_over(best) > 0 else best
    assert best is not None
    return best


def grown(draft: Draft, n_lines: int, job: Job) -> Draft:
    """Add lines, or a card where that buys more for each of its lines."""
    wait = waited = 0
    while (room := n_lines - draft.n_lines) > 0 and not (job.out_of_time and draft.n_lines):
        draft = draft.with_noise_measured()
        best = _with_lines(draft, min(room, 1 + draft.n_lines // TUNING.batch))
        gain, least = _gain_a_line(draft, best, 1.0), 0
        waited += 1
        if waited > wait or gain <= least:
            waited, wait = 0, min(wait + 1, TUNING.longest_wait)
            for seeded in _with_cards(draft):
                if (promise := _gain_a_line(draft, seeded, TUNING.card_promise)) > gain:
                    best, gain, wait = seeded, promise, 0
        if gain <= least:
            break
        draft = best
    return draft


def _gain_a_line(before: Draft, after: Draft, promise: float) -> float:
    gain = after.gain_over(before) + (promise - 1) * (before.loss - after.loss)
    return gain / max(1, after.n_lines - before.n_lines)


def _search(
    draft: Draft, gradient: Array, curvature: Array, outputs: Array, feature: int | None = None
) -> Found:
    """For each row of `gradient`, search all features, or one of them finely."""
    problem, grid = draft.problem, draft.problem.grid
    features = np.arange(len(grid.features)) if feature is None else np.array([feature])
    pulls = np.empty((gradient.shape[1], 2 * len(gradient)), np.float32)
    pulls[:, 0::2], pulls[:, 1::2] = gradient.T, curvature.T
    signs = np.ascontiguousarray(problem.signs[features][:, outputs])
    settings = TUNING.damping, draft.price, TUNING.most_named, feature is not None
    return find_lines(grid.binned, grid.bins, features, pulls, signs, *settings)


def _term(problem: Problem, found: Found, at: tuple[int, ...], card: int, feature: int) -> Term:
    bins = problem.grid.bins
    if not bins.categorical[feature]:
        return problem.grid.line(card, feature, int(found.lows[at]), int(found.highs[at]), ())
    members = found.members[bins.starts[feature] : bins.starts[feature + 1], at[1]]
    return problem.grid.line(card, feature, 0, 0, tuple(np.flatnonzero(members).tolist()))


def _with_lines(draft: Draft, count: int) -> Draft:
    """Shortlist lines by their own gain, and take those that gain most with all else refitted."""
    problem, cards = draft.problem, np.arange(len(draft.owners))
    if problem.classifies and len(cards) == 2:  # one card says it all: that of the rarer class
        cards = (
            cards[-1:]
            if problem.targets[1] @ problem.weights <= 0.55 * problem.weights.sum()
            else cards[:1]
        )
    found = _search(draft, draft.pulls[0][cards], draft.pulls[1][cards], draft.owners[cards])
    ranked = np.argsort(-found.gains, None, "stable")
    whole = ranked % found.gains.shape[2] == WHOLE
    best = np.append(ranked[~whole][: TUNING.shortlist + 2 * count], ranked[whole][: TUNING.whole_slopes])
    places = np.transpose(np.unravel_index(best[found.gains.flat[best] > 0], found.gains.shape))
    lines = [
        _term(problem, found, (f, k, kind), int(cards[k]), f) for f, k, kind in places.tolist()
    ]
    if not (lines := [line for line in dict.fromkeys(lines) if line not in draft.terms]):
        return draft

    gradient, curvature = draft.derivatives(lines)
    old = len(draft.terms)
    explained = np.linalg.solve(curvature[:old, :old], curvature[:old, old:])
    pull = gradient[old:] - gradient[:old] @ explained
    left = curvature[old:, old:] - curvature[old:, :old] @ explained  # Schur's complement
    signs = np.array([problem.signs[line.feature, draft.owners[line.card]] for line in lines])
    prices = draft.price * np.array([line.cost for line in lines])
    chosen: list[int] = []
    for _ in range(count):
        gains = (
            0.5 * (pull * (pull * signs <= 0)) ** 2 / left.diagonal().clip(1e-9) - prices
        )
        gains[chosen] = 0
        if gains[new := int(gains.argmax())] <= 0:
            break
        chosen.append(new)
        along = left[new] / max(left[new, new], 1e-9)
        pull, left = pull - along * pull[new], left - np.outer(along, left[new])
    kept = np.append(np.arange(old), old + np.array(chosen, np.intp))
    richer = draft.plus([lines[i] for i in chosen], np.zeros(len(chosen)))
    return richer.stepped(gradient[kept], curvature[kept][:, kept]).refitted(1)


def _with_cards(draft: Draft) -> list[Draft]:
    """Drafts with one more card, seeded by a greedy rule for rows whose answer is too low."""
    problem, (gradient, curvature) = draft.problem, draft.output_pulls
    if not draft.n_lines and len(draft.owners) > 2:
        return []
    curvature = curvature + _LEAST_CURVATURE * problem.weights
    outputs = np.arange(len(gradient))
    inside = np.ones_like(gradient)
    rules: list[list[tuple[Term, bool]]] = [[] for _ in outputs]
    seeds = {}
    for depth in range(1, TUNING.rule_depth + 1):
        found = _search(draft, gradient * inside, curvature * inside, outputs)
        for c, feature in enumerate(found.gains[:, :, STEP].argmax(0).tolist()):
            if found.gains[feature, c, STEP] <= 0:
                continue
            term = _term(problem, found, (feature, c, STEP), len(draft.owners), feature)
            holds = problem.grid.share(term) * inside[c]
            sides = np.array([inside[c] - holds, holds])
            need, weight = -sides @ gradient[c], sides @ curvature[c] + TUNING.damping
            side = int((need / weight).argmax())
            inside[c] = sides[side]
            if any(term == other for other, _ in rules[c]):
                continue
            rules[c].append((term, bool(side)))
            merit = max(need[side], 0) ** 2 / weight[side] / (depth + 1)
            if merit > seeds.get(c, (0,))[0]:
                seeds[c] = merit, c, rules[c].copy(), sides[side]
    best = sorted(seeds.values(), key=lambda seed: -seed[0])[: TUNING.rules_tried]
    return [_with_rule(draft, *seed[1:]) for seed in best]


def _with_rule(draft: Draft, output: int, rule: list[tuple[Term, bool]], inside: Array) -> Draft:
    """Add a card that just competes where its rule holds, and falls far behind elsewhere."""
    problem = draft.problem
    needy = inside * np.maximum(-draft.output_pulls[0][output], 0)
    aim = draft.totals.max(0) if problem.classifies else problem.targets[output]
    rows = needy if problem.classifies else inside * problem.weights
    penalty = TUNING.class_penalty if problem.classifies else TUNING.quantity_penalty
    points = np.array([penalty if holds else -penalty for _, holds in rule])
    start = aim @ rows / rows.sum() - points.clip(0).sum()
    seeded = replace(draft, owners=np.append(draft.owners, output))
    seeded = seeded.plus([Term(len(draft.owners)), *(x for x, _ in rule)], [start, *points])
    return seeded.at(seeded.points).refitted(3)


def reshaped(draft: Draft) -> Draft:
    """Give each line in turn the best limits or categories on its column."""
    for t in np.flatnonzero(draft.is_line).tolist():
        draft = _with_line_moved(draft, t)
    return draft.refitted(2)


def _with_line_moved(draft: Draft, t: int) -> Draft:
    problem, term, points, share = draft.problem, draft.terms[t], draft.points[t], draft.shares[t]
    if not points or len(problem.grid.features[term.feature].limits) < 3:
        return draft
    gradient, curvature = (pull[term.card] for pull in draft.pulls)
    if term.low == term.high:
        # A row that changes sides moves too far for Newton, so take the curvature of the chord.
        totals, change = draft.totals.copy(), np.float32(points) * (1 - 2 * share)
        totals[term.card] += change
        rise = (problem.compete(totals, draft.owners)[2] - draft.outcome[2]) * problem.weights
        curvature = np.maximum(
            2 * (rise - gradient * change) / np.float32(points**2 + 1e-4), curvature / 4
        )
    without = gradient - curvature * np.float32(points) * share
    found = _search(draft, without[None], curvature[None], draft.owners[[term.card]], term.feature)
    best, most = draft, 0.0
    for kind in (STEP, SLOPE, WHOLE):
        line = _term(problem, found, (0, 0, kind), term.card, term.feature)
        if found.gains[0, 0, kind] <= 0.8 * found.gains.max() or line in draft.terms:
            continue
        shares = draft.shares.copy()
        shares[t] = new = problem.grid.share(line)
        weight = curvature.sum() + 1e-9
        centred = new - new @ curvature / weight
        fitted = draft.points.copy()
        fitted[t] = -(centred @ without) / (centred**2 @ curvature + problem.ridge * line.narrowness)
        start = draft.terms.index(Term(term.card))
        fitted[start] -= (without.sum() + fitted[t] * (new @ curvature)) / (weight + problem.ridge)
        terms = (*draft.terms[:t], line, *draft.terms[t + 1 :])
        moved = replace(draft, terms=terms, shares=shares).at(fitted)
        if (gain := moved.gain_over(draft)) > most:
            best, most = moved, gain
    return best


def pruned(draft: Draft, n_lines: int) -> Draft:
    """Drop what costs least for each line, down to `n_lines` and then while it earns no keep."""
    while True:
        options = _lighter(draft)
        if not options:
            return draft
        cost, lighter = min(options, key=lambda option: option[0])
        if draft.n_lines <= n_lines and cost > 0:
            return draft
        draft = lighter.refitted(1)


def _lighter(draft: Draft) -> list[tuple[float, Draft]]:
    """Drafts with a line or a card less, each with the loss that it adds for each line saved.

    Lines are ranked, and made up for by the others, as in Hassibi and Stork's brain surgeon.
    """
    inverse = np.linalg.inv(draft.derivatives()[1])
    prices = draft.price * np.array([term.cost for term in draft.terms])
    saliences = np.where(draft.is_line, draft.points**2 / inverse.diagonal() / 2 - prices, np.inf)
    places = np.arange(len(draft.terms))
    options = []
    for t in np.argsort(saliences, kind="stable")[: min(TUNING.drops_tried, draft.n_lines)]:
        points = draft.points - inverse[t] * draft.points[t] / inverse[t, t]
        options.append((draft.at(points * (places != t)), places != t))
    costs = [(moved.loss - draft.loss - prices @ ~kept, moved, kept) for moved, kept in options]
    for card in np.flatnonzero(np.bincount(draft.owners)[draft.owners] > 1):
        others, kept = np.arange(len(draft.owners)) != card, draft.cards != card
        losses = draft.problem.compete(draft.totals[others], draft.owners[others])[2]
        rise = float((losses - draft.outcome[2]) @ draft.problem.weights) - prices @ ~kept
        if (saved := int((~kept).sum()) - 1) or rise < 0:
            costs.append((rise / max(saved, 1), draft, kept))
    if not costs:
        return []
    cost, moved, kept = min(costs, key=lambda option: option[0])
    return [(cost, moved.only(kept))]
