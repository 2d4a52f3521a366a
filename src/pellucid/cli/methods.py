"""The estimators' arguments as options."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from pellucid.cli.options import panel

Columns = Annotated[list[str] | None, Parameter(metavar="COLUMN")]


@panel("Budgets")
@dataclass(frozen=True)
class Budgets:
    max_bytes: int | None = None
    """The most bytes of constants that the network may need."""
    max_features: int | None = None
    """The most columns that the network may read."""
    max_seconds: float | None = None
    """Stop training after this long, scoring included."""


@panel("Scorecards")
@dataclass(frozen=True)
class Cards:
    max_lines: int | None = None
    """The most lines on all the cards; by default, the fewest that validate as well as any."""
    rising: Columns = None
    """The quantity, or the chance of the second of two classes in sorted order, never falls as this
    column rises. May be repeated."""
    falling: Columns = None
    """It never rises as this column does. May be repeated."""

    def arguments(self) -> dict[str, Any]:
        rising, falling = dict.fromkeys(self.rising or (), 1), dict.fromkeys(self.falling or (), -1)
        if both := sorted(rising.keys() & falling):
            raise ValueError(f"{both[0]!r} is given to both --rising and --falling; choose one.")
        return {"max_lines": self.max_lines, "monotonic_cst": rising | falling or None}


@panel("Prototype and RBF networks")
@dataclass(frozen=True)
class Placement:
    algorithm: str | None = None
    """Prototype: refined or classic. RBF: evolution (classes), genetic (quantities), kmeans or
    interpolation."""
    max_error: float | None = None
    """The training error that stops classic growth."""
    n_units: int | None = None
    """How many RBF units; by default, validation decides."""
    basis: str | None = None
    """RBF: gaussian, thin_plate, multiquadric or inverse_multiquadric."""
    refine: bool | None = None
    """Whether gradient descent tunes the RBF units."""
