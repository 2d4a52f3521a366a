"""The templates' environment."""

from functools import cache
from typing import Any

import jinja2
import numpy as np

from pellucid.export.names import c_string, constants, quoted
from pellucid.network.heads import Classes
from pellucid.network.model import Model


def c_float(value: float) -> str:
    """The shortest literal that reads back as the same float32."""
    return str(np.float32(value)) + "f"


def times(factor: float) -> str:
    """What goes before a float to multiply it by `factor`."""
    return "" if factor == 1 else f"{c_float(factor)} * "


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [
                jinja2.PackageLoader(f"pellucid.export.{x}")
                for x in ("c", "signals", "verilog", "verify")
            ]
        ),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= {"quoted": quoted, "c_string": c_string, "c_float": c_float}
    environment.filters["c_number"] = lambda number: repr(float(number)).removesuffix(".0")
    environment.globals |= {"zip": zip, "times": times}
    return environment


def render(template: str, model: Model, name: str, **context: Any) -> str:
    """Every template knows the model, its `name`, `NAME`, its constants' `names` and its `head`."""
    return (
        _environment()
        .get_template(f"{template}.j2")
        .render(
            model=model,
            head=model.head,
            classifies=isinstance(model.head, Classes),
            name=name,
            NAME=name.upper(),
            names=constants(model),
            **context,
        )
    )


def render_c(template: str, model: Model, name: str, **context: Any) -> str:
    """The same for a C source, which is indented by its braces so that templates need not be.

    A block holds no blank line, since a statement that a model does not need renders as one.
    """
    lines, depth = [""], 0
    for line in map(str.strip, render(template, model, name, **context).split("\n")):
        depth -= line.startswith("}")
        if line.startswith("#") or (not line and not depth and lines[-1]):
            lines.append(line)
        elif line:
            in_comment = line.split()[0] in ("*", "*/")
            lines.append(" " * (4 * depth + in_comment) + line)
        depth += line.endswith("{")
        if line == "}" and not depth:
            lines.append("")
    return "\n".join(lines).strip() + "\n"
