"""The model file: versioned JSON in a canonical form, validated on load."""

import hashlib
import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, structs

from pellucid.files import replacing
from pellucid.limits import MAX_MODEL_BYTES

FORMAT = "pellucid-model"
VERSION = 2


class File(Struct):
    """A model file whose model has yet to be decoded."""

    format: str
    version: int
    hash: str = ""
    model: msgspec.Raw = msgspec.Raw(b"null")


def canonical(value: Any) -> Any:
    """Plain JSON data that depends on a part's values alone.

    A field at its default is left out, so a later release can add fields and keep every hash.
    """
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
    if isinstance(value, tuple | list):
        return list(map(canonical, value))
    if isinstance(value, np.ndarray):
        return (value.astype(float) + 0.0).tolist()  # adding zero drops the sign of -0.0
    if isinstance(value, np.generic):
        return canonical(value.item())
    if not isinstance(value, Struct):
        return value
    tag = value.__struct_config__.tag
    plain = {} if tag == type(value).__name__ else {"type": tag}  # only a union needs a tag
    for name, default in _defaults(type(value)).items():
        if (own := canonical(getattr(value, name))) != default:
            plain[name] = own
    return plain


@cache
def _defaults(kind: type[Struct]) -> dict[str, Any]:
    return {field.name: canonical(field.default) for field in structs.fields(kind)}


def digest(plain: Any) -> str:
    """The SHA-256 of canonical data."""
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def encode(content: Any) -> bytes:
    return msgspec.json.encode(content, enc_hook=lambda numbers: numbers.tolist())


def decode[Content](text: bytes | msgspec.Raw, kind: type[Content]) -> Content:
    return msgspec.json.decode(text, type=kind, dec_hook=lambda _, x: np.array(x, np.float64))


def write(model: Any, model_hash: str, path: str | os.PathLike[str]) -> None:
    content = File(FORMAT, VERSION, model_hash, msgspec.Raw(encode(model)))
    text = msgspec.json.format(encode(content), indent=1)
    # One list of numbers a line. No string can match, since JSON escapes its line breaks.
    text = re.sub(rb"(?<=\d)\n *(?=\])|(?<=\[)\n *(?=[-\d])", b"", text)
    text = re.sub(rb"(?<=,)\n *(?=[-\d])", b" ", text)
    if len(text) > MAX_MODEL_BYTES:
        raise ValueError(f"The model file would pass the limit of {MAX_MODEL_BYTES:,} bytes.")
    with replacing(path) as stream:
        stream.write(text + b"\n")


def read(path: str | os.PathLike[str]) -> File:
    if Path(path).stat().st_size > MAX_MODEL_BYTES:
        raise ValueError(f"it is past the limit of {MAX_MODEL_BYTES:,} bytes")
    stored = decode(Path(path).read_text(encoding="utf-8-sig").encode(), File)
    if stored.format != FORMAT or stored.version < 1:
        raise ValueError(f"its format is {stored.format!r}, version {stored.version}")
    return stored
