"""The prototype network's tuned numbers, chosen on development folds of the benchmark tables."""

from dataclasses import dataclass
from typing import NamedTuple

from pellucid.kernels.prototype import RobustLoss


class Recipe(NamedTuple):
    """A family of refined networks."""

    name: str
    projected: bool  # if not, each cluster weighs the columns for itself
    handicap: float  # the share by which its validation loss must beat the other family's
    knots: int
    noise: float  # on the inputs of 200 rows, in standard deviations; more rows get less
    noise_step: float  # how much a stage that overfits adds to it
    noise_fade: float  # the power of the rows by which that step shrinks


# Clusters that each look at a few columns read as short rules, so they are preferred.
RECIPES = (
    Recipe("columns", False, handicap=0.0, knots=9, noise=0.28, noise_step=0.3, noise_fade=1.2),
    Recipe("projection", True, handicap=0.02, knots=7, noise=0.14, noise_step=0.5, noise_fade=0.55),
)
LOSS = RobustLoss(robustness=0.2, least_error=0.01, least_rival=0.1)


@dataclass(frozen=True)
class Tuning:
    evenness: float = 0.6  # of the first curves
    # One descent
    epochs: int = 15
    least_steps: int = 140
    most_tiles: int = 7000  # visited, unless a single epoch takes more
    # Rates, and multiples of them
    rates: tuple[float, float] = (0.026, 0.038)  # up to 500 rows, and from 5,000 on
    finishing_rate: float = 0.7
    curve_rate: float = 0.7
    projection_rate: float = 1.8
    centre_rate: float = 1.3
    size_rates: tuple[float, float] = (0.7, 2.0)  # of a cluster's scale and its offset
    # Penalties, which weigh against the summed loss of the whole table
    curve_ridge: float = 0.4
    projection_ridge: float = 0.035
    shared_ridge: float = 0.5
    shared_lasso: float = 3.5
    root_ridge: float = 2.5
    root_lasso: float = 2.2
    size_ridges: tuple[float, float] = (1.3, 0.01)
    least_shared: float = 0.25  # above zero, so that a rare class can still claim its column
    idle_root: float = 0.01  # a smaller one is taken for zero,
    idle_effect: float = 0.5  # unless its link can add this much to a distance
    usual_scale: float = 2.0  # a cluster's log scale past this is moved into its roots
    # Growth
    overfit: float = 0.6  # training loss below this share of the validation loss adds input noise
    paying: float = 0.92  # unless the loss is below this share of the last stage's,
    paying_noise: float = 0.4  # which adds only this share
    stalled: float = 0.99  # above this share, idle columns get another chance
    revived_root: float = 0.5
    seed_pull: float = 0.4  # how far a new cluster moves from its parent toward the errors
    root_pull: float = 0.3  # and its roots toward the mean of all
    # Drift
    least_drift: float = 0.3  # the share of a slow column's variance that lies between stretches
    drift_reach: float = 1.5  # times the difference between two stretches
    drift_apart: float = 0.25  # the share of copies in which each column drifts by itself
    drift_weight: float = 2.0  # of a copy
    clean: float = 0.2  # a stage with less than this share of a guess's loss vets the copies
    # Rare classes
    rare_share: float = 0.1  # of an even share, to which each is lifted
    most_boost: float = 50
    rare_noise: float = 0.6  # on the inputs of a class of ten rows


TUNING = Tuning()
