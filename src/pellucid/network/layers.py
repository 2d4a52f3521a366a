"""The layers. Each is valid from construction and holds read-only float32 arrays."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr
from numpy.typing import NDArray

type Array = NDArray[Any]
type ActivationKind = Literal[
    "linear",
    "above_zero",
    "at_least_zero",
    "sigmoid",
    "tanh",
    "relu",
    "gaussian",
    "thin_plate",
    "multiquadric",
    "inverse_multiquadric",
]


class Part(
    Struct, frozen=True, eq=False, forbid_unknown_fields=True, omit_defaults=True, tag_field="type"
):
    """A part of a model: immutable, and stored in the model file field by field."""


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _freeze(part: Part, name: str, ndim: int) -> None:
    with np.errstate(over="ignore"):
        array = np.array(getattr(part, name), np.float32, order="C")
    require(array.ndim == ndim and array.size, f"{name} must be a filled {ndim}-D array")
    require(np.isfinite(array).all(), f"{name} must be finite")
    array.flags.writeable = False
    force_setattr(part, name, array)


class Dense(Part, frozen=True, tag="dense"):
    """Weighted sums. A zero weight is no link: it is neither stored nor computed."""

    weights: Array  # (n_out, n_in)
    bias: Array  # (n_out,)

    def __post_init__(self) -> None:
        _freeze(self, "weights", 2)
        _freeze(self, "bias", 1)
        require(len(self.bias) == len(self.weights), "a dense layer needs one bias a unit")

    def width(self, n_in: int) -> int:
        require(self.weights.shape[1] == n_in, f"a dense layer must take {n_in} inputs")
        return len(self.bias)


class Distance(Part, frozen=True, tag="distance"):
    """Unit k gives scales[k] · Σⱼ relevances[k, j] (xⱼ − centres[k, j])² + offsets[k].

    A single row of relevances is shared by all units. A zero relevance is no link.
    """

    centres: Array  # (n_out, n_in)
    relevances: Array  # (n_out, n_in) or (1, n_in)
    scales: Array  # (n_out,): one over the squared width
    offsets: Array  # (n_out,)

    def __post_init__(self) -> None:
        for name, ndim in (("centres", 2), ("relevances", 2), ("scales", 1), ("offsets", 1)):
            _freeze(self, name, ndim)
        units, n_in = self.centres.shape
        require(self.relevances.shape in ((units, n_in), (1, n_in)), "relevances must fit centres")
        require(len(self.scales) == len(self.offsets) == units, "need a scale and an offset a unit")
        require(min(self.relevances.min(), self.scales.min()) >= 0, "a relevance is negative")

    @classmethod
    def euclidean(cls, centres: Array) -> Distance:
        units, n_in = centres.shape
        return cls(centres, np.ones((1, n_in)), np.ones(units), np.zeros(units))

    @property
    def strengths(self) -> Array:
        """Each link's whole factor, scale times relevance: (n_out, n_in)."""
        return self.scales[:, None] * self.relevances

    def width(self, n_in: int) -> int:
        require(self.centres.shape[1] == n_in, f"a distance layer must take {n_in} inputs")
        return len(self.centres)


class Activation(Part, frozen=True, tag="activation"):
    """f(slope · x) on the units in `span`, or on all. The rest pass through.

    The radial bases take a squared distance s: exp(−s/2), (s/2) ln s, √(s+1) and 1/√(s+1).
    """

    kind: ActivationKind
    slope: float = 1.0
    span: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        require(0 < self.slope < 1e30, "an activation's slope must be positive and finite")

    def width(self, n_in: int) -> int:
        start, stop = self.span or (0, n_in)
        require(0 <= start <= stop <= n_in, "an activation's span must lie inside its layer")
        return n_in


class GroupMinimum(Part, frozen=True, tag="group_minimum"):
    """Each class's least input, negated, so that the highest score wins as in every network."""

    sizes: tuple[int, ...]  # class c owns the next sizes[c] inputs

    def __post_init__(self) -> None:
        force_setattr(self, "sizes", tuple(map(int, self.sizes)))
        require(self.sizes and min(self.sizes) > 0, "every class needs a cluster")

    @property
    def groups(self) -> Array:
        """The class of each input."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def width(self, n_in: int) -> int:
        require(sum(self.sizes) == n_in, f"a group minimum must take {n_in} inputs")
        return len(self.sizes)


class Product(Part, frozen=True, tag="product"):
    """Each unit multiplies two inputs, or passes one through."""

    factors: tuple[tuple[int, ...], ...]

    def width(self, n_in: int) -> int:
        wired = all(len(f) in (1, 2) and min(f) >= 0 and max(f) < n_in for f in self.factors)
        require(self.factors and wired, f"a product takes one or two of its {n_in} inputs")
        return len(self.factors)


type Layer = Dense | Distance | Activation | GroupMinimum | Product
