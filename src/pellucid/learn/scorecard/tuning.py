"""The scorecard learner's tuned numbers. Totals are in logits, or in standard deviations."""

from dataclasses import dataclass


@dataclass
class Tuning:
    limits: int = 200  # tried on a column, at most
    most_named: int = 16  # categories on one line
    search_rows: int = 8000
    finishing_rows: int = 16_000

    class_softness: float = 1.0  # of the maximum that joins an answer's cards in training
    quantity_softness: float = 0.05
    hardening: float = 0.1  # the share of that softness that is left when points are rounded
    class_ridge: float = 0.1
    quantity_ridge: float = 8.0
    damping: float = 1.0  # added to a line's curvature in the search, against lines for a few rows

    line_cost: float = 2.0
    card_cost: float = 6.0
    limit_cost: float = 0.5
    digit_cost: float = 0.5
    choice_cost: float = 1.0
    name_cost: float = 0.2
    taught_noise: float = 0.15
    least_price: float = 1e-4
    whole_slopes: int = 12
    whole_cells: int = 20_000
    lookahead: int = 3
    split: bool = True
    split_penalty: float = 1.0
    most_halves: int = 128
    slope_ridge: float = 1e-3
    shortlist: int = 24  # lines whose gain is worked out with all others refitted
    batch: int = 10  # one more line is added in a round for this many that stand
    overgrowth: float = 0.5  # the share of lines that are grown past a size, and then pruned
    finishing_cycles: int = 2
    firm: float = 0.4
    drops_tried: int = 5

    rule_depth: int = 3  # conditions that seed a card, at most
    class_penalty: float = 3.0  # for failing one of them, at first
    quantity_penalty: float = 1.5
    card_promise: float = 1.5  # a new card's gain counts this many times, as it has room to grow
    longest_wait: int = 3  # rounds between tries at a card

    points_per_logit: tuple[float, ...] = (1, 1.5, 2, 3, 4, 6, 9)  # the first that serves is used
    rounding_loss: float = 0.005  # the share of the loss that rounding may add

    most_lines: int = 100  # that "auto" tries, or four a class
    fewest_lines: int = 4
    growth: float = 1.6  # from one size to the next
    taught_rows: int = 10_000  # a larger table needs no teacher
    lines_an_answer: int = 4
    standard_errors: float = 1.0
    margin: float = 0.01
    least_rows: int = 2000
    most_cells: int = 2_000_000


TUNING = Tuning()
