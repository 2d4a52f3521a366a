"""Building an ONNX graph, a node at a time."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from pellucid.network.layers import Array

try:
    from onnx import helper, numpy_helper
except ImportError:
    raise ModuleNotFoundError("This needs the `onnx` extra: pip install onnx onnxruntime") from None


_OPSETS = (("", 17), ("ai.onnx.ml", 2))


class Graph:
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

    def declare(self, name: str, dtype: Any, shape: Sequence[str | int]) -> Any:
        """The description of one of the graph's inputs or outputs."""
        return helper.make_tensor_value_info(name, element(dtype), shape)

    def finished(self, name: str, inputs: list[Any], outputs: list[Any], about: str) -> bytes:
        """The content of the file."""
        made = helper.make_model(
            helper.make_graph(self.nodes, name, inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS],
            ir_version=8,
            producer_name="Pellucid",
            doc_string=about,
        )
        return bytes(made.SerializeToString())

    def cast(self, x: str, dtype: Any) -> str:
        return self("Cast", x, to=element(dtype))

    def join(self, parts: Sequence[str]) -> str:
        return parts[0] if len(parts) == 1 else self("Concat", *parts, axis=0)

    def pick(self, x: str, width: int, units: Sequence[int]) -> str:
        whole = list(units) == list(range(width))
        return x if whole else self("Gather", x, np.array(units, np.int64))


def element(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def each(values: Any) -> Array:
    """One constant a unit."""
    return np.asarray(values, np.float32)[:, None]
