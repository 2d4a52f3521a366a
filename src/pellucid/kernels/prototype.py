"""Training a prototype network: curves, an optional projection, distances and class minima.

The loss is cross-entropy over the negated class minima. Each row counts in proportion to its
class's probability to the power `robustness`, so that a wrong label soon stops pulling (generalised
cross-entropy: Zhang and Sabuncu, 2018). Only the nearest cluster of a contending class has a
gradient, so the backward pass visits single rows, with its lanes across the inputs.
"""

from typing import Any, NamedTuple

import numpy as np

from pellucid.kernels.curves import Segments, count_curves, curves_backward, curves_forward
from pellucid.kernels.dense import add_products, add_weight_gradient, fill
from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.optimiser import adam
from pellucid.kernels.training import class_error, next_noise
from pellucid.kernels.units import Links, exponentiate, weighted_distance
from pellucid.kernels.vector import (
    TILE,
    Floats,
    Indices,
    Ints,
    clip,
    exp,
    first_lane,
    fma,
    lanes_of,
    load,
    load_at,
    log,
    maximum,
    minimum,
    splat,
    store,
    store_at,
    total,
    where,
)

PAD = 8  # rows of `centres` and `roots` are padded with zeros to a multiple of this


class Clusters(NamedTuple):
    """Cluster k gives exp(sizes[k, 0]) · Σ (shared · roots · (x − centres))² + sizes[k, 1]."""

    shared: Floats  # one an input, so that what one cluster learns of a column serves them all
    centres: Floats
    roots: Floats
    sizes: Floats


class PrototypeNet(NamedTuple):
    segments: Segments
    logs: Floats  # of the segments' rises
    projection: Floats  # (m, inputs); its outputs follow the inputs in the tile
    projection_gradient: Floats
    first: int  # the clusters read the tile from here on
    bounds: Indices  # class c owns clusters bounds[c] to bounds[c + 1]
    clusters: Clusters
    gradient: Clusters
    anchors: Clusters  # roots and sizes are pulled to their means over the clusters


class PrototypeRows(NamedTuple):
    positions: Floats  # (tiles, inputs, TILE)
    labels: Floats  # (tiles, 4, TILE): class, weight, own noise, and a factor on small errors
    noise: Floats  # a pool of standard normal numbers, a power of two and a TILE long
    input_noise: float  # on every row, in standard deviations
    spans: Floats  # a standard deviation of each input's position


class RobustLoss(NamedTuple):
    robustness: float
    least_error: float  # smaller gradients are skipped
    least_rival: float  # so are rivals less than this share as likely as the strongest


@inline
def _list_links(net: PrototypeNet, width: int, links: Links, gains: Floats) -> None:
    """List the links that are not zero, so that the forward pass costs only what is left."""
    shared, centres, roots, sizes = net.clusters
    e = 0
    for k in range(len(centres)):
        links.starts[k] = e
        gains[k] = np.exp(sizes[k, 0])
        for j in range(width):
            slot, root = np.uint32(e), shared[j] * roots[k, j]
            links.source[slot] = j
            links.factor[slot] = root
            links.term[slot] = -root * centres[k, j]
            e += root != 0
    links.starts[len(centres)] = e


@inline
def _apply_curves(net: PrototypeNet, ranges: Floats) -> None:
    """Work out the rises, and keep centres that stand on the inputs within the inputs' ranges."""
    starts, means, rises, _ = net.segments
    for e in range(0, len(rises), PAD):
        store_at(rises, e, exp(load_at(net.logs, e, PAD)))
    if net.first:
        return
    for j in range(len(starts) - 1):
        low, height = np.float32(0), np.float32(starts[j] == starts[j + 1])
        for e in range(starts[j], starts[j + 1]):
            low -= rises[e] * means[e]
            height += rises[e]
        ranges[0, j], ranges[1, j] = low, low + height
    for k in range(len(net.clusters.centres)):
        centre = net.clusters.centres[k]
        for j in range(0, len(centre), PAD):
            least, most = load_at(ranges[0], j, PAD), load_at(ranges[1], j, PAD)
            store_at(centre, j, clip(load_at(centre, j, PAD), least, most))


