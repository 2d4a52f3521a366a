"""The two families of refined networks, and what sets them apart."""

from typing import NamedTuple


class Recipe(NamedTuple):
    name: str
    projected: bool  # if not, each cluster weighs the columns for itself
    handicap: float  # the share by which its validation loss must beat the other family's
    knots: int
    blur: float  # input noise on 200 rows, in standard deviations; more rows get less
    blur_step: float  # how much a stage that overfits adds to it
    blur_fade: float  # the power of the rows by which that step shrinks


# Clusters that each look at a few columns read as short rules, so they are preferred.
RECIPES = (
    Recipe("columns", False, handicap=0.0, knots=9, blur=0.28, blur_step=0.3, blur_fade=1.2),
    Recipe("projection", True, handicap=0.02, knots=7, blur=0.14, blur_step=0.5, blur_fade=0.55),
)
