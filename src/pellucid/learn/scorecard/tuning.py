"""The scorecard learner's tuned numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskTuning:
    """Totals are in logits for classes, and in about a standard deviation for a quantity."""

    softness: float  # of the maximum that joins an answer's cards in training
    ridge: float  # for a quantity, in mean squared errors
    large: float  # points past this are held back less and less
    penalty: float  # for failing a condition of a new card, at first


@dataclass(frozen=True)
class Tuning:
    classes: TaskTuning = TaskTuning(softness=1.0, ridge=0.1, large=4.0, penalty=3.0)
    quantities: TaskTuning = TaskTuning(softness=0.05, ridge=20.0, large=0.25, penalty=1.5)
    slope_ridge: float = 1e-3  # the share of the ridge that a slope over a whole column bears

    # Rows
    taught_rows: int = 10_000  # a larger table needs no teacher
    untaught_lines: int = 8  # with which the labels alone may outdo the teacher,
    untaught_rows: int = 4000
    outdone_errors: float = 0.5  # by this many standard errors
    search_rows: int = 8000
    finishing_rows: int = 16_000
    most_cells: int = 2_000_000  # a wide table uses fewer rows,
    least_rows: int = 2000  # but no fewer than this

    # What each part of a card costs, in nats, and the loss that must be gained for a nat
    card_cost: float = 8.0
    line_cost: float = 3.5
    limit_cost: float = 0.5
    digit_cost: float = 0.5
    name_cost: float = 0.2  # of a category on a line, at least
    labelled_price: float = 1.0
    plenty_price: float = 0.5  # a needless line does little harm to the answers
    plenty_rows: int = 7000  # of this many rows
    taught_price: float = 0.11  # a teacher's answers are less noisy than labels
    least_price: float = 1e-4  # as a share of the loss, on top of those

    # The search for lines
    limits: int = 200  # tried on a column
    most_named: int = 16  # categories on one line
    damping: float = 1.0  # added to a line's curvature, against lines for a few rows
    shortlist: int = 24  # lines whose gain is worked out with all points refitted
    whole_slopes: int = 12  # over whole columns, added to that list,
    whole_cells: int = 20_000  # or this many over the rows, if that is more
    lookahead: int = 3  # such slopes that may be added together
    batch: int = 10  # a round adds one more line for this many that stand

    # The search for cards
    rule_depth: int = 3  # conditions that seed a card, at most
    most_halves: int = 128  # columns on which a card may be split
    card_promise: float = 1.5  # a new card's gain counts this many times, as it has room to grow
    longest_wait: int = 3  # rounds between tries at a card

    # Pruning and rounding
    overgrowth: float = 0.5  # the share of lines that are grown past a size, and then pruned
    finishing_cycles: int = 3  # of growing and pruning, on all rows
    drops_tried: int = 5
    firm: float = 0.4  # the share of the softness that is left when limits are settled,
    hard: float = 0.1  # and when points are
    points_per_logit: tuple[float, ...] = (1, 2, 4, 8)  # powers of two, which scale exactly
    most_points: int = 30  # on a line, unless rounding would then lose too much
    slope_leeway: float = 3.0  # a slope may add this many times as many, from end to end
    rounding_loss: float = 0.003  # the share of the loss that rounding may add

    # Sizes
    fewest_lines: int = 4
    most_lines: int = 100  # that "auto" tries,
    lines_an_answer: int = 4  # or this many for each class or target, if that is more
    growth: float = 1.6  # from one size to the next
    capped_sizes: int = 3  # through which cards grow to a cap
    standard_errors: float = 1.0  # within which two sizes validate alike,
    margin: float = 0.01  # or within this share of the loss
    clearly_worse: float = 2.0  # standard errors, by which a cap must lose to a smaller size


TUNING = Tuning()