@inline
def _finish_gradient(net: PrototypeNet) -> None:
    """Carry the gradients of rises and of whole roots to their parameters, and move the anchors."""
    shared, _, roots, sizes = net.clusters
    for e in range(len(net.logs)):
        net.segments.gradient[e] *= net.segments.rises[e]
    for j in range(0, len(shared), PAD):
        mean = to_shared = splat(0.0, PAD)
        for k in range(len(roots)):
            root, g = load_at(roots[k], j, PAD), load_at(net.gradient.roots[k], j, PAD)
            mean += root
            to_shared = fma(g, root, to_shared)
            store_at(net.gradient.roots[k], j, g * load_at(shared, j, PAD))
        store_at(net.gradient.shared, j, to_shared)
        for k in range(len(roots)):
            store_at(net.anchors.roots[k], j, mean / len(roots))
    size = np.float32(0)
    for k in range(len(sizes)):
        size += sizes[k, 0]
    for k in range(len(sizes)):
        net.anchors.sizes[k, 0] = size / len(sizes)


@inline
def _class_scores(
    x: Floats, net: PrototypeNet, links: Links, gains: Floats, scores: Floats, nearest: Floats
) -> None:
    for c in range(len(scores)):
        best, winner = splat(np.inf, TILE), splat(net.bounds[c], TILE)
        for k in range(net.bounds[c], net.bounds[c + 1]):
            distance = fma(weighted_distance(x, links, k), gains[k], net.clusters.sizes[k, 1])
            winner = where(distance < best, k, winner)
            best = minimum(distance, best)
        store(scores, c, -best)
        store(nearest, c, winner)


@inline
def _backward(row: Floats, k: int, g: float, net: PrototypeNet, gain: float, back: Floats) -> None:
    """Carry the gradient `g` of cluster k's distance to its parameters, and into `back`."""
    centre, root = net.clusters.centres[k], net.clusters.roots[k]
    to_centre, to_root = net.gradient.centres[k], net.gradient.roots[k]
    twice = np.float32(2) * g * gain
    distance = splat(0.0, PAD)
    for j in range(0, len(centre), PAD):
        s = load_at(root, j, PAD) * load_at(net.clusters.shared, j, PAD)
        gap = load_at(row, j, PAD) - load_at(centre, j, PAD)
        scaled = s * gap
        slope = s * scaled
        distance = fma(scaled, scaled, distance)
        store_at(to_centre, j, fma(slope, -twice, load_at(to_centre, j, PAD)))
        store_at(to_root, j, fma(scaled * gap, twice, load_at(to_root, j, PAD)))
        store_at(back, j, fma(slope, twice, load_at(back, j, PAD)))
    net.gradient.sizes[k, 0] += g * gain * total(distance)
    net.gradient.sizes[k, 1] += g


