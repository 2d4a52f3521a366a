"""A network: coded inputs and a short list of layers."""

from functools import cached_property
from itertools import accumulate

import numpy as np

from pellucid.kernels import forward
from pellucid.kernels.program import Words
from pellucid.network.coding import GAP, Flag, Input, Lookup
from pellucid.network.compile import compile_network
from pellucid.network.layers import Array, Layer, Part, require
from pellucid.network.schema.column import Column


class Network(Part, frozen=True, dict=True):
    """Maps rows of column values (see `coding`) to outputs. In a classifier the highest wins."""

    n_columns: int
    inputs: tuple[Input, ...]
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        known = all(0 <= coded.column < self.n_columns for coded in self.inputs)
        require(self.inputs and known, "a network needs inputs, each from one of its columns")
        require(self.widths, "layers must fit together")

    def check_columns(self, columns: tuple[Column, ...]) -> None:
        require(self.n_columns == len(columns), "the network must take the model's columns")
        for coded in self.inputs:
            column = columns[coded.column]
            if isinstance(coded, Flag):
                require(GAP <= coded.code < len(column.categories), "a flag must name a category")
            elif isinstance(coded, Lookup):
                require(len(coded.values) == len(column.categories), "need a value a category")
            else:
                require(column.kind != "category", "a curve or a step must read a number")

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The number of inputs, then each layer's number of outputs."""
        return tuple(accumulate(self.layers, lambda n, x: x.width(n), initial=len(self.inputs)))

    @property
    def used_columns(self) -> list[int]:
        return sorted({coded.column for coded in self.inputs})

    def upto(self, n_layers: int) -> Network:
        """The first layers alone; with none, the network gives its coded inputs."""
        return Network(self.n_columns, self.inputs, self.layers[:n_layers])

    @cached_property
    def program(self) -> Words:
        return compile_network(np.tile([0.0, 1.0], (self.n_columns, 1)), self.inputs, self.layers)

    def outputs(self, values: Array) -> Array:
        """(n, columns) to float64 (n, outputs). The arithmetic is float32."""
        out = np.empty((len(values), self.widths[-1]))
        forward.run(self.program, _floating(values), forward.SCORES, out)
        return out

    def winners(self, values: Array) -> Array:
        """The index of each row's highest output. The lowest index wins a tie."""
        out = np.empty(len(values), np.intp)
        forward.run(self.program, _floating(values), forward.WINNERS, out)
        return out


def _floating(values: Array) -> Array:
    return values if values.dtype == np.float32 else np.asarray(values, np.float64)
