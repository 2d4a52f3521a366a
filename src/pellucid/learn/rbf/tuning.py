"""The refinement's tuned numbers, chosen on development folds of the benchmark tables."""

import math
from dataclasses import dataclass

from pellucid.learn.data import Data


@dataclass(frozen=True, kw_only=True)
class Tuning:
    evenness: float = 0.5  # of the first curves
    knots: tuple[int, int]  # the fewest and the most, as rows grow many
    first_units: int
    # One descent
    least_steps: int
    many_inputs: float  # past these, the steps grow to twice as many
    epochs: int
    most_tiles: int = 12_000  # visited, unless two epochs take more
    batch: int  # tiles, at most
    finishing_effort: float  # times the steps, in the last descent on all rows
    sharded_rows: float = math.inf  # from which two threads share that descent
    given_size_effort: (
        float  # times the steps in the only descent of a network whose size was given
    )
    taught_effort: float  # and in the last descent of a student
    # The rate, and multiples of it
    rate: float
    curve_rate: float = 0.3
    projection_rate: float = 1.8
    centre_rate: float
    root_rate: float = 0.33
    gain_rate: float = 0.5
    weight_rate: float
    # Penalties, which weigh against the summed loss of the whole table
    curve_ridge: float
    projection_ridge: float = 1
    root_ridge: float = 8
    gain_ridge: float = 1
    weight_ridge: float
    lasso: float = 0.3  # on the projection and the roots
    least_rows: int = 64  # that these and the noise are scaled to: a truth table must be learnt
    idle_root: float = 0.003  # a smaller one is taken for zero


CLASSES = Tuning(
    knots=(12, 20),
    first_units=12,
    least_steps=250,
    many_inputs=math.inf,
    epochs=20,
    batch=4,
    finishing_effort=1.5,
    given_size_effort=4,
    taught_effort=2,
    rate=0.055,
    centre_rate=0.5,
    weight_rate=4,
    curve_ridge=20,
    weight_ridge=0.08,
)
QUANTITIES = Tuning(
    knots=(12, 48),
    first_units=8,
    least_steps=400,
    many_inputs=100,
    epochs=8,
    batch=4,
    finishing_effort=5.5,
    sharded_rows=2000,
    given_size_effort=40,
    taught_effort=14,
    rate=0.04,
    centre_rate=1,
    weight_rate=2,
    curve_ridge=50,
    weight_ridge=5,
)


def tuning_for(data: Data) -> Tuning:
    return CLASSES if data.classifies else QUANTITIES
