"""The network's precise decision procedure, as data and as a short program in Python."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from pellucid.explain.wording import raw_number
from pellucid.network.coding import GAP, Curve, Input, Lookup, Step
from pellucid.network.heads import Classes
from pellucid.network.layers import Activation, Dense, Distance, GroupMinimum, Layer, Product
from pellucid.network.model import as_model
from pellucid.network.schema.column import Column

Operation = dict[str, Any]

_FUNCTIONS = {
    "linear": "x",
    "above_zero": "float(x > 0)",
    "at_least_zero": "float(x >= 0)",
    "sigmoid": "0.5 + 0.5 * math.tanh(x / 2)",
    "tanh": "math.tanh(x)",
    "relu": "max(x, 0)",
    "gaussian": "math.exp(-x / 2)",
    "thin_plate": "x / 2 * math.log(x) if x > 0 else 0",
    "multiquadric": "math.sqrt(x + 1)",
    "inverse_multiquadric": "1 / math.sqrt(x + 1)",
}
_CODINGS = ("curve", "above", "at_most", "lookup", "equals", "unknown", "missing")
_PER_LINE = 3  # points of a curve, or entries of a lookup
_PURPOSES = dict.fromkeys(_CODINGS, "Inputs, from the columns") | {
    "sum": "Weighted sums",
    "distance": "Squared distances to the centres",
    "minus_least": "Each class scores by its best cluster",
    "product": "Gates",
}
_OPENING = '''\
# Model {model}, in full. It works in 32-bit floats, so a row within their rounding
# of a tie may go either way. Give categories as text, and a gap as None.
{imports}

def is_gap(x):
    return x is None or x != x


def curve(x, points, missing):
    """Join the points with straight lines, and stay level beyond them."""
    if is_gap(x):
        return missing
    for (x0, y0), (x1, y1) in zip(points, points[1:]):
        if x <= x1:
            return y0 + (y1 - y0) * max(x - x0, 0) / (x1 - x0)
    return points[-1][1]

'''


def exact_procedure(model: Any) -> dict[str, Any]:
    """The network's whole arithmetic, as plain data.

    Parameters
    ----------
    model : Model or fitted estimator

    Returns
    -------
    dict
        `model` is the hash, and `markers` the numbers that stand for a gap in each column. Work the
        named `steps` out in order; `outputs` then gives the answer. The class with the highest
        output wins, and the first of them on a tie. A quantity is offset + scale · output, or its
        `least` if it has one and that is more.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.exact_procedure(model)["outputs"]
    [{'step': 'score0', 'class': 'hot'}, {'step': 'score1', 'class': 'ok'}]
    """
    model = as_model(model)
    steps = [_coding(coded, model.columns[coded.column]) for coded in model.network.inputs]
    names = [_input_name(j, step) for j, step in enumerate(steps)]
    steps = [{"name": name} | step for name, step in zip(names, steps, strict=True)]
    layers = model.network.layers
    for depth, layer in enumerate(layers):
        stem = "score" if depth == len(layers) - 1 else f"layer{depth + 1}_"
        if isinstance(layer, Distance) and sum(isinstance(x, Distance) for x in layers) == 1:
            stem = "cluster"
        own = [{"name": f"{stem}{k}"} | step for k, step in enumerate(_steps(layer, names))]
        names = [step["name"] for step in own]
        steps += own
    head = model.head
    if isinstance(head, Classes):
        outputs = [{"step": x, "class": label} for x, label in zip(names, head.labels, strict=True)]
    else:
        outputs = [
            {"step": x, "target": target, "offset": offset, "scale": scale}
            for x, target, offset, scale in zip(
                names, head.names, head.offsets, head.scales, strict=True
            )
        ]
        for k in head.never_negative:
            outputs[k]["least"] = 0.0
    markers = {column.name: column.markers for column in model.columns if column.markers}
    return {"model": model.hash, "markers": markers, "steps": steps, "outputs": outputs}


def _short(x: float) -> float:
    """The shortest decimal that is the same float32."""
    return float(str(np.float32(x)))


def _coding(coded: Input, column: Column) -> Operation:
    if isinstance(coded, Curve):
        points = [
            (raw_number(column, x), _short(y))
            for x, y in zip(coded.knots, coded.values, strict=True)
        ]
        return {
            "do": "curve",
            "column": column.name,
            "points": points,
            "missing": _short(coded.fill),
        }
    if isinstance(coded, Step):
        return {
            "do": "above" if coded.above else "at_most",
            "column": column.name,
            "limit": raw_number(column, coded.limit),
            "missing": int(coded.fill),
        }
    if isinstance(coded, Lookup):
        return {
            "do": "lookup",
            "column": column.name,
            "values": dict(zip(column.categories, map(_short, coded.values), strict=True)),
            "missing": _short(coded.fill),
        }
    if coded.code != GAP:
        return {"do": "equals", "column": column.name, "category": column.categories[coded.code]}
    if column.kind == "category":
        return {"do": "unknown", "column": column.name, "categories": column.categories}
    return {"do": "missing", "column": column.name}


def _input_name(j: int, step: Operation) -> str:
    """A name after the column's. Its number keeps it apart from every other name."""
    detail = step.get("category", "" if step["do"] in ("curve", "lookup") else step["do"])
    slug = "_".join(re.findall(r"\w+", f"{step['column']} {detail}"))[:40]
    name = f"x{j}_{slug}".rstrip("_")
    return name if name.isidentifier() else f"x{j}"


