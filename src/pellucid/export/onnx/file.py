"""The ONNX export. The graph needs an optional package, so it is imported on use."""

from pellucid.export.bundle import Check, Export
from pellucid.export.names import export_name, quoted
from pellucid.export.probes import vectors
from pellucid.network.model import Model


def to_onnx(model: Model, name: str = "model") -> Export:
    """`NAME.onnx`: standard operators, from raw values to labels and probabilities, or targets."""
    from pellucid.export.onnx.graph import input_types, onnx_graph, output_names

    name = export_name(name)
    content = onnx_graph(model, name).SerializeToString()
    kinds = {"float32": "float", "float64": "double", "object": "string"}
    inputs = [f"{quoted(key)} ({kinds[kind.__name__]})" for key, kind in input_types(model).items()]
    shown = ", ".join(inputs[:8]) + f" and {len(inputs) - 8:,} more" * (len(inputs) > 8)
    summary = [
        f"Size: {len(content):,} bytes.",
        f"Inputs: {shown}. Outputs: {', '.join(output_names(model))}.",
    ]
    notices = [
        f"A float cannot resolve the column {quoted(column.name)}, so its input takes doubles."
        for column in model.columns
        if column.shifted
    ]
    check = Check("onnx", name, model, vectors(model))
    return Export(check, {f"{name}.onnx": content}, {"file_bytes": len(content)}, summary, notices)
