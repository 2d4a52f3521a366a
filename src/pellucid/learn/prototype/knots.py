"""More knots where a curve has grown steep, so that it can place a threshold exactly."""

from dataclasses import replace

import numpy as np

from pellucid.learn.prototype.state import PrototypeState
from pellucid.network.layers import Array

_LEAST_ROWS = 24  # inside a segment that may be halved
_STEEP = 1.4  # times the share of its curve that a segment began with
_MOST = 12  # segments halved at a time


def sharpened(state: PrototypeState, positions: Array) -> PrototypeState:
    """Halve the steep segments that move the distances most, at the median of their rows.

    `positions` (inputs, rows) are those of a sample of the training rows.
    """
    inputs, owners = state.inputs, state.inputs.owners
    heights = np.bincount(owners, inputs.rises) / np.bincount(owners, state.first_rises).clip(1e-30)
    steep = np.flatnonzero(inputs.rises > _STEEP * state.first_rises * heights[owners])
    reach = state.shared * np.sqrt((state.roots**2).mean(0))
    heft = inputs.rises[steep] * reach[owners[steep]]
    chosen = np.sort(steep[np.argsort(-heft, kind="stable")[:_MOST]])
    owners = owners[chosen]
    index = chosen - inputs.starts[owners]
    along = np.sort(positions[owners] - index[:, None].astype(np.float32), axis=1)
    before, through = (along <= 0).sum(1), (along < 1).sum(1)
    cut = along[np.arange(len(along)), ((before + through) // 2).clip(max=along.shape[1] - 1)]
    left, right = inputs.knots[chosen + owners], inputs.knots[chosen + owners + 1]
    knots = left + cut * (right - left)
    good = (through - before >= _LEAST_ROWS) & (left < knots) & (knots < right)
    if not good.any():
        return state
    chosen, owners, index, along, cut, knots = (
        part[good] for part in (chosen, owners, index, along, cut, knots)
    )

    def halved(rises: Array) -> Array:
        pieces = np.bincount(chosen, minlength=len(rises)) + 1
        return np.repeat(rises / pieces, pieces).astype(np.float32)

    means = inputs.means.copy()
    means[chosen] = ((along - cut[:, None]) / (1 - cut[:, None])).clip(0, 1).mean(1)
    fill = (inputs.fills[owners] - index).clip(0, 1)
    moved = np.where(fill < cut, fill / cut, 1 + (fill - cut) / (1 - cut)) - fill
    finer = replace(
        inputs,
        starts=(inputs.starts + np.searchsorted(chosen, inputs.starts)).astype(np.uint32),
        knots=np.insert(inputs.knots, chosen + owners + 1, knots),
        fills=(inputs.fills + np.bincount(owners, moved, len(inputs))).astype(np.float32),
        means=np.insert(means, chosen, (along / cut[:, None]).clip(0, 1).mean(1)),
        rises=halved(inputs.rises),
    )
    return replace(state, inputs=finer, first_rises=halved(state.first_rises))
