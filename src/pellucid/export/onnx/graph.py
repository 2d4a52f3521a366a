"""A model as an ONNX graph of standard operators.

Signals are (units, rows): ONNX Runtime vectorises along the last axis, and units are few.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from pellucid.export.names import unique
from pellucid.network.coding import GAP, Curve, Flag, Input
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Activation, Array, Dense, Distance, GroupMinimum, Layer, Product
from pellucid.network.model import Model
from pellucid.network.schema.column import Column

try:
    from onnx import ModelProto, helper, numpy_helper
except ImportError:
    raise ModuleNotFoundError("This needs the `onnx` extra: pip install onnx onnxruntime") from None

_OPSETS = (("", 17), ("ai.onnx.ml", 2))
_CURVES_AT_ONCE = 32  # their segments are summed by one matrix product, which is mostly zeros
_CANCELLATION = 1000  # past this, the terms of r x² − 2 r c x + r c² need float64


class _Graph:
    """Nodes in the making. An operand is a signal's name, or a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._numbers = count()

    def __call__(self, operator: str, *operands: Any, out: str = "", **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        out = out or f"pellucid/{operator}{next(self._numbers)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def _constant(self, value: Any) -> str:
        array = np.float32(value) if isinstance(value, float) else value
        name = f"pellucid/constant{next(self._numbers)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def cast(self, x: str, dtype: Any) -> str:
        return self("Cast", x, to=_element(dtype))

    def join(self, parts: Sequence[str]) -> str:
        return parts[0] if len(parts) == 1 else self("Concat", *parts, axis=0)

    def pick(self, x: str, width: int, units: Sequence[int]) -> str:
        whole = list(units) == list(range(width))
        return x if whole else self("Gather", x, np.array(units, np.int64))


def _element(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _each(values: Any) -> Array:
    """One constant a unit."""
    return np.asarray(values, np.float32)[:, None]


def input_types(model: Model) -> dict[str, Any]:
    """The graph's inputs: `X` alone, or one a column. A shifted column needs float64."""
    if all(column.kind != "category" for column in model.columns):
        return {"X": np.float64 if any(c.shifted for c in model.columns) else np.float32}
    names = unique([c.name or "column" for c in model.columns], output_names(model))
    return {
        name: object if c.kind == "category" else np.float64 if c.shifted else np.float32
        for name, c in zip(names, model.columns, strict=True)
    }


def output_names(model: Model) -> tuple[str, ...]:
    return ("label", "probabilities") if isinstance(model.head, Classes) else ("prediction",)


def label_array(head: Classes) -> Array:
    """The labels in a type that ONNX has: booleans, int64, float64, or else text."""
    plain = np.array(head.labels)
    if plain.dtype.kind in "bif" and plain.tolist() == list(head.labels):
        return plain
    return np.array([str(label) for label in head.labels], object)


def onnx_graph(model: Model, name: str = "model") -> ModelProto:
    """The whole model, from raw values to labels and probabilities, or to predictions."""
    g, network, types = _Graph(), model.network, input_types(model)
    if all(column.kind != "category" for column in model.columns):
        shape: list[str | int] = ["rows", len(model.columns)]
        x = g("Transpose", _shifted(g, "X", model.columns))
    else:
        shape = ["rows", 1]
        x = g.join([_column(g, *pair) for pair in zip(types, model.columns, strict=True)])
    x = _coding(g, x, network.n_columns, network.inputs)
    for layer, n_in in zip(network.layers, network.widths, strict=False):
        x = _layer(g, x, n_in, layer)
    head = model.head
    outputs = _classes(g, x, head) if isinstance(head, Classes) else _quantities(g, x, head)
    inputs = [helper.make_tensor_value_info(n, _element(t), shape) for n, t in types.items()]
    return helper.make_model(
        helper.make_graph(g.nodes, name, inputs, outputs, g.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS],
        ir_version=8,
        producer_name="Pellucid",
        doc_string=f"Model {model.hash}",
    )


def _shifted(g: _Graph, x: str, columns: Sequence[Column]) -> str:
    if not any(column.shifted for column in columns):
        return x
    offsets, scales = np.array([(c.offset, c.scale) for c in columns], np.float64).T
    return g.cast(g("Mul", g("Sub", x, offsets), scales), np.float32)


def _column(g: _Graph, x: str, column: Column) -> str:
    if column.kind == "category":
        x = g(
            "LabelEncoder",
            x,
            domain="ai.onnx.ml",
            keys_strings=[*column.categories, ""],
            values_floats=[*map(float, range(len(column.categories))), np.nan],
            default_float=np.nan,
        )
    return g("Reshape", _shifted(g, x, [column]), np.array([1, -1]))


def _coding(g: _Graph, x: str, width: int, inputs: Sequence[Input]) -> str:
    gaps = g("IsNaN", x)
    x = g("Where", gaps, -np.inf, x)
    curves = [coded for coded in inputs if isinstance(coded, Curve)]
    flags = [coded for coded in inputs if isinstance(coded, Flag)]
    parts = [
        _curves(g, x, gaps, width, curves[start : start + _CURVES_AT_ONCE])
        for start in range(0, len(curves), _CURVES_AT_ONCE)
    ]
    if flags:
        codes = _each([-np.inf if flag.code == GAP else flag.code for flag in flags])
        raised = g("Equal", g.pick(x, width, [flag.column for flag in flags]), codes)
        parts.append(g.cast(raised, np.float32))
    order = np.argsort([isinstance(coded, Flag) for coded in inputs], kind="stable")
    return g.pick(g.join(parts), len(inputs), order.argsort().tolist())


def _curves(g: _Graph, x: str, gaps: str, width: int, curves: Sequence[Curve]) -> str:
    """Each is its first value, plus each segment's rise times the share of it that x has passed."""
    owners = np.repeat(np.arange(len(curves)), [len(curve.knots) - 1 for curve in curves])
    knots = np.concatenate([curve.knots[:-1] for curve in curves])
    runs = np.concatenate([np.diff(curve.knots) for curve in curves])
    rises = np.zeros((len(curves), len(owners)), np.float32)
    rises[owners, np.arange(len(owners))] = np.concatenate([np.diff(c.values) for c in curves])
    x = g("Sub", g.pick(x, width, [curves[j].column for j in owners.tolist()]), _each(knots))
    passed = g("Clip", g("Mul", x, _each(1 / runs.clip(1e-38))), 0.0, 1.0)
    coded = g("Gemm", rises, passed, _each([curve.values[0] for curve in curves]))
    missing = g.cast(g.pick(gaps, width, [curve.column for curve in curves]), np.float32)
    return g("Add", coded, g("Mul", missing, _each([c.fill - c.values[0] for c in curves])))


def _layer(g: _Graph, x: str, n_in: int, layer: Layer) -> str:
    match layer:
        case Dense(weights, bias):
            return g("Gemm", weights, x, _each(bias))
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


def _distance(g: _Graph, x: str, layer: Distance) -> str:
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


def _activation(g: _Graph, x: str, kind: str) -> str:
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


def _classes(g: _Graph, scores: str, head: Classes) -> list[Any]:
    labels = label_array(head)
    g("Gather", labels, g("ArgMax", scores, axis=0, keepdims=0), out="label")
    logits = g("Mul", scores, float(head.sharpness))
    if head.correction:
        logits = g("Add", logits, _each(head.correction))
    g("Softmax", g("Transpose", logits), axis=1, out="probabilities")
    return [
        helper.make_tensor_value_info("label", _element(labels.dtype), ["rows"]),
        helper.make_tensor_value_info("probabilities", _element(np.float32), ["rows", head.width]),
    ]


def _quantities(g: _Graph, scores: str, head: Quantities) -> list[Any]:
    """In float64, like Python's, so that a large offset does not swallow the answer."""
    scaled = g("Mul", g.cast(scores, np.float64), np.array(head.scales, np.float64)[:, None])
    placed = g("Add", scaled, np.array(head.offsets, np.float64)[:, None])
    if head.flat:
        g("Reshape", placed, np.array([-1]), out="prediction")
    else:
        g("Transpose", placed, out="prediction")
    shape: list[str | int] = ["rows"] if head.flat else ["rows", head.width]
    return [helper.make_tensor_value_info("prediction", _element(np.float64), shape)]


def onnx_feed(model: Model, raw: Array) -> dict[str, Array]:
    """The graph's inputs for rows of raw numbers and categories' indices."""
    types = input_types(model)
    if all(column.kind != "category" for column in model.columns):
        return {"X": raw.astype(types["X"])}
    feed = {}
    for (name, dtype), column, cells in zip(types.items(), model.columns, raw.T, strict=True):
        if column.kind == "category":
            cells = np.array([*column.categories, ""], object)[
                np.nan_to_num(cells, nan=-1).astype(int)
            ]
        feed[name] = cells.astype(dtype)[:, None]
    return feed
