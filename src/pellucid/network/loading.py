"""Opening a model file of any released version."""

import hashlib
import os
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from pellucid.network import file
from pellucid.network.coding import Curve
from pellucid.network.graph import Network
from pellucid.network.layers import Activation, Distance, GroupMinimum
from pellucid.network.literal import expand
from pellucid.network.model import EarlierHash, Model

_VERSION_1_HEADS = {
    "classes": ("name", "labels", "dtype", "sharpness", "correction"),
    "quantities": ("names", "offsets", "scales", "flat"),
}


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file.

    Parameters
    ----------
    path : str or path
        A file from `Model.save` or `pellucid fit`, of this release or an earlier one.

    Raises
    ------
    ValueError
        If the file is damaged, was edited after it was saved, or comes from a newer Pellucid.

    Examples
    --------
    >>> model = pellucid.load("pump.json")
    >>> model.task
    'classification'
    """
    try:
        stored = file.read(path)
        if stored.version == 1:
            return _from_version_1(file.decode(stored.model, dict[str, Any]))
        if stored.version == file.VERSION:
            model = file.decode(stored.model, Model)
            if model.hash != stored.hash:
                raise ValueError(f"it was saved as model {stored.hash}, and has been changed since")
            return model
    except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not a Pellucid model file: {error}.") from None
    raise ValueError(
        f"{path} was written by a newer Pellucid (format version {stored.version}; this one reads "
        f"up to {file.VERSION}). Upgrade Pellucid to open it."
    )


def _from_version_1(plain: dict[str, Any]) -> Model:
    """What affects behaviour leaves the record, and the model keeps the hash that was signed."""
    record = plain["record"] = msgspec.convert(plain.get("record", {}), dict[str, Any])
    record.pop("seen", None)  # a Bloom filter, which could confirm a guess at a training row
    plain["summaries"] = record.pop("columns", [])
    plain["dialect"] = {k: record.pop(k) for k in ("named_columns", "file_columns") if k in record}
    model = file.decode(file.encode(plain), Model)
    model = replace(model, unexpanded=_unexpanded(model.network))
    return replace(model, earlier_hash=EarlierHash(_version_1_hash(model), model.digest))


def _version_1_hash(model: Model) -> str:
    tag = str(model.head.__struct_config__.tag)
    head = {"type": tag} | {name: getattr(model.head, name) for name in _VERSION_1_HEADS[tag]}
    text = file.encode((model.columns, head, model.network, model.guard))
    return hashlib.sha256(text).hexdigest()[:12]


def _unexpanded(network: Network) -> Network | None:
    """Version 1 did not keep the network that `Model.expand` began with, so it is worked out."""
    layers = network.layers
    depth = max((i + 1 for i, layer in enumerate(layers) if isinstance(layer, Distance)), default=0)
    if not depth or not any(isinstance(layer, Activation) and layer.span for layer in layers):
        return None
    n_units = network.widths[depth]
    wires = tuple(Curve(j, (0, 1), (0, 1), 0) for j in range(n_units))
    owners = Network(n_units, wires, layers[depth:]).winners(1 - np.eye(n_units))
    plain = replace(network, layers=(*layers[:depth], GroupMinimum(tuple(np.bincount(owners)))))
    return plain if file.canonical(expand(plain)) == file.canonical(network) else None
