"""Growing a draft too far, and pruning it back."""

import math

import numpy as np

from pellucid.learn.data import Job
from pellucid.learn.scorecard.draft import Draft
from pellucid.learn.scorecard.lines import reshaped, with_lines
from pellucid.learn.scorecard.seeding import with_pair_card, with_rule_card, with_split_card
from pellucid.learn.scorecard.tuning import TUNING
from pellucid.network.layers import Array


def resized(draft: Draft, n_lines: int, job: Job, cycles: int = 1) -> Draft:
    """The best draft found with at most `n_lines`. Each cycle grows it and prunes it once more."""
    most, best = math.ceil(n_lines * (1 + TUNING.overgrowth)), None
    for _ in range(cycles):
        draft = pruned(reshaped(pruned(_grown(draft, most, job), n_lines)), n_lines)
        if best is None or draft.gain_over(best) > 0:
            best = draft
    return best or draft


def _grown(draft: Draft, n_lines: int, job: Job) -> Draft:
    """Add lines, or a card where that buys more for each of its lines, while either pays."""
    wait = waited = 0
    while (room := n_lines - draft.n_lines) > 0 and not (job.out_of_time and draft.n_lines):
        draft = draft.with_noise_measured()
        lined = with_lines(draft, min(room, 1 + draft.n_lines // TUNING.batch))
        options = [(_gain_a_line(draft, lined), lined)]
        stalled, waited = options[0][0] <= 0, waited + 1
        if stalled or waited > wait:
            seeded = [with_rule_card(draft)]
            seeded += [with_split_card(draft, n_lines)] if stalled else []
            seeded += [with_pair_card(draft)] if stalled or not draft.n_lines else []
            options += [(_gain_a_line(draft, x, TUNING.card_promise), x) for x in seeded]
            waited, wait = 0, min(wait + 1, TUNING.longest_wait)
        gain, best = max(options, key=lambda option: option[0])
        if gain <= 0:
            break
        draft, wait = best, wait if best is lined else 0
    return draft


def _gain_a_line(before: Draft, after: Draft, promise: float = 1.0) -> float:
    gain = after.gain_over(before) + (promise - 1) * (before.loss - after.loss)
    return gain / max(1, after.n_lines - before.n_lines)


def pruned(draft: Draft, n_lines: int) -> Draft:
    """Drop what costs least for each line: down to `n_lines`, and then whatever does not pay."""
    while options := _without_a_line(draft) + _without_a_card(draft):
        cost, moved, kept = min(options, key=lambda option: option[0])
        if draft.n_lines <= n_lines and cost > 0:
            break
        draft = moved.only(kept).refitted(1)
    return draft


_Drop = tuple[float, Draft, Array]  # the net cost for each line saved, the points, the terms kept


def _without_a_line(draft: Draft) -> list[_Drop]:
    """Lines are ranked, and made up for by the others, as by Hassibi and Stork's brain surgeon."""
    inverse = np.linalg.inv(draft.derivatives()[1])
    prices = draft.price * np.array([term.cost for term in draft.terms])
    saliences = np.where(draft.is_line, draft.points**2 / inverse.diagonal() / 2 - prices, np.inf)
    drops = []
    for t in np.argsort(saliences, kind="stable")[: min(TUNING.drops_tried, draft.n_lines)]:
        kept = np.arange(len(prices)) != t
        moved = draft.at((draft.points - inverse[t] * draft.points[t] / inverse[t, t]) * kept)
        drops.append((moved.loss - draft.loss - prices[t], moved, kept))
    return drops


def _without_a_card(draft: Draft) -> list[_Drop]:
    problem, costs = draft.problem, np.array([term.cost for term in draft.terms])
    spare = np.flatnonzero(np.bincount(draft.owners)[draft.owners] > 1)
    says = draft.outcome[0][spare] @ problem.weights
    drops = []
    for card in spare[np.argsort(says, kind="stable")[: TUNING.drops_tried]]:
        others, kept = np.arange(len(draft.owners)) != card, draft.cards != card
        losses = problem.compete(draft.totals[others], draft.owners[others])[2]
        rise = float((losses - draft.outcome[2]) @ problem.weights)
        rise -= draft.price * (costs @ ~kept + TUNING.card_cost)
        if (saved := int((~kept).sum()) - 1) or rise < 0:
            drops.append((rise / max(saved, 1), draft, kept))
    return drops
