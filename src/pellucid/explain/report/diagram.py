"""Where each neuron and link of a network stands in its diagram."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Activation, Array, Dense, Distance, GroupMinimum, Product
from pellucid.network.literal import expand
from pellucid.network.model import Model

_WIDTH, _LEFT, _RIGHT, _TOP, _PITCH = 960, 190, 800, 48, 22  # pixels
_MOST_NODES = 32  # drawn in one layer
_MOST_LINKS = 260  # drawn between two layers
_LITERAL_CLUSTERS, _LITERAL_CLASSES = 8, 4


class Node(NamedTuple):
    x: float
    y: float
    kind: str
    unit: int
    group: int | None  # the class that it serves


class Link(NamedTuple):
    start: Node
    end: Node
    strength: float  # 0 to 1
    negative: bool


class Heading(NamedTuple):
    x: float
    kind: str
    units: int
    drawn: int


class Diagram(NamedTuple):
    width: float
    height: float
    headings: list[Heading]
    nodes: list[Node]
    links: list[Link]
    literal: bool  # whether these are the two-input neurons of `Model.expand`
    complete: bool


@dataclass(frozen=True)
class _Stage:
    kind: str
    weights: Array  # (units, units of the stage before)
    wires: Array  # which units only pass a signal on


def draw_network(model: Model, shares: Array) -> Diagram:
    """A layer that is too wide shows an even sample of its units. `shares` ranks the columns."""
    network, last = model.network, model.network.layers[-1]
    sizes = last.sizes if isinstance(last, GroupMinimum) else ()
    literal = 0 < len(sizes) <= _LITERAL_CLASSES and sum(sizes) <= _LITERAL_CLUSTERS
    stages = _stages(expand(network) if literal else network)
    used = np.array(network.used_columns)
    shown = [used[np.argsort(-shares[used], kind="stable")[:_MOST_NODES]]]
    shown += [_spread(len(stage.weights)) for stage in stages]
    if isinstance(last, GroupMinimum) and len(sizes) > _MOST_NODES:
        shown[-1] = np.unique(last.groups[shown[-2]])
    rows = max(map(len, shown))
    roomy = ("cluster", "projection") if literal else ()  # these have many links each
    steps = np.cumsum([0, *(3 if stage.kind in roomy else 1 for stage in stages)])
    xs = (_LEFT + (_RIGHT - _LEFT) * steps / steps[-1]).tolist()

    def column(x: float, units: Array, kinds: list[str], groups: Array | None) -> list[Node]:
        ys = _TOP + _PITCH * max(rows, 6) * (np.arange(len(units)) + 0.5) / len(units)
        return [
            Node(x, y, kind, unit, None if groups is None else int(groups[unit]))
            for y, kind, unit in zip(ys.tolist(), kinds, units.tolist(), strict=True)
        ]

    before = column(xs[0], shown[0], ["column"] * len(shown[0]), None)
    headings, nodes = [Heading(xs[0], "column", len(used), len(before))], list(before)
    links: list[Link] = []
    for stage, x, units in zip(stages, xs[1:], shown[1:], strict=True):
        weights = stage.weights[units][:, [node.unit for node in before]]
        kind, groups = stage.kind, None
        if stage is stages[-1]:
            kind = "class" if isinstance(model.head, Classes) else "target"
            groups = np.arange(model.head.width) if kind == "class" else None
        elif kind == "cluster" and isinstance(last, GroupMinimum):
            groups = last.groups
        elif literal and kind != "projection":  # untangle: stand level with the sources
            order = np.argsort((weights != 0) @ [n.y for n in before] / (weights != 0).sum(1))
            units, weights = units[order], weights[order]
        kinds = ["wire" if literal and stage.wires[unit] else kind for unit in units]
        after = column(x, units, kinds, groups)
        links += _links(weights, before, after)
        headings.append(Heading(x, kind, len(stage.weights), len(after)))
        nodes += (before := after)
    complete = len(links) == sum(np.count_nonzero(stage.weights) for stage in stages)
    height = _TOP + _PITCH * max(rows, 6) + 8
    return Diagram(_WIDTH, height, headings, nodes, links, literal, complete)


def _spread(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, _MOST_NODES)).round().astype(np.intp)


def _links(weights: Array, starts: list[Node], ends: list[Node]) -> list[Link]:
    sizes = np.abs(weights) / np.abs(weights).max(1, keepdims=True).clip(1e-30)
    ties = np.random.default_rng(0).random(sizes.size)  # so that equal links thin out evenly
    strongest = np.lexsort((ties, -sizes.ravel()))[:_MOST_LINKS]
    return [
        Link(starts[j], ends[i], float(sizes[i, j]), bool(weights[i, j] < 0))
        for i, j in zip(*np.unravel_index(strongest, sizes.shape), strict=True)
        if sizes[i, j]
    ]


def _stages(network: Network) -> list[_Stage]:
    """One stage for each layer of units. The first reads columns, whatever their inputs."""
    stages: list[_Stage] = []
    for layer, n_in in zip(network.layers, network.widths, strict=False):
        match layer:
            case Dense(weights, bias):
                wires = ((weights != 0).sum(1) == 1) & (weights.sum(1) == 1) & (bias == 0)
                stages.append(_Stage("sum", weights, wires))
            case Distance():
                stages = [replace(s, kind="projection") if s.kind == "sum" else s for s in stages]
                stages.append(_Stage("cluster", layer.strengths, np.zeros(len(layer.scales), bool)))
            case GroupMinimum(sizes):
                members = layer.groups == np.arange(len(sizes))[:, None]
                stages.append(_Stage("least", members.astype(float), np.zeros(len(sizes), bool)))
            case Product(factors):
                links = np.array([np.isin(np.arange(n_in), f) for f in factors], float)
                stages.append(_Stage("gate", links, links.sum(1) == 1))
            case Activation(kind) if stages:
                threshold = kind in ("above_zero", "at_least_zero")
                name = "unit" if stages[-1].kind in ("cluster", "unit") else "neuron"
                stages[-1] = replace(stages[-1], kind="comparison" if threshold else name)
    stages[0] = replace(stages[0], weights=_by_column(network, stages[0].weights))
    return stages


def _by_column(network: Network, weights: Array) -> Array:
    """Each unit's largest weight among a column's inputs."""
    merged = np.zeros((len(weights), network.n_columns))
    for coded, own in zip(network.inputs, weights.T, strict=True):
        held = merged[:, coded.column]
        merged[:, coded.column] = np.where(np.abs(own) > np.abs(held), own, held)
    return merged
