"""Finding lines: new ones, and better limits for those that stand."""

from dataclasses import replace

import numpy as np

from pellucid.kernels.scorecard import SLOPE, STEP, WHOLE, Found, find_lines
from pellucid.learn.scorecard.draft import Draft, Problem
from pellucid.learn.scorecard.grid import Term
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.network.layers import Array

_RIVAL = 0.8  # a kind of line is tried if it promises this share of the best kind's gain


def search(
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


def found_line(
    problem: Problem, found: Found, at: tuple[int, ...], card: int, feature: int
) -> Term:
    bins = problem.grid.bins
    if not bins.categorical[feature]:
        return problem.grid.line(card, feature, int(found.lows[at]), int(found.highs[at]), ())
    members = found.members[bins.starts[feature] : bins.starts[feature + 1], at[1]]
    return problem.grid.line(card, feature, 0, 0, tuple(np.flatnonzero(members).tolist()))


def with_lines(draft: Draft, count: int) -> Draft:
    """Add about `count` lines: of a shortlist, those that gain most with all points refitted."""
    if not (lines := _shortlist(draft, count)):
        return draft
    gradient, curvature = draft.derivatives(lines)
    old = len(draft.terms)
    explained = np.linalg.solve(curvature[:old, :old], curvature[:old, old:])
    pull = gradient[old:] - gradient[:old] @ explained
    left = curvature[old:, old:] - curvature[old:, :old] @ explained  # Schur's complement
    signs = np.array([draft.problem.signs[x.feature, draft.owners[x.card]] for x in lines])
    prices = draft.price * np.array([line.cost for line in lines])

    chosen, gains = _forward(pull, left, signs, prices, count)
    chosen = [i for i, gain in zip(chosen, gains, strict=True) if gain > 0]
    # Close columns may say nothing alone and much by their difference, so look further ahead.
    straight = np.where([line.narrowness <= TUNING.slope_ridge for line in lines], prices, np.inf)
    team, team_gains = _forward(pull, left, signs, straight, count + TUNING.lookahead)
    means = np.cumsum(team_gains) / np.arange(1, len(team) + 1)
    if team and means.max() > max(0, gains[0]):
        chosen = team[: means.argmax() + 1]
    if not chosen:
        return draft
    kept = np.append(np.arange(old), np.add(chosen, old))
    richer = draft.plus([lines[i] for i in chosen], np.zeros(len(chosen)))
    return richer.stepped(gradient[kept], curvature[kept][:, kept]).refitted(1)


def _shortlist(draft: Draft, count: int) -> list[Term]:
    """The new lines that gain most by themselves, and the best slopes over whole columns."""
    problem, sole = draft.problem, draft.sole_card
    cards = np.arange(len(draft.owners)) if sole is None else np.array([sole])
    found = search(draft, draft.pulls[0][cards], draft.pulls[1][cards], draft.owners[cards])
    ranked = np.argsort(-found.gains, None, "stable")
    ranked = ranked[found.gains.flat[ranked] > 0]
    whole = ranked % found.gains.shape[2] == WHOLE
    n_whole = max(TUNING.whole_slopes, TUNING.whole_cells // len(problem.weights))
    best = np.append(ranked[~whole][: TUNING.shortlist + 2 * count], ranked[whole][:n_whole])
    places = np.transpose(np.unravel_index(best, found.gains.shape)).tolist()
    lines = (found_line(problem, found, (f, k, kind), int(cards[k]), f) for f, k, kind in places)
    standing = set(draft.terms)
    return [line for line in dict.fromkeys(lines) if line not in standing]


def _forward(
    pull: Array, curvature: Array, signs: Array, prices: Array, count: int
) -> tuple[list[int], list[float]]:
    """Forward selection on a quadratic loss: the lines in turn, with their gains net of price."""
    chosen, gains, prices = [], [], prices.copy()
    for _ in range(min(count, np.isfinite(prices).sum())):
        own = curvature.diagonal().clip(1e-9)
        net = 0.5 * (pull * (pull * signs <= 0)) ** 2 / own - prices
        chosen.append(new := int(net.argmax()))
        gains.append(float(net[new]))
        prices[new], along = np.inf, curvature[new] / own[new]
        pull, curvature = pull - along * pull[new], curvature - np.outer(along, curvature[new])
    return chosen, gains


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
    found = search(draft, without[None], curvature[None], draft.owners[[term.card]], term.feature)
    best, most = draft, 0.0
    for kind in (STEP, SLOPE, WHOLE):
        line = found_line(problem, found, (0, 0, kind), term.card, term.feature)
        if found.gains[0, 0, kind] <= _RIVAL * found.gains.max() or line in draft.terms:
            continue
        shares = draft.shares.copy()
        shares[t] = new = problem.grid.share(line)
        weight = curvature.sum() + 1e-9
        centred = new - new @ curvature / weight
        fitted = draft.points.copy()
        fitted[t] = -(centred @ without) / (
            centred**2 @ curvature + problem.ridge * line.narrowness
        )
        start = draft.terms.index(Term(term.card))
        fitted[start] -= (without.sum() + fitted[t] * (new @ curvature)) / (weight + problem.ridge)
        terms = (*draft.terms[:t], line, *draft.terms[t + 1 :])
        moved = replace(draft, terms=terms, shares=shares).at(fitted)
        if (gain := moved.gain_over(draft)) > most:
            best, most = moved, gain
    return best
