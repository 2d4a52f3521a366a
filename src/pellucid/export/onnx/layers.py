"""A network as ONNX nodes.

Signals are (units, rows): ONNX Runtime vectorises along the last axis, and units are few.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pellucid.export.onnx.nodes import Graph, each
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup, Step
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Dense, Distance, GroupMinimum, Layer, Product

_CURVES_AT_ONCE = 32  # their segments are summed by one matrix product, which is mostly zeros
_CANCELLATION = 1000  # past this, the terms of r x² − 2 r c x + r c² need float64


def network_nodes(g: Graph, x: str, network: Network) -> str:
    """The network's outputs (outputs, rows), from column values (columns, rows)."""
    x = _coding(g, x, network.n_columns, network.inputs)
    for layer, n_in in zip(network.layers, network.widths, strict=False):
        x = _layer(g, x, n_in, layer)
    return x


def _coding(g: Graph, x: str, width: int, inputs: Sequence[Input]) -> str:
    """Inputs of one kind are made together, and then put back in order."""
    gaps = g("IsNaN", x)
    x = g("Where", gaps, -np.inf, x)
    makers: dict[type, Any] = {Curve: _curves, Flag: _flags, Step: _steps, Lookup: _lookups}
    parts, order = [], []
    for kind, make in makers.items():
        own = [j for j, coded in enumerate(inputs) if isinstance(coded, kind)]
        at_once = _CURVES_AT_ONCE if kind is Curve else len(inputs)
        for start in range(0, len(own), at_once):
            parts.append(make(g, x, gaps, width, [inputs[j] for j in own[start : start + at_once]]))
        order += own
    return g.pick(g.join(parts), len(inputs), np.argsort(order).tolist())


def _flags(g: Graph, x: str, gaps: str, width: int, flags: Sequence[Flag]) -> str:
    codes = each([-np.inf if flag.code == GAP else flag.code for flag in flags])
    raised = g("Equal", g.pick(x, width, [flag.column for flag in flags]), codes)
    return g.cast(raised, np.float32)


def _steps(g: Graph, x: str, gaps: str, width: int, steps: Sequence[Step]) -> str:
    columns = [step.column for step in steps]
    above = g("Greater", g.pick(x, width, columns), each([step.limit for step in steps]))
    holds = g.cast(g("Equal", above, np.array([[step.above] for step in steps])), np.float32)
    return g("Where", g.pick(gaps, width, columns), each([step.fill for step in steps]), holds)


def _lookups(g: Graph, x: str, gaps: str, width: int, lookups: Sequence[Lookup]) -> str:
    """One table holds them all, each with its fill just before its first category."""
    table = np.concatenate([(lookup.fill, *lookup.values) for lookup in lookups], dtype=np.float32)
    sizes = np.array([[len(lookup.values) + 1] for lookup in lookups], np.int64)
    codes = g("Max", g.pick(x, width, [lookup.column for lookup in lookups]), -1.0)
    return g("Gather", table, g("Add", g.cast(codes, np.int64), sizes.cumsum(0) - sizes + 1))


def _curves(g: Graph, x: str, gaps: str, width: int, curves: Sequence[Curve]) -> str:
    """Each is its first value, plus each segment's rise times the share of it that x has passed."""
    owners = np.repeat(np.arange(len(curves)), [len(curve.knots) - 1 for curve in curves])
    knots = np.concatenate([curve.knots[:-1] for curve in curves])
    runs = np.concatenate([np.diff(curve.knots) for curve in curves])
    rises = np.zeros((len(curves), len(owners)), np.float32)
    rises[owners, np.arange(len(owners))] = np.concatenate([np.diff(c.values) for c in curves])
    x = g("Sub", g.pick(x, width, [curves[j].column for j in owners.tolist()]), each(knots))
    passed = g("Clip", g("Mul", x, each(1 / runs.clip(1e-38))), 0.0, 1.0)
    coded = g("Gemm", rises, passed, each([curve.values[0] for curve in curves]))
    missing = g.cast(g.pick(gaps, width, [curve.column for curve in curves]), np.float32)
    return g("Add", coded, g("Mul", missing, each([c.fill - c.values[0] for c in curves])))


def _layer(g: Graph, x: str, n_in: int, layer: Layer) -> str:
    match layer:
        case Dense(weights, bias):
            return g("Gemm", weights, x, each(bias))
        case Distance():
            return _distance(g, x, layer)
        case Activation(kind, slope, span):
            start, stop = span or (0, n_in)
            spans = (range(start), range(start, stop), range(stop, n_in))
            parts = [g.pick(x, n_in, units) if units else "" for units in spans]
            if parts[1]:
                sloped = parts[1] if slope == 1 else g("Mul", parts[1], float(slope))
                parts[1] = _activation(g, sloped, kind)
            return g.join([part for part in parts if part])
        case GroupMinimum(sizes):
            groups = np.split(np.arange(n_in), np.cumsum(sizes[:-1], dtype=int))
            least = [g("ReduceMin", g.pick(x, n_in, own.tolist()), axes=[0]) for own in groups]
            return g("Neg", g.join(least))
        case Product(factors):
            passes = np.array([len(pair) == 1 for pair in factors])[:, None]
            second = g("Where", passes, 1.0, g.pick(x, n_in, [pair[-1] for pair in factors]))
            return g("Mul", g.pick(x, n_in, [pair[0] for pair in factors]), second)


def _distance(g: Graph, x: str, layer: Distance) -> str:
    """Multiplied out, so that matrix products do the work."""
    strengths, centres = layer.strengths.astype(np.float64), layer.centres.astype(np.float64)
    squares = (strengths * centres**2).sum(1)
    wide = squares.max() > _CANCELLATION
    dtype = np.float64 if wide else np.float32
    x = g.cast(x, dtype) if wide else x
    if len(layer.relevances) == 1:
        second = g("MatMul", layer.relevances.astype(dtype), g("Mul", x, x))
        factors = np.column_stack([-2 * strengths * centres, layer.scales])
    else:
        second = g("Mul", x, x)
        factors = np.column_stack([-2 * strengths * centres, strengths])
    terms = (squares + layer.offsets)[:, None]
    out = g("Gemm", factors.astype(dtype), g.join([x, second]), terms.astype(dtype))
    return g.cast(out, np.float32) if wide else out


def _activation(g: Graph, x: str, kind: str) -> str:
    match kind:
        case "linear":
            return x
        case "above_zero":
            return g.cast(g("Greater", x, 0.0), np.float32)
        case "at_least_zero":
            return g.cast(g("GreaterOrEqual", x, 0.0), np.float32)
        case "gaussian":
            return g("Exp", g("Mul", g("Min", x, 120.0), -0.5))  # stops short of slow denormals
        case "thin_plate":
            return g("Mul", g("Mul", x, 0.5), g("Log", g("Max", x, 1e-30)))
        case "multiquadric":
            return g("Sqrt", g("Add", x, 1.0))
        case "inverse_multiquadric":
            return g("Reciprocal", _activation(g, x, "multiquadric"))
    return g({"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}[kind], x)
