"""The model file: versioned JSON, validated on load."""

import os
import re
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from pellucid.files import replacing
from pellucid.limits import MAX_MODEL_BYTES

FORMAT = "pellucid-model"
VERSION = 1

Content = TypeVar("Content")


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header, Generic[Content], forbid_unknown_fields=True):
    model: Content


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def encode(content: Any) -> bytes:
    return msgspec.json.encode(content, enc_hook=_plain)


def write(content: Any, path: str | os.PathLike[str]) -> None:
    text = msgspec.json.format(encode(_File(FORMAT, VERSION, content)), indent=1)
    # One list of numbers a line. No string can match, since JSON escapes its line breaks.
    text = re.sub(rb"(?<=\d)\n *(?=\])|(?<=\[)\n *(?=[-\d])", b"", text)
    text = re.sub(rb"(?<=,)\n *(?=[-\d])", b" ", text)
    if len(text) > MAX_MODEL_BYTES:
        raise ValueError(f"The model file would pass the limit of {MAX_MODEL_BYTES:,} bytes.")
    with replacing(path) as stream:
        stream.write(text + b"\n")


def read(kind: type[Content], path: str | os.PathLike[str]) -> Content:
    if Path(path).stat().st_size > MAX_MODEL_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_MODEL_BYTES:,} bytes for a model file.")
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT or header.version < 1:
            raise ValueError(f"its format is {header.format!r}, version {header.version}")
        if header.version == VERSION:
            stored = msgspec.json.decode(
                text,
                type=_File[kind],  # type: ignore[valid-type]
                dec_hook=lambda _, value: np.array(value, np.float64),
            )
            return stored.model
    except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not a Pellucid model file: {error}.") from None
    raise ValueError(
        f"{path} was written by a newer Pellucid (format version {header.version}; this one reads "
        f"up to {VERSION}). Upgrade Pellucid to open it."
    )
