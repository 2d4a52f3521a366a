"""An ordered list of short rules that follows a network, grown from its clusters.

Each rule starts as a box around the rows that one cluster wins and the list still misses. Then each
is refitted in turn to the rows whose answer it decides, given all the others.
"""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pellucid.kernels.boxes import Binned, Box, bin_rows, fit_box
from pellucid.learn.data import Data
from pellucid.network.clusters import nearest_clusters
from pellucid.network.graph import Network
from pellucid.network.layers import Array
from pellucid.network.record import Condition, Rule
from pellucid.network.rules import first_matches

_EDGES = 64
_PRICE = 0.001  # the share of rows that a test must put right
_MOST_RULES = 100
_PATIENCE = 4  # clusters whose rule does not pay, before a short list stops growing
_COUNTED_ROWS = 50_000


@dataclass(eq=False)
class _Draft:
    answer: int
    box: Box


def learn_rules(network: Network, data: Data) -> tuple[tuple[Rule, ...], float]:
    """The rules, counted on training rows, and the share on which they match the network."""
    rng = np.random.default_rng(0)
    sample = data.sample(min(3000 + 8 * max(network.widths[1:]), 10_000), rng)
    used = network.used_columns
    table, edges = _binned(sample, used)
    clusters = nearest_clusters(network, sample.values)
    drafts = _List(table, network.winners(sample.values), clusters, sample.weights, data.head.width)
    for covering in (True, False):
        drafts.extend(covering)
        drafts.refit()

    rules = []
    first = drafts.first()
    for r, draft in enumerate(drafts.rules):
        own = clusters[(first == r) & (drafts.answers == draft.answer)]
        if len(own):
            conditions = tuple(
                _condition(used[j], draft.box.allowed[j, : table.sizes[j] + 1], edges[j])
                for j in np.flatnonzero(draft.box.tests)
            )
            rules.append(Rule(conditions, draft.answer, int(np.bincount(own).argmax()), 0, 0))
    rules.append(Rule((), drafts.otherwise, None, 0, 0))

    if len(data) > _COUNTED_ROWS:
        data = data.take(rng.choice(len(data), _COUNTED_ROWS, replace=False))
    first = first_matches(rules, data.columns, data.values)
    said = np.array([rule.answer for rule in rules])[first]
    covered = np.bincount(first, minlength=len(rules)).tolist()
    right = np.bincount(first[said == data.target], minlength=len(rules)).tolist()
    counted = (
        replace(x, covered=c, right=r) for x, c, r in zip(rules, covered, right, strict=True)
    )
    return tuple(counted), float((said == network.winners(data.values)).mean())


