"""A model as an ONNX graph of standard operators: its inputs and its outputs."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from pellucid.export.names import unique
from pellucid.export.onnx.layers import network_nodes
from pellucid.export.onnx.nodes import Graph, each
from pellucid.export.signals.onnx import INPUT, window_values
from pellucid.network.guard import STATUSES
from pellucid.network.heads import Classes, Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import Column


def input_types(model: Model) -> dict[str, Any]:
    """The graph's inputs: `X` alone, or one a column. A shifted column needs float64."""
    if model.signals:
        return {INPUT: np.float32}
    if all(column.kind != "category" for column in model.columns):
        return {"X": np.float64 if any(c.shifted for c in model.columns) else np.float32}
    names = unique([c.name or "column" for c in model.columns], _answer_names(model))
    return {
        name: object if c.kind == "category" else np.float64 if c.shifted else np.float32
        for name, c in zip(names, model.columns, strict=True)
    }


def output_names(model: Model, status: bool) -> list[str]:
    """The status's name gives way to a column that is called so."""
    return _answer_names(model) + (unique(["status"], input_types(model)) if status else [])


def _answer_names(model: Model) -> list[str]:
    names = ["label", "probabilities"] if isinstance(model.head, Classes) else ["prediction"]
    return [*names, "features"] if model.signals else names


def label_array(head: Classes) -> Array:
    """The labels in a type that ONNX has: booleans, int64, float64, or else text."""
    plain = np.array(head.labels)
    if plain.dtype.kind in "bif" and plain.tolist() == list(head.labels):
        return plain
    return np.array([str(label) for label in head.labels], object)


def onnx_content(model: Model, name: str, status: bool) -> bytes:
    """The whole model, from raw values to labels and probabilities, or to predictions."""
    g, head = Graph(), model.head
    inputs, values = window_values(g, model.signals) if model.signals else _values(g, model)
    scores = network_nodes(g, values, model.network)
    outputs = _classes(g, scores, head) if isinstance(head, Classes) else _targets(g, scores, head)
    if model.signals:
        g("Transpose", values, out="features")
        outputs.append(g.declare("features", np.float32, ["rows", len(model.columns)]))
    if status:
        outputs.append(_status(g, values, scores, model))
    return g.finished(name, inputs, outputs, f"Model {model.hash}")


def _values(g: Graph, model: Model) -> tuple[list[Any], str]:
    """The graph's inputs, and the column values (columns, rows) that they give."""
    types, columns = input_types(model), model.columns
    if all(column.kind != "category" for column in columns):
        inputs = [g.declare("X", types["X"], ["rows", len(columns)])]
        return inputs, g("Transpose", _numbers(g, "X", columns))
    inputs = [g.declare(name, dtype, ["rows", 1]) for name, dtype in types.items()]
    return inputs, g.join([_column(g, *pair) for pair in zip(types, columns, strict=True)])


def _numbers(g: Graph, x: str, columns: Sequence[Column]) -> str:
    """Raw numbers (rows, columns) as values: a marker is a gap, and the rest are shifted."""
    dtype = np.float64 if any(column.shifted for column in columns) else np.float32
    for markers in zip_longest(*(column.markers for column in columns), fillvalue=np.nan):
        with np.errstate(over="ignore"):
            x = g("Where", g("Equal", x, np.array(markers, dtype)), np.array(np.nan, dtype), x)
    if dtype is np.float32:
        return x
    offsets, scales = np.array([(c.offset, c.scale) for c in columns], np.float64).T
    return g.cast(g("Mul", g("Sub", x, offsets), scales), np.float32)


def _column(g: Graph, x: str, column: Column) -> str:
    if column.kind == "category":
        x = g(
            "LabelEncoder",
            x,
            domain="ai.onnx.ml",
            keys_strings=[*column.categories, ""],
            values_floats=[*map(float, range(len(column.categories))), np.nan],
            default_float=np.nan,
        )
    else:
        x = _numbers(g, x, [column])
    return g("Reshape", x, np.array([1, -1]))


def _classes(g: Graph, scores: str, head: Classes) -> list[Any]:
    labels = label_array(head)
    g("Gather", labels, g("ArgMax", scores, axis=0, keepdims=0), out="label")
    logits = g("Mul", scores, float(head.sharpness))
    if head.correction:
        logits = g("Add", logits, each(head.correction))
    g("Softmax", g("Transpose", logits), axis=1, out="probabilities")
    return [
        g.declare("label", labels.dtype, ["rows"]),
        g.declare("probabilities", np.float32, ["rows", head.width]),
    ]


def _targets(g: Graph, scores: str, head: Quantities) -> list[Any]:
    """In float64, like Python's, so that a large offset does not swallow the answer."""
    scaled = g("Mul", g.cast(scores, np.float64), np.array(head.scales, np.float64)[:, None])
    placed = g("Add", scaled, np.array(head.offsets, np.float64)[:, None])
    if head.never_negative:
        floors = [[0 if k in head.never_negative else -np.inf] for k in range(head.width)]
        placed = g("Max", placed, np.array(floors, np.float64))
    if head.flat:
        g("Reshape", placed, np.array([-1]), out="prediction")
    else:
        g("Transpose", placed, out="prediction")
    return [g.declare("prediction", np.float64, ["rows"] if head.flat else ["rows", head.width])]


def _status(g: Graph, values: str, scores: str, model: Model) -> Any:
    guard, name = model.guard, output_names(model, status=True)[-1]
    assert guard
    familiarity = network_nodes(g, values, guard.familiarity)
    familiar_status: str | Array = np.array(0)
    if isinstance(model.head, Classes):
        winner = g("Equal", g("ArgMax", scores, axis=0), np.arange(model.head.width)[:, None])
        best, second = (
            g("ReduceMax", x, axes=[0]) for x in (scores, g("Where", winner, -np.inf, scores))
        )
        margin = g("Sub", best, second)
        shortfall = g("Relu", g("Sub", float(guard.clear_margin), margin))
        familiarity = g("Sub", familiarity, g("Mul", shortfall, float(guard.margin_price)))
        familiar_status = g.cast(g("Less", margin, float(guard.least_margin)), np.int64)
    unfamiliar = g("Less", familiarity, float(guard.least_familiarity))
    index = g("Reshape", g("Where", unfamiliar, np.array(2), familiar_status), np.array([-1]))
    g("Gather", np.array(STATUSES, object), index, out=name)
    return g.declare(name, object, ["rows"])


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
