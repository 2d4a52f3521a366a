"""A network in the shape that integer exports take: layers of units, then at most a minimum."""

from typing import NamedTuple

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Dense, Distance, GroupMinimum, Product


class UnitBlock(NamedTuple):
    linear: Dense | Distance
    activation: Activation | None = None


def blocks_of(network: Network) -> tuple[list[UnitBlock], tuple[int, ...]]:
    """The blocks, and the sizes of the closing minimum's groups, if there is one."""
    blocks: list[UnitBlock] = []
    groups: tuple[int, ...] = ()

    def open_block(width: int) -> None:
        if not blocks or blocks[-1].activation:
            blocks.append(UnitBlock(Dense(np.eye(width), np.zeros(width))))

    for layer, n_in in zip(network.layers, network.widths, strict=False):
        if groups or isinstance(layer, Product):
            what = "a layer after a group minimum" if groups else "a product layer"
            raise ValueError(f"An integer export cannot hold {what}; export to c or onnx.")
        if isinstance(layer, Dense | Distance):
            blocks.append(UnitBlock(layer))
        elif isinstance(layer, GroupMinimum):
            open_block(n_in)
            groups = layer.sizes
        elif len(range(*layer.span or (n_in,))):
            open_block(n_in)
            blocks[-1] = UnitBlock(blocks[-1].linear, layer)
    if not blocks:
        open_block(network.widths[0])
    return blocks, groups