class _List:
    """A list in the making, on binned rows whose `answers` are the network's."""

    def __init__(
        self, table: Binned, answers: Array, clusters: Array, weights: Array, n_classes: int
    ) -> None:
        self.table, self.answers, self.weights = table, answers, weights
        self.seeds = clusters * n_classes + answers  # an RBF unit may serve several classes
        self.rules: list[_Draft] = []
        totals = np.bincount(answers, weights, n_classes)
        self.otherwise = int(totals.argmax())
        # A test must gain more than one row. A rare class pays less, or it would get no rule.
        one_row = totals / np.bincount(answers, minlength=n_classes).clip(1)
        self.prices = np.maximum(np.minimum(_PRICE * totals.sum(), totals / 30), 1.001 * one_row)

    def first(self) -> Array:
        """The first rule that each row meets; one past the last for the ELSE."""
        first = np.full(len(self.answers), len(self.rules))
        for r in reversed(range(len(self.rules))):
            np.putmask(first, self.rules[r].box.inside, r)
        return first

    def extend(self, covering: bool) -> None:
        """Give a rule to the cluster with most wrong rows, ahead of the rule that takes them.

        While `covering`, rules go at the end and shun all other classes, so that each stands alone.
        """
        first = self.first()
        said = np.array([*(rule.answer for rule in self.rules), self.otherwise])[first]
        spent = np.zeros(self.seeds.max() + 1, bool)
        failures = 0
        while len(self.rules) < _MOST_RULES and failures < _PATIENCE + len(self.rules) // 4:
            wrong = said != self.answers
            if covering:
                wrong &= first == len(self.rules)
            missed = np.bincount(self.seeds, self.weights * wrong) * ~spent
            seed = missed.argmax()
            answer = int(seed % len(self.prices))
            if missed[seed] <= self.prices[answer]:
                break
            own = wrong & (self.seeds == seed)
            place = int(np.bincount(first[own]).argmax())
            weights = self.weights * (first >= place)
            same = self.answers == answer
            losses = ~same if covering else ~same & ~wrong
            shape = (len(self.table.sizes), self.table.sizes.max() + 1)
            box = Box(np.ones(shape, bool), np.zeros(shape[0]), np.empty(len(own), bool))
            fit_box(self.table, weights * own - weights * losses, self.prices[answer], box)
            gains = weights * (same & wrong) - weights * losses
            if fit_box(self.table, gains, self.prices[answer], box) <= 0 or not box.tests.any():
                spent[seed] = True
                failures += 1
                continue
            self.rules.insert(place, _Draft(answer, box))
            taken = box.inside & (first >= place)
            first += (first >= place) & ~taken
            first[taken], said[taken] = place, answer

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


def _binned(data: Data, used: list[int]) -> tuple[Binned, list[Array | None]]:
    """Bin the used columns. A number's edges are round numbers, in its own units."""
    columns = [data.columns[j] for j in used]
    values = np.ascontiguousarray(data.values[:, used])
    offsets, scales = np.array([(c.offset, c.scale) for c in columns]).T[:, :, None]
    ordered = np.sort(values.T, axis=1)
    counts = (ordered == ordered).sum(1, keepdims=True)
    levels = (1 - np.cos(np.linspace(0, np.pi, _EDGES + 1))) / 2
    marks = np.take_along_axis(ordered, np.rint(levels * (counts - 1)).astype(np.intp), 1)
    apart = marks[:, 1:] > marks[:, :-1]
    marks = marks / scales + offsets
    edges = _round_between(marks[:, :-1], np.where(apart, marks[:, 1:], np.nan))
    whole = (marks == np.floor(marks)).all(1, keepdims=True)
    edges = np.sort(np.where(whole, np.floor(edges), edges), axis=1)
    numeric = np.array([c.kind != "category" for c in columns])
    sizes = np.where(numeric, apart.sum(1) + 1, [len(c.categories) for c in columns])
    table = Binned(np.empty(values.shape, np.uint16), sizes.astype(np.int32), numeric)
    bin_rows(values, ((edges - offsets) * scales).astype(np.float32, order="C"), table)
    return table, [
        own if is_number else None for own, is_number in zip(edges, numeric, strict=True)
    ]


def _round_between(low: Array, high: Array) -> Array:
    """A number with few digits, well inside each interval."""
    middle, reach = low / 2 + high / 2, 0.4 * high - 0.4 * low
    step = 10.0 ** np.floor(np.log10(2 * reach))
    coarse = np.rint(middle / step / 10) * step * 10
    return np.where(abs(coarse - middle) < reach, coarse, np.rint(middle / step) * step)


def _condition(column: int, allowed: Array, edges: Array | None) -> Condition:
    bins, gap = np.flatnonzero(allowed[:-1]).tolist(), bool(allowed[-1])
    if edges is None or not bins:
        return Condition(column, categories=tuple(bins), gap=gap)
    low = float(f"{edges[bins[0] - 1]:.15g}") if bins[0] else None
    high = float(f"{edges[bins[-1]]:.15g}") if bins[-1] < len(allowed) - 2 else None
    return Condition(column, low, high, gap=gap)
