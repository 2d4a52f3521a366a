"""The ONNX export. The graph needs an optional package, so it is imported on use."""

from pellucid.export.bundle import Check, Export
from pellucid.export.names import export_name, quoted
from pellucid.export.probes import vectors
from pellucid.network.model import as_model

_INPUTS_SHOWN = 8


def to_onnx(model: object, name: str = "model", status: bool = False) -> Export:
    """`NAME.onnx`: standard operators, from raw values to labels and probabilities, or targets.

    Parameters
    ----------
    model : Model or fitted estimator
    name : str
        Names the file and the graph.
    status : bool
        Add a last output, `status`, which is "ok", "unsure" or "unfamiliar" for each row.

    Returns
    -------
    Export

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pellucid import PrototypeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PrototypeClassifier().fit(X, y).model_
    >>> list(to_onnx(model, "iris", status=True).files)
    ['iris.onnx']
    """
    from pellucid.export.onnx.graph import input_types, onnx_content, output_names

    model, name = as_model(model), export_name(name)
    if status and not model.guard:
        raise ValueError("This model has no status thresholds; fit it with a false_alarm_rate.")
    content = onnx_content(model, name, status)
    kinds = {"float32": "float", "float64": "double", "object": "string"}
    inputs = [f"{quoted(key)} ({kinds[kind.__name__]})" for key, kind in input_types(model).items()]
    shown = ", ".join(inputs[:_INPUTS_SHOWN])
    if len(inputs) > _INPUTS_SHOWN:
        shown += f" and {len(inputs) - _INPUTS_SHOWN:,} more"
    summary = [
        f"Size: {len(content):,} bytes.",
        f"Inputs: {shown}. Outputs: {', '.join(output_names(model, status))}.",
    ]
    notices = [
        f"A float cannot resolve the column {quoted(column.name)}, so its input takes doubles."
        for column in model.columns
        if column.shifted
    ]
    check = Check("onnx", name, model, vectors(model))
    return Export(check, {f"{name}.onnx": content}, {"file_bytes": len(content)}, summary, notices)
