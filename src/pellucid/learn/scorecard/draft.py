"""Cards whose points are not yet round, their loss, and Newton's method on it.

The loss is cross-entropy or half the squared error, summed over the rows. An answer's cards are
joined by a soft maximum. Curvature is Gauss and Newton's, which is never negative. The ridge grows
only as a logarithm for large points, or it would pay to spread one strong effect over two lines.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pellucid.kernels.scorecard import add_up, compete, weigh
from pellucid.kernels.vector import TILE
from pellucid.learn.scorecard.grid import START, Axis, Grid, Term
from pellucid.learn.scorecard.tuning import TUNING, TaskTuning
from pellucid.learn.teaching import Lesson
from pellucid.network.layers import Array

_STEP_SIZES = (1.0, 0.5, 0.2, 0.05)
_LONGEST_STEP = 8.0  # in logits; a line that no row resists would go much too far
_LEAST_NOISE = 1e-6
_CLEARLY_RARER = 0.8  # or else the second class, the usual "yes", has the card
_JITTER = 1e-6  # of each curvature, added to it against float32's rounding


@dataclass(frozen=True, eq=False)
class Problem:
    grid: Grid
    targets: Array  # float32 (outputs, rows)
    weights: Array  # float32; the rows that fill the last tile have none
    classifies: bool
    signs: Array  # (features, outputs): the sign that a line's points must have, or 0
    tuning: TaskTuning
    softness: float
    ridge: float
    price: float  # the loss that one nat of cost is worth

    @classmethod
    def of(cls, lesson: Lesson, features: list[Axis], directions: Mapping[int, int]) -> Problem:
        """`directions` is by column: 1 if the last class or the quantity may only rise with it."""
        count, classifies = len(lesson.values), lesson.classifies
        rows = np.arange(count + -count % TILE) % count
        weights = np.append(lesson.weights, np.zeros(len(rows) - count)).astype(np.float32)
        targets = np.ascontiguousarray(lesson.targets[rows].T, np.float32)
        rising = [directions.get(x.column, 0) if x.kind == "number" else 0 for x in features]
        sides = np.ones(len(targets))
        sides[0] = -1 if classifies else 1
        tuning = TUNING.classes if classifies else TUNING.quantities
        price = TUNING.labelled_price if count < TUNING.plenty_rows else TUNING.plenty_price
        return cls(
            grid=Grid.of(features, lesson.values[rows]),
            targets=targets,
            weights=weights,
            classifies=classifies,
            signs=np.outer(rising, sides),
            tuning=tuning,
            softness=tuning.softness,
            ridge=tuning.ridge,
            price=TUNING.taught_price if lesson.taught else price,
        )

    def draft(self, owners: Array, terms: Sequence[Term], points: Array) -> Draft:
        shares = np.array([self.grid.share(term) for term in terms])
        return Draft(self, owners, tuple(terms), points, shares)

    def blank(self) -> Draft:
        """A card for each output, with no lines."""
        means = (self.targets @ self.weights).astype(float) / self.weights.sum()
        starts = np.log(means + 1e-9) if self.classifies else means
        return self.draft(np.arange(len(means)), list(map(Term, range(len(means)))), starts)

    def compete(self, totals: Array, owners: Array) -> tuple[Array, Array, Array]:
        return compete(totals, owners, self.targets, self.softness, self.classifies)


@dataclass(frozen=True, eq=False)
class Draft:
    problem: Problem
    owners: Array  # each card's output
    terms: tuple[Term, ...]
    points: Array  # each term's, at its fullest
    shares: Array  # float32 (terms, rows)

    @property
    def n_lines(self) -> int:
        return len(self.terms) - len(self.owners)

    @property
    def sole_card(self) -> int | None:
        """With two classes and two cards, one card says it all: that of the rarer class."""
        if not self.problem.classifies or len(self.owners) > 2:
            return None
        first, second = self.problem.targets @ self.problem.weights
        return int(
            self.owners.argmin() if first < _CLEARLY_RARER * second else self.owners.argmax()
        )

    @cached_property
    def cards(self) -> Array:
        return np.array([term.card for term in self.terms])

    @cached_property
    def is_line(self) -> Array:
        return np.array([term.feature != START for term in self.terms])

    @cached_property
    def signs(self) -> Array:
        features = [term.feature for term in self.terms]
        return np.asarray(self.problem.signs[features, self.owners[self.cards]] * self.is_line)

    @cached_property
    def totals(self) -> Array:
        return add_up(self.shares, self.cards, self.points.astype(np.float32), len(self.owners))

    @cached_property
    def outcome(self) -> tuple[Array, Array, Array]:
        """Each card's say, each output's answer, and the loss, in each row."""
        return self.problem.compete(self.totals, self.owners)

    @cached_property
    def loss(self) -> float:
        large = self.problem.tuning.large
        ridge = 0.5 * large**2 * np.log1p((self.points / large) ** 2) @ self.ridges
        return float(self.outcome[2] @ self.problem.weights) + float(ridge)

    @cached_property
    def ridges(self) -> Array:
        return np.array([self.problem.ridge * term.narrowness for term in self.terms])

    @property
    def price(self) -> float:
        """The loss that must be gained for each nat of cost. Many rows do not make lines free."""
        return self.problem.price + TUNING.least_price * self.loss

    @cached_property
    def cost(self) -> float:
        return sum(term.cost for term in self.terms) + TUNING.card_cost * len(self.owners)

    def gain_over(self, other: Draft) -> float:
        """The loss saved, less the price of what there is more to read."""
        return other.loss - self.loss - other.price * (self.cost - other.cost)

    def softened(self, share: float) -> Draft:
        softness = share * self.problem.tuning.softness
        return replace(self, problem=replace(self.problem, softness=softness))

    def with_noise_measured(self) -> Draft:
        """A quantity's prices and ridge follow the mean squared error."""
        if self.problem.classifies:
            return self
        weights = self.problem.weights
        noise = float(2 * self.outcome[2] @ weights / weights.sum()) + _LEAST_NOISE
        problem = replace(self.problem, price=noise, ridge=self.problem.tuning.ridge * noise)
        return replace(self, problem=problem)

    @cached_property
    def output_pulls(self) -> tuple[Array, Array]:
        """The loss's gradient and curvature for each output, in each row."""
        problem, answers = self.problem, self.outcome[1]
        spread = answers * (1 - answers) if problem.classifies else np.ones_like(answers)
        return (answers - problem.targets) * problem.weights, spread * problem.weights

    @cached_property
    def pulls(self) -> tuple[Array, Array]:
        """The same for each card's total."""
        says, (gradient, curvature) = self.outcome[0], self.output_pulls
        return says * gradient[self.owners], says * says * curvature[self.owners]

    def derivatives(self, more: Sequence[Term] = ()) -> tuple[Array, Array]:
        """The gradient and curvature for the terms' points, then for `more` lines of no points."""
        problem, says = self.problem, self.outcome[0]
        rich = self.plus(more, np.zeros(len(more))) if more else self
        outputs, scaled = self.owners[rich.cards], np.empty_like(rich.shares)
        gradient = weigh(rich.shares, rich.cards, self.pulls[0], np.sqrt(self.pulls[1]), scaled)
        curvature, same = (scaled @ scaled.T).astype(float), outputs == outputs[:, None]
        if not problem.classifies:
            curvature *= same
        elif len(problem.targets) == 2:
            curvature *= 2 * same - 1
        else:
            factors = says * self.outcome[1][self.owners] * np.sqrt(problem.weights)
            weigh(rich.shares, rich.cards, self.pulls[0], factors, scaled)
            curvature = np.where(same, curvature, -(scaled @ scaled.T))
        damping = problem.ridge * ~rich.is_line + _JITTER * curvature.diagonal()
        ridges = rich.ridges / (1 + (rich.points / problem.tuning.large) ** 2)
        return gradient + ridges * rich.points, curvature + np.diag(ridges + damping)

    def at(self, points: Array) -> Draft:
        """With other points, as far as the known directions allow."""
        allowed = np.where(points * self.signs < 0, 0, points)
        moved = Draft(self.problem, self.owners, self.terms, allowed, self.shares)
        vars(moved).update(
            {name: getattr(self, name) for name in ("cards", "is_line", "signs", "ridges")}
        )
        return moved

    def stepped(self, gradient: Array, curvature: Array) -> Draft:
        """After Newton's step, or a shorter one if that lowers no loss."""
        free = np.flatnonzero((self.points != 0) | (gradient * self.signs <= 0))
        step = np.zeros(len(gradient))
        step[free] = -np.linalg.solve(curvature[free][:, free], gradient[free])
        if self.problem.classifies:
            step *= _LONGEST_STEP / max(_LONGEST_STEP, abs(step).max())
        for size in _STEP_SIZES:
            if (moved := self.at(self.points + size * step)).loss < self.loss:
                return moved
        return self

    def refitted(self, most_steps: int) -> Draft:
        draft = self
        for _ in range(most_steps):
            before, draft = draft, draft.stepped(*draft.derivatives())
            if before.loss - draft.loss < draft.price / 2:
                break
        return draft

    def plus(self, terms: Sequence[Term], points: Sequence[float] | Array) -> Draft:
        shares = np.vstack([self.shares, *map(self.problem.grid.share, terms)])
        points = np.append(self.points, points)
        return replace(self, terms=(*self.terms, *terms), points=points, shares=shares)

    def only(self, kept: Array) -> Draft:
        """Some of the terms, by a mask. A card goes with its start."""
        alive = np.sort(self.cards[kept & ~self.is_line])
        places = np.flatnonzero(kept & np.isin(self.cards, alive))
        cards = alive.searchsorted(self.cards[places]).tolist()
        terms = tuple(Term(k, *self.terms[t][1:]) for t, k in zip(places, cards, strict=True))
        owners = self.owners[alive]
        return Draft(self.problem, owners, terms, self.points[places], self.shares[places])