@kernel
def train(
    state: Floats,
    step: int,
    order: Ints,
    rates: Floats,
    net: PrototypeNet,
    rows: PrototypeRows,
    loss: RobustLoss,
    survey: Floats,
) -> None:
    """Cut the tiles of `order` into one batch for each of `rates`, and step after each.

    Given a `survey` (tiles, 3 + width, TILE) it trains nothing, and writes there each row's own
    nearest cluster, nearest rival, own probability and place in the clusters' space.
    """
    n_in, n_classes = rows.positions.shape[1], len(net.bounds) - 1
    n_clusters, padded = net.clusters.centres.shape
    depth = n_in + len(net.projection)
    width = depth - net.first
    slots = n_clusters * width + 1
    whole = np.empty(slots + n_clusters + 1, np.uint32)
    real = np.empty(
        (2 * depth + 2 * n_classes + n_in + 2 * padded) * TILE + 2 * slots + n_clusters, np.float32
    )
    tiles = real[: (2 * depth + 2 * n_classes + n_in + 2 * padded) * TILE].reshape((-1, TILE))
    x, to_x, noisy = tiles[:depth], tiles[depth : 2 * depth], tiles[2 * depth : 2 * depth + n_in]
    per_class = tiles[2 * depth + n_in :]
    scores, nearest = per_class[:n_classes], per_class[n_classes : 2 * n_classes]
    by_row = per_class[2 * n_classes :].reshape((2, TILE, padded))
    rest = real[tiles.size :]
    links = Links(whole[slots:], whole[:slots], rest[:slots], rest[slots : 2 * slots])
    gains = rest[2 * slots :]
    space, to_space = x[net.first :], to_x[net.first :]
    fill(per_class, 2 * n_classes + 2 * padded, 0.0)
    seed, n_curves = step, count_curves(net.segments)
    ranges = np.zeros((2, padded), np.float32)

    for b in range(len(rates)):
        _apply_curves(net, ranges)
        _list_links(net, width, links, gains)
        start, stop = b * len(order) // len(rates), (b + 1) * len(order) // len(rates)
        for t in order[start:stop]:
            positions = rows.positions[t]
            if not len(survey):
                level = load(rows.labels[t], 2) + rows.input_noise
                for j in range(n_in):
                    noise, seed = next_noise(rows.noise, seed)
                    top = max(net.segments.starts[j + 1] - net.segments.starts[j], 1)
                    moved = fma(noise * level, rows.spans[j], load(positions, j))
                    store(noisy, j, clip(moved, 0.0, top))
                positions = noisy
            curves_forward(positions, net.segments, x)
            fill(x[n_in:], depth - n_in, 0.0)
            add_products(x, net.projection, x[n_in:])
            _class_scores(space, net, links, gains, scores, nearest)

            label, weight = load(rows.labels[t], 0), load(rows.labels[t], 1)
            share = 1.0 / exponentiate(scores, n_classes)
            right = own = rival = strongest = splat(0.0, TILE)
            for c in range(n_classes):
                right = where(label == c, load(scores, c) * share, right)
            if len(survey):
                for c in range(n_classes):
                    own = where(label == c, load(nearest, c), own)
                    other = where(label == c, 0.0, load(scores, c))
                    rival = where(other > strongest, load(nearest, c), rival)
                    strongest = where(other > strongest, other, strongest)
                store(survey[t], 0, own)
                store(survey[t], 1, rival)
                store(survey[t], 2, right)
                for j in range(width):
                    store(survey[t], 3 + j, load(space, j))
                continue

            row_error = exp(loss.robustness * log(right)) * (1.0 - right)
            active = lanes_of(row_error * load(rows.labels[t], 3) > loss.least_error) & lanes_of(
                weight > 0.0
            )
            bits = active
            while bits:
                i = first_lane(bits)
                bits &= bits - 1
                row = by_row[0, i]
                for j in range(width):
                    row[j] = space[j, i]
            # Faint rivals are skipped, and the others take over their part of the gradient.
            for c in range(n_classes):
                strongest = maximum(where(label == c, 0.0, load(scores, c)), strongest)
            kept = splat(1e-30, TILE)
            for c in range(n_classes):
                other = where(label == c, 0.0, load(scores, c))
                other = where(other > loss.least_rival * strongest, other, 0.0)
                store(scores, c, other)
                kept += other
            weight *= row_error
            for c in range(n_classes):
                g = -weight * class_error(load(scores, c) / kept, c, label)
                store(scores, c, g)
                bits = lanes_of(g != 0.0) & active
                while bits:
                    i = first_lane(bits)
                    bits &= bits - 1
                    k: Any = np.uint32(nearest[c, i])
                    _backward(by_row[0, i], k, scores[c, i], net, gains[k], by_row[1, i])
            fill(to_x, depth, 0.0)
            while active:
                i = first_lane(active)
                active &= active - 1
                back = by_row[1, i]
                for j in range(width):
                    to_space[j, i] = back[j]
                    back[j] = 0.0
            add_weight_gradient(x, to_x[n_in:], net.projection_gradient)
            add_products(to_x[n_in:], net.projection.T[:n_curves], to_x)
            curves_backward(positions, net.segments, to_x)
        if not len(survey):
            _finish_gradient(net)
            adam(state, step + b + 1, rates[b], 1.0 / ((stop - start) * TILE))