def _steps(layer: Layer, inputs: list[str]) -> Iterator[Operation]:
    match layer:
        case Dense(weights, bias):
            for row, constant in zip(weights, bias, strict=True):
                terms = [{"of": inputs[j], "weight": _short(row[j])} for j in row.nonzero()[0]]
                yield {"do": "sum", "constant": _short(constant), "terms": terms}
        case Distance(centres, _, _, offsets):
            for row, centre, constant in zip(layer.strengths, centres, offsets, strict=True):
                terms = [
                    {"of": inputs[j], "weight": _short(row[j]), "centre": _short(centre[j])}
                    for j in row.nonzero()[0]
                ]
                yield {"do": "distance", "constant": _short(constant), "terms": terms}
        case Activation(kind, slope, span):
            for j, name in enumerate(inputs):
                acts = j in range(*span or (len(inputs),))
                yield {"do": kind if acts else "linear", "of": name, "slope": slope if acts else 1}
        case GroupMinimum(sizes):
            for size, end in zip(sizes, accumulate(sizes), strict=True):
                yield {"do": "minus_least", "of": inputs[end - size : end]}
        case Product(factors):
            for pair in factors:
                yield {"do": "product", "of": [inputs[j] for j in pair]}


def exact_program(model: Any) -> str:
    """The network as Python source that needs no library.

    Parameters
    ----------
    model : Model or fitted estimator

    Returns
    -------
    str
        It defines `decide(row)`, where `row` maps each column's name to its value.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> exec(explain.exact_program(model))
    >>> decide({"x0": 95, "x1": 1})
    'hot'
    """
    model = as_model(model)
    procedure = exact_procedure(model)
    steps, outputs = procedure["steps"], procedure["outputs"]
    functions = "".join(
        f"\ndef {kind}(x):\n    return {body}\n\n"
        for kind, body in _FUNCTIONS.items()
        if any(step["do"] == kind for step in steps)
    )
    lines = []
    if markers := procedure["markers"]:
        lines.append(f"markers = {markers!r}  # these stand for gaps")
        lines.append("row = {k: None if x in markers.get(k, ()) else x for k, x in row.items()}")
    for purpose, alike in groupby(steps, lambda step: _PURPOSES.get(step["do"], "Activations")):
        lines += [f"# {purpose}", *(line for step in alike for line in _statements(step))]
    if isinstance(model.head, Classes):
        scores = ", ".join(f"{x['class']!r}: {x['step']}" for x in outputs)
        lines += [f"scores = {{{scores}}}", "return max(scores, key=scores.get)"]
    else:
        lines.append(f"return {', '.join(map(_quantity, outputs))}")
    imports = "import math\n" if "math." in functions else ""
    opening = _OPENING.format(model=model.hash, imports=imports)
    return f"{opening}{functions}\ndef decide(row):\n" + "".join(f"    {x}\n" for x in lines)


def _quantity(output: Operation) -> str:
    total = f"{output['offset']!r} + {output['scale']!r} * {output['step']}"
    return f"max({total}, {output['least']})" if "least" in output else total


def _wrapped(items: list[str]) -> Iterator[str]:
    for i in range(0, len(items), _PER_LINE):
        yield f"    {', '.join(items[i : i + _PER_LINE])},"


def _statements(step: Operation) -> Iterator[str]:
    name, value = step["name"], f"row[{step.get('column')!r}]"
    match step["do"]:
        case "curve":
            yield f"{name} = curve({value}, missing={step['missing']}, points=["
            yield from _wrapped(list(map(str, step["points"])))
            yield "])"
        case "above" | "at_most":
            test = f"{value} {'>' if step['do'] == 'above' else '<='} {step['limit']}"
            yield f"{name} = {step['missing']} if is_gap({value}) else {test}"
        case "lookup":
            yield f"{name} = {{"
            yield from _wrapped([f"{key!r}: {x}" for key, x in step["values"].items()])
            yield f"}}.get({value}, {step['missing']})"
        case "equals":
            yield f"{name} = {value} == {step['category']!r}"
        case "unknown":
            yield f"{name} = {value} not in {step['categories']!r}"
        case "missing":
            yield f"{name} = is_gap({value})"
        case "sum" | "distance":
            yield f"{name} = {step['constant']}"
            for term in step["terms"]:
                x = term["of"]
                if (centre := term.get("centre")) is not None:
                    x = f"({x} {'+' if centre < 0 else '-'} {abs(centre)}) ** 2"
                yield f"{name} += {term['weight']} * {x}"
        case "minus_least":
            yield f"{name} = -min([{', '.join(step['of'])}])"
        case "product":
            yield f"{name} = {' * '.join(step['of'])}"
        case kind:
            slope = "" if step["slope"] == 1 else f"{step['slope']} * "
            yield f"{name} = {kind}({slope}{step['of']})"
