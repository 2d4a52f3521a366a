"""The perceptron's tuned numbers, chosen on development folds of the benchmark tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Inputs
    knots: int = 12
    wide_knots: int = 4  # from `wide_columns` on
    wide_columns: int = 500
    evenness: float = 0.5
    # One stage of growth
    least_steps: int = 500
    epochs: tuple[int, int] = (4, 30)  # the fewest and the most, unless the steps are too few
    row_visits: int = 1_000_000
    batch_doublings: tuple[int, ...] = (2000, 50_000)  # rows from which a batch is twice as large
    plain_batch: int = 32  # for the classic rule and streams; smaller ones get a lower rate
    # Rates, and multiples of them
    rate: float = 0.03
    classic_rate: float = 0.02
    sigmoid_rate: float = 0.3  # the classic rule's, when every unit is a sigmoid
    curve_rate: float = 0.3
    finishing_rate: float = 0.7
    stream_rate: float = 0.3
    contrast_rate: float = 0.2
    joining_rate: float = 0.4
    steady_fan_in: int = 32  # a unit with more inputs would jump about, so it gets a lower rate
    # Penalties and input noise, each times `alpha`
    curve_ridge: float = 15  # times the weights' ridge
    lasso: float = 0.35
    quantity_penalty: float = 0.05  # times the penalties for classes
    class_noise: float = 0.4
    quantity_noise: float = 0.12
    most_noise: float = 0.25
    least_rows: int = 64  # that these are scaled to, since a truth table must still be learnt


TUNING = Tuning()
