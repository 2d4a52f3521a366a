"""An ordered list of short rules that follows a network, grown from its clusters.

Each rule starts as a box around the rows that one cluster wins and the list still misses. Then each
is refitted in turn to the rows whose answer it decides, given all the others. Where the list
still misses most of a rare outcome, a few last rules mark the rows that the network finds at risk.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pellucid.kernels.boxes import Binned, Box, fit_box
from pellucid.learn.data import Data
from pellucid.learn.finish.bins import Bins
from pellucid.network.cards import is_scorecard
from pellucid.network.clusters import nearest_clusters, winning_cards
from pellucid.network.graph import Network
from pellucid.network.layers import Array, GroupMinimum
from pellucid.network.record import Rule
from pellucid.network.rules import first_matches

_PRICE = 0.001  # the share of rows that a test must put right
_MOST_RULES = 100  # or one a class, if that is more
_PATIENCE = 3  # clusters whose rule does not pay, before a short list stops growing
_SAMPLE_ROWS = 2000, 12, 10_000  # to draft on: at least, more for each unit, and at most
_COUNTED_ROWS = 50_000
_RISK_TIERS = (0.4, 0.75)  # the share of the missed outcomes that each rule for a risk aims at
_RISK_PRICE = 0.05  # of a test in such a rule, as a share of the rows that it aims at
_RISK_ERRORS = 3.0  # standard errors by which its risk must exceed the ELSE's


@dataclass(eq=False)
class _Draft:
    answer: int
    box: Box


def learn_rules(network: Network, data: Data) -> tuple[tuple[Rule, ...], float]:
    """The rules, counted on training rows, and the share on which they match the network.

    A scorecard needs no summary, so it gets a rule with no conditions to hold each card's counts.
    """
    rng = np.random.default_rng(0)
    last = network.layers[-1]
    if is_scorecard(network) and isinstance(last, GroupMinimum):
        cards = [Rule((), answer, k, 0, 0) for k, answer in enumerate(last.groups.tolist())]
        return tuple(_counted(cards, winning_cards(network, data.values), data)), 1.0

    least, per_unit, most = _SAMPLE_ROWS
    rules = _draft(network, data.sample(min(least + per_unit * max(network.widths[1:]), most), rng))
    if len(data) > _COUNTED_ROWS:
        data = data.take(rng.choice(len(data), _COUNTED_ROWS, replace=False))
    while True:
        first = first_matches(rules, data.columns, data.values)
        rules = _counted(rules, first, data)
        if len(kept := _without_useless(rules)) == len(rules):
            break
        rules = kept
    said = np.array([rule.answer for rule in rules])[first]
    return tuple(rules), float((said == network.winners(data.values)).mean())


def _draft(network: Network, sample: Data) -> list[Rule]:
    bins = Bins(sample, network)
    clusters, scores = nearest_clusters(network, sample.values), network.outputs(sample.values)
    answers = scores.argmax(1)
    drafts = _List(bins.table, answers, clusters, sample.weights, sample.head.width)
    for covering in (True, False):
        if drafts.extend(covering):
            drafts.refit()
    drafts.mark_risks(scores, sample.target)

    rules, first = [], drafts.first()
    for r, draft in enumerate(drafts.rules):
        own = clusters[(first == r) & (answers == draft.answer)]
        if len(own):
            conditions = bins.conditions(draft.box)
            rules.append(Rule(conditions, draft.answer, int(np.bincount(own).argmax()), 0, 0))
    return [*rules, Rule((), drafts.otherwise, None, 0, 0)]


def _counted(rules: list[Rule], first: Array, data: Data) -> list[Rule]:
    """`first` is the rule that answers each row."""
    said = np.array([rule.answer for rule in rules])[first]
    covered = np.bincount(first, minlength=len(rules)).tolist()
    right = np.bincount(first[said == data.target], minlength=len(rules)).tolist()
    return [replace(x, covered=c, right=r) for x, c, r in zip(rules, covered, right, strict=True)]


def _without_useless(rules: list[Rule]) -> list[Rule]:
    """Drop the rules that are never right, or else one that marks a risk which is not there."""
    *listed, otherwise = rules
    if not listed or not all(rule.right for rule in listed):
        return [*(rule for rule in listed if rule.right), otherwise]
    if not otherwise.right:
        return [*listed[:-1], replace(otherwise, answer=listed[-1].answer)]
    for r in reversed(range(len(listed))):
        rule = listed[r]
        if rule.answer != otherwise.answer:
            break
        if not _riskier(rule, otherwise):
            return rules[:r] + rules[r + 1 :]
    return rules


def _riskier(rule: Rule, other: Rule) -> bool:
    """Whether it is clearly wrong more often, by the test of two proportions."""
    pooled = (rule.right + other.right) / (rule.covered + other.covered)
    error = math.sqrt(pooled * (1 - pooled) * (1 / rule.covered + 1 / other.covered))
    return other.right / other.covered - rule.right / rule.covered > _RISK_ERRORS * error


class _List:
    """A list in the making, on binned rows whose `answers` are the network's."""

    def __init__(
        self, table: Binned, answers: Array, clusters: Array, weights: Array, n_classes: int
    ) -> None:
        self.table, self.answers, self.weights = table, answers, weights
        # An RBF unit may serve several classes, so a seed is a cluster with one answer.
        pairs, self.seeds = np.unique(clusters * n_classes + answers, return_inverse=True)
        self.seed_answers = pairs % n_classes
        self.rules: list[_Draft] = []
        totals = np.bincount(answers, weights, n_classes)
        self.otherwise = int(totals.argmax())
        # A rare class pays less, or it would get no rule; but a test must gain more than one row.
        one_row = totals / np.bincount(answers, minlength=n_classes).clip(1)
        usual = np.maximum(_PRICE * totals.sum(), 2.001 * one_row)
        self.prices = np.maximum(np.minimum(usual, totals / 30), 1.001 * one_row)

    def first(self) -> Array:
        """The first rule that each row meets; one past the last for the ELSE."""
        met = [*(rule.box.inside for rule in self.rules), np.ones(len(self.answers), bool)]
        return np.asarray(np.argmax(met, 0), np.int16)

    def _open_box(self) -> Box:
        sizes = self.table.sizes
        allowed = np.ones((len(sizes), sizes.max() + 1), bool)
        return Box(allowed, np.zeros(len(sizes)), np.empty(len(self.answers), bool))

    def mark_risks(self, scores: Array, truth: Array) -> None:
        """If the ELSE takes most rows of the rarer classes, box those that the network doubts."""
        others, left = self.weights * (truth != self.otherwise), self.first() == len(self.rules)
        if 2 * others[left].sum() <= others.sum() or 2 * others.sum() > self.weights.sum():
            return
        risk = np.delete(scores, self.otherwise, 1).max(1) - scores[:, self.otherwise]
        order = np.flatnonzero(left)[np.argsort(-risk[left], kind="stable")]
        found = np.cumsum(others[order])
        for share in _RISK_TIERS:
            risky = risk >= risk[order[found.searchsorted(share * found[-1])]]
            gains = np.where(risky, self.weights, -self.weights) * left
            box, price = self._open_box(), _RISK_PRICE * float(gains.clip(0).sum())
            if fit_box(self.table, gains, price, box) > 0 and box.tests.any():
                self.rules.append(_Draft(self.otherwise, box))
                left &= ~box.inside

    def extend(self, covering: bool) -> bool:
        """Give a rule to the cluster with most wrong rows, ahead of the rule that takes them.

        While `covering`, rules go at the end and shun all other classes, so that each stands alone.
        Says whether the list grew.
        """
        first = self.first()
        said = np.array([*(rule.answer for rule in self.rules), self.otherwise])[first]
        spent = np.zeros(len(self.seed_answers), bool)
        failures, before = 0, len(self.rules)
        most = max(_MOST_RULES, len(self.prices))
        while len(self.rules) < most and failures < _PATIENCE + len(self.rules) // 8:
            wrong = said != self.answers
            if covering:
                wrong &= first == len(self.rules)
            missed = np.bincount(self.seeds, self.weights * wrong) * ~spent
            seed = missed.argmax()
            answer = int(self.seed_answers[seed])
            if missed[seed] <= self.prices[answer]:
                break
            own = wrong & (self.seeds == seed)
            place = int(np.bincount(first[own]).argmax())
            weights = self.weights * (first >= place)
            same = self.answers == answer
            losses = weights * (~same if covering else ~same & ~wrong)
            box = self._open_box()
            net = fit_box(self.table, weights * own - losses, self.prices[answer], box)
            if box.tests.any() and (same & wrong & ~own).any():  # it may serve other clusters too
                net = fit_box(
                    self.table, weights * (same & wrong) - losses, self.prices[answer], box
                )
            if net <= 0 or not box.tests.any():
                spent[seed] = True
                failures += 1
                continue
            self.rules.insert(place, _Draft(answer, box))
            taken = box.inside & (first >= place)
            first += (first >= place) & ~taken
            first[taken], said[taken] = place, answer
        return len(self.rules) > before

    def refit(self) -> None:
        """From the last rule up, fit each to the rows that reach it. Drop those that do not pay."""
        first = self.first()
        left = first == len(self.rules)
        if left.any():
            self.otherwise = int(np.bincount(self.answers[left], self.weights[left]).argmax())
        right_below = self.answers == self.otherwise
        for r in reversed(range(len(self.rules))):
            rule, weights = self.rules[r], self.weights * (first >= r)
            same = self.answers == rule.answer
            gains = weights * same - weights * right_below
            if fit_box(self.table, gains, self.prices[rule.answer], rule.box) <= 0:
                del self.rules[r]
                continue
            right_below = (same & rule.box.inside) | (right_below & ~rule.box.inside)
            if not rule.box.tests.any():
                self.otherwise = rule.answer
                del self.rules[r:]
